"""How the detector counts directions.

A position is a vector in beams. Its first part is the fractional beam. An array that is not a line adds
the elevation, in steps of `ELEVATION_STEP_DEG`.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from halocline.arrays import Floats, Integers, Mask

ELEVATION_STEP_DEG = 360 / 64  # so that a step is the same angle on both axes
WIDEST_STEP = 3.0  # beams, between the directions of a patch
HIGHEST_ELEVATION = 89 / ELEVATION_STEP_DEG


@dataclass(frozen=True)
class BeamAxis:
    """Beams in a circle or in a sector."""

    count: int
    circular: bool

    def fold(self, beams: Integers) -> Integers:
        """Indices past the ends go round the circle, or stop at the edge of the sector."""
        return beams % self.count if self.circular else np.minimum(np.maximum(beams, 0), self.count - 1)

    def nearest(self, beam: float) -> int:
        return round(beam) % self.count if self.circular else min(max(round(beam), 0), self.count - 1)

    def around(self, beam: float) -> Integers:
        """The nearest beam and its two neighbours."""
        return np.array([self.nearest(beam + step) for step in (-1, 0, 1)])

    def within(self, beam: float, reach: float) -> Mask:
        return np.abs(self.offsets(np.arange(self.count), beam)) <= reach

    def offsets(self, beams: Floats | Integers | float, origin: float | Floats) -> Floats:
        """Signed, and the short way round."""
        offsets = np.asarray(beams - origin, float)
        return (offsets + self.count / 2) % self.count - self.count / 2 if self.circular else offsets

    def distance(self, beam: float, other: float) -> float:
        apart = abs(beam - other)
        return min(apart % self.count, -apart % self.count) if self.circular else apart

    def difference(self, positions: Floats, origin: Floats) -> Floats:
        difference = positions - origin
        difference[..., 0] = self.offsets(difference[..., 0], 0)
        return difference

    def confine(self, position: Floats | list[float]) -> Floats:
        beam = position[0] % self.count if self.circular else min(max(position[0], 0), self.count - 1)
        return np.array([beam, *(min(max(up, -HIGHEST_ELEVATION), HIGHEST_ELEVATION) for up in position[1:])])


@dataclass(frozen=True, eq=False)
class DirectionGrid:
    """The directions in which broadband sound is searched for: rows of elevation, columns of beam."""

    axis: BeamAxis
    per_beam: int = 1
    """Columns."""
    elevations: tuple[float, ...] | None = None

    @cached_property
    def columns(self) -> BeamAxis:
        count = self.axis.count * self.per_beam - (0 if self.axis.circular else self.per_beam - 1)
        return BeamAxis(count, self.axis.circular)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.elevations or [0]), self.columns.count

    @cached_property
    def positions(self) -> Floats:
        """(directions, 1 or 2), row after row."""
        beams = np.arange(self.columns.count) / self.per_beam
        if self.elevations is None:
            return beams[:, None]
        return np.stack(np.meshgrid(beams, self.elevations), axis=-1).reshape(-1, 2)

    @cached_property
    def beams(self) -> Integers:
        """The direction of each beam, on the horizon."""
        row = (self.elevations or (0,)).index(0)
        return row * self.columns.count + np.arange(self.axis.count) * self.per_beam

    def nearest(self, position: Floats) -> int:
        row = 0 if self.elevations is None else self._row(position[1])
        return row * self.columns.count + self.columns.nearest(position[0] * self.per_beam)

    def _row(self, elevation: float) -> int:
        """A level array hears above and below alike, and has rows only above."""
        rows = np.array(self.elevations)
        return int(np.abs(rows - (elevation if rows[0] < 0 else abs(elevation))).argmin())

    def local_maxima(self, values: Floats) -> Mask:
        ends = ["nearest", "wrap" if self.axis.circular else "nearest"]
        return np.asarray(values == ndimage.maximum_filter(values.reshape(self.shape), 3, mode=ends).ravel())

    def interpolate(self, values: Floats, positions: Floats) -> Floats:
        """From (…, directions) to (…, positions), along the row that is nearest to the first position."""
        first = self.nearest(positions[0]) // self.columns.count * self.columns.count
        below, share = np.divmod(positions[:, 0] * self.per_beam, 1)
        lower, upper = (
            values[..., first + self.columns.fold(below.astype(np.intp) + step)] for step in (0, 1)
        )
        return np.asarray(lower + (upper - lower) * share.astype(np.float32))


class Patch:
    """A few directions around one, in which a peak is looked for and then interpolated."""

    _STEPS = (np.arange(-2.0, 3)[:, None], np.mgrid[-1.0:2, -1.0:2].reshape(2, -1).T)

    def __init__(self, centre: Floats, spacing: Floats) -> None:
        self._spacing = spacing = np.minimum(spacing, WIDEST_STEP)
        self.offsets: Floats = self._STEPS[len(centre) - 1] * spacing
        self.positions: Floats = centre + self.offsets
        self.middle = len(self.offsets) // 2

    def peak(self, values: Floats) -> Floats:
        """The offset of the top of a parabola through the highest value and its neighbours on each axis."""
        best, dimensions = int(values.argmax()), len(self._spacing)
        side = round(len(values) ** (1 / dimensions))
        offset: Floats = self.offsets[best].copy()
        for axis in range(dimensions):
            stride = side ** (dimensions - 1 - axis)
            if 0 < best // stride % side < side - 1:
                offset[axis] += self._spacing[axis] * vertex(*values[best - stride :: stride][:3])
        return offset


def vertex(before: float, top: float, after: float) -> float:
    """Where a parabola through three even steps peaks, in steps from the middle one."""
    bend = 2 * top - before - after
    return min(max(0.5 * (after - before) / bend, -0.5), 0.5) if 0 < bend < np.inf else 0.0
