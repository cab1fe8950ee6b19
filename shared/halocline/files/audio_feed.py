"""Audio files in a row, as a sonar feed."""

import itertools
import math
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from halocline.arrays import Floats
from halocline.errors import InputError
from halocline.files.audio import AudioFile, Samples
from halocline.files.feed import Feed, Place, new_stream_id, some_of
from halocline.files.recorders import SampleRun
from halocline.wire.feeds import Frame, SonarFrame

FRAME_S = 0.125
_SHORT_FRAMES = 4
_DRIFT_S = 10.0  # a sample clock that runs fast makes files overlap by less
_FRAME_VALUES = 2**18  # 1 MiB of float32
# Names give whole seconds, so a file that starts within one of its predecessor's end follows on from it.
_NAME_RESOLUTION_S = 0.999
_TIME_RESOLUTION_S = 1e-3  # of the times in alarms


def frame_samples(sample_rate_hz: float, channels: int, frame_s: float = FRAME_S) -> int:
    return max(1, min(round(frame_s * sample_rate_hz), _FRAME_VALUES // channels))


@dataclass(frozen=True, slots=True)
class Take:
    """A file, or simultaneous files with a channel each."""

    files: tuple[AudioFile, ...]
    start_time: float | None
    chosen: tuple[int, ...] | None = None
    """The channels to read, if not all."""

    @property
    def sample_rate_hz(self) -> float:
        return self.files[0].sample_rate_hz

    @property
    def channels(self) -> int:
        return len(self.chosen) if self.chosen else sum(file.channels for file in self.files)

    @property
    def samples(self) -> int:
        return min(file.samples for file in self.files)

    @property
    def stretches(self) -> Iterator[SampleRun]:
        samples = self.samples
        for first, count, offset_s in self.files[0].stretches:
            if first < samples:
                yield SampleRun(first, min(count, samples - first), offset_s)

    @property
    def span_s(self) -> float:
        """From its start to its last sample, with any gaps between."""
        return max((one.offset_s + one.samples / self.sample_rate_hz for one in self.stretches), default=0.0)

    def blocks(self, first: int, end: int, frame_s: float) -> Iterator[Samples]:
        size = frame_samples(self.sample_rate_hz, self.channels, frame_s)
        for blocks in zip(*(file.blocks(size, first, end) for file in self.files), strict=False):
            length = min(len(block) for block in blocks)
            block = blocks[0] if len(blocks) == 1 else np.hstack([block[:length] for block in blocks])
            yield block[:, self.chosen] if self.chosen else block

    def source_of(self, channel: int) -> tuple[Path, int]:
        """The file that holds one of its channels, and the channel's number before any were chosen."""
        number = self.chosen[channel % self.channels] if self.chosen else channel % self.channels
        return self.files[min(number // self.files[0].channels, len(self.files) - 1)].path, number


def _short_at_first(blocks: Iterator[Samples], sample_rate_hz: float) -> Iterator[Samples]:
    """Ingest believes a small gap in time only after a few frames have shown that the times are exact."""
    for block in itertools.islice(blocks, 1):
        size = frame_samples(sample_rate_hz, block.shape[1])
        yield from filter(len, np.split(block, size * np.arange(1, _SHORT_FRAMES + 1)))
    yield from blocks


class _Placed(NamedTuple):
    """A stretch of a take on the feed's clock."""

    time: float
    take: Take
    first: int
    end: int
    running_s: float
    """The length of the files before its own."""

    @property
    def duration_s(self) -> float:
        return (self.end - self.first) / self.take.sample_rate_hz

    @property
    def end_time(self) -> float:
        return self.time + self.duration_s

    def between(self, start: float, end: float) -> "_Placed":
        rate_hz = self.take.sample_rate_hz
        before, until = (
            round(min(max(time - self.time, 0), self.duration_s) * rate_hz) for time in (start, end)
        )
        return self._replace(
            time=self.time + before / rate_hz, first=self.first + before, end=self.first + until
        )


class AudioFeed(Feed):
    """Between files `seq` carries on, and `time` jumps if there is a gap."""

    kind = "sonar"

    def __init__(self, sensor: str, takes: Sequence[Take], start_time: float, fields: Mapping[str, object]):
        """`start_time` is the first take's; the others keep their distance. `fields` go in each frame."""
        super().__init__(sensor, [file.path for take in takes for file in take.files])
        self.takes, self._fields = takes, fields
        self.notes += dict.fromkeys(file.note for take in takes for file in take.files if file.note)
        self.frame_s = FRAME_S
        """Longer frames cost less, and shorter ones arrive sooner."""
        self.is_in_order = True
        """Files hardly overlap, so a time says which one is meant."""
        self._placed = list(self._place_stretches(start_time))
        self.start_time = self._placed[0].time if self._placed else start_time
        self._is_one_take = len(takes) == 1

    def runs(self) -> list[tuple[float, float]]:
        """The start and the end of each unbroken run of sound."""
        runs: list[tuple[float, float]] = []
        for placed in self._placed:
            joins = runs and abs(placed.time - runs[-1][1]) < _TIME_RESOLUTION_S
            runs.append((runs.pop()[0] if joins else placed.time, placed.end_time))
        return runs

    def between(self, start: float, end: float) -> Self:
        """A feed of that time's sound alone. Places and `start_time` are still those of the whole."""
        part = copy(self)
        near = (one.between(start, end) for one in self._placed if one.time < end and one.end_time > start)
        part._placed = [placed for placed in near if placed.end > placed.first]
        part.takes = list({id(placed.take): placed.take for placed in part._placed}.values())
        part.paths = [file.path for take in part.takes for file in take.files]
        part.notes, part.left_out = [], {}
        return part

    def frames(self) -> Iterator[Frame]:
        return self.frames_from(-math.inf, new_stream_id(), 0)

    def frames_from(self, time: float, stream_id: str, seq: int) -> Iterator[Frame]:
        """The rest of `frames`, from the one that had these values."""
        return self._marked(self._frames(stream_id, time, seq), self.start_time)

    def place(self, time: float, channel: int = 0) -> Place:
        placed = self._placed[self._index_at(time)]
        rate_hz = placed.take.sample_rate_hz
        offset_s = min(placed.first / rate_hz + max(time - placed.time, 0.0), placed.end / rate_hz)
        path, number = placed.take.source_of(channel)
        return Place(path, offset_s, placed.running_s + offset_s, number)

    def excerpt(self, time: float, duration_s: float, channel: int) -> tuple[Floats, float] | None:
        """One channel's sound around a moment, from the stretch that holds it, and its sample rate."""
        placed = self._placed[self._index_at(time)]
        take, count = placed.take, round(duration_s * placed.take.sample_rate_hz)
        centre = placed.first + round((time - placed.time) * take.sample_rate_hz)
        first = max(placed.first, min(centre - count // 2, placed.end - count))
        blocks = []
        with suppress(InputError):  # `frames` has named the damage
            for block in take.blocks(first, min(first + count, placed.end), duration_s):
                blocks.append(block[:, channel % take.channels].astype(np.float32))
        return (np.concatenate(blocks), take.sample_rate_hz) if blocks else None

    def _index_at(self, time: float) -> int:
        """Of the stretch that holds a moment, or else of the nearest."""
        index = max(0, bisect_left(self._placed, time - _TIME_RESOLUTION_S, key=attrgetter("time")) - 1)
        here, *following = self._placed[index : index + 2]
        is_nearer = following and following[0].time - time < time - here.end_time - 2 * _TIME_RESOLUTION_S
        return index + bool(is_nearer)

    def _place_stretches(self, start_time: float) -> Iterator[_Placed]:
        """Small gaps are closed until they add up, since each jump in time restarts the analysis."""
        shift_s = start_time - (self.takes[0].start_time or 0.0)
        end_time, running_s, overlapping = None, 0.0, []
        for take in self.takes:
            take_time = start_time if end_time is None else end_time
            if take.start_time is not None:
                take_time = take.start_time + shift_s
            for number, stretch in enumerate(take.stretches):
                time = take_time + stretch.offset_s
                tolerance_s = FRAME_S if number else _NAME_RESOLUTION_S
                if end_time is not None and abs(time - end_time) <= tolerance_s:
                    take_time, time = take_time + (0.0 if number else end_time - time), end_time
                elif end_time is not None and time < end_time:
                    overlapping.append((take.files[0].path, end_time - time))
                yield (
                    placed := _Placed(time, take, stretch.first, stretch.first + stretch.samples, running_s)
                )
                end_time = placed.end_time
            running_s += take.samples / take.sample_rate_hz
        if overlapping:
            paths, overlaps_s = zip(*overlapping, strict=True)
            self.is_in_order = max(overlaps_s) < _DRIFT_S
            self.notes.append(
                f"{some_of(paths)}: starts up to {max(overlaps_s):.0f} s before the sound before it ends"
            )

    def _frames(self, stream_id: str, from_time: float = -math.inf, first_seq: int = 0) -> Iterator[Frame]:
        seq = itertools.count(first_seq)
        ends_s = list(itertools.accumulate(placed.duration_s for placed in self._placed))
        for placed, end_s in zip(self._placed, ends_s, strict=True):
            take, rate_hz = placed.take, placed.take.sample_rate_hz
            position = placed.first + round(max(from_time - placed.time, 0.0) * rate_hz)
            if position >= placed.end:
                continue
            from_time = -math.inf
            try:
                for block in _short_at_first(take.blocks(position, placed.end, self.frame_s), rate_hz):
                    yield SonarFrame.from_samples(
                        block,
                        seq=next(seq),
                        time=placed.time + (position - placed.first) / rate_hz,
                        sample_rate_hz=rate_hz,
                        stream_id=stream_id,
                        source="replay",
                        **self._fields,
                    )
                    position += len(block)
                    self.progress = (end_s - (placed.end - position) / rate_hz) / ends_s[-1]
                cause = "it ends early" if placed.end - position > _NAME_RESOLUTION_S * rate_hz else None
            except InputError as error:
                if not position and self._is_one_take:
                    raise
                cause = str(error).removeprefix(f"{take.files[0].path}: ")
            if cause and take.files[0].path not in self.left_out:
                self.leave_out(
                    {take.files[0].path: f"{cause}; only its first {position / rate_hz:.1f} s were read"}
                )
