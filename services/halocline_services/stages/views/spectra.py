"""Each beam's running Welch spectrum: as it is, over its own noise floor, and against the other beams."""

from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from halocline.arrays import Floats, Integers, Mask
from halocline.sonar.ica.dissimilarity import periodogram

AVERAGE_S = 8
# An exponential mean with this weight is as steady as a plain mean of AVERAGE_S seconds.
NEWEST_WEIGHT = 2 / (AVERAGE_S + 1)
LOOKS = 1.9 * AVERAGE_S  # independent periodograms in a mean: half-overlapping Hann segments nearly are
# ln(mean) − mean(ln) of a second of noise, from one segment and from two.
LOG_BIAS = {False: 0.577, True: 0.279}
FLOOR_EVERY_S = 4
# A second this much louder than the mean is scaled down, or one bang would fill the mean for minutes.
LOUDEST_JUMP = 100.0
LOUDEST_LINE = 16.0  # 70 dB as a natural logarithm; a noiseless tone would overflow
# With fewer, the mean across beams is not the background.
FEWEST_TO_COMPARE = 8
# The floor is a median over bands this many bins wide: narrow where sea noise is steep, then wider.
NARROWEST_BAND, WIDEST_BAND = 8, 64
BROAD_BAND_STARTS = np.array([0, 1 / 16, 1 / 4, 1 / 2])  # as fractions of the spectrum
LOFARGRAM_RANGE_DB = (-5.0, 25.0)
TINY = np.float32(1e-35)


class RunningSpectra:
    """Arrays are (beams, bins). A dead beam keeps its means until it is back."""

    def __init__(self, beams: int, samples_per_second: int, *, directional: bool) -> None:
        bins = samples_per_second // 2 + 1
        self.mean = np.zeros((beams, bins), np.float32)
        self.levelled = np.ones((beams, bins), np.float32)
        """The mean with each second's background and each beam's gain divided out: about 1 in any noise."""
        self.broad_levels = np.zeros((beams, len(BROAD_BAND_STARTS)), np.float32)
        """The mean logarithm of the power in each broad band."""
        self.live: Mask = np.zeros(beams, bool)
        bands = np.searchsorted(BROAD_BAND_STARTS * bins, np.arange(bins), side="right") - 1
        members = bands[:, None] == np.arange(len(BROAD_BAND_STARTS))
        self.broad_band_bins: Floats = np.maximum(members.sum(axis=0, dtype=np.float32), 1)
        self._to_broad_bands = members / self.broad_band_bins
        self._directional = directional
        self._log_floor: Floats = np.zeros((beams, bins), np.float32)
        self._seconds = 0
        self._seconds_heard = np.zeros(beams, np.float32)
        self._tail = np.zeros((beams, samples_per_second // 2), np.float32)

    @property
    def comparable(self) -> bool:
        """Whether what most channels hear is background. On bare hydrophones it is the target."""
        return self._directional and int(self.live.sum()) >= FEWEST_TO_COMPARE

    def add(self, samples: Floats, live: Mask, *, joined: bool) -> NDArray[np.uint8]:
        """Returns the new row of each beam's lofargram."""
        power = self._welch(samples if live.all() else np.where(live[:, None], samples, 0), joined=joined)
        changed = not np.array_equal(live, self.live)
        self.live = live
        self._seconds += 1
        self._seconds_heard += live
        weights = np.where(live, np.maximum(1 / np.maximum(self._seconds_heard, 1), NEWEST_WEIGHT), 0)
        self._average(power, weights)
        if changed or self._seconds < AVERAGE_S or self._seconds % FLOOR_EVERY_S == 0:
            self._log_floor = log_noise_floor(self.mean)

        power += TINY
        log_power = np.log(power, out=power)
        self.broad_levels += weights[:, None] * (log_power @ self._to_broad_bands - self.broad_levels)
        over_floor = over_background(log_power, self._log_floor, joined=joined)
        # Real noise comes in bursts that all beams share, so the background is taken anew each second.
        if self.comparable:
            across_beams = (live / live.sum(dtype=np.float32)) @ log_power
            self._level(over_background(log_power, across_beams, joined=joined))
        else:
            self._level(over_floor.copy())
        row = to_levels(over_floor, LOFARGRAM_RANGE_DB)
        row[~live] = 0
        return row

    def over_own_floor(self, cells: Integers) -> Floats:
        """The mean over its floor, at these indices into the flattened arrays."""
        log_ratio = np.log(self.mean.ravel()[cells] + TINY) - self._log_floor.ravel()[cells]
        ratio: Floats = np.exp(np.minimum(log_ratio, LOUDEST_LINE))
        return ratio

    def _welch(self, samples: Floats, *, joined: bool) -> Floats:
        power = periodogram(samples)
        rest = samples.shape[1] - self._tail.shape[1]
        if joined:
            power += periodogram(np.concatenate([self._tail, samples[:, :rest]], axis=1))
            power *= 0.5
        self._tail[:] = samples[:, rest:]
        return power

    def _average(self, power: Floats, weights: Floats) -> None:
        before, now = self.mean.mean(axis=1), power.mean(axis=1)
        allowed = np.where(before > 0, np.minimum(now, LOUDEST_JUMP * before), now)
        self.mean *= (1 - weights)[:, None]
        self.mean += power * (weights * allowed / (now + TINY))[:, None]

    def _level(self, log_ratio: Floats) -> None:
        step = np.exp(np.minimum(log_ratio, LOUDEST_LINE, out=log_ratio), out=log_ratio)
        step -= self.levelled
        step *= (self.live * np.float32(NEWEST_WEIGHT))[:, None]
        self.levelled += step


def middle(values: Floats) -> Floats:
    """The upper median along the last axis. A sort is several times faster than np.median."""
    ordered = np.array(values, order="C")
    ordered.sort()
    return ordered[..., values.shape[-1] // 2]


def log_noise_floor(spectra: Floats) -> Floats:
    """Smooth over frequency, so that lines do not lift it, however long they last."""
    edges, interpolation = _bands(spectra.shape[1])
    medians = np.stack([middle(spectra[:, low:high]) for low, high in pairwise(edges)], axis=1)
    log_floor: Floats = np.log(medians + TINY) @ interpolation
    return log_floor


def over_background(log_power: Floats, log_background: Floats, *, joined: bool) -> Floats:
    """The logarithm of their ratio, with each row's own level taken out so that its noise has a mean of 1."""
    log_ratio: Floats = log_power - log_background
    log_ratio -= log_ratio.mean(axis=1, keepdims=True) + LOG_BIAS[joined]
    return log_ratio


def to_levels(log_ratio: Floats, range_db: tuple[float, float]) -> NDArray[np.uint8]:
    """The natural logarithm of a power ratio as a waterfall's levels, 1 to 255. It overwrites its input."""
    low, high = range_db
    steps_per_db = 254 / (high - low)
    log_ratio *= float(10 / np.log(10)) * steps_per_db
    log_ratio += 1.5 - low * steps_per_db
    return np.clip(log_ratio, 1, 255, out=log_ratio).astype(np.uint8)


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
