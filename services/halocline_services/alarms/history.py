"""The durable record of alarms and their events, in SQLite."""

import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import takewhile
from pathlib import Path
from typing import Any

import orjson

from halocline.errors import InputError
from halocline.wire.alarm_events import Event, EventName
from halocline_services.alarms.alarm import Alarm

FORMAT = 1
_SCHEMA = f"""
BEGIN;
CREATE TABLE marks (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE events (sequence INTEGER PRIMARY KEY, sensor TEXT, stored_at REAL, event BLOB);
CREATE INDEX events_by_sensor ON events (sensor, sequence);
CREATE TABLE alarms (
    raised_sequence INTEGER PRIMARY KEY, id TEXT UNIQUE, sensor TEXT, kind TEXT,
    active INTEGER, stored_at REAL, alarm TEXT, event BLOB
);
CREATE INDEX alarms_by_sensor ON alarms (sensor);
CREATE INDEX alarms_by_kind ON alarms (kind);
CREATE INDEX alarms_by_age ON alarms (active, stored_at);
CREATE TABLE keys (key TEXT PRIMARY KEY, id TEXT REFERENCES alarms (id) ON DELETE CASCADE) WITHOUT ROWID;
CREATE INDEX keys_by_alarm ON keys (id);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_PAGE_BYTES = 4 * 2**20  # an answer has to fit in one MQTT message, whatever notes its events carry
_PRUNED_AT_ONCE = 2000  # a few milliseconds of work


class History:
    """Writes take effect at `commit`, which returns once they are on the disk."""

    def __init__(self, path: Path | str, log_id: str | None = None) -> None:
        self._db = sqlite3.connect(path)
        try:
            # Exclusive locking needs no shared-memory file, which a full disk could not hold.
            for pragma in (
                "locking_mode=EXCLUSIVE",
                "journal_mode=WAL",
                "synchronous=FULL",
                "foreign_keys=ON",
            ):
                self._db.execute(f"PRAGMA {pragma}")
            version = self._value("PRAGMA user_version")
            if version == 0:
                self._db.executescript(_SCHEMA)
            elif version != FORMAT:
                raise InputError(
                    f"{path} has format {version}, from a newer Halocline; this one reads {FORMAT}"
                )
            self._db.execute(
                "INSERT OR IGNORE INTO marks VALUES ('log_id', ?)", [log_id or secrets.token_hex(8)]
            )
            self.commit()
        except BaseException:
            self._db.close()
            raise
        self.log_id = str(self.mark("log_id"))

    def commit(self) -> None:
        self._db.commit()

    def rollback(self) -> None:
        self._db.rollback()

    def close(self) -> None:
        self._db.close()

    def mark(self, name: str) -> int:
        """A named counter or cursor; 0 until it is set."""
        value: int = self._value("SELECT value FROM marks WHERE name = ?", name) or 0
        return value

    def set_mark(self, name: str, value: int) -> None:
        self._db.execute("REPLACE INTO marks VALUES (?, ?)", [name, value])

    def new_id(self, sensor: str) -> str:
        return f"{sensor}-{self._count(f'alarms/{sensor}')}-{self.log_id[:4]}"

    def append(self, alarm: Alarm, name: EventName) -> Event:
        sequence = self._count("sequence")
        event = alarm.event(name, sequence, self._count(f"sequence/{alarm.sensor}"), self.log_id)
        text = orjson.dumps(event)
        self._db.execute(
            "INSERT INTO events VALUES (?, ?, ?, ?)", [sequence, alarm.sensor, alarm.told_at, text]
        )
        self._db.execute(
            "INSERT INTO alarms VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET"
            " active = excluded.active, stored_at = excluded.stored_at,"
            " alarm = excluded.alarm, event = excluded.event",
            [
                sequence,
                alarm.id,
                alarm.sensor,
                event["kind"],
                alarm.active,
                alarm.told_at,
                alarm.model_dump_json(),
                text,
            ],
        )
        self._db.execute("REPLACE INTO keys VALUES (?, ?)", [alarm.key, alarm.id])
        return event

    def id_of(self, key: str) -> str | None:
        found: str | None = self._value("SELECT id FROM keys WHERE key = ?", key)
        return found

    def alarm(self, alarm_id: str) -> Alarm | None:
        stored = self._value("SELECT alarm FROM alarms WHERE id = ?", alarm_id)
        return Alarm.model_validate_json(stored) if stored else None

    def active_alarms(self) -> list[Alarm]:
        rows = self._db.execute("SELECT alarm FROM alarms WHERE active = 1 ORDER BY raised_sequence")
        return [Alarm.model_validate_json(stored) for (stored,) in rows]

    def newest_event(self, alarm_id: str) -> Event:
        event: Event = orjson.loads(self._value("SELECT event FROM alarms WHERE id = ?", alarm_id))
        return event

    def events(self, after: int, limit: int, sensor: str | None = None) -> list[Event]:
        only = "AND sensor = :sensor" if sensor else ""
        rows = self._db.execute(
            f"SELECT sequence, event FROM events WHERE sequence > :after {only} ORDER BY 1 LIMIT :limit",
            {"after": after, "limit": limit, "sensor": sensor},
        )
        return [event for _, event in _page(rows)]

    def alarms(self, limit: int, before: int | None, sensor: str | None, kind: str | None) -> list[Event]:
        """Each alarm's newest event, the last raised first."""
        tests = {"raised_sequence < ?": before, "sensor = ?": sensor, "kind = ?": kind}
        given = {test: value for test, value in tests.items() if value is not None}
        rows = self._db.execute(
            f"SELECT raised_sequence, event FROM alarms WHERE {' AND '.join(given) or 1}"
            " ORDER BY raised_sequence DESC LIMIT ?",
            [*given.values(), limit],
        )
        return [event | {"raised_sequence": sequence} for sequence, event in _page(rows)]

    def prune(self, stored_before: float, up_to_sequence: int, quota_bytes: float) -> None:
        """Forgets some of what is old, leaving no hole. Past the quota, events go early but alarms stay."""
        pages = self._value("PRAGMA page_count") - self._value("PRAGMA freelist_count")
        over_quota = pages * self._value("PRAGMA page_size") > quota_bytes
        pruned = start = self.mark("pruned")
        query = "SELECT sequence, stored_at FROM events WHERE sequence <= ? ORDER BY 1 LIMIT ?"
        with closing(self._db.execute(query, [up_to_sequence, _PRUNED_AT_ONCE])) as oldest:
            for sequence, _ in takewhile(lambda row: over_quota or row[1] < stored_before, oldest):
                pruned = sequence
        if pruned > start:
            self._db.execute("DELETE FROM events WHERE sequence <= ?", [pruned])
            self.set_mark("pruned", pruned)
        self._db.execute("DELETE FROM alarms WHERE active = 0 AND stored_at < ?", [stored_before])

    def _count(self, name: str) -> int:
        value = self.mark(name) + 1
        self.set_mark(name, value)
        return value

    def _value(self, query: str, *parameters: object) -> Any:
        row = self._db.execute(query, parameters).fetchone()
        return row[0] if row else None


def open_history(data_dir: Path) -> History:
    path = data_dir / "alarms.sqlite"
    try:
        return History(path)
    except sqlite3.Error as error:
        raise InputError(f"cannot open the alarm history {path}: {error}") from error


def _page(rows: sqlite3.Cursor) -> Iterator[tuple[int, Event]]:
    size = 0
    with closing(rows):
        for sequence, text in rows:
            yield sequence, orjson.loads(text)
            if (size := size + len(text)) > _PAGE_BYTES:
                return
