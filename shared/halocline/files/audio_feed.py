"""Audio files in a row, as a sonar feed."""

import itertools
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from halocline.errors import InputError
from halocline.files.audio import AudioFile, Samples
from halocline.files.feed import Feed, Place
from halocline.wire.feeds import Frame, SonarFrame

FRAME_S = 0.125
_FRAME_VALUES = 2**18  # 1 MiB of float32
# Names give whole seconds, so a file that starts within one of its predecessor's end follows on from it.
_NAME_RESOLUTION_S = 0.999
_TIME_RESOLUTION_S = 1e-3  # of the times in alarms


def frame_samples(sample_rate_hz: float, channels: int) -> int:
    return max(1, min(round(FRAME_S * sample_rate_hz), _FRAME_VALUES // channels))


@dataclass(frozen=True)
class Take:
    """One stretch of sound: a file, or simultaneous files with a channel each."""

    files: tuple[AudioFile, ...]
    named_time: float | None

    @property
    def sample_rate_hz(self) -> float:
        return self.files[0].sample_rate_hz

    @property
    def channels(self) -> int:
        return sum(file.channels for file in self.files)

    @property
    def duration_s(self) -> float:
        return min(file.samples for file in self.files) / self.sample_rate_hz

    def blocks(self) -> Iterator[Samples]:
        size = frame_samples(self.sample_rate_hz, self.channels)
        if len(self.files) == 1:
            yield from self.files[0].blocks(size)
            return
        for blocks in zip(*(file.blocks(size) for file in self.files), strict=False):
            length = min(len(block) for block in blocks)
            yield np.hstack([block[:length] for block in blocks])


class AudioFeed(Feed):
    """Between files `seq` carries on, and `time` jumps if there is a gap."""

    kind = "sonar"

    def __init__(self, sensor: str, takes: Sequence[Take], start_time: float, fields: Mapping[str, object]):
        """`start_time` is the first take's; the others keep their distance. `fields` go in each frame."""
        super().__init__(sensor)
        self.takes = takes
        self._start_time, self._fields = start_time, fields
        self._starts: list[tuple[float, float]] = []
        self.notes += dict.fromkeys(file.note for take in takes for file in take.files if file.note)

    def place(self, time: float, channel: int = 0) -> Place:
        index = max(0, bisect_left(self._starts, (time - _TIME_RESOLUTION_S,)) - 1)
        take, (start_time, running_s) = self.takes[index], self._starts[index]
        offset_s = min(max(time - start_time, 0.0), take.duration_s)
        return Place(take.files[channel % len(take.files)].path, offset_s, running_s + offset_s)

    def _frames(self, stream_id: str) -> Iterator[Frame]:
        seq, total_s = itertools.count(), sum(take.duration_s for take in self.takes)
        time, running_s, self._starts = self._start_time, 0.0, []
        for take in self.takes:
            time = self._start_of(take, time)
            self._starts.append((time, running_s))
            read = 0
            try:
                for block in take.blocks():
                    yield SonarFrame.from_samples(
                        block,
                        seq=next(seq),
                        time=time + read / take.sample_rate_hz,
                        sample_rate_hz=take.sample_rate_hz,
                        stream_id=stream_id,
                        source="replay",
                        **self._fields,
                    )
                    read += len(block)
                    self.progress = (running_s + read / take.sample_rate_hz) / total_s
            except InputError as error:
                if not read and len(self.takes) == 1:
                    raise
                self.notes.append(f"{error}; only its first {read / take.sample_rate_hz:.1f} s were read")
                read = round(take.duration_s * take.sample_rate_hz) if take.named_time is None else read
            time += read / take.sample_rate_hz
            running_s += read / take.sample_rate_hz

    def _start_of(self, take: Take, end_of_previous: float) -> float:
        first_named_time = self.takes[0].named_time
        if take.named_time is None or first_named_time is None:
            return end_of_previous
        gap_s = take.named_time - first_named_time + self._start_time - end_of_previous
        if gap_s < -_NAME_RESOLUTION_S:
            self.notes.append(f"{take.files[0].path} starts {-gap_s:.0f} s before the file before it ends")
        return end_of_previous + (gap_s if abs(gap_s) > _NAME_RESOLUTION_S else 0.0)
