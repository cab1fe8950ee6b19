"""aiomqtt's client, reading and writing in batches. paho keeps the session, and sees few of its messages."""

import asyncio
import io
import logging
from collections.abc import Callable, Iterable
from typing import Any

import aiomqtt
from paho.mqtt.client import Client, MQTTMessage

from halocline.wire.inflow import BatchReader, Inflow
from halocline.wire.publish_packets import PUBACK, PUBLISH, Packet, packet_size, plain_publish, publish_head

log = logging.getLogger(__name__)


class BatchingClient(aiomqtt.Client):
    """Packets go straight to `receive`, since aiomqtt's own queue is unbounded or drops unseen."""

    def __init__(
        self, *address: Any, receive: Callable[[Packet], None], gather_s: float, **options: Any
    ) -> None:
        super().__init__(*address, **options)
        self._receive, self._gather_s = receive, gather_s
        self._reader: BatchReader | None = None
        self._for_paho: io.BytesIO | None = io.BytesIO()
        """None once the link has dropped."""
        self._client._sock_recv = self._feed_paho  # type: ignore[method-assign]
        self._written = asyncio.Event()

    def post(self, packets: Iterable[Packet]) -> None:
        """As one write, whose acknowledgements nobody awaits. A link that has dropped loses them."""
        parts = []
        for topic, payload, qos, retain in packets:
            id = self._client._mid_generate() if qos else 0
            parts += [publish_head(topic, len(payload), qos=qos, retain=retain, id=id), payload]
        if parts and self._client.socket():
            # paho slices what is left after each write, and has no more to do for a packet of QoS 1.
            batch: Any = memoryview(b"".join(parts))
            self._client._packet_queue(PUBLISH, batch, mid=0, qos=1)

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
        self._pass_on(Packet(message.topic, bytes(message.payload), message.qos, message.retain))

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
            self._reader = BatchReader(Inflow(sock, packet_size), self._take, self._drop, self._gather_s)
            self._keep_alive()

    def _keep_alive(self) -> None:
        if self._reader and self._client.socket():
            self._client._last_bytes_received = max(self._client._last_bytes_received, self._reader.read_at)
            self._loop.call_later(1, self._keep_alive)

    def _take(self, whole: memoryview) -> None:
        if packet := plain_publish(whole):
            self._pass_on(packet)
        elif whole[0] != PUBACK or int.from_bytes(whole[2:]) in self._client._out_messages:
            self._for_paho = io.BytesIO(whole)
            self._guarded(self._client.loop_read)

    def _pass_on(self, packet: Packet) -> None:
        try:
            self._receive(packet)
        except Exception:
            log.exception("dropped a message on %r", packet.topic[:120])

    def _drop(self, cause: Exception) -> None:
        log.debug("the link to the broker has dropped: %r", cause)
        self._for_paho = None
        self._guarded(self._client.loop_read)

    def _feed_paho(self, bufsize: int) -> bytes:
        if self._for_paho is None:
            return b""
        if not (read := self._for_paho.read(bufsize)):
            raise BlockingIOError
        return read

    def _write(self, sock: Any) -> None:
        if not self._is_open(sock):
            return
        self._guarded(self._client.loop_write)
        if not self._client.want_write():
            self._written.set()
        elif self._is_open(sock):
            self._loop.add_writer(sock.fileno(), self._write, sock)

    def _is_open(self, sock: object) -> bool:
        return self._client.socket() is sock

    def _guarded(self, step: Callable[[], int]) -> None:
        try:
            step()
        except Exception as error:
            if not self._disconnected.done():
                self._disconnected.set_exception(error)
