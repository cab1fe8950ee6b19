"""One alarm, and the events that describe it."""

from pydantic import BaseModel

from halocline.wire.alarm_events import AlarmState, Event, EventHeader, EventName, Note
from halocline.wire.details import AnyDetails
from halocline.wire.times import iso
from halocline.wire.topics import Source


class Alarm(BaseModel):
    """`…_time` is by the data's clock, `…_at` by the alarm service's."""

    id: str
    sensor: str
    service: str
    key: str
    """The finding that it now follows."""
    source: Source
    details: AnyDetails
    raised_time: float
    seen_time: float
    seen_at: float
    told_time: float = 0.0
    told_at: float = 0.0
    unfound_since_time: float | None = None
    """Its service, restarted without a checkpoint, has not found it again since then."""
    active: bool = True
    stale: bool = False
    acknowledged: bool = False
    shelved_until_at: float | None = None
    notes: list[Note] = []
    reason: str | None = None

    @property
    def state(self) -> AlarmState:
        if not self.active:
            return "normal" if self.acknowledged else "returned_unacknowledged"
        if self.shelved_until_at is not None:
            return "shelved"
        return "acknowledged" if self.acknowledged else "unacknowledged"

    def event(self, name: EventName, sequence: int, sensor_sequence: int, log_id: str) -> Event:
        header = EventHeader(
            id=self.id,
            sequence=sequence,
            sensor_sequence=sensor_sequence,
            log_id=log_id,
            event=name,
            sensor=self.sensor,
            source=self.source,
            time=iso(self.told_time),
            raised_time=iso(self.raised_time),
            logged_time=iso(self.told_at),
            state=self.state,
            active=self.active,
            stale=self.stale,
            acknowledged=self.acknowledged,
            shelved_until=None if self.shelved_until_at is None else iso(self.shelved_until_at),
            notes=self.notes,
            reason=self.reason,
        )
        return header.model_dump(mode="json") | self.details.model_dump(mode="json")
