"""The alarm service: hears findings, commits each change, and only then publishes it."""

import asyncio
import sqlite3
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import orjson

from halocline.errors import InputError
from halocline.files.disk import Reserve, claim, show_life
from halocline.wire import topics
from halocline.wire.alarm_events import ActiveAlarms, Event
from halocline.wire.connection import RETRY_S, Connection, Packet
from halocline.wire.findings import Confirmation, Evidence, Findings, Retirement
from halocline.wire.message import Message
from halocline.wire.queries import Answer, Query
from halocline.wire.status import HEARTBEAT_S, Condition, ServiceStatus
from halocline.wire.submissions import Submission
from halocline_services.alarms.book import AlarmBook
from halocline_services.alarms.desk import Desk
from halocline_services.alarms.evidence import EvidenceStore
from halocline_services.alarms.history import History
from halocline_services.alarms.history_file import Seal, open_history
from halocline_services.alarms.outbox import WebhookOutbox
from halocline_services.alarms.retention import Retention
from halocline_services.alarms.service_faults import ServiceWatch
from halocline_services.alarms.submissions import OverLimitError, Submissions
from halocline_services.alarms.webhook import Webhook
from halocline_services.host.process import in_background, set_within
from halocline_services.host.troubles import Troubles
from halocline_services.links import open_links
from halocline_services.pipeline.health import HEARTBEATS
from halocline_services.pipeline.registry import is_off, services
from halocline_services.settings import Settings

NAME = "alarms"
MAX_WAITING = 5000  # findings and evidence are repeated, so one that is dropped comes again
GATHER_S = 0.01  # queries that arrive together share one write to the disk
GATHER_FINDINGS_S = 0.1  # and so do findings, while many arrive
TIDY_EVERY_S = 10.0
NEWS_FOR_S = 600.0
_DAY_S = 86400
_PAGE = 500


