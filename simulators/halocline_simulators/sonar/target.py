"""A target in a scene: what it radiates, and where it goes."""

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, NonNegativeFloat, PositiveFloat

from halocline.arrays import Floats
from halocline_simulators.sonar.part import Band, ClipPath, Decibels, Elevation, Fraction, Part, Timed

SHIP_BAND_HZ = (32.0, 1900.0)
MAX_SPEED_M_S = 50.0


class Tonal(Part):
    frequency_hz: PositiveFloat
    snr_db: Decibels
    """Tone power over the noise power in 1 Hz, on a beam's axis or on one element."""
    wander_hz: NonNegativeFloat = 0.0
    """Standard deviation. A target's lines wander together, as they follow one engine."""
    fade_db: float = Field(0.0, ge=0, le=20)
    """Standard deviation. Each line fades by itself, and keeps its mean power."""


class Broadband(Part):
    snr_db: Decibels
    """Over the noise in the band, whose colour it shares."""
    band_hz: Band = SHIP_BAND_HZ
    shaft_rate_hz: NonNegativeFloat = 0.0
    blades: int = Field(4, ge=1)
    shaft_modulation: Fraction = 0.15
    blade_modulation: Fraction = 0.3


class Recording(Part):
    path: ClipPath
    snr_db: Decibels
    """The whole clip's power over the noise's, in the band."""
    band_hz: Band = SHIP_BAND_HZ
    offset_s: NonNegativeFloat = 0.0
    """The place in the clip that plays at the target's start."""


class Target(Timed):
    """Placed as at `start_s`: among beams by `beam`, and among elements by `bearing_deg` or `position_m`.

    With `position_m` or `range_m` it is a point in the sea. Otherwise it is a plane wave.
    """

    name: str = "target"
    beam: float | None = None
    beam_rate_per_s: float = 0.0
    bearing_deg: float | None = None
    bearing_rate_deg_s: float = 0.0
    elevation_deg: Elevation = 0.0
    """Of a plane wave, above the horizontal."""
    range_m: PositiveFloat | None = None
    """Horizontal, along `bearing_deg`."""
    position_m: tuple[float, float] | None = None
    """East and north."""
    course_deg: float = 0.0
    speed_m_s: float = Field(0.0, ge=0, le=MAX_SPEED_M_S)
    depth_m: NonNegativeFloat = 3.0
    snr_range_m: PositiveFloat | None = None
    """SNRs hold at this range by the direct path alone. By default they hold as received at `snr_at_s`."""
    snr_at_s: NonNegativeFloat | None = None
    """By default, `start_s`."""
    turn_after_s: PositiveFloat | None = None
    """It retraces its path, to and fro, with legs this long."""
    tonals: list[Tonal] = []
    variation_time_s: PositiveFloat = 20.0
    """The correlation time of wander and fade."""
    broadband: Broadband | None = None
    recording: Recording | None = None

    @property
    def is_point(self) -> bool:
        return self.position_m is not None or self.range_m is not None

    def travel_s(self, time_s: ArrayLike) -> Floats:
        elapsed_s = np.asarray(time_s, dtype=float) - self.start_s
        return to_and_fro(elapsed_s, self.turn_after_s) if self.turn_after_s else elapsed_s


def to_and_fro(distance: Floats, leg: float) -> Floats:
    folded: Floats = leg - np.abs(distance % (2 * leg) - leg)
    return folded
