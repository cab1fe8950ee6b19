"""Where a self-organising map's units sit, and who their neighbours are."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal

import numpy as np

from halocline.arrays import Floats, Integers, Mask

Topology = Literal["rectangular", "hexagonal"]


@dataclass(frozen=True)
class Grid:
    """Units are numbered row by row, one apart. A hexagonal grid's odd rows sit half a step to the right."""

    rows: int
    columns: int
    topology: Topology = "rectangular"

    @property
    def size(self) -> int:
        return self.rows * self.columns

    @cached_property
    def positions(self) -> Floats:
        """(units, 2): down the rows, then along them."""
        row, column = np.divmod(np.arange(self.size), self.columns)
        shift = 0.5 * (row % 2) if self.topology == "hexagonal" else 0.0
        return np.column_stack([row * self._row_spacing, column + shift])

    @property
    def _row_spacing(self) -> float:
        return math.sqrt(0.75) if self.topology == "hexagonal" else 1.0

    def adjacent(self, first: Integers, second: Integers) -> Mask:
        """Whether units touch: each has eight such neighbours on a rectangular grid, six on a hexagonal."""
        down, along = (axis[first] - axis[second] for axis in self.positions.T)
        touching: Mask = down**2 + along**2 < 2.5
        return touching

    def smooth(self, values: Floats, sigma: float) -> Floats:
        """Σ_j exp(−d²_ij / 2σ²)·values[:, j] for each unit i, one grid axis at a time."""
        down = _gaussian(self.rows, self._row_spacing, sigma)
        sheets = values.reshape(-1, self.rows, self.columns)
        if self.topology == "rectangular":
            smoothed: Floats = down @ sheets @ _gaussian(self.columns, 1.0, sigma)
            return smoothed.reshape(values.shape)
        # A hexagonal grid is every other site of a rectangular one with twice the columns.
        along = _gaussian(2 * self.columns, 0.5, sigma)
        smoothed = np.zeros_like(sheets)
        for to, start in np.ndindex(2, 2):
            smoothed[:, to::2] += down[to::2, start::2] @ sheets[:, start::2] @ along[start::2, to::2]
        return smoothed.reshape(values.shape)

    def u_matrix(self, weights: Floats) -> Floats:
        """(rows, columns): each unit's mean distance to the units that touch it."""
        first, second = self._links
        distances = np.linalg.norm(weights[first] - weights[second], axis=1)
        links = np.maximum(np.bincount(first, minlength=self.size), 1)
        return (np.bincount(first, distances, self.size) / links).reshape(self.rows, self.columns)

    @cached_property
    def _links(self) -> tuple[Integers, Integers]:
        steps = np.unique(np.add.outer([-self.columns, 0, self.columns], [-1, 0, 1]))
        first = np.repeat(np.arange(self.size), len(steps))
        second = first + np.tile(steps, self.size)
        linked = (second >= 0) & (second < self.size) & (second != first)
        linked &= self.adjacent(first, second % self.size)
        return first[linked], second[linked]

    def symmetries(self) -> list[Integers]:
        """Every renumbering of the units that leaves their distances as they are."""
        units = np.arange(self.size).reshape(self.rows, self.columns)
        if self.topology == "hexagonal":
            turned = [units, units[::-1] if self.rows % 2 else units[::-1, ::-1]]
        else:
            turned = [units, units[::-1], units[:, ::-1], units[::-1, ::-1]]
            turned += [each.T for each in turned if self.rows == self.columns]
        return [each.ravel() for each in turned]


@lru_cache(maxsize=256)
def _gaussian(count: int, spacing: float, sigma: float) -> Floats:
    sites = np.arange(count) * (spacing / sigma)
    exponent = 0.5 * np.subtract.outer(sites, sites) ** 2
    # Cut off where the product of two weights would be subnormal, which is slow.
    return np.where(exponent < 300, np.exp(-np.minimum(exponent, 300)), 0.0)
