"""The time of a sonar feed's samples: counted from the samples, and steered by the frames' timestamps."""

from halocline.wire.feeds import SonarFrame
from halocline_services.stages.ingest.counters import Counters
from halocline_services.stages.ingest.sequencer import STAMP_JITTER_S, Join

EXACT_S = 2e-6  # stamps computed from a sample count agree to rounding
EXACT_STEPS = 3
EXACT_JUMP_S = 0.005  # with such stamps, even this little is a gap
DEAD_BAND_S = 0.05
CATCH_UP_S = 4.0  # the time constant for following stamps that run ahead of the samples
HOLD_BACK = 0.01  # stamps that fall behind, as in a feed sent faster than real time, slow time by 1% at most


class SampleClock:
    def __init__(self, counters: Counters) -> None:
        self._counters = counters
        self._origin = 0.0
        self._elapsed_s = 0.0
        self._last_seq = 0
        self._last_stamp = 0.0
        self._last_duration_s = 0.0
        self._last_jump_s = 0.0
        self._exact_steps = 0
        self._jittery = False

    def place(self, frame: SonarFrame, join: Join) -> tuple[float, float | None]:
        """The time of the frame's first sample, and the seconds lost before it: None after a break."""
        ahead_s = frame.time - self._origin - self._elapsed_s
        step_s = frame.time - self._last_stamp
        surprise_s = step_s - self._last_duration_s
        if self._exact_steps >= EXACT_STEPS and not self._jittery:
            # A step that only takes the last one back shows that a stamp was late.
            back, forward = surprise_s + self._last_jump_s < -EXACT_JUMP_S, surprise_s > EXACT_JUMP_S
        else:
            back, forward = step_s < -STAMP_JITTER_S, min(surprise_s, ahead_s) > STAMP_JITTER_S
        jumped = join is not Join.FIRST and (back or (forward and join is Join.NEXT))
        self._counters.clock_jumps += jumped

        lost_s = None if join is Join.FIRST or back else self._lost_s(frame, surprise_s, jumped=jumped)
        self._last_jump_s = lost_s if jumped and lost_s and lost_s < STAMP_JITTER_S else 0.0
        self._elapsed_s += lost_s or 0.0
        ahead_s -= lost_s or 0.0

        if join is Join.FIRST or jumped or (lost_s is None and ahead_s > 0):
            self._origin, self._elapsed_s = frame.time, 0.0
        elif ahead_s > DEAD_BAND_S:
            self._elapsed_s += ahead_s * min(1.0, frame.duration_s / CATCH_UP_S)
        elif ahead_s < -DEAD_BAND_S:
            self._elapsed_s += max(ahead_s, -HOLD_BACK * frame.duration_s)
        if join is Join.FIRST or (jumped and lost_s is None):
            self._exact_steps = 0
            self._jittery &= join is not Join.FIRST
        elif join is Join.NEXT and not jumped:
            # For good, since a clock read in whole milliseconds often looks exact for a while.
            self._jittery |= abs(surprise_s) > EXACT_S
            self._exact_steps += 1

        time = self._origin + self._elapsed_s
        self._elapsed_s += frame.duration_s
        self._last_seq, self._last_stamp, self._last_duration_s = frame.seq, frame.time, frame.duration_s
        return time, lost_s

    def _lost_s(self, frame: SonarFrame, surprise_s: float, *, jumped: bool) -> float | None:
        missing = frame.seq - self._last_seq - 1
        if not missing and not jumped:
            return 0.0
        # Clock readings are too rough to measure a loss, but the frames can be counted.
        lost_s = missing * self._last_duration_s if self._jittery else surprise_s
        return lost_s if lost_s > EXACT_S and abs(lost_s - surprise_s) < STAMP_JITTER_S else None
