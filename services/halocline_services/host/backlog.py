"""What waits for one worker."""

from collections import Counter, deque
from collections.abc import Iterator

from halocline_services.host.link import Envelope

SENSOR_BYTES = 96 * 2**20  # a minute and a half of one array
WORKER_BYTES = 512 * 2**20  # ten seconds of the arrays that a core can serve
MAX_URGENT = 4096
TURN_BYTES = 4 * 2**20  # four seconds of an array: its stages run faster while their state is in the cache
TURN_MESSAGES = 36
BATCH_BYTES, BATCH_MESSAGES = 2**20, 128
_OVERHEAD_BYTES = 512  # so that a flood of tiny messages is bounded too


class Backlog:
    """A bounded queue for each sensor, served in turn, so that one that floods delays no other."""

    def __init__(self) -> None:
        self._urgent: deque[Envelope] = deque(maxlen=MAX_URGENT)
        self._queues: dict[str, deque[Envelope]] = {}
        self._bytes: Counter[str] = Counter()
        self._total_bytes = 0
        self._turn_used = 0.0

    def put(self, sensor: str, envelope: Envelope) -> bool:
        """False if there is no room."""
        held = self._bytes[sensor]
        over_share = self._total_bytes >= WORKER_BYTES and held * len(self._queues) >= WORKER_BYTES
        if held >= SENSOR_BYTES or over_share:
            return False
        self._queues.setdefault(sensor, deque()).append(envelope)
        self._count(sensor, _weight(envelope))
        return True

    def put_first(self, envelope: Envelope) -> None:
        """For queries and confirmations, whose senders ask again if one is lost."""
        self._urgent.append(envelope)

    def take(self) -> Envelope | None:
        if self._urgent:
            return self._urgent.popleft()
        sensor = next(iter(self._queues), None)
        if sensor is None:
            return None
        queue = self._queues[sensor]
        envelope = queue.popleft()
        self._turn_used += max(_weight(envelope) / TURN_BYTES, 1 / TURN_MESSAGES)
        if self._turn_used >= 1 or not queue:
            self._turn_used = 0.0
            del self._queues[sensor]
            if queue:
                self._queues[sensor] = queue
        self._count(sensor, -_weight(envelope))
        return envelope

    def take_batch(self) -> Iterator[Envelope]:
        """As much as is worth one write."""
        last_bytes = self._total_bytes - BATCH_BYTES
        for _ in range(BATCH_MESSAGES):
            if self._total_bytes <= last_bytes or not (envelope := self.take()):
                return
            yield envelope

    def _count(self, sensor: str, size: int) -> None:
        self._bytes[sensor] += size
        self._total_bytes += size
        if not self._bytes[sensor]:
            del self._bytes[sensor]


def _weight(envelope: Envelope) -> int:
    return len(envelope.packet.payload) + _OVERHEAD_BYTES
