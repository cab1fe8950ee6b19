"""A loopback-only MQTT 3.1.1 broker with clean sessions, for one machine with no Mosquitto.

amqtt reads and writes the packets. Its own broker is not used: that one queues without bound for a stalled
subscriber, and sends each new client the retained messages that match anybody's subscription.
"""

import asyncio
import itertools
import logging
import re
from collections import defaultdict
from contextlib import suppress
from typing import Any

from amqtt.adapters import BufferReader, StreamReaderAdapter
from amqtt.errors import AMQTTError, CodecError, MQTTError, NoDataError
from amqtt.mqtt import packet as kinds
from amqtt.mqtt import packet_class
from amqtt.mqtt.connack import (
    CONNECTION_ACCEPTED,
    IDENTIFIER_REJECTED,
    UNACCEPTABLE_PROTOCOL_VERSION,
    ConnackPacket,
)
from amqtt.mqtt.pingresp import PingRespPacket
from amqtt.mqtt.puback import PubackPacket
from amqtt.mqtt.pubcomp import PubcompPacket
from amqtt.mqtt.publish import PublishPacket
from amqtt.mqtt.pubrec import PubrecPacket
from amqtt.mqtt.suback import SubackPacket
from amqtt.mqtt.unsuback import UnsubackPacket

from halocline.wire.connection import Packet
from halocline_services.broker.filters import SHARED, Filters
from halocline_services.settings import Settings

log = logging.getLogger(__name__)

MAX_PACKET_BYTES = 32 * 2**20  # twice a second of 256 beams at 16 kHz
MAX_BACKLOG_BYTES = 32 * 2**20  # half a minute of one array, for each subscriber
MAX_RETAINED_BYTES = 64 * 2**20
MAX_CLIENTS = 256
_CONNECT_WITHIN_S = 10
_LEVELS_SERVED = (3, 4)  # MQTT 3.1 and 3.1.1
_MQTT_5 = 5
_MQTT_5_REFUSAL = b"\x20\x03\x00\x84\x00"  # CONNACK: unsupported protocol version
_TOPIC = re.compile(r"[^+#\0]+")
_REFUSED = 0x80


