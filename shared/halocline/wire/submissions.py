"""A detection that another program submits, as JSON, to become an alarm."""

from typing import Annotated, Any, Self

import orjson
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from halocline.errors import InputError, first_problem
from halocline.wire.details import EVENT_KEYS, KIND_PATTERN, Details, details_of
from halocline.wire.feeds import MAX_TIME
from halocline.wire.topics import Source

MAX_BYTES = 16_384  # every event of the alarm repeats them
MAX_HOLD_S = 86_400
DEFAULT_HOLD_S = 60.0

_Scalar = bool | Annotated[int, Field(ge=-(2**63), lt=2**63)] | float | str | None


class Submission(BaseModel):
    """Raises an alarm of this kind, or updates the active one with the same kind and key."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, use_attribute_docstrings=True)

    kind: str = Field(pattern=KIND_PATTERN)
    key: str = Field("", max_length=128)
    """Tells apart several things of one kind at one sensor."""
    time: float | None = Field(None, ge=0, le=MAX_TIME)
    """Unix seconds at which it began; by default, now."""
    hold_s: float = Field(DEFAULT_HOLD_S, ge=0, le=MAX_HOLD_S)
    """The alarm clears when this passes with no further submission. 0 clears an active one at once."""
    source: Source = "live"
    details: dict[Annotated[str, Field(pattern=KIND_PATTERN)], _Scalar | list[_Scalar]] = {}
    """They become keys of the alarm. `summary` is shown as its headline."""

    @model_validator(mode="after")
    def _check_details(self) -> Self:
        if taken := (EVENT_KEYS | {"kind"}) & self.details.keys():
            raise ValueError(f"details: every event has the key {min(taken)!r}; choose another")
        if self.kind == "service_fault":
            raise ValueError("kind: only Halocline reports on its services")
        if len(orjson.dumps(self.details)) > MAX_BYTES:
            raise ValueError(f"details: over the limit of {MAX_BYTES} bytes")
        try:
            found = self.found()
        except ValidationError as error:
            raise ValueError(f"details of a {self.kind}: {first_problem(error)}") from None
        if found.covered():  # or one sensor's login could hide the alarms of the others
            raise ValueError(f"details of a {self.kind}: a submission cannot stand for other alarms")
        return self

    def found(self) -> Details:
        keys: dict[str, Any] = {**self.details, "kind": self.kind}
        return details_of(keys)

    @classmethod
    def decode(cls, payload: bytes) -> Self:
        if len(payload) > 2 * MAX_BYTES:
            raise InputError(f"a message of {len(payload)} bytes is over the limit of {2 * MAX_BYTES}")
        try:
            return cls.model_validate_json(payload)
        except ValidationError as error:
            raise InputError(first_problem(error)) from None
