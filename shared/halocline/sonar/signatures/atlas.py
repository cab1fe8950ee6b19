"""An online self-organising map of what a site usually sounds like."""

from typing import NamedTuple

import numpy as np

from halocline.arrays import Floats, Integers
from halocline.maps.grid import Grid
from halocline.maps.kohonen import Kohonen
from halocline.maps.matching import Matcher
from halocline.packing import State
from halocline.sonar.signatures.classifier import MODEL
from halocline.sonar.signatures.signature import PART, ROW, Signature

GRID = Grid(4, 4, "rectangular")
REMEMBERED = 384
MEMORY = 40_000  # stretches: about a week
JUDGES_FROM = 12  # with fewer, nothing is usual yet

_KOHONEN = Kohonen(GRID, epochs=16, sigma_end=0.6)
_BAND_DB = 12.0  # a change of this much in one band counts as one deviation of a trait
_SHARE = 0.1  # of the way to where a batch epoch would put the units


class Placed(NamedTuple):
    unit: int
    distance: float
    unusual: float | None
    """The share of the remembered stretches that the atlas fits better. None until it has enough."""


class Atlas:
    """Unlike a contact's, a background's level counts: one sensor has one gain."""

    def __init__(self) -> None:
        self._points: Floats = _features(np.zeros((0, ROW), np.float32))
        """An even sample of all that was heard, and after a week, of about the last week."""
        self._units: Floats | None = None
        self.stretches = 0

    def judge(self, signature: Signature) -> Placed | None:
        """Call it before `learn`, or a sound vouches for itself."""
        if self._units is None:
            return None
        (unit,), (distance,) = self.nearest(signature.row[None])
        usual = self._distances(self._points).min(axis=1)
        unusual = float((usual < distance).mean()) if len(usual) >= JUDGES_FROM else None
        return Placed(int(unit), float(distance), unusual)

    def learn(self, signature: Signature) -> None:
        point = _features(signature.row[None])
        self.stretches += 1
        slot = np.random.default_rng(self.stretches).integers(min(self.stretches, MEMORY))
        if len(self._points) < REMEMBERED:
            self._points = np.vstack([self._points, point])
        elif slot < REMEMBERED:
            self._points[slot] = point
        else:
            return
        if self._units is None or self.stretches <= JUDGES_FROM:
            self._units = _KOHONEN.fit_batch(self._points)
        else:
            matcher = Matcher(self._points, self._units, np.float64)
            wanted = matcher.batch_epochs(self._units, GRID, [_KOHONEN.sigma_end])
            self._units = self._units + max(_SHARE, JUDGES_FROM / self.stretches) * (wanted - self._units)

    def nearest(self, rows: Floats) -> tuple[Integers, Floats]:
        """Each signature's unit, and its distance from it."""
        distances = self.distances(rows)
        return distances.argmin(axis=1), distances.min(axis=1)

    def distances(self, rows: Floats) -> Floats:
        """(signatures, units)."""
        return self._distances(_features(rows))

    def shares(self) -> Floats:
        """How much of the time each unit stands for."""
        units = self._distances(self._points).argmin(axis=1)
        return np.asarray(np.bincount(units, minlength=GRID.size) / len(units))

    def state(self) -> State:
        return {"points": self._points, "units": self._units, "stretches": self.stretches}

    def restore(self, state: State) -> None:
        self._points, self._units, self.stretches = state["points"].copy(), state["units"], state["stretches"]

    def _distances(self, points: Floats) -> Floats:
        assert self._units is not None
        return np.asarray(np.linalg.norm(points[:, None] - self._units, axis=2))


def _features(rows: Floats) -> Floats:
    bands = np.nan_to_num(rows[:, PART["bands_db"]]) / _BAND_DB
    return np.hstack([MODEL.standardised(rows[:, PART["traits"]]), bands])
