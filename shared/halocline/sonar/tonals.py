"""The lines that one contact is known by, followed in frequency from second to second."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from halocline.arrays import Floats, Mask
from halocline.sonar.presence import FULL_CREDIT, PART_TOLL, Evidence, spend
from halocline.sonar.search_space import CELL_BINS
from halocline.sonar.sightings import LineSighting
from halocline.sonar.whitener import Second

MAX_LINES = 16
SAME_LINE_BINS = 1.6  # the main lobe of the sine window
WEAKEST = 0.3  # of the noise in a bin; a line that reads less is fading or gone, and keeps some weight
_AROUND = np.arange(-1, 3)[:, None]  # half bins
_POWER_SIGMA = 0.75  # of one second's whitened power
_BIN, _STRENGTH, _SNR, _CREDIT = range(4)


class Tonals:
    """A line's strength is its whitened power over the noise; its SNR is free of the losses of whitening."""

    def __init__(self, table: NDArray[Any] | None = None) -> None:
        self.table: Floats = np.empty((0, 4)) if table is None else np.array(table)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def bins(self) -> Floats:
        return self.table[:, _BIN]

    @property
    def strengths(self) -> Floats:
        return self.table[:, _STRENGTH]

    @property
    def snrs(self) -> Floats:
        return self.table[:, _SNR]

    @property
    def credits(self) -> Floats:
        return self.table[:, _CREDIT]

    def find(self, bin_: float) -> int | None:
        apart = np.abs(self.bins - bin_)
        return int(apart.argmin()) if apart.size and apart.min() < SAME_LINE_BINS else None

    def add(self, line: LineSighting) -> None:
        if self.find(line.bin) is None:
            self.absorb(np.array([[line.bin, line.strength, line.snr, FULL_CREDIT]]))

    def absorb(self, table: Floats) -> None:
        """The strongest stay, and two that have run together become one."""
        table = np.concatenate([self.table, table])
        table = table[np.argsort(-table[:, _SNR])]
        doubles = np.tril(np.abs(table[:, _BIN, None] - table[:, _BIN]) < 1, -1).any(axis=1)
        self.table = table[~doubles][:MAX_LINES]

    def keep(self, kept: Mask) -> None:
        self.table = self.table[kept]
        if len(self) > 1 and np.diff(np.sort(self.bins)).min() < 1:
            self.absorb(self.table[:0])

    def follow(self, second: Second, beam: int) -> Evidence:
        bins, strengths, snrs, credits = self.table.T
        power = second.power[beam]
        excess = power[np.rint(2 * bins).astype(np.intp)] - 1
        below = bins.astype(np.intp)
        floor = second.floor[:, below // CELL_BINS]
        left, right = second.relative[:, below], second.relative[:, below + 1]
        profiles = (left + (right - left) * (bins - below) - floor) * (1.3 / floor[beam])
        snr = (left[beam] * second.lift[below] + right[beam] * second.lift[below + 1]) / floor[beam] - 2

        scores = excess / _POWER_SIGMA
        weights = strengths / (1 + strengths)
        weight = float(weights @ weights) ** 0.5
        evidence = Evidence(
            log_likelihood=profiles @ weights - (np.log1p(strengths) - weights).sum(),
            score=float(np.minimum(scores, FULL_CREDIT) @ weights) / weight,
            expected=float(strengths @ weights) / weight,
            weight=weight,
        )
        faded = (excess < 0.3 * strengths) & (strengths > 5)  # a silence is no measure of a line
        gain = np.minimum(np.maximum(strengths / 12, 0.06), 0.7) * ~(faded & (scores < 4))
        half_bins = (2 * bins).astype(np.intp)
        around = power[half_bins + _AROUND]
        lower, upper = around[::2] + (around[1::2] - around[::2]) * (2 * bins - half_bins)
        error = 0.45 * (upper - lower) / np.maximum(np.maximum(strengths, excess), 1)
        bins += gain * np.minimum(np.maximum(error, -1), 1)
        bins[:] = np.minimum(np.maximum(bins, 3), len(second.lift) - 4)
        gain = np.minimum(gain, 0.25)
        strengths[:] = np.maximum(strengths + gain * (excess - strengths), WEAKEST)
        snrs[:] = np.maximum(snrs + gain * (snr / 0.95 - snrs), WEAKEST)
        credits[:] = spend(credits, scores, PART_TOLL)
        return evidence
