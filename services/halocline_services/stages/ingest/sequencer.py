"""Puts a feed's frames in order, once each."""

from enum import Enum, auto

from halocline.packing import State
from halocline.wire.feeds import Frame, SonarFrame
from halocline_services.stages.ingest.counters import Counters

REMEMBERED = 1024  # frames whose repeats are known for what they are: two minutes of the usual feed
MAX_HELD = 64
# A missing sonar frame is given up once three frames and half a second have passed it, or four seconds.
PATIENCE_FRAMES, PATIENCE_S, MAX_PATIENCE_S = 3, 0.5, 4.0
RESENT_WITHIN = 4  # a number seen this recently is a repeat, even under a fresh timestamp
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
        self._counters = counters
        self._stream: str | int | None = None
        self._replaced: list[str | int | None] = []
        self._stragglers = 0
        self._too_late = 0
        self._next: int | None = None
        self._first = 0
        self._newest_time = 0.0
        self.ended = False
        self._join = Join.FIRST
        self._seen: dict[int, int] = {}
        self._held: dict[int, Frame] = {}

    def push(self, frame: Frame) -> list[tuple[Frame, Join]]:
        """The frames that are now ready, in order."""
        if self._is_straggler(frame):
            self._counters.frames_reordered += 1
            return []
        if self._is_repeat(frame):
            # A publisher that learns late of its stream's end sends the last frame again, marked.
            if frame.end and not self.ended:
                self.ended = True
                return self._release(everything=True)
            self._counters.frames_repeated += 1
            return []
        self._counters.frames_received += 1
        ready = []
        if self._next is None or self._is_restart(frame, self._next):
            ready = self._release(everything=True)
            self._begin(frame)
        assert self._next is not None
        self._seen[frame.seq] = _fingerprint(frame)
        if len(self._seen) > REMEMBERED:
            del self._seen[next(iter(self._seen))]
        # A frame counts as lost from the moment it is passed, until it turns up.
        highest = max(self._held, default=self._next - 1)
        if frame.seq > highest:
            self._counters.frames_lost += frame.seq - highest - 1
            self._newest_time, self.ended = frame.time, frame.end
        else:
            self._counters.frames_reordered += 1
            self._counters.frames_lost -= frame.seq >= self._first
        if frame.seq >= self._next:
            self._held[frame.seq] = frame
        return ready + self._release(everything=frame.end or frame.seq - self._next > MAX_HELD)

    def state(self) -> State:
        return {
            "stream": self._stream,
            "next": max(self._held) + 1 if self._held else self._next,
            "newest_time": self._newest_time,
            "ended": self.ended,
        }

    def restore(self, state: State) -> None:
        self._stream, self._next, self.ended = state["stream"], state["next"], state["ended"]
        self._first, self._newest_time = self._next or 0, state["newest_time"]

    def _is_straggler(self, frame: Frame) -> bool:
        self._stragglers = self._stragglers + 1 if frame.stream_id in self._replaced else 0
        return 0 < self._stragglers <= STRAGGLERS and frame.seq > 0 and not self.ended

    def _is_repeat(self, frame: Frame) -> bool:
        if frame.stream_id != self._stream or self._next is None or frame.seq not in self._seen:
            return False
        if frame.seq == 0:
            # After a stream's end, the same first frame is the same recording played again.
            return self._seen[0] == _fingerprint(frame) and (frame.end or not self.ended)
        return self._seen[frame.seq] == _fingerprint(frame) or frame.seq >= self._next - RESENT_WITHIN

    def _is_restart(self, frame: Frame, expected: int) -> bool:
        self._too_late = self._too_late + 1 if frame.seq < expected else 0
        if frame.stream_id != self._stream or frame.seq in self._seen or self._too_late > STRAGGLERS:
            return True
        if frame.seq >= expected:
            return frame.seq - expected > MAX_LOST
        reach = REMEMBERED if frame.seq >= self._first else RESENT_WITHIN
        return expected - frame.seq > reach or frame.time > self._newest_time + STAMP_JITTER_S

    def _begin(self, frame: Frame) -> None:
        if self._next is not None:
            self._counters.restarts += 1
            self._replaced = [self._stream] if frame.stream_id != self._stream else []
        self._stream, self._next, self._first = frame.stream_id, frame.seq, frame.seq
        self._join, self._too_late = Join.FIRST, 0
        self._seen.clear()

    def _release(self, *, everything: bool) -> list[tuple[Frame, Join]]:
        ready = []
        while self._held:
            seq = min(self._held)
            if seq != self._next:
                if not everything and self._worth_waiting():
                    break
                self._join = Join.FIRST if self._join is Join.FIRST else Join.AFTER_LOSS
            ready.append((self._held.pop(seq), self._join))
            self._next, self._join = seq + 1, Join.NEXT
        return ready

    def _worth_waiting(self) -> bool:
        """Never for an EM snapshot, which stands alone and may be minutes from the next."""
        held_s = [frame.duration_s for frame in self._held.values() if isinstance(frame, SonarFrame)]
        patient = len(held_s) < PATIENCE_FRAMES or sum(held_s) < PATIENCE_S
        return bool(held_s) and patient and sum(held_s) < MAX_PATIENCE_S


def _fingerprint(frame: Frame) -> int:
    return hash(
        (frame.time, frame.data[-64:] if isinstance(frame, SonarFrame) else str(frame.phase_deg[0][:8]))
    )
