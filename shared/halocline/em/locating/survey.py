"""The receivers and frequencies that a sensor has been seen to have."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from halocline.arrays import Complexes, Floats, Integers, Mask
from halocline.em.forward.green import by_depth
from halocline.em.forward.interpolation import STENCIL, lagrange_matrix
from halocline.em.snapshot import Snapshot

NODES_PER_DECADE = 5  # interpolates an anomaly to about 0.03%
SAME_PLACE_M = np.array([0.01, 0.01, 1.0])  # in x, y and depth, which the tide changes
LINE_WIDTH_M = 4.0  # receivers within a strip this wide cannot tell one side of it from the other
MOST_SEAWATER_OHM_M = 0.45  # ocean water at 0 °C has 0.37 Ωm, and the wettest mud 0.5
MOST_WATER_OHM_M = 4.0  # the brackish Baltic; ground is seldom below 10 Ωm


@dataclass(frozen=True, eq=False)
class Survey:
    places_m: Floats
    """(receivers, 3): x, y and depth."""
    frequency_hz: Floats
    """Ascending."""
    grounded: Mask
    """Which receivers lie on the seabed."""
    chart_m: Floats
    """The water's depth at each receiver, or NaN."""

    @staticmethod
    def of(snapshot: Snapshot, known: Survey | None) -> Survey:
        """`known`, or a wider survey, where the snapshot only lacks a few of its receivers or frequencies."""
        places_m, frequency_hz = snapshot.receivers_m, np.unique(snapshot.frequency_hz)
        chart_m = np.full(len(places_m), np.nan) if snapshot.water_depth_m is None else snapshot.water_depth_m
        submerged = places_m[:, 2] > SAME_PLACE_M[2]
        on_ground = top_ohm_m(snapshot.apparent_resistivity_ohm_m[submerged], snapshot) > MOST_SEAWATER_OHM_M
        touching = np.where(np.isnan(chart_m), on_ground, chart_m - places_m[:, 2] < SAME_PLACE_M[2])
        own = Survey(places_m, frequency_hz, submerged & touching, chart_m)
        if known is None:
            return own
        new, all_hz = (
            known.rows(snapshot) == len(known.places_m),
            np.union1d(frequency_hz, known.frequency_hz),
        )
        if not new.any() and len(all_hz) == len(known.frequency_hz):
            return known
        if len(known.places_m) + new.sum() >= 1.5 * len(places_m) or len(all_hz) >= 1.5 * len(frequency_hz):
            return own
        return Survey(
            np.vstack([known.places_m, places_m[new]]),
            all_hz,
            np.append(known.grounded, own.grounded[new]),
            np.append(known.chart_m, chart_m[new]),
        )

    def otherwise(self, snapshot: Snapshot) -> Survey | None:
        """Moored for grounded or the reverse, where no chart tells and they read mud or brackish water."""
        doubtful = (self.places_m[:, 2] > SAME_PLACE_M[2]) & np.isnan(self.chart_m)
        ohm_m = top_ohm_m(snapshot.apparent_resistivity_ohm_m[doubtful[self.rows(snapshot)]], snapshot)
        if not MOST_SEAWATER_OHM_M < ohm_m <= MOST_WATER_OHM_M:
            return None
        return replace(self, grounded=np.where(doubtful, not self.grounded[doubtful].any(), self.grounded))

    def rows(self, snapshot: Snapshot) -> Integers:
        """Which receiver each of the snapshot's is; one past the last if it is new."""
        return np.asarray(self._tree.query(snapshot.receivers_m / SAME_PLACE_M, distance_upper_bound=1)[1])

    def cells(self, snapshot: Snapshot) -> tuple[Integers, ...]:
        return np.ix_(self.rows(snapshot), np.searchsorted(self.frequency_hz, snapshot.frequency_hz))

    def values(self, snapshot: Snapshot) -> tuple[Floats, Floats]:
        """½ ln ρₐ and the phase less 45° in radians, then their declared errors.

        Each is (receivers, 2, frequencies), NaN where missing.
        """
        resistivity, cells = snapshot.apparent_resistivity_ohm_m, self.cells(snapshot)
        tables = np.full((3, len(self.places_m), len(self.frequency_hz)), np.nan)
        tables[0][cells] = 0.5 * np.log(np.where(resistivity > 0, resistivity, np.nan))
        tables[1][cells] = np.radians(snapshot.phase_deg - 45)
        if snapshot.relative_error is not None:
            tables[2][cells] = np.where(snapshot.relative_error > 0, snapshot.relative_error, np.nan)
        tables = np.where(np.isfinite(tables), tables, np.nan).transpose(1, 0, 2)
        return tables[:, :2], tables[:, [2, 2]]

    @cached_property
    def is_grid(self) -> bool:
        return bool(np.ptp(self.places_m[:, 1]) > LINE_WIDTH_M)

    @cached_property
    def floor_m(self) -> float | None:
        """The depth of the flat seabed on which grounded receivers are modelled."""
        return float(np.median(self.places_m[self.grounded, 2])) if self.grounded.any() else None

    @cached_property
    def receivers_m(self) -> Floats:
        """As modelled: a line lies along y = 0, and depths are rounded so that like ones share their work."""
        x_m, y_m, depth_m = self.places_m.T
        depth_m = np.where(self.grounded, self.floor_m or 0.0, depth_m.round(1))
        return np.column_stack([x_m, y_m * self.is_grid, depth_m])

    @cached_property
    def plan_m(self) -> Complexes:
        """x + iy"""
        return np.asarray(self.receivers_m[:, 0] + 1j * self.receivers_m[:, 1])

    @cached_property
    def levels(self) -> list[tuple[float, Mask]]:
        return by_depth(self.receivers_m)

    @cached_property
    def level_of(self) -> Integers:
        """Which of `levels` each receiver lies at."""
        return np.asarray(np.argmax([rows for _, rows in self.levels], axis=0))

    def distance_m(self, depth_m: float) -> float:
        """From that depth to the nearest level of receivers."""
        return min(abs(depth_m - level_m) for level_m, _ in self.levels)

    @cached_property
    def spacing_m(self) -> float:
        """The usual distance from a receiver to its nearest neighbour."""
        return float(np.median(KDTree(self.places_m).query(self.places_m, k=[2])[0]))

    @cached_property
    def span_m(self) -> float:
        return max(float(np.ptp(self.receivers_m[:, :2], axis=0).max()), self.spacing_m)

    @cached_property
    def node_hz(self) -> Floats:
        """The frequencies at which anomalies are computed."""
        first, last = self.frequency_hz[[0, -1]]
        nodes = max(STENCIL, int(np.ceil(NODES_PER_DECADE * np.log10(last / first) - 1e-6)) + 1)
        return np.geomspace(first, last, nodes) if len(self.frequency_hz) > nodes else self.frequency_hz

    @cached_property
    def from_nodes(self) -> Floats:
        """(frequencies, nodes): interpolates."""
        if len(self.node_hz) == len(self.frequency_hz):
            return np.eye(len(self.node_hz))
        octaves = np.log2(self.frequency_hz / self.frequency_hz[0])
        return lagrange_matrix(octaves / octaves[-1] * (len(self.node_hz) - 1), len(self.node_hz))

    def furthest_from(self, receivers: Mask) -> Complexes:
        """The one place, at a receiver or midway between two, that lies furthest from those."""
        places_m = np.unique((self.plan_m[:, None] + self.plan_m) / 2)
        apart_m = KDTree(self.receivers_m[receivers, :2]).query(places_m.view(float).reshape(-1, 2))[0]
        return np.asarray(places_m[[apart_m.argmax()]])

    def name(self, receiver: int) -> str:
        x_m, y_m, _ = self.places_m[receiver]
        return f"x {x_m:g} m, y {y_m:g} m" if self.is_grid else f"{x_m:g} m"

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.places_m / SAME_PLACE_M)


def top_ohm_m(resistivity: Floats, snapshot: Snapshot) -> float:
    """What those of the snapshot's rows read at their three highest frequencies; NaN if nothing."""
    descending = resistivity[:, np.argsort(-snapshot.frequency_hz)]
    known = descending > 0
    highest = descending[known & (known.cumsum(axis=1) <= 3)]
    return float(np.median(highest)) if len(highest) else np.nan
