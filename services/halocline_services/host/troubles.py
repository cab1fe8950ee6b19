"""What has lately gone wrong, for the log and the heartbeat."""

import logging
import time

log = logging.getLogger(__name__)

MAX_KEPT = 8


class Troubles:
    """Keeps the newest trouble of each kind for a while, and logs a kind once in that while."""

    def __init__(self, keep_s: float) -> None:
        self._keep_s = keep_s
        self._newest: dict[str, tuple[str, float]] = {}

    def add(self, kind: str, text: str, error: BaseException | None = None) -> None:
        self._forget()
        if self._newest.pop(kind, None) is None:
            log.warning(text, exc_info=error)
        self._newest[kind] = text, time.monotonic()

    def recent(self) -> list[str]:
        self._forget()
        return [text for text, _ in self._newest.values()]

    def _forget(self) -> None:
        now = time.monotonic()
        kept = [entry for entry in self._newest.items() if now - entry[1][1] < self._keep_s]
        self._newest = dict(kept[-MAX_KEPT:])
