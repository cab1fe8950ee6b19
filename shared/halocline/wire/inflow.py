"""Reads a socket's records in batches: waking up for a record costs more than the record."""

import asyncio
import socket
import ssl
from collections.abc import Callable, Iterator

BUFFER_BYTES = 2**19  # it stays in the cache
LEAST_BATCH = 2  # if a pause would gather fewer records, each is read the moment it comes
GATHER_S = 0.02
TURN_BYTES, TURN_RECORDS = 2**21, 256  # then other tasks get their turn

Measure = Callable[[memoryview], int | None]
"""The size of the record with which these bytes begin, or None if they are too few to tell."""


class Inflow:
    """A socket's bytes, cut into records."""

    def __init__(self, source: socket.socket, measure: Measure) -> None:
        self.source, self._measure = source, measure
        self._buffer = self._usual = memoryview(bytearray(BUFFER_BYTES))
        self._start = self._end = self._awaited = 0

    @property
    def is_empty(self) -> bool:
        return self._start == self._end

    def fill(self) -> int:
        """One read, once `records` has given all that it has. It returns the number of bytes."""
        if self._start or self._awaited > len(self._buffer):
            rest = self._buffer[self._start : self._end]
            large = self._awaited > BUFFER_BYTES
            self._buffer = memoryview(bytearray(self._awaited)) if large else self._usual
            self._start, self._end = 0, len(rest)
            self._buffer[: self._end] = rest
        if not (size := self.source.recv_into(self._buffer[self._end :])):
            raise EOFError
        self._end += size
        return size

    def records(self) -> Iterator[memoryview]:
        """Those that are whole. Each is valid until the next `fill`."""
        while True:
            rest = self._buffer[self._start : self._end]
            self._awaited = self._measure(rest) or 0
            if not 0 < self._awaited <= len(rest):
                return
            self._start += self._awaited
            yield rest[: self._awaited]


class BatchReader:
    """Hands each record to `receive`, until it is closed or has handed an error to `fail`.

    While many records come, it reads at the multiples of `gather_s`, so all of a process's readers share
    one wake-up.
    """

    def __init__(
        self,
        inflow: Inflow,
        receive: Callable[[memoryview], None],
        fail: Callable[[Exception], None],
        gather_s: float = GATHER_S,
    ) -> None:
        self._inflow, self._receive, self._fail, self._gather_s = inflow, receive, fail, gather_s
        self._loop, self._descriptor = asyncio.get_running_loop(), inflow.source.fileno()
        self.read_at = 0.0
        """When bytes last came, on the monotonic clock."""
        self._next: asyncio.Handle | None = None
        self._listening = self._closed = self._busy = False
        self._records = self._second = 0
        self._listen(True)

    def close(self) -> None:
        """Before the socket is."""
        self._closed = True
        self._listen(False)
        if self._next:
            self._next.cancel()

    def _read(self) -> None:
        try:
            caught_up = self._take_turn()
        except Exception as error:
            self.close()
            self._fail(error)
        if self._closed:
            return
        # Half a record may mean a full socket, which a pause would throttle.
        pause = caught_up and self._is_busy() and self._inflow.is_empty
        self._listen(caught_up and not pause)
        if pause:
            due = (round(self._loop.time() / self._gather_s) + 1) * self._gather_s
            self._next = self._loop.call_at(due, self._read)
        elif not caught_up:  # the selector cannot see what has been read or decrypted already
            self._next = self._loop.call_soon(self._read)

    def _take_turn(self) -> bool:
        """Whether it has read all that there is."""
        size, last = 0, self._records + TURN_RECORDS
        while size < TURN_BYTES:
            for record in self._inflow.records():
                self._receive(record)
                self._records += 1
                if self._closed or self._records == last:
                    return False
            try:
                size += self._inflow.fill()
            except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
                return True
            self.read_at = self._loop.time()
        return False

    def _listen(self, wanted: bool) -> None:
        if wanted and not self._listening:
            self._loop.add_reader(self._descriptor, self._read)
        elif self._listening and not wanted:
            self._loop.remove_reader(self._descriptor)
        self._listening = wanted

    def _is_busy(self) -> bool:
        if (second := int(self._loop.time())) != self._second:
            self._busy = self._records * self._gather_s > LEAST_BATCH * (second - self._second)
            self._second, self._records = second, 0
        return self._busy
