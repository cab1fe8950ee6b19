"""How far Halocline is behind a publisher, from the counters in its sensor's status."""

from collections import deque

from halocline.wire.ingested import SensorStatus

UNHEARD_S = 15.0  # Halocline sends a status each second, and restarts in five
FIRST_RECEIPT_S = 5.0  # with none by then, there may be no Halocline to wait for
_SMALLEST_FRAME_BYTES = 2**14  # a frame takes about this much work, however small it is


class Receipts:
    """`now` is monotonic seconds."""

    def __init__(self) -> None:
        self._sizes: deque[int] = deque()
        self._bytes = 0
        self._handled = self._received = 0
        self._awaited_until: float | None = None
        self._unreceived_since: float | None = None
        self._warned = False

    def sent(self, size: int, now: float) -> None:
        if self._awaited_until is None:
            self._awaited_until = now + FIRST_RECEIPT_S
        if self._unreceived_since is None:
            self._unreceived_since = now
        if now > self._awaited_until:
            self._settle(len(self._sizes))
        self._sizes.append(max(size, _SMALLEST_FRAME_BYTES))
        self._bytes += self._sizes[-1]

    def hear(self, status: SensorStatus, now: float, *, retained: bool) -> None:
        """A retained status tells only where the counters stood."""
        handled = (
            status.frames_received + status.frames_lost + status.frames_rejected + status.frames_repeated
        )
        if not retained and handled > self._handled:
            self._settle(handled - self._handled)
            self._awaited_until = now + UNHEARD_S
        if not retained and status.frames_received != self._received:
            self.restart_watch()
        self._handled, self._received = handled, status.frames_received

    def restart_watch(self) -> None:
        self._unreceived_since, self._warned = None, False

    def waiting_bytes(self, now: float) -> int:
        """Sent, but not yet handled. None count once Halocline has stopped handling them."""
        return self._bytes if now <= (self._awaited_until or 0.0) else 0

    def needs_warning(self, now: float) -> bool:
        """True once, until the feed is received again."""
        if self._warned or self._unreceived_since is None or now - self._unreceived_since <= UNHEARD_S:
            return False
        self._warned = True
        return True

    def _settle(self, frames: int) -> None:
        for _ in range(min(frames, len(self._sizes))):
            self._bytes -= self._sizes.popleft()
