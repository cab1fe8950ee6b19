"""The framing on the socket between a host and one of its workers."""

import asyncio
import socket
import struct
from collections.abc import Iterable, Sequence
from contextlib import suppress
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

    @classmethod
    def read(cls, record: memoryview) -> "Envelope":
        topic_size, _, retain, bulk, seconds = _HEADER.unpack_from(record)
        payload = _HEADER.size + topic_size
        topic = str(record[_HEADER.size : payload], "utf-8")
        return cls(Packet(topic, bytes(record[payload:]), 0, retain), seconds, bulk)

    def parts(self) -> tuple[bytes, bytes]:
        (topic, payload, _, retain), seconds, bulk = self
        name = topic.encode()
        return _HEADER.pack(len(name), len(payload), retain, bulk, seconds) + name, payload


def record_size(start: memoryview) -> int | None:
    return _HEADER.size + sum(_HEADER.unpack_from(start)[:2]) if len(start) >= _HEADER.size else None


def send(link: socket.socket, envelope: Envelope) -> None:
    """On a socket that blocks."""
    for rest in _unsent(link, envelope.parts()):
        link.sendall(rest)


async def send_batch(link: socket.socket, envelopes: Iterable[Envelope]) -> None:
    """At most 512, on a socket that does not block."""
    if rest := _unsent(link, [part for envelope in envelopes for part in envelope.parts()]):
        await asyncio.get_running_loop().sock_sendall(link, b"".join(rest))


def _unsent(link: socket.socket, parts: Sequence[bytes]) -> list[memoryview]:
    """Sends what the socket takes at once, without joining the parts."""
    sent, rest = 0, []
    with suppress(BlockingIOError):
        sent = link.sendmsg(parts)
    for part in parts:
        if sent < len(part):
            rest.append(memoryview(part)[max(sent, 0) :])
        sent -= len(part)
    return rest
