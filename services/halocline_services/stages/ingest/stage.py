"""The ingest stage of one sensor: what is the same for every kind of feed."""

import logging
import math
from collections.abc import Generator, Iterator
from datetime import UTC, datetime
from typing import Any

from halocline.errors import InputError
from halocline.packing import State
from halocline.stages import Arrival, Context, Input, Output, Report, Tick
from halocline.wire.feeds import FRAME_TYPES, Frame
from halocline.wire.findings import Fault
from halocline.wire.ingested import FEED_ENDED, FEED_REPLACED, FeedData, FeedEnded, Origin, SensorStatus
from halocline.wire.queries import Query
from halocline.wire.resending import KEEP_S
from halocline.wire.site import Placement
from halocline.wire.topics import SensorKind
from halocline_services.settings.ingest import IngestSettings
from halocline_services.stages.ingest.condition import Description, FeedCondition
from halocline_services.stages.ingest.counters import Counters
from halocline_services.stages.ingest.em import EmIntake
from halocline_services.stages.ingest.faults import Faults
from halocline_services.stages.ingest.intake import Intake
from halocline_services.stages.ingest.receipts import Receipts
from halocline_services.stages.ingest.restatements import Restatements
from halocline_services.stages.ingest.sequencer import Join
from halocline_services.stages.ingest.silence import MIN_SILENCE_S, RefusalWatch, SilenceWatch
from halocline_services.stages.ingest.sonar import SonarIntake
from halocline_services.stages.ingest.stray_stamps import StrayStamps
from halocline_services.stages.ingest.streams import Ready, Streams

log = logging.getLogger(__name__)

STATE_VERSION = 1
LOG_EVERY_S = 10.0
REPEAT_END_S = 3.0
FREE_AFTER_S = 10.0  # by then a filter that was being learned is there
INTAKES: dict[SensorKind, type[Intake[Any]]] = {"sonar": SonarIntake, "em": EmIntake}


