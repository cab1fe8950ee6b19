"""The host: takes each message from the broker once, and hands it to its sensor's worker."""

import asyncio
import os
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from halocline.errors import InputError
from halocline.files.disk import claim, show_life
from halocline.wire import topics
from halocline.wire.connection import Connection, Packet
from halocline.wire.findings import Retirement
from halocline.wire.status import ECHO_WITHIN_S, HEARTBEAT_S, ServiceStatus, WorkDone
from halocline_services.host import link
from halocline_services.host.assignment import DATA_CHANNELS, Assignment
from halocline_services.host.checkpoints import stored_sensors
from halocline_services.host.process import Service, in_background, set_within
from halocline_services.host.roster import Roster
from halocline_services.host.troubles import Troubles
from halocline_services.host.worker_handle import WORKER, WorkerHandle
from halocline_services.pipeline.registry import PLUG_INS, STAGES
from halocline_services.settings import Settings

MAX_DEFAULT_WORKERS = 8  # beyond this, the one connection that feeds them is the limit
_STEP_S = 0.1


class Router:
    def __init__(self, assignment: Assignment, settings: Settings) -> None:
        self._assignment = assignment
        self._settings = settings
        broker = settings.mqtt()
        # Findings have a connection of their own, so that stalled frames never hold them up.
        self._bulk = Connection(broker, assignment.subscriptions(bulk=True), self._receive)
        self._echo_topic = ServiceStatus(service=assignment.services[0], shard=assignment.shard, time=0).topic
        self._echoed_at = 0.0
        self._control = Connection(
            broker, [*assignment.subscriptions(bulk=False), self._echo_topic], self._receive
        )
        heavy = "detect" in assignment.services
        count = (
            1
            if assignment.is_site
            else settings.workers or min(_usable_cores(), MAX_DEFAULT_WORKERS if heavy else 1)
        )
        self._workers = [
            WorkerHandle(f"worker-{n}", assignment, settings, self._publish) for n in range(count)
        ]
        self._roster = Roster(self._workers, settings, self._retire)
        self._dropped: Counter[str] = Counter()
        self._notices = Troubles(keep_s=600)
        self._refusals = Troubles(keep_s=10)

    async def serve(self, stop: asyncio.Event) -> None:
        data_dir, assignment = self._settings.data_dir, self._assignment
        with ExitStack() as claims:
            alive = {
                service: claims.enter_context(claim(data_dir, service, assignment.shard))
                for service in assignment.services
            }
            if assignment.is_site:
                self._roster.place(topics.SYSTEM, "site")
            for sensor in [] if assignment.is_site else stored_sensors(data_dir, assignment.services):
                if assignment.sensors is None or sensor in assignment.sensors:
                    self._admit(sensor, "stored")
            workers = [worker.run() for worker in self._workers]
            async with in_background(*workers, self._bulk.run(), self._control.run()):
                await self._keep_time(stop, alive)

    async def _keep_time(self, stop: asyncio.Event, alive: dict[str, Path]) -> None:
        beat_at, ready = time.monotonic(), False
        while not await set_within(stop, _STEP_S):
            now = time.monotonic()
            was_ready, ready = ready, self._problem() is None
            if now - beat_at < HEARTBEAT_S and ready == was_ready:
                continue
            # While the host is cut off or held up, it is not listening, so a feed's silence does not count.
            if self._bulk.connected and now - self._echoed_at < ECHO_WITHIN_S:
                elapsed_s = min(now - beat_at, 2 * HEARTBEAT_S)
                for sensor, worker in self._roster.worker_of.items():
                    worker.tell(sensor, link.TICK, elapsed_s)
            beat_at = now
            for service, file in alive.items():
                self._control.send(Packet.of(self._status(service)))
                if ready:
                    show_life(file)

    def _receive(self, packet: Packet) -> None:
        area, sensor, channel = topics.Topic.parse(packet.topic)
        sensor = self._assignment.owner(sensor)
        if packet.topic == self._echo_topic:
            self._echoed_at = time.monotonic()
            return
        if (packet.retain and channel in DATA_CHANNELS) or not (packet.payload or channel in DATA_CHANNELS):
            return  # an old frame that a publisher retained, or a picture that was taken down
        worker = self._roster.worker_of.get(sensor)
        if worker is None and self._assignment.starts_on(channel):
            worker = self._admit(sensor, area if channel == topics.RAW else channel)
        if worker is None:
            return
        envelope = link.Envelope(packet, time.monotonic())
        if channel == Retirement.CHANNEL:
            self._retire(sensor)
        elif channel not in DATA_CHANNELS and not self._assignment.is_site:
            worker.put_first(envelope)
        elif not worker.put(sensor, envelope):
            self._dropped[sensor] += 1
            self._notices.add("overload", f"overloaded: dropping frames of {sensor}")

    def _admit(self, sensor: str, kind: str) -> WorkerHandle | None:
        try:
            return self._roster.admit(sensor, kind)
        except InputError as error:
            self._dropped[topics.SYSTEM] += 1
            unwatched = self._roster.full_of_sensors
            (self._refusals if unwatched else self._notices).add("sensor", f"dropped a message: {error}")
            return None

    def _retire(self, sensor: str) -> None:
        self._roster.worker_of[sensor].tell(sensor, Retirement.CHANNEL)
        self._roster.remove(sensor)
        del self._dropped[sensor]
        for connection in (self._bulk, self._control):
            connection.clear_retained(f"{topics.Topic('state', sensor)}/")

    def _publish(self, envelope: link.Envelope) -> None:
        if topics.Topic.parse(envelope.packet.topic).sensor in self._roster.worker_of:
            (self._bulk if envelope.bulk else self._control).send(envelope.packet)

    def _problem(self) -> str | None:
        parts: list[WorkerHandle | Connection] = [*self._workers, self._bulk, self._control]
        return next((part.problem for part in parts if part.problem), None)

    def _status(self, service: str) -> ServiceStatus:
        parts = [worker.statuses[service] for worker in self._workers if worker.statuses]
        first_in_line = service == self._assignment.services[0]
        problems = [
            self._problem(),
            *(part.problem for part in parts),
            *self._refusals.recent() * first_in_line,
        ]
        return ServiceStatus(
            service=service,
            shard=self._assignment.shard,
            shards=self._assignment.shards,
            time=time.time(),
            problem=next(filter(None, problems), None),
            notices=[notice for part in parts for notice in part.notices]
            + (self._notices.recent() if first_in_line else []),
            lag_s=max((part.lag_s for part in parts), default=0.0),
            frames_dropped=dict(self._dropped) if first_in_line else {},
            **{name: sum(getattr(part, name) for part in parts) for name in WorkDone.model_fields},
        )


def host_of(assignment: Assignment) -> Service:
    return lambda settings, stop: Router(assignment, settings).serve(stop)


def worker_modules(assignments: Iterable[Assignment]) -> list[str]:
    """A plug-in's stage is left to its own worker, where a failure stops nothing else."""
    stages = [STAGES[name].stage for one in assignments for name in one.services if name not in PLUG_INS]
    return [WORKER, *(stage.partition(":")[0] for stage in stages if isinstance(stage, str))]


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
