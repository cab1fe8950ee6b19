"""Where an array's hydrophones are, and what that shape can tell."""

import numpy as np
from numpy.typing import ArrayLike

from halocline.arrays import Floats
from halocline.errors import InputError

Positions = tuple[tuple[float, float, float], ...]
"""Metres, one (x, y, z) for each channel, with z up."""

THIN = 0.01  # of the array's length; a dimension thinner than this tells nothing in practice
MAX_TILT_DEG = 10.0  # a mooring in a current; beyond it a line's angles are no longer elevations
MIN_LENGTH_M = 1e-6


def as_positions(points_m: ArrayLike) -> Positions:
    """From (x, y, z) or from (x, y), which lie level."""
    given = np.asarray(points_m, float)
    points = np.zeros((len(given), 3))
    points[:, : given.shape[1]] = given
    return tuple((x, y, z) for x, y, z in points.tolist())


def towards(bearing_deg: ArrayLike, elevation_deg: ArrayLike = 0.0) -> Floats:
    """Unit vectors, (..., 3), for bearings clockwise from +y and elevations towards +z.

    >>> towards(90, 30).round(3).tolist()
    [0.866, 0.0, 0.5]
    """
    bearing, elevation = np.broadcast_arrays(np.radians(bearing_deg), np.radians(elevation_deg))
    level = np.cos(elevation)
    return np.stack([level * np.sin(bearing), level * np.cos(bearing), np.sin(elevation)], axis=-1)


class Geometry:
    def __init__(self, points_m: ArrayLike) -> None:
        positions_m = np.array(as_positions(points_m))
        self.centred_m: Floats = positions_m - positions_m.mean(axis=0)
        """(elements, 3), about their centroid."""
        self.axes, extents_m = _principal_axes(self.centred_m)
        """Unit vectors in rows, the array's longest direction first."""
        self.length_m = float(extents_m.max())
        if self.length_m < MIN_LENGTH_M:
            raise InputError("beamforming needs at least two hydrophones in different places")
        self.rank = int((extents_m > THIN * self.length_m).sum())
        """1 for a line, 2 for a plane and 3 for a volume."""

    @property
    def is_vertical_line(self) -> bool:
        """It tells elevation, and no bearing."""
        return self.rank == 1 and bool(abs(self.axes[0, 2]) >= np.cos(np.radians(MAX_TILT_DEG)))

    @property
    def is_level(self) -> bool:
        """It lies in a horizontal plane, and so hears above and below alike."""
        return bool(np.ptp(self.centred_m[:, 2]) <= THIN * self.length_m)

    @property
    def line_axis_deg(self) -> float | None:
        """The bearing, under 180°, along which an array lies that is a line when seen from above."""
        axes, (length_m, thickness_m) = _principal_axes(self.centred_m[:, :2])
        if self.is_vertical_line or thickness_m > THIN * length_m:
            return None
        return round(float(np.degrees(np.arctan2(*axes[0]))), 6) % 180


def _principal_axes(centred_m: Floats) -> tuple[Floats, Floats]:
    """The axes in rows, and the extent along each."""
    axes = np.linalg.eigh(centred_m.T @ centred_m)[1].T[::-1]
    return axes, np.ptp(centred_m @ axes.T, axis=0)
