"""Delivery over a broker that may lose anything: the sender keeps each item until its receiver confirms it.

Items carry a `Slip`. The receiver's `Inbox` puts them in order and answers with a `Receipt`, and the sender's
`Outbox` goes back to the first one that is missing. This joins publishers to ingest, and ingest to detectors.
"""

import math
import secrets
from collections import deque
from dataclasses import dataclass
from typing import Annotated, Generic, NamedTuple, TypeVar

import msgpack
from pydantic import Field

KEEP_S = 60.0  # an outage of 30 s, with time to restart and to catch up
WINDOW_BYTES = 24 * 2**20  # on its way at once: less than any broker of ours queues for a subscriber
SMALLEST_BYTES = 2**15  # an item weighs at least this, since brokers also limit how many they queue
LISTENING_S = 3.0  # receipts come each second
RETRY_S = 1.5, 6.0  # before sending again what got no answer: at first, and at most
PATIENCE_S = 20.0  # a sender that goes on for this long without filling a gap cannot hear its receipts
MAX_SENDERS = 4
SLIP_KEY = "slip"

T = TypeVar("T")
_Serial = Annotated[int, Field(ge=0, lt=2**63)]


class Slip(NamedTuple):
    sender: Annotated[str, Field(max_length=64)]
    serial: _Serial
    kept_from: _Serial
    """The oldest item that can still be sent again."""
    confirmed: _Serial
    """As in the newest receipt. Items from here to `kept_from` were given up."""

    def attached_to(self, packed_map: bytes) -> bytes:
        """
        >>> msgpack.unpackb(Slip("a", 7, 5, 5).attached_to(msgpack.packb({"seq": 1})))
        {'seq': 1, 'slip': ['a', 7, 5, 5]}
        """
        reader, packer = msgpack.Unpacker(), msgpack.Packer()
        reader.feed(packed_map[:5])
        header = packer.pack_map_header(reader.read_map_header() + 1)
        return b"".join(
            [header, memoryview(packed_map)[reader.tell() :], *map(packer.pack, (SLIP_KEY, self))]
        )


class Receipt(NamedTuple):
    expected: int
    """All before this serial have come."""
    confirmed: int
    """All before this serial may be forgotten."""
    gap: bool = False
    """Later ones have come, so `expected` was lost."""


@dataclass
class _Kept(Generic[T]):
    item: T
    bytes_before: int
    seconds_before: float
    sent_at: float = math.inf


class Outbox(Generic[T]):
    """What a sender keeps. `now` is in monotonic seconds."""

    def __init__(self) -> None:
        self.sender = secrets.token_hex(6)
        self.expected = 0
        """As in the newest receipt."""
        self._kept: deque[_Kept[T]] = deque()
        self._first = self._next = self._confirmed = self._bytes = 0
        self._seconds = 0.0
        self._heard_at = self._rewound_at = -math.inf
        self._retry_s = RETRY_S[0]

    def __len__(self) -> int:
        return len(self._kept)

    @property
    def unsent(self) -> int:
        return self._first + len(self) - self._next

    @property
    def unreceived(self) -> int:
        return len(self) - max(self.expected - self._first, 0)

    @property
    def kept_s(self) -> float:
        return self._seconds - self._kept[0].seconds_before if self._kept else 0.0

    def bytes_from(self, serial: int = 0) -> int:
        place = max(serial - self._first, 0)
        return self._bytes - self._kept[place].bytes_before if place < len(self) else 0

    def put(self, item: T, size: int, seconds: float = 1.0) -> None:
        self._kept.append(_Kept(item, self._bytes, self._seconds))
        self._bytes += max(size, SMALLEST_BYTES)
        self._seconds += seconds

    def take(self, now: float) -> tuple[T, Slip] | None:
        """The next item to send, if there is one and a receiver that answers has room for it."""
        on_its_way = self.bytes_from(self.expected) - self.bytes_from(self._next)
        if not self.unsent or (on_its_way >= WINDOW_BYTES and now - self._heard_at < LISTENING_S):
            return None
        kept = self._kept[self._next - self._first]
        kept.sent_at = now
        self._next += 1
        return kept.item, Slip(self.sender, self._next - 1, self._first, self._confirmed)

    def hear(self, receipt: Receipt | None, now: float) -> None:
        """None comes from a receiver that knows nothing of this sender."""
        expected, confirmed, gap = receipt or Receipt(self._first, self._confirmed)
        expected = min(expected, self._first + len(self))
        moved, self.expected, self._heard_at = expected != self.expected, expected, now
        self._confirmed = max(self._confirmed, min(confirmed, expected))
        self.give_up_through(self._confirmed - 1)
        self._next = max(self._next, expected)
        if moved:
            self._retry_s, self._rewound_at = RETRY_S[0], -math.inf
        if (missing := max(expected, self._first)) < self._next:
            waited_s = now - (self._rewound_at if gap else self._kept[missing - self._first].sent_at)
            if waited_s > self._retry_s and (gap or not moved):
                self.rewind()
                self._rewound_at, self._retry_s = now, min(2 * self._retry_s, RETRY_S[1])

    def prompt(self, now: float) -> None:
        """Repeats the newest item after a quiet, since a receiver that has had none cannot ask for more."""
        if self and not self.unsent and now - max(self._heard_at, self._kept[-1].sent_at) > LISTENING_S:
            self._next = self._first + len(self) - 1

    def rewind(self, items: int | None = None) -> None:
        """By so many, or else to the first item that is not known to have come."""
        self._next = max(self.expected if items is None else self._next - items, self._first)

    def give_up_through(self, serial: int) -> None:
        while self._first <= serial:
            self.give_up_oldest()

    def give_up_oldest(self) -> None:
        self._kept.popleft()
        self._first += 1
        self._next = max(self._next, self._first)


