"""The host's end of one worker: its queue, its socket, and its restarts."""

import asyncio
import logging
import socket
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress

from halocline.packing import unpack
from halocline.wire import topics
from halocline.wire.batch_reader import BatchReader, ReadOutcome
from halocline.wire.connection import Packet
from halocline.wire.status import ServiceStatus
from halocline_services.host import link
from halocline_services.host.assignment import Assignment
from halocline_services.host.backlog import Backlog
from halocline_services.host.children import RESTART_AFTER_S, Child
from halocline_services.host.process import in_background, set_within
from halocline_services.settings import Settings

log = logging.getLogger(__name__)

WORKER = "halocline_services.host.worker"
SILENT_AFTER_S = 5.0
REPLACE_AFTER_S = 30.0  # of silence
CRASH_LOOP_S = 30.0  # two ends within this are a pattern
_SOCKET_BYTES = 2**20
_READS_IN_A_TURN = 8  # then other tasks get theirs


class WorkerHandle:
    def __init__(
        self, name: str, assignment: Assignment, settings: Settings, publish: Callable[[link.Envelope], None]
    ) -> None:
        self.sensors: dict[str, str] = {}
        """Each with the area of the topic on which it was first heard."""
        self.statuses: dict[str, ServiceStatus] = {}
        self.junk: list[str] = []
        """Ids that have sent no good frame."""
        self._reported_at = float("-inf")
        self._ended_at = deque([float("-inf")] * 2, maxlen=2)
        self._name = name
        self._assignment = assignment
        self._settings = settings
        self._publish = publish
        self._backlog = Backlog()
        self._backlog_filled = asyncio.Event()

    @property
    def problem(self) -> str | None:
        now = time.monotonic()
        if now - self._ended_at[0] < CRASH_LOOP_S:
            return "a worker process keeps dying; is memory short?"
        return (
            "a worker process is starting, dead or frozen"
            if now - self._reported_at > SILENT_AFTER_S
            else None
        )

    def put(self, sensor: str, envelope: link.Envelope) -> bool:
        self._backlog_filled.set()
        return self._backlog.put(sensor, envelope)

    def put_first(self, envelope: link.Envelope) -> None:
        self._backlog_filled.set()
        self._backlog.put_first(envelope)

    def tell(self, sensor: str, what: str, seconds: float = 0.0) -> None:
        self.put(sensor, link.Envelope(Packet(topics.stage(sensor, what), b""), seconds))

    async def run(self) -> None:
        while True:
            ours, theirs = socket.socketpair()
            with ours:
                with theirs:
                    for end in (ours, theirs):
                        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SOCKET_BYTES)
                    child = Child(self._name, f"{WORKER}:work", self._settings, theirs, self._assignment)
                ours.setblocking(False)
                try:
                    for sensor in self.sensors:
                        self.tell(sensor, link.WAKE)
                    async with in_background(self._feed(ours)):
                        await self._listen(ours)
                finally:
                    ours.close()  # its cue to store its state and leave
                    await child.end(ask=False)
            self._ended_at.append(time.monotonic())
            await asyncio.sleep(RESTART_AFTER_S)
            log.warning("%s ended or froze", self._name)

    async def _feed(self, worker: socket.socket) -> None:
        with suppress(ConnectionError):
            while True:
                while batch := list(self._backlog.take_batch()):
                    await link.send_batch(worker, batch)
                self._backlog_filled.clear()
                await self._backlog_filled.wait()

    async def _listen(self, worker: socket.socket) -> None:
        """Until it hangs up, or has been silent for too long."""
        inflow, hung_up, began_at = link.Inflow(worker), asyncio.Event(), time.monotonic()

        def read() -> ReadOutcome:
            heard = 0
            try:
                for _ in range(_READS_IN_A_TURN):
                    inflow.fill()
                    for envelope in inflow.envelopes():
                        self._hear(envelope)
                        heard += 1
            except BlockingIOError:
                return ReadOutcome(heard, caught_up=inflow.is_empty)
            except (EOFError, ConnectionError):
                hung_up.set()
            return ReadOutcome(heard, caught_up=False)

        with closing(BatchReader(worker.fileno(), read)):
            while (patience_s := max(self._reported_at, began_at) + REPLACE_AFTER_S - time.monotonic()) > 0:
                if await set_within(hung_up, patience_s):
                    return

    def _hear(self, envelope: link.Envelope) -> None:
        if envelope.packet.topic != link.REPORT:
            self._publish(envelope)
            return
        report = unpack(envelope.packet.payload)
        self.statuses = {name: ServiceStatus.decode(status) for name, status in report["services"].items()}
        self.junk, self._reported_at = report["junk"], time.monotonic()
