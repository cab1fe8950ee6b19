"""The first, cheap look for lines: whitened power summed along straight paths through the beams."""

import numpy as np

from halocline.arrays import Floats, Integers
from halocline.sonar.search_space import SearchSpace

_LOOK_SIGMA = 0.78  # of one second's whitened power, in a sum of several


class PathSums:
    """Sums of `steps` maps of power, in single bytes: numpy adds those at 50 GB/s.

    Each map is capped so that the sum cannot overflow, which also keeps a short, loud sound from filling it.
    """

    def __init__(self, space: SearchSpace, steps: int, step_s: int, unit: int, rates: Floats) -> None:
        """`unit` is the value of average noise in a map. `rates`, in beams a second, start with 0."""
        self._space, self._step_s, self._unit = space, step_s, unit
        self.seconds = steps * step_s
        self._rates = rates if space.directional else rates[:1]
        age_s = (np.arange(steps) + 0.5) * step_s
        self._shifts = np.rint(-np.outer(self._rates, age_s)).astype(np.intp)
        self.reach = int(np.abs(self._shifts).max())
        """How many beams the fastest path crosses."""
        self._maps = np.full((steps, space.beams + 2 * self.reach, 2 * space.bins), unit, np.uint8)
        self._newest = 0
        self._pending: Floats | None = None
        self._seconds_pushed = 0
        self.mean = unit * steps
        self.sigma = self.mean * _LOOK_SIGMA / np.sqrt(self.seconds)
        # Half of all trust goes to the path that stands still; at 4σ, a factor of e is worth a quarter σ.
        self._still_bonus = round(self.sigma * np.log(len(self._rates)) / 4)

    def push(self, power: Floats) -> bool:
        """Whether this second completes a step."""
        if self._pending is None:
            self._pending = power * np.float32(self._unit / self._step_s)
        else:
            self._pending += power * np.float32(self._unit / self._step_s)
        self._seconds_pushed += 1
        if self._seconds_pushed % self._step_s:
            return False
        self._newest = (self._newest - 1) % len(self._maps)
        newest, pad, beams = self._maps[self._newest], self.reach, self._space.beams
        self._pending += np.float32(0.5)
        cap = np.float32((255 - self._still_bonus) // len(self._maps))
        newest[pad : pad + beams] = self._pending.clip(np.float32(0), cap, out=self._pending)
        if self._space.circular and pad:
            outside = np.r_[-pad:0, beams : beams + pad]
            newest[outside + pad] = newest[outside % beams + pad]
        self._pending = None
        return True

    def best(self) -> Integers:
        """(beams, half bins): the largest sum over the paths that end there."""
        beams = self._space.beams
        by_age = [self._maps[(self._newest + age) % len(self._maps)] for age in range(len(self._maps))]
        best = np.zeros((beams, self._maps.shape[2]), np.uint8)
        newer, total = np.empty_like(best), np.empty_like(best)
        shared = max(2, len(by_age) * 2 // 5)
        summed: list[int] = []
        for path in np.argsort(self._rates).tolist():
            starts = (self._shifts[path] + self.reach).tolist()
            parts = [values[start : start + beams] for values, start in zip(by_age, starts, strict=True)]
            if starts[:shared] != summed:  # neighbouring rates have not yet parted in the newest steps
                summed = starts[:shared]
                _add(parts[:shared], out=newer)
            _add([newer, *parts[shared:]], out=total)
            if path == 0:
                total += self._still_bonus
            np.maximum(best, total, out=best)
        return best

    def rates_at(self, beams: Integers, half_bins: Integers) -> Floats:
        """The rate of the best path to each of these cells."""
        rows = (self._newest + np.arange(len(self._maps))) % len(self._maps)
        values = self._maps[rows, beams[:, None, None] + self._shifts + self.reach, half_bins[:, None, None]]
        sums = values.sum(axis=2)
        sums[:, 0] += self._still_bonus
        return np.asarray(self._rates[sums.argmax(axis=1)])


def _add(parts: list[Integers], out: Integers) -> None:
    np.add(parts[0], parts[1], out=out)
    for part in parts[2:]:
        out += part
