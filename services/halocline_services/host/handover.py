"""Data on its way between two hosts. What a detector needs is kept until it confirms it, and sent again."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator

from halocline.packing import State, pack
from halocline.wire.connection import Packet
from halocline.wire.message import Message
from halocline.wire.resending import KEEP_S, SLIP_KEY, Inbox, Outbox, Receipt, Slip
from halocline_services.host.assignment import Assignment, DataReceipts

SENSOR_BYTES = 64 * 2**20  # a minute of one array
WORKER_BYTES = 512 * 2**20


class Handover:
    """One sensor's, in one worker."""

    def __init__(self, sensor: str, assignment: Assignment) -> None:
        self._sensor, self._assignment = sensor, assignment
        self._outboxes: dict[str, Outbox[Packet]] = defaultdict(Outbox)
        self._inboxes: dict[tuple[str, str], Inbox[State]] = {}
        self._unanswered_s = 0.0

    @property
    def unjudged(self) -> int:
        return max(map(len, self._outboxes.values()), default=0)

    def send(self, message: Message, neighbours: int) -> Iterator[Packet]:
        """`neighbours` counts the sensors that share the worker's memory."""
        outbox, packet = self._outboxes[message.channel], Packet(message.topic, pack(message.model_dump()))
        outbox.put(packet, len(packet.payload))
        awaited = message.channel in self._assignment.judged_elsewhere and self._unanswered_s <= KEEP_S
        yield from _unsent(outbox, time.monotonic() if awaited else math.inf)
        room_bytes = min(SENSOR_BYTES, WORKER_BYTES // neighbours) * awaited
        while outbox.bytes_from() > room_bytes:
            outbox.give_up_oldest()

    def hear(self, receipts: DataReceipts) -> Iterator[Packet]:
        for channel in receipts.channels:
            if outbox := self._outboxes.get(channel):
                outbox.hear(receipts.receipts.get(outbox.sender), time.monotonic())
                yield from _unsent(outbox, time.monotonic())
            if channel in self._outboxes:
                self._unanswered_s = 0.0

    def receive(self, channel: str, fields: State, size: int) -> tuple[list[State], int]:
        """The messages that are now in order, and how many were lost before them."""
        if SLIP_KEY not in fields:
            return [fields], 0
        inbox = self._inboxes.setdefault(
            (fields["sensor"], channel), Inbox(waits=channel in self._assignment.judged_here)
        )
        lost = inbox.lost
        return inbox.take(fields, Slip(*fields[SLIP_KEY]), size), inbox.lost - lost

    def tick(self, elapsed_s: float) -> Iterator[Packet]:
        """A detector that has been away for longer than publishers wait is no longer waited for."""
        self._unanswered_s += elapsed_s * bool(self.unjudged)
        for outbox in self._outboxes.values():
            while outbox and self._unanswered_s > KEEP_S:
                outbox.give_up_oldest()
            outbox.prompt(time.monotonic())
            yield from _unsent(outbox, time.monotonic())
        for inbox in self._inboxes.values():
            inbox.tick(elapsed_s)

    def receipts(self) -> Iterator[Packet]:
        if channels := self._assignment.judged_here:
            receipts: dict[str, Receipt] = {}
            for inbox in self._inboxes.values():
                receipts |= inbox.receipts()
            yield Packet.of(DataReceipts(sensor=self._sensor, channels=sorted(channels), receipts=receipts))


def _unsent(outbox: Outbox[Packet], now: float) -> Iterator[Packet]:
    while taken := outbox.take(now):
        packet, slip = taken
        yield packet._replace(payload=slip.attached_to(packet.payload))