class AlarmService:
    def __init__(self, settings: Settings, history: History, alive: Path, notices: Troubles) -> None:
        self._settings = settings
        self._history = history
        self._alive = alive
        self._book = AlarmBook(history)
        self._evidence = EvidenceStore(settings.data_dir / "evidence", settings.evidence_quota_mb * 1e6)
        self._reserve = Reserve(settings.data_dir)
        self._desk = Desk(self._book, history, self._evidence)
        self._submissions = Submissions(self._book, settings.max_sensors)
        self._watch = ServiceWatch(
            self._book, services(settings), alive.stat().st_mtime if alive.exists() else None
        )
        findings = topics.stage(topics.ANY, f"{Findings.CHANNEL}/+")
        self._alarms = Connection(
            settings.mqtt(), [findings, HEARTBEATS], self._receive, gather_s=GATHER_FINDINGS_S
        )
        queries = topics.stage(topics.SYSTEM, f"{Query.CHANNEL}/{NAME}")
        bulk = [
            queries,
            topics.detections(topics.ANY),
            topics.stage(topics.ANY, Evidence.CHANNEL),
            topics.state(topics.ANY, ActiveAlarms.CHANNEL),
        ]
        self._bulk = Connection(settings.mqtt(), bulk, self._receive)
        self._waiting: deque[Packet] = deque(maxlen=MAX_WAITING)
        self._arrived = asyncio.Event()
        self._committed = asyncio.Condition()
        self._published = history.mark("published")
        self._webhook = Webhook(str(settings.webhook)) if settings.webhook else None
        self._links = open_links(settings, self._book.active)
        self._outbox = WebhookOutbox(history, in_use=self._webhook is not None)
        self._retention = Retention(history, settings.retention_days * _DAY_S, time.monotonic())
        self._seal = Seal(settings.data_dir, history)
        self._problems = Troubles(keep_s=3 * HEARTBEAT_S)
        self._notices = notices
        self._messages = 0
        self._tidied_at = 0.0
        self._clock_offset_s = time.time() - time.monotonic()

    async def serve(self, stop: asyncio.Event) -> None:
        self._close_stages_that_are_off()
        self._show_active({alarm.sensor for alarm in self._book.active()})
        work = [self._alarms.run(), self._bulk.run(), self._work(), self._publish()]
        work += [self._keep_up(name) for name in self._links]
        if self._webhook:
            work.append(self._post(self._webhook))
        async with in_background(*work):
            await stop.wait()
        with suppress(sqlite3.Error):
            self._commit()
            self._seal.renew()

    def _close_stages_that_are_off(self) -> None:
        """Such as tracks, once the positions are taken out of the settings."""
        for alarm in self._book.active():
            if is_off(alarm.service, alarm.sensor, self._settings):
                self._book.clear(alarm, f"the settings leave {alarm.service} off", time.time())

    def _receive(self, packet: Packet) -> None:
        _, sensor, channel = topics.Topic.parse(packet.topic)
        if channel != ActiveAlarms.CHANNEL:
            self._waiting.append(packet)
            self._arrived.set()
        elif packet.retain:
            self._show_active({sensor})  # it may be from before a crash, or from a history since wiped

    async def _work(self) -> None:
        beat_at, was_connected = 0.0, False
        while True:
            await set_within(self._arrived, HEARTBEAT_S / 4)
            self._arrived.clear()
            beat = time.monotonic() >= beat_at or self._alarms.connected != was_connected
            self._transact(tick=beat)
            if beat:
                beat_at, was_connected = time.monotonic() + HEARTBEAT_S, self._alarms.connected
                self._beat()
            if time.monotonic() - self._tidied_at >= TIDY_EVERY_S:
                self._keep_room()
                self._seal.renew()
            async with self._committed:
                self._committed.notify_all()
            await asyncio.sleep(GATHER_S)

    def _transact(self, *, tick: bool) -> None:
        """Nothing is said about a change until it is on the disk."""
        packets, now = list(self._waiting), time.time()
        self._waiting.clear()
        earlier, self._clock_offset_s = self._clock_offset_s, now - time.monotonic()
        if abs(self._clock_offset_s - earlier) > HEARTBEAT_S:
            self._book.step_clock(self._clock_offset_s - earlier)
        try:
            replies = [reply for packet in packets for reply in self._hear(packet, now)]
            if tick:
                self._tick(now)
            events = self._commit()
            self._submissions.stored()
        except sqlite3.Error as error:
            self._book.reload()
            self._problems.add("disk", f"cannot store alarms ({error}); detectors hold them meanwhile")
            self._reserve.release()
            self._tidied_at = 0.0
            return
        self._show_active({event["sensor"] for event in events})
        for reply in replies:
            (self._bulk if reply.BULK else self._alarms).send(Packet.of(reply))

    def _hear(self, packet: Packet, now: float) -> list[Message]:
        self._messages += 1
        try:
            area, sensor, channel = topics.Topic.parse(packet.topic)
            match channel.partition("/")[0]:
                case "" if area == topics.DETECTIONS:
                    if packet.payload and not packet.retain:  # a retained one may be of any age
                        self._submissions.take_packet(sensor, packet.payload, now)
                case Findings.CHANNEL:
                    report = Findings.decode(packet.payload)
                    if self._book.is_retired(report):
                        return [Retirement(sensor=report.sensor)]
                    ended, ids = self._book.take(report, now), self._book.new_ids(report)
                    return (
                        [Confirmation(sensor=report.sensor, ended=ended, alarm_ids=ids)]
                        if ended or ids
                        else []
                    )
                case Evidence.CHANNEL:
                    return self._keep(Evidence.decode(packet.payload))
                case Query.CHANNEL:
                    query = Query.decode(packet.payload)
                    if query.name == "submit":
                        return [self._submit(query, now)]
                    answer = self._desk.answer(query, now)
                    retired = (
                        [Retirement(sensor=query.parameters["sensor"])] if query.name == "retire" else []
                    )
                    return [*retired, answer]
                case _:
                    status = ServiceStatus.decode(packet.payload)
                    self._watch.hear(status, retained=packet.retain)
        except OSError as error:
            self._notices.add("evidence", f"cannot keep evidence: {error}")
        except (ValueError, KeyError, TypeError, OverflowError) as error:
            self._notices.add("malformed", f"dropped a message on {packet.topic[:120]!r}: {error!r:.200}")
        return []

    def _submit(self, query: Query, now: float) -> Answer:
        submission = Submission.model_validate(query.parameters["submission"])
        try:
            alarm = self._submissions.take(query.parameters["sensor"], submission, now)
        except InputError as error:
            return query.refuse(429 if isinstance(error, OverLimitError) else 422, str(error))
        if alarm is None:
            return query.refuse(404, "no alarm with this kind and key is active")
        return query.answer(self._history.newest_event(alarm))

    def _keep(self, evidence: Evidence) -> list[Message]:
        alarm_id = self._history.id_of(evidence.key)
        if alarm_id is None:
            return []  # it overtook its finding, and will come again
        self._evidence.store(alarm_id, evidence)
        return [Confirmation(sensor=evidence.sensor, evidence=[evidence.key])]

    def _tick(self, now: float) -> None:
        self._book.take(self._watch.check(self._alarms.problem), now)
        self._watch.clear_orphans(now)
        self._submissions.tick(now)
        self._book.tick(now, listening=self._watch.listening)
        passed_on = min(self._published, self._outbox.collected)
        self._history.pack(passed_on)
        self._history.prune(
            self._retention.expired(time.monotonic()), passed_on, self._settings.history_quota_mb * 1e6
        )

    def _keep_room(self) -> None:
        self._tidied_at = time.monotonic()
        try:
            if self._evidence.give_way():
                self._reserve.refill()
            else:
                self._notices.add("space", "the disk is nearly full, so no evidence is kept")
        except OSError as error:
            self._notices.add("space", f"cannot keep room on the disk: {error}")

    def _commit(self) -> list[Event]:
        self._history.set_mark("published", self._published)
        self._outbox.collect()
        return self._book.commit()

    def _beat(self) -> None:
        status = ServiceStatus(
            service=NAME,
            time=time.time(),
            problem=next(iter(self._problems.recent()), self._bulk.problem),
            notices=self._notices.recent(),
            cpu_s=time.process_time(),
            messages=self._messages,
            parts=self._parts(),
        )
        self._alarms.send(Packet.of(status))
        show_life(self._alive)

    def _parts(self) -> dict[str, Condition]:
        parts = {"webhook": self._webhook.condition} if self._webhook else {}
        parts |= {name: link.condition for name, link in self._links.items()}
        if damaged := self._history.damaged:
            record, met_at = next(reversed(damaged.items()))
            cause = f"damaged records are left out ({len(damaged)}, the last being {record}): check the disk"
            is_news = time.monotonic() - met_at < NEWS_FOR_S
            parts["history"] = Condition(
                problem=cause if is_news else None, notices=[cause], errors=len(damaged)
            )
        return parts

    def _show_active(self, sensors: set[str]) -> None:
        for sensor in sensors:
            alarms = [self._history.newest_event(alarm) for alarm in self._book.active(sensor)]
            self._alarms.send(Packet.of(ActiveAlarms(sensor=sensor, alarms=alarms)))

    async def _publish(self) -> None:
        """Each stored event in order, at least once."""
        while True:
            events = await self._next(lambda: self._history.events(self._published, _PAGE))
            packets = [Packet(topics.alarms(event["sensor"]), orjson.dumps(event), qos=1) for event in events]
            while not await self._alarms.deliver(*packets):  # noqa: ASYNC110
                await asyncio.sleep(RETRY_S)
            self._published = events[-1]["sequence"]

    async def _post(self, webhook: Webhook) -> None:
        while True:
            for event in await self._next(lambda: self._outbox.owed(_PAGE)):
                await webhook.post(event)
                self._outbox.settle(event)

    async def _keep_up(self, link: str) -> None:
        """No error in a link may stop the alarms."""
        while True:
            try:
                await self._links[link].run()
            except Exception as error:
                self._problems.add(link, f"{link} fails: {error!r:.200}", error)
            await asyncio.sleep(HEARTBEAT_S)

    async def _next(self, read: Callable[[], list[Event]]) -> list[Event]:
        async with self._committed:
            return await self._committed.wait_for(read)


async def serve(settings: Settings, stop: asyncio.Event) -> None:
    with claim(settings.data_dir, NAME) as alive:
        notices = Troubles(keep_s=NEWS_FOR_S)
        with closing(open_history(settings.data_dir, notices)) as history:
            await AlarmService(settings, history, alive, notices).serve(stop)
        alive.unlink(missing_ok=True)  # left behind, it tells the next start of a crash
