"""When to read a socket: waking up for a message costs more than the message."""

import asyncio
from collections.abc import Callable
from typing import NamedTuple

GATHER_S = 0.02
LEAST_BATCH = 2  # if a pause would gather fewer messages, each is read the moment it comes


class ReadOutcome(NamedTuple):
    messages: int
    caught_up: bool
    """Not after half a message, which may mean a full socket that a pause would throttle."""


class BatchReader:
    """Calls `read` when the socket has data, until it is closed.

    While many messages come, it waits for the multiples of `gather_s`, so a process's readers share one
    wake-up.
    """

    def __init__(self, descriptor: int, read: Callable[[], ReadOutcome], gather_s: float = GATHER_S) -> None:
        self._descriptor, self._read, self._gather_s = descriptor, read, gather_s
        self._loop = asyncio.get_running_loop()
        self._pause: asyncio.Handle | None = None
        self._listening = self._closed = self._busy = False
        self._messages = self._second = 0
        self._listen(True)

    def close(self) -> None:
        """Before the socket is."""
        self._closed = True
        self._listen(False)
        if self._pause:
            self._pause.cancel()

    def _take_turn(self) -> None:
        try:
            messages, caught_up = self._read()
        except Exception:
            self._listen(not self._closed)  # the loop logs the error, which must not end a pause for good
            raise
        self._messages += messages
        if self._closed:
            return
        self._listen(not (self._is_busy() and caught_up))
        if not self._listening:
            due = (round(self._loop.time() / self._gather_s) + 1) * self._gather_s
            self._pause = self._loop.call_at(due, self._take_turn)

    def _listen(self, wanted: bool) -> None:
        if wanted and not self._listening:
            self._loop.add_reader(self._descriptor, self._take_turn)
        elif self._listening and not wanted:
            self._loop.remove_reader(self._descriptor)
        self._listening = wanted

    def _is_busy(self) -> bool:
        if (second := int(self._loop.time())) != self._second:
            self._busy = self._messages * self._gather_s > LEAST_BATCH * (second - self._second)
            self._second, self._messages = second, 0
        return self._busy
