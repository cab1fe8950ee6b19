"""The lines that one track is known by, followed in frequency from second to second."""

import math
from itertools import pairwise

import numpy as np

from halocline.arrays import Floats, Integers, Mask
from halocline.restorable import Restorable
from halocline.sonar.detection.detections import Measurement
from halocline.sonar.detection.measurement import LINE_COUNT
from halocline.sonar.detection.receiver import line_power
from halocline.sonar.spectra.band import CELL_BINS, EDGE_BINS

MAX_LINES = 16
SAME_LINE_BINS = 1.6  # the main lobe of the sine window
WEAKEST = 0.5  # of the noise in a bin; no weaker line can be found, so one that reads less is going
OFFSET_MEMORY_S = 6
SURE = 6.0
"""The log odds of each sound are kept within ±this, and fall by at most 1 a second."""
SOUNDING = 3.5  # the log odds above which a faint sound's strength is learned
_OFFSETS = np.arange(-5, 6) / 2  # bins


class Tonals(Restorable):
    """A line's strength is its power over all broadband sound in one bin. Its `unmasked` strength leaves
    other ships' sound out of that."""

    SAVED = ("table",)

    def __init__(self) -> None:
        self.table: Floats = np.empty((5, 0))

    def __len__(self) -> int:
        return len(self.bins)

    @property
    def bins(self) -> Floats:
        return np.asarray(self.table[0])

    @property
    def unmasked(self) -> Floats:
        return np.asarray(self.table[1])

    @property
    def strengths(self) -> Floats:
        return np.asarray(self.table[2])

    @property
    def log_odds(self) -> Floats:
        return np.asarray(self.table[3])

    @property
    def known(self) -> Mask:
        """They sound, and from the track's direction. The rest are left to the search, to be placed anew."""
        return np.asarray((self.log_odds > 0) & (np.abs(self.table[4]) < 1))

    def snrs(self, spectrum: Floats) -> Floats:
        """Over the sea alone."""
        return np.asarray(np.maximum(self.unmasked, self.strengths) * (1 + spectrum[self.cells]))

    @property
    def cells(self) -> Integers:
        return self.bins.astype(np.intp) // CELL_BINS

    def at(self, bin_: float) -> Mask:
        return np.asarray(np.abs(self.bins - bin_) < SAME_LINE_BINS)

    def add(self, bin_: float, strength: float) -> None:
        self.keep(~self.at(bin_))
        self.absorb(np.array([[bin_], [0], [max(strength, WEAKEST)], [SURE], [0]]))

    def absorb(self, table: Floats) -> None:
        """The strongest stay, and two that have run together become one."""
        table = np.hstack([self.table, table])
        table = table[:, np.lexsort((-table[2], table[3] <= 0))]
        doubles = np.tril(np.abs(table[0, :, None] - table[0]) < 1, -1).any(axis=1)
        self.table = table[:, ~doubles][:, :MAX_LINES]

    def keep(self, kept: Mask) -> None:
        self.table = self.table[:, kept]

    def follow(self, heard: Measurement, spectrum: Floats) -> list[float]:
        """Returns each line's log likelihood ratio in this second. `spectrum` is the track's own."""
        known, offsets = self.known, self.table[4]
        offsets *= 1 - 1 / OFFSET_MEMORY_S
        offsets[known] += heard.line_offsets.clip(-3, 3) / OFFSET_MEMORY_S
        if any(upper - lower < 1 for lower, upper in pairwise(sorted(self.bins.tolist()))):
            self.absorb(self.table[:, :0])
        last = heard.frames.shape[1] - EDGE_BINS - 1
        around = line_power(heard.frames, (self.bins[:, None] + _OFFSETS).clip(0, last + 2).ravel())
        ratios, lines = [], self.table.T.tolist()
        # There are few lines, so plain numbers are several times faster than arrays.
        for line, powers in zip(lines, around.reshape(len(lines), -1).tolist(), strict=True):
            bin_, unmasked, strength, log_odds, _ = line
            floor = heard.floor.item(cell := int(bin_) // CELL_BINS)
            masking = max(floor / (1.5 * heard.noise.item(cell) * (1 + spectrum.item(cell))), 1)
            strength = unmasked / masking if unmasked > 0 else strength
            # Doppler moves a loud line by whole bins, but another ship's louder line must not draw it away.
            fits = [min(powers[5 + 2 * by] / floor, strength) - 10 * by**2 for by in range(-2, 3)]
            jump = fits.index(max(fits)) - 2
            lower, power, upper = (each / floor for each in powers[4 + 2 * jump : 7 + 2 * jump])
            ratios.append(LINE_COUNT * (power * strength / (1 + strength) - math.log1p(strength)))
            log_odds = _clamp(log_odds + max(ratios[-1], -1), -SURE, SURE)

            # Silence measures nothing, or a line that has stopped would live on as a faint one.
            sounding = ratios[-1] > 0 if strength > 5 else log_odds > SOUNDING
            gain = _clamp(strength / 12, 0.06, 0.7) * sounding
            error = 0.45 * (upper - lower) / max(strength, power - 1, 1)
            bin_ = _clamp(bin_ + jump + gain * _clamp(error, -1, 1), EDGE_BINS, last)
            # A line that another ship's noise has drowned is not getting weaker.
            strength += min(gain, 0.25) * min(strength / WEAKEST, 1) ** 2 * (power - 1 - strength)
            line[:4] = bin_, max(strength * masking, WEAKEST), strength, log_odds
        self.table = np.array(lines).T
        return ratios


def _clamp(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value
