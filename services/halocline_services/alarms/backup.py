"""Copies a data folder while its services run."""

import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from halocline.errors import InputError
from halocline.wire.alarm_events import AlarmLog
from halocline_services.alarms.history import History
from halocline_services.alarms.history_file import FILE_NAME, SEALS, refuse_if_empty, sync

# Logins stay behind: restoring them would undo a logout.
_LEFT_OUT = ("running", "reserve", "logins", SEALS, "*.partial*", "*.sqlite-*")


def back_up(data_dir: Path, target: Path) -> AlarmLog:
    """`target` becomes a data folder, whole or not at all. Returns the extent of its history."""
    if not (data_dir / FILE_NAME).is_file():
        raise InputError(f"{data_dir} holds no alarm history: name the data folder with --data-dir")
    refuse_if_empty(data_dir / FILE_NAME)
    if target.resolve().is_relative_to(data_dir.resolve()):
        raise InputError(f"a backup cannot lie inside {data_dir}")
    try:
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise InputError(f"{target} exists already: name a new folder")
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(".partial", f"{target.name}.", target.parent) as scratch:
            copy = Path(scratch, "data")
            shutil.copytree(data_dir, copy, ignore=shutil.ignore_patterns(*_LEFT_OUT), copy_function=_copy)
            with closing(History(copy / FILE_NAME)) as history:
                history.set_mark("seal", "left behind by a backup")
                history.commit()
                kept = history.log()
            for path in (*copy.rglob("*"), copy):
                sync(path)
            copy.replace(target)
        sync(target.parent)
    except shutil.Error as errors:
        raise InputError(f"cannot back up {data_dir}: {errors.args[0][0][2]}") from errors
    except (OSError, sqlite3.Error) as error:
        raise InputError(f"cannot back up {data_dir} to {target}: {error}") from error
    return kept


def _copy(source: str, target: str) -> None:
    """Other files are replaced whole or appended to, so a plain copy of them is safe."""
    if not source.endswith(".sqlite"):
        with suppress(FileNotFoundError):  # it has given way since it was listed
            shutil.copy2(source, target)
        return
    existing = f"{Path(source).absolute().as_uri()}?mode=rw"  # a plain path would be created if it had gone
    with closing(sqlite3.connect(existing, uri=True)) as live, closing(sqlite3.connect(target)) as copy:
        live.execute("SELECT 1 FROM sqlite_master").fetchall()  # `backup` would wait for ever on a lock
        live.backup(copy)
        if (verdict := copy.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise sqlite3.DatabaseError(f"{source} is damaged ({' '.join(verdict.split())})")
