"""Zones and coastlines, from GeoJSON as chart tools and GIS programs save it."""

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import shapely

from halocline.errors import InputError
from halocline.site.zones import Zone

MAX_BYTES = 64 * 2**20
MAX_ZONES = 200
MAX_NAME = 80
_SWITCHES, _LIMITS = ("entering", "dark"), ("max_speed_kn", "loiter_s")
_WORDS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_LIKE_A_RULE = re.compile(r"enter|dark|speed|loiter|^rules?$")
_CONTROL = re.compile(r"\x1b\[[\d;]*m|[\x00-\x1f\x7f]")

Geometry = dict[str, Any]


def read_zones(path: Path) -> tuple[Zone, ...]:
    """Each polygon is a zone, with its rules in its properties. With no rule, entering is the rule."""
    zones: dict[str, Zone] = {}
    for number, (shape, properties) in enumerate(_shapes(path), 1):
        given = {re.sub(r"\W+", "_", key.strip().lower()): value for key, value in properties.items()}
        given = {key: value for key, value in given.items() if value not in (None, "")}
        name = " ".join(_CONTROL.sub(" ", str(given.get("name", ""))).split())[:MAX_NAME] or f"zone {number}"
        where = f"{path}: {name!r}"
        if shape.geom_type not in ("Polygon", "MultiPolygon"):
            raise InputError(f"{where} is a {shape.geom_type}; a zone must be a polygon")
        if not shape.is_valid:
            raise InputError(f"{where} is no simple area: {shapely.is_valid_reason(shape)}")
        if name in zones or len(zones) == MAX_ZONES:
            raise InputError(f"{where}: zones need names of their own, and there may be {MAX_ZONES}")
        if odd := [key for key in given if _LIKE_A_RULE.search(key) and key not in _SWITCHES + _LIMITS]:
            raise InputError(f"{where} has {odd[0]!r}; the rules are {', '.join(_SWITCHES + _LIMITS)}")
        rules: dict[str, Any] = {
            key: _switch(given[key], f"{where}: {key}") for key in _SWITCHES if key in given
        }
        rules |= {key: _limit(given[key], f"{where}: {key}") for key in _LIMITS if key in given}
        zones[name] = Zone(name, shapely.geometry.mapping(shape), **rules or {"entering": True})
    return tuple(zones.values())


def read_coastline(path: Path) -> tuple[Geometry, ...]:
    """Polygons, which are land, and lines. Points are left out."""
    parts = shapely.get_parts(shapely.get_parts([shape for shape, _ in _shapes(path)]))
    return tuple(
        shapely.geometry.mapping(part) for part in parts if part.geom_type in ("Polygon", "LineString")
    )


def _shapes(path: Path) -> Iterator[tuple[Any, dict[str, Any]]]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"it is larger than {MAX_BYTES >> 20} MiB; cut it to the site")
        stored = json.loads(path.read_bytes())
        features = stored.get("features", [stored])
        found = [
            (shapely.force_2d(shapely.geometry.shape(feature)), dict(feature.get("properties") or {}))
            for feature in features
            if feature.get("geometry", True)
        ]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        RecursionError,
        shapely.errors.ShapelyError,
    ) as error:
        raise InputError(f"{path} is not GeoJSON: {error!s:.150}") from error
    if not found:
        raise InputError(f"{path} holds no shape")
    for shape, properties in found:
        if not (abs(shapely.get_coordinates(shape)) <= (360, 90)).all():
            raise InputError(
                f"{path}: positions must be longitude and latitude, in degrees of WGS 84 (EPSG:4326)"
            )
        yield shape, properties


def _switch(value: object, where: str) -> bool:
    if (word := str(value).strip().lower()) not in _WORDS:
        raise InputError(f"{where} must be true or false, not {value!r:.40}")
    return _WORDS[word]


def _limit(value: object, where: str) -> float:
    try:
        number = float(str(value).replace(",", "."))
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise InputError(f"{where} must be a number above 0, not {value!r:.40}")
    return number
