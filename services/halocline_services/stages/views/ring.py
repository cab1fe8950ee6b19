"""The newest seconds of something, in constant memory."""

import math

import numpy as np
from numpy.typing import DTypeLike

from halocline.arrays import Integers
from halocline.packing import State


class NotYetError(Exception):
    """A view cannot be drawn from what has come so far. The message says why."""


class TooShortError(NotYetError):
    """It only needs more seconds of sound."""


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

    def state(self) -> State:
        """It shares the ring's memory, so it must be packed before the next row comes."""
        filled = int(np.isfinite(self.times).sum())
        return {"times": self.times[:filled], "rows": self.rows[:filled], "newest": self.newest}

    def restore(self, state: State) -> None:
        filled, self.newest = len(state["times"]), state["newest"]
        self.times[:filled], self.rows[:filled] = state["times"], state["rows"]
