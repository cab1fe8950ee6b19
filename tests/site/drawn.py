"""Scans drawn from geometry, with errors that last a few seconds as those of a sensor's own tracker do."""

import math
from dataclasses import dataclass

import numpy as np

from halocline.site.ais import AisReport
from halocline.site.geodesy import KNOT_M_S, SitePlane
from halocline.site.scans import Scan, Sighted
from halocline.site.watch import SiteWatch
from halocline.wire.findings import Finding, Findings
from halocline.wire.sonar_contact import SonarContact

PLANE = SitePlane(59.0, 3.0)
T0 = 1_750_000_000.0


@dataclass
class DrawnBoat:
    start_m: tuple
    velocity_m_s: tuple
    tonals_hz: tuple = ()
    mmsi: int | None = None
    heard_s: tuple = (0, math.inf)
    turn: tuple = (math.inf, 0, 0)
    """When, and the new velocity."""
    shaft_hz: float | None = None

    def at(self, second):
        before, after = min(second, self.turn[0]), max(second - self.turn[0], 0)
        return np.add(
            self.start_m, np.multiply(self.velocity_m_s, before) + np.multiply(self.turn[1:], after)
        )

    def velocity(self, second):
        return self.at(second + 1) - self.at(second)

    def report(self, second):
        east, north = self.velocity(second)
        motion = math.hypot(east, north) / KNOT_M_S, math.degrees(math.atan2(east, north)) % 360
        return AisReport(
            T0 + second, self.mmsi, *PLANE.to_degrees(self.at(second)).tolist(), *motion, f"SHIP {self.mmsi}"
        )


@dataclass
class Ear:
    name: str
    position_m: tuple
    axis_deg: float | None = None
    """Of a line array."""
    sd_deg: float = 0.3
    bias_deg: float = 0.0
    late_s: int = 0
    away_s: tuple = (0, 0)


WEST, EAST, NORTH = Ear("west", (-500, 0)), Ear("east", (500, 0)), Ear("north", (0, 870))


def scans(ears, boats, seconds, seed=0):
    """For each second, the scans that arrive in it."""
    rng = np.random.default_rng(seed)
    errors = rng.normal(size=(len(ears), len(boats)))
    for second in range(1, seconds + 1):
        errors = 0.7 * errors + math.sqrt(1 - 0.7**2) * rng.normal(size=errors.shape)
        yield (
            second,
            [
                _scan(ear, boats, second - ear.late_s, own, rng)
                for ear, own in zip(ears, errors, strict=True)
                if second > ear.late_s and not ear.away_s[0] <= second < ear.away_s[1]
            ],
        )


def _scan(ear, boats, second, errors, rng):
    contacts = []
    for number, (boat, error) in enumerate(zip(boats, errors, strict=True)):
        if boat.heard_s[0] <= second < boat.heard_s[1]:
            sent = second - math.dist(boat.at(second), ear.position_m) / 1500
            offset = boat.at(sent) - ear.position_m
            doppler = 1 - boat.velocity(sent) @ offset / np.linalg.norm(offset) / 1500
            sides = [math.atan2(*offset) + math.radians(ear.bias_deg + error * ear.sd_deg), None]
            if ear.axis_deg is not None:
                axis = math.radians(ear.axis_deg)
                sides = sorted([sides[0], 2 * axis - sides[0]], key=lambda side: math.sin(side - axis))
            tonals = tuple(hz * doppler + rng.normal(0, 0.08) for hz in boat.tonals_hz)
            rhythms = (boat.shaft_hz * doppler, 4 * boat.shaft_hz * doppler) if boat.shaft_hz else ()
            contacts.append(
                Sighted(f"{ear.name}/{number}", *sides, math.radians(ear.sd_deg), tonals, rhythms)
            )
    return Scan(ear.name, T0 + second, ear.position_m, tuple(contacts), (), True, math.radians(0.3))


def watched(ears, boats, seconds, seed=0, *, ais_s=(0, 0), watch=None, fault=None):
    """Each second with what is shown. Ships and a base station report every 10 s within `ais_s`.

    `fault` takes the second and a scan, and gives the contacts that the sensor reports instead.
    """
    watch = watch or SiteWatch(PLANE)
    for second, arrived in scans(ears, boats, seconds, seed):
        if second % 10 == 1 and ais_s[0] <= second < ais_s[1]:
            watch.hear_ais([AisReport(T0 + second, 1), *(boat.report(second) for boat in boats if boat.mmsi)])
        if fault:
            arrived = [scan._replace(contacts=tuple(fault(second, scan))) for scan in arrived]
        yield second, watch.push(T0 + second, arrived)


def placed(shown):
    return {plot.number: vessel.state[:2] for plot, vessel, _ in shown if vessel.state is not None}


def site_toml(*ears):
    places = {ear.name: PLANE.to_degrees(ear.position_m).tolist() for ear in ears}
    return "".join(
        f"[sensors.{name}]\nlatitude_deg = {lat}\nlongitude_deg = {lon}\n"
        for name, (lat, lon) in places.items()
    )


def box(west, south, east, north, **properties):
    """A GeoJSON feature."""
    corners = PLANE.to_degrees([(west, south), (east, south), (east, north), (west, north), (west, south)])
    polygon = {"type": "Polygon", "coordinates": [corners[:, ::-1].tolist()]}
    return {"type": "Feature", "properties": properties, "geometry": polygon}


def as_findings(scan, source="live", shift_s=0.0):
    """As the detect stage would publish it."""
    found = [
        Finding(
            key=one.key.replace("/", "-"),
            since=T0 + shift_s,
            details=SonarContact(
                beam=0,
                beams=[0],
                bearing_deg=math.degrees(one.bearing) % 360,
                bearing_sd_deg=math.degrees(one.sd),
                tonals_hz=one.tonals_hz,
                snr_db=20,
                band_hz=(10, 2000),
            ),
        )
        for one in scan.contacts
    ]
    return Findings(
        sensor=scan.sensor, service="detect", time=scan.time + shift_s, source=source, findings=found
    )
