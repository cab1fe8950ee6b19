"""Timestamps for live sound that comes with none, as from a pipe or a sound card.

Time is counted from the samples, and compared with the machine's clock whenever the source has nothing more
to give, since only then is its newest sample fresh. A difference that grows slowly is the sound card's drift,
and is steered out. One that comes at once and stays is lost sound or a clock that was set, and is a step.
"""

from collections import deque
from statistics import median_low
from typing import NamedTuple

CAUGHT_UP = 0.8  # a wait of this share of a block's length shows that no sound was queued behind it
STEP_S = 1.0  # the least step, and how long it must stay: less is a busy machine
WITNESSES = 3
MEMORY_S = 30.0  # the least delay within this is the one that no queue added to
DEAD_BAND_S = 0.02
MAX_SLEW = 0.002  # ten times a poor sound card's drift


class _Reading(NamedTuple):
    at: float
    offset_s: float
    """The machine's clock, less the seconds of sound so far."""


class LiveClock:
    def __init__(self, start_time: float) -> None:
        """`start_time` is the first sample's, in Unix seconds."""
        self._start_time = start_time
        self._sound_s = self._last_duration_s = 0.0
        self._last: _Reading | None = None
        self._readings: deque[_Reading] = deque()
        self._suspects: list[_Reading] = []

    def stamp(self, duration_s: float, wall: float, monotonic: float) -> float:
        """The time of the first sample of a block that has just come, given both of the machine's clocks."""
        if self._last and monotonic - self._last.at >= CAUGHT_UP * min(self._last_duration_s, duration_s):
            self._compare(self._last)
        if len(self._readings) >= WITNESSES and not self._suspects:
            error_s = min(reading.offset_s for reading in self._readings) - self._start_time
            if abs(error_s) > DEAD_BAND_S:
                self._start_time += max(-MAX_SLEW * duration_s, min(error_s, MAX_SLEW * duration_s))
        time = self._start_time + self._sound_s
        self._sound_s += duration_s
        self._last, self._last_duration_s = _Reading(monotonic, wall - self._sound_s), duration_s
        return time

    def _compare(self, reading: _Reading) -> None:
        recent = [self._readings[-back] for back in range(min(WITNESSES, len(self._readings)), 0, -1)]
        usual_s = min((one.offset_s for one in recent), default=self._start_time)
        # A source that sends in bursts is as unsure of its time as they are long.
        pauses_s = [later.at - one.at for one, later in zip(recent, [*recent[1:], reading], strict=False)]
        tolerance_s = max(STEP_S, median_low(pauses_s or [0.0]) / 2)
        if abs(reading.offset_s - usual_s) <= tolerance_s:
            self._suspects = []
            self._readings.append(reading)
            while len(self._readings) > WITNESSES and reading.at - self._readings[0].at > MEMORY_S:
                self._readings.popleft()
            return
        if self._suspects and abs(reading.offset_s - self._suspects[0].offset_s) > tolerance_s:
            self._suspects = []
        self._suspects.append(reading)
        if len(self._suspects) >= WITNESSES and reading.at - self._suspects[0].at >= STEP_S:
            witnesses = self._suspects[-WITNESSES:]
            self._start_time += min(one.offset_s for one in witnesses) - usual_s
            self._readings, self._suspects = deque(witnesses), []
