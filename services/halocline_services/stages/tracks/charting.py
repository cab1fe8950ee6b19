"""The site's picture as it goes on the wire."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from halocline.site.geodesy import error_ellipse
from halocline.site.identity import Identity
from halocline.site.sensor_checks import SensorCheck
from halocline.site.vessel import MOST_KEYS, Vessel
from halocline.site.watch import Plot, SiteWatch
from halocline.wire.site import BearingLine, ChartedSensor, ChartedShips, ChartedTrack, SiteChart
from halocline.wire.times import iso
from halocline.wire.topics import SensorKind
from halocline_services.stages.tracks.scanning import SensorPlace

DEGREE_PLACES = 6  # a tenth of a metre
LEAST_SPEED_M_S = 0.3  # below it, a course is noise


def charted_tracks(watch: SiteWatch, places: Mapping[str, SensorPlace]) -> list[ChartedTrack]:
    shown = watch.shown()
    # One projection serves all: each vessel's position or possible places, and then its trail.
    points = [
        (
            [vessel.state[:2]] if vessel.state is not None else vessel.places_m,
            [point[1:] for point in plot.trail],
        )
        for plot, vessel, _ in shown
    ]
    flat = np.reshape([point for parts in points for part in parts for point in part], (-1, 2))
    degrees = iter(watch.plane.to_degrees(flat).round(DEGREE_PLACES).tolist())
    tracks = []
    for (plot, vessel, identity), parts in zip(shown, points, strict=True):
        here, trail = ([next(degrees) for _ in part] for part in parts)
        where = _motion(watch, vessel, *here[0]) if vessel.state is not None else {"possible_positions": here}
        tracks.append(
            ChartedTrack(**_particulars(watch, places, plot, vessel, identity), **where, trail=trail)
        )
    return tracks


def _motion(watch: SiteWatch, vessel: Vessel, latitude_deg: float, longitude_deg: float) -> dict[str, Any]:
    assert vessel.state is not None
    east, north = vessel.state[2:].tolist()
    major_m, minor_m, direction_deg = error_ellipse(vessel.position_covariance)
    turn_deg = watch.plane.convergence_deg(latitude_deg, longitude_deg)
    speed_m_s, is_known = math.hypot(east, north), bool(not vessel.is_silent or east or north)
    course_deg = round(math.degrees(math.atan2(east, north)) + turn_deg, 1) % 360
    return {
        "latitude_deg": latitude_deg,
        "longitude_deg": longitude_deg,
        "ellipse_major_m": round(major_m, 1),
        "ellipse_minor_m": round(minor_m, 1),
        "ellipse_direction_deg": round(direction_deg + turn_deg, 1) % 180,
        "course_deg": course_deg if speed_m_s >= LEAST_SPEED_M_S else None,
        "speed_m_s": round(speed_m_s, 2) if is_known else None,
    }


def _particulars(
    watch: SiteWatch, places: Mapping[str, SensorPlace], plot: Plot, vessel: Vessel, identity: Identity
) -> dict[str, Any]:
    roll = watch.tracker.roll
    bearings, closest_m = roll.bearings_of(vessel), identity.closest_range_m or plot.nearest_m
    sensors = [one.sensor for one in bearings] + [roll.sensor_of(key) for key in plot.keys]
    keys: dict[str, Any] = {
        "track_number": plot.number,
        "sensors": list(dict.fromkeys(sensors)),
        "contacts": list(dict.fromkeys([*vessel.former, *plot.keys]))[-MOST_KEYS:],
        "mmsi": identity.mmsi,
        "name": None if identity.mmsi is None else watch.ships.names.get(identity.mmsi),
        "closest_range_m": round(closest_m) if math.isfinite(closest_m) else None,
        "dark": identity.dark,
        "zones": list(plot.stays),
        "rules_broken": [f"{zone}: {rule}" for zone, rule in plot.broken],
    }
    if bodies := [roll.bodies[key] for key in plot.keys if key in roll.bodies]:
        body = min(bodies, key=lambda one: one.depth_sd_m)
        keys |= {"depth_m": round(body.depth_m, 1), "depth_sd_m": round(body.depth_sd_m, 2)}
    if bearings and vessel.state is None:
        own, mirror = (places[bearings[0].sensor].true_deg(side[-1]) for side in bearings[0].sides)
        keys |= {"bearing_deg": own, "mirror_bearing_deg": mirror if bearings[0].mirrored else None}
    return keys


def charted_sensors(
    watch: SiteWatch,
    places: Mapping[str, SensorPlace],
    kinds: Mapping[str, SensorKind],
    listening: Sequence[str],
) -> list[ChartedSensor]:
    numbers = {key: plot.number for plot, _, _ in watch.shown() for key in plot.keys}
    lines: dict[str, list[BearingLine]] = {sensor: [] for sensor in places}
    for contact in watch.tracker.roll.contacts.values():
        if contact.sensor in listening:
            own, mirror = (
                places[contact.sensor].true_deg(side[-1]) if side else None for side in contact.sides
            )
            lines[contact.sensor].append(
                BearingLine(
                    bearing_deg=own,
                    mirror_bearing_deg=mirror if contact.mirrored else None,
                    bearing_sd_deg=None if own is None else round(math.degrees(contact.sd), 2),
                    track_number=numbers.get(contact.key),
                )
            )
    sensors = []
    for sensor, place in places.items():
        check = watch.checks.of.get(sensor) or SensorCheck()
        bias_deg = [round(math.degrees(value), 2) for value in check.bias or ()]
        sensors.append(
            ChartedSensor(
                id=sensor,
                kind=kinds.get(sensor, "sonar"),
                latitude_deg=place.latitude_deg,
                longitude_deg=place.longitude_deg,
                heading_deg=place.heading_deg,
                listening=sensor in listening,
                contacts=lines[sensor],
                bearing_bias_deg=bias_deg[0] if bias_deg else None,
                bearing_bias_sd_deg=bias_deg[1] if bias_deg else None,
                hearing_range_m=check.hearing_range_m,
                ships_heard=len(check.furthest_m),
            )
        )
    return sensors


def charted_ships(watch: SiteWatch) -> ChartedShips:
    mmsi, states = watch.traffic.mmsi.tolist(), watch.traffic.states
    latitudes, longitudes = watch.plane.to_degrees(states[:, :2]).T
    courses = np.degrees(np.arctan2(states[:, 2], states[:, 3])) + watch.plane.convergence_deg(
        latitudes, longitudes
    )
    return ChartedShips(
        mmsi=mmsi,
        name=list(map(watch.ships.names.get, mmsi)),
        latitude_deg=latitudes.round(5).tolist(),
        longitude_deg=longitudes.round(5).tolist(),
        course_deg=(courses.round() % 360).tolist(),
        speed_m_s=np.hypot(states[:, 2], states[:, 3]).round(1).tolist(),
    )


def track_features(chart: SiteChart) -> dict[str, Any]:
    """The chart's tracks as GeoJSON."""
    shared = {"time": iso(chart.time), "source": chart.source, "stale": not chart.watching}
    features = [
        {
            "type": "Feature",
            "id": track.track_number,
            "geometry": None
            if track.latitude_deg is None
            else {"type": "Point", "coordinates": [track.longitude_deg, track.latitude_deg]},
            "properties": track.model_dump(mode="json", exclude={"trail", "contacts"}) | shared,
        }
        for track in chart.tracks
    ]
    return {"type": "FeatureCollection", "features": features}
