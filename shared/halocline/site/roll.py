"""Which contact or body belongs to which vessel."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from halocline.packing import State
from halocline.site.bearings import BearingHistory
from halocline.site.lines import agreement
from halocline.site.scans import Scan, Sensed
from halocline.site.vessel import Vessel

UNREPORTED_S = 90.0  # the contacts of a sensor that has dropped out keep their vessels this long
CURRENT_S = 3.0  # a sensor that has not reported for longer places nothing
RECALLED_S = 120.0
SAME_LINES = 3.0  # the evidence on which a lone hydrophone's contact joins a vessel
EARSHOT_M = 1500.0
HULL_M = 15.0  # one deviation between a body's centre and the place that its sound comes from
BODY_GATE = 11.8  # χ² on two degrees of freedom, for 99.7%
BODY_REACH_M = 150.0  # however vague a track is, a body further off is something else


class Roll:
    def __init__(self) -> None:
        self.vessels: list[Vessel] = []
        self.gone: list[Vessel] = []
        """Those that have lately ended, and that their signatures could bring back."""
        self.contacts: dict[str, BearingHistory] = {}
        self.bodies: dict[str, Sensed] = {}
        self.owner: dict[str, Vessel] = {}
        self.shadowed: dict[str, float] = {}
        """When each contact last fitted a vessel that did not take it. It may be that vessel once more."""
        self.scans: dict[str, tuple[float, Scan]] = {}
        """Each sensor's newest, with the site's time when it came."""
        self._numbered = 0

    def take(self, time: float, scans: Sequence[Scan]) -> None:
        for scan in scans:
            keys = _keys(scan)
            for key in _keys(self.scans[scan.sensor][1]) if scan.sensor in self.scans else ():
                if key not in keys:
                    self._end(key)
            self.scans[scan.sensor] = time, scan
            for sighted in scan.contacts:
                if sighted.key not in self.contacts:
                    self.contacts[sighted.key] = BearingHistory(sighted.key, scan.sensor, scan.time)
                self.contacts[sighted.key].take(sighted, scan, time)
            self.bodies.update({body.key: body for body in scan.bodies})
            for key in keys:
                if key not in self.owner:
                    self.owner[key] = self.new_vessel(time)
                    self.owner[key].members.append(key)
        for sensor in [name for name, (taken, _) in self.scans.items() if time - taken > UNREPORTED_S]:
            for key in _keys(self.scans.pop(sensor)[1]):
                self._end(key)

    def new_vessel(self, time: float) -> Vessel:
        self._numbered += 1
        self.vessels.append(Vessel(self._numbered, time))
        return self.vessels[-1]

    def move(self, key: str, vessel: Vessel | None) -> None:
        """With None, it becomes a vessel of its own."""
        before = self.owner[key]
        if vessel is before:
            return
        before.lose(key, ended=False)
        if vessel is None:
            vessel = self.new_vessel(max(taken for taken, _ in self.scans.values()))
        elif not before.members:
            vessel.first_time = min(vessel.first_time, before.first_time)
        vessel.members.append(key)
        self.owner[key] = vessel

    def tidy(self, time: float) -> None:
        ended = [one for one in self.vessels if not one.members and one.state is None]
        self.vessels = [one for one in self.vessels if one not in ended]
        self.gone = [
            one for one in self.gone + ended if one.lines_times and time - one.heard_time < RECALLED_S
        ]

    def recall(self, vessel: Vessel, time: float) -> None:
        if vessel in self.gone:
            vessel.first_time = time  # AIS needs its full time again before it can call it dark
            self.gone.remove(vessel)
            self.vessels.append(vessel)

    def bearings_of(self, vessel: Vessel) -> list[BearingHistory]:
        return [held for key in vessel.members if (held := self.contacts.get(key)) and held.times]

    def is_current(self, contact: BearingHistory, time: float) -> bool:
        return time - contact.taken_time <= CURRENT_S

    def is_sensed(self, vessel: Vessel, time: float) -> bool:
        return any(key in self.bodies or self.is_current(self.contacts[key], time) for key in vessel.members)

    def sensor_of(self, key: str) -> str:
        if key in self.contacts:
            return self.contacts[key].sensor
        return next(name for name, (_, scan) in self.scans.items() if key in _keys(scan))

    def position_of(self, key: str) -> Sequence[float]:
        """Of the sensor that holds it."""
        return self.scans[self.sensor_of(key)][1].position_m

    def arrays_m(self, time: float) -> dict[str, Sequence[float]]:
        """Where the arrays are that now listen."""
        return {
            sensor: scan.position_m
            for sensor, (taken, scan) in self.scans.items()
            if scan.takes_bearings and time - taken <= CURRENT_S
        }

    def place_passages(self, time: float) -> None:
        """A lone hydrophone's contact joins the vessel that has its lines, or the only one in earshot."""
        passages = [one for one in self.contacts.values() if not one.has_bearing]
        vessels = [one for one in self.vessels if self.bearings_of(one)]
        if not (passages and vessels):
            return
        known = np.array([one.lines for one in vessels])
        for passage in passages:
            evidence = agreement(known, np.broadcast_to(passage.lines, known.shape)).evidence
            near = [
                row
                for row, one in enumerate(vessels)
                if one.state is not None and math.dist(one.state[:2], passage.position_m) < EARSHOT_M
                if evidence[row] > -1
            ]
            owner = self.owner[passage.key]
            held = evidence[vessels.index(owner)] if owner in vessels else None
            if evidence.max() > SAME_LINES and (held is None or held <= SAME_LINES):
                self.move(passage.key, vessels[int(evidence.argmax())])
            elif held is not None and held < -SAME_LINES:
                self.move(passage.key, None)
            elif held is None and len(near) == 1:
                self.move(passage.key, vessels[near[0]])
            elif near:
                self.shadowed[passage.key] = time

    def place_bodies(self, time: float) -> None:
        """A body joins the track that it lies on. Otherwise it places a vessel of its own."""
        heard = [one for one in self.vessels if one.state is not None and not one.is_silent]
        for key, body in self.bodies.items():
            owner = self.owner[key]
            distances = [_distance2(body, one) / (2 if one is owner else 1) for one in heard]
            if min(distances, default=math.inf) < BODY_GATE:
                self.move(key, heard[int(np.argmin(distances))])
                continue
            if owner in heard or any(
                other in self.bodies for other in owner.members[: owner.members.index(key)]
            ):
                self.move(key, None)
                owner = self.owner[key]
            owner.state = np.array([*body.position_m, *(body.velocity_m_s or (0, 0))], float)
            owner.covariance = np.diag([0.0, 0.0, 25.0, 25.0])
            owner.bias_covariance = np.array(body.covariance)
            owner.is_silent, owner.was_placed, owner.heard_time = True, True, time
        for vessel in self.vessels:
            if vessel.is_silent and not any(key in self.bodies for key in vessel.members):
                vessel.unplace()

    def state(self) -> State:
        return {
            "vessels": [vars(vessel) for vessel in self.vessels],
            "gone": [vars(vessel) for vessel in self.gone],
            "contacts": [vars(contact) for contact in self.contacts.values()],
            "bodies": list(self.bodies),
            "shadowed": self.shadowed,
            "scans": self.scans,
            "numbered": self._numbered,
        }

    def restore(self, state: State) -> None:
        self.vessels, self.gone = (
            [Vessel(**_writable(saved)) for saved in state[name]] for name in ("vessels", "gone")
        )
        self.contacts = {saved["key"]: BearingHistory(**saved) for saved in state["contacts"]}
        self.scans = {name: (taken, Scan.restored(scan)) for name, (taken, scan) in state["scans"].items()}
        bodies = {body.key: body for _, scan in self.scans.values() for body in scan.bodies}
        self.bodies = {key: bodies[key] for key in state["bodies"]}
        self.owner = {key: vessel for vessel in self.vessels for key in vessel.members}
        self.shadowed, self._numbered = dict(state["shadowed"]), state["numbered"]

    def _end(self, key: str) -> None:
        self.owner.pop(key).lose(key, ended=True)
        for held in (self.contacts, self.bodies, self.shadowed):
            held.pop(key, None)


def _keys(scan: Scan) -> list[str]:
    return [one.key for one in scan.contacts] + [one.key for one in scan.bodies]


def _distance2(body: Sensed, vessel: Vessel) -> float:
    """Mahalanobis's, squared."""
    assert vessel.state is not None
    apart = vessel.state[:2] - body.position_m
    if math.hypot(*apart) > BODY_REACH_M:
        return math.inf
    spread = vessel.position_covariance + body.covariance + HULL_M**2 * np.eye(2)
    return float(apart @ np.linalg.solve(spread, apart))


def _writable(saved: dict[str, Any]) -> dict[str, Any]:
    return {name: value.copy() if isinstance(value, np.ndarray) else value for name, value in saved.items()}
