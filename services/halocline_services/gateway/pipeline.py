"""The other services as the gateway sees them: what they retain on the broker, and a way to ask for more."""

import asyncio
import time
from collections import Counter
from functools import lru_cache
from typing import Any

import orjson
from fastapi import HTTPException

from halocline.stages import Declaration
from halocline.wire import topics
from halocline.wire.alarm_events import ActiveAlarms, Event
from halocline.wire.connection import Connection, Packet
from halocline.wire.findings import Findings
from halocline.wire.ingested import SensorStatus
from halocline.wire.message import Model
from halocline.wire.queries import Answer
from halocline.wire.status import HEARTBEAT_S, Condition, ServiceStatus
from halocline.wire.topics import ANY, SYSTEM, SensorKind, Topic
from halocline_services.gateway import changes
from halocline_services.gateway.asker import Asker
from halocline_services.gateway.sensors import JUDGES, NewestMessage, Sensor, SensorNews
from halocline_services.pipeline.health import HEARTBEATS, ServiceBoard, ServiceHealth
from halocline_services.pipeline.registry import pictures, services
from halocline_services.settings import Settings


class Service(Condition):
    name: str
    """`detect`, or `detect 1/3` for a shard."""
    frames_dropped: int = 0


class Health(Model):
    healthy: bool
    broker_problem: str | None
    time: float
    """Unix seconds, by the gateway's clock."""
    services: list[Service]


