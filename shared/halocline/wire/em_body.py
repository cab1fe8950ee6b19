"""What the locator says of submerged bodies."""

import math
import sys
from typing import Literal, Self

from halocline.wire.details import Details, course
from halocline.wire.message import Array, Picture


class EmBody(Details):
    """A submerged body."""

    UPDATE_EVERY_S = 1.0
    COLUMNS = ("x_m", "depth_m", "x_sd_m", "depth_sd_m", "contrast")

    kind: Literal["em_body"] = "em_body"
    x_m: float
    depth_m: float
    """Of the centre, below the sea surface."""
    x_sd_m: float
    depth_sd_m: float
    contrast: Literal["conductive", "resistive"]
    x_speed_m_s: float | None = None
    depth_speed_m_s: float | None = None

    def separation(self, other: Self) -> float:
        if other.contrast != self.contrast:
            return math.inf
        gate_m = 15 + 3 * math.hypot(self.x_sd_m, self.depth_sd_m, other.x_sd_m, other.depth_sd_m)
        return math.hypot(self.x_m - other.x_m, self.depth_m - other.depth_m) / gate_m

    def clarity_db(self) -> float:
        return -10 * math.log10(max(self.x_sd_m * self.depth_sd_m, sys.float_info.min))

    def where(self, last: Self, channel_name: str) -> str:
        return f"x {course(self.x_m, last.x_m)} m, depth {course(self.depth_m, last.depth_m)} m"

    def what(self) -> str:
        return f"{self.contrast}, at best ±{self.x_sd_m:.2g} m in x and ±{self.depth_sd_m:.2g} m in depth"


class TrackedBody(EmBody):
    name: str = ""
    """Stays with the body for as long as it is tracked."""
    x_depth_correlation: float
    track: Array
    """(n, 3): time, x_m and depth_m of its recent positions."""


class BodiesMap(Picture):
    """The locator's cross-section of the sea."""

    CHANNEL = "maps/bodies"

    state: Literal["locating", "unexplained", "refused"]
    reason: str | None
    """Why the model cannot explain the data, or why locating is refused."""
    bodies: list[TrackedBody]
    receiver_x_m: Array
    frequency_hz: Array
    residual: Array
    """(receivers, frequencies, 2): data minus model, in ln apparent resistivity and in degrees of phase."""
    sea_resistivity_ohm_m: float | None
    water_depth_m: float | None
    """Null if no seabed is seen."""
    seabed_resistivity_ohm_m: float | None
    noise: float | None
    """Standard deviation on each part of ln Z."""
