"""Finds targets by their power in bands, against thresholds that follow the spread that is measured.

A beam's log level is seen in three views. ACROSS compares it with the other beams, and is blind under unequal
gains. SHAPE takes the beam's own overall level out, and is blind to a target of the noise's colour. PAST
compares it with the beam's own past, and is blind to what was always there. Channels that cannot be compared
have PAST alone.
"""

import numpy as np
from scipy import special

from halocline.arrays import Floats, Integers, Mask
from halocline.packing import State
from halocline.sonar.level_baseline import LevelBaseline
from halocline.sonar.search_space import CELL_BINS, SearchSpace
from halocline.sonar.sightings import BroadbandSighting, locate, persists
from halocline.sonar.spectra import Second

ACROSS, PAST, SHAPE = range(3)
WINDOWS_S = (8, 30)
RATES = ((0.0, 0.25, -0.25), (0.0, 0.1, -0.1, 0.2, -0.2, 0.3, -0.3))  # beams a second, for each window
MOVING_BANDS = 4  # the whole band and its three halves are also summed along moving paths
WHOLE_BAND_SHARE = 0.6  # of the false contacts; most ships are loud over all of it
SPREAD_MEMORY_S = 120
TAIL_WEIGHT = 4.0  # variance beyond the Gaussian theory comes with heavy tails, so it counts this many times
LEVEL_SIGMA = 0.06  # 0.25 dB: the least that a lone channel's level is trusted to, however steady it has been
PAST_NEEDED_S = 15  # before a lone channel's own spread is known
SIDELOBE_FLOOR = 0.02  # −17 dB
OVERLAPPING_SIDELOBE_FLOOR = 0.3  # a ring's first sidelobe is at −8 dB
MAX_PEAKS = 12
_IQR_SIGMAS = 1.349


