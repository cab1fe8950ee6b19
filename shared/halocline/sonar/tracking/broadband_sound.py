"""The broadband sound that one track is known by: its strength s in each cell, learned as ln(1 + s)."""

from functools import lru_cache

import numpy as np

from halocline.arrays import Floats, Integers, Mask
from halocline.restorable import Restorable
from halocline.sonar.detection.detections import BroadbandDetection, Measurement
from halocline.sonar.tracking.tonals import SOUNDING, SURE

MEMORY_S = (2.0, 30.0)  # for the loudest and the weakest
SIGNIFICANT = 2.5  # σ
CLEARLY_HEARD = 5.0  # σ in one second; a louder source may lose the rest and still be sounding
LASTING_MEMORY_S = 8
BAND_SHARE = 0.25  # of its greatest strength


class BroadbandSound(Restorable):
    SAVED = ("spectrum", "log_odds", "deflection", "_sums", "_precisions", "lasting", "_lasted")

    def __init__(self, cells: int) -> None:
        self.spectrum: Floats = np.zeros(cells)
        self.log_odds = -SURE
        self.deflection = 0.0
        """How many σ it is expected to stand out by in one second."""
        self._sums, self._precisions = np.zeros((2, cells))
        self.lasting: Floats = np.zeros(cells)
        """Its log level over the last seconds, in which a burst counts for little."""
        self._lasted = 0.0

    def __bool__(self) -> bool:
        return bool(np.count_nonzero(self.spectrum))

    def forget(self) -> None:
        self.restore(BroadbandSound(len(self.spectrum)).state())

    def add(self, found: BroadbandDetection, heard: Measurement) -> None:
        new = (found.spectrum > 0) & ((self.spectrum < found.spectrum / 2) | (self.log_odds < 0))
        self.spectrum = np.where(new, found.spectrum, self.spectrum * (self.log_odds >= 0))
        self._precisions[new] = heard.precision[new] * found.window_s
        self._sums[new] = (self._precisions * np.log1p(found.spectrum))[new]
        self.log_odds = SURE if found.window_s > 1 else max(self.log_odds, 0)

    def follow(self, heard: Measurement) -> float:
        """Returns the log likelihood ratio of this second, from a filter that is matched to the spectrum."""
        levels, expected = np.log(np.maximum(heard.floor / heard.noise, 0.1)), np.log1p(self.spectrum)
        weights = heard.precision * expected
        sigma = float(np.sqrt(weights @ expected + (heard.bias_sd @ weights) ** 2)) + 1e-9
        self.deflection = float(weights @ expected) / sigma
        tested = min(self.deflection, CLEARLY_HEARD)
        ratio = tested * (float(weights @ levels) / sigma - tested / 2)
        if not np.count_nonzero(weights) and heard.clear @ expected >= expected.sum() / 2:
            ratio = -SURE  # it lay under a line, and was that line's skirt
        self.log_odds = min(max(self.log_odds + max(ratio, -1), -SURE), SURE)
        # Silence measures nothing, or a sound that has stopped would live on as a faint one.
        if ratio > 0 or (self.deflection < CLEARLY_HEARD / 2 and self.log_odds > SOUNDING):
            self._learn(levels, heard)
            self.lasting += (expected - self.lasting) / LASTING_MEMORY_S
            self._lasted += (1 - self._lasted) / LASTING_MEMORY_S
        return ratio

    def stands_out(self, cells: Mask) -> bool:
        weights = np.log1p(self.spectrum) * cells
        return bool(weights @ self._sums > CLEARLY_HEARD * np.sqrt(weights**2 @ self._precisions))

    def best_cells(self) -> slice:
        """The run of cells in which it stands out most."""
        spectrum = np.expm1(self.lasting / self._lasted) if self._lasted else self.spectrum
        # A cell that says little has only been given its neighbours' strength.
        spectrum = spectrum * np.minimum(20 * self._precisions / (self._precisions.max() + 1e-9) + 0.01, 1)
        peak = int(spectrum.argmax())
        weak = [True, *(spectrum < BAND_SHARE * spectrum[peak]).tolist(), True]
        return slice(peak - weak[peak::-1].index(True), weak.index(True, peak + 2) - 1)

    def _learn(self, levels: Floats, heard: Measurement) -> None:
        memory_s = min(max(400 / (self.deflection**2 + 1), MEMORY_S[0]), MEMORY_S[1])
        kept = 1 - heard.clear / memory_s
        self._sums = kept * self._sums + heard.precision * levels
        self._precisions = kept * self._precisions + heard.precision
        level, variance = _smoothed(self._sums, self._precisions)
        spectrum = np.expm1(level) * (level > SIGNIFICANT * np.sqrt(variance / 2 + heard.bias_sd**2))
        if spectrum.any():  # otherwise the last one stays, and the evidence turns against it
            self.spectrum = spectrum


def _smoothed(sums: Floats, precisions: Floats) -> tuple[Floats, Floats]:
    """Each cell's mean and its variance, over the widest window that agrees with all the narrower ones.

    This is the rule of intersecting confidence intervals. It keeps edges, and averages where there are none.
    """
    running = np.zeros((2, len(sums) + 1))
    running[:, 1:] = sums, precisions
    ends = running.cumsum(axis=1).take(_windows(len(sums)), axis=1)
    totals = ends[:, 1] - ends[:, 0]
    variance = 1 / (totals[1] + 1e-3)
    mean, reach = totals[0] * variance, 1.5 * np.sqrt(variance)
    agree = np.maximum.accumulate(mean - reach) <= np.minimum.accumulate(mean + reach)
    widest = agree.sum(axis=0) - 1, np.arange(len(sums))
    return mean[widest], variance[widest]


@lru_cache(maxsize=4)
def _windows(cells: int) -> Integers:
    reach = np.array([0, 1, 3, 8, 20, cells])[:, None]
    return np.asarray((np.arange(cells) + np.array([-reach, reach + 1])).clip(0, cells))
