"""A waterfall of any length in a bounded number of rows."""

import math
from typing import Self

import numpy as np

from halocline.arrays import Floats
from halocline.packing import State

_MOST_CELLS_A_ROW = 4096  # wider rows are fewer, so that a picture has a bounded size
_THINNEST_SHARE = 1 / 40  # of the picture's height: about ten pixels


class WholeWaterfall:
    """Joins the increments of a waterfall view. When it has too many rows, it averages them in pairs."""

    def __init__(self, most_rows: int) -> None:
        self.time = -math.inf
        """Of the newest row taken: ask for what comes after it."""
        self.row_s = 1
        self._most_rows = most_rows
        self._start_time = 0.0
        self._fields: State = {}
        self._sums: dict[int, tuple[Floats, int]] = {}
        """By row number: the sum of its seconds' levels, and how many there are."""

    def add(self, view: State) -> None:
        times, levels = view["times"], view["levels"]
        if not len(times):
            return
        if not self._fields or self._fields["levels"].shape[1] != levels.shape[1]:
            self._sums, self._start_time, self.row_s = {}, times[0] - 1, 1
        self._fields, self.time = view | {"times": None, "levels": levels[:0].copy()}, view["time"]
        for time, row in zip(times, levels.astype(np.float32), strict=True):
            self._put(math.floor((time - 0.5 - self._start_time) / self.row_s), row, 1)
        while len(self._sums) > self._most_rows * min(1.0, _MOST_CELLS_A_ROW / levels.shape[1]):
            self._join_pairs()

    def view(self) -> State | None:
        if not self._sums:
            return None
        while self._shows_slivers():
            self._join_pairs()
        numbers = sorted(self._sums)
        means = [total / seconds for total, seconds in map(self._sums.__getitem__, numbers)]
        return self._fields | {
            "times": self._start_time + self.row_s * (np.array(numbers) + 1.0),
            "levels": np.round(means).astype(np.uint8),
            "row_s": self.row_s,
        }

    def state(self) -> State:
        return vars(self) | {"_sums": list(self._sums.items())}

    @classmethod
    def restored(cls, state: State) -> Self:
        waterfall = cls(state["_most_rows"])
        vars(waterfall).update(state, _sums=dict(state["_sums"]))
        return waterfall

    def _shows_slivers(self) -> bool:
        """As a duty cycle does: mostly gaps, between stretches that are too thin to read."""
        rows, height = len(self._sums), max(self._sums) - min(self._sums) + 1
        stretches = sum(number - 1 not in self._sums for number in self._sums)
        return rows < height / 2 and rows / stretches < _THINNEST_SHARE * height

    def _join_pairs(self) -> None:
        sums, self._sums = self._sums, {}
        self.row_s *= 2
        for number, (total, seconds) in sums.items():
            self._put(number // 2, total, seconds)

    def _put(self, number: int, total: Floats, seconds: int) -> None:
        held = self._sums.get(number)
        self._sums[number] = (held[0] + total, held[1] + seconds) if held else (total, seconds)
