"""Questions about the alarm history as a whole."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field

from halocline.wire.details import KIND_PATTERN
from halocline.wire.topics import SENSOR_ID_PATTERN

Text = Annotated[str, Field(min_length=1, max_length=200)]
Moment = Annotated[datetime, AfterValidator(lambda time: time if time.tzinfo else time.replace(tzinfo=UTC))]


class AlarmSearch(BaseModel):
    """An alarm must match all that is given, as its newest event describes it. Letter case is ignored."""

    sensor: str | None = Field(None, pattern=f"^{SENSOR_ID_PATTERN}$")
    kind: str | None = Field(None, pattern=KIND_PATTERN)
    state: Literal["active", "unacknowledged", "shelved", "past", "missed"] | None = Field(
        None, description="`missed` is a target that came and went unacknowledged."
    )
    since: Moment | None = Field(None, description="It was active at this time or later. UTC by default.")
    until: Moment | None = Field(None, description="It had been raised by this time.")
    sound_class: Text | None = None
    name: Text | None = Field(None, description="Part of its name.")
    frequency_hz: float | None = Field(
        None, ge=0, le=1e6, description="It has a tonal within 0.5 Hz, or had one when it was clearest."
    )
    note: Text | None = Field(None, description="Part of a note.")
    find: Text | None = Field(
        None, description="Part of its id, time, place, description or notes; or a tonal, such as `517 Hz`."
    )
