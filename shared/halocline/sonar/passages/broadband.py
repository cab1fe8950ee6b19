"""Rises and falls of the continuous spectrum.

A passage is a swell: the level climbs out of a trough, in some three octaves at least, by more than the sea's
own wander. The next swell can begin once this one has fallen or settled, and is measured from its own trough.
"""

import copy
from collections import deque
from dataclasses import asdict, dataclass

import numpy as np
from scipy import special

from halocline.arrays import Floats, Mask
from halocline.packing import State
from halocline.sonar.passages.passage import STEP_S
from halocline.sonar.passages.trend import Trend

ZONE_BANDS = 6  # three octaves, over which the fringes of surface and bottom paths average out
FAST_STEPS, SLOW_STEPS, WANDER_STEPS = 3, 7, 150
LEAST_RISE_DB = 2.4  # a vessel of the noise's own power gives 3 dB
LEAST_FALL_DB = 2.0  # a vessel's own sound wavers by less
LEAST_HEARD_DB = 1.0
WEATHER_DB_S = 0.25 / 60  # a slower rise is the wind's, and becomes the background
SETTLED_S = 20
ABEAM_S = 40  # so near its peak, a vessel's own fringes rise in one zone as they fall in another
MAX_SWELLS = 4
_MEDIAN_SIGMAS = 0.6745 * np.sqrt(1.5)  # of a Gaussian value's distance from the mean of two others


@dataclass(eq=False)
class Swell:
    base_db: Floats
    """Each band's level without it."""
    onset: float
    last_heard: float
    trend: Trend
    """Of its power over that of the base, where that is most."""
    rise_db: float = 0.0
    power: float = 0.0
    zone: int = 0
    """Where it stood out most."""
    band_hz: tuple[float, float] = (0.0, 0.0)
    fallen: bool = False
    heard: bool = True
    owner: int | None = None
    excess: float = 0.0
    """Its power over the base in the newest step alone, or 0 under a later swell."""

    @property
    def stands_out(self) -> bool:
        return (self.trend.abrupt and self.trend.fall < 2) or self.rise_db > 2 * LEAST_RISE_DB

    def settled(self, time: float) -> bool:
        """It has not grown for as long as it took to rise."""
        lag_s = max(SETTLED_S, (time - self.onset) / 2)
        return time - self.onset > lag_s and self.trend.growth(time - lag_s) < 1.15


