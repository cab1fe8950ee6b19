"""Which audio files belong to one recorder, and which of them sound at the same time."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import Literal

from halocline.errors import InputError
from halocline.files.audio import AudioFile
from halocline.files.audio_feed import FRAME_S, Take
from halocline.files.names import Name, natural_order
from halocline.files.start_times import StartTime

Join = Literal["time", "channels", "none"]

_DAY_FOLDER = re.compile(r"(19|20)\d\d([-_]?\d\d){0,2}|\d\d")


@dataclass(frozen=True, slots=True)
class Found:
    file: AudioFile
    name: Name
    start: StartTime
    in_folder: bool
    """Its folder was given, not the file itself."""

    @property
    def home(self) -> Path:
        """Its folder, or the one above if a recorder makes a folder a day."""
        folder = self.file.path.absolute().parent
        while self.start.time is not None and _DAY_FOLDER.fullmatch(folder.name):
            folder = folder.parent
        return folder


@dataclass
class Series:
    name: str
    takes: list[Take] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    left_out: dict[Path, str] = field(default_factory=dict)


def sort_into_series(found: Sequence[Found], join: Join | None) -> Iterator[Series]:
    groups: dict[Hashable, list[Found]] = defaultdict(list)
    folder_a_channel = join == "channels" and len({(one.home, one.name.start) for one in found}) == len(found)
    for one in found:
        groups[None if folder_a_channel else _series_key(one, join)].append(one)
    for key, group in list(groups.items()):
        if join is None and group[0].name.channel is not None and not _start_together(group):
            del groups[key]
            for one in group:
                name = replace(one.name, recorder=f"{one.name.recorder}-{one.name.channel}", channel=None)
                groups[key, name.recorder].append(replace(one, name=name))
    for group in groups.values():
        yield _series_of(group, join)


def _series_of(group: list[Found], join: Join | None) -> Series:
    first, named = group[0], all(one.name.start for one in group)
    shared = first.name.recorder if len({one.name.recorder for one in group}) == 1 else ""
    series = Series(first.file.path.stem if len(group) == 1 and not named else shared or first.home.name)
    if join == "channels" or (join is None and first.name.channel is not None):
        takes = list(_side_by_side(group, series))
    else:
        takes = [Take((one.file,), one.start.time) for one in group]
    in_order = sorted(takes, key=lambda take: take.start_time or 0.0)
    dated = all(take.start_time is not None for take in takes)
    if dated and not named and _overlap(in_order):
        # An editor stamps what it exports, and a multitrack recorder gives each track the same time.
        series.notes.append("the times in these files' headers overlap, so they are not used")
        dated = False
    if dated:
        series.takes = list(_without_copies(in_order, series))
    else:
        series.takes = [replace(take, start_time=None) for take in takes]
        if join is None and len(takes) > 1:
            series.notes.append(
                f"{len(takes)} files without times are read one after another; if they are simultaneous, "
                "give --join channels, or if unrelated, --join none"
            )
    series.notes += _doubts(group)
    return series


def _series_key(one: Found, join: Join | None) -> Hashable:
    if join == "time":
        return None
    if join == "channels":
        return one.home
    if join is None and (one.name.start or one.name.channel is not None):
        return one.home, one.name.recorder, one.name.start is None, one.name.channel is None
    if join is None and one.in_folder:
        return one.home, one.file.sample_rate_hz, one.file.channels, one.start.time is None
    return one.file.path


def _doubts(group: list[Found]) -> Iterator[str]:
    """Each once, with the first of its files."""
    doubted: dict[str, list[Found]] = defaultdict(list)
    for one in group:
        for doubt in filter(None, (one.start.doubt, one.file.timing.doubt)):
            doubted[doubt].append(one)
    for doubt, (first, *others) in doubted.items():
        detail = f" ({first.start.detail})" if doubt == first.start.doubt and first.start.detail else ""
        yield f"{first.file.path}{detail}{f' and {len(others)} more' if others else ''}: {doubt}"


def _overlap(takes: list[Take]) -> bool:
    return any(
        (later.start_time or 0.0) - (take.start_time or 0.0) < take.span_s / 2
        for take, later in pairwise(takes)
    )


def _start_together(group: list[Found]) -> bool:
    """If most do not, the numbers name separate recorders rather than the channels of one."""
    channels = len({one.name.channel for one in group})
    starts = Counter(one.name.start for one in group)
    return 2 * sum(count >= channels for count in starts.values()) >= len(starts)


def _side_by_side(group: list[Found], series: Series) -> Iterator[Take]:
    by_start: dict[datetime | None, list[Found]] = defaultdict(list)
    for one in sorted(group, key=lambda one: (one.name.channel or 0, natural_order(one.file.path))):
        by_start[one.name.start].append(one)
    most = max(len(together) for together in by_start.values())
    for together in by_start.values():
        files = [one.file for one in together]
        if odd := next((file for file in files if file.sample_rate_hz != files[0].sample_rate_hz), None):
            raise InputError(
                f"{odd.path} is at {odd.sample_rate_hz:g} Hz, and {files[0].path.name}, "
                f"another channel of its feed, at {files[0].sample_rate_hz:g} Hz; see --join"
            )
        if len(files) < most:
            cause = f"only {len(files)} of {most} channels start with it"
            series.left_out |= {file.path: cause for file in files}
            continue
        numbers = [one.name.channel for one in together if one.name.channel is not None]
        if numbers and numbers != list(range(numbers[0], numbers[0] + len(numbers))):
            series.notes.append(f"the channel numbers beside {files[0].path} skip or repeat: {numbers}")
        shortest = min(files, key=lambda file: file.samples)
        most_samples = shortest.samples + FRAME_S * shortest.sample_rate_hz
        cause = f"all channels end with the shortest, {shortest.path.name}"
        series.left_out |= {file.path: cause for file in files if file.samples > most_samples}
        if len({file.dtype for file in files}) > 1:
            files = [replace(file, dtype="float32") for file in files]
        yield Take(tuple(files), together[0].start.time)


def _without_copies(takes: list[Take], series: Series) -> Iterator[Take]:
    for before, take in zip([None, *takes], takes, strict=False):
        if not before or before.start_time != take.start_time:
            yield take
            continue
        path, other = take.files[0].path, before.files[0].path
        if (path.stem, take.samples, take.channels) == (other.stem, before.samples, before.channels):
            series.notes.append(f"{path} is left out as a copy of {other.name}")
        else:
            cause = f"it starts at the same time as {other.name}; see --join"
            series.left_out |= {file.path: cause for file in take.files}
