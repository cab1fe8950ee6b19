"""One alarm, and the events that describe it."""

from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from halocline.wire.alarm_events import AlarmState, Event, EventHeader, EventName, Note
from halocline.wire.details import AnyDetails, OtherDetails, class_of, details_of
from halocline.wire.times import iso
from halocline.wire.topics import Source

ROUNDING_S = 1e-3


class Alarm(BaseModel):
    """`…_time` is by the data's clock, `…_at` by the alarm service's."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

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
    data_time: float | None = None
    """The newest time that its findings gave. `seen_time` differs from it after that clock went back."""
    age_s: float = 0.0
    """No more than has really passed since it was raised, whatever the data's clock did."""
    told_time: float = 0.0
    told_at: float = 0.0
    untold: bool = False
    """It has news that no event has carried yet."""
    unfound_since_time: float | None = None
    """Its service, restarted without a checkpoint, has not found it again since then."""
    active: bool = True
    stale: bool = False
    acknowledged: bool = False
    shelved_until_at: float | None = None
    notes: list[Note] = []
    reason: str | None = None
    command_keys: list[str] = []
    """The idempotency keys of its last commands."""
    hold_left_s: float = 0.0
    """For how much longer a submission holds it."""

    @field_validator("details", mode="before")
    @classmethod
    def _outlive_changes_of_its_kind(cls, stored: Any) -> Any:
        """A plug-in's next version may have other keys."""
        if not isinstance(stored, dict) or class_of(stored.get("kind")).__module__.startswith("halocline."):
            return stored
        try:
            return details_of(stored)
        except ValidationError:
            return OtherDetails.model_validate(stored)

    @property
    def state(self) -> AlarmState:
        if not self.active:
            return "normal" if self.acknowledged else "returned_unacknowledged"
        if self.shelved_until_at is not None:
            return "shelved"
        return "acknowledged" if self.acknowledged else "unacknowledged"

    def see(self, time: float, now: float) -> None:
        """Follows the data's clock, unless that would make the alarm younger than it is."""
        passed_s = time - (self.seen_time if self.data_time is None else self.data_time)
        self.age_s += max(min(passed_s, now - self.seen_at), 0.0)
        earliest = self.raised_time + self.age_s
        self.data_time, self.seen_at = time, now
        self.seen_time = time if time >= max(earliest - ROUNDING_S, self.raised_time) else earliest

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
