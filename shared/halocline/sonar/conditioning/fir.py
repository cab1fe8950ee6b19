"""One FIR filter on many channels, block after block."""

import numpy as np
from scipy import fft

from halocline.arrays import Complexes, Floats

CACHED_SAMPLES = 2**17  # worked on at once, in fours of channels, as the FFT takes them


class StreamingFir:
    """Overlap-save in single precision. Any division into blocks gives the same output."""

    def __init__(self, taps: Floats) -> None:
        self._taps = np.asarray(taps, np.float32)
        self._history: Floats | None = None
        self._size = 0
        self._response: Complexes = np.zeros(0, np.complex64)

    def restart(self, lead_in: Floats | None = None) -> None:
        """Forgets the past. `lead_in`, (channels, at least the taps), stands in for it; by default, zeros."""
        self._history = None if lead_in is None else lead_in[:, lead_in.shape[1] - len(self._taps) + 1 :]

    def process(self, block: Floats) -> Floats:
        """`block` is (channels, samples), and so is the result."""
        overlap, (channels, samples) = len(self._taps) - 1, block.shape
        if not overlap:
            return block * self._taps
        size = fft.next_fast_len(overlap + samples, real=True)
        if size != self._size:
            self._size, self._response = size, fft.rfft(self._taps, size)
        history = np.zeros((channels, overlap), np.float32) if self._history is None else self._history
        self._history = np.hstack([history[:, samples:], block[:, -overlap:]], dtype=np.float32)
        filtered, step = np.empty(block.shape, np.float32), max(CACHED_SAMPLES // size // 4, 1) * 4
        joined = np.zeros((min(step, channels), size), np.float32)
        for first in range(0, channels, step):
            rows, part = slice(first, first + step), joined[: channels - first]
            part[:, :overlap], part[:, overlap : overlap + samples] = history[rows], block[rows]
            spectrum = fft.rfft(part)
            spectrum *= self._response
            filtered[rows] = fft.irfft(spectrum, size, overwrite_x=True)[:, overlap : overlap + samples]
        return filtered
