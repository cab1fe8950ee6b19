"""An MQTT connection that comes back by itself and keeps every queue bounded."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Iterable

import aiomqtt

from halocline.wire.batch_reader import GATHER_S
from halocline.wire.batching_client import BatchingClient, Packet
from halocline.wire.broker import NO_DELAY, Broker
from halocline.wire.packet_limit import PacketLimit

__all__ = ["RETRY_S", "Connection", "Packet"]

log = logging.getLogger(__name__)

RETRY_S = 0.25
KEEPALIVE_S = 5
QUIET_FOR_S = 1.0  # a broker that is back within this is not worth a warning
OVERSIZE_SHOWN_S = 30.0
OUTBOX_BYTES = 64 * 2**20
_LOGIN_REFUSALS = {4, 5, 134, 135}  # bad user name or password, not authorised: MQTT 3.1.1 and 5


class Connection:
    """Run `run()` as a task. `receive` gets each packet at once, and must not block.

    Sessions are clean, so nothing rests on what a broker remembers: what this connection has retained,
    it retains again after each reconnection, and all else is dropped while it is down.
    """

    def __init__(
        self,
        broker: Broker,
        subscriptions: Iterable[str] = (),
        receive: Callable[[Packet], None] = lambda packet: None,
        *,
        qos: int = 0,
        gather_s: float = GATHER_S,
    ) -> None:
        """While the connection is busy, a packet may wait for `gather_s` to be read with others."""
        self._gather_s = gather_s
        self.broker = broker
        self._link_problem: str | None = f"not yet connected to {broker}"
        self._limit = PacketLimit(broker)
        self._oversize: tuple[str, float] | None = None
        self._subscriptions = [(topic, qos) for topic in subscriptions]
        self._receive = receive
        self._client: BatchingClient | None = None
        self._deliveries: set[asyncio.Task[None]] = set()
        self._first_failed_at: float | None = None
        self._warned = False
        self._retained: dict[str, Packet] = {}
        self._outbox: list[Packet] = []
        self._outbox_bytes = 0
        self._outbox_filled = asyncio.Event()

    @property
    def connected(self) -> bool:
        return self._client is not None

    @property
    def problem(self) -> str | None:
        if self._oversize and time.monotonic() - self._oversize[1] < OVERSIZE_SHOWN_S:
            return self._link_problem or self._oversize[0]
        return self._link_problem

    def send(self, packet: Packet) -> None:
        """Queue a packet without waiting. An empty retained packet clears its topic."""
        if packet.retain and packet.payload:
            self._retained[packet.topic] = packet
        elif packet.retain:
            self._retained.pop(packet.topic, None)
        if not self.connected or self._outbox_bytes > OUTBOX_BYTES:
            return
        if refusal := self._limit.refusal(packet.topic, packet.payload):
            self._oversize = refusal, time.monotonic()  # sending it would only cut off all the others
            return
        self._outbox.append(packet)
        self._outbox_bytes += len(packet.payload)
        self._outbox_filled.set()

    def clear_retained(self, prefix: str) -> None:
        for topic in [topic for topic in self._retained if topic.startswith(prefix)]:
            self.send(Packet(topic, b"", retain=True))

    async def deliver(self, *packets: Packet) -> bool:
        """Publish now, and say whether the broker acknowledged them, which it does in order."""
        if self._client is None:
            return False
        self._client.post(packets[:-1])
        delivery = asyncio.create_task(self._client.publish(*packets[-1], timeout=math.inf))
        self._deliveries.add(delivery)
        delivery.add_done_callback(self._deliveries.discard)
        await asyncio.wait([delivery])
        return not delivery.cancelled() and delivery.exception() is None

    async def run(self) -> None:
        while True:
            try:
                await self._session()
            except* (aiomqtt.MqttError, OSError) as errors:
                self._report(errors.exceptions[0])
            # aiomqtt can turn a cancellation into an error of its own.
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError
            if cause := await asyncio.to_thread(self._limit.learn):
                log.warning(cause)
                self._oversize = cause, time.monotonic()
            await asyncio.sleep(RETRY_S)

    async def _session(self) -> None:
        # A reused client can report a refused connection as made, so each attempt gets a new one.
        client = BatchingClient(
            self.broker.host,
            self.broker.port,
            username=self.broker.username,
            password=self.broker.password,
            tls_context=self.broker.tls_context(),
            keepalive=KEEPALIVE_S,
            timeout=KEEPALIVE_S + 2,  # by then paho has closed a socket that got no answer
            socket_options=[NO_DELAY],
            max_inflight_messages=0,  # no limit: 20 for each batch that is read would be too few
            receive=self._receive,
            gather_s=self._gather_s,
        )
        async with client:
            if self._subscriptions:
                async with asyncio.timeout(KEEPALIVE_S):
                    await client.subscribe(self._subscriptions, timeout=math.inf)
            self._client, self._link_problem = client, None
            if self._warned:
                log.info("connected to %s", self.broker)
            try:
                for packet in list(self._retained.values()):
                    self.send(packet)
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(self._drain_outbox(client))
                    await anext(client.messages)  # nothing is ever queued; it raises when the link drops
            finally:
                self._client, self._first_failed_at, self._warned = None, None, False
                for delivery in self._deliveries:
                    delivery.cancel()
                self._outbox.clear()
                self._outbox_bytes = 0

    async def _drain_outbox(self, client: BatchingClient) -> None:
        while True:
            await self._outbox_filled.wait()
            self._outbox_filled.clear()
            batch, self._outbox = self._outbox, []
            client.post(batch)
            await client.all_written()  # the keepalive finds a dead link
            self._outbox_bytes -= sum(len(packet.payload) for packet in batch)

    def _report(self, error: BaseException) -> None:
        code = getattr(error, "rc", None)
        if getattr(code, "value", code) in _LOGIN_REFUSALS and not self.connected:
            problem = f"{self.broker} refused the login of {self.broker.username or 'an anonymous client'}"
        else:
            problem = f"no connection to {self.broker} ({error})"
        self._first_failed_at = self._first_failed_at or time.monotonic()
        lasting = time.monotonic() - self._first_failed_at > QUIET_FOR_S
        if lasting and (not self._warned or problem != self._link_problem):
            self._warned = True
            log.warning(problem)
        self._link_problem = problem
