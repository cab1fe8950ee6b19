"""What an alarm is about. Each kind of finding is a subclass that carries its own behaviour."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, ClassVar, Self, get_args

from pydantic import BeforeValidator, ConfigDict, Field, SerializeAsAny

from halocline.wire.message import Model

KIND_PATTERN = r"^[a-z][a-z0-9_]{0,63}$"
EVENT_KEYS = frozenset(
    {
        *("version", "id", "sequence", "sensor_sequence", "log_id", "event", "sensor", "source"),
        *("time", "raised_time", "logged_time", "state", "active", "stale", "acknowledged"),
        *("shelved_until", "notes", "reason", "offset_s", "has_evidence", "raised_sequence"),
    }
)
"""An event holds these beside the details' own keys, so no kind may use them."""
BEHAVIOUR = (
    *("separation", "linked", "covered", "is_worse_than", "clarity_db"),
    *("where", "what", "heard_span", "selection_hz"),
)
"""The methods that a kind may override."""


class Details(Model):
    """Subclass it with `kind: Literal["name"] = "name"` and the fields that the alarm is to carry.

    >>> from typing import Literal
    >>> class Splash(Details):
    ...     kind: Literal["splash"] = "splash"
    ...     height_m: float
    >>> details_of({"kind": "splash", "height_m": 2.5}).what()
    'height_m 2.5'
    """

    UPDATE_EVERY_S: ClassVar[float] = 4.0
    """The least time between two `updated` events."""
    STANDING: ClassVar[bool] = False
    """It can last for months, so it is `updated` only when its details change."""
    COLUMNS: ClassVar[tuple[str, ...] | None] = None
    """The keys that go into a CSV of alarms; None for all."""

    kind: str = Field(pattern=KIND_PATTERN)

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        for kind in get_args(cls.__annotations__.get("kind")):
            if taken := EVENT_KEYS & cls.model_fields.keys():
                raise TypeError(f"{cls.__name__} cannot have the field {min(taken)!r}, which every event has")
            if taken := frozenset(BEHAVIOUR) & cls.model_fields.keys():
                raise TypeError(f"{cls.__name__} cannot have the field {min(taken)!r}, which is a method")
            _KINDS.setdefault(kind, cls)

    def separation(self, other: Self) -> float:
        """At most 1 if `other`, found after a restart with no checkpoint, may be this same thing."""
        return math.inf

    def linked(self, alarm_id: Callable[[str, str], str | None]) -> Self:
        """With the ids of the alarms that it refers to. `alarm_id` takes a sensor and a finding's key."""
        return self

    def covered(self) -> Sequence[str]:
        """The ids of the alarms that it stands for. Acknowledging it acknowledges them."""
        return ()

    def is_worse_than(self, earlier: Self) -> bool:
        """If so it is `escalated`, and has to be acknowledged again."""
        return False

    def clarity_db(self) -> float:
        """A table with one row for each alarm shows its values from when this was highest."""
        return 0.0

    def where(self, last: Self, channel_name: str) -> str:
        """A few words on its place, from here to `last`. `channel_name` is what the feed's channels are."""
        return ""

    def what(self) -> str:
        """A few words on what was found."""
        values = self.model_dump(mode="json", exclude={"kind"}, exclude_none=True)
        return str(values.get("summary") or "; ".join(f"{key} {value}" for key, value in values.items()))

    def heard_span(self) -> tuple[float, float] | None:
        """Unix seconds at which it was first and last heard; None if the alarm's own times say that."""
        return None

    def selection_hz(self) -> tuple[float, float] | None:
        """The band of its box in a Raven table; None if it is no sound."""
        match getattr(self, "band_hz", None):
            case [int(low) | float(low), int(high) | float(high)]:
                return low, high
        return None


class OtherDetails(Details):
    """A kind that no installed stage declares. It keeps whatever keys it came with."""

    model_config = ConfigDict(extra="allow")


_KINDS: dict[str, type[Details]] = {}


def class_of(kind: object) -> type[Details]:
    return _KINDS.get(str(kind), OtherDetails)


def details_of(keys: Mapping[str, Any]) -> Details:
    """From a finding's keys, or from a whole event's."""
    own = {key: value for key, value in keys.items() if key not in EVENT_KEYS}
    return class_of(keys.get("kind")).model_validate(own)


def course(first: float, last: float) -> str:
    """
    >>> course(12.04, 12.0), course(12, 15.5)
    ('12.0', '12.0 to 15.5')
    """
    start, end = f"{first:z.1f}", f"{last:z.1f}"
    return start if start == end else f"{start} to {end}"


AnyDetails = Annotated[
    SerializeAsAny[Details],
    BeforeValidator(lambda given: details_of(given) if isinstance(given, Mapping) else given),
]
