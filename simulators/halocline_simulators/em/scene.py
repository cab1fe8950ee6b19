"""What an EM scene holds. Build one in Python, or read it from TOML with `load_scene`."""

import math
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    ValidationError,
    model_validator,
)

from halocline.em import PAPER_FREQUENCY_HZ, PAPER_RECEIVER_X_M, Body, Layer, Snapshot, forward
from halocline.em.scene import MAX_BODIES, require_apart, require_clear
from halocline.errors import InputError, first_problem
from halocline_simulators.scene_file import read_scene

PAPER_SCENE = Path(__file__).with_name("paper.toml")


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class MovingBody(_Table):
    """A body at time zero, and its steady velocity."""

    name: str = ""
    x_m: float
    depth_m: float
    width_m: PositiveFloat
    height_m: PositiveFloat
    resistivity_ohm_m: PositiveFloat
    x_speed_m_s: float = 0.0
    depth_speed_m_s: float = 0.0
    length_m: PositiveFloat | None = None
    y_m: float = 0.0
    y_speed_m_s: float = 0.0

    def after(self, travel_s: float) -> Body:
        x_m, depth_m = self.x_m + self.x_speed_m_s * travel_s, self.depth_m + self.depth_speed_m_s * travel_s
        y_m = self.y_m + self.y_speed_m_s * travel_s
        return Body(x_m, depth_m, self.width_m, self.height_m, self.resistivity_ohm_m, self.length_m, y_m)


class EmScene(_Table):
    """The bodies travel for `duration_s`, turn round over `turn_s`, travel back, turn again, and so on."""

    bodies: tuple[MovingBody, ...] = Field((), max_length=MAX_BODIES)
    sea_resistivity_ohm_m: PositiveFloat = 0.196
    layers: tuple[Layer, ...] = ()
    receiver_x_m: tuple[float, ...] = Field(PAPER_RECEIVER_X_M, min_length=1)
    receiver_y_m: tuple[float, ...] | None = None
    receiver_depth_m: tuple[float, ...] | float = 0.0
    frequency_hz: tuple[PositiveFloat, ...] = Field(PAPER_FREQUENCY_HZ, min_length=1)
    interval_s: float = Field(1.0, ge=0.001)
    duration_s: PositiveFloat = 160.0
    turn_s: NonNegativeFloat = 0.0
    noise: float = Field(0.001, ge=0, le=1)
    """The standard deviation of each part of ln Z."""
    gain_error: float = Field(0.0, ge=0, lt=1)
    """Each receiver's |Z| is off by a fixed share, drawn evenly from within this."""
    salinity_drift: float = Field(0.0, ge=0, lt=1)
    """The sea's resistivity swings by this share, as a sine of `salinity_period_s`."""
    salinity_period_s: PositiveFloat = 3600.0

    @property
    def passage_s(self) -> float:
        """The length of a recording that holds the snapshots at both ends of one passage."""
        return self.duration_s + self.interval_s

    def changed(self, **values: object) -> Self:
        try:
            return self.model_validate(dict(self) | values)
        except ValidationError as error:
            raise InputError(first_problem(error)) from error

    def bodies_at(self, time_s: float) -> tuple[Body, ...]:
        leg, into_s = divmod(time_s, self.duration_s + self.turn_s)
        turning_s = max(into_s - self.duration_s, 0.0)
        travel_s = into_s - (turning_s**2 / self.turn_s if turning_s else 0.0)
        return tuple(body.after(self.duration_s - travel_s if leg % 2 else travel_s) for body in self.bodies)

    def response(self, bodies: Sequence[Body], sea_resistivity_ohm_m: float) -> Snapshot:
        """What perfect receivers read."""
        return forward(
            bodies,
            sea_resistivity_ohm_m,
            layers=self.layers,
            receiver_x_m=self.receiver_x_m,
            receiver_y_m=self.receiver_y_m,
            receiver_depth_m=self.receiver_depth_m,
            frequency_hz=self.frequency_hz,
        )

    def sea_resistivity_at(self, time_s: float) -> float:
        swing = math.sin(2 * math.pi * time_s / self.salinity_period_s)
        return self.sea_resistivity_ohm_m * (1 + self.salinity_drift * swing)

    @model_validator(mode="after")
    def _stays_possible(self) -> Self:
        """A feed must not fail halfway. Gaps are piecewise linear in time, so a few moments decide."""
        levels_m = self.response([], self.sea_resistivity_ohm_m).receiver_depth_m
        first_s, last_s = -self.turn_s / 4, self.duration_s + self.turn_s / 4
        pairs = combinations(self.bodies, 2)
        closest_s = [moment_s for one, other in pairs for moment_s in _closest_moments_s(one, other)]
        for travel_s in [0.0, first_s, last_s, *(s for s in closest_s if first_s < s < last_s)]:
            try:
                require_apart([body.after(travel_s) for body in self.bodies])
            except InputError as error:
                raise ValueError(f"after {travel_s:g} s of travel, {error}") from error
        for body in self.bodies:
            require_clear(body.after(first_s), body.after(last_s), levels_m)
        return self


def _closest_moments_s(one: MovingBody, other: MovingBody) -> list[float]:
    """The middle of the time in which two bodies overlap along every axis that they move apart on."""
    spans_s = [
        sorted(((-reach_m - offset_m) / speed_m_s, (reach_m - offset_m) / speed_m_s))
        for offset_m, speed_m_s, reach_m in (
            (one.x_m - other.x_m, one.x_speed_m_s - other.x_speed_m_s, (one.width_m + other.width_m) / 2),
            (
                one.depth_m - other.depth_m,
                one.depth_speed_m_s - other.depth_speed_m_s,
                (one.height_m + other.height_m) / 2,
            ),
            (
                one.y_m - other.y_m,
                one.y_speed_m_s - other.y_speed_m_s if one.length_m and other.length_m else 0,
                ((one.length_m or 0) + (other.length_m or 0)) / 2,
            ),
        )
        if speed_m_s
    ]
    return [(max(span[0] for span in spans_s) + min(span[1] for span in spans_s)) / 2] if spans_s else []


def load_scene(path: Path | str | None = None) -> EmScene:
    """The paper's scene by default."""
    return read_scene(EmScene, Path(path or PAPER_SCENE))
