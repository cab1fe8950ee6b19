"""The ingest stage of one sensor: what is the same for every kind of feed."""

import logging
import math
from collections.abc import Iterator
from typing import Any

from halocline.errors import InputError
from halocline.packing import State
from halocline.stages import Arrival, Context, Input, Output, Tick
from halocline.wire.findings import Fault
from halocline.wire.ingested import FeedEnded, SensorStatus
from halocline.wire.queries import Query
from halocline.wire.topics import SensorKind
from halocline_services.settings.ingest import IngestSettings
from halocline_services.stages.ingest.condition import Description, FeedCondition
from halocline_services.stages.ingest.counters import Counters
from halocline_services.stages.ingest.em import EmIntake
from halocline_services.stages.ingest.faults import Faults
from halocline_services.stages.ingest.intake import Intake
from halocline_services.stages.ingest.sequencer import Sequencer
from halocline_services.stages.ingest.silence import RefusalWatch, SilenceWatch
from halocline_services.stages.ingest.sonar import SonarIntake

log = logging.getLogger(__name__)

STATE_VERSION = 1
LOG_EVERY_S = 10.0
INTAKES: dict[SensorKind, type[Intake[Any]]] = {"sonar": SonarIntake, "em": EmIntake}


class IngestStage:
    def __init__(self, context: Context[IngestSettings]) -> None:
        self._context = context
        self._condition = FeedCondition()
        self._sequencer = Sequencer(self._condition.counters)
        self._intake: Intake[Any] | None = None
        self._since_log_s = math.inf

    def handle(self, message: Input) -> Iterator[Output]:
        if isinstance(message, Arrival):
            yield from self._receive(message)
        elif isinstance(message, Query) and message.name == "status":
            yield message.answer(self.status.model_dump())
        elif self._intake:
            if isinstance(message, Tick):
                yield from self._tick(message)
            yield from self._intake.handle(message, self.status)
        elif isinstance(message, Query):
            yield message.refuse(404, "no frame has come")

    @property
    def status(self) -> SensorStatus:
        feed, silence = self._condition.description, self._condition.silence
        overdue = silence.overdue or feed.time is None
        ended = self._sequencer.ended or (overdue and feed.source == "replay")
        return SensorStatus(
            sensor=self._context.sensor,
            idle_s=silence.idle_s,
            silent=overdue or ended,
            ended=ended,
            **(vars(self._condition.counters) | vars(feed) | {"kind": feed.kind or "sonar"}),
        )

    def state(self) -> State:
        return {
            "version": STATE_VERSION,
            "counters": dict(vars(self._condition.counters)),
            "feed": dict(vars(self._condition.description)),
            **{name: part.state() for name, part in self._parts().items()},
            **(self._intake.state() if self._intake else {}),
        }

    def restore(self, state: State) -> None:
        if state["version"] != STATE_VERSION:
            raise InputError(f"ingest cannot read a checkpoint of version {state['version']}")
        vars(self._condition.counters).update(vars(Counters(**state["counters"])))
        self._condition.description = Description(**state["feed"])
        for name, part in self._parts().items():
            part.restore(state[name])
        if kind := self._condition.description.kind:
            self._open(kind).restore(state)

    def _parts(self) -> dict[str, Sequencer | SilenceWatch | RefusalWatch | Faults]:
        condition = self._condition
        return {
            "sequencer": self._sequencer,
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

    def _receive(self, arrival: Arrival) -> Iterator[Output]:
        condition, feed = self._condition, self._condition.description
        first = feed.time is None
        try:
            intake = self._open(arrival.kind)
            frame = intake.read(arrival.payload)
        except InputError as error:
            condition.refusals.refuse(arrival.now)
            yield from self._reject(str(error))
            return
        condition.refusals.accept()
        received = condition.counters.frames_received
        ready = self._sequencer.push(frame)
        if condition.counters.frames_received > received:
            intake.notice(frame)
        for accepted, join in ready:
            feed.source = accepted.source
            yield from intake.accept(accepted, join)
        if ready and feed.time is not None:
            # A replay's timestamps are those of the recording, and say nothing of delay.
            age_s = 0.0 if frame.source == "replay" else arrival.now - feed.time
            feed.lag_s = max(age_s, arrival.waited_s)
        if frame.end and feed.time is not None:
            yield condition.report(feed.time)
            yield FeedEnded(sensor=self._context.sensor, time=feed.time, source=feed.source)
        if first or frame.end:
            yield self.status

    def _reject(self, cause: str) -> Iterator[Output]:
        counters = self._condition.counters
        counters.frames_rejected += 1
        self._condition.description.last_rejection = cause
        if self._since_log_s >= LOG_EVERY_S:
            self._since_log_s = 0.0
            log.warning(
                "%s: dropped a frame (%d so far): %s", self._context.sensor, counters.frames_rejected, cause
            )
            yield self.status

    def _tick(self, tick: Tick) -> Iterator[Output]:
        condition, refusals = self._condition, self._condition.refusals
        self._since_log_s += tick.elapsed_s
        condition.silence.idle_s += tick.elapsed_s
        refusals.tick(tick.elapsed_s)
        status = self.status
        yield status
        if status.time is not None and status.silent and not status.ended:
            cause = f"No usable frame has arrived for {status.idle_s:.0f} s."
            if refusals.refusing:
                cause += f" The last one was refused: {status.last_rejection}."
            yield condition.report(status.time + status.idle_s, Fault(fault="silent_feed", cause=cause))
        elif status.silent and refusals.persistent:
            fault = Fault(fault="rejected_frames", cause=f"Every frame is refused: {status.last_rejection}.")
            yield condition.report(refusals.newest_time, fault)
        elif refusals.reported:
            yield condition.report(refusals.newest_time)
