"""The smooth colour of the noise, by which clicks are whitened before they are looked for.

It is measured on sound from which clicks have been removed. So it must never follow a bump: the notch in the
whitening would make clicks ring, and what the ringing leaves behind would raise the bump without end.
"""

import numpy as np

from halocline.arrays import Complexes, Floats
from halocline.restorable import Restorable
from halocline.sonar.spectra.band import CELL_BINS

MEMORY = 4  # measurements
WIDTH = 0.3  # of the smoothing, in ln(frequency): about an octave in all
DIP = 0.2  # in ln(amplitude): 1.7 dB under the smooth colour is a filter's edge, which is followed
EMPTY = 4.6  # 40 dB under the typical level there are only the artefacts of a resampler
RANGE = 7.0  # 60 dB: the most that the typical level is taken to lie under the highest
REFITS = 4


class NoiseColour(Restorable):
    SAVED = ("whitening", "_log_amplitude", "_measured")

    def __init__(self, bins: int) -> None:
        self.whitening: Floats = np.zeros(bins, np.float32)
        """Amplitude gains by bin; 0 where the spectrum is empty."""
        self._centres = (np.arange(bins // CELL_BINS) + 0.5) * CELL_BINS
        self._log_amplitude = np.zeros(len(self._centres))
        self._measured = 0
        apart = np.log(self._centres / self._centres[:, None])
        self._moments = np.exp(-0.5 * (apart / WIDTH) ** 2) * apart ** np.arange(3)[:, None, None]

    def measure(self, spectrum: Complexes) -> None:
        """From the rfft of (channels, samples). A mean of logarithms hardly sees lines or a loud channel."""
        amplitude = np.abs(spectrum[:, : len(self._centres) * CELL_BINS]) + np.float32(1e-15)
        measured = np.log(amplitude, out=amplitude).mean(axis=0).reshape(-1, CELL_BINS).mean(axis=1)
        self._measured += 1
        self._log_amplitude += (measured - self._log_amplitude) / min(self._measured, MEMORY)
        ordered = np.sort(self._log_amplitude)
        empty = max(ordered[len(ordered) * 3 // 4], ordered[-1] - RANGE) - EMPTY
        colour = np.interp(np.arange(len(self.whitening)), self._centres, self._without_bumps(empty))
        self.whitening[:] = np.exp(-colour) * (colour > empty + DIP)

    def _without_bumps(self, empty: float) -> Floats:
        """Local straight lines over log frequency, fitted again without the cells that dip below them."""
        level = self._log_amplitude
        smooth = np.full_like(level, -np.inf)
        for _ in range(REFITS):
            weights = (level > np.maximum(smooth - DIP, empty)) + 1e-6
            total, first, second = self._moments @ weights
            mean, tilt = self._moments[:2] @ (weights * level)
            second += 1e-4 * total  # a cell with no neighbours in reach has no slope
            smooth = (second * mean - first * tilt) / (total * second - first**2)
        return np.asarray(np.minimum(smooth, level + DIP))
