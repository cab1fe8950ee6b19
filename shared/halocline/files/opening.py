"""Any mix of files and folders, as named feeds."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, tzinfo
from functools import partial
from pathlib import Path
from typing import TypeVar

from halocline.errors import InputError
from halocline.files import audio, capture
from halocline.files.audio_feed import AudioFeed
from halocline.files.feed import Feed, SoundingFeed
from halocline.files.names import natural_order, parse_names
from halocline.files.soundings import is_sounding, read_soundings
from halocline.files.takes import Found, Join, sort_into_series
from halocline.sonar.array.layout import ChannelKind
from halocline.wire.feeds import MAX_CHANNELS
from halocline.wire.topics import SYSTEM, SensorKind, check_sensor_id

# Times in an EM table below this, early in 1973, count from the table's own start.
_EARLIEST_UNIX_S = 1e8
_SIDECAR_SUFFIXES = {".xml", ".sud", ".log", ".json", ".txt", ".csv", ".bcl", ".dwv", ".ini", ".toml", ".md"}
_TABLE_HEAD_BYTES = 2**16
_OWN_EXPORTS = (b"offset_s,", b"file,file_offset_s,")  # `analyze --out` may lie among the data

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
    channels: ChannelKind | None = None
    element_xy_m: Sequence[tuple[float, float]] | None = None
    sound_speed_m_s: float | None = None
    component: str = "tm"

    @property
    def frame_fields(self) -> dict[str, object]:
        fields = {name: getattr(self, name) for name in ("channels", "element_xy_m", "sound_speed_m_s")}
        return {name: value for name, value in fields.items() if value is not None}

    def check_channels(self, count: int, origin: object) -> None:
        if count > MAX_CHANNELS:
            raise InputError(f"{origin} has {count} channels, and the limit is {MAX_CHANNELS} channels")
        if self.element_xy_m and self.channels == "beams":
            raise InputError("an array file describes hydrophones, so the channels cannot also be beams")
        if self.element_xy_m and len(self.element_xy_m) != count:
            raise InputError(
                f"the array file has {len(self.element_xy_m)} rows, and {origin} has {count} channels"
            )


def open_feeds(paths: Iterable[Path], options: ReadOptions | None = None) -> list[Feed]:
    """Reads headers and EM tables; samples wait for `Feed.frames`.

    A file that was named and cannot be read is an error. One met in a folder is left out, with a note.
    """
    options = options or ReadOptions()
    skipped: list[str] = []
    files = _list_files(paths, skipped)
    captures = {path: listed for path, listed in files.items() if path.suffix == capture.SUFFIX}
    soundings = {path: listed for path, listed in files.items() if is_sounding(path)}
    sounds = {
        path: listed for path, listed in files.items() if path not in captures and path not in soundings
    }
    feeds = [
        *_audio_feeds(sounds, options, skipped),
        *_capture_feeds(captures, options, skipped),
        *_sounding_feeds(soundings, options),
    ]
    if not feeds:
        raise InputError(skipped[0] if skipped else "no files were given")
    feeds[0].notes += (f"{cause}; it is left out" for cause in skipped)
    _give_ids(feeds, options.sensor)
    return feeds


def _list_files(paths: Iterable[Path], skipped: list[str]) -> dict[Path, bool]:
    """Each file once, and whether it was met in a folder."""
    files: dict[Path, bool] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        if not path.is_dir():
            files[path] = False
            continue
        inside = [
            file
            for file in sorted(path.rglob("*"), key=natural_order)
            if not any(part.startswith((".", "$")) for part in file.relative_to(path).parts)
            and file.is_file()
            and holds_data(file)
        ]
        if not inside:
            skipped.append(f"{path} holds no recordings (WAV, FLAC, MP3, NPY) and no soundings (CSV, EDI)")
        files |= dict.fromkeys(inside, True)
    # A shell's `folder/*` names the recorder's sidecars too.
    recorders = {path.parent for path in files if path.suffix.lower() in audio.SUFFIXES}
    stems = {path.with_suffix("") for path in files if path.suffix.lower() in audio.SUFFIXES}

    def is_sidecar(path: Path) -> bool:
        beside = path.parent in recorders and path.suffix.lower() in _SIDECAR_SUFFIXES
        shares_stem = not stems.isdisjoint({path.with_suffix(""), path.with_suffix("").with_suffix("")})
        is_own = shares_stem or path.suffix.lower() != ".csv"
        return beside and is_own and not holds_data(path)

    return {path: listed for path, listed in files.items() if not is_sidecar(path)}


def holds_data(path: Path) -> bool:
    if path.suffix.lower() in (*audio.SUFFIXES, capture.SUFFIX, ".edi"):
        return True
    if not is_sounding(path):
        return False
    try:
        with path.open("rb") as file:
            head = file.read(_TABLE_HEAD_BYTES).lower()
    except OSError:
        return True  # so that its reader names the cause
    return b"resistivity" in head and not head.startswith(_OWN_EXPORTS)


def _read_each(
    files: dict[Path, bool], read: Callable[[Path], Content], skipped: list[str]
) -> Iterator[tuple[Path, Content]]:
    for path, in_folder in files.items():
        try:
            yield path, read(path)
        except InputError as error:
            if not in_folder:
                raise
            skipped.append(str(error))


def _audio_feeds(files: dict[Path, bool], options: ReadOptions, skipped: list[str]) -> Iterator[Feed]:
    probed = dict(_read_each(files, partial(audio.probe, npy_rate_hz=options.npy_rate_hz), skipped))
    names = parse_names({path: file.channels == 1 for path, file in probed.items()}, options.timezone)
    found = [Found(file, names[path], files[path]) for path, file in probed.items()]
    join = options.join
    if join is None and all(one.name.channel is None for one in found):
        many_channels = options.channels == "beams" or len(options.element_xy_m or ()) > 1
        if many_channels and all(one.file.channels == 1 for one in found):
            join = "channels"
        elif options.sensor and all(one.name.start_time is None and not one.in_folder for one in found):
            join = "time"
    for series in sort_into_series(found, join):
        for take in series.takes:
            options.check_channels(take.channels, take.files[0].path)
        starts = (options.start_time, series.takes[0].named_time, options.undated_time)
        start_time = next(time for time in starts if time is not None)
        feed = AudioFeed(series.name, series.takes, start_time, options.frame_fields)
        feed.notes += series.notes
        yield feed


def _capture_feeds(files: dict[Path, bool], options: ReadOptions, skipped: list[str]) -> Iterator[Feed]:
    sensors: dict[tuple[str, SensorKind], list[Path]] = defaultdict(list)
    for path, header in _read_each(files, capture.read_header, skipped):
        sensors[header.sensor, header.kind].append(path)
    for (sensor, kind), paths in sensors.items():
        yield capture.CaptureFeed(
            sensor, kind, sorted(paths), options.frame_fields if kind == "sonar" else {}
        )


def _sounding_feeds(files: dict[Path, bool], options: ReadOptions) -> Iterator[Feed]:
    groups: dict[tuple[bool, Path | None], list[Path]] = defaultdict(list)
    for path, in_folder in files.items():
        is_edi = path.suffix.lower() == ".edi"
        together = is_edi or (in_folder and options.join != "none")
        one_feed = options.join == "time" or (is_edi and not in_folder)
        groups[is_edi, None if one_feed else path.parent if together else path].append(path)
    for paths in groups.values():
        soundings = read_soundings(paths, component=options.component)
        first_s = soundings[0][0]
        shift_s = options.undated_time if first_s < _EARLIEST_UNIX_S else 0.0
        if options.start_time is not None:
            shift_s = options.start_time - first_s
        path = paths[0] if len(paths) == 1 else paths[0].absolute().parent
        yield SoundingFeed(path.stem, path, [(time + shift_s, snapshot) for time, snapshot in soundings])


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
