"""The events on `halocline/alarms/<sensor>`. In Python an event is the plain dict that its JSON gives."""

from typing import Any, Literal

from halocline.wire.message import Message, Model
from halocline.wire.topics import Source

Event = dict[str, Any]
EventName = Literal[
    "raised", "updated", "escalated", "stale", "cleared", "acknowledged", "shelved", "unshelved", "noted"
]
AlarmState = Literal["unacknowledged", "acknowledged", "shelved", "returned_unacknowledged", "normal"]


class Note(Model):
    time: str
    text: str


class EventHeader(Model):
    """Every event carries the alarm's whole state, so the newest event of an id is that alarm."""

    version: Literal[1] = 1
    id: str
    """The same for the life of one alarm."""
    sequence: int
    """Rises by one with every event, across restarts."""
    sensor_sequence: int
    """Rises by one with every event of this sensor."""
    log_id: str
    """Changes only if the history is wiped, or restored from a copy."""
    event: EventName
    sensor: str
    source: Source
    time: str
    """ISO 8601 UTC, the data's time when this was decided."""
    raised_time: str
    logged_time: str
    """When it was stored, by the alarm service's clock."""
    state: AlarmState
    """After ISA-18.2."""
    active: bool
    stale: bool
    """No data has confirmed or denied it of late."""
    acknowledged: bool
    shelved_until: str | None
    notes: list[Note]
    reason: str | None
    """Why it went stale or was cleared."""


class AlarmLog(Model):
    """The extent of the history."""

    log_id: str
    oldest_sequence: int
    newest_sequence: int
    earlier_logs: dict[str, int] = {}
    """After a restore: each `log_id` that this history had before, and the last sequence kept from it."""

    def resume(self, log_id: str | None, sequence: int) -> tuple[int, str | None]:
        """The sequence after which a reader that has come this far goes on, and why, if that is earlier."""
        if log_id in self.earlier_logs:
            kept = self.earlier_logs[log_id]
            if sequence > kept:
                return kept, f"the alarm history was restored from a backup: going on after event {kept}"
        elif log_id not in (None, self.log_id) or sequence > self.newest_sequence:
            return 0, "the alarm history was wiped: going on from the start of the new one"
        return sequence, None


class ActiveAlarms(Message):
    """One sensor's active alarms, each as its newest event."""

    CHANNEL = "alarms"
    RETAINED = True

    alarms: list[Event]
