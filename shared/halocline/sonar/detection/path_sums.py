"""The first, cheap look for lines: whitened power summed along straight paths through the beams."""

import numpy as np

from halocline.arrays import Floats, Integers
from halocline.restorable import Restorable
from halocline.sonar.array.directions import BeamAxis
from halocline.sonar.spectra.band import CELL_BINS

OWN_WEIGHT = 3  # against 1 for each neighbour; on a moving path it gains 0.5 dB
_LOOK_SIGMA = 0.78  # of one second's whitened power, in a sum of several


class PathSums(Restorable):
    """Sums of `steps` maps of power, in single bytes: numpy adds those at 50 GB/s.

    Each map is capped so that the sum cannot overflow, which also keeps a short, loud sound from filling it.
    """

    SAVED = ("_maps", "_blurred", "_still", "_newest", "_pending", "_seconds_pushed")

    def __init__(self, axis: BeamAxis, bins: int, steps: int, step_s: int, unit: int, rates: Floats) -> None:
        """`unit` is the value of average noise in a map. `rates` ascend, in beams a second."""
        self._axis, self._step_s, self._unit = axis, step_s, unit
        self.seconds = steps * step_s
        self._rates = rates
        age_s = (np.arange(steps) + 0.5) * step_s
        self._shifts = np.rint(-np.outer(self._rates, age_s)).astype(np.intp)
        self.reach = int(np.abs(self._shifts).max(initial=0))
        """How many beams the fastest path crosses."""
        self._maps = np.full((steps, axis.count, 2 * bins), unit, np.uint8)
        self._blurred = np.full((steps, axis.count + 2 * self.reach, 2 * bins), unit, np.uint8)
        """For paths that move, which pass between the beams."""
        self._newest = 0
        self._pending: Floats | None = None
        self._seconds_pushed = 0
        self.mean = unit * steps
        self.sigma = self.mean * _LOOK_SIGMA / np.sqrt(self.seconds)
        # Most targets stand still. At 4σ a factor of e is worth σ/4, but paths that overlap count for less.
        self._still_bonus = round(self.sigma * np.log(len(self._rates) + 1) / 6)
        self._cap = (255 - self._still_bonus) // steps
        self._still = np.full_like(self._maps[0], self.mean + self._still_bonus)

    def push(self, power: Floats, overlap: Floats) -> bool:
        """Whether this second completes a step. `overlap` is that of neighbouring beams, cell by cell."""
        if self._pending is None:
            self._pending = power * np.float32(self._unit / self._step_s)
        else:
            self._pending += power * np.float32(self._unit / self._step_s)
        self._seconds_pushed += 1
        if self._seconds_pushed % self._step_s:
            return False
        step, self._pending = self._pending, None
        self._newest = (self._newest - 1) % len(self._maps)
        step += np.float32(0.5)
        values = self._maps[self._newest]
        self._still -= values
        values[:] = step.clip(np.float32(0), np.float32(self._cap), out=step)
        self._still += values
        newest, pad, beams = self._blurred[self._newest], self.reach, self._axis.count
        newest[pad : pad + beams] = self._blur(values, overlap)
        if self._axis.circular:
            outside = np.r_[-pad:0, beams : beams + pad]
            newest[outside + pad] = newest[outside % beams + pad]
        return True

    def _blur(self, values: Integers, overlap: Floats) -> Integers:
        """Each beam with a share of its neighbours, scaled so that noise keeps its mean and spread."""
        total = values * np.uint8(OWN_WEIGHT)
        total[1:] += values[:-1]
        total[:-1] += values[1:]
        total[[0, -1]] += values[[-1, 0]] if self._axis.circular else np.uint8(self._unit)
        scale = 1 / np.sqrt(OWN_WEIGHT**2 + 4 * OWN_WEIGHT * overlap**2 + 2 * (1 + overlap**8))
        # In 256ths, since 16-bit integers are several times faster than floats.
        gain = np.rint(256 * scale).astype(np.int16).repeat(2 * CELL_BINS)
        blurred = total.astype(np.int16)
        blurred *= gain
        blurred += self._unit * (256 - (OWN_WEIGHT + 2) * gain) + 128
        blurred >>= 8
        return np.asarray(blurred.clip(np.int16(0), np.int16(self._cap), out=blurred))

    def best(self) -> Integers:
        """(beams, half bins): the largest sum over the paths that end there."""
        beams, steps = self._axis.count, len(self._maps)
        best: Integers = self._still.copy()
        by_age = [self._blurred[(self._newest + age) % steps] for age in range(steps)]
        newer, total = np.empty_like(best), np.empty_like(best)
        shared = max(2, steps * 2 // 5)
        summed: list[int] = []
        for starts in (self._shifts + self.reach).tolist():
            parts = [values[start : start + beams] for values, start in zip(by_age, starts, strict=True)]
            if starts[:shared] != summed:  # neighbouring rates have not yet parted in the newest steps
                summed = starts[:shared]
                _add(parts[:shared], out=newer)
            _add([newer, *parts[shared:]], out=total)
            np.maximum(best, total, out=best)
        return best

    def rates_at(self, beams: Integers, half_bins: Integers) -> Floats:
        """The rate of the best path to each of these cells."""
        rows = (self._newest + np.arange(len(self._maps))) % len(self._maps)
        places = beams[:, None, None] + self._shifts + self.reach
        moving = self._blurred[rows, places, half_bins[:, None, None]].sum(axis=2)
        still = self._still[beams, half_bins]
        return np.asarray(np.r_[0, self._rates][np.column_stack([still, moving]).argmax(axis=1)])


def _add(parts: list[Integers], out: Integers) -> None:
    np.add(parts[0], parts[1], out=out)
    for part in parts[2:]:
        out += part
