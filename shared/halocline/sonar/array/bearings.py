"""From beams to the bearings that operators are told, and back."""

import math

import numpy as np

from halocline.arrays import Floats, Mask
from halocline.sonar.array.layout import Layout


class Bearings:
    """Clockwise from north where a heading is given, and otherwise from the array's +y.

    A line array hears its two sides alike. `mirrored` means the side that its beams do not face.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        listed = list(layout.bearings_deg or ()) if layout.kind == "beams" else []
        self._unwrapped = np.unwrap(listed + listed[:1] * layout.circular, period=360)
        self.known = len(listed) > 1
        self.has_mirror = self.known and layout.line_axis_deg is not None

    def at(self, beam: float, mirrored: bool = False, heading_deg: float = 0.0) -> float | None:
        if not self._unwrapped.size or (mirrored and not self.has_mirror):
            return None
        return round((self._relative(beam, mirrored) + heading_deg) % 360, 2) % 360

    def rate_at(self, beam: float, beam_rate_per_s: float, mirrored: bool = False) -> float | None:
        """Degrees a second."""
        if not self.known:
            return None
        step = self._relative(beam + 0.5, mirrored) - self._relative(beam - 0.5, mirrored)
        return ((step + 180) % 360 - 180) * beam_rate_per_s

    def sd_at(self, beam: float, beam_sd: float) -> float | None:
        """Half of how far two deviations reach. Near a line's end that is further than its slope says."""
        if not self.known:
            return None
        if self._layout.circular:
            return min(beam_sd * 360 / self._layout.channels, 90.0)
        return max(abs(self._relative(beam + way * beam_sd) - self._relative(beam)) for way in (-2, 2)) / 2

    def turned(self, beam: float, mirrored: bool, turn_deg: float) -> tuple[float, bool]:
        """Where a source that stands still is heard after the array has turned clockwise."""
        if not (self.known and turn_deg):
            return beam, mirrored
        bearing_deg = self._relative(beam, mirrored) - turn_deg
        if self.has_mirror:
            off_broadside = math.radians(bearing_deg - self._unwrapped[0] - 90)
            return (self._layout.channels - 1) * (1 + math.sin(off_broadside)) / 2, math.cos(
                off_broadside
            ) < 0
        middle, way = self._unwrapped[[0, -1]].mean(), np.sign(self._unwrapped[-1] - self._unwrapped[0])
        near_deg = middle + (bearing_deg - middle + 180) % 360 - 180
        return float(np.interp(way * near_deg, way * self._unwrapped, self._beams())), False

    def sector(self, first_deg: float, last_deg: float, heading_deg: float = 0.0) -> Mask:
        """The beams that hear some bearing clockwise from the first to the last; none without bearings."""
        channels = self._layout.channels
        if not self._unwrapped.size:
            return np.zeros(channels, bool)
        width_deg = (last_deg - first_deg) % 360 or abs(last_deg - first_deg)
        half_step_deg = np.abs(np.gradient(self._unwrapped)[:channels]) / 2 if channels > 1 else 0
        looks = [self._unwrapped[:channels]]
        if self._layout.line_axis_deg is not None:
            looks.append(2 * self._layout.line_axis_deg - looks[0])
        past_first_deg = (np.array(looks) + heading_deg - first_deg + half_step_deg) % 360
        return np.asarray((past_first_deg <= width_deg + 2 * half_step_deg).any(axis=0))

    def _relative(self, beam: float, mirrored: bool = False) -> float:
        if self.has_mirror:
            off_broadside_deg = fan_deg(beam, self._layout.channels)
            return float(
                self._unwrapped[0] + 90 + (180 - off_broadside_deg if mirrored else off_broadside_deg)
            )
        beam = beam % self._layout.channels if self._layout.circular else beam
        return float(np.interp(beam, self._beams(), self._unwrapped))

    def _beams(self) -> Floats:
        return np.arange(len(self._unwrapped), dtype=float)


def fan_deg(beam: float, beams: int) -> float:
    """The angle from broadside of a line's beam. They are even in its sine."""
    return math.degrees(math.asin(min(max(2 * beam / (beams - 1) - 1, -1), 1)))
