"""The running mean of recent snapshots, in which what is faint and lies still stands out."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from halocline.arrays import Floats

POOLED = 16  # snapshots; older ones fade


class SnapshotPool(NamedTuple):
    values: Floats
    """Less the known bodies as they were at the time, so that those that move are not smeared."""
    counts: Floats
    """For each value."""
    taken: int
    age_s: float
    """The mean age of the snapshots."""

    @staticmethod
    def of(values: Floats) -> SnapshotPool:
        return SnapshotPool(values, np.isfinite(values) * 1.0, 1, 0.0)

    def plus(self, values: Floats, elapsed_s: float) -> SnapshotPool:
        counts = np.minimum(self.counts + np.isfinite(values), POOLED)
        change = np.nan_to_num(values - self.values) / counts.clip(1)
        mean = np.where(np.isnan(self.values), values, self.values + change)
        age_s = (self.age_s + elapsed_s) * (1 - 1 / min(self.taken + 1, POOLED))
        return SnapshotPool(mean, counts, self.taken + 1, age_s)
