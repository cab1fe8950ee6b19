"""The last half minute of spectra, from which any line on any path can be cut as a slow signal."""

import numpy as np
from scipy import ndimage

from halocline.arrays import Complexes, Floats, Integers
from halocline.restorable import Restorable
from halocline.sonar.array.directions import BeamAxis
from halocline.sonar.spectra.band import CELL_BINS, SearchBand

HISTORY_S = 30
CUT_BINS = 6
"""A cut is this many bins wide, so it has this many samples a second."""
_FRAMES = 2 * HISTORY_S
_FIRST = 1 - CUT_BINS // 2


def _synthesis() -> Floats:
    """From a frame's bins to the two halves of its windowed samples, all as pairs of reals."""
    phases = (np.arange(CUT_BINS) + 0.5) / CUT_BINS
    tones = np.exp(2j * np.pi * np.outer(np.arange(CUT_BINS) + _FIRST, phases))
    tones *= np.sin(np.pi * phases) / np.sqrt(2 * CUT_BINS)
    pairs = np.stack([tones, 1j * tones], axis=1).astype(np.complex64).view(np.float32)
    return np.array(np.hsplit(pairs.reshape(2 * CUT_BINS, -1), 2))


_SYNTHESIS = _synthesis()


class SpectrumHistory(Restorable):
    """Two bytes a cell. Each second scales each bin to its loudest beam, which leaves 45 dB below it."""

    SAVED = ("_cells", "_scales", "_correlation", "_next")

    def __init__(self, band: SearchBand, axis: BeamAxis) -> None:
        self._band, self._axis = band, axis
        self._cells = np.zeros((_FRAMES, axis.count, 2 * band.bins), np.int8)
        self._scales = np.zeros((_FRAMES, band.bins), np.float32)
        self._correlation: Floats = np.zeros((axis.count, band.cells), np.float32)
        self._next = 0

    def push(self, frames: Complexes, loudest: Floats, correlation: Floats | None = None) -> None:
        """One second's (frames, beams, bins), and in each bin the highest of their mean powers.

        `correlation` is that of each beam and the next, by cell, for cuts that pass between them.
        """
        if correlation is not None:
            # Smoothed, and never below 0, since too low a value would pass noise off as a line.
            self._correlation = np.maximum(ndimage.uniform_filter1d(correlation, 3, mode="nearest"), 0)
        # Neither frame can have more than twice the mean power of the two.
        scale = np.sqrt(2 * loudest + np.float32(1e-30)) / np.float32(126.9)
        gain = (1 / scale).repeat(2)
        self._scales[self._next : self._next + 2] = 0
        for row, frame in enumerate(frames, self._next + 2 - len(frames)):
            scaled = frame.view(np.float32) * gain
            self._cells[row], self._scales[row] = np.rint(scaled, out=scaled), scale
        self._next = (self._next + 2) % _FRAMES

    def cut(self, bins: Floats, beams: Floats, rates: Floats, seconds: int) -> Complexes:
        """(places, lines, seconds × CUT_BINS) samples, with `bins` at 0 Hz, in which noise keeps its power.

        `beams` is (places, lines): where paths end that have moved at `rates` beams a second. Between two
        beams a path takes their weighted sum, whose noise depends on their correlation.
        """
        band, axis = self._band, self._axis
        count = 2 * seconds
        rows = (self._next - count + np.arange(count)) % _FRAMES
        place = (beams[..., None] - rates[:, None] * (np.arange(count, 0, -1) / 2)).astype(np.float32)
        if not axis.circular:
            place = np.minimum(np.maximum(place, 0), axis.count - 1)
        share = place - np.floor(place)
        below = np.floor(place).astype(np.intp)
        whole = bins.astype(np.intp)
        first = rows * axis.count * band.bins + (whole[:, None] + _FIRST)
        lower = axis.fold(below)
        # The short axis comes first, so that numpy's inner loops run along the long ones.
        parts = self._fetch(first + lower * band.bins)
        if share.any():
            correlation = self._correlation.take(lower * band.cells + whole[:, None] // CELL_BINS)
            norm = 1 / np.sqrt(1 - 2 * share * (1 - share) * (1 - correlation))
            parts *= (1 - share) * norm
            upper = self._fetch(first + axis.fold(below + 1) * band.bins)
            upper *= share * norm
            parts += upper
        columns = whole[:, None] + (_FIRST + np.arange(CUT_BINS))[:, None, None]
        scales = self._scales.take(rows * band.bins + columns)
        # Frames across a join start halfway through a second, which turns the phase of odd bins over.
        scales[..., ::2] *= 1 - 2 * ((whole[:, None] + band.first_bin) % 2)
        parts *= scales.repeat(2, axis=0)[:, None]
        halves = parts.reshape(2 * CUT_BINS, -1).T @ _SYNTHESIS
        rising, falling = (half.view(np.complex64).reshape(*beams.shape, -1) for half in halves)
        falling[..., : -CUT_BINS // 2] += rising[..., CUT_BINS // 2 :]
        phase = np.outer(-2 * np.pi * (bins - whole), np.arange(seconds * CUT_BINS) / CUT_BINS).astype(
            np.float32
        )
        falling *= np.cos(phase) + 1j * np.sin(phase)
        return np.asarray(falling)

    def _fetch(self, index: Integers) -> Floats:
        # Every run of CUT_BINS cells as one item: fetching them whole is several times faster.
        runs = np.ndarray(self._cells.size // 2 - CUT_BINS + 1, f"V{2 * CUT_BINS}", self._cells, strides=(2,))
        parts = runs[index.ravel()].view(np.int8).reshape(-1, 2 * CUT_BINS)
        return parts.T.astype(np.float32, order="C").reshape(-1, *index.shape)
