"""The ships that AIS has reported, and when AIS was being received."""

import math
from bisect import bisect_left, bisect_right, insort
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from halocline.arrays import Floats, Integers
from halocline.packing import State
from halocline.site.ais import AisReport
from halocline.site.geodesy import KNOT_M_S, SitePlane

REACH_M = 100_000.0  # further ships are neither heard nor drawn
MOST_SHIPS, MOST_NAMES = 5000, 20_000
MOST_AHEAD = 400  # reports of one ship that the sound has yet to reach
UNDER_WAY_M_S = 0.5
SLOW_M_S = 2 * KNOT_M_S  # a moored ship, or a class B one this slow, reports every three minutes
LASTS_S, LASTS_SLOW_S = 200.0, 600.0
POSITION_SD_M = 12.0
STAMP_SD_S = 2.0  # a report is stamped when it arrives, not when the ship was there
UNKNOWN_LENGTH_M = 40.0
UNKNOWN_SPEED_M_S = 4.0
TURNING_M_S2 = 0.03
SILENT_AFTER_S = (60.0, 600.0)
_HEARD_KEPT = 2000


class Traffic(NamedTuple):
    """The ships at one time."""

    mmsi: Integers
    reported: Floats
    """The time of the newest report that each is reckoned from."""
    states: Floats
    """(ships, 4): east, north and their rates."""
    covariances: Floats
    """(ships, 4, 4), of the place that the sound comes from."""


@dataclass
class Ships:
    """Reports may run ahead of the sound, as they do from a file. A ship is then placed between two."""

    plane: SitePlane
    fixes: dict[int, list[list[float]]] = field(default_factory=dict)
    """By MMSI, in order: time, east, north, their rates, and the deviation of those."""
    names: dict[int, str] = field(default_factory=dict)
    lengths_m: dict[int, float] = field(default_factory=dict)

    def take(self, reports: Sequence[AisReport]) -> None:
        for report in reports:
            if report.name:
                _remember(self.names, report.mmsi, report.name)
            if report.length_m:
                _remember(self.lengths_m, report.mmsi, report.length_m)
        placed = [report for report in reports if report.latitude_deg is not None]
        if not placed:
            return
        positions_m, norths = self.plane.with_north(*np.array([report[2:4] for report in placed], float).T)
        for report, (east, north), turn in zip(placed, positions_m.tolist(), norths.tolist(), strict=True):
            if math.hypot(east, north) > REACH_M or (
                len(self.fixes) >= MOST_SHIPS and report.mmsi not in self.fixes
            ):
                continue
            fixes = self.fixes.setdefault(report.mmsi, [])
            motion = _motion(report, turn, east, north, fixes[-1] if fixes else None)
            insort(fixes, [report.time, east, north, *motion])
            del fixes[MOST_AHEAD:]

    def at(self, time: float) -> Traffic:
        """Forgets what is too old by then."""
        rows = []
        for mmsi, fixes in list(self.fixes.items()):
            while len(fixes) > 1 and fixes[1][0] <= time:
                del fixes[0]
            fix = fixes[0]
            age_s = time - fix[0]
            if age_s > LASTS_S and (age_s > LASTS_SLOW_S or math.hypot(fix[3], fix[4]) > SLOW_M_S):
                del fixes[0]
                if not fixes:
                    del self.fixes[mmsi]
            elif age_s > -LASTS_S:
                following = (
                    fixes[1] if len(fixes) > 1 and age_s >= 0 and fixes[1][0] - time < LASTS_S else fix
                )
                rows.append((mmsi, self.lengths_m.get(mmsi, UNKNOWN_LENGTH_M), *fix, *following))
        table = np.array(rows).reshape(-1, 14)
        reckoned = _reckoned(time, table[:, 1], table[:, 2:8], table[:, 8:])
        return Traffic(table[:, 0].astype(np.int64), table[:, 8].copy(), *reckoned)

    def state(self) -> State:
        return {name: list(getattr(self, name).items()) for name in ("fixes", "names", "lengths_m")}

    def restore(self, state: State) -> None:
        self.fixes, self.names, self.lengths_m = (
            dict(state[name]) for name in ("fixes", "names", "lengths_m")
        )


def _remember(known: dict[int, str] | dict[int, float], mmsi: int, value: object) -> None:
    known.pop(mmsi, None)
    known[mmsi] = value  # type: ignore[assignment]
    if len(known) > MOST_NAMES:
        del known[next(iter(known))]


