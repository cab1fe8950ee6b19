"""Any mix of files and folders, as named feeds."""

import os
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from halocline.errors import InputError
from halocline.files import audio, capture
from halocline.files.audio_feed import AudioFeed
from halocline.files.feed import Feed, SoundingFeed
from halocline.files.heading_log import HeadingLog
from halocline.files.listing import list_inputs
from halocline.files.names import parse_names
from halocline.files.soundings import is_sounding, read_soundings
from halocline.files.start_times import settle_start
from halocline.files.takes import Found, Join, sort_into_series
from halocline.sonar.array.geometry import Positions
from halocline.sonar.array.layout import ChannelKind
from halocline.wire.feeds import MAX_CHANNELS
from halocline.wire.topics import SYSTEM, SensorKind, check_sensor_id

# Times in an EM table below this, early in 1973, count from the table's own start.
_EARLIEST_UNIX_S = 1e8

Content = TypeVar("Content")


@dataclass(frozen=True)
class ReadOptions:
    sensor: str | None = None
    """The feed's id, or with several feeds the start of theirs. By default ids come from the names."""
    join: Join | None = None
    """By default the names decide."""
    timezone: tzinfo = UTC
    start_time: float | None = None
    """Of each feed's first sample, whatever its files say."""
    undated_time: float = 0.0
    """The start of a feed whose files give none."""
    npy_rate_hz: float | None = None
    chosen_channels: tuple[int, ...] | None = None
    """Counted from 0. By default all."""
    channels: ChannelKind | None = None
    element_xyz_m: Positions | None = None
    heading_log: HeadingLog | None = None
    sound_speed_m_s: float | None = None
    component: str = "tm"

    @property
    def frame_fields(self) -> dict[str, object]:
        fields = {name: getattr(self, name) for name in ("channels", "element_xyz_m", "sound_speed_m_s")}
        return {name: value for name, value in fields.items() if value is not None}

    def check_channels(self, count: int, origin: object) -> None:
        """`count` is before any are chosen."""
        if self.chosen_channels:
            if max(self.chosen_channels) >= count:
                raise InputError(
                    f"{origin} has no channel {max(self.chosen_channels)}: it has {count}, counted from 0"
                )
            count = len(self.chosen_channels)
        if count > MAX_CHANNELS:
            raise InputError(f"{origin} has {count} channels, and the limit is {MAX_CHANNELS} channels")
        if self.element_xyz_m and self.channels == "beams":
            raise InputError("an array file describes hydrophones, so the channels cannot also be beams")
        if self.element_xyz_m and len(self.element_xyz_m) != count:
            raise InputError(
                f"the array file has {len(self.element_xyz_m)} rows, and {origin} has {count} channels"
            )


class Inputs(NamedTuple):
    feeds: list[Feed]
    sidecars: list[Path]


def open_feeds(paths: Iterable[Path], options: ReadOptions | None = None) -> list[Feed]:
    """Reads headers and EM tables; samples wait for `Feed.frames`.

    A file that was named and cannot be read is an error. One met in a folder is left out, with a note.
    """
    return open_inputs(paths, options or ReadOptions()).feeds


def open_inputs(paths: Iterable[Path], options: ReadOptions) -> Inputs:
    """Every file that is not hidden is a sidecar, or in a feed's `paths` or `left_out`."""
    listing = list_inputs(paths)
    files, left_out = listing.data, listing.left_out
    captures = {path: listed for path, listed in files.items() if path.suffix.lower() == capture.SUFFIX}
    soundings = {path: listed for path, listed in files.items() if is_sounding(path)}
    sounds = {
        path: listed for path, listed in files.items() if path not in captures and path not in soundings
    }
    feeds = [
        *_audio_feeds(sounds, options, left_out),
        *_capture_feeds(captures, options, left_out),
        *_sounding_feeds(soundings, options, left_out),
    ]
    if not feeds:
        raise InputError(
            next((f"{path}: {cause}" for path, cause in left_out.items()), "no files were given")
        )
    for feed in feeds:
        feed.heading_log = options.heading_log
    _blame(feeds, left_out)
    _give_ids(feeds, options.sensor)
    return Inputs(feeds, listing.sidecars)


def _blame(feeds: list[Feed], left_out: dict[Path, str]) -> None:
    """Each file that was left out marks one feed as incomplete: the one whose path is most like its own."""
    by_path = sorted((str(path.absolute()), index) for index, feed in enumerate(feeds) for path in feed.paths)
    causes: dict[int, dict[Path, str]] = defaultdict(dict)
    for path, cause in left_out.items():
        name = str(path.absolute())
        place = bisect_left(by_path, (name,))
        neighbours = by_path[max(place - 1, 0) : place + 1]
        _, index = max(neighbours, key=lambda other: len(os.path.commonprefix([name, other[0]])))  # noqa: RUF071
        causes[index][path] = cause
    for index, own in causes.items():
        feeds[index].leave_out(own)


