"""Mends a timestamp that is far from those on both sides of it, so that one bad reading moves no clock."""

from halocline.wire.feeds import Frame, SonarFrame
from halocline_services.stages.ingest.counters import Counters
from halocline_services.stages.ingest.sequencer import STAMP_JITTER_S, Join

SNAPSHOT_JUMP_S = 60.0  # beyond ten of its usual intervals, this is a clock that jumped and no late snapshot


class StrayStamps:
    """A frame whose time jumps waits for the next, which shows whether the jump is real."""

    def __init__(self, counters: Counters) -> None:
        self._counters = counters
        self._last: tuple[int, float] | None = None
        self._interval_s: float | None = None
        self.held: list[tuple[Frame, Join]] = []

    def push(self, frame: Frame, join: Join) -> list[tuple[Frame, Join]]:
        if self.held and self._last and join is not Join.FIRST and not self._jumps(frame):
            [(stray, how)], (seq, time) = self.held, self._last
            time += (frame.time - time) * (stray.seq - seq) / (frame.seq - seq)
            self.held = [(stray.model_copy(update={"time": time}), how)]
            self._counters.clock_jumps += 1
        ready = self.release()
        if join is Join.FIRST:
            self._last = self._interval_s = None
        self.held = [(frame, join)]
        return ready if self._jumps(frame) and not frame.end else ready + self.release()

    def release(self) -> list[tuple[Frame, Join]]:
        ready, self.held = self.held, []
        for frame, _ in ready:
            if isinstance(frame, SonarFrame):
                self._interval_s = frame.duration_s
            elif self._last:
                self._interval_s = abs(frame.time - self._last[1]) / (frame.seq - self._last[0])
            self._last = frame.seq, frame.time
        return ready

    def _jumps(self, frame: Frame) -> bool:
        if self._last is None or self._interval_s is None:
            return False
        surprise_s = abs(frame.time - self._last[1] - (frame.seq - self._last[0]) * self._interval_s)
        is_sound = isinstance(frame, SonarFrame)
        return surprise_s > (STAMP_JITTER_S if is_sound else 10 * self._interval_s + SNAPSHOT_JUMP_S)