def _motion(
    report: AisReport, turn: float, east: float, north: float, last: list[float] | None
) -> tuple[float, float, float]:
    """The velocity and its deviation: as reported, or else from the fix before."""
    if report.speed_kn is not None and (report.course_deg is not None or report.speed_kn < 1):
        speed, course = report.speed_kn * KNOT_M_S, math.radians(report.course_deg or 0) + turn
        return speed * math.sin(course), speed * math.cos(course), 0.1 + 0.03 * speed
    if last and 0 < (elapsed_s := report.time - last[0]) <= LASTS_S:
        return (east - last[1]) / elapsed_s, (north - last[2]) / elapsed_s, 0.3 + POSITION_SD_M / elapsed_s
    return 0.0, 0.0, UNKNOWN_SPEED_M_S


def _reckoned(time: float, length_m: Floats, before: Floats, after: Floats) -> tuple[Floats, Floats]:
    """Dead reckoning from the fix before, or between two fixes a blend of that from each."""
    span_s = after[:, 0] - before[:, 0]
    share = np.divide(time - before[:, 0], span_s, out=np.zeros_like(span_s), where=span_s > 0)[:, None]
    for fixes in (before, after):
        chord = (after[:, 1:3] - before[:, 1:3]) / np.maximum(span_s, 1e-9)[:, None]
        unknown = (fixes[:, 5] == UNKNOWN_SPEED_M_S) & (span_s > 0)
        fixes[unknown, 3:5], fixes[unknown, 5] = chord[unknown], 0.5
    ends = [
        np.hstack([one[:, 1:3] + one[:, 3:5] * (time - one[:, :1]), one[:, 3:5]]) for one in (before, after)
    ]
    states = (1 - share) * ends[0] + share * ends[1]
    age_s = np.minimum(np.abs(time - before[:, 0]), np.abs(time - after[:, 0]))
    speed = np.hypot(states[:, 2], states[:, 3])
    speed_sd = before[:, 5] + np.minimum(TURNING_M_S2 * age_s, speed / 2)
    along = states[:, 2:] / np.maximum(speed, 1e-9)[:, None]
    hull2 = (length_m / 2.5) ** 2  # the antenna can be at the other end from the propeller
    around = POSITION_SD_M**2 + (speed_sd * age_s) ** 2 + hull2 * (speed < UNDER_WAY_M_S)
    covariances = np.zeros((len(states), 4, 4))
    covariances[:, :2, :2] = (
        (hull2 + (STAMP_SD_S * speed) ** 2)[:, None, None] * along[:, :, None] * along[:, None]
    )
    covariances[:, range(4), range(4)] += np.stack([around, around, speed_sd**2, speed_sd**2], axis=1)
    return states, covariances


@dataclass
class AisReception:
    """AIS counts as received until a silence lasts three times the longest of the recent ones.

    >>> reception = AisReception()
    >>> reception.take([100.0, 110.0, 120.0])
    >>> reception.around(150), reception.around(200)
    ((100.0, 120.0), None)
    """

    silent_after_s: float | None = None
    """In place of that rule."""
    seconds: list[float] = field(default_factory=list)
    """Those in which something was received."""
    since: float | None = None
    was_heard: bool = False

    def take(self, times: Sequence[float]) -> None:
        for second in sorted({float(math.floor(time)) for time in times}):
            at = bisect_left(self.seconds, second)
            if self.seconds[at : at + 1] != [second]:
                self.seconds.insert(at, second)
        del self.seconds[:-_HEARD_KEPT]

    def around(self, time: float) -> tuple[float, float] | None:
        """The start of the unbroken reception at this time, and its newest second; None in a silence."""
        passed = bisect_right(self.seconds, time)
        del self.seconds[: max(passed - 20, 0)]
        passed = min(passed, 20)
        near = self.seconds[: passed + 1]
        gaps_s = [
            later - earlier for earlier, later in pairwise(near) if later - earlier < SILENT_AFTER_S[1] / 3
        ]
        limit_s = self.silent_after_s or max(3 * max(gaps_s, default=0), SILENT_AFTER_S[0])
        if not passed or time - near[passed - 1] > limit_s:
            self.since = None
            return None
        self.was_heard = True
        if self.since is None or self.since > time:
            self.since = near[passed - 1]
            for earlier in reversed(near[: passed - 1]):
                self.since = earlier if self.since - earlier <= limit_s else self.since
        return self.since, near[-1] if near[-1] - near[passed - 1] <= limit_s else near[passed - 1]