class Pipeline:
    """Run `run()` as a task."""

    def __init__(self, settings: Settings) -> None:
        self.changes = changes.Changes()
        self.alarm_events_heard = 0
        self._configured = {sensor: table.kind for sensor, table in settings.sensors.items()}
        self._news: dict[str, SensorNews] = {}
        self._board = ServiceBoard(services(settings))
        self._settings = settings
        self._settings_for = lru_cache(settings.max_sensors)(settings.for_sensor)
        self._messages = 0
        self._bulk_asker, self._alarm_asker = Asker(lambda: self._bulk), Asker(lambda: self._urgent)
        bulk = [topics.state(ANY, picture.CHANNEL) for _, picture in pictures()]
        bulk += [topics.stage(ANY, f"{Findings.CHANNEL}/{judge}") for judge in JUDGES.values()]
        urgent = [topics.state(ANY, kind.CHANNEL) for kind in (ActiveAlarms, SensorStatus)]
        urgent += [topics.alarms(ANY), HEARTBEATS]
        # A broker that is behind with the maps drops whatever shares their connection.
        self._bulk: Connection = self._connect(settings, bulk, self._bulk_asker)
        self._urgent: Connection = self._connect(settings, urgent, self._alarm_asker)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._bulk.run())
            tasks.create_task(self._urgent.run())
            lag_s = 0.0
            while True:
                self._beat(lag_s)
                due = time.monotonic() + HEARTBEAT_S
                await asyncio.sleep(HEARTBEAT_S)
                lag_s = max(time.monotonic() - due, 0.0)

    async def ask(self, sensor: str, service: str, name: str, parameters: dict[str, Any]) -> dict[str, Any]:
        return await self._bulk_asker.ask(sensor, service, name, parameters)

    async def ask_alarms(self, question: str, /, **parameters: Any) -> dict[str, Any]:
        return await self._alarm_asker.ask(SYSTEM, "alarms", question, parameters)

    def health(self) -> Health:
        problem = self._urgent.problem or self._bulk.problem
        report = self._board.report(time.monotonic())
        healthy = not problem and not any(health.problem and health.needed for health in report)
        listed = [_service(health) for health in report]
        return Health(healthy=healthy, broker_problem=problem, time=time.time(), services=listed)

    def sensors(self, only: str | None = None) -> list[Sensor]:
        now = time.monotonic()
        dropped: Counter[str] = Counter()
        for health in self._board.report(now):
            dropped.update(health.status.frames_dropped if health.status else {})
        known = {news.id for news in self._news.values() if news.kind} | set(self._configured)
        failing = self._failing_services()
        return [
            self.news(id).describe(now, failing, dropped[id], self._configured.get(id, "sonar"))
            for id in ([only] if only else sorted(known))
        ]

    def news(self, sensor: str, kind: SensorKind | None = None) -> SensorNews:
        """Refuses a sensor that is unknown, or not of the kind that the caller needs."""
        news = self._news.get(sensor) or SensorNews(sensor)
        if sensor == SYSTEM or not (news.exists or sensor in self._configured):
            if self._urgent.problem:
                raise HTTPException(503, self._urgent.problem)
            raise HTTPException(404, f"there is no sensor {sensor!r}")
        if kind and news.kind not in (None, kind):
            raise HTTPException(404, f"that is for {kind} sensors, and {sensor!r} is {news.kind}")
        return news

    def news_from(self, stage: Declaration, sensor: str) -> SensorNews:
        """Refuses where the stage does not run."""
        site = stage.scope == "site"
        news = (self._news.get(SYSTEM) or SensorNews(SYSTEM)) if site else self.news(sensor, stage.feed)
        if not stage.enabled(self._settings if site else self._settings_for(sensor)):
            raise HTTPException(404, f"the settings leave {stage.name} off")
        return news

    def forget(self, sensor: str) -> None:
        for channel in self._news.pop(sensor, SensorNews(sensor)).channels:
            self.changes.announce(topics.state(sensor, channel))

    def active_alarms(self, sensor: str | None) -> list[Event]:
        """An empty list always means all clear: if that is not known, it refuses."""
        alarms = [alarm for news in self._news.values() if sensor in (None, news.id) for alarm in news.alarms]
        if self._urgent.problem or "alarms" in self._failing_services():
            if not alarms:
                raise HTTPException(503, self._urgent.problem or "the alarm service is not working")
            alarms = [alarm | {"stale": True} for alarm in alarms]
        return sorted(alarms, key=lambda alarm: (alarm["raised_time"], alarm["id"]))

    def _failing_services(self) -> set[str]:
        return {health.name.split()[0] for health in self._board.report(time.monotonic()) if health.problem}

    def _connect(self, settings: Settings, subscriptions: list[str], asker: Asker) -> Connection:
        return Connection(
            settings.mqtt(), [*subscriptions, asker.answers_topic], lambda packet: self._hear(packet, asker)
        )

    def _hear(self, packet: Packet, asker: Asker) -> None:
        self._messages += 1
        area, sensor, channel = Topic.parse(packet.topic)
        if area == "alarms":
            self.alarm_events_heard += 1
            self.changes.announce_soon(changes.ALARM_EVENTS)
            if orjson.loads(packet.payload)["event"] != "updated":
                self.changes.announce_soon(changes.ALARM_HISTORY)
        elif channel.startswith(Answer.CHANNEL):
            asker.hear(packet.payload)
        elif channel.startswith(ServiceStatus.CHANNEL):
            if packet.payload:
                self._board.hear(
                    ServiceStatus.decode(packet.payload), time.monotonic(), retained=packet.retain
                )
        else:
            self._keep(sensor, channel, packet)

    def _keep(self, sensor: str, channel: str, packet: Packet) -> None:
        if packet.payload:
            if sensor not in self._news:
                self._news[sensor] = SensorNews(sensor)
            self._news[sensor].channels[channel] = NewestMessage(packet, time.monotonic())
        elif channel == SensorStatus.CHANNEL:
            self.forget(sensor)
        elif sensor in self._news:
            self._news[sensor].channels.pop(channel, None)
        if channel == ActiveAlarms.CHANNEL:
            self.changes.announce_soon(changes.ACTIVE_ALARMS)
        else:
            self.changes.announce(packet.topic)

    def _beat(self, lag_s: float) -> None:
        status = ServiceStatus(
            service="gateway",
            time=time.time(),
            problem=self._bulk.problem,
            lag_s=lag_s,
            cpu_s=time.thread_time(),
            messages=self._messages,
        )
        self._urgent.send(Packet.of(status))
        # Alarms are read each second regardless, so that nothing rests on one announcement.
        for subject in (changes.SECOND, changes.ACTIVE_ALARMS, changes.ALARM_EVENTS, changes.ALARM_HISTORY):
            self.changes.announce(subject)


def _service(health: ServiceHealth) -> Service:
    counters = health.status.model_dump() if health.status else {}
    dropped = sum(counters.pop("frames_dropped", {}).values())
    return Service.model_validate(
        counters | {"name": health.name, "problem": health.problem, "frames_dropped": dropped}
    )