def _read_each(
    files: dict[Path, bool], read: Callable[[Path], Content], left_out: dict[Path, str]
) -> Iterator[tuple[Path, Content]]:
    for path, in_folder in files.items():
        try:
            yield path, read(path)
        except InputError as error:
            if not in_folder:
                raise
            left_out[path] = str(error).removeprefix(f"{path}: ")


def _audio_feeds(files: dict[Path, bool], options: ReadOptions, left_out: dict[Path, str]) -> Iterator[Feed]:
    probed = dict(_read_each(files, partial(audio.probe, npy_rate_hz=options.npy_rate_hz), left_out))
    names = parse_names({path: file.channels == 1 for path, file in probed.items()})
    found = [
        Found(file, names[path], settle_start(file, names[path], options.timezone), files[path])
        for path, file in probed.items()
    ]
    join = options.join
    if join is None and all(one.name.channel is None for one in found):
        many_channels = options.channels == "beams" or len(options.element_xyz_m or ()) > 1
        if many_channels and all(one.file.channels == 1 for one in found):
            join = "channels"
        elif options.sensor and all(one.name.start is None and not one.in_folder for one in found):
            join = "time"
    for series in sort_into_series(found, join):
        takes = [replace(take, chosen=options.chosen_channels) for take in series.takes]
        for take in series.takes:
            options.check_channels(take.channels, take.files[0].path)
        starts = (options.start_time, takes[0].start_time, options.undated_time)
        feed = AudioFeed(series.name, takes, next(t for t in starts if t is not None), options.frame_fields)
        feed.notes += series.notes
        feed.leave_out(series.left_out)
        yield feed


def _capture_feeds(
    files: dict[Path, bool], options: ReadOptions, left_out: dict[Path, str]
) -> Iterator[Feed]:
    sensors: dict[tuple[str, SensorKind], list[Path]] = defaultdict(list)
    for path, header in _read_each(files, capture.read_header, left_out):
        sensors[header.sensor, header.kind].append(path)
    for (sensor, kind), paths in sensors.items():
        if kind == "sonar" and options.chosen_channels:
            raise InputError(f"{paths[0]} is a recorded feed, whose channels cannot be chosen")
        yield capture.CaptureFeed(
            sensor, kind, sorted(paths), options.frame_fields if kind == "sonar" else {}
        )


def _sounding_feeds(
    files: dict[Path, bool], options: ReadOptions, left_out: dict[Path, str]
) -> Iterator[Feed]:
    groups: dict[tuple[bool, Path | None], list[Path]] = defaultdict(list)
    for path, in_folder in files.items():
        is_edi = path.suffix.lower() == ".edi"
        together = is_edi or (in_folder and options.join != "none")
        one_feed = options.join == "time" or (is_edi and not in_folder)
        groups[is_edi, None if one_feed else path.parent if together else path].append(path)
    read = partial(read_soundings, component=options.component)
    for (is_edi, _), paths in groups.items():
        notes: list[str] = []
        try:
            soundings = read(paths, notes=notes)
        except InputError:
            if is_edi:  # a profile that lacks a station is another profile
                raise
            each = _read_each({path: files[path] for path in paths}, lambda path: read([path]), left_out)
            if not (paths := [path for path, _ in each]):
                continue
            soundings = read(paths, notes=notes)
        first_s = soundings[0][0]
        shift_s = options.undated_time if first_s < _EARLIEST_UNIX_S else 0.0
        if options.start_time is not None:
            shift_s = options.start_time - first_s
        name = paths[0].stem if len(paths) == 1 else paths[0].absolute().parent.stem
        feed = SoundingFeed(name, paths, [(time + shift_s, snapshot) for time, snapshot in soundings])
        feed.notes += notes
        yield feed


def _give_ids(feeds: list[Feed], sensor: str | None) -> None:
    taken, copies = {SYSTEM}, Counter[str]()
    for feed in feeds:
        name = feed.sensor
        if sensor is not None:
            name = check_sensor_id(sensor) if len(feeds) == 1 else f"{check_sensor_id(sensor)}-{name}"
        if name != sensor:
            name = re.sub(r"[^A-Za-z0-9_-]+", "-", name).strip("-")[:64] or "recording"
        feed.sensor = name
        while feed.sensor.lower() in taken and feed.sensor != sensor:
            copies[name] += 1
            feed.sensor = f"{name[:58]}-{copies[name] + 1}"
        taken.add(feed.sensor.lower())