class _Line(Generic[T]):
    """What has come from one sender."""

    def __init__(self, expected: int) -> None:
        self.expected = expected
        self.held: dict[int, tuple[T, int]] = {}
        self.held_bytes = 0
        self.waited_s = 0.0
        self.spoke = False


class Inbox(Generic[T]):
    """Hands on each sender's items in order, once each, and waits for those that can be sent again."""

    def __init__(self, *, waits: bool = True) -> None:
        self.lost = 0
        self._waits = waits
        self._lines: dict[str, _Line[T]] = {}

    @property
    def has_gap(self) -> bool:
        return any(line.held for line in self._lines.values())

    def take(self, item: T, slip: Slip, size: int) -> list[T]:
        first = min(slip.kept_from, slip.serial) if self._waits else slip.serial
        line = self._lines.pop(slip.sender) if slip.sender in self._lines else _Line(first)
        self._lines[slip.sender] = line
        if len(self._lines) > MAX_SENDERS:
            del self._lines[next(iter(self._lines))]
        line.spoke = True
        if slip.serial >= line.expected and slip.serial not in line.held:
            line.held[slip.serial] = item, max(size, SMALLEST_BYTES)
            line.held_bytes += line.held[slip.serial][1]
        hopeless = line.held_bytes > 2 * WINDOW_BYTES or line.waited_s > PATIENCE_S
        return self._release(line, max(line.held, default=0) if hopeless else first)

    def tick(self, elapsed_s: float) -> None:
        for line in self._lines.values():
            line.waited_s += elapsed_s * (line.spoke and bool(line.held))
            line.spoke = False

    def flush(self) -> list[T]:
        """All that is held, when nothing more will come."""
        return [
            one for line in self._lines.values() for one in self._release(line, max(line.held, default=0))
        ]

    def receipts(self) -> dict[str, Receipt]:
        """By sender. They confirm all that was handed on."""
        return {
            name: Receipt(one.expected, one.expected, bool(one.held)) for name, one in self._lines.items()
        }

    def _release(self, line: _Line[T], wait_from: int) -> list[T]:
        ready = []
        while line.held:
            if line.expected not in line.held:
                if line.expected >= wait_from:
                    break
                resumed = min(*line.held, wait_from)
                self.lost += resumed - line.expected
                line.expected = resumed
                continue
            item, size = line.held.pop(line.expected)
            ready.append(item)
            line.expected, line.held_bytes, line.waited_s = line.expected + 1, line.held_bytes - size, 0.0
        return ready
