"""Coordinates for objects that are known only by their dissimilarities."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from halocline.arrays import Floats, Integers

_LANDMARKS = 256
_AXES = 32
# Axes weaker than this share of the first would only magnify the noise in new rows.
_LEAST_EIGENVALUE_SHARE = 1e-4


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Classical scaling from a few of the objects, with the negative axes of a table that is no metric."""

    columns: Integers
    axes: Floats

    @classmethod
    def of(cls, table: Floats, rng: np.random.Generator) -> Self:
        columns = rng.permutation(len(table))[:_LANDMARKS]
        squares = table[np.ix_(columns, columns)].astype(float) ** 2
        centring = np.eye(len(columns)) - 1 / len(columns)
        values, vectors = np.linalg.eigh(-0.25 * centring @ (squares + squares.T) @ centring)
        sizes = np.abs(values) if values.any() else np.ones_like(values)
        kept = np.argsort(-sizes)[:_AXES]
        kept = kept[sizes[kept] >= _LEAST_EIGENVALUE_SHARE * sizes.max()]
        return cls(columns, -0.5 * centring @ vectors[:, kept] / np.sqrt(sizes[kept]))

    def coordinates(self, rows: Floats) -> Floats:
        """From each object's dissimilarities to all the objects of the table."""
        coordinates: Floats = rows[:, self.columns].astype(float) ** 2 @ self.axes
        return coordinates
