"""The framing on the socket between a host and one of its workers."""

import asyncio
import socket
import struct
from typing import NamedTuple

from halocline.wire.connection import Packet

# What the host itself tells a worker, in place of a channel. A worker's own reports have no topic.
TICK = "tick"
WAKE = "wake"
REPORT = ""

_HEADER = struct.Struct("<HI??d")


class Envelope(NamedTuple):
    packet: Packet
    seconds: float = 0.0
    """For a tick, the time that has passed; otherwise when the packet arrived, on the monotonic clock."""
    bulk: bool = False

    def head(self) -> bytes:
        topic = self.packet.topic.encode()
        return (
            _HEADER.pack(len(topic), len(self.packet.payload), self.packet.retain, self.bulk, self.seconds)
            + topic
        )


def send(link: socket.socket, envelope: Envelope) -> None:
    link.sendall(envelope.head() + envelope.packet.payload)


def receive(link: socket.socket) -> Envelope:
    topic_size, payload_size, retain, bulk, seconds = _HEADER.unpack(_exactly(link, _HEADER.size))
    topic = _exactly(link, topic_size).decode()
    return Envelope(Packet(topic, _exactly(link, payload_size), retain=retain), seconds, bulk)


async def receive_from(reader: asyncio.StreamReader) -> Envelope:
    topic_size, payload_size, retain, bulk, seconds = _HEADER.unpack(await reader.readexactly(_HEADER.size))
    topic = (await reader.readexactly(topic_size)).decode()
    return Envelope(Packet(topic, await reader.readexactly(payload_size), retain=retain), seconds, bulk)


def _exactly(link: socket.socket, size: int) -> bytes:
    received = link.recv(size, socket.MSG_WAITALL) if size else b""
    if size and not received:
        raise EOFError
    return received if len(received) == size else received + _exactly(link, size - len(received))
