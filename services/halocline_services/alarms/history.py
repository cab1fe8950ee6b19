"""The durable record of alarms and their events, in SQLite."""

import heapq
import secrets
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from itertools import starmap
from operator import itemgetter
from pathlib import Path
from typing import Any

import orjson
from pydantic import ValidationError

from halocline.errors import InputError
from halocline.wire.alarm_events import AlarmLog, Event, EventName
from halocline.wire.alarm_search import AlarmSearch
from halocline_services.alarms import packed_updates
from halocline_services.alarms.alarm import Alarm
from halocline_services.alarms.search import SearchIndex

FORMAT = 2
_FORMAT_1 = """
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
PRAGMA user_version = 1;
COMMIT;
"""
_FROM_1_TO_2 = f"""
BEGIN;
CREATE TABLE IF NOT EXISTS outbox (sequence INTEGER PRIMARY KEY, event BLOB);
CREATE TABLE IF NOT EXISTS ages (sequence INTEGER PRIMARY KEY, running_ms INTEGER);
{packed_updates.SCHEMA}
PRAGMA user_version = 2;
COMMIT;
"""
_EVENT_KEYS = {"id", "sequence", "log_id", "event", "kind", "sensor", "source", "active", "raised_time"}
_SHARING_NEEDS_BYTES = 2**20
_PAGE_BYTES = 4 * 2**20  # an answer has to fit in one MQTT message, whatever notes its events carry
_PRUNED_AT_ONCE = 2000  # a few milliseconds of work
_SPAN = 256, 4096  # events packed at once: at least, and at most, which takes under a tenth of a second
_SPAN_FOR_EACH_ALARM = 32  # fewer updates of one alarm compress poorly