class _Client:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.id = ""
        self.will: Packet | None = None
        self.filters = Filters()
        self.unreleased: set[int] = set()
        """The ids of its QoS 2 messages that have been passed on, and that it may still send again."""
        self.last_turns: dict[str, int] = {}
        """When each shared subscription last gave it a message."""
        self.transport = writer.transport
        self._reader = StreamReaderAdapter(reader)
        self._packet_ids = itertools.cycle(range(1, 2**16))

    async def read(self, timeout_s: float | None) -> Any:
        async with asyncio.timeout(timeout_s):
            header = await self._read_header()
            return await packet_class(header).from_stream(self._reader, fixed_header=header)

    async def read_connect(self) -> Any:
        """The version is judged first: an MQTT 5 packet that is read as 3.1.1 may never seem to end."""
        async with asyncio.timeout(_CONNECT_WITHIN_S):
            header = await self._read_header()
            if header.packet_type != kinds.CONNECT:
                raise NoDataError
            body = await self._reader.read(header.remaining_length)
        level = int.from_bytes(body[2 + int.from_bytes(body[:2]) :][:1])
        if level in _LEVELS_SERVED:
            return await packet_class(header).from_stream(BufferReader(body), fixed_header=header)
        refusal = ConnackPacket.build(0, UNACCEPTABLE_PROTOCOL_VERSION).to_bytes()
        self.transport.write(_MQTT_5_REFUSAL if level == _MQTT_5 else refusal)
        raise NoDataError

    async def _read_header(self) -> Any:
        header = await kinds.MQTTFixedHeader.from_stream(self._reader)
        if header is None:
            raise NoDataError
        if header.remaining_length > MAX_PACKET_BYTES:
            log.warning("cut off a client for a message of over %d MiB", MAX_PACKET_BYTES // 2**20)
            raise NoDataError
        return header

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

    def offer(self, packet: Packet, granted_qos: int, *, retained: bool = False) -> None:
        qos = min(granted_qos, packet.qos)
        packet_id = next(self._packet_ids) if qos else None
        publish = PublishPacket.build(packet.topic, packet.payload, packet_id, False, qos, retained)
        self.write(publish, expendable=not qos)


class EmbeddedBroker:
    def __init__(self) -> None:
        self._clients: set[_Client] = set()
        self._retained: dict[str, Packet] = {}
        self._retained_bytes = 0
        self._turns = itertools.count(1)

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
            if client.will:
                self._publish(client.will)

    def close(self) -> None:
        for client in self._clients:
            client.transport.abort()

    async def _converse(self, client: _Client) -> None:
        connect = await client.read_connect()
        if connect.payload.client_id_is_random and not connect.clean_session_flag:
            client.write(ConnackPacket.build(0, IDENTIFIER_REJECTED))
            return
        for other in self._clients:
            if other.id == connect.client_id:
                other.transport.abort()
        client.id = connect.client_id
        if connect.will_flag and _TOPIC.fullmatch(connect.will_topic or ""):
            last_words = bytes(connect.will_message or b"")
            client.will = Packet(connect.will_topic, last_words, connect.will_qos, connect.will_retain_flag)
        client.write(ConnackPacket.build(0, CONNECTION_ACCEPTED))
        while not client.transport.is_closing():
            packet = await client.read(1.5 * connect.keep_alive or None)
            match packet.fixed_header.packet_type:
                case kinds.PUBLISH if _TOPIC.fullmatch(packet.topic_name):
                    self._take(client, packet)
                case kinds.PUBACK:
                    pass
                case kinds.PUBREL:
                    client.unreleased.discard(packet.packet_id)
                    client.write(PubcompPacket.build(packet.packet_id))
                case kinds.SUBSCRIBE:
                    self._subscribe(client, packet.variable_header.packet_id, packet.payload.topics)
                case kinds.UNSUBSCRIBE:
                    for subscription in packet.payload.topics:
                        client.filters.remove(subscription)
                        client.last_turns.pop(subscription, None)
                    client.write(UnsubackPacket.build(packet.variable_header.packet_id))
                case kinds.PINGREQ:
                    client.write(PingRespPacket.build())
                case kinds.DISCONNECT:
                    client.will = None
                    return
                case _:
                    return  # a breach of the protocol

    def _take(self, client: _Client, publish: Any) -> None:
        if publish.packet_id not in client.unreleased:
            self._publish(Packet(publish.topic_name, publish.data, publish.qos, publish.retain_flag))
        if publish.qos == 1:
            client.write(PubackPacket.build(publish.packet_id))
        elif publish.qos == 2:
            client.unreleased.add(publish.packet_id)
            client.write(PubrecPacket.build(publish.packet_id))

    def _publish(self, packet: Packet) -> None:
        if packet.retain:
            if replaced := self._retained.pop(packet.topic, None):
                self._retained_bytes -= _weight(replaced)
            if packet.payload and self._retained_bytes + _weight(packet) <= MAX_RETAINED_BYTES:
                self._retained[packet.topic] = packet
                self._retained_bytes += _weight(packet)
        groups: dict[str, dict[_Client, int]] = defaultdict(dict)
        for client in self._clients:
            matching = client.filters.matching(packet.topic)
            for group in [name for name in matching if name.startswith(SHARED)]:
                groups[group][client] = matching.pop(group)
            if matching:
                client.offer(packet, max(matching.values()))
        for group, members in groups.items():
            chosen = min(members, key=lambda member: member.last_turns.get(group, 0))
            chosen.last_turns[group] = next(self._turns)
            chosen.offer(packet, members[chosen])

    def _subscribe(self, client: _Client, packet_id: int, wanted: list[tuple[str, int]]) -> None:
        granted, owed_retained = [], Filters()
        for subscription, asked_qos in wanted:
            qos = min(asked_qos, 1)
            granted.append(qos if client.filters.add(subscription, qos) else _REFUSED)
            if granted[-1] != _REFUSED and not subscription.startswith(SHARED):
                owed_retained.add(subscription, qos)
        client.write(SubackPacket.build(packet_id, granted))
        for packet in self._retained.values():
            if matching := owed_retained.matching(packet.topic):
                client.offer(packet, max(matching.values()), retained=True)


def _weight(packet: Packet) -> int:
    return len(packet.topic) + len(packet.payload) + 256  # with Python's own share


async def serve(settings: Settings, stop: asyncio.Event) -> None:
    broker = EmbeddedBroker()
    async with await asyncio.start_server(broker.attend, "127.0.0.1", settings.mqtt_port, limit=2**20):
        await stop.wait()
        broker.close()
