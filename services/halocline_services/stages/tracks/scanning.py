"""A sensor's findings, put on the site's plane."""

import math
from datetime import datetime
from typing import NamedTuple

import numpy as np

from halocline.site.geodesy import SitePlane
from halocline.site.scans import Scan, Sensed, Sighted
from halocline.wire.em_body import EmBody
from halocline.wire.findings import Findings
from halocline.wire.sonar_contact import SonarContact

USUAL_BEARING_SD_DEG = 1.0  # for a contact that gives none
ABEAM_SD_M = 25.0  # one line cannot tell how far to the side a body is, but senses it only about this far
UNHEARD_S = 4.0  # after which a bearing is only the detector's forecast
SURVEY_SD_M = 3.0


class SensorPlace(NamedTuple):
    latitude_deg: float
    longitude_deg: float
    heading_deg: float | None
    heading_sd_deg: float
    position_m: tuple[float, float]
    north: float
    """What to add to a true bearing."""

    @classmethod
    def on(
        cls,
        plane: SitePlane,
        latitude_deg: float,
        longitude_deg: float,
        heading_deg: float | None,
        sd_deg: float,
    ) -> "SensorPlace":
        (east_m, north_m), north = plane.with_north(latitude_deg, longitude_deg)
        return cls(
            latitude_deg, longitude_deg, heading_deg, sd_deg, (float(east_m), float(north_m)), float(north)
        )

    def true_deg(self, bearing: float) -> float:
        return round(math.degrees(bearing - self.north) % 360, 1) % 360


def scan_of(findings: Findings, place: SensorPlace, *, is_array: bool) -> Scan:
    contacts, bodies = [], []
    for finding in findings.findings:
        key, details = f"{findings.sensor}/{finding.key}", finding.details
        if finding.ended is not None:
            continue
        if isinstance(details, SonarContact) and details.sound_class in ("vessel", "unknown"):
            contacts.append(_sighted(key, details, place, findings.time))
        elif isinstance(details, EmBody):
            bodies.append(_sensed(key, details, place))
    return Scan(
        findings.sensor,
        findings.time,
        place.position_m,
        tuple(contacts),
        tuple(bodies),
        takes_bearings=is_array and findings.warming_up is None,
        bias_sd=math.radians(place.heading_sd_deg),
    )


def _sighted(key: str, contact: SonarContact, place: SensorPlace, time: float) -> Sighted:
    bearing, mirror = (
        None if degrees is None else math.radians(degrees) + place.north
        for degrees in (contact.bearing_deg, contact.mirror_bearing_deg)
    )
    _, heard_time = contact.heard_span() or (time, time)
    return Sighted(
        key,
        bearing,
        mirror,
        math.radians(contact.bearing_sd_deg or USUAL_BEARING_SD_DEG),
        tuple(contact.tonals_hz),
        tuple(hz for hz in (contact.shaft_rate_hz, contact.blade_rate_hz) if hz),
        datetime.fromisoformat(contact.peak_time).timestamp()
        if contact.peak_time and bearing is None
        else None,
        bearing is None or time - heard_time < UNHEARD_S,
        contact.snr_db,
    )


def _sensed(key: str, body: EmBody, place: SensorPlace) -> Sensed:
    heading = math.radians(place.heading_deg or 0) + place.north
    axes = np.array([[math.cos(heading), math.sin(heading)], [-math.sin(heading), math.cos(heading)]])
    east, north = (place.position_m + axes @ (body.x_m, body.y_m or 0)).tolist()
    variances = np.square([body.x_sd_m, body.y_sd_m or ABEAM_SD_M]) + SURVEY_SD_M**2
    first, second = (axes * variances @ axes.T).tolist()
    velocity = None
    if body.x_speed_m_s is not None and body.y_speed_m_s is not None:
        velocity = tuple((axes @ (body.x_speed_m_s, body.y_speed_m_s)).tolist())
    return Sensed(key, (east, north), (tuple(first), tuple(second)), body.depth_m, body.depth_sd_m, velocity)