class SwellTracker:
    def __init__(self, edges_hz: Floats, false_per_s: float) -> None:
        self.swells: list[Swell] = []
        self.statistic = 0.0
        """The highest rise, as a multiple of its threshold."""
        bands = len(edges_hz) - 1
        firsts = np.unique(np.minimum(np.arange(0, bands, 2), max(bands - ZONE_BANDS, 0)))
        offsets = np.arange(bands) - firsts[:, None]
        self._zones: Mask = (offsets >= 0) & (offsets < ZONE_BANDS)
        self._zones_hz = [
            (round(edges_hz[:-1][one].item(0), 1), round(edges_hz[1:][one].item(-1), 1))
            for one in self._zones
        ]
        self._sigmas = float(-special.ndtri(min(false_per_s * STEP_S * FAST_STEPS / len(firsts), 0.1)))
        self._levels_db: deque[Floats] = deque(maxlen=WANDER_STEPS)
        self._stretch = self._steps = 0
        """Steps since the last gap, and in all."""
        self._trough_db: Floats | None = None
        self._weights: Floats = self._zones / self._zones.sum(axis=1, keepdims=True)
        self._wander_db: Floats = np.full(len(firsts), np.inf)

    def skip(self, gap_s: float, *, same_sea: bool, forget: bool) -> None:
        """Unless `same_sea`, a level that is still raised is no sign of the same vessel."""
        self._stretch = 0
        if not same_sea:
            self._trough_db = self.swells[0].base_db if self.swells else self._trough_db
            self.swells = []
        for swell in self.swells:
            swell.last_heard += gap_s
        if self._trough_db is not None:
            self._trough_db = None if forget else self._trough_db + WEATHER_DB_S * gap_s

    def push(self, levels_db: Floats, searched: Mask, end: float) -> None:
        self._levels_db.append(levels_db)
        self._stretch += 1
        self._steps += 1
        if self._steps >= 4 and (self._steps < 32 or self._steps % 16 == 0):
            self._measure_wander(searched)
        if self._stretch < FAST_STEPS:
            return
        recent = np.array([self._levels_db[-back] for back in range(1, min(self._stretch, SLOW_STEPS) + 1)])
        fast_db = np.sort(recent[:FAST_STEPS], axis=0)[FAST_STEPS // 2]
        slow_db = np.sort(recent, axis=0)[len(recent) // 2]
        if self._trough_db is None:
            self._trough_db = slow_db
        self._trough_db = self._lowered(self._trough_db, slow_db, WEATHER_DB_S * STEP_S)
        for swell in self.swells:
            self._follow(swell, fast_db, slow_db, end)
        self.swells = [one for one in self.swells if end - one.last_heard <= SETTLED_S]
        newest = self.swells[-1] if self.swells else None
        self.statistic = max((one.rise_db / LEAST_RISE_DB for one in self.swells if one.heard), default=0.0)
        if newest and not newest.fallen and not newest.settled(end):
            if newest.trend.top_time == end:
                self._trough_db = np.maximum(fast_db, slow_db)
            return
        rise_db = self._weights @ (fast_db - self._trough_db)
        margin = rise_db / np.maximum(self._sigmas * self._wander_db, LEAST_RISE_DB)
        if newest and end - newest.trend.top_time < ABEAM_S:
            margin /= 3
        self.statistic = max(self.statistic, float(margin.max()))
        if margin.max() > 1:
            self._begin(int(margin.argmax()), fast_db, slow_db, end)

    def state(self) -> State:
        own = {name: getattr(self, f"_{name}") for name in ("steps", "trough_db", "weights", "wander_db")}
        return own | {"levels_db": np.array(self._levels_db), "swells": [asdict(one) for one in self.swells]}

    def restore(self, state: State) -> None:
        self._levels_db.extend(state["levels_db"])
        self._steps, self._trough_db = state["steps"], state["trough_db"]
        self._weights, self._wander_db = state["weights"], state["wander_db"]
        self.swells = [
            Swell(**one | {"trend": Trend(**one["trend"]), "band_hz": tuple(one["band_hz"])})
            for one in copy.deepcopy(state["swells"])
        ]

    def _lowered(self, floor_db: Floats, level_db: Floats, leak_db: float) -> Floats:
        """A running minimum that forgets. A band is lowered only as far as a zone around it has fallen,
        or each band's own noise would drag it down."""
        fall_db = np.maximum(self._weights @ (floor_db + leak_db - level_db), 0)
        most_db = (self._zones * fall_db[:, None]).max(axis=0)
        return np.asarray(floor_db + np.clip(level_db - floor_db, -most_db - leak_db, leak_db + 2 * most_db))

    def _follow(self, swell: Swell, fast_db: Floats, slow_db: Floats, end: float) -> None:
        covered = swell is not self.swells[-1]
        building = not (covered or swell.fallen or swell.settled(end))
        if not building:
            swell.base_db = self._lowered(swell.base_db, slow_db, WEATHER_DB_S * STEP_S)
        # Under a later swell, it is as loud as that one's base.
        level_db = self.swells[self.swells.index(swell) + 1].base_db if covered else fast_db
        rises_db = self._weights @ (level_db - swell.base_db)
        clear_db = rises_db - 2 * self._wander_db
        zone = int(clear_db.argmax())
        swell.heard = bool(clear_db[zone] > 0 and rises_db[zone] > LEAST_HEARD_DB) and not (
            covered and swell.fallen
        )
        swell.rise_db = max(float(rises_db[zone]), 0.1)
        newest_db = float(self._weights[zone] @ (self._levels_db[-1] - swell.base_db))
        swell.excess = 0.0 if covered else max(10 ** (newest_db / 10) - 1, 0.01)
        swell.trend.add(end, 10 ** (swell.rise_db / 10) - 1)
        if swell.heard:
            swell.last_heard = end
            swell.power = float(np.maximum(10 ** (level_db / 10) - 10 ** (swell.base_db / 10), 0).sum())
        if swell.trend.top_time == end:
            swell.zone, swell.band_hz = zone, self._zones_hz[zone]
        fall_db = 10 * np.log10((1 + swell.trend.top) / (1 + swell.trend.level))
        swell.fallen |= bool(fall_db > max(LEAST_FALL_DB, 3 * self._wander_db[swell.zone]))

    def _begin(self, zone: int, fast_db: Floats, slow_db: Floats, end: float) -> None:
        assert self._trough_db is not None
        newest_first = np.array(self._levels_db)[::-1][: self._stretch]
        rises_db = (newest_first - self._trough_db) @ self._weights[zone]
        rise_db = float(np.median(rises_db[:FAST_STEPS]))
        steps = FAST_STEPS - 1 + int(np.append(rises_db[FAST_STEPS - 1 :] < rise_db / 3, True).argmax())
        trend = Trend((10 ** (rise_db / 20) - 1) / 2, abrupt=steps <= FAST_STEPS)
        swell = Swell(self._trough_db, end - steps * STEP_S, end, trend, zone=zone)
        self.swells = [*self.swells[1 - MAX_SWELLS :], swell]
        self._follow(swell, fast_db, slow_db, end)
        self._trough_db = np.maximum(fast_db, slow_db)

    def _measure_wander(self, searched: Mask) -> None:
        """From how far each level lies off the line through its neighbours, which a passage hardly moves."""
        levels_db, lag = np.array(self._levels_db), min(len(self._levels_db) // 5, FAST_STEPS) or 1
        bends_db = levels_db[lag:-lag] - (levels_db[: -2 * lag] + levels_db[2 * lag :]) / 2
        spread_db = np.median(np.abs(bends_db), axis=0) / _MEDIAN_SIGMAS
        weights = self._zones * searched / (spread_db**2 + 0.5**2)
        self._weights = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-12)
        self._wander_db = np.median(np.abs(bends_db @ self._weights.T), axis=0) / _MEDIAN_SIGMAS
        self._wander_db = self._wander_db * (1 + 2 / np.sqrt(len(bends_db)))  # few values may be too calm
