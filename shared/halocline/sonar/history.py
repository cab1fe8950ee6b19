"""The last half minute of whitened spectra, from which any line on any path can be cut as a slow signal."""

import numpy as np

from halocline.arrays import Complexes, Floats, Integers
from halocline.sonar.search_space import SearchSpace
from halocline.sonar.spectra import Second

HISTORY_S = 30
CUT_BINS = 6
"""A cut is this many bins wide, so it has this many samples a second."""
_FRAMES = 2 * HISTORY_S
_PHASES = (np.arange(CUT_BINS) + 0.5) / CUT_BINS
_FIRST = 1 - CUT_BINS // 2
_SYNTHESIS = (
    np.exp(2j * np.pi * np.outer(np.arange(CUT_BINS) + _FIRST, _PHASES))
    * np.sin(np.pi * _PHASES)
    / np.sqrt(2 * CUT_BINS)
).astype(np.complex64)


class SpectrumHistory:
    """Two bytes a cell. Each bin of each frame is scaled to its loudest beam, which leaves 48 dB below it."""

    def __init__(self, space: SearchSpace) -> None:
        self._space = space
        self._cells = np.zeros((_FRAMES, space.beams, 2 * space.bins), np.int8)
        self._scales = np.zeros((_FRAMES, space.bins), np.float32)
        self._next = 0
        # Every run of CUT_BINS cells as one item: fetching them whole is several times faster.
        self._cuts = np.ndarray(
            self._cells.size // 2 - CUT_BINS + 1, f"V{2 * CUT_BINS}", self._cells, strides=(2,)
        )

    def push(self, second: Second) -> None:
        for frame in second.frames:
            if frame is None:
                self._scales[self._next] = 0
            else:
                parts = frame.view(np.float32)
                largest = np.maximum(parts.max(axis=0), -parts.min(axis=0))
                scale = np.maximum(np.maximum(largest[::2], largest[1::2]), 1e-3) / np.float32(127)
                self._scales[self._next] = scale
                scaled = parts * (1 / scale).repeat(2)
                self._cells[self._next] = np.rint(scaled, out=scaled)
            self._next = (self._next + 1) % _FRAMES

    def cut(self, bins: Floats, beams: Floats, rates: Floats, seconds: int, correlation: Floats) -> Complexes:
        """(paths, seconds × CUT_BINS) samples, with `bins` shifted to 0 Hz, in which noise has unit power.

        A path ends at `beams` and has moved at `rates` beams a second. Between two beams it takes their
        weighted sum, whose noise depends on their `correlation`.
        """
        space = self._space
        count = 2 * seconds
        rows = (self._next - count + np.arange(count)) % _FRAMES
        place = beams[:, None] - rates[:, None] * (np.arange(count, 0, -1) / 2)
        if not space.circular:
            place = np.clip(place, 0, space.beams - 1)
        below = np.floor(place).astype(np.intp)
        share = (place - below).astype(np.float32)
        whole = bins.astype(np.intp)
        first = whole[:, None] + _FIRST
        cells = self._fetch(rows, below, first)
        if share.any():
            norm = 1 / np.sqrt(1 - 2 * share * (1 - share) * (1 - correlation[:, None].astype(np.float32)))
            cells *= ((1 - share) * norm)[..., None]
            cells += self._fetch(rows, below + 1, first) * (share * norm)[..., None]
        cells *= self._scales.take((rows * space.bins)[:, None] + (first + np.arange(CUT_BINS))[:, None])
        frames = (cells.reshape(-1, CUT_BINS) @ _SYNTHESIS).reshape(len(bins), count, 2, CUT_BINS // 2)
        # Frames across a join start halfway through a second, and that turns each bin's phase.
        turns = (whole + space.first_bin) * (space.samples // 2) / space.samples
        frames[:, ::2] *= np.exp(-2j * np.pi * turns).astype(np.complex64)[:, None, None, None]
        signal = frames[:, :, 1].copy()
        signal[:, :-1] += frames[:, 1:, 0]
        signal = signal.reshape(len(bins), -1)
        phase = np.outer(-2 * np.pi * (bins - whole), np.arange(signal.shape[1]) / CUT_BINS).astype(
            np.float32
        )
        shifted: Complexes = signal * (np.cos(phase) + 1j * np.sin(phase))
        return shifted

    def _fetch(self, rows: Integers, beams: Integers, first: Integers) -> Complexes:
        index = (rows * self._space.beams + self._space.fold(beams)) * self._space.bins + first
        parts = self._cuts[index.ravel()].view(np.int8).astype(np.float32)
        return parts.view(np.complex64).reshape(*index.shape, CUT_BINS)
