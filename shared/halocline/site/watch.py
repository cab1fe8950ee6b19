"""The whole picture of a site: what is out there, who it is, and which rules it breaks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from halocline.arrays import Floats
from halocline.packing import State
from halocline.site.ais import AisReport
from halocline.site.geodesy import SitePlane
from halocline.site.identity import Identifier, Identity
from halocline.site.scans import Scan
from halocline.site.sensor_checks import SensorChecks
from halocline.site.ships import REACH_M, AisReception, Ships
from halocline.site.tracker import SiteTracker
from halocline.site.vessel import Vessel
from halocline.site.zones import Areas, Stay, Zone, ZoneRule, rules_broken, stay_on

FIX_WITHIN_S = 30.0  # a contact waits so long for another array's before it counts as a vessel by itself
BREAK_S = 90.0  # after a longer one, or a step back, nothing is the same vessel
ON_LAND, AT_A_SHIP = -8.0, 4.0
SHIP_WITHIN_M = 60.0
TRAIL_EVERY_S, TRAIL_POINTS = 10.0, 60


@dataclass
class Plot:
    """A vessel that is shown to the operator."""

    number: int
    """Counts those that were shown."""
    trail: list[list[float]] = field(default_factory=list)
    """Time, east and north."""
    stays: dict[str, Stay] = field(default_factory=dict)
    broken: list[tuple[str, ZoneRule]] = field(default_factory=list)
    keys: list[str] = field(default_factory=list)
    """Its contacts and bodies, with those that AIS alone shows to be the same ship."""
    nearest_m: float = math.inf
    """The least range of its track from any of its sensors."""


class SiteWatch:
    def __init__(
        self,
        plane: SitePlane,
        zones: Sequence[Zone] = (),
        land: Sequence[dict[str, Any]] = (),
        ais_silent_after_s: float | None = None,
    ) -> None:
        """`land` holds GeoJSON polygons, on which no fix can lie."""
        self.plane, self.ships, self.checks = plane, Ships(plane), SensorChecks()
        self.reception = AisReception(ais_silent_after_s)
        self.hears_ais = False
        self.traffic = self.ships.at(0.0)
        self._zones = zones
        self._zone_areas, self._land = Areas([zone.geometry for zone in zones], plane), Areas(land, plane)
        ranges_m = self._zone_areas.ranges_m()
        self.far_zones = [
            zone.name for zone, range_m in zip(zones, ranges_m, strict=True) if range_m > REACH_M
        ]
        self._shown = 0
        self.start_afresh()

    def start_afresh(self) -> None:
        self.tracker, self._identifier = SiteTracker(), Identifier()
        self._plots: dict[int, Plot] = {}

    def hear_ais(self, reports: Sequence[AisReport]) -> None:
        self.ships.take(reports)
        self.reception.take([report.time for report in reports])

    def reckon_ships(self, time: float) -> tuple[float, float] | None:
        """Returns the span of the reception around this time."""
        self.traffic, reception = self.ships.at(time), self.reception.around(time)
        self.hears_ais = reception is not None
        return reception

    def push(self, time: float, scans: Sequence[Scan]) -> list[tuple[Plot, Vessel, Identity]]:
        """Once a second."""
        if not 0 < time - self.tracker.time <= BREAK_S:
            self.start_afresh()
        reception = self.reckon_ships(time)
        self.tracker.push(time, [self._with_known_bias(scan) for scan in scans], self._prior)
        self._identifier.push(time, self.tracker.roll, self.traffic, reception)
        self.checks.push(time, self.tracker.roll, self._identifier.identities, self.traffic)
        self._choose_plots(time)
        shown = self.shown()
        for plot, vessel, identity in shown:
            self._follow(plot, vessel, identity, time)
        return shown

    def shown(self) -> list[tuple[Plot, Vessel, Identity]]:
        return [
            (self._plots[vessel.number], vessel, self._identifier.identities[vessel.number])
            for vessel in self.tracker.roll.vessels
            if vessel.number in self._plots
        ]

    def state(self) -> State:
        parts = {name: part.state() for name, part in self._parts().items()}
        plots = [[number, vars(plot)] for number, plot in self._plots.items()]
        return parts | {
            "reception": [self.reception.seconds, self.reception.since, self.reception.was_heard],
            "plots": plots,
            "shown": self._shown,
        }

    def restore(self, state: State) -> None:
        for name, part in self._parts().items():
            part.restore(state[name])
        self.reception.seconds, self.reception.since, self.reception.was_heard = state["reception"]
        self._shown, self._plots = state["shown"], {number: Plot(**saved) for number, saved in state["plots"]}
        for plot in self._plots.values():
            plot.stays = {name: Stay(*stay) for name, stay in plot.stays.items()}

    def _parts(self) -> dict[str, SiteTracker | Identifier | Ships | SensorChecks]:
        return {
            "tracker": self.tracker,
            "identifier": self._identifier,
            "ships": self.ships,
            "checks": self.checks,
        }

    def _with_known_bias(self, scan: Scan) -> Scan:
        """A bias that AIS has shown is not taken out, but the gates and ellipses allow for it."""
        bias = check.bias if (check := self.checks.of.get(scan.sensor)) else None
        return scan._replace(bias_sd=max(scan.bias_sd, abs(bias[0]) - bias[1])) if bias else scan

    def _prior(self, positions_m: Floats) -> Floats:
        apart = positions_m[:, None] - self.traffic.states[:, :2]
        at_a_ship = (np.vecdot(apart, apart) < SHIP_WITHIN_M**2).any(axis=1)
        return np.asarray(np.where(at_a_ship, AT_A_SHIP, ON_LAND * self._land.hold(positions_m).any(axis=1)))

    def _choose_plots(self, time: float) -> None:
        """A lone contact is an item already, so it gets a plot only once AIS has something to say of it."""
        roll, identities, before = self.tracker.roll, self._identifier.identities, self._plots
        wait_s = FIX_WITHIN_S * (len(roll.scans) > 1)
        by_ship: dict[int, Plot] = {}
        self._plots = {one.number: before[one.number] for one in roll.gone if one.number in before}
        for vessel in sorted(roll.vessels, key=lambda one: (one.state is None, one.number not in before)):
            identity = identities[vessel.number]
            if identity.mmsi is not None and identity.mmsi in by_ship:
                by_ship[identity.mmsi].keys += vessel.members
                continue
            is_apart = any(
                time - roll.shadowed.get(key, -math.inf) > FIX_WITHIN_S / 3 for key in vessel.members
            )
            has_news = identity.dark is not None or len(roll.bearings_of(vessel)) > 1
            is_due = has_news and is_apart and time - vessel.first_time >= wait_s
            if vessel.number in before or vessel.state is not None or is_due:
                self._shown += vessel.number not in before
                plot = self._plots[vessel.number] = before.get(vessel.number) or Plot(self._shown)
                plot.keys = list(vessel.members)
                if identity.mmsi is not None:
                    by_ship[identity.mmsi] = plot

    def _follow(self, plot: Plot, vessel: Vessel, identity: Identity, time: float) -> None:
        """A vessel that may be in a zone, for all that its mirrors tell, counts as in it."""
        places_m, speed_m_s, ranges_m = vessel.places_m, 0.0, [plot.nearest_m]
        if vessel.state is not None:
            east, north, *velocity = vessel.state.tolist()
            places_m, speed_m_s = [[east, north]], math.hypot(*velocity)
            speed_m_s *= vessel.covariance[2:, 2:].trace() < (speed_m_s / 2) ** 2  # or it is not known
            ranges_m += [math.dist((east, north), self.tracker.roll.position_of(key)) for key in plot.keys]
            if not plot.trail or time - plot.trail[-1][0] >= TRAIL_EVERY_S:
                plot.trail = [*plot.trail, [time, east, north]][-TRAIL_POINTS:]
        plot.nearest_m = min(ranges_m)
        if not self._zones:
            return
        inside = self._zone_areas.hold(np.reshape(places_m, (-1, 2))).sum(axis=0).tolist()
        before, plot.stays, plot.broken = plot.stays, {}, []
        for zone, is_inside in zip(self._zones, inside, strict=True):
            if stay := stay_on(
                before.get(zone.name), zone, time, inside=bool(is_inside), speed_m_s=speed_m_s
            ):
                plot.stays[zone.name] = stay
                plot.broken += [
                    (zone.name, rule) for rule in rules_broken(zone, stay, dark=bool(identity.dark))
                ]
