"""The framing on the socket between a host and one of its workers."""

import asyncio
import socket
import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from halocline.wire.connection import Packet

# What the host itself tells a worker, in place of a channel. A worker's own reports have no topic.
TICK = "tick"
WAKE = "wake"
REPORT = ""

BUFFER_BYTES = 2**19  # it stays in the cache
_HEADER = struct.Struct("<HI??d")


class Envelope(NamedTuple):
    packet: Packet
    seconds: float = 0.0
    """For a tick, the time that has passed; otherwise when the packet arrived, on the monotonic clock."""
    bulk: bool = False

    def parts(self) -> tuple[bytes, bytes]:
        (topic, payload, _, retain), seconds, bulk = self
        name = topic.encode()
        return _HEADER.pack(len(name), len(payload), retain, bulk, seconds) + name, payload


class Inflow:
    """A socket's bytes, cut into envelopes. One read takes as many as have come."""

    def __init__(self, link: socket.socket) -> None:
        self._link = link
        self._buffer = self._usual = memoryview(bytearray(BUFFER_BYTES))
        self._start = self._end = self._awaited = 0

    @property
    def is_empty(self) -> bool:
        return self._start == self._end

    def fill(self) -> None:
        """One read, once `envelopes` has given all that it has."""
        if self._start or self._awaited > len(self._buffer):
            rest = self._buffer[self._start : self._end]
            large = self._awaited > BUFFER_BYTES
            self._buffer = memoryview(bytearray(self._awaited)) if large else self._usual
            self._start, self._end = 0, len(rest)
            self._buffer[: self._end] = rest
        if not (size := self._link.recv_into(self._buffer[self._end :])):
            raise EOFError
        self._end += size

    def envelopes(self) -> Iterator[Envelope]:
        """Those that are whole."""
        while (topic := self._start + _HEADER.size) <= self._end:
            topic_size, payload_size, retain, bulk, seconds = _HEADER.unpack_from(self._buffer, self._start)
            payload, end = topic + topic_size, topic + topic_size + payload_size
            if end > self._end:
                self._awaited = end - self._start
                return
            self._start, self._awaited = end, 0
            name, content = str(self._buffer[topic:payload], "utf-8"), bytes(self._buffer[payload:end])
            yield Envelope(Packet(name, content, 0, retain), seconds, bulk)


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
