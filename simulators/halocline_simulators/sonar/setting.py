"""The setting of a scene of hydrophones: the array, its turns, the sea and the noise's directions."""

from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from halocline.arrays import Floats
from halocline.wire.feeds import MAX_CHANNELS
from halocline_simulators.sonar.part import Elevation, Fraction, Part, Timed

_EACH = Field(min_length=1, max_length=MAX_CHANNELS)


class Elements(Part):
    xy_m: Annotated[list[tuple[float, float]], _EACH] | None = None
    xyz_m: Annotated[list[tuple[float, float, float]], _EACH] | None = None
    """In place of `xy_m`, with z up. The array's +y points along the heading."""
    sound_speed_m_s: PositiveFloat = 1500.0
    surveyed: bool = True
    """If not, the frames leave the positions out."""
    position_m: tuple[float, float] = (0.0, 0.0)
    """Of the array's origin, east and north."""
    depth_m: NonNegativeFloat = 20.0
    """Of the array's origin."""
    position_error_m: NonNegativeFloat = 0.0
    """Standard deviation on each axis, between where the elements are and where the frames say."""
    phase_error_deg: float = Field(0.0, ge=0, le=90)
    """Standard deviation at a quarter of the sample rate. It is a delay, so it grows with frequency."""

    @property
    def nominal_m(self) -> Floats:
        """(elements, 3)."""
        return np.array(self.xyz_m or [(x, y, 0.0) for x, y in self.xy_m or ()])

    @model_validator(mode="after")
    def _has_positions(self) -> Self:
        if (self.xy_m is None) == (self.xyz_m is None):
            raise ValueError("give either xy_m or xyz_m")
        return self


class Turn(Timed):
    rate_deg_s: float
    """Clockwise."""

    def turned_deg(self, time_s: ArrayLike) -> Floats:
        turning_s: Floats = np.clip(np.asarray(time_s, float), self.start_s, self.end_s) - self.start_s
        return self.rate_deg_s * turning_s


class Sea(Part):
    """Water of one sound speed between a flat surface and a flat bottom."""

    depth_m: float = Field(50.0, gt=0, le=11_000)
    surface_reflection: float = Field(-0.9, ge=-1, le=1)
    bottom_reflection: float = Field(0.5, ge=-1, le=1)
    bounces: int = Field(1, ge=0, le=20)
    """The most that one path makes. Each adds two paths."""

    def images(self, source_depth_m: float) -> list[tuple[float, float]]:
        """The depth and strength of a source and of its mirror images, by which the boundaries reflect it."""
        images = [(source_depth_m, 1.0)]
        boundaries = [(0.0, self.surface_reflection), (self.depth_m, self.bottom_reflection)]
        for first in range(2):
            depth_m, strength = images[0]
            for bounce in range(self.bounces):
                mirror_m, reflection = boundaries[(first + bounce) % 2]
                depth_m, strength = 2 * mirror_m - depth_m, strength * reflection
                images.append((depth_m, strength))
        return [image for image in images if image[1]]


class NoiseLobe(Part):
    """Noise from around one direction, such as a shipping lane or the surface. It turns with the array."""

    share: Fraction
    """Of the noise's power."""
    bearing_deg: float = 0.0
    elevation_deg: Elevation = 0.0
    spread_deg: float = Field(30.0, ge=1, le=180)
    """The standard deviation of its von Mises–Fisher distribution."""
