"""An online self-organising map of what a site usually sounds like."""

from random import Random

import numpy as np
from scipy.spatial.distance import cdist

from halocline.arrays import Floats, Integers
from halocline.maps.grid import Grid
from halocline.maps.kohonen import Kohonen
from halocline.maps.matching import Matcher
from halocline.packing import State
from halocline.sonar.signatures.classifier import MODEL
from halocline.sonar.signatures.signature import PART, ROW, Signature

GRID = Grid(4, 4, "rectangular")
REMEMBERED = 384
MEMORY = 10_000  # stretches: about a week
JUDGES_FROM = 12  # with fewer, nothing is usual yet

_KOHONEN = Kohonen(GRID, epochs=16, sigma_end=0.6)
_BAND_DB = 12.0  # a change of this much in one band counts as one deviation of a trait
_SHARE = 0.1  # of the way to where a batch epoch would put the units


class Atlas:
    """Unlike a contact's, a background's level counts: one sensor has one gain."""

    def __init__(self) -> None:
        self._points: Floats = _features(np.zeros((0, ROW), np.float32))
        """An even sample of all that was heard, and after a week, of about the last week."""
        self._misfits: Floats = np.zeros(0)
        """Of each, before it was learned, since afterwards a sound vouches for itself."""
        self._units: Floats | None = None
        self._shares: Floats | None = None
        self.stretches = 0

    def learn(self, signature: Signature) -> float | None:
        """Returns how unusual it was: the share of the past that the atlas fitted better on first hearing.

        That is None until it has heard enough.
        """
        point = _features(signature.row[None])
        misfit = np.nan if self._units is None else self._distances(point).min()
        usual = self._misfits[~np.isnan(self._misfits)]
        self.stretches += 1
        if len(self._points) < REMEMBERED:
            self._points, self._misfits = np.vstack([self._points, point]), np.append(self._misfits, misfit)
            self._move_units()
        elif (slot := Random(self.stretches).randrange(min(self.stretches, MEMORY))) < REMEMBERED:
            self._points[slot], self._misfits[slot] = point, misfit
            self._move_units()
        return float((usual < misfit).mean()) if len(usual) >= JUDGES_FROM else None

    def nearest(self, rows: Floats) -> tuple[Integers, Floats]:
        """Each signature's unit, and its distance from it."""
        distances = self._distances(_features(rows))
        return distances.argmin(axis=1), distances.min(axis=1)

    def shares(self) -> Floats:
        """How much of the time each unit stands for."""
        if self._shares is None:
            units = self._distances(self._points).argmin(axis=1)
            self._shares = np.bincount(units, minlength=GRID.size) / len(units)
        return self._shares

    def state(self) -> State:
        return {
            "points": self._points,
            "misfits": self._misfits,
            "units": self._units,
            "stretches": self.stretches,
        }

    def restore(self, state: State) -> None:
        self._points, self._units, self.stretches = state["points"].copy(), state["units"], state["stretches"]
        self._misfits, self._shares = state["misfits"].copy(), None

    def _move_units(self) -> None:
        self._shares = None
        if self._units is None or self.stretches <= JUDGES_FROM:
            self._units = _KOHONEN.fit_batch(self._points)
        else:
            matcher = Matcher(self._points, self._units, np.float64)
            wanted = matcher.batch_epochs(self._units, GRID, [_KOHONEN.sigma_end])
            self._units = self._units + max(_SHARE, JUDGES_FROM / self.stretches) * (wanted - self._units)

    def _distances(self, points: Floats) -> Floats:
        assert self._units is not None
        return np.asarray(cdist(points, self._units))


def _features(rows: Floats) -> Floats:
    bands = np.nan_to_num(rows[:, PART["bands_db"]]) / _BAND_DB
    return np.hstack([MODEL.standardised(rows[:, PART["traits"]]), bands])
