"""Opens `alarms.sqlite`, and notices if it is not the file that the service last wrote."""

import os
import secrets
import sqlite3
from contextlib import suppress
from pathlib import Path

from halocline.errors import InputError
from halocline_services.alarms.history import History
from halocline_services.host.troubles import Troubles

FILE_NAME = "alarms.sqlite"
SEALS = "alarms.seal-*"
_UNSEALED = "about to be sealed"


class Seal:
    """An empty file beside the history, whose name and change time the history records.

    No copy keeps a file's change time, so a restored folder has a broken seal. It is replaced as the history
    grows, so an older history that is put back alone names a seal that has gone.
    """

    def __init__(self, data_dir: Path, history: History) -> None:
        self._folder = data_dir
        self._history = history
        self._sealed_sequence: int | None = None

    def is_whole(self) -> bool:
        """A history from 0.1.0 records no seal, and has none beside it."""
        present = {_imprint(path) for path in self._folder.glob(SEALS)}
        recorded = self._history.label("seal")
        return recorded in (*present, _UNSEALED) if recorded else not present

    def renew(self) -> None:
        """Call it between transactions. At any moment, the seal that is recorded exists."""
        if (sequence := self._history.mark("sequence")) == self._sealed_sequence:
            return
        path = self._folder / SEALS.replace("*", secrets.token_hex(8))
        try:
            if not self._history.label("seal"):
                self._history.set_mark("seal", _UNSEALED)
                self._history.commit()
            path.touch()
            sync(self._folder)
            self._history.set_mark("seal", _imprint(path))
            self._history.commit()
        except (OSError, sqlite3.Error):  # a full disk, which is reported where it matters
            self._history.rollback()
            with suppress(OSError):
                path.unlink()
            return
        self._sealed_sequence = sequence
        for old in set(self._folder.glob(SEALS)) - {path}:
            old.unlink()


def open_history(data_dir: Path, notices: Troubles | None = None) -> History:
    path, notices = data_dir / FILE_NAME, notices or Troubles(keep_s=0)
    try:
        if not path.exists():
            if any(data_dir.glob(SEALS)):
                notices.add("history", f"{path} had gone, so a new alarm history begins")
            _create(path)
        refuse_if_empty(path)
        history = History(path)
        if not (seal := Seal(data_dir, history)).is_whole():
            history.fork()
            notices.add("history", f"{path} was restored or copied, and goes on as log {history.log_id}")
        seal.renew()
    except (sqlite3.Error, OSError) as error:
        raise InputError(f"cannot open the alarm history {path}: {error}") from error
    return history


def refuse_if_empty(path: Path) -> None:
    """SQLite would take it for a new database, and delete the log beside it. It takes one byte for none."""
    if path.stat().st_size <= 1:
        raise InputError(f"the alarm history {path} is empty: restore a backup, or delete it to begin anew")


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _create(path: Path) -> None:
    """Whole or not at all, so that an empty file is never a start that was cut short."""
    for leftover in (path.with_name(f"{path.name}-wal"), *path.parent.glob(SEALS)):
        leftover.unlink(missing_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    History(partial).close()
    partial.replace(path)


def _imprint(seal: Path) -> str:
    return f"{seal.name} {seal.stat().st_ctime_ns}"
