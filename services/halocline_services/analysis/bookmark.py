"""Where an interrupted analysis of one feed had got to, kept beside its results."""

import hashlib
import time
from contextlib import suppress
from pathlib import Path

from halocline.errors import InputError
from halocline.files.disk import write_atomically
from halocline.files.feed import Feed
from halocline.packing import State, pack, unpack

VERSION = 1
EVERY_S = 10.0
_WORK_PER_SAVE = 20  # times as long as saving takes, so that a large state costs 5% at most
_PATIENCE = 6  # times the interval, waiting for a gap; after that, unbroken sound is cut


class Bookmark:
    """It counts only for the same files, unchanged, under the same `conditions`."""

    def __init__(self, folder: Path, feed: Feed, part: int, conditions: str) -> None:
        self._path = folder / f"{feed.sensor}.{part}.bookmark"
        digest = hashlib.sha256(conditions.encode(errors="replace"))
        for path in feed.paths:
            with suppress(OSError):  # reading it will name the cause
                digest.update(
                    repr((str(path.absolute()), path.stat().st_size, path.stat().st_mtime_ns)).encode()
                )
        self._header = {"version": VERSION, "digest": digest.hexdigest()}
        self._saved_at, self._interval_s = time.monotonic(), EVERY_S

    def read(self) -> State | None:
        with suppress(OSError, InputError):
            stored = unpack(self._path.read_bytes())
            if stored.get("header") == self._header:
                return stored
        return None

    def is_due(self, *, at_gap: bool) -> bool:
        """Stages keep all that outlives a gap, so resuming at one changes nothing."""
        return time.monotonic() - self._saved_at >= self._interval_s * (1 if at_gap else _PATIENCE)

    def write(self, state: State) -> None:
        began = time.monotonic()
        write_atomically(self._path, pack(state | {"header": self._header}))
        self._saved_at = time.monotonic()
        self._interval_s = max(EVERY_S, _WORK_PER_SAVE * (self._saved_at - began))


def remove_bookmarks(folder: Path, sensor: str) -> None:
    for path in folder.glob(f"{sensor}.*.bookmark"):
        if path.stem.rpartition(".")[0] == sensor:
            path.unlink(missing_ok=True)