class History:
    """Writes take effect at `commit`, which returns once they are on the disk."""

    def __init__(self, path: Path | str, log_id: str | None = None) -> None:
        self.damaged: dict[str, float] = {}
        """The records that could not be read, and when each was first met, on the monotonic clock."""
        # Sharing the file with a backup takes a shared-memory file, which a full disk could not hold.
        is_full = shutil.disk_usage(Path(path).parent).free < _SHARING_NEEDS_BYTES
        self._db = sqlite3.connect(path)
        try:
            for pragma in (
                f"locking_mode={'EXCLUSIVE' if is_full else 'NORMAL'}",
                "journal_mode=WAL",
                "synchronous=FULL",
                "foreign_keys=ON",
            ):
                self._db.execute(f"PRAGMA {pragma}")
            version = self._value("PRAGMA user_version")
            if version not in range(FORMAT + 1):
                raise InputError(
                    f"{path} has format {version}, from a newer Halocline; this one reads {FORMAT}"
                )
            for step in (_FORMAT_1, _FROM_1_TO_2)[version:]:
                self._db.executescript(step)
            self._packed = packed_updates.PackedUpdates(self._db, self._note_damage)
            self.index = SearchIndex(self._db)
            self._db.execute(
                "INSERT OR IGNORE INTO marks VALUES ('log_id', ?)", [log_id or secrets.token_hex(8)]
            )
            self.log_id = self.label("log_id")
            for alarm in filter(None, map(self.alarm, self.index.unlisted())):
                self.index.add(self.newest_event(alarm), alarm.details)
            self.commit()
        except BaseException:
            self._db.close()
            raise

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

    def label(self, name: str) -> str:
        """A mark that holds text; empty until it is set."""
        return str(self.mark(name) or "")

    def set_mark(self, name: str, value: int | str) -> None:
        if value != self.mark(name):  # an idle service writes nothing
            self._db.execute("REPLACE INTO marks VALUES (?, ?)", [name, value])

    def fork(self) -> None:
        """Goes on under a new `log_id`, since the old one may have used the sequences and ids to come."""
        log_id = secrets.token_hex(8)
        self._db.execute("REPLACE INTO marks VALUES (?, ?)", [f"log/{self.log_id}", self.mark("sequence")])
        self.set_mark("log_id", log_id)
        self.commit()
        self.log_id = log_id

    def log(self) -> AlarmLog:
        newest = self.mark("sequence")
        earlier = self._db.execute("SELECT substr(name, 5), value FROM marks WHERE name GLOB 'log/*'")
        return AlarmLog(
            log_id=self.log_id,
            oldest_sequence=min(self.mark("pruned") + 1, newest),
            newest_sequence=newest,
            earlier_logs=dict(earlier),
        )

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
        self.index.add(event, alarm.details)
        return event

    def id_of(self, key: str) -> str | None:
        found: str | None = self._value("SELECT id FROM keys WHERE key = ?", key)
        return found

    def alarm(self, alarm_id: str) -> Alarm | None:
        stored = self._value("SELECT CAST(alarm AS BLOB) FROM alarms WHERE id = ?", alarm_id)
        try:
            return Alarm.model_validate_json(stored) if stored else None
        except ValidationError:
            self._note_damage(f"alarm {alarm_id}")
            return None

    def active_alarms(self) -> list[Alarm]:
        """One that cannot be read is left out. If its target is still there, it is raised anew."""
        rows = self._db.execute("SELECT id FROM alarms WHERE active = 1 ORDER BY raised_sequence")
        alarms = {alarm_id: self.alarm(alarm_id) for (alarm_id,) in rows.fetchall()}
        for alarm_id in (alarm_id for alarm_id, alarm in alarms.items() if alarm is None):
            self._note_damage(f"alarm {alarm_id}")
        return [alarm for alarm in alarms.values() if alarm]

    def newest_event(self, alarm: Alarm) -> Event:
        stored = self._value("SELECT CAST(event AS BLOB) FROM alarms WHERE id = ?", alarm.id)
        return self._event(stored, f"alarm {alarm.id}") or alarm.event(
            "updated", self.mark("sequence"), self.mark(f"sequence/{alarm.sensor}"), self.log_id
        )

    def events(self, after: int, limit: int, sensor: str | None = None) -> list[Event]:
        only = "AND sensor = :sensor" if sensor else ""
        rows = self._db.execute(
            f"SELECT sequence, CAST(event AS BLOB) FROM events WHERE sequence > :after {only} ORDER BY 1",
            {"after": after, "sensor": sensor},
        )
        with closing(rows), closing(self._packed.after(max(after, self.mark("pruned")), sensor)) as packed:
            return self._event_page(heapq.merge(rows, packed, key=itemgetter(0)), limit)

    def alarms(self, limit: int, search: AlarmSearch | None = None, before: int | None = None) -> list[Event]:
        """Each alarm's newest event, the last raised first."""
        return self._alarm_page(self.index.find(search or AlarmSearch(), before), limit)

    def last_cleared(self, limit: int) -> list[Event]:
        return self._alarm_page(self.index.last_cleared(), limit)

    def sensors(self) -> list[str]:
        """Every sensor that has had an alarm."""
        rows = self._db.execute("SELECT substr(name, 8) FROM marks WHERE name GLOB 'alarms/*'")
        return [sensor for (sensor,) in rows]

    def owe(self, event: Event) -> None:
        self._db.execute("REPLACE INTO outbox VALUES (?, ?)", [event["sequence"], orjson.dumps(event)])

    def owed(self, after: int, limit: int) -> list[Event]:
        query = "SELECT sequence, CAST(event AS BLOB) FROM outbox WHERE sequence > ? ORDER BY 1"
        with closing(self._db.execute(query, [after])) as rows:
            return self._event_page(rows, limit)

    def settle(self, up_to_sequence: int) -> None:
        self._db.execute("DELETE FROM outbox WHERE sequence <= ?", [up_to_sequence])

    def grow_older(self, by_s: float) -> None:
        """Notes that all that is stored so far was there at the new running time."""
        running_ms = self.mark("running_ms") + round(1000 * by_s)
        self.set_mark("running_ms", running_ms)
        self._db.execute("INSERT OR IGNORE INTO ages VALUES (?, ?)", [self.mark("sequence"), running_ms])

    def newest_older_than(self, age_s: float) -> int:
        then_ms = self.mark("running_ms") - 1000 * age_s
        sequence: int = self._value("SELECT max(sequence) FROM ages WHERE running_ms <= ?", then_ms) or 0
        self._db.execute("DELETE FROM ages WHERE sequence < ?", [sequence])
        return sequence

    def pack(self, up_to_sequence: int) -> None:
        """Compresses one span of `updated` events, if enough have gathered. Others keep their own rows."""
        start = max(self.mark("packed"), self.mark("pruned"))
        if up_to_sequence - start < _SPAN[0]:
            return
        active = self._value("SELECT count(*) FROM alarms WHERE active = 1")
        end = min(up_to_sequence, start + _SPAN[1])
        if end - start < min(active * _SPAN_FOR_EACH_ALARM, _SPAN[1]):
            return
        query = "SELECT sequence, CAST(event AS BLOB) FROM events WHERE sequence > ? AND sequence <= ?"
        events = filter(None, starmap(self._numbered_event, self._db.execute(query, [start, end])))
        updates = [event for event in events if event["event"] == "updated"]
        self._packed.add(end, updates)
        self._db.executemany("DELETE FROM events WHERE sequence = ?", ([one["sequence"]] for one in updates))
        self.set_mark("packed", end)

    def prune(self, expired: float, up_to_sequence: int, quota_bytes: float) -> None:
        """Forgets some of the events up to the sequence `expired`, and the alarms that they ended.

        It leaves no hole, and spares what follows `up_to_sequence`. Past the quota, events go early,
        but alarms stay.
        """
        pages = self._value("PRAGMA page_count") - self._value("PRAGMA freelist_count")
        over_quota = pages * self._value("PRAGMA page_size") > quota_bytes
        start = self.mark("pruned")
        pruned = min(
            up_to_sequence, start + _PRUNED_AT_ONCE, self.mark("sequence") if over_quota else expired
        )
        if pruned > start:
            self._db.execute("DELETE FROM events WHERE sequence <= ?", [pruned])
            self._packed.forget(int(pruned))
            self.set_mark("pruned", int(pruned))
        self._db.execute(
            "DELETE FROM alarms WHERE raised_sequence <= :expired AND +active = 0 AND iif("
            " json_valid(CAST(event AS TEXT)), json_extract(CAST(event AS TEXT), '$.sequence'), 0"
            ") <= :expired",
            {"expired": min(expired, self.mark("pruned"))},
        )

    def _event_page(self, rows: Iterable[tuple[int, bytes]], limit: int) -> list[Event]:
        return [event for _, event in _page(rows, limit, self._numbered_event)]

    def _alarm_page(self, found: sqlite3.Cursor, limit: int) -> list[Event]:
        query = "SELECT CAST(event AS BLOB) FROM alarms WHERE raised_sequence = ?"
        with closing(found):
            rows = ((at, self._value(query, at)) for (at,) in found)
            return [event | {"raised_sequence": at} for at, event in _page(rows, limit, self._listed_alarm)]

    def _numbered_event(self, sequence: int, text: bytes | None) -> Event | None:
        event = self._event(text, f"event {sequence}")
        if event and event["sequence"] != sequence:
            self._note_damage(f"event {sequence}")
            return None
        return event

    def _listed_alarm(self, raised_sequence: int, text: bytes | None) -> Event | None:
        event = self._event(text, f"the alarm raised by event {raised_sequence}")
        return None if event is None or (event["active"] and self.alarm(event["id"]) is None) else event

    def _event(self, text: bytes | None, name: str) -> Event | None:
        with suppress(orjson.JSONDecodeError):
            event = orjson.loads(text or b"")
            if isinstance(event, dict) and event.keys() >= _EVENT_KEYS:
                return event
        self._note_damage(name)
        return None

    def _note_damage(self, name: str) -> None:
        self.damaged.setdefault(name, time.monotonic())

    def _count(self, name: str) -> int:
        value = self.mark(name) + 1
        self.set_mark(name, value)
        return value

    def _value(self, query: str, *parameters: object) -> Any:
        row = self._db.execute(query, parameters).fetchone()
        return row[0] if row else None


def _page(
    rows: Iterable[tuple[int, bytes]], limit: int, read: Callable[[int, bytes | None], Event | None]
) -> Iterator[tuple[int, Event]]:
    """Rows that cannot be read are passed over, so that only the end of the history gives an empty page."""
    size = 0
    for sequence, text in rows:
        if (event := read(sequence, text)) is None:
            continue
        yield sequence, event
        size, limit = size + len(text), limit - 1
        if size > _PAGE_BYTES or limit <= 0:
            return
