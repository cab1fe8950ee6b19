"""The live system's stages and alarm rules, fed from files with no broker."""

import math
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple, cast

from halocline.packing import State
from halocline.stages import Arrival, Input, Job, JobDone, Output
from halocline.wire.alarm_events import Event, EventName
from halocline.wire.feeds import Frame
from halocline.wire.findings import Confirmation, Evidence, Fault, Finding, Findings
from halocline.wire.ingested import Beams, FeedEnded
from halocline.wire.message import Message, Unavailable
from halocline.wire.queries import Answer, Query
from halocline.wire.topics import SYSTEM, Source
from halocline_services.alarms.alarm import Alarm
from halocline_services.alarms.book import AlarmBook
from halocline_services.alarms.history import History
from halocline_services.pipeline.chain import Chain
from halocline_services.pipeline.deadline import within
from halocline_services.pipeline.registry import BROKEN, PLUG_INS, STAGES
from halocline_services.settings import Settings

ALARMS_ONLY = tuple(name for name, stage in STAGES.items() if stage.finds)
"""The stages that alarms depend on."""
LONG_FRAME_S = 30.0  # from files, so that what each frame costs is spread thin
_PRUNE_EVERY = 100  # events; the caller has them, and months of them would fill the memory
PLUG_IN_WITHIN_S = 30.0  # for one input; a live host replaces a worker that is silent for as long


class Results(NamedTuple):
    events: list[Event]
    messages: list[Message]
    """All that the stages said: pictures, findings, evidence, statuses and sample blocks."""


class OfflineHistory(History):
    """Nobody will look an update up, so it is only counted."""

    def __init__(self, log_id: str) -> None:
        self._marks: dict[str, Any] = {"log_id": log_id}
        super().__init__(":memory:", log_id)

    def mark(self, name: str) -> int:
        return cast(int, self._marks.get(name, 0))

    def set_mark(self, name: str, value: int | str) -> None:
        self._marks[name] = value

    def append(self, alarm: Alarm, name: EventName) -> Event:
        if name != "updated":
            return super().append(alarm, name)
        return alarm.event(
            name, self._count("sequence"), self._count(f"sequence/{alarm.sensor}"), self.log_id
        )


class OfflineChain(Chain):
    """Drops a plug-in that fails or hangs, and keeps the cause."""

    def __init__(self, sensor: str, settings: Settings, services: Collection[str]) -> None:
        super().__init__(sensor, settings, services)
        self.resting: Collection[str] = ()
        self.failures: dict[str, str] = {}

    def run(self, service: str, message: Input) -> Iterable[Output]:
        if service in self.resting:
            return []
        if service not in PLUG_INS:
            return super().run(service, message)
        if service in self.failures:
            return []
        try:
            return within(PLUG_IN_WITHIN_S, lambda: list(Chain.run(self, service, message)))
        except Exception as error:
            self.failures[service] = f"the plug-in failed, and judged nothing after that: {error!r:.200}"
            return []