class IngestStage:
    def __init__(self, context: Context[IngestSettings]) -> None:
        self._context = context
        self._condition = FeedCondition()
        self._receipts = Receipts()
        self._placed: int | None = None
        self._restatements = Restatements()
        self._streams = Streams(self._condition)
        self._stamps = StrayStamps(self._condition.counters)
        self._intake: Intake[Any] | None = None
        self._live_intake: State | None = None
        """What was learned from the live sensor, while a replay or a simulation has its id."""
        self._session = "live"
        self._since_log_s = self._since_end_s = math.inf

    def handle(self, message: Input) -> Iterator[Output]:
        if isinstance(message, Arrival):
            yield from self._receive(message)
            return
        status = (yield from self._tick(message)) if isinstance(message, Tick) else self.status
        if isinstance(message, Query) and message.name == "status":
            yield message.answer(status.model_dump())
        elif self._intake:
            yield from self._intake.handle(message, status)
        elif isinstance(message, Query):
            yield message.refuse(404, "no frame has come")

    @property
    def status(self) -> SensorStatus:
        feed, silence = self._condition.description, self._condition.silence
        return SensorStatus(
            sensor=self._context.sensor,
            idle_s=silence.idle_s,
            silent=silence.overdue or feed.time is None or self._ended,
            ended=self._ended,
            receipts=self._receipts.issue([*self._streams.held(), *(one for one, _ in self._stamps.held)]),
            ignored_senders=self._streams.ignored_senders(),
            **(vars(self._condition.counters) | vars(feed) | {"kind": feed.kind or "sonar"}),
        )

    def state(self) -> State:
        return {
            "version": STATE_VERSION,
            "counters": dict(vars(self._condition.counters)),
            "feed": dict(vars(self._condition.description)),
            "passing": [fault.model_dump() for fault in self._condition.passing.values()],
            "session": self._session,
            "stated": self._restatements.state(),
            "live_intake": self._live_intake,
            **{name: part.state() for name, part in self._parts().items()},
            **(self._intake.state() if self._intake else {}),
        }

    def restore(self, state: State) -> None:
        if state["version"] != STATE_VERSION:
            raise InputError(f"ingest cannot read a checkpoint of version {state['version']}")
        condition = self._condition
        vars(condition.counters).update(vars(Counters(**state["counters"])))
        condition.description = Description(**state["feed"])
        condition.passing = {saved["fault"]: Fault(**saved) for saved in state.get("passing", ())}
        self._session = state.get("session", condition.description.source)
        self._live_intake = state.get("live_intake")
        self._restatements.restore(state.get("stated", {}))
        for name, part in self._parts().items():
            part.restore(state[name])
        if kind := condition.description.kind:
            self._open(kind).restore(state)

    @property
    def _ended(self) -> bool:
        condition = self._condition
        return self._streams.ended or (condition.silence.overdue and condition.description.source == "replay")

    def _parts(self) -> dict[str, Streams | SilenceWatch | RefusalWatch | Faults]:
        condition = self._condition
        return {
            "sequencer": self._streams,
            "silence": condition.silence,
            "refusals": condition.refusals,
            "faults": condition.faults,
        }

    def _open(self, kind: SensorKind) -> Intake[Any]:
        """An id may change its kind until a frame has been accepted."""
        feed = self._condition.description
        if self._intake is None or (kind != feed.kind and feed.time is None):
            feed.kind, self._intake = kind, INTAKES[kind](self._context, self._condition)
        if kind != feed.kind:
            raise InputError(f"this id names a sensor of kind {feed.kind}; give the {kind} feed another")
        return self._intake

    def _reopen(self, state: State | None) -> None:
        assert self._condition.description.kind
        self._intake = INTAKES[self._condition.description.kind](self._context, self._condition)
        if state:
            self._intake.restore(state)

    def _receive(self, arrival: Arrival) -> Iterator[Output]:
        feed, frame = self._condition.description, arrival.payload
        first = feed.time is None
        self._receipts.settle(arrival.unjudged, ended=False)
        try:
            if first:
                self._open(arrival.kind)
            if not isinstance(frame, Frame):
                frame = FRAME_TYPES[arrival.kind].decode(frame)
        except InputError as error:
            yield from self._reject(str(error))
            return
        self._streams.notice(frame)
        for in_order in self._receipts.in_order(frame):
            yield from self._admit(in_order, arrival)
        if (first and feed.time is not None) or frame.end or self._receipts.due:
            yield self.status

    def _admit(self, frame: Frame, arrival: Arrival) -> Iterator[Output]:
        condition, feed = self._condition, self._condition.description
        try:
            intake = self._open(frame.kind)
            if not self._streams.outranks(frame):
                intake.read(self._restatements.steadied(frame))
        except InputError as error:
            yield from self._reject(str(error))
            return
        condition.refusals.accept()
        received, had_ended = condition.counters.frames_received, self._ended
        ready = self._streams.push(frame)
        if condition.counters.frames_received != received and not ready:
            intake.notice(frame)
        yield from self._accept(ready, had_ended=had_ended)
        if ready and feed.time is not None:
            # A replay's timestamps are those of the recording, and say nothing of delay.
            age_s = 0.0 if frame.source == "replay" else arrival.now - feed.time
            feed.lag_s = max(age_s, arrival.waited_s)
        if frame.end and self._streams.ended and feed.time is not None:
            condition.passing.pop("silent_feed", None)
            yield condition.report(feed.time)
            yield FeedEnded(sensor=self._context.sensor, time=feed.time, source=feed.source)

    def _accept(self, ready: Ready, *, had_ended: bool) -> Iterator[Output]:
        for frame, join in ready:
            assert self._intake
            for steady, how in self._stamps.push(frame, join):
                yield from self._pass_on(steady, how, had_ended=had_ended)
            self._intake.notice(frame)
        for steady, how in self._stamps.release() if self._streams.ended else ():
            yield from self._pass_on(steady, how, had_ended=had_ended)

    def _pass_on(self, frame: Frame, join: Join, *, had_ended: bool) -> Iterator[Output]:
        condition = self._condition
        if join is Join.FIRST and (had_ended or frame.source != condition.description.source):
            yield from self._begin_session(frame)
        assert self._intake
        condition.silence.burst_s, self._since_end_s = frame.burst_s or 0.0, math.inf
        for mended in "silent_feed", "rejected_frames":
            condition.passing.pop(mended, None)
        self._receipts.accept(frame)
        if (
            frame.latitude_deg is not None
            and frame.longitude_deg is not None
            and int(frame.time) != self._placed
        ):
            self._placed = int(frame.time)
            yield Placement(
                sensor=self._context.sensor,
                latitude_deg=frame.latitude_deg,
                longitude_deg=frame.longitude_deg,
                heading_deg=frame.heading_deg,
            )
        origin = Origin(self._session, *(frame.slip[:2] if frame.slip else ()))
        for output in self._intake.accept(self._restatements.adopt(frame), join):
            yield output.model_copy(update={"origin": origin}) if isinstance(output, FeedData) else output

    def _begin_session(self, frame: Frame) -> Iterator[Output]:
        """Nothing that one source has shown or taught carries over to another."""
        condition, feed = self._condition, self._condition.description
        session = "live" if frame.source == "live" else f"{frame.source} {frame.stream_id}"
        if session != self._session and feed.time is not None:
            reason = FEED_ENDED if frame.source == feed.source else FEED_REPLACED
            yield Report(feed.time, feed.source, {}, reason=reason)
            condition.faults, condition.passing, self._restatements = Faults(), {}, Restatements()
            if frame.source != feed.source and self._intake:
                learned = self._intake.state() if feed.source == "live" else self._live_intake
                self._live_intake = None if frame.source == "live" else learned
                self._reopen(learned if frame.source == "live" else None)
                condition.silence = SilenceWatch()
        self._session, feed.source = session, frame.source

    def _reject(self, cause: str) -> Iterator[Output]:
        counters = self._condition.counters
        counters.frames_rejected += 1
        self._condition.refusals.refuse()
        self._condition.description.last_rejection = cause
        if self._since_log_s >= LOG_EVERY_S:
            self._since_log_s = 0.0
            log.warning(
                "%s: dropped a frame (%d so far): %s", self._context.sensor, counters.frames_rejected, cause
            )
            yield self.status

    def _tick(self, tick: Tick) -> Generator[Output, None, SensorStatus]:
        condition, feed = self._condition, self._condition.description
        self._since_log_s += tick.elapsed_s
        self._since_end_s += tick.elapsed_s
        condition.silence.idle_s += tick.elapsed_s
        condition.refusals.tick(tick.elapsed_s)
        self._receipts.tick(tick.elapsed_s)
        self._receipts.settle(tick.unjudged, ended=self._streams.ended)
        # A replay that pauses is waiting for us; one that stays away has gone without a word.
        over = self._streams.ended or (self._ended and condition.silence.idle_s > KEEP_S)
        if over and not tick.unjudged:
            yield from self._close(tick)
        had_ended = self._ended
        yield from self._accept(self._streams.tick(tick.elapsed_s), had_ended=had_ended)
        for frame, join in self._stamps.release() if condition.silence.overdue else ():
            yield from self._pass_on(frame, join, had_ended=False)
        yield (status := self.status)
        before, condition.passing = condition.passing, self._passing_faults()
        if condition.passing or before:
            by_the_host = feed.time is None or "rejected_frames" in condition.passing | before
            yield condition.report(tick.now if by_the_host else (feed.time or 0) + condition.silence.idle_s)
        return status

    def _close(self, tick: Tick) -> Iterator[Output]:
        """Said again and again, so that a stage that was away also hears it."""
        condition, feed = self._condition, self._condition.description
        if self._intake and 0 <= condition.silence.idle_s - FREE_AFTER_S < tick.elapsed_s:
            self._reopen(self._intake.state())
        if feed.time is not None and self._since_end_s >= REPEAT_END_S:
            if self._since_end_s == math.inf:
                condition.faults, condition.passing = Faults(), {}
                yield Report(feed.time, feed.source, {}, reason=FEED_ENDED)
            self._since_end_s = 0.0
            yield FeedEnded(sensor=self._context.sensor, time=feed.time, source=feed.source, judged=True)

    def _passing_faults(self) -> dict[str, Fault]:
        feed, silence, refusals = (
            self._condition.description,
            self._condition.silence,
            self._condition.refusals,
        )
        faults = [self._streams.clash()]
        if feed.time is not None and silence.overdue and not self._ended:
            cause = f"No usable frame has arrived since {datetime.fromtimestamp(feed.time, UTC):%F %T} UTC."
            if refusals.refusing:
                cause += f" The last one was refused: {feed.last_rejection}."
            faults.append(Fault(fault="silent_feed", cause=cause))
        elif refusals.persistent and (feed.time is None or self._ended):
            faults.append(
                Fault(fault="rejected_frames", cause=f"Every frame is refused: {feed.last_rejection}.")
            )
        elif (
            feed.kind is None and silence.idle_s > MIN_SILENCE_S
        ):  # it began with no frame, in place of a lost one
            faults.append(
                Fault(fault="silent_feed", cause="No frame has arrived since its checkpoint was lost.")
            )
        return {fault.fault: fault for fault in faults if fault}
