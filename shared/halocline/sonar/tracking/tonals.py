"""The lines that one track is known by, followed in frequency from second to second."""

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
_OFFSETS = np.arange(-5, 6)[:, None] / 2  # bins
_JUMP_PENALTIES = 10 * _OFFSETS[1::2] ** 2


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

    def follow(self, heard: Measurement, spectrum: Floats) -> Floats:
        """Returns each line's log likelihood ratio in this second. `spectrum` is the track's own."""
        known, offsets = self.known, self.table[4]
        offsets *= 1 - 1 / OFFSET_MEMORY_S
        offsets[known] += heard.line_offsets.clip(-3, 3) / OFFSET_MEMORY_S
        if len(self) > 1 and np.diff(np.sort(self.bins)).min() < 1:
            self.absorb(self.table[:, :0])
        bins, unmasked, strengths, log_odds, _ = self.table
        last = heard.frames.shape[1] - EDGE_BINS - 1
        floor = heard.floor[cells := self.cells]
        masking = np.maximum(floor / (1.5 * heard.noise * (1 + spectrum))[cells], 1)
        strengths[:] = np.where(unmasked > 0, unmasked / masking, strengths)
        around = (
            line_power(heard.frames, (bins + _OFFSETS).clip(0, last + 2).ravel()).reshape(-1, len(bins))
            / floor
        )
        # Doppler moves a loud line by whole bins, but another ship's louder line must not draw it away.
        jump = (np.minimum(around[1::2], strengths) - _JUMP_PENALTIES).argmax(axis=0)
        lower, power, upper = around[2 * jump + np.arange(3)[:, None], np.arange(len(bins))]
        ratios = LINE_COUNT * (power * strengths / (1 + strengths) - np.log1p(strengths))
        log_odds[:] = (log_odds + np.maximum(ratios, -1)).clip(-SURE, SURE)

        gain = (strengths / 12).clip(0.06, 0.7) * ((ratios > 0) | (strengths < 5))  # silence measures nothing
        error = 0.45 * (upper - lower) / np.maximum(np.maximum(strengths, power - 1), 1)
        bins[:] = (bins + jump - 2 + gain * error.clip(-1, 1)).clip(EDGE_BINS, last)
        # A line that another ship's noise has drowned is not getting weaker.
        gain = np.minimum(gain, 0.25) * np.minimum(strengths / WEAKEST, 1) ** 2
        strengths += gain * (power - 1 - strengths)
        unmasked[:] = np.maximum(strengths * masking, WEAKEST)
        return np.asarray(ratios)
