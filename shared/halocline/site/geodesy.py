"""Between latitude and longitude on WGS 84, and a site's own plane."""

import math
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike
from pyproj import Geod

from halocline.arrays import Floats

Degrees = TypeVar("Degrees", float, Floats)
KNOT_M_S = 1852 / 3600
_WGS84 = Geod(ellps="WGS84")


class SitePlane:
    """Azimuthal equidistant: within 50 km of the origin, distances hold to one part in 100,000.

    >>> plane = SitePlane(60, 5)
    >>> plane.to_metres(60.01, 5).round().tolist()
    [0.0, 1114.0]
    """

    def __init__(self, latitude_deg: float, longitude_deg: float) -> None:
        self.origin = latitude_deg, longitude_deg

    def to_metres(self, latitude_deg: ArrayLike, longitude_deg: ArrayLike) -> Floats:
        """(..., 2): east and north."""
        return self.with_north(latitude_deg, longitude_deg)[0]

    def with_north(self, latitude_deg: ArrayLike, longitude_deg: ArrayLike) -> tuple[Floats, Floats]:
        """Positions, and what to add there to a true bearing, in radians, since meridians converge."""
        latitudes, longitudes = np.asarray(latitude_deg, float), np.asarray(longitude_deg, float)
        out_deg, back_deg, distance_m = _WGS84.inv(
            *self._origins(latitudes.size), longitudes.ravel(), latitudes.ravel()
        )
        out = np.radians(out_deg)
        metres = np.stack([distance_m * np.sin(out), distance_m * np.cos(out)], axis=-1)
        north = wrapped(out - np.radians(back_deg) - math.pi)
        return metres.reshape(*latitudes.shape, 2), north.reshape(latitudes.shape)

    def to_degrees(self, position_m: ArrayLike) -> Floats:
        """(..., 2): latitude and longitude."""
        east, north = np.reshape(position_m, (-1, 2)).astype(float).T
        longitudes, latitudes, _ = _WGS84.fwd(
            *self._origins(len(east)), np.degrees(np.arctan2(east, north)), np.hypot(east, north)
        )
        return np.stack([latitudes, longitudes], axis=-1).reshape(np.shape(position_m))

    def convergence_deg(self, latitude_deg: Degrees, longitude_deg: Degrees) -> Degrees:
        """What to add there to a direction on the plane to make it true, to a thousandth of a degree."""
        east_deg = (longitude_deg - self.origin[1] + 180) % 360 - 180
        return east_deg * np.sin(np.radians(latitude_deg + self.origin[0]) / 2)  # type: ignore[no-any-return]

    def _origins(self, count: int) -> tuple[Floats, Floats]:
        return np.full(count, float(self.origin[1])), np.full(count, float(self.origin[0]))


def wrapped(angle: Floats) -> Floats:
    """Radians from −π to π."""
    return (angle + math.pi) % math.tau - math.pi


def error_ellipse(covariance: Floats) -> tuple[float, float, float]:
    """The half axes that hold 95%, and the long one's direction in degrees.

    >>> [round(value) for value in error_ellipse(np.diag([100.0, 4.0]))]
    [24, 5, 90]
    """
    (east, both), (_, north) = covariance[:2, :2].tolist()
    mean, spread = (east + north) / 2, math.hypot((north - east) / 2, both)
    scale = -2 * math.log(0.05)
    direction_deg = math.degrees(math.atan2(2 * both, north - east) / 2) % 180
    return math.sqrt(scale * (mean + spread)), math.sqrt(scale * max(mean - spread, 0)), direction_deg
