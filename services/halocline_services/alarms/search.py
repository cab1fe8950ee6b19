"""Finds alarms in the history. Its table is narrow enough to scan, and is filled anew if it is missing."""

import logging
import re
import sqlite3
from datetime import datetime
from typing import Any

from halocline.wire.alarm_events import Event
from halocline.wire.alarm_search import AlarmSearch
from halocline.wire.details import Details

log = logging.getLogger(__name__)

TONAL_WITHIN_HZ = 0.5  # lists show tonals to the hertz
_UNSEEN = "NOT active AND NOT acknowledged AND kind NOT IN ('sensor_fault', 'service_fault')"
# One vessel is one item: while its track waits for the operator, its contacts do not.
_MISSED = f"""{_UNSEEN} AND NOT EXISTS (
    SELECT 1 FROM covers JOIN search AS leads ON leads.raised_sequence = lead
    WHERE member = search.raised_sequence AND NOT leads.acknowledged
)"""
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS search (
    raised_sequence INTEGER PRIMARY KEY REFERENCES alarms ON DELETE CASCADE,
    sensor TEXT, kind TEXT, active INTEGER, acknowledged INTEGER, shelved INTEGER, cleared_sequence INTEGER,
    raised_s REAL, last_s REAL, sound_class TEXT, name TEXT, tonals TEXT, notes TEXT, words TEXT,
    clearest_db REAL, clearest_tonals TEXT
);
CREATE INDEX IF NOT EXISTS search_by_clearing ON search (cleared_sequence) WHERE NOT active;
CREATE INDEX IF NOT EXISTS search_missed ON search (raised_sequence) WHERE {_UNSEEN};
CREATE TABLE IF NOT EXISTS covers (
    member INTEGER REFERENCES alarms ON DELETE CASCADE, lead INTEGER, PRIMARY KEY (member, lead)
) WITHOUT ROWID;
"""
_STATES = {
    "active": "active",
    "unacknowledged": "NOT acknowledged",
    "shelved": "shelved",
    "past": "NOT active",
    "missed": _MISSED,
}
_FREQUENCY = re.compile(r"(\d{1,6}(?:[.,]\d+)?) ?(?:hz)?")


class SearchIndex:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        db.executescript(_SCHEMA)
        self.kinds = {kind for (kind,) in db.execute("SELECT DISTINCT kind FROM alarms")}

    def unlisted(self) -> list[str]:
        """The ids of the alarms that it does not hold yet."""
        query = "SELECT id FROM alarms WHERE raised_sequence NOT IN (SELECT raised_sequence FROM search)"
        return [alarm_id for (alarm_id,) in self._db.execute(query)]

    def add(self, event: Event, details: Details) -> None:
        """Takes an alarm's newest event. Its row in `alarms` must exist."""
        self.kinds.add(event["kind"])
        found = getattr(details, "tonals_hz", None)
        tonals = _tonals_text(found if isinstance(found, list) else [])
        clearest_db, clearest_tonals = self._clearest(event, tonals)
        number = event["id"].split("-")[-2:][0]
        words = [
            event["id"],
            f"{event['kind'].replace('_', ' ')} {number}",
            event["raised_time"][:19].replace("T", " "),
            *_described(details),
            event.get("fault"),
        ]
        row = {
            **{key: event[key] for key in ("id", "sensor", "kind", "active", "acknowledged")},
            "shelved": event["shelved_until"] is not None,
            "cleared_sequence": None if event["active"] else event["sequence"],
            "raised_s": datetime.fromisoformat(event["raised_time"]).timestamp(),
            "last_s": datetime.fromisoformat(event["time"]).timestamp(),
            "sound_class": _folded(event.get("sound_class")),
            "name": _folded(event.get("name")),
            "tonals": f"[{','.join({tonals, clearest_tonals} - {''})}]",
            "clearest_db": clearest_db,
            "clearest_tonals": clearest_tonals,
            "notes": _folded("\n".join(note["text"] for note in event["notes"])),
            "words": "\n".join(map(_folded, words)).replace("_", " "),
        }
        self._db.execute(
            "REPLACE INTO search SELECT raised_sequence, :sensor, :kind, :active, :acknowledged, :shelved,"
            " coalesce(cleared_sequence, :cleared_sequence), :raised_s, :last_s, :sound_class, :name,"
            " :tonals, :notes, :words, :clearest_db, :clearest_tonals"
            " FROM alarms LEFT JOIN search USING (raised_sequence) WHERE id = :id",
            row,
        )
        self._db.executemany(
            "INSERT OR IGNORE INTO covers SELECT member.raised_sequence, lead.raised_sequence"
            " FROM alarms AS member, alarms AS lead WHERE member.id = ? AND lead.id = ?",
            [(member, event["id"]) for member in details.covered()],
        )

    def find(self, search: AlarmSearch, before: int | None) -> sqlite3.Cursor:
        """The `raised_sequence` of each alarm that matches, the last raised first."""
        tests: dict[str, Any] = {
            "raised_sequence < ?": before,
            "sensor = ?": search.sensor,
            "kind = ?": search.kind,
            "(active OR last_s >= ?)": search.since and search.since.timestamp(),
            "raised_s <= ?": search.until and search.until.timestamp(),
            "sound_class = ?": search.sound_class and _folded(search.sound_class),
            "instr(name, ?)": search.name and _folded(search.name),
            "instr(notes, ?)": search.note and _folded(search.note),
        }
        given = {test: [value] for test, value in tests.items() if value is not None}
        if search.state:
            given[_STATES[search.state]] = []
        if search.frequency_hz is not None:
            given[_has_tonal(search.frequency_hz)] = []
        if phrase := _folded(" ".join((search.find or "").split())):
            frequency = _FREQUENCY.fullmatch(phrase)
            tonal = _has_tonal(float(frequency[1].replace(",", "."))) if frequency else "0"
            given[f"(instr(words, ?) OR instr(notes, ?) OR {tonal})"] = [phrase.replace("_", " "), phrase]
        return self._db.execute(
            f"SELECT raised_sequence FROM search WHERE {' AND '.join(given) or 1} ORDER BY 1 DESC",
            [value for values in given.values() for value in values],
        )

    def last_cleared(self) -> sqlite3.Cursor:
        """The `raised_sequence` of each past alarm, the last cleared first."""
        return self._db.execute(
            "SELECT raised_sequence FROM search WHERE NOT active ORDER BY cleared_sequence DESC"
        )

    def missed(self) -> int:
        count: int = self._db.execute(f"SELECT count(*) FROM search WHERE {_MISSED}").fetchone()[0]
        return count

    def _clearest(self, event: Event, tonals: str) -> tuple[float | None, str]:
        """A vessel loses its tonals as it fades, so those of its clearest moment are searched too."""
        query = (
            "SELECT clearest_db, clearest_tonals FROM alarms JOIN search USING (raised_sequence) WHERE id = ?"
        )
        before_db, before = self._db.execute(query, [event["id"]]).fetchone() or (None, "")
        snr_db = event.get("snr_db")
        if tonals and isinstance(snr_db, int | float) and (before_db is None or snr_db >= before_db):
            return snr_db, tonals
        return before_db, before


def _described(details: Details) -> list[str]:
    """An alarm that cannot be described must still be stored."""
    try:
        return [details.where(details, "beam"), details.what()]
    except Exception:
        log.exception("cannot describe a %s for the search", details.kind)
        return []


def _folded(text: object) -> str:
    return text.casefold() if isinstance(text, str) else ""


def _tonals_text(tonals: list[object]) -> str:
    """The inside of a JSON list, in which each number follows a space."""
    return ",".join(f" {hz:.2f}" for hz in tonals if isinstance(hz, int | float) and 0 <= hz < 1e9)


def _has_tonal(hz: float) -> str:
    """Parsing JSON is slow, so the whole hertz are first sought as text."""
    low, high = hz - TONAL_WITHIN_HZ, hz + TONAL_WITHIN_HZ
    return (
        f"((instr(tonals, ' {int(low)}.') OR instr(tonals, ' {int(high)}.'))"
        f" AND EXISTS (SELECT 1 FROM json_each(tonals) WHERE value BETWEEN {low:f} AND {high:f}))"
    )
