"""Which audio files belong to one recorder, and which of them sound at the same time."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from halocline.errors import InputError
from halocline.files.audio import AudioFile
from halocline.files.audio_feed import FRAME_S, Take
from halocline.files.names import Name, natural_order

Join = Literal["time", "channels", "none"]

_DAY_FOLDER = re.compile(r"(19|20)\d\d([-_]?\d\d){0,2}|\d\d")


@dataclass(frozen=True)
class Found:
    file: AudioFile
    name: Name
    in_folder: bool
    """Its folder was given, not the file itself."""

    @property
    def home(self) -> Path:
        """Its folder, or the one above if a recorder makes a folder a day."""
        folder = self.file.path.absolute().parent
        while self.name.start_time is not None and _DAY_FOLDER.fullmatch(folder.name):
            folder = folder.parent
        return folder


@dataclass(frozen=True)
class Series:
    name: str
    takes: list[Take]
    notes: list[str]


def sort_into_series(found: Sequence[Found], join: Join | None) -> Iterator[Series]:
    groups: dict[Hashable, list[Found]] = defaultdict(list)
    folder_a_channel = join == "channels" and len({(one.home, one.name.start_time) for one in found}) == len(
        found
    )
    for one in found:
        groups[None if folder_a_channel else _series_key(one, join)].append(one)
    for key, group in list(groups.items()):
        if join is None and group[0].name.channel is not None and not _start_together(group):
            del groups[key]
            for one in group:
                recorder = f"{one.name.recorder}-{one.name.channel}"
                groups[key, recorder].append(replace(one, name=Name(recorder, one.name.start_time, None)))
    for group in groups.values():
        first, notes = group[0], list[str]()
        dated = all(one.name.start_time is not None for one in group)
        if join == "channels" or (join is None and first.name.channel is not None):
            takes = list(_side_by_side(group, notes))
        else:
            takes = [Take((one.file,), one.name.start_time) for one in group]
        if dated:
            takes = list(_without_copies(sorted(takes, key=lambda take: take.named_time or 0.0), notes))
        elif len(takes) > 1:
            takes = [replace(take, named_time=None) for take in takes]
            if join is None:
                notes.append(
                    f"{len(takes)} files without times are read one after another; if they are simultaneous, "
                    "give --join channels, or if unrelated, --join none"
                )
        shared = first.name.recorder if len({one.name.recorder for one in group}) == 1 else ""
        name = first.file.path.stem if len(group) == 1 and not dated else shared or first.home.name
        yield Series(name, takes, notes)


def _series_key(one: Found, join: Join | None) -> Hashable:
    if join == "time":
        return None
    if join == "channels":
        return one.home
    if join is None and (one.name.start_time is not None or one.name.channel is not None):
        return one.home, one.name.recorder, one.name.start_time is None, one.name.channel is None
    if join is None and one.in_folder:
        return one.home, one.file.sample_rate_hz, one.file.channels
    return one.file.path


def _start_together(group: list[Found]) -> bool:
    """If most do not, the numbers name separate recorders rather than the channels of one."""
    channels = len({one.name.channel for one in group})
    starts = Counter(one.name.start_time for one in group)
    return 2 * sum(count >= channels for count in starts.values()) >= len(starts)


def _side_by_side(group: list[Found], notes: list[str]) -> Iterator[Take]:
    by_start: dict[float | None, list[Found]] = defaultdict(list)
    for one in sorted(group, key=lambda one: (one.name.channel or 0, natural_order(one.file.path))):
        by_start[one.name.start_time].append(one)
    most = max(len(together) for together in by_start.values())
    for start_time, together in by_start.items():
        files = [one.file for one in together]
        if odd := next((file for file in files if file.sample_rate_hz != files[0].sample_rate_hz), None):
            raise InputError(
                f"{odd.path} is at {odd.sample_rate_hz:g} Hz, and {files[0].path.name}, "
                f"another channel of its feed, at {files[0].sample_rate_hz:g} Hz; see --join"
            )
        if len(files) < most:
            notes.append(f"{files[0].path} is left out: only {len(files)} of {most} channels start with it")
            continue
        numbers = [one.name.channel for one in together if one.name.channel is not None]
        if numbers and numbers != list(range(numbers[0], numbers[0] + len(numbers))):
            notes.append(f"the channel numbers beside {files[0].path} skip or repeat: {numbers}")
        shortest = min(files, key=lambda file: file.samples)
        if max(file.samples for file in files) - shortest.samples > FRAME_S * shortest.sample_rate_hz:
            notes.append(f"all channels end with the shortest, {shortest.path}")
        if len({file.dtype for file in files}) > 1:
            files = [replace(file, dtype="float32") for file in files]
        yield Take(tuple(files), start_time)


def _without_copies(takes: list[Take], notes: list[str]) -> Iterator[Take]:
    for before, take in zip([None, *takes], takes, strict=False):
        if before and before.named_time == take.named_time:
            notes.append(f"{take.files[0].path} is left out: it starts with {before.files[0].path.name}")
        else:
            yield take
