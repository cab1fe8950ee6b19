"""aiomqtt's client, reading and writing in batches."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import aiomqtt
from paho.mqtt.client import Client, MQTTMessage

from halocline.wire.batch_reader import BatchReader, ReadOutcome
from halocline.wire.message import Message

log = logging.getLogger(__name__)

MAX_BATCH = 64  # then other tasks get their turn


class Packet(NamedTuple):
    topic: str
    payload: bytes
    qos: int = 0
    retain: bool = False

    @classmethod
    def of(cls, message: Message) -> "Packet":
        return cls(message.topic, message.encode(), retain=message.RETAINED)


class BatchingClient(aiomqtt.Client):
    """Packets go straight to `receive`, since aiomqtt's own queue is unbounded or drops unseen."""

    def __init__(
        self, *address: Any, receive: Callable[[Packet], None], gather_s: float, **options: Any
    ) -> None:
        super().__init__(*address, **options)
        self._receive, self._gather_s = receive, gather_s
        self._packets = 0
        self._reader: BatchReader | None = None
        self._written = asyncio.Event()

    def post(self, packets: Iterable[Packet]) -> None:
        """A link that has dropped loses them, and ends `messages`."""
        for packet in packets:
            self._client.publish(*packet)

    async def all_written(self) -> None:
        while self._client.want_write():
            self._written.clear()
            await self._written.wait()

    def _on_disconnect(self, *details: Any, **more: Any) -> None:
        """aiomqtt would wait out its timeout for a broker, or a proxy, that hangs up before it answers."""
        if not self._connected.done():
            self._connected.set_exception(aiomqtt.MqttError("it ended before the broker answered"))
            self._connected.exception()  # or asyncio complains, if the wait has timed out already
        super()._on_disconnect(*details, **more)

    def _on_message(self, client: Client, userdata: Any, message: MQTTMessage) -> None:
        self._packets += 1
        try:
            self._receive(Packet(message.topic, bytes(message.payload), message.qos, message.retain))
        except Exception:
            log.exception("dropped a message on %r", message.topic[:120])

    def _on_publish(self, *details: Any, **more: Any) -> None:
        self._packets += 1
        super()._on_publish(*details, **more)

    def _on_socket_open(self, client: Client, userdata: Any, sock: Any) -> None:
        super()._on_socket_open(client, userdata, sock)
        self._loop.call_soon_threadsafe(self._listen, sock)

    def _on_socket_close(self, client: Client, userdata: Any, sock: Any) -> None:
        if self._reader:
            self._reader.close()
        super()._on_socket_close(client, userdata, sock)

    def _on_socket_register_write(self, client: Client, userdata: Any, sock: Any) -> None:
        """It is called on another thread only while connecting."""
        soon = self._loop.call_soon if self._connected.done() else self._loop.call_soon_threadsafe
        soon(self._write, sock)

    def _listen(self, sock: Any) -> None:
        if self._is_open(sock):
            self._reader = BatchReader(sock.fileno(), lambda: self._read(sock), self._gather_s)

    def _read(self, sock: Any) -> ReadOutcome:
        first = before = self._packets
        while self._is_open(sock) and self._guarded(self._client.loop_read):
            decrypted = hasattr(sock, "pending") and sock.pending()  # the selector cannot see these bytes
            if not decrypted and (self._packets == before or self._packets - first >= MAX_BATCH):
                caught_up = self._packets == before and not self._client._in_packet["command"]
                return ReadOutcome(self._packets - first, caught_up)
            before = self._packets
        return ReadOutcome(self._packets - first, caught_up=False)

    def _write(self, sock: Any) -> None:
        if not self._is_open(sock):
            return
        # For each QoS 0 packet, paho would build a reason code that costs more than sending it.
        self._client.on_publish = None
        self._guarded(self._client.loop_write)
        self._client.on_publish = self._on_publish
        if not self._client.want_write():
            self._written.set()
        elif self._is_open(sock):
            self._loop.add_writer(sock.fileno(), self._write, sock)

    def _is_open(self, sock: object) -> bool:
        return self._client.socket() is sock

    def _guarded(self, step: Callable[[], int]) -> bool:
        try:
            return not step()
        except Exception as error:
            if not self._disconnected.done():
                self._disconnected.set_exception(error)
            return False
