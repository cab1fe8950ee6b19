"""The first, cheap look for lines: whitened power summed along straight paths through the beams.

All of it is in single bytes, which numpy adds at 50 GB/s. Each map of power is capped so that no sum can
overflow, which also keeps a short, loud sound from filling one.
"""

import numpy as np

from halocline.arrays import Floats, Integers
from halocline.restorable import Restorable
from halocline.sonar.array.directions import BeamAxis
from halocline.sonar.spectra.band import CELL_BINS

_UNIT = 10  # average noise, in one beam
_OWN_WEIGHT = 3  # against 1 for each neighbour; between beams it gains 0.5 dB
_MAP_MEAN = 5.75  # of noise, with what the cap and rounding down take off
_MAP_SIGMA = 0.73 * _UNIT / 8  # for each unit of weight, in a sum of several seconds
_NEAR = np.arange(-1, 3)  # a bin, the next, and their neighbours


def power_map(power: Floats, axis: BeamAxis) -> Integers:
    """One second's whitened (beams, bins), each beam with a share of its neighbours. It stays under 32."""
    scaled = power * np.float32(_UNIT)
    scaled += np.float32(0.5)
    values = scaled.clip(np.float32(0), np.float32(255 // (_OWN_WEIGHT + 2)), out=scaled).astype(np.uint8)
    total = values * np.uint8(_OWN_WEIGHT)
    total[1:] += values[:-1]
    total[:-1] += values[1:]
    total[0] += values[-1] if axis.circular else _UNIT
    total[-1] += values[0] if axis.circular else _UNIT
    total >>= 3
    return total


class PathSums(Restorable):
    """Sums of `steps` maps. A line between two bins is found in their mean, which loses only 1 dB."""

    SAVED = ("_maps", "_newest", "_pending", "_seconds_pushed")

    def __init__(self, axis: BeamAxis, bins: int, steps: int, step_s: int, rates: Floats) -> None:
        """`rates` ascend through 0, in beams a second."""
        self._axis, self._step_s, self._rates = axis, step_s, rates
        self.seconds = steps * step_s
        self._shifts = np.rint(-np.outer(rates, (np.arange(steps) + 0.5) * step_s)).astype(np.intp)
        self._reach = int(np.abs(self._shifts).max())
        self._halved = int(step_s > 1)
        step_mean = (_MAP_MEAN * step_s - self._halved / 2) / 2**self._halved
        self._mean = round(steps * step_mean)
        self._sigma_per_weight = _MAP_SIGMA * self.seconds**0.5 / 2**self._halved
        self.sigma = self._sigma_per_weight * (_OWN_WEIGHT**2 + 2) ** 0.5
        # Most targets stand still. At 4σ a factor of e is worth σ/4, but paths that overlap count for less.
        self._bonuses = round(self.sigma * np.log(len(rates) + 1) / 6) * (rates == 0)
        self._cap = np.uint8((255 - self._bonuses.max()) // steps)
        self._maps = np.full((steps, axis.count + 2 * self._reach, bins), int(step_mean), np.uint8)
        self._pending: Integers | None = None
        self._newest = self._seconds_pushed = 0

    def push(self, values: Integers) -> bool:
        """Whether this second's `power_map` completes a step."""
        self._pending = values if self._pending is None else self._pending + values
        self._seconds_pushed += 1
        if self._seconds_pushed % self._step_s:
            return False
        step, self._pending = self._pending >> self._halved, None
        self._newest = (self._newest - 1) % len(self._maps)
        newest, pad, beams = self._maps[self._newest], self._reach, self._axis.count
        step.clip(np.uint8(0), self._cap, out=newest[pad : pad + beams])
        if self._axis.circular:
            outside = np.r_[-pad:0, beams : beams + pad]
            newest[outside + pad] = newest[outside % beams + pad]
        return True

    def best(self, overlap: Floats) -> Integers:
        """(beams, bins): how far the best path that ends there, or halfway to the next bin, is over noise.

        `overlap` is that of neighbouring beams, cell by cell.
        """
        (steps, _, bins), size = self._maps.shape, self._axis.count * self._maps.shape[2]
        by_age = [self._maps[(self._newest + age) % steps].ravel() for age in range(steps)]
        best, newer, total = np.zeros((3, size), np.uint8)
        shared = steps * 2 // 5
        summed: list[int] = []
        for starts, bonus in zip(((self._shifts + self._reach) * bins).tolist(), self._bonuses, strict=True):
            parts = [values[start : start + size] for values, start in zip(by_age, starts, strict=True)]
            if starts[:shared] != summed:  # neighbouring rates have not yet parted in the newest steps
                summed = starts[:shared]
                _add(parts[:shared], out=newer)
            _add([newer, *parts[shared:]], out=total)
            if bonus:
                total += np.uint8(bonus)
            np.maximum(best, total, out=best)
        # Beams that share their noise average less of it. This evens that out where it matters, near 4.5σ.
        weight = np.sqrt(_OWN_WEIGHT**2 + 4 * _OWN_WEIGHT * overlap**2 + 2 * (1 + overlap**8))
        noise = self._mean + 0.5 + 4.5 * (self._sigma_per_weight * weight - self.sigma)
        noise = noise.astype(np.uint8).repeat(CELL_BINS)
        np.floor_divide(best, 2, out=newer)
        np.add(newer[:-1], newer[1:], out=total[:-1])
        whole, between = best.reshape(-1, bins), total.reshape(-1, bins)
        for excess in (whole, between):
            np.maximum(excess, noise, out=excess)
            excess -= noise
        between += between // 4  # the noise in the mean of two bins is 0.8 of that in one
        return np.asarray(np.maximum(whole, between, out=whole))

    def paths_at(self, beams: Integers, bins: Integers) -> tuple[Floats, Floats]:
        """The rate of the best path to each of these cells, and (cells, 4): its sums from one bin below."""
        steps, rows, width = self._maps.shape
        starts = ((self._newest + np.arange(steps)) % steps * rows + self._shifts + self._reach).T * width
        cells = (beams * width + bins) + _NEAR[:, None]
        sums = self._maps.take(starts[:, :, None, None] + cells).sum(axis=0, dtype=np.float32) - self._mean
        scores = np.maximum(sums[:, 1], 0.625 * (sums[:, 1] + sums[:, 2])) + self._bonuses[:, None]
        best = scores.argmax(axis=0)
        return self._rates[best], sums[best, :, np.arange(len(best))]


def _add(parts: list[Integers], out: Integers) -> None:
    np.add(parts[0], parts[1], out=out)
    for part in parts[2:]:
        out += part
