"""What ingest confirms to publishers that keep their frames: only sound that a detector has judged."""

from collections import deque
from collections.abc import Iterable

from halocline.wire.feeds import Frame, SonarFrame
from halocline.wire.resending import SMALLEST_BYTES, WINDOW_BYTES, Inbox, Receipt, Slip

UNFINISHED_S = 2.5  # the second that is being filled, with the margins of the widest array
RECEIPT_EVERY_BYTES = WINDOW_BYTES // 8  # a publisher that is catching up waits for receipts


class Receipts:
    def __init__(self) -> None:
        self._inbox: Inbox[Frame] = Inbox()
        self._unjudged: deque[tuple[Slip, float]] = deque()
        """Each with the blocks that it fills."""
        self._blocks = self._unfinished = 0.0
        self._unanswered_bytes = 0
        self.due = False

    def in_order(self, frame: Frame) -> list[Frame]:
        if frame.slip is None:
            return [frame]
        had_gap = self._inbox.has_gap
        ready = self._inbox.take(frame, frame.slip, frame.size_bytes)
        self._unanswered_bytes += max(frame.size_bytes, SMALLEST_BYTES)
        self.due |= self._inbox.has_gap > had_gap or self._unanswered_bytes >= RECEIPT_EVERY_BYTES
        return ready

    def tick(self, elapsed_s: float) -> None:
        self._inbox.tick(elapsed_s)

    def accept(self, frame: Frame) -> None:
        if frame.slip:
            is_sound = isinstance(frame, SonarFrame)
            self._unjudged.append((frame.slip, frame.duration_s if isinstance(frame, SonarFrame) else 1.0))
            self._blocks, self._unfinished = self._blocks + self._unjudged[-1][1], UNFINISHED_S * is_sound

    def settle(self, unjudged: int, *, ended: bool) -> None:
        """All but the newest `unjudged` blocks have been judged."""
        owed = unjudged + (0 if ended and not unjudged else self._unfinished)
        while self._unjudged and self._blocks - self._unjudged[0][1] >= owed - 1e-6:
            self._blocks -= self._unjudged.popleft()[1]

    def issue(self, held: Iterable[Frame]) -> dict[str, Receipt]:
        """By sender. `held` frames have come, but have not been accepted yet."""
        receipts = self._inbox.receipts()
        for slip in [*(slip for slip, _ in self._unjudged), *(frame.slip for frame in held)]:
            if slip and (receipt := receipts.get(slip.sender)) and slip.serial < receipt.confirmed:
                receipts[slip.sender] = receipt._replace(confirmed=slip.serial)
        self.due, self._unanswered_bytes = False, 0
        return receipts