class BroadbandSearch:
    def __init__(self, space: SearchSpace, false_per_s: float) -> None:
        self._space = space
        self._bands = _bands(space.cells)
        count = self._bands.shape[1]
        self.baseline = LevelBaseline(space.beams, count, WINDOWS_S[-1])
        self._levels = np.zeros((WINDOWS_S[-1], space.beams, 3, count), np.float32)
        """Newest first. The PAST view is stored before its baseline is taken off."""
        self._seconds = 0
        self._spread = np.ones((len(WINDOWS_S), 3, count), np.float32)
        self._spread_s = 0
        self._sigmas = np.ones((space.beams, 3, count), np.float32)
        shares = np.r_[WHOLE_BAND_SHARE, np.full(count - 1, (1 - WHOLE_BAND_SHARE) / max(count - 1, 1))]
        # Tries a second, as counted on noise: three views and two windows, on whole beams and on pairs.
        self._thresholds = -special.ndtri(false_per_s * shares / (2.5 * space.beams))
        self._paths = [_paths(space, rates, seconds) for rates, seconds in zip(RATES, WINDOWS_S, strict=True)]

    def state(self) -> State:
        return {"baseline": self.baseline.state(), "spread": self._spread.copy(), "spread_s": self._spread_s}

    def restore(self, state: State) -> None:
        self.baseline.restore(state["baseline"])
        self._spread[:] = state["spread"]
        self._spread_s = int(state["spread_s"])

    def newest(self, view: int, band: int) -> tuple[Floats, Floats]:
        """This second's log excess on every beam, and how far noise moves it."""
        excess = self._levels[0, :, view, band]
        return (excess - self.baseline.mean[:, band] if view == PAST else excess), self._sigmas[:, view, band]

    def push(self, second: Second, occupied: Mask) -> list[BroadbandSighting]:
        weights = self._bands * second.level_bins[:, None]
        bins = weights.sum(axis=0)
        weights /= np.maximum(bins, 1)
        variance = 1.03 / np.maximum(bins, 1e-6)  # of one second's log level, in Gaussian noise
        quiet = second.live & ~occupied
        quiet = quiet if quiet.sum() >= second.live.sum() / 3 else second.live
        self._levels[1:] = self._levels[:-1]
        self._levels[0] = self._views(second, weights, quiet)
        self._seconds += 1
        self._spread_s += 1
        searched = self._searched(second, bins)
        scores, sightings = [], []
        for index, window_s in enumerate(WINDOWS_S):
            if self._seconds > (0, 3, *WINDOWS_S)[index + 1]:
                scores.append(
                    (index, *self._scores(index, min(window_s, self._seconds), variance, quiet, second))
                )
        for index, score, rates, excess, sigma in scores:
            sightings += self._peaks(index, score * searched, rates, excess, sigma, second)
        self.baseline.push(self._levels[0, :, PAST], second.live & ~occupied)
        return sightings

    def _views(self, second: Second, weights: Floats, quiet: Mask) -> Floats:
        views = np.zeros(self._levels.shape[1:], np.float32)
        if not self._space.directional:
            views[:, PAST] = np.where(second.live[:, None], second.log_level @ weights, self.baseline.mean)
            return views
        cells = second.log_level - _quartiles(second.log_level[quiet])[1]
        views[:, ACROSS] = cells @ weights
        views[:, SHAPE] = views[:, ACROSS] - views[:, ACROSS, :1]
        views -= _quartiles(views[quiet])[1]
        views[~second.live] = 0
        views[:, PAST] = np.where(second.live[:, None], views[:, ACROSS], self.baseline.mean)
        if second.frames[0] is None:  # one frame is noisier than two
            views[:, PAST] += self.baseline.mean
            views *= 0.5
        return views

    def _searched(self, second: Second, bins: Floats) -> Mask:
        """(beams, 1, bands). A band that reaches into an exclusion is left out in its sector."""
        searched = second.live[:, None] & (bins >= CELL_BINS / 2)
        for beams, excluded in self._space.exclusions:
            cells = (excluded & ~second.strong).reshape(-1, CELL_BINS).any(axis=1)
            searched[np.ix_(beams, cells @ self._bands > 0)] = False
        return searched[:, None]

    def _scores(
        self, index: int, seconds: int, variance: Floats, quiet: Mask, second: Second
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """(beams, views, bands) each: the score over its threshold, the best rate, the excess and its sigma."""
        past_mean, past_variance, past_s = self.baseline.before(seconds)
        excess = self._levels[:seconds].mean(axis=0)
        excess[:, PAST] -= past_mean
        theory = np.tile(variance / seconds, (self._space.beams, 3, 1))
        theory[:, PAST] += variance / np.maximum(past_s, 1e-6)[:, None]
        rates = np.zeros_like(excess)
        if not self._space.directional:
            wander = TAIL_WEIGHT / 2 * np.maximum(past_variance - 1.5 * variance, 0) + LEVEL_SIGMA**2
            sigma = np.sqrt(theory + wander[:, None])
            if index == 0:
                self._sigmas = np.sqrt(variance + wander[:, None].repeat(3, axis=1))
            return (
                excess / sigma / self._thresholds * (past_s >= PAST_NEEDED_S)[:, None, None],
                rates,
                excess,
                sigma,
            )
        sigma = np.sqrt(theory * self._widening(index, seconds, (excess / np.sqrt(theory))[quiet]))
        if index == 0:
            self._sigmas = sigma * seconds**0.5
        score = excess / sigma
        if seconds > WINDOWS_S[0] // 2:
            moving = self._levels[:seconds, :, :SHAPE, :MOVING_BANDS].copy()
            moving[:, :, PAST] -= past_mean[:, :MOVING_BANDS]
            moving /= sigma[:, :SHAPE, :MOVING_BANDS]
            ages = np.arange(seconds)[:, None, None] * self._space.beams
            along = moving.reshape(-1, *moving.shape[2:]).take(ages + self._paths[index][:seconds], axis=0)
            along = along.mean(axis=0)
            best = along.max(axis=0) - 0.3  # the price of trying several paths
            better = best > score[:, :SHAPE, :MOVING_BANDS]
            rates[:, :SHAPE, :MOVING_BANDS] = np.array(RATES[index][1:])[along.argmax(axis=0)] * better
            np.maximum(score[:, :SHAPE, :MOVING_BANDS], best, out=score[:, :SHAPE, :MOVING_BANDS])
        # A target between two beams is in both. Powers are correlated as the square of the signals.
        shared = (second.correlation**2 @ self._bands / self._bands.sum(axis=0))[:, None]
        following = self._space.fold(np.arange(self._space.beams) + 1)
        pairs = (score + score[following]) / np.sqrt(2 + 2 * shared) - 0.15 - 0.5 * (rates != 0)
        pairs[following == np.arange(self._space.beams)] = 0
        return np.maximum(score, pairs) / self._thresholds, rates, excess, sigma

    def _widening(self, index: int, seconds: int, scores: Floats) -> Floats:
        """(views, bands): how many times the theory's variance to allow, from the spread across beams."""
        low, _, high = _quartiles(scores)
        now = ((high - low) / _IQR_SIGMAS) ** 2
        error = 2.3 / len(scores) ** 0.5  # of a variance from quartiles
        self._spread[index] += (now - self._spread[index]) / min(self._spread_s, SPREAD_MEMORY_S)
        looks = max(1, min(self._spread_s, SPREAD_MEMORY_S) / seconds)
        beyond = np.maximum(
            now - 1 - 2.5 * error, self._spread[index] - 1 - max(2.5 * error / looks**0.5, 0.2)
        )
        return np.asarray(1 + TAIL_WEIGHT * np.maximum(beyond, 0))

    def _peaks(
        self, index: int, score: Floats, rates: Floats, excess: Floats, sigma: Floats, second: Second
    ) -> list[BroadbandSighting]:
        space = self._space
        seconds = min(WINDOWS_S[index], self._seconds)
        best = score.reshape(space.beams, -1).max(axis=1)
        sightings: list[BroadbandSighting] = []
        for _ in range(MAX_PEAKS if space.directional else 1):
            start = int(best.argmax())
            if best[start] < 1:
                break
            view, band = divmod(int(score[start].argmax()), score.shape[2])
            rate = float(rates[start, view, band])
            levels = self._levels[:seconds, :, view, band]
            levels = levels - self.baseline.before(seconds)[0][:, band] if view == PAST else levels
            ages = np.arange(seconds)[:, None]
            levels = levels[ages, space.fold(np.rint(np.arange(space.beams) - rate * ages).astype(np.intp))]
            profile = np.expm1(np.minimum(levels.mean(axis=0), 30))
            beam, lobe = locate(space, profile, start, second.live)
            best[start] = best[lobe] = best[space.fold(lobe - 1)] = best[space.fold(lobe + 1)] = 0
            peak = int(lobe[profile[lobe].argmax()])
            if (
                profile[peak] > 0
                and score[lobe].max() > 0
                and persists(levels[::-1, peak], float(sigma[peak, view, band]) * seconds**0.5 / 2)
                and not (
                    space.directional
                    and self._is_no_target(profile, peak, lobe, view, band, excess, sigma, second)
                )
            ):
                strength = float(profile[peak])
                sightings.append(
                    BroadbandSighting(beam, rate, seconds, profile / strength, lobe, strength, view, band)
                )
        return sightings

    def _is_no_target(
        self,
        profile: Floats,
        peak: int,
        lobe: Integers,
        view: int,
        band: int,
        excess: Floats,
        sigma: Floats,
        second: Second,
    ) -> bool:
        space = self._space
        cells = self._bands[:, band] > 0
        if len(lobe) >= 6:
            shared = np.median(np.abs(second.correlation[lobe[:-1]][:, cells].mean(axis=1)))
            if shared < 0.1 * min(profile[peak], 1):
                return True
        overlapping = second.overlap[cells].mean() > 0.5
        distance = np.abs(space.offsets(np.arange(space.beams), peak))
        reach = np.clip(
            1.2 / np.maximum(distance, 1) ** 2,
            OVERLAPPING_SIDELOBE_FLOOR if overlapping else SIDELOBE_FLOOR,
            0.3,
        )
        louder = np.expm1(np.minimum(excess[:, :SHAPE, band], 30)) * (
            excess[:, :SHAPE, band] > 4 * sigma[:, :SHAPE, band]
        )
        return bool(
            profile[peak]
            < (reach * np.maximum(louder.max(axis=1), profile * (view != SHAPE) * overlapping)).max()
        )


def _quartiles(values: Floats) -> Floats:
    """Along the first axis; a third of the time that np.quantile takes."""
    ordered = np.sort(values, axis=0)
    places = (len(values) - 1) * np.array([1, 2, 3]) / 4
    return np.asarray(ordered[np.floor(places).astype(int)] + ordered[np.ceil(places).astype(int)]) / 2


def _bands(cells: int) -> Floats:
    """(cells, bands): the whole band, half-overlapping halves, quarters and eighths, then the low octaves."""
    edges = [(0, cells)]
    for parts in (2, 4, 8):
        edges += [(cells * i // (2 * parts), cells * (i + 2) // (2 * parts)) for i in range(2 * parts - 1)]
    for high in 2 ** np.arange(int(np.log2(max(cells // 8, 1)))):
        edges += [(high // 2, high), (high, 2 * high), (0, 2 * high)]
    low, high = np.array([pair for pair in dict.fromkeys(edges) if pair[0] < pair[1]]).T
    index = np.arange(cells)[:, None]
    return np.asarray((index >= low) & (index < high), np.float32)


def _paths(space: SearchSpace, rates: tuple[float, ...], seconds: int) -> Integers:
    """(age, moving rate, beam now) → the beam then."""
    travel = np.outer(np.arange(seconds), rates[1:])[..., None]
    return space.fold(np.rint(np.arange(space.beams) - travel).astype(np.intp))
