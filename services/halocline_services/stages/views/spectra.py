"""Each beam's running Welch spectrum, and the background against which it is shown."""

from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from halocline.arrays import Floats, Mask
from halocline.sonar.dissimilarity import periodogram

AVERAGE_S = 8
# An exponential mean with this weight is as steady as a plain mean of AVERAGE_S seconds.
NEWEST_WEIGHT = 2 / (AVERAGE_S + 1)
LOOKS_PER_SECOND = 1.9  # two half-overlapping Hann segments are nearly independent
BACKGROUND_EVERY_S = 4
# A second this much louder than the mean is scaled down, or one bang would fill the mean for minutes.
LOUDEST_JUMP = 100.0
# With fewer, the median across beams is not the background.
FEWEST_TO_COMPARE = 8
# The floor is a median over bands this many bins wide: narrow where sea noise is steep, then wider.
NARROWEST_BAND, WIDEST_BAND = 8, 64
LOFARGRAM_RANGE_DB = (-5.0, 25.0)
TINY = np.float32(1e-35)


class RunningSpectra:
    """Arrays are (beams, bins). A dead beam keeps its mean until it is back."""

    def __init__(self, beams: int, samples_per_second: int, *, directional: bool) -> None:
        shape = beams, samples_per_second // 2 + 1
        self.mean = np.zeros(shape, np.float32)
        self.live: Mask = np.zeros(beams, bool)
        self.seconds = 0
        self.whitening: Floats = np.zeros(shape, np.float32)
        """One over each beam's own smooth noise floor."""
        self.shared_lines: Floats = np.ones(shape[1], np.float32)
        """(bins,): how far most beams stand over their floors, as with mains hum."""
        self.typical: Floats = np.ones(shape[1], np.float32)
        """(bins,): the spectrum of the median beam."""
        self.gains: Floats = np.ones(beams, np.float32)
        """(beams,): each beam's floor over the median beam's."""
        self._directional = directional
        self._seconds_heard = np.zeros(beams, np.float32)
        self._tail = np.zeros((beams, samples_per_second // 2), np.float32)

    @property
    def comparable(self) -> bool:
        """Whether what most channels hear is background. On bare hydrophones it is the target."""
        return self._directional and int(self.live.sum()) >= FEWEST_TO_COMPARE

    @property
    def looks(self) -> float:
        """How many independent periodograms the mean is worth."""
        return 1 + LOOKS_PER_SECOND * min(self.seconds - 1, AVERAGE_S - 0.5)

    def add(self, samples: Floats, live: Mask, *, joined: bool) -> Floats:
        """Returns the new second's power over the noise floor."""
        if not live.all():
            samples = np.where(live[:, None], samples, np.float32(0))
        power = periodogram(samples)
        rest = samples.shape[1] - self._tail.shape[1]
        if joined:
            power += periodogram(np.concatenate([self._tail, samples[:, :rest]], axis=1))
            power *= 0.5
        self._tail[:] = samples[:, rest:]
        self._average(power, live)
        changed = not np.array_equal(live, self.live)
        self.live, self.seconds = live, self.seconds + 1
        if live.any() and (changed or self.seconds < AVERAGE_S or self.seconds % BACKGROUND_EVERY_S == 0):
            self._measure_background()
        with np.errstate(over="ignore"):
            power *= self.whitening
        return power

    def _average(self, power: Floats, live: Mask) -> None:
        self._seconds_heard += live
        weights = live * np.maximum(1 / np.maximum(self._seconds_heard, 1), NEWEST_WEIGHT)
        before, now = self.mean.mean(axis=1), power.mean(axis=1)
        allowed = np.where(before > 0, np.minimum(now, LOUDEST_JUMP * before), now)
        self.mean *= (1 - weights)[:, None]
        self.mean += power * (weights * allowed / (now + TINY))[:, None]

    def _measure_background(self) -> None:
        log_floor = band_floors(self.mean, self.looks)
        self.whitening = whitening(log_floor, self.mean.shape[1])
        typical_floor = middle(log_floor[self.live].T)
        self.gains = np.exp(middle(log_floor - typical_floor))
        self.shared_lines = np.ones_like(self.shared_lines)
        if self.comparable:
            self.shared_lines = np.maximum(middle((self.mean * self.whitening)[self.live].T), 1)
        self.typical = self.shared_lines / whitening(typical_floor, self.mean.shape[1])


def middle(values: Floats) -> Floats:
    """The upper median along the last axis. A sort is several times faster than np.median."""
    ordered = np.array(values, order="C")
    ordered.sort()
    return ordered[..., values.shape[-1] // 2]


def band_floors(spectra: Floats, looks: float) -> Floats:
    """The logarithm of the noise level in each band, (beams, bands). Lines do not lift it."""
    edges, _ = _bands(spectra.shape[1])
    medians = np.stack([middle(spectra[:, low:high]) for low, high in pairwise(edges)], axis=1)
    median_over_mean = (1 - 1 / (9 * looks)) ** 3  # of a χ² variable, after Wilson and Hilferty
    # A noiseless tone has no floor; rounding noise must not be blown up into one.
    rounding = 1e-12 * spectra.max(axis=1, keepdims=True) + TINY
    log_floor: Floats = np.log(medians / median_over_mean + rounding)
    return log_floor


def whitening(log_floor: Floats, bins: int) -> Floats:
    inverse: Floats = np.exp(-log_floor @ _bands(bins)[1])
    return inverse


def to_levels(ratio: Floats, range_db: tuple[float, float]) -> NDArray[np.uint8]:
    """A power ratio as a waterfall's levels, 1 to 255. It overwrites `ratio`."""
    low, high = range_db
    steps_per_db = 254 / (high - low)
    np.clip(ratio, 10 ** (low / 10), 10 ** (high / 10), out=ratio)
    np.log(ratio, out=ratio)
    ratio *= float(10 / np.log(10)) * steps_per_db
    ratio += 1.5 - low * steps_per_db
    return ratio.astype(np.uint8)


@lru_cache(maxsize=16)
def _bands(bins: int) -> tuple[list[int], Floats]:
    """The bands' edges, and the (bands, bins) matrix that interpolates between their centres."""
    edges = [0]
    while edges[-1] < bins:
        edge = edges[-1] + min(max(edges[-1] // 3, NARROWEST_BAND), WIDEST_BAND)
        edges.append(edge if edge + NARROWEST_BAND <= bins else bins)
    centres = [(low + high - 1) / 2 for low, high in pairwise(edges)]
    rows = [np.interp(np.arange(bins), centres, unit) for unit in np.eye(len(centres))]
    return edges, np.array(rows, np.float32)
