"""The second look at a candidate line: coherent over stretches, and incoherent from one stretch to the next.

One stretch of 30 s comes near the limit for a stable tone; shorter ones forgive wander. Under noise the
summed power of M stretches is gamma distributed with shape M, which gives each test an exact probability.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from halocline.arrays import Complexes, Floats, Mask
from halocline.sonar.spectra.history import CUT_BINS

SEARCHED_BINS = 0.4  # on each side of a candidate, whose sums place it to about 0.15
WANDER_BINS = 1.0  # on each side
WANDER_GAIN = 1.31  # what noise gains from choosing its best path, as measured
STEP_PENALTY = 1.0  # in the power of noise
WANDER_PATHS = 3.5  # ln of how many more ways noise has to pass when it may wander, as counted
PATHS_PER_S = 0.4  # of a window: how many more independent paths move than stand still
_STEPS_PER_RESOLUTION = 3  # loses under 0.4 dB between two frequencies


@dataclass(frozen=True)
class LineTest:
    window_s: int
    stretch_s: int
    share: float
    """Of the false contacts that lines may cause."""
    wanders: bool = False
    """The frequency may move a step from one stretch to the next."""

    @property
    def stretches(self) -> int:
        return self.window_s // self.stretch_s

    @property
    def noise_power(self) -> float:
        """The mean of `power` in noise."""
        return self.stretches * (WANDER_GAIN if self.wanders else 1)

    @cached_property
    def offsets(self) -> Floats:
        """The frequencies that are tried, in bins from the candidate."""
        steps = round(
            (WANDER_BINS if self.wanders else SEARCHED_BINS) * _STEPS_PER_RESOLUTION * self.stretch_s
        )
        return np.arange(-steps, steps + 1) / (_STEPS_PER_RESOLUTION * self.stretch_s)

    @cached_property
    def _tones(self) -> Complexes:
        samples = self.stretch_s * CUT_BINS
        tones = np.exp(-2j * np.pi * np.outer(np.arange(samples) / CUT_BINS, self.offsets)) / np.sqrt(samples)
        return np.asarray(tones, np.complex64)

    @cached_property
    def log_trials(self) -> float:
        """Independent tries per beam, bin and second, over this test's share. The window slides and the
        frequencies overlap, so there are more of them than there are resolution cells."""
        return float(
            np.log(2.5 * self.stretch_s * min(1, 6 / self.window_s) / self.share)
            + WANDER_PATHS * self.wanders
        )

    def power(self, signals: Complexes) -> Floats:
        """(offsets, signals), from the newest `window_s` of each signal."""
        stretches = signals[:, -self.window_s * CUT_BINS :].reshape(-1, self.stretch_s * CUT_BINS)
        power: Floats = np.abs(self._tones.T @ stretches.T) ** 2
        if self.wanders:
            return _best_wander(power.reshape(len(power), len(signals), -1))
        return (power.reshape(-1, self.stretches) @ np.ones(self.stretches, np.float32)).reshape(
            len(power), -1
        )

    def log_evidence(self, power: Floats, moving: Mask | bool = False) -> Floats:
        """−ln of how often noise gets this far, per beam, bin and second."""
        chance = special.gammaincc(self.stretches, np.asarray(power, float))
        trials = self.log_trials + math.log(PATHS_PER_S * self.window_s) * moving
        return np.asarray(-np.log(np.maximum(chance, 1e-300)) - trials)


def _best_wander(power: Floats) -> Floats:
    """Viterbi: from (offsets, signals, stretches), the best sum that ends at each offset."""
    first, *others = np.ascontiguousarray(power.transpose(2, 0, 1))
    total: Floats = first
    for stretch in others:
        stepped = total - STEP_PENALTY
        np.maximum(total[1:], stepped[:-1], out=total[1:])
        np.maximum(total[:-1], stepped[1:], out=total[:-1])
        total += stretch
    return total


# Shorter windows come first, and win a tie: they say best where a target is now.
SHORT_TESTS = (LineTest(4, 1, 0.03), LineTest(8, 8, 0.15), LineTest(8, 4, 0.07), LineTest(8, 1, 0.07))
LONG_TESTS = (
    LineTest(15, 15, 0.05),
    LineTest(15, 3, 0.05),
    LineTest(30, 30, 0.2),
    LineTest(30, 10, 0.08),
    LineTest(30, 5, 0.1),
    LineTest(30, 2, 0.2, wanders=True),
    LineTest(30, 1, 0.1),
)
