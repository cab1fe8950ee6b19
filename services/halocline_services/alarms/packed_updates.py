"""Older `updated` events, compressed. They are most of a history, and each is much like the one before.

A row holds one sensor's updates from a span of sequences, as a list of values for each key.
"""

import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from itertools import groupby
from operator import itemgetter

import orjson

from halocline.wire.alarm_events import Event

SCHEMA = """
CREATE TABLE IF NOT EXISTS packed_updates (span_end INTEGER, sensor TEXT, updates BLOB);
CREATE INDEX IF NOT EXISTS packed_by_span ON packed_updates (span_end);
CREATE INDEX IF NOT EXISTS packed_by_sensor ON packed_updates (sensor, span_end);
"""


class PackedUpdates:
    def __init__(self, db: sqlite3.Connection, note_damage: Callable[[str], None]) -> None:
        self._db = db
        self._note_damage = note_damage

    def add(self, span_end: int, updates: Iterable[Event]) -> None:
        """All that lie after the previous span, up to the sequence `span_end`."""
        rows: dict[str, dict[tuple[str, ...], list[Event]]] = defaultdict(lambda: defaultdict(list))
        for event in sorted(updates, key=itemgetter("id")):
            rows[event["sensor"]][tuple(event)].append(event)
        for sensor, by_keys in rows.items():
            tables = [
                dict(zip(keys, zip(*(event.values() for event in events), strict=True), strict=True))
                for keys, events in by_keys.items()
            ]
            packed = zlib.compress(orjson.dumps(tables))
            self._db.execute("INSERT INTO packed_updates VALUES (?, ?, ?)", [span_end, sensor, packed])

    def after(self, sequence: int, sensor: str | None) -> Generator[tuple[int, bytes], None, None]:
        """Each later event's sequence and JSON, in order."""
        only = "AND sensor = :sensor" if sensor else ""
        query = (
            "SELECT span_end, CAST(updates AS BLOB) FROM packed_updates"
            f" WHERE span_end > :after {only} ORDER BY 1"
        )
        with closing(self._db.execute(query, {"after": sequence, "sensor": sensor})) as rows:
            for span_end, span in groupby(rows, itemgetter(0)):
                events = [one for _, packed in span for one in self._unpacked(span_end, packed)]
                for at, keys, values in sorted(events, key=itemgetter(0)):
                    if at > sequence:
                        yield at, orjson.dumps(dict(zip(keys, values, strict=True)))

    def forget(self, up_to_sequence: int) -> None:
        self._db.execute("DELETE FROM packed_updates WHERE span_end <= ?", [up_to_sequence])

    def _unpacked(self, span_end: int, packed: bytes) -> list[tuple[int, Event, tuple[object, ...]]]:
        try:
            return [
                (sequence, table, values)
                for table in orjson.loads(zlib.decompress(packed))
                for sequence, values in zip(table["sequence"], zip(*table.values(), strict=True), strict=True)
            ]
        except (zlib.error, TypeError):  # zlib has a checksum
            self._note_damage(f"a sensor's updates before event {span_end + 1}")
            return []
