"""What the tables of a scene have in common."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    ValidationInfo,
)


def _beside_the_scene(path: Path, info: ValidationInfo) -> Path:
    path = Path((info.context or {}).get("folder", "")) / path
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    return path


def _rising(band_hz: tuple[float, float]) -> tuple[float, float]:
    if band_hz[0] >= band_hz[1]:
        raise ValueError("a band is [lowest, highest]")
    return band_hz


ClipPath = Annotated[Path, AfterValidator(_beside_the_scene)]
Band = Annotated[tuple[NonNegativeFloat, PositiveFloat], AfterValidator(_rising)]
Decibels = Annotated[float, Field(ge=-120, le=120)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Elevation = Annotated[float, Field(ge=-90, le=90)]


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Timed(Part):
    start_s: NonNegativeFloat = 0.0
    end_s: PositiveFloat | None = None

    def present(self, time_s: ArrayLike) -> Any:
        return np.greater_equal(time_s, self.start_s) & np.less(time_s, self.end_s or np.inf)
