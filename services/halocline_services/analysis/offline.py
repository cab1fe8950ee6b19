"""The live system's stages and alarm rules, fed from files with no broker."""

import math
from collections import deque
from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple

from halocline.stages import Arrival, Context, Input, Job, JobDone
from halocline.wire.alarm_events import Event
from halocline.wire.feeds import Frame
from halocline.wire.findings import Confirmation, Evidence, Findings
from halocline.wire.message import Message
from halocline.wire.queries import Answer, Query
from halocline_services.alarms.book import AlarmBook
from halocline_services.alarms.history import History
from halocline_services.pipeline.chain import Chain
from halocline_services.pipeline.registry import STAGES
from halocline_services.settings import Settings

ALARMS_ONLY = ("ingest", "detect", "locate")
"""The services that alarms depend on."""


class Results(NamedTuple):
    events: list[Event]
    messages: list[Message]
    """All that the stages said: pictures, findings, evidence, statuses and sample blocks."""


class Offline:
    """One sensor. Call `feed` with each frame, then `finish`; `ask` at any time."""

    def __init__(self, sensor: str, settings: Settings, services: Collection[str] = STAGES) -> None:
        self.sensor = sensor
        self._chain = Chain(Context(sensor, settings.for_sensor(sensor), "offline"), services)
        self._history = History(":memory:", log_id="offline")
        self._book = AlarmBook(self._history)
        self._needs_filter = not set(services) <= set(ALARMS_ONLY)  # learning it is ingest's one job
        self._start_time: float | None = None
        self._time = 0.0

    def feed(self, frame: Frame) -> Results:
        self._time = frame.time
        if self._start_time is None:
            self._start_time = frame.time
        messages = self._deliver("raw", Arrival(frame.kind, frame, frame.time))
        # A refinement reports again on the same data, and only its last word counts.
        reports = {(said.service, said.time): said for said in messages if isinstance(said, Findings)}
        ended: list[str] = []
        for findings in reports.values():
            self._time = findings.time
            ended += self._book.take(findings, findings.time)
        evidence = [said.key for said in messages if isinstance(said, Evidence)]
        if ended or evidence:
            self._deliver(
                Confirmation.CHANNEL, Confirmation(sensor=self.sensor, ended=ended, evidence=evidence)
            )
        return Results(self._events(), messages)

    def finish(self) -> list[Event]:
        """A last `stale` event for each alarm that was still active, with its newest values."""
        self._book.fall_silent("the recording ended", self._time)
        return self._events()

    def ask(self, service: str, name: str, **parameters: Any) -> Answer:
        query = Query(sensor=self.sensor, service=service, name=name, parameters=parameters)
        return next(said for said in self._deliver(query.channel, query) if isinstance(said, Answer))

    def _deliver(self, channel: str, message: Input) -> list[Message]:
        messages = []
        deliveries = deque([self._chain.deliver(channel, message)])
        while deliveries:
            for service, output in deliveries.popleft():
                if isinstance(output, Job) and (service != "ingest" or self._needs_filter):
                    deliveries.append(self._chain.deliver_to([service], JobDone.of(output)))
                elif isinstance(output, Message):
                    messages.append(output)
        return messages

    def _events(self) -> list[Event]:
        events = self._book.commit()
        if events:  # the caller has them now, and months of them would fill the memory
            self._history.prune(-math.inf, events[-1]["sequence"], quota_bytes=0)
        return [event | {"offset_s": self._offset_s(event)} for event in events]

    def _offset_s(self, event: Event) -> float:
        return round(datetime.fromisoformat(event["time"]).timestamp() - (self._start_time or 0.0), 3) + 0.0
