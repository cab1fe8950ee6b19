"""The hydrophones' cross-spectral matrix R in each cell, and Capon's weights from it."""

import numpy as np
from scipy.linalg import lapack

from halocline.arrays import Complexes, Floats, Integers, Mask
from halocline.restorable import Restorable
from halocline.sonar.spectra.band import CELL_BINS

MEMORY_S = 4  # as many snapshots as an even window of 8 s
STOPPED = 5.0  # a cell's power falls by so much in a second only when a loud sound ends
LEAST_LOADING = 2e-6  # of all the hydrophones' power; single precision needs that much


class CrossSpectra(Restorable):
    """Matrices are (cells, hydrophones, hydrophones). Steering vectors and weights are rows."""

    SAVED = ("seconds", "live", "noise", "_remembered")

    def __init__(self, cells: int, elements: int) -> None:
        self.seconds = 0
        """Since the live hydrophones last changed."""
        self.live: Mask = np.zeros(elements, bool)
        self.noise: Floats = np.zeros(cells, np.float32)
        """The sea's power in a typical direction. The receiver measures it, through the weights."""
        self._remembered: Complexes = np.zeros((cells, elements, elements), np.complex64)

    @property
    def snapshots_remembered(self) -> int:
        return CELL_BINS * min(self.seconds, 2 * MEMORY_S - 1)

    def push(self, frames: Complexes, live: Mask, shares: Floats) -> None:
        """One second's (frames, hydrophones, bins), and each bin's share of its cell, (cells, bins)."""
        self.seconds, self.live = self.seconds * np.array_equal(live, self.live) + 1, live
        self.frames, self.snapshots = frames, by_cell(frames)
        self.averaging: Floats = np.tile(shares / len(frames), len(frames))[:, None]
        self.newest: Complexes = (self.snapshots * self.averaging) @ self.snapshots.conj().swapaxes(1, 2)
        self.power: Floats = np.einsum("cii->c", self.newest).real + 1e-30
        if self.seconds == 1:
            self.noise = self.power / np.float32(live.sum())
        # Far more power than there is now is that of a sound which has stopped. Noise takes its place.
        share, before = 1 / min(self.seconds, MEMORY_S), np.einsum("cii->c", self._remembered).real + 1e-30
        kept = np.square(np.minimum(STOPPED * self.power, before) / before)
        self._remembered *= ((1 - share) * kept)[:, None, None]
        self._remembered += self.newest * np.float32(share)
        noise = np.minimum(self.noise, self.power / live.sum())
        np.einsum("cii->ci", self._remembered)[:] += ((1 - share) * (1 - kept) * noise)[:, None]

    def weights(self, cells: Integers, loading: Floats, steering: Complexes) -> Complexes:
        """aᴴ(R + δI)⁻¹ for each direction. LAPACK works in place; numpy would take double precision."""
        if steering.shape[1] >= 2 * len(self.live):
            return steering @ self.inverse(cells, loading)
        weights = steering * self.live
        for matrix, rows in zip(self._loaded(cells, loading), weights, strict=True):
            lapack.cposv(matrix.T, rows.T, 1, 1, 1)
        return weights

    def inverse(self, cells: Integers, loading: Floats) -> Complexes:
        """(R + δI)⁻¹. Dead hydrophones are left out."""
        roots = self._loaded(cells, loading)
        for matrix in roots:
            lapack.cpotrf(matrix.T, 1, 1, 1)
            lapack.ctrtri(matrix.T, 1, 0, 1)
        roots[:, ~self.live] = 0
        return roots @ roots.conj().swapaxes(1, 2)

    def _loaded(self, cells: Integers, loading: Floats) -> Complexes:
        loaded: Complexes = self._remembered[cells]
        diagonal = np.einsum("cii->ci", loaded)
        diagonal += (loading + LEAST_LOADING * diagonal.real.sum(axis=1) + 1e-12)[:, None]
        return loaded


def by_cell(frames: Complexes) -> Complexes:
    """(cells, rows, snapshots) from (frames, rows, bins)."""
    count, rows, _ = frames.shape
    cells = frames.reshape(count, rows, -1, CELL_BINS).transpose(2, 1, 0, 3)
    return cells.reshape(-1, rows, count * CELL_BINS)


def by_bin(snapshots: Complexes) -> Complexes:
    cells, rows, _ = snapshots.shape
    frames = snapshots.reshape(cells, rows, -1, CELL_BINS).transpose(2, 1, 0, 3)
    return frames.reshape(-1, rows, cells * CELL_BINS)
