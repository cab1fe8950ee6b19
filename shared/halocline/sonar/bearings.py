"""From beams to the bearings that operators are told, and from their sectors back to beams."""

import numpy as np

from halocline.arrays import Mask
from halocline.sonar.array.layout import Layout


class Bearings:
    """Clockwise from north where a heading is given, and otherwise from the array's +y."""

    def __init__(self, layout: Layout, heading_deg: float | None) -> None:
        self._layout, self._heading_deg = layout, heading_deg or 0.0
        known = list(layout.bearings_deg or ()) if layout.kind == "beams" else []
        self._unwrapped = np.unwrap(known + known[:1] * layout.circular, period=360)

    def at(self, beam: float) -> float | None:
        if not self._unwrapped.size:
            return None
        return self._reported(float(np.interp(beam, np.arange(len(self._unwrapped)), self._unwrapped)))

    def mirror_at(self, beam: float) -> float | None:
        """The other bearing that a line array would hear the same."""
        bearing_deg, axis_deg = self.at(beam), self._layout.line_axis_deg
        if bearing_deg is None or axis_deg is None:
            return None
        return self._reported(2 * axis_deg - (bearing_deg - self._heading_deg))

    def rate_at(self, beam: float, beam_rate_per_s: float | None) -> float | None:
        """Degrees a second, relative to the array."""
        if self._unwrapped.size < 2 or beam_rate_per_s is None:
            return None
        steps = np.diff(self._unwrapped)
        return float(steps[min(int(beam), len(steps) - 1)] * beam_rate_per_s)

    def sector(self, first_deg: float, last_deg: float) -> Mask:
        """The beams that hear some bearing clockwise from the first to the last; none without bearings."""
        channels = self._layout.channels
        if not self._unwrapped.size:
            return np.zeros(channels, bool)
        width_deg = (last_deg - first_deg) % 360 or abs(last_deg - first_deg)
        half_step_deg = np.abs(np.gradient(self._unwrapped)[:channels]) / 2 if channels > 1 else 0
        looks = [self._unwrapped[:channels]]
        if self._layout.line_axis_deg is not None:
            looks.append(2 * self._layout.line_axis_deg - looks[0])
        past_first_deg = (np.array(looks) + self._heading_deg - first_deg + half_step_deg) % 360
        return np.asarray((past_first_deg <= width_deg + 2 * half_step_deg).any(axis=0))

    def _reported(self, relative_deg: float) -> float:
        return round((relative_deg + self._heading_deg) % 360, 2) % 360
