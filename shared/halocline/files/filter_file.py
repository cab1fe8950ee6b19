"""An ICA filter on disk: one JSON object with a version."""

import hashlib
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, ValidationError, model_validator

from halocline.errors import InputError, first_problem

MAX_FILE_BYTES = 2**20  # twenty times the longest filter that is learned
MAX_TAP = 1e3


class FilterFile(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    version: Literal[1]
    sample_rate_hz: PositiveFloat
    lines_hz: tuple[float, ...] = ()
    taps: tuple[float, ...] = Field(repr=False)

    @model_validator(mode="after")
    def _check_taps(self) -> Self:
        if len(self.taps) % 2 == 0 or len(self.taps) > self.sample_rate_hz:
            raise ValueError("taps: there must be an odd number, and at most a second of them")
        if not 0 < max(map(abs, self.taps)) <= MAX_TAP:
            raise ValueError(f"taps: the largest must be above 0 and at most {MAX_TAP:g}")
        return self

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            if path.stat().st_size > MAX_FILE_BYTES:
                raise InputError(f"{path} is not a filter from fit-filter: it is over {MAX_FILE_BYTES} bytes")
            return cls.model_validate_json(path.read_text(encoding="utf-8-sig", errors="replace"))
        except OSError as error:
            raise InputError(f"cannot read the filter {path}: {error.strerror}") from error
        except ValidationError as error:
            raise InputError(f"{path} is not a filter from fit-filter: {first_problem(error)}") from error

    def write(self, path: Path) -> None:
        try:
            path.write_text(self.model_dump_json() + "\n", encoding="utf-8")
        except OSError as error:
            raise InputError(f"cannot write the filter {path}: {error.strerror}") from error
