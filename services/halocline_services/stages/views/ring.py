"""The newest seconds of something, in constant memory."""

import math

import numpy as np
from numpy.typing import DTypeLike

from halocline.arrays import Integers


class SecondsRing:
    """One row a second, stamped with its end. Times must ascend; a missing second takes no row."""

    def __init__(self, seconds: int, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self.rows = np.zeros((seconds, *shape), dtype)
        self.times = np.full(seconds, -np.inf)
        self.newest = -1

    def advance(self, time: float) -> int:
        """The slot for the second that ends at `time`."""
        self.newest = (self.newest + 1) % len(self.times)
        self.times[self.newest] = time
        return self.newest

    def slots(self, after: float = -math.inf) -> Integers:
        """Oldest first, and no further back in time than the ring is long."""
        seconds = len(self.times)
        in_order = (np.arange(seconds) + self.newest + 1) % seconds
        return in_order[self.times[in_order] > max(after, self.times[self.newest] - seconds)]
