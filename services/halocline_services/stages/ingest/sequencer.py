"""Puts one stream's frames in order, once each."""

from enum import Enum, auto

from halocline.packing import State
from halocline.wire.feeds import Frame, SonarFrame
from halocline_services.stages.ingest.counters import Counters

REMEMBERED = 1024  # frames whose repeats are known for what they are: two minutes of the usual feed
MAX_HELD = 64
# A missing sonar frame is given up once three frames and half a second have passed it, or four seconds.
PATIENCE_FRAMES, PATIENCE_S, MAX_PATIENCE_S = 3, 0.5, 4.0
RESENT_WITHIN = 4  # the same data under a number this recent is a repeat, even with a fresh timestamp
STAMP_JITTER_S = 1.0
MAX_LOST = 10**7  # a fortnight of the usual feed; a longer leap is a new numbering
STRAGGLERS = 8  # more frames in a row than this that come too late are the real feed


class Join(Enum):
    """How a frame follows the one before."""

    NEXT = auto()
    AFTER_LOSS = auto()
    FIRST = auto()


class Sequencer:
    """Decides from the frames alone, so a recording of them gives the same result as the live feed."""

    def __init__(self, counters: Counters) -> None:
        self.counters = counters
        self.ended = False
        self.interval_s = 0.0
        """From one frame to the next; 0 until that is known."""
        self.held: dict[int, Frame] = {}
        self._too_late = 0
        self._next: int | None = None
        self._first = 0
        self._newest_time = 0.0
        self._join = Join.FIRST
        self._seen: dict[int, tuple[int, float]] = {}

    def misfit_s(self, frame: Frame) -> float | None:
        """How far the frame is from the one that is due; None if it belongs to another numbering."""
        if self._next is None or self._is_repeat(frame) or self._is_resumed(frame):
            return 0.0
        ahead, later_s = frame.seq - self._highest, frame.time - self._newest_time
        if frame.seq in self._seen or ahead > MAX_LOST:
            return None
        if frame.seq < self._next:
            reach = REMEMBERED if frame.seq >= self._first else RESENT_WITHIN
            if self._next - frame.seq > reach or later_s > STAMP_JITTER_S:
                return None
        elif ahead > STRAGGLERS and abs(later_s) < ahead * self.interval_s / 2:
            return None  # too little time has passed for so many to be lost
        return abs(later_s - ahead * self.interval_s) + abs(ahead - 1) * self.interval_s

    def push(self, frame: Frame) -> list[tuple[Frame, Join]]:
        """The frames that are now ready, in order."""
        if self._is_repeat(frame):
            # A publisher that learns late of its stream's end sends the last frame again, marked.
            if frame.end and not self.ended:
                self.ended = True
                return self.release(everything=True)
            self.counters.frames_repeated += 1
            return []
        ready = []
        self._too_late = self._too_late + 1 if frame.seq < (self._next or 0) else 0
        if self._is_resumed(frame):
            self._resume(frame)
        elif self._next is None or self._too_late > STRAGGLERS:
            self.counters.restarts += self._next is not None
            ready = self.release(everything=True)
            self._begin(frame)
        assert self._next is not None
        self.counters.frames_received += 1
        self._measure_interval(frame)
        self._seen[frame.seq] = _fingerprint(frame), frame.time
        if len(self._seen) > REMEMBERED:
            del self._seen[next(iter(self._seen))]
        # A frame counts as lost from the moment it is passed, until it turns up.
        if frame.seq > self._highest:
            self.counters.frames_lost += frame.seq - self._highest - 1
            self._newest_time, self.ended = frame.time, frame.end
        else:
            self.counters.frames_reordered += 1
            self.counters.frames_lost -= frame.seq >= self._first
        if frame.seq >= self._next:
            self.held[frame.seq] = frame
        return ready + self.release(everything=frame.end or frame.seq - self._next > MAX_HELD)

    def release(self, *, everything: bool) -> list[tuple[Frame, Join]]:
        ready = []
        while self.held:
            seq = min(self.held)
            if seq != self._next:
                if not everything and self._worth_waiting():
                    break
                self._join = Join.FIRST if self._join is Join.FIRST else Join.AFTER_LOSS
            ready.append((self.held.pop(seq), self._join))
            self._next, self._join = seq + 1, Join.NEXT
        return ready

    def state(self) -> State:
        return {
            "next": None if self._next is None else self._highest + 1,
            "newest_time": self._newest_time,
            "interval_s": self.interval_s,
            "ended": self.ended,
        }

    def restore(self, state: State) -> None:
        self._next, self.ended, self.interval_s = state["next"], state["ended"], state.get("interval_s", 0.0)
        self._first, self._newest_time = self._next or 0, state["newest_time"]

    @property
    def _highest(self) -> int:
        return max(self.held, default=(self._next or 0) - 1)

    def _is_repeat(self, frame: Frame) -> bool:
        fingerprint, time = self._seen.get(frame.seq, (None, None))
        if fingerprint is None or fingerprint != _fingerprint(frame):
            return False
        if frame.seq == 0:
            # After a stream's end, the same first frame is the same recording played again.
            return time == frame.time and (frame.end or not self.ended)
        return time == frame.time or frame.seq > self._highest - RESENT_WITHIN

    def _is_resumed(self, frame: Frame) -> bool:
        """After our restart, a publisher that keeps its frames begins at the first unconfirmed one."""
        return self._next is not None and not self._seen and frame.slip is not None

    def _resume(self, frame: Frame) -> None:
        """The checkpoint may be from before or after that frame, so its counters are brought to it."""
        assert frame.slip is not None and self._next is not None  # noqa: PT018
        passed = frame.seq - self._next
        lost = max(min(passed, frame.slip.serial - frame.slip.confirmed), 0)
        self.counters.frames_lost += lost
        self.counters.frames_received = max(self.counters.frames_received + passed - lost, 0)
        self._begin(frame)

    def _begin(self, frame: Frame) -> None:
        self._next = self._first = frame.seq
        self._join, self._too_late = Join.FIRST, 0
        self._seen.clear()

    def _measure_interval(self, frame: Frame) -> None:
        if isinstance(frame, SonarFrame):
            self.interval_s = frame.duration_s
        elif before := self._seen.get(frame.seq - 1):
            self.interval_s = abs(frame.time - before[1])

    def _worth_waiting(self) -> bool:
        """Never for an EM snapshot, which stands alone and may be minutes from the next."""
        held_s = [frame.duration_s for frame in self.held.values() if isinstance(frame, SonarFrame)]
        patient = len(held_s) < PATIENCE_FRAMES or sum(held_s) < PATIENCE_S
        return bool(held_s) and patient and sum(held_s) < MAX_PATIENCE_S


def _fingerprint(frame: Frame) -> int:
    return hash(frame.data[-64:] if isinstance(frame, SonarFrame) else str(frame.phase_deg[0][:8]))
