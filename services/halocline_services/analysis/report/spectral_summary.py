"""The long-term spectral average and the percentiles of level, for any length in a fixed size."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from halocline.arrays import Floats
from halocline.packing import State
from halocline.wire.levels import MinuteLevels

MOST_COLUMNS = 1500  # about one for each pixel
FEWEST_COLUMNS = 48  # to which columns may be widened to close a duty cycle's gaps
PERCENTILES = (5, 25, 50, 75, 95)
# Eighty bands a decade from 10 Hz to 1 MHz, but none narrower than the 1 Hz of the levels themselves.
_EDGES_HZ = np.unique(np.round(np.logspace(1, 6, 401))) - 0.5
_BANDS = len(_EDGES_HZ) - 1
_STEP_DB = 0.5
_LEVELS_DB = np.arange(-250, 250, _STEP_DB)  # holds both dB full scale and dB re 1 µPa
_COLOUR_PERCENTILES = (0.5, 99.9)


@dataclass
class SpectralSummary:
    column_s: float = 60.0
    numbers: list[int] = field(default_factory=list)
    """Of the columns that hold sound, counted from 1970."""
    sums: list[NDArray[np.float32]] = field(default_factory=list)
    """For each of those, (2, bands): power times seconds, and seconds."""
    seconds_at_level: NDArray[np.float32] = field(
        default_factory=lambda: np.zeros((_BANDS, len(_LEVELS_DB)), "f4")
    )
    calibrated: bool = False

    def __post_init__(self) -> None:
        self.seconds_at_level = self.seconds_at_level.copy()  # a restored array is read-only

    def add(self, minute: MinuteLevels) -> None:
        band = np.searchsorted(_EDGES_HZ, minute.millidecade_hz) - 1
        usable = (band >= 0) & (band < _BANDS) & np.isfinite(minute.psd_db)
        counts = np.bincount(band[usable], minlength=_BANDS)
        power = np.bincount(band[usable], 10 ** (minute.psd_db[usable] / 10.0), _BANDS) / np.maximum(
            counts, 1
        )
        heard = np.flatnonzero(power > 10 ** (_LEVELS_DB[0] / 10))
        level = np.minimum(
            np.searchsorted(_LEVELS_DB + _STEP_DB / 2, 10 * np.log10(power[heard])), len(_LEVELS_DB) - 1
        )
        self.seconds_at_level[heard, level] += minute.recorded_s
        sums = np.zeros((2, _BANDS), np.float32)
        sums[:, heard] = minute.recorded_s * np.array([power[heard], np.ones(len(heard))])
        self._put(int(minute.start // self.column_s), sums)
        self.calibrated = minute.calibrated
        while len(self.numbers) > MOST_COLUMNS:
            self._join_pairs()

    def include(self, other: "SpectralSummary") -> None:
        """Takes in the minutes of another part of the same feed."""
        while self.column_s < other.column_s:
            self._join_pairs()
        for number, sums in zip(other.numbers, other.sums, strict=True):
            self._put(int(number * other.column_s // self.column_s), sums)
        self.seconds_at_level += other.seconds_at_level
        self.calibrated |= other.calibrated
        while len(self.numbers) > MOST_COLUMNS:
            self._join_pairs()

    def view(self) -> State | None:
        """Levels are NaN where the sample rate did not reach, or there was only digital silence."""
        bands = np.flatnonzero(self.seconds_at_level.any(axis=1))
        if not len(bands):
            return None
        while self._span() > MOST_COLUMNS or (self._span() >= 2 * FEWEST_COLUMNS and self._is_striped()):
            self._join_pairs()
        heard = slice(bands[0], bands[-1] + 1)
        order = np.argsort(self.numbers)
        power, seconds = np.moveaxis(np.array(self.sums)[order, :, heard], 1, 0)
        with np.errstate(invalid="ignore"):
            levels_db, mean_db = 10 * np.log10(power / seconds), 10 * np.log10(power.sum(0) / seconds.sum(0))
        low_db, high_db = np.nanpercentile(levels_db, _COLOUR_PERCENTILES)
        return {
            "unit": "dB re 1 µPa²/Hz" if self.calibrated else "dB full scale in 1 Hz",
            "edges_hz": _EDGES_HZ[bands[0] : bands[-1] + 2],
            "column_s": self.column_s,
            "starts": self.column_s * np.array(self.numbers, float)[order],
            "levels_db": (np.round(4 * levels_db) / 4).astype(np.float32),  # so that it compresses
            "range_db": [float(np.floor(low_db)), float(np.floor(high_db) + 1)],
            "percentiles": PERCENTILES,
            "percentiles_db": self._percentiles_db(heard),
            "mean_db": mean_db,
        }

    def _percentiles_db(self, bands: slice) -> Floats:
        """(percentiles, bands), of the minutes' levels, each weighted by its recorded seconds."""
        below_s = np.cumsum(self.seconds_at_level[bands], axis=1, dtype=float)
        wanted_s = np.outer(PERCENTILES, below_s[:, -1]) / 100
        places, rows = (below_s >= wanted_s[..., None]).argmax(axis=2), np.arange(len(below_s))
        with np.errstate(invalid="ignore"):
            beyond = (below_s[rows, places] - wanted_s) / self.seconds_at_level[bands][rows, places]
        levels_db: Floats = _LEVELS_DB[places] + _STEP_DB * (0.5 - beyond)
        return levels_db

    def _span(self) -> int:
        return max(self.numbers) - min(self.numbers) + 1

    def _is_striped(self) -> bool:
        return bool((np.diff(sorted(self.numbers)) > 1).sum() > FEWEST_COLUMNS / 4)

    def _join_pairs(self) -> None:
        columns = sorted(zip(self.numbers, self.sums, strict=True), key=lambda column: column[0])
        self.numbers, self.sums, self.column_s = [], [], 2 * self.column_s
        for number, sums in columns:
            self._put(number // 2, sums)

    def _put(self, number: int, sums: NDArray[np.float32]) -> None:
        if self.numbers and number <= self.numbers[-1] and number in reversed(self.numbers):
            index = self.numbers.index(number)
            self.sums[index] = self.sums[index] + sums
        else:
            self.numbers.append(number)
            self.sums.append(sums)
