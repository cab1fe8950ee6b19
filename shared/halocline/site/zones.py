"""Zones of a site, and the rules that a vessel can break in them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import shapely

from halocline.arrays import Floats, Mask
from halocline.site.geodesy import KNOT_M_S, SitePlane

ZoneRule = Literal["entering", "dark", "speed", "loitering"]
LEFT_AFTER_S = 15.0  # so that a vessel on the boundary does not enter again and again
SPEEDING_S = 10.0  # so that the error of one speed breaks no rule


@dataclass(frozen=True)
class Zone:
    name: str
    geometry: dict[str, Any]
    """A GeoJSON Polygon or MultiPolygon."""
    entering: bool = False
    dark: bool = False
    max_speed_kn: float | None = None
    loiter_s: float | None = None


class Stay(NamedTuple):
    entered: float
    inside_time: float
    speeding_since: float | None = None
    has_sped: bool = False


class Areas:
    """GeoJSON polygons on the site's plane."""

    def __init__(self, geometries: Sequence[dict[str, Any]], plane: SitePlane) -> None:
        shapes = np.array([shapely.geometry.shape(geometry) for geometry in geometries], object)
        self._shapes = shapely.transform(shapes, lambda points: plane.to_metres(points[:, 1], points[:, 0]))
        shapely.prepare(self._shapes)

    def ranges_m(self) -> list[float]:
        """From the plane's origin to each."""
        return list(shapely.distance(self._shapes, shapely.Point(0, 0)))

    def hold(self, positions_m: Floats) -> Mask:
        """(positions, areas)."""
        return np.asarray(shapely.contains_xy(self._shapes, positions_m[:, :1], positions_m[:, 1:]))


def stay_on(stay: Stay | None, zone: Zone, time: float, *, inside: bool, speed_m_s: float) -> Stay | None:
    """A vessel's stay in a zone, one second later."""
    if not inside:
        return stay if stay and time - stay.inside_time <= LEFT_AFTER_S else None
    entered, _, speeding_since, has_sped = stay or Stay(time, time)
    if zone.max_speed_kn is None or speed_m_s <= zone.max_speed_kn * KNOT_M_S:
        return Stay(entered, time, None, has_sped)
    speeding_since = time if speeding_since is None else speeding_since
    return Stay(entered, time, speeding_since, has_sped or time - speeding_since >= SPEEDING_S)


def rules_broken(zone: Zone, stay: Stay, *, dark: bool) -> list[ZoneRule]:
    broken: dict[ZoneRule, bool] = {
        "entering": zone.entering,
        "dark": zone.dark and dark,
        "speed": stay.has_sped,
        "loitering": zone.loiter_s is not None and stay.inside_time - stay.entered >= zone.loiter_s,
    }
    return [rule for rule, is_broken in broken.items() if is_broken]
