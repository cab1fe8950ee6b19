"""Sums of broadband levels over one window, along paths through the directions."""

import numpy as np

from halocline.arrays import Floats
from halocline.sonar.array.directions import DirectionGrid

WIDE_BANDS = 4  # the whole band and its three halves; only these are summed along moving paths
MOVING_PENALTY = 0.3  # in σ, for trying several paths
PAIR_PENALTY = 0.15  # in σ, for also trying halfway between directions


class BandSums:
    """A test is a band on a path. Each band's own index is its test on the path that stands still."""

    def __init__(self, grid: DirectionGrid, seconds: int, rates: tuple[float, ...], bands: int) -> None:
        """`rates` are those of the moving paths, in beams a second."""
        self._wide = wide = min(WIDE_BANDS, bands)
        self._paths = np.r_[np.zeros(bands, np.intp), np.arange(len(rates)).repeat(wide) + 1]
        self.bands = np.r_[:bands, np.tile(np.arange(wide), len(rates))]
        self.rates = np.r_[0, rates][self._paths]
        columns, directions = grid.columns, np.arange(len(grid.positions))[:, None]
        column, age = directions % columns.count, np.arange(seconds)[:, None, None]
        self.next = (directions - column + columns.fold(column + 1))[:, 0]
        self._pairable = (self.next[:, None] != directions).astype(np.float32)
        steps = np.rint(age * np.r_[0, rates] * grid.per_beam).astype(np.intp)
        then = columns.fold(column - steps)
        inside = columns.circular | (then == column - steps)
        self._cells = np.where(inside, age * len(directions) + directions - column + then, -1)
        """(age, direction now, path) → the flat index of (age, direction then), or −1 outside the sector."""
        self._moving_cells = self._cells[..., 1:].copy()
        self._elsewhere = (steps != steps.swapaxes(0, 1)).mean(axis=(0, 1), dtype=np.float32)[1:, None]
        """The chance that two seconds of a moving path lie in different directions."""

    def scores(self, shares: Floats, coherence: Floats, of_bias: Floats) -> Floats:
        """(alone or paired with the next direction, directions, tests) in σ, from (age, directions, bands).

        `coherence` is that of neighbouring directions. `of_bias` is the share of each sum's variance that is
        its direction's unknown bias, which averages out along a moving path.
        """
        still, wide = shares.sum(axis=0), self._wide
        # How far neighbours agree shows in their signs, which a source hardly moves.
        over = still > 0
        agreement = np.sin(np.pi * (np.count_nonzero(over == over[self.next]) / over.size - 0.5))
        overlap = np.minimum(np.maximum(coherence**2, np.float32(agreement)), 1)
        cells = np.zeros((shares[..., 0].size + 1, wide), np.float32)
        cells[:-1] = shares[..., :wide].reshape(-1, wide)
        moving = cells.take(self._moving_cells, axis=0).sum(axis=0)
        moving /= np.sqrt(1 - of_bias[:, None, :wide] * (self._elsewhere * (1 - overlap[:wide])))
        scores = np.empty((2, len(still), len(self.bands)), np.float32)
        sums = np.concatenate([still, moving.reshape(len(still), -1)], axis=1, out=scores[0])
        scores[1] = (sums + sums[self.next]) * (self._pairable / np.sqrt(2 + 2 * overlap[self.bands]))
        scores[1] -= PAIR_PENALTY
        scores -= (self._paths > 0) * np.float32(MOVING_PENALTY)
        return scores

    def along(self, values: Floats, test: int) -> Floats:
        """From (age, directions): the same, with each column following this test's path."""
        return np.asarray(np.append(values, 0)[self._cells[..., self._paths[test]]])