class Offline:
    """One sensor: call `feed` with each frame, then `finish`; `ask` at any time.

    The site, whose sensor is `system`, is given the sensors' messages with `hear`, in time order.
    """

    def __init__(
        self,
        sensor: str,
        settings: Settings,
        services: Collection[str] = STAGES,
        *,
        log_id: str = "offline",
        start_time: float | None = None,
    ) -> None:
        """Alarms' ids end in the start of `log_id`. Offsets count from `start_time`, or the first input."""
        self.sensor = sensor
        self._chain = OfflineChain(sensor, settings, services)
        self._history = OfflineHistory(log_id)
        self.others_ids: dict[tuple[str, str], str | None] = {}
        """For the site: the alarm id of each sensor's findings, by sensor and key."""
        self._book = AlarmBook(self._history, lambda sensor, key: self.others_ids.get((sensor, key)))
        self._start_time = start_time
        self._time = 0.0
        self._pruned = 0
        self._source: Source = "replay"

    @property
    def has_stages(self) -> bool:
        return bool(self._chain.services)

    def alarm_id(self, key: str) -> str | None:
        return self._history.id_of(key)

    def runs(self, service: str) -> bool:
        return service in self._chain.services

    def state_of(self, service: str) -> State:
        stage = self._chain.stages.get(service)
        return stage.state() if stage else {}

    def restore_stage(self, service: str, state: State) -> None:
        self._chain.stages[service] = self._chain.create(service)
        self._chain.stages[service].restore(state)

    def rest(self, services: Collection[str]) -> None:
        """These stages hear nothing, until others are named."""
        self._chain.resting = services

    def feed(self, frame: Frame) -> Results:
        steps = list(self.steps(frame))
        events = [event for step in steps for event in step.events]
        return Results(events, [message for step in steps for message in step.messages])

    def steps(self, frame: Frame) -> Iterator[Results]:
        """Each second goes through all stages before the next, so the frame's length changes no result."""
        self._source = frame.source
        self._begin(frame.time)
        messages: list[Message] = []
        has_second = False
        for output in self._chain.run("ingest", Arrival(frame.kind, frame, frame.time)):
            if isinstance(output, Beams):
                if has_second:
                    yield self._book_in(messages)
                    messages = []
                has_second = True
            if isinstance(output, Message):
                messages.append(output)
                if self._chain.listeners(output.channel) and not isinstance(output, Unavailable):
                    messages += self._deliver(output)
            else:
                messages += self._follow_up(iter([("ingest", output)]))
        yield self._book_in(messages)

    def hear(self, time: float, messages: Iterable[Message]) -> Results:
        self._begin(time)
        return self._book_in([said for message in messages for said in self._deliver(message)])

    def finish(self) -> Results:
        """What the stages still held, and a last `stale` event for each alarm that is still active."""
        last = self.hear(self._time, [FeedEnded(sensor=self.sensor, time=self._time, source=self._source)])
        self._book.fall_silent("the recording ended", self._time)
        return Results(last.events + self._events(), last.messages)

    def ask(self, service: str, name: str, /, **parameters: Any) -> Answer:
        query = Query(sensor=self.sensor, service=service, name=name, parameters=parameters)
        return next(said for said in self._deliver(query) if isinstance(said, Answer))

    def view(self, name: str, /, **parameters: float) -> State | None:
        answer = self.ask("views", name, **parameters)
        return answer.data if answer.status == 200 else None

    def offset_s(self, time: float) -> float:
        return round(time - (self._start_time or 0.0), 3) + 0.0

    def state(self) -> State:
        counters = ("sequence", f"sequence/{self.sensor}", f"alarms/{self.sensor}")
        return {
            "stages": {
                name: stage.state()
                for name, stage in self._chain.stages.items()
                if name not in self._chain.failures
            },
            "failures": self._chain.failures,
            "alarms": [alarm.model_dump_json() for alarm in self._book.active()],
            "counters": {name: self._history.mark(name) for name in counters},
            "start_time": self._start_time,
        }

    def restore(self, state: State) -> None:
        """As a live system restarts from its checkpoints and its history."""
        self._start_time, self._chain.failures = state["start_time"], state["failures"]
        run_id = f"offline{state['counters']['sequence']}"  # so that no finding gets an earlier one's key
        self._chain.context = replace(self._chain.context, run_id=run_id)
        for name, saved in state["stages"].items():
            self.restore_stage(name, saved)
        for alarm in state["alarms"]:
            self._history.append(Alarm.model_validate_json(alarm), "raised")
        for name, count in state["counters"].items():
            self._history.set_mark(name, count)
        self._history.commit()
        self._book.reload()

    def _begin(self, time: float) -> None:
        self._time = time
        if self._start_time is None:
            self._start_time = time

    def _book_in(self, messages: list[Message]) -> Results:
        # A refinement reports again on the same data, and only its last word counts.
        reports = {(said.service, said.time): said for said in messages if isinstance(said, Findings)}
        ended: list[str] = []
        ids: dict[str, str] = {}
        for findings in reports.values():
            self._time = findings.time
            if findings.findings or self._book.active():
                ended += self._book.take(findings, findings.time)
                ids |= self._book.new_ids(findings)
        if self._chain.failures or (BROKEN and self.sensor != SYSTEM):
            self._book.take(self._failures(), self._time)
        evidence = [said.key for said in messages if isinstance(said, Evidence)]
        if ended or evidence or ids:
            self._deliver(Confirmation(sensor=self.sensor, ended=ended, evidence=evidence, alarm_ids=ids))
        return Results(self._events(), messages)

    def _failures(self) -> Findings:
        found = [
            Finding(key=name, since=self._time, details=Fault.of_service(name, cause))
            for name, cause in (({} if self.sensor == SYSTEM else BROKEN) | self._chain.failures).items()
        ]
        return Findings(
            sensor=self.sensor, service="analyze", time=self._time, source=self._source, findings=found
        )

    def _deliver(self, message: Message) -> list[Message]:
        return self._follow_up(self._chain.deliver(message.channel, message))

    def _follow_up(self, outputs: Iterator[tuple[str, Output]]) -> list[Message]:
        """Jobs are done at once."""
        messages, deliveries = [], deque([outputs])
        while deliveries:
            for service, output in deliveries.popleft():
                if isinstance(output, Job):
                    deliveries.append(self._chain.deliver_to([service], JobDone.of(output)))
                elif isinstance(output, Message):
                    messages.append(output)
        return messages

    def _events(self) -> list[Event]:
        events = self._book.commit()
        if not events:
            return events
        if events[-1]["sequence"] >= self._pruned + _PRUNE_EVERY:
            self._pruned = events[-1]["sequence"]
            self._history.prune(math.inf, events[-1]["sequence"], quota_bytes=0)
        times = (datetime.fromisoformat(event["time"]).timestamp() for event in events)
        return [event | {"offset_s": self.offset_s(time)} for event, time in zip(events, times, strict=True)]
