"""A loopback-only MQTT 3.1.1 broker with clean sessions, for one machine with no Mosquitto.

amqtt reads and writes the packets. Its own broker is not used: that one queues without bound for a stalled
subscriber, and sends each new client the retained messages that match anybody's subscription.
"""

import asyncio
import itertools
import logging
from contextlib import suppress
from typing import Any

from amqtt.adapters import StreamReaderAdapter
from amqtt.errors import AMQTTError, CodecError, MQTTError, NoDataError
from amqtt.mqtt import packet as kinds
from amqtt.mqtt import packet_class
from amqtt.mqtt.connack import CONNECTION_ACCEPTED, UNACCEPTABLE_PROTOCOL_VERSION, ConnackPacket
from amqtt.mqtt.pingresp import PingRespPacket
from amqtt.mqtt.puback import PubackPacket
from amqtt.mqtt.pubcomp import PubcompPacket
from amqtt.mqtt.publish import PublishPacket
from amqtt.mqtt.pubrec import PubrecPacket
from amqtt.mqtt.suback import SubackPacket
from amqtt.mqtt.unsuback import UnsubackPacket
from paho.mqtt.matcher import MQTTMatcher

from halocline.wire.connection import Packet
from halocline_services.settings import Settings

log = logging.getLogger(__name__)

MAX_PACKET_BYTES = 32 * 2**20  # twice a second of 256 beams at 16 kHz
MAX_BACKLOG_BYTES = 32 * 2**20  # half a minute of one array, for each subscriber
MAX_RETAINED_BYTES = 64 * 2**20
MAX_CLIENTS = 256
MAX_SUBSCRIPTIONS = 2048
_CONNECT_WITHIN_S = 10
_MQTT_3_1_1 = 4
_REFUSED = 0x80


class _Client:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.filters: Any = MQTTMatcher()  # type: ignore[no-untyped-call]
        self.subscriptions = 0
        self.transport = writer.transport
        self._reader = StreamReaderAdapter(reader)
        self._packet_ids = itertools.cycle(range(1, 2**16))

    async def read(self, timeout_s: float | None) -> Any:
        async with asyncio.timeout(timeout_s):
            header = await kinds.MQTTFixedHeader.from_stream(self._reader)
            if header is None:
                raise NoDataError
            if header.remaining_length > MAX_PACKET_BYTES:
                log.warning("cut off a client for a message of over %d MiB", MAX_PACKET_BYTES // 2**20)
                raise NoDataError
            return await packet_class(header).from_stream(self._reader, fixed_header=header)

    def write(self, packet: Any, *, expendable: bool = False) -> None:
        """A client that has fallen behind loses QoS 0 messages; for any other it is cut off, and so knows."""
        if self.transport.is_closing():
            return
        backlog = self.transport.get_write_buffer_size()
        if backlog > MAX_BACKLOG_BYTES + MAX_PACKET_BYTES * (not expendable):
            if not expendable:
                self.transport.abort()
            return
        self.transport.write(packet.to_bytes())

    def offer(self, packet: Packet, filters: Any, *, retained: bool) -> None:
        granted = max(filters.iter_match(packet.topic), default=None)
        if granted is not None:
            qos = min(granted, packet.qos)
            packet_id = next(self._packet_ids) if qos else None
            publish = PublishPacket.build(packet.topic, packet.payload, packet_id, False, qos, retained)
            self.write(publish, expendable=not qos)


class EmbeddedBroker:
    def __init__(self) -> None:
        self._clients: set[_Client] = set()
        self._retained: dict[str, Packet] = {}
        self._retained_bytes = 0

    async def attend(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        client = _Client(reader, writer)
        self._clients.add(client)
        try:
            with suppress(AMQTTError, MQTTError, CodecError, NoDataError, OSError, ValueError, EOFError):
                if len(self._clients) <= MAX_CLIENTS:
                    await self._converse(client)
        finally:
            self._clients.remove(client)
            client.transport.abort()

    def close(self) -> None:
        for client in self._clients:
            client.transport.abort()

    async def _converse(self, client: _Client) -> None:
        connect = await client.read(_CONNECT_WITHIN_S)
        if connect.fixed_header.packet_type != kinds.CONNECT:
            return
        if connect.proto_level > _MQTT_3_1_1:
            client.write(ConnackPacket.build(0, UNACCEPTABLE_PROTOCOL_VERSION))
            return
        client.write(ConnackPacket.build(0, CONNECTION_ACCEPTED))
        while True:
            packet = await client.read(1.5 * connect.keep_alive or None)
            match packet.fixed_header.packet_type:
                case kinds.PUBLISH:
                    self._publish(Packet(packet.topic_name, packet.data, packet.qos, packet.retain_flag))
                    if packet.qos:
                        client.write(
                            (PubackPacket if packet.qos == 1 else PubrecPacket).build(packet.packet_id)
                        )
                case kinds.PUBREL:
                    client.write(PubcompPacket.build(packet.packet_id))
                case kinds.SUBSCRIBE:
                    self._subscribe(client, packet.variable_header.packet_id, packet.payload.topics)
                case kinds.UNSUBSCRIBE:
                    for topic in packet.payload.topics:
                        with suppress(KeyError):
                            del client.filters[topic]
                            client.subscriptions -= 1
                    client.write(UnsubackPacket.build(packet.variable_header.packet_id))
                case kinds.PINGREQ:
                    client.write(PingRespPacket.build())
                case kinds.DISCONNECT:
                    return

    def _publish(self, packet: Packet) -> None:
        if packet.retain:
            if replaced := self._retained.pop(packet.topic, None):
                self._retained_bytes -= _weight(replaced)
            if packet.payload and self._retained_bytes + _weight(packet) <= MAX_RETAINED_BYTES:
                self._retained[packet.topic] = packet
                self._retained_bytes += _weight(packet)
        for client in self._clients:
            client.offer(packet, client.filters, retained=False)

    def _subscribe(self, client: _Client, packet_id: int, wanted: list[tuple[str, int]]) -> None:
        if client.subscriptions + len(wanted) > MAX_SUBSCRIPTIONS:
            client.write(SubackPacket.build(packet_id, [_REFUSED] * len(wanted)))
            return
        client.subscriptions += len(wanted)
        added: Any = MQTTMatcher()  # type: ignore[no-untyped-call]
        for topic, qos in wanted:
            client.filters[topic] = added[topic] = min(qos, 1)
        client.write(SubackPacket.build(packet_id, [min(qos, 1) for _, qos in wanted]))
        for packet in self._retained.values():
            client.offer(packet, added, retained=True)


def _weight(packet: Packet) -> int:
    return len(packet.topic) + len(packet.payload) + 256  # with Python's own share


async def serve(settings: Settings, stop: asyncio.Event) -> None:
    broker = EmbeddedBroker()
    async with await asyncio.start_server(broker.attend, "127.0.0.1", settings.mqtt_port, limit=2**20):
        await stop.wait()
        broker.close()
