"""What AIS says of the sensors: each array's bearing bias, and how far each sensor hears ships."""

import math
from dataclasses import dataclass, field

import numpy as np

from halocline.packing import State
from halocline.site.bearings import BearingTable, fit_bearings
from halocline.site.identity import HEADING_ALLOWANCE, Identity
from halocline.site.roll import Roll
from halocline.site.ships import Traffic

EVERY_S = 10.0  # about as often as ships report, so that the samples are not copies
KEPT, ENOUGH = 360, 5
SHIPS_KEPT = 100
VAGUEST = math.radians(4.0)  # a ship so near that its own length spans more says nothing of a bias


@dataclass
class SensorCheck:
    errors: list[float] = field(default_factory=list)
    """Its bearings less those of the ships."""
    furthest_m: list[list[float]] = field(default_factory=list)
    """The MMSI of each ship that it has lately heard, and the furthest that this was."""

    @property
    def bias(self) -> tuple[float, float] | None:
        """The median error and its deviation. Errors within a minute are taken to go together."""
        if len(self.errors) < ENOUGH:
            return None
        ordered, count = sorted(self.errors), len(self.errors)
        spread = (ordered[3 * count // 4] - ordered[count // 4]) / 1.35
        return ordered[count // 2], 1.25 * spread / math.sqrt(max(count * EVERY_S / 60, 1))

    @property
    def hearing_range_m(self) -> float | None:
        """The median, over ships, of the furthest range at which each was heard."""
        return float(np.median([range_m for _, range_m in self.furthest_m])) if self.furthest_m else None

    def hear(self, mmsi: int, range_m: float) -> None:
        earlier = [range_m for other, range_m in self.furthest_m if other == mmsi]
        others = [entry for entry in self.furthest_m if entry[0] != mmsi]
        self.furthest_m = [*others, [mmsi, max([range_m, *earlier])]][-SHIPS_KEPT:]


class SensorChecks:
    def __init__(self) -> None:
        self.of: dict[str, SensorCheck] = {}
        self._time = -math.inf

    def push(self, time: float, roll: Roll, identities: dict[int, Identity], traffic: Traffic) -> None:
        if abs(time - self._time) < EVERY_S:
            return
        self._time, rows = time, {mmsi: row for row, mmsi in enumerate(traffic.mmsi.tolist())}
        for vessel in roll.vessels:
            identity = identities[vessel.number]
            if identity.mmsi is None or not identity.is_sure or identity.mmsi not in rows:
                continue
            ship = slice(rows[identity.mmsi], rows[identity.mmsi] + 1)
            heard = [
                one
                for key in vessel.members
                if (one := roll.contacts.get(key)) and roll.is_current(one, time)
            ]
            for contact in heard:
                range_m = math.dist(traffic.states[ship][0, :2], contact.position_m)
                self.of.setdefault(contact.sensor, SensorCheck()).hear(identity.mmsi, range_m)
            if bearings := [one for one in heard if one.has_bearing]:
                table = BearingTable(bearings)
                fit = fit_bearings(
                    traffic.states[ship], traffic.covariances[ship], time, table, HEADING_ALLOWANCE
                )
                variances = np.vecdot(fit.gradient @ traffic.covariances[ship], fit.gradient)[0] + table.sd**2
                for contact, error, variance in zip(bearings, fit.error[0].tolist(), variances, strict=True):
                    if variance < VAGUEST**2:
                        check = self.of[contact.sensor]
                        check.errors = [*check.errors, error][-KEPT:]

    def state(self) -> State:
        return {"time": self._time, "of": {sensor: vars(check) for sensor, check in self.of.items()}}

    def restore(self, state: State) -> None:
        self._time, self.of = (
            state["time"],
            {name: SensorCheck(**saved) for name, saved in state["of"].items()},
        )
