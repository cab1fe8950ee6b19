"""White noise plus unknowns that enter linearly, which are integrated out: C = I + VVᵀ."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from halocline.arrays import Floats

ROUNDING = 1e-12  # of a column's power


def gram(columns: Floats, solved: Floats) -> Floats:
    """VᵀC⁻¹V, kept positive where a wild trial, such as a body that touches a receiver, has huge columns."""
    return np.asarray(columns.T @ solved + np.diag(ROUNDING * np.einsum("ij,ij->j", columns, columns)))


class DataCovariance(NamedTuple):
    factor: Floats
    """Q in C⁻¹ = I − QQᵀ."""
    log_determinant: float

    @staticmethod
    def white(size: int) -> DataCovariance:
        return DataCovariance(np.empty((size, 0)), 0.0)

    def solve(self, vectors: Floats) -> Floats:
        return np.asarray(vectors - self.factor @ (self.factor.T @ vectors))

    def plus(self, columns: Floats) -> DataCovariance:
        """With one more unknown of unit variance for each column, by Woodbury's identity."""
        if not columns.size:
            return self
        solved = self.solve(columns)
        lower = np.linalg.cholesky(np.eye(columns.shape[1]) + gram(columns, solved))
        added = solve_triangular(lower, solved.T, lower=True, check_finite=False).T
        log_determinant = self.log_determinant + 2 * float(np.log(lower.diagonal()).sum())
        return DataCovariance(np.hstack([self.factor, added]), log_determinant)

    def log_density(self, vector: Floats) -> float:
        """Up to a constant."""
        return -0.5 * float(vector @ self.solve(vector) + self.log_determinant)
