"""The last half minute of spectra, from which any line on any path can be cut as a slow signal.

Frames that overlap by half say everything twice. So only the real or the imaginary part of each cell is kept,
like the squares of a chessboard. The errors of neighbouring frames cancel where they overlap (Princen and
Bradley's time-domain aliasing cancellation), and the sound comes back whole.
"""

import numpy as np

from halocline.arrays import Complexes, Floats, Integers, Mask
from halocline.restorable import Restorable
from halocline.sonar.array.directions import BeamAxis
from halocline.sonar.spectra.band import CELL_BINS, SearchBand
from halocline.sonar.spectra.whitening import WhitenedBeams

HISTORY_S = 30
CUT_BINS = 6
"""A cut is this many bins wide, so it has this many samples a second."""
_FRAMES = 2 * HISTORY_S
_COLUMNS = np.arange(CUT_BINS) + 1 - CUT_BINS // 2


def _synthesis() -> Floats:
    """From the cells of a frame and of the two that overlap it, to its samples as pairs of reals."""
    phases, half = (np.arange(CUT_BINS) + 0.5) / CUT_BINS, CUT_BINS // 2
    own = np.exp(2j * np.pi * np.outer(_COLUMNS, phases + 0.25)) * np.sin(np.pi * phases) / np.sqrt(half)
    across = 1j * own * (-1.0) ** _COLUMNS[:, None]
    before, after = np.zeros_like(own), np.zeros_like(own)
    before[:, :half], after[:, half:] = across[:, half:], across[:, :half]
    return np.vstack([before, own, after]).astype(np.complex64).view(np.float32)


_SYNTHESIS = _synthesis()


class SpectrumHistory(Restorable):
    """One byte a cell. Each frame scales each bin to its loudest beam, which leaves 50 dB below it."""

    SAVED = ("_cells", "_scales", "_correlation", "_next")

    def __init__(self, band: SearchBand, axis: BeamAxis) -> None:
        self._band, self._axis = band, axis
        self._cells = np.zeros((_FRAMES, axis.count, band.bins), np.int8)
        self._scales = np.zeros((_FRAMES, band.bins), np.float32)
        self._correlation: Floats = np.zeros((axis.count, band.cells), np.float32)
        self._next = 0
        # With these, one synthesis serves every bin. A frame across a join also turns odd bins over.
        own = np.resize(np.array([1, 1, -1, -1], np.float32), band.bins)
        self._signs = own * np.float32((-1) ** band.first_bin), own

    def push(self, frames: Complexes, whitened: WhitenedBeams | None = None) -> None:
        """One second's (frames, beams, bins), as they are or with the gains that have `whitened` them."""
        if whitened:
            self._correlation = whitened.correlation
        self._scales[self._next] = 0  # after a gap there is no frame across the join
        parts = np.empty(frames.shape[1:], np.float32)
        for back in range(-len(frames), 0):
            own, row = back + 2, self._next + back + 2
            parts[:, 1 - own :: 2] = frames[back].real[:, 1 - own :: 2]
            parts[:, own::2] = frames[back].imag[:, own::2]
            if whitened:
                parts *= whitened.cell_gains[back].repeat(CELL_BINS, axis=1)
            scale = np.maximum(parts.max(axis=0), -parts.min(axis=0)) / 127 + 1e-30
            parts *= 1 / scale
            self._cells[row] = np.rint(parts, out=parts)
            self._scales[row] = scale * self._signs[own] * (whitened.bin_gains[back] if whitened else 1)
        self._next = (self._next + 2) % _FRAMES

    def cut(self, bins: Floats, beams: Floats, rates: Floats, seconds: int) -> Complexes:
        """(places, lines, seconds × CUT_BINS) samples, with `bins` at 0 Hz, in which noise keeps its power.

        `beams` is (places, lines): where paths end that have moved at `rates` beams a second. Between two
        beams a path takes their weighted sum, whose noise depends on their correlation.
        """
        band, axis = self._band, self._axis
        # Arrays are (across the join or own, bins of the cut, places, lines, seconds).
        back = np.arange(2 * seconds, 0, -1).reshape(-1, 2).T[:, None, None, None]
        rows, whole = (self._next - back) % _FRAMES, bins.astype(np.intp)[:, None]
        place = (beams[..., None] - rates[:, None] * (back / 2)).astype(np.float32, order="C")
        if not axis.circular:
            place = np.minimum(np.maximum(place, 0), axis.count - 1)
        below = np.floor(place)
        share, lower = place - below, axis.fold(below.astype(np.intp))
        first = rows * (axis.count * band.bins) + (whole + _COLUMNS[0])
        parts = np.empty((3, CUT_BINS, *beams.shape, seconds), np.float32)
        heard = parts[:2]
        heard[:] = self._fetch(first + lower * band.bins)
        if share.any():
            correlation = self._correlation.take(lower * band.cells + whole // CELL_BINS)
            norm = 1 / np.sqrt(1 - 2 * share * (1 - share) * (1 - correlation))
            heard *= (1 - share) * norm
            heard += self._fetch(first + axis.fold(lower + 1) * band.bins) * (share * norm)
        heard *= self._scales.take(rows * band.bins + whole + _COLUMNS[:, None, None, None])
        parts[2].ravel()[:-1] = parts[0].ravel()[1:]
        parts[2, ..., -1] = 0
        samples = (parts.reshape(3 * CUT_BINS, -1).T @ _SYNTHESIS).view(np.complex64)
        samples = samples.reshape(*beams.shape, -1)
        step = ((whole - bins[:, None]) * (2 * np.pi / CUT_BINS)).astype(np.float32)
        phase = step * np.arange(seconds * CUT_BINS, dtype=np.float32)
        samples *= np.cos(phase) + 1j * np.sin(phase)
        return np.asarray(samples)

    def overlapped(self, seconds: int) -> Mask:
        """The samples of a cut in which two frames overlap.

        The others, at its end and beside gaps, also hold the sound's conjugate. That is the same on one beam,
        but on hydrophones it comes from the opposite direction.
        """
        joined = self._scales[(self._next - np.arange(2 * seconds, 0, -2)) % _FRAMES, 0] != 0
        return np.append(joined.repeat(2)[1:], False).repeat(CUT_BINS // 2)

    def _fetch(self, index: Integers) -> Integers:
        # Every run of CUT_BINS cells as one item: fetching them whole is several times faster.
        runs = np.ndarray(self._cells.size - CUT_BINS + 1, f"V{CUT_BINS}", self._cells, strides=(1,))
        cells = runs[index.ravel()].view(np.int8).reshape(2, *index.shape[2:], CUT_BINS)
        return np.ascontiguousarray(cells.transpose(0, 4, 1, 2, 3))
