"""Decides which of the streams that publish under one sensor's id is followed.

Live data outranks a replay or a simulation. Between equals the older stream is followed for as long as it
lives, so a newcomer's frames are held until it is clear whether it is a restart or a second publisher.
"""

from collections import deque
from collections.abc import Iterator

from halocline.packing import State
from halocline.wire.feeds import Frame, SonarFrame
from halocline.wire.findings import Fault
from halocline.wire.resending import KEEP_S, SMALLEST_BYTES, WINDOW_BYTES
from halocline.wire.topics import Source
from halocline_services.stages.ingest.condition import FeedCondition
from halocline_services.stages.ingest.counters import Counters
from halocline_services.stages.ingest.sequencer import Join, Sequencer
from halocline_services.stages.ingest.silence import MIN_SILENCE_S, MISSED_FRAMES

MAX_OTHERS = 4
RESTART_S = 3.0  # a publisher that lives is back within this after an outage
OVERLAP_S = 1.0  # two streams that both send for this long are no restart with a few stragglers
CLASH_LINGERS_S = 10.0

Ready = list[tuple[Frame, Join]]


class Stream:
    def __init__(self, name: str | int | None, source: Source) -> None:
        self.name, self.source = name, source
        self.sequencer = Sequencer(Counters())
        self.sender: str | None = None
        self.frames = 0
        self.held: deque[Frame] = deque()
        self.held_bytes = 0
        self.senior = False
        """It was followed before the stream that is followed now."""
        self.rival = False
        """It is known to run beside the followed stream."""
        self.idle_s = 0.0
        self.alone_s = 0.0
        """Its data since the followed stream's last frame."""
        self.overlap_s = 0.0
        """The followed stream's data since this one began."""


