"""Recording effort: when a sonar feed was recorded, and which of that the detector judged."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from halocline.arrays import Floats

HOUR_S, DAY_S = 3600, 86_400
_JITTER_S = 0.1  # of the times on a live feed's frames
_LONGEST_NEEDED_S = 8.0  # the detector's shortest sum; a stretch this long can show a contact

Span = tuple[float, float]


@dataclass
class Effort:
    stretches: list[list[float]] = field(default_factory=list)
    """The start and end of each unbroken run of sound, and 1 if a verdict was given in it."""
    sound_s: float = 0.0
    needed_s: float | None = None
    """How much sound the first verdict took. A shorter stretch is too short, whatever came before it."""

    def is_gap_before(self, time: float) -> bool:
        return not self.stretches or abs(time - self.stretches[-1][1]) > _JITTER_S

    def record(self, time: float, duration_s: float) -> None:
        if self.is_gap_before(time):
            self.stretches.append([time, time, 0])
        self.stretches[-1][1] = time + duration_s
        self.sound_s += duration_s

    def judge(self, time: float) -> None:
        if self.needed_s is None:
            self.needed_s = min(self.sound_s, _LONGEST_NEEDED_S) - _JITTER_S
        for stretch in self.stretches[-2:]:  # a verdict lags its sound a little
            if stretch[0] < time <= stretch[1] + _JITTER_S:
                stretch[2] = 1

    def hand_over(self, time: float, later: "Effort") -> None:
        """From `time` on, the account is that of another analysis of the same feed."""
        after = [
            [max(start, time), end, judged]
            for start, end, judged in later.stretches
            if end > time + _JITTER_S
        ]
        self.stretches = [
            [start, min(end, time), judged] for start, end, judged in self.stretches if start < time
        ]
        if after and not self.is_gap_before(after[0][0]):
            _, end, judged = after.pop(0)
            self.stretches[-1][1:] = end, max(judged, self.stretches[-1][2])
        self.stretches += after
        self.sound_s = sum(end - start for start, end in self.recorded)
        self.needed_s = self.needed_s or later.needed_s

    @property
    def recorded(self) -> list[Span]:
        return [(start, end) for start, end, _ in self.stretches]

    def spans(self, *, judged: bool) -> list[Span]:
        return [
            (start, end)
            for start, end, has_verdict in self.stretches
            if judged == bool(has_verdict and end - start >= (self.needed_s or 0.0))
        ]

    def periods(self, length_s: int) -> Floats:
        """The starts of the UTC hours or days that hold any sound."""
        numbers = {
            number
            for start, end in self.recorded
            for number in range(int((start + _JITTER_S) // length_s), int((end - _JITTER_S) // length_s) + 1)
        }
        return np.array([length_s * number for number in sorted(numbers)], float)

    def within(self, spans: Iterable[Span]) -> list[Span]:
        """The parts of `spans` that were recorded."""
        recorded, parts = _union(self.recorded), []
        for start, end in _union(spans).tolist():
            first, last = np.searchsorted(recorded[:, 1], start), np.searchsorted(recorded[:, 0], end)
            parts += [(max(start, a), min(end, b)) for a, b in recorded[first:last].tolist()]
        return parts


def seconds_in(spans: Iterable[Span], starts: Floats, length_s: int) -> Floats:
    """How much of each period the spans cover. Where they overlap, time counts once.

    >>> seconds_in([(10, 30), (20, 70)], np.array([0.0, 60.0, 120.0]), 60).tolist()
    [50.0, 10.0, 0.0]
    """
    edges = _union(spans)
    if not len(edges):
        return np.zeros_like(starts)
    lengths_s = edges[:, 1] - edges[:, 0]
    total_s = np.cumsum(lengths_s)
    so_far_s = np.column_stack([total_s - lengths_s, total_s]).ravel()
    before_s, after_s = (np.interp(times, edges.ravel(), so_far_s) for times in (starts, starts + length_s))
    covered_s: Floats = after_s - before_s
    return covered_s


def _union(spans: Iterable[Span]) -> Floats:
    """(n, 2), in order and apart."""
    joined: list[list[float]] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1][1] = max(joined[-1][1], end)
        else:
            joined.append([start, end])
    return np.array(joined, float).reshape(-1, 2)
