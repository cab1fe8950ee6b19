"""The zones and the coastline, cut and thinned to what a chart of the site needs."""

import math
from collections.abc import Sequence
from typing import Any

import shapely

from halocline.site.geodesy import SitePlane
from halocline.site.zones import Zone
from halocline.wire.site import ChartedZone, SiteLayers
from halocline.wire.topics import Source

REACH_DEG = 0.5  # of latitude: 55 km
FINEST_DEG = 1e-5  # a metre
MOST_POINTS = 20_000  # keeps the message under 400 kB


def nearby(coastline: Sequence[dict[str, Any]], plane: SitePlane) -> list[Any]:
    """Polygons and lines."""
    latitude, longitude = plane.origin
    across_deg = min(REACH_DEG / math.cos(math.radians(latitude)), 180)
    box = longitude - across_deg, latitude - REACH_DEG, longitude + across_deg, latitude + REACH_DEG
    shapes = shapely.clip_by_rect([shapely.geometry.shape(geometry) for geometry in coastline], *box)
    parts = shapely.get_parts(shapely.get_parts(shapes)) if coastline else ()
    return [part for part in parts if part.geom_type in ("Polygon", "LineString")]


def site_layers(zones: Sequence[Zone], coast: Sequence[Any], time: float, source: Source) -> SiteLayers:
    outlines = _thinned([shapely.geometry.shape(zone.geometry) for zone in zones])
    coast = [shape for shape in _thinned(coast) if not shape.is_empty]
    return SiteLayers(
        time=time,
        source=source,
        zones=[
            ChartedZone(name=zone.name, rules=_rules(zone), rings=_rings(outline))
            for zone, outline in zip(zones, outlines, strict=True)
        ],
        land=[_rings(shape) for shape in coast if shape.geom_type != "LineString"],
        shores=[_points(shape) for shape in coast if shape.geom_type == "LineString"],
    )


def _thinned(shapes: Sequence[Any]) -> Sequence[Any]:
    tolerance_deg, thinned = FINEST_DEG, shapes
    while (
        len(shapes) and shapely.get_num_coordinates(thinned).sum() > MOST_POINTS and tolerance_deg < REACH_DEG
    ):
        thinned = shapely.simplify(shapes, tolerance_deg, preserve_topology=False)
        tolerance_deg *= 2
    return thinned


def _rings(shape: Any) -> list[list[tuple[float, float]]]:
    return [_points(ring) for ring in shapely.get_rings(shapely.get_parts(shape))]


def _points(line: Any) -> list[tuple[float, float]]:
    return [(latitude, longitude) for longitude, latitude in shapely.get_coordinates(line).tolist()]


def _rules(zone: Zone) -> list[str]:
    rules = [
        zone.entering and "no entry",
        zone.dark and "no dark vessels",
        zone.max_speed_kn and f"at most {zone.max_speed_kn:g} kn",
        zone.loiter_s and f"no stay over {zone.loiter_s:g} s",
    ]
    return [rule for rule in rules if isinstance(rule, str)]