class Streams:
    def __init__(self, condition: FeedCondition) -> None:
        self._condition = condition
        self.followed: Stream | None = None
        self._others: list[Stream] = []
        self._has_ticks = False
        """Without them, as in a recording, only the data says how long a stream has been away."""

    @property
    def ended(self) -> bool:
        return self.followed is not None and self.followed.sequencer.ended

    def outranks(self, frame: Frame) -> bool:
        return self._outranks(frame.source)

    def notice(self, frame: Frame) -> None:
        """A frame that waits for an earlier one to be sent again still shows that its publisher lives."""
        followed = self.followed
        if followed and frame.slip and (followed.name, followed.source) == (frame.stream_id, frame.source):
            followed.idle_s = 0.0

    def push(self, frame: Frame) -> Ready:
        """The frames that are now ready, in order."""
        stream, followed = self._stream_of(frame), self.followed
        stream.sender, stream.idle_s = frame.slip.sender if frame.slip else None, 0.0
        if stream is followed:
            return self._continue(stream, frame)
        stream.sequencer.push(frame)  # only to learn its numbering
        stream.held.append(frame)
        stream.held_bytes += _weight(frame)
        stream.alone_s += self._span_s(frame)
        if self._outranks(stream.source):
            stream.rival = True
            self._ignore(stream)
            return []
        stream.rival |= not stream.senior and stream.overlap_s >= self._usual_s(OVERLAP_S)
        self._ignore(stream, keep_bytes=2 * WINDOW_BYTES)
        return self._follow(stream) if self._takes_over(stream) else []

    def tick(self, elapsed_s: float) -> Ready:
        self._has_ticks = True
        if self.followed:
            self.followed.idle_s += elapsed_s
        for stream in list(self._others):
            stream.idle_s += elapsed_s
            if stream.idle_s > max(KEEP_S, MISSED_FRAMES * stream.sequencer.interval_s):
                self._forget(stream)
        waiting = [stream for stream in self._others if stream.held and self._takes_over(stream)]
        return self._follow(min(waiting, key=lambda stream: stream.idle_s)) if waiting else []

    def held(self) -> Iterator[Frame]:
        yield from self.followed.sequencer.held.values() if self.followed else ()
        yield from (stream.held[0] for stream in self._others if stream.held)

    def ignored_senders(self) -> list[str]:
        return [stream.sender for stream in self._rivals() if stream.sender]

    def clash(self) -> Fault | None:
        if not self.followed or not (rivals := self._rivals()):
            return None
        intruder = {"live": "A second publisher", "simulated": "A simulation", "replay": "A replay"}
        kept = "the live feed" if self._outranks(rivals[0].source) else "the stream that came first"
        cause = f"{intruder[rivals[0].source]} uses this id and is ignored for {kept}. Give it another id."
        return Fault(fault="duplicate_stream", cause=cause)

    def state(self) -> State:
        followed = self.followed or Stream(None, "live")
        rivals = [[stream.name, stream.source] for stream in self._rivals()]
        return {"stream": followed.name, "rivals": rivals, **followed.sequencer.state()}

    def restore(self, state: State) -> None:
        self._has_ticks = True
        if state["next"] is not None:
            self.followed = Stream(state["stream"], self._condition.description.source)
            self.followed.sequencer.counters, self.followed.frames = self._condition.counters, 2
            self.followed.sequencer.restore(state)
        for name, source in state.get("rivals", ()):
            if name is not None:  # one without a name is known by its numbering, which has moved on
                self._others.append(Stream(name, source))
                self._others[-1].rival = True

    def _stream_of(self, frame: Frame) -> Stream:
        """Publishers that name no stream are told apart by their numbers and times."""
        fitting = [
            (misfit_s, place, stream)
            for place, stream in enumerate([self.followed, *self._others])
            if stream and (stream.name, stream.source) == (frame.stream_id, frame.source)
            if (misfit_s := stream.sequencer.misfit_s(frame)) is not None
        ]
        if fitting:
            return min(fitting)[2]
        if len(self._others) >= MAX_OTHERS:
            self._forget(max(self._others, key=lambda stream: stream.idle_s))
        self._others.append(Stream(frame.stream_id, frame.source))
        return self._others[-1]

    def _continue(self, stream: Stream, frame: Frame) -> Ready:
        stream.frames += 1
        for other in self._others:
            other.alone_s, other.overlap_s = 0.0, other.overlap_s + self._span_s(frame)
            if other.rival or (not other.senior and other.overlap_s >= self._usual_s(RESTART_S)):
                self._ignore(other)
        return stream.sequencer.push(frame)

    def _takes_over(self, stream: Stream) -> bool:
        followed, silence = self.followed, self._condition.silence
        if not followed or self.ended or (stream.source == "live" and followed.source != "live"):
            return True
        if followed.frames < 2 and not stream.rival:  # some publishers start a stream for each frame
            return True
        if stream.senior and sum(map(self._span_s, stream.held)) >= self._usual_s(OVERLAP_S):
            return True
        if self._has_ticks:
            gone = silence.overdue or (not stream.rival and silence.idle_s >= self._usual_s(RESTART_S))
            return gone and followed.idle_s >= RESTART_S
        return stream.alone_s >= self._usual_s(MIN_SILENCE_S if stream.rival else OVERLAP_S)

    def _follow(self, stream: Stream) -> Ready:
        replaced, ready = self.followed, []
        self._others.remove(stream)
        if replaced:
            self._condition.counters.restarts += 1
            ready = replaced.sequencer.release(everything=True)
            if not replaced.sequencer.ended:
                replaced.sequencer.counters, replaced.overlap_s = Counters(), 0.0
                replaced.rival = stream.senior and replaced.frames > 1
                replaced.senior = not stream.senior and not stream.rival
                self._others.append(replaced)
        self.followed = Stream(stream.name, stream.source)
        self.followed.sequencer.counters, self.followed.sender = self._condition.counters, stream.sender
        self.followed.frames = stream.frames + len(stream.held)
        return ready + [one for frame in stream.held for one in self.followed.sequencer.push(frame)]

    def _outranks(self, source: Source) -> bool:
        """A live sensor that has fallen silent keeps its id, or a replay would clear its fault."""
        if source == "live" or not self.followed:
            return False
        heard_lately = [one for one in self._others if one.idle_s < RESTART_S and not one.sequencer.ended]
        return any(one.source == "live" for one in (heard_lately if self.ended else [self.followed]))

    def _rivals(self) -> list[Stream]:
        lingers_s = max(CLASH_LINGERS_S, self._condition.silence.patience_s)
        return [stream for stream in self._others if stream.rival and stream.idle_s < lingers_s]

    def _ignore(self, stream: Stream, keep_bytes: int = 0) -> None:
        while stream.held_bytes > keep_bytes:
            stream.held_bytes -= _weight(stream.held.popleft())
            self._condition.counters.frames_ignored += 1

    def _forget(self, stream: Stream) -> None:
        self._ignore(stream)
        self._others.remove(stream)

    def _usual_s(self, at_least_s: float) -> float:
        """Long enough that the followed stream would have sent another frame."""
        interval_s = self.followed.sequencer.interval_s if self.followed else 0.0
        return max(at_least_s, 1.5 * max(interval_s, self._condition.silence.burst_s))

    def _span_s(self, frame: Frame) -> float:
        if isinstance(frame, SonarFrame):
            return frame.duration_s
        return self.followed.sequencer.interval_s or OVERLAP_S if self.followed else 0.0


def _weight(frame: Frame) -> int:
    return max(frame.size_bytes, SMALLEST_BYTES)
