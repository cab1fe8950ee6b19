"""Each beam's broadband level in overlapping bands, and how far it stands out over a window of seconds.

A log level is seen in three views. ACROSS compares it with the other beams, and is blind under unequal gains.
PAST compares it with the beam's own past, and is blind to what was always there. SHAPE takes out the beam's
overall level, and is blind to a target of the noise's colour. Lone hydrophones have PAST alone.
"""

import numpy as np

from halocline.arrays import Floats, Integers, Mask
from halocline.packing import State
from halocline.sonar.level_baseline import SETTLED_S, LevelBaseline
from halocline.sonar.search_space import SearchSpace
from halocline.sonar.sightings import OVERLAPPING
from halocline.sonar.spectra import Second

ACROSS, PAST, SHAPE = range(3)
WINDOWS_S = (8, 30)
WIDE_BANDS = 4  # the whole band and its three halves come first
SPREADS_KEPT = 100  # windows overlap, so about one in nine is independent
SPREADS_SETTLED = 12  # measurements
TAIL_WEIGHT = 4.0  # variance beyond the Gaussian theory comes with heavy tails, so it counts this many times
GAIN_TAIL_WEIGHT = 2.0  # steady gains are drawn once for each beam, and not anew in every window
MOST_SIGMA = (0.5, 0.7)  # in wide and narrow bands: 10 to 17 dB above the other beams is never noise
LEVEL_SIGMA = 0.06  # 0.25 dB: the least that a lone channel's level is trusted to, however steady it has been
UNEVEN_SIGMA = 0.06  # so the sea may be 1.3 dB louder in one direction without being a contact
MAX_ROUGHNESS = 0.25  # 1.1 dB; the rest may be a loud ship's sidelobes, which must not hide it
FEW_BEAMS = 12  # one lobe covers a third of them
OUTER_SHARE = 0.4  # of the way from broadside to the end of a line array
PAST_NEEDED_S = 15  # before a lone channel's own spread is known
MAX_UNEVEN_SWING = 6.0  # the variance of the less steady beams, over the median beam's
MAX_SKEW = 1.7  # the spread of real noise, over that of its lower half
UNSTEADY_JITTER = 1.7  # times the variance of Gaussian noise
JITTER_CAP = 5.0  # so that one step in the gain is not remembered
JITTER_MEMORY_S = 20
_IQR_SIGMAS, _OCTILE_SIGMAS = 1.349, 1.15
_STEP_SIGMAS = 1.255  # three in eight of the differences of two Gaussians are larger


class BandLevels:
    """Arrays are (beams, views, bands) unless they say otherwise. Band 0 is the whole band."""

    def __init__(self, space: SearchSpace) -> None:
        self._space = space
        self.bands = _bands(space.cells)
        """(cells, bands): 1 where a band holds a cell."""
        count = self.bands.shape[1]
        self.baseline = LevelBaseline(space.beams, count, WINDOWS_S[-1] + 1)
        self.bins = np.zeros(count, np.float32)
        """(bands,): how many went into the newest level."""
        self.seconds = 0
        self.overlapping = False
        self.unsteady: Mask = np.zeros(space.cells, bool)
        """(cells,): the beams' levels swing here, each by itself, far more than Gaussian noise does."""
        self._most_sigma = np.where(np.arange(count) < WIDE_BANDS, *MOST_SIGMA).astype(np.float32)
        self._jitter = np.ones(count, np.float32)
        self._levels = np.zeros((WINDOWS_S[-1], space.beams, 3, count), np.float32)
        self._quiet: Mask = np.ones(space.beams, bool)
        self.occupied: Mask = ~self._quiet
        self._spread = np.ones((len(WINDOWS_S), 3, count), np.float32)
        self._measured = [0] * len(WINDOWS_S)
        self._second_sigma: Floats = np.ones((space.beams, 3, count), np.float32)

    def state(self) -> State:
        return {
            "baseline": self.baseline.state(),
            "spread": self._spread.copy(),
            "measured": list(self._measured),
        }

    def restore(self, state: State) -> None:
        self.baseline.restore(state["baseline"])
        self._spread[:] = state["spread"]
        self._measured = list(state["measured"])

    def push(self, second: Second, occupied: Mask) -> None:
        """Beams `occupied` by a contact are no measure of the noise, and teach the baseline nothing."""
        weights = self.bands * second.level_bins[:, None]
        self.bins = weights.sum(axis=0)
        weights /= np.maximum(self.bins, 1)
        self.occupied = occupied
        quiet = second.live & ~occupied
        self._quiet = quiet if quiet.sum() >= second.live.sum() / 3 else second.live
        self._levels[1:] = self._levels[:-1]
        views = self._levels[0]
        if self._space.directional:
            views[:, ACROSS] = (second.log_level - _quantiles(second.log_level[self._quiet], (4,))) @ weights
            # Overlapping beams have one gain, and lobes whose width would pass for a change of shape.
            self.overlapping = self._space.formed or bool((second.overlap > OVERLAPPING).mean() > 0.5)
            views[:, SHAPE] = (views[:, ACROSS] - views[:, ACROSS, :1]) * (not self.overlapping)
            views -= _quantiles(views[self._quiet], (4,))[0]
            # Under unequal gains the median is one beam, with all of that beam's noise; this takes it out.
            change = views[:, ACROSS] - self.baseline.mean
            views[:, PAST] = views[:, ACROSS] - _quantiles(change[self._quiet], (4,))
            if self.overlapping and not self._space.circular:
                views[:, ACROSS] -= self._heard_at_both_ends(views[:, ACROSS])
        else:
            views[:, PAST] = second.log_level @ weights
        views[~second.live] = 0
        views[~second.live, PAST] = self.baseline.mean[~second.live]
        self.baseline.push(views[:, PAST], quiet & (second.frames[0] is not None))
        if second.frames[0] is None:  # one frame is noisier than two, so it counts half
            usual = np.zeros_like(views)
            usual[:, PAST] = self.baseline.mean
            views += (usual - views) / 2 * (self.baseline.before(0)[2] > 0)[:, None, None]
        self.seconds += 1
        if self._space.directional and self.seconds > 1 and second.frames[0] is not None:
            self._measure_jitter()

    def _measure_jitter(self) -> None:
        """From one second to the next: whitening takes slower changes out of the lines' way."""
        variance = _level_variance(self.bins)
        step = (self._levels[0, :, PAST] - self._levels[1, :, PAST])[self._quiet]
        spread = (_quantiles(np.abs(step), (5,))[0] / _STEP_SIGMAS) ** 2 / variance
        weight = 1 / min(self.seconds + 2, JITTER_MEMORY_S)  # the first seconds are taken for steady
        self._jitter += weight * (np.minimum(spread, JITTER_CAP) - self._jitter)
        self.unsteady = self.bands @ (self._jitter > UNSTEADY_JITTER) > 0

    def _heard_at_both_ends(self, across: Floats) -> Floats:
        """A line array's outer beams are wider, so noise from all around is louder in them, at both ends."""
        outer = np.abs(np.linspace(-1, 1, len(across))) > OUTER_SHARE
        return np.asarray(np.maximum(across * (outer & ~self.occupied)[:, None], 0)[::-1])

    def forget(self, channels: Integers, seconds: int) -> None:
        """As if they had been dead for the last `seconds`."""
        self.baseline.unlearn(channels, seconds)
        self._levels[:seconds, channels] = 0
        self._levels[:seconds, channels, PAST] = self.baseline.mean[channels]

    def excess(self, seconds: int) -> Floats:
        """(seconds, beams, views, bands), newest first: the log of a level over what is expected of it."""
        excess = self._levels[:seconds].copy()
        excess[:, :, PAST] -= self.baseline.before(seconds)[0]
        return excess

    def newest(self, view: int, band: int) -> tuple[Floats, Floats]:
        """This second's excess on every beam, and how far noise moves it."""
        excess: Floats = self._levels[0, :, view, band]
        if view == PAST:
            excess = excess - self.baseline.before(1)[0][:, band]
        return excess, self._second_sigma[:, view, band]

    def sigma(self, window: int, excess: Floats, mean_excess: Floats) -> Floats:
        """How far noise moves the mean of an `excess`. Each call also updates the measured spread."""
        seconds = len(excess)
        _, past_variance, past_s = self.baseline.before(seconds)
        variance = _level_variance(self.bins)
        theory: Floats = np.empty_like(mean_excess)
        theory[:] = variance / seconds
        theory[:, PAST] += variance / np.maximum(past_s, 1e-9)[:, None]
        if self._space.directional:
            widening = self._widening(window, (mean_excess / np.sqrt(theory))[self._quiet])
            # Weather that sets in unevenly shows in most bands, each of which may measure it too low.
            usual = variance / seconds
            widening[PAST:] = np.maximum(
                widening[PAST:], 1 + np.median((widening[PAST:] - 1) * usual, axis=1, keepdims=True) / usual
            )
            # Unequal gains show best in the whole band, and are there in every part of it.
            gains = (widening[ACROSS, 0] - 1) * variance[0] / variance
            widening[ACROSS] = np.maximum(widening[ACROSS], 1 + gains)
            # The median of few beams is itself noisy, and moves all of them together.
            sigma = np.sqrt(theory * widening * (1 + 3 * max(1 / int(self._quiet.sum()) - 1 / 48, 0)))
            if self.overlapping or (self._space.beams <= FEW_BEAMS and not self.unsteady.any()):
                # A target fills so many of these beams that their spread measures it, not the noise.
                own = np.maximum(excess.var(axis=0) / seconds, theory) + UNEVEN_SIGMA**2
                if not self._space.formed:
                    own[:, ACROSS] += TAIL_WEIGHT * _roughness(mean_excess[self._quiet, ACROSS, 0]) ** 2
                views = np.s_[:] if self.overlapping else np.s_[:, PAST]
                sigma[views] = np.minimum(sigma, np.sqrt(own))[views]
            # So does a loud ship's pattern of sidelobes, on beams of any width.
            most = np.sqrt(theory + self._most_sigma**2)
            second_sigma = np.minimum(sigma, most) * seconds**0.5
            # Levels that swing on each beam by itself do so for seconds on end, and now and then by far more.
            swing = self._swing(variance)
            sigma = np.minimum(np.maximum(sigma, np.sqrt(theory + swing)), most)
            sigma[past_s < SETTLED_S, PAST] = np.inf
            if swing[0] > variance[0] / 2:  # a gust on one beam would pass for a change in a narrow band
                sigma[:, PAST, WIDE_BANDS:] = np.inf
        else:
            wander = (TAIL_WEIGHT / 2 * np.maximum(past_variance - 1.5 * variance, 0) + LEVEL_SIGMA**2)[
                :, None
            ]
            sigma = np.sqrt(theory + wander)
            second_sigma = np.sqrt(theory * seconds + wander)
            sigma[past_s < PAST_NEEDED_S] = np.inf
        if window == 0:
            self._second_sigma = second_sigma
        return np.asarray(sigma)

    def _swing(self, variance: Floats) -> Floats:
        """(bands,): the variance of one second's level beyond the theory, on the less steady beams."""
        # From before the short window, where no new target is; at the start, from whatever has been heard.
        _, past_variance, past_s = self.baseline.before(WINDOWS_S[0] * (self.seconds > 2 * WINDOWS_S[0]))
        known = self._quiet & (past_s >= SETTLED_S // 2)
        if known.sum() < len(known) / 3:
            return np.zeros_like(variance)
        allowed = variance * (1.1 + 2.5 / float(past_s[known].mean()) ** 0.5)
        # Gusts come to every beam in turn. If the steadier half knows nothing of them, they are ships.
        middle, high = _quantiles(past_variance[known], (4, 7))
        return np.asarray(np.maximum(np.minimum(high, MAX_UNEVEN_SWING * middle) - allowed, 0))

    def _widening(self, window: int, scores: Floats) -> Floats:
        """(views, bands): how many times the theory's variance to allow, from the spread across beams."""
        lowest, low, middle, high = _quantiles(scores, (1, 2, 4, 6))
        # Targets on a third of the beams stretch the upper half, but not the lower.
        caution = max(1, 64 / self._space.beams)  # a spread is poorly known from few beams
        whole, lower = ((high - low) / _IQR_SIGMAS) ** 2, ((middle - lowest) / _OCTILE_SIGMAS) ** 2
        now = np.minimum(whole, MAX_SKEW**2 * lower * caution**2)
        if not self.unsteady.any():  # steady noise is not skewed, so a change on a few beams is a target
            now[PAST] = np.minimum(now[PAST], MAX_SKEW * lower[PAST])
        error = 2.3 / len(scores) ** 0.5  # of a variance from quartiles

        self._measured[window] = min(self._measured[window] + 1, SPREADS_KEPT)
        self._spread[window] += (now - self._spread[window]) / self._measured[window]
        lasting_error = error / max(1, self._measured[window] / 9) ** 0.5
        if self._measured[window] > SPREADS_SETTLED:  # skewed noise would have shown by now; this is a target
            now = np.minimum(now, 1.3 * lower * caution)
        beyond = np.maximum(now - 2.5 * error, self._spread[window] - max(2.5 * lasting_error, 0.2)) - 1
        weights = np.full((3, 1), TAIL_WEIGHT * caution)
        if not self.unsteady.any():
            weights[ACROSS] = GAIN_TAIL_WEIGHT * caution
        return np.asarray(1 + weights * np.maximum(beyond, 0), np.float32)


def _level_variance(bins: Floats) -> Floats:
    """Of one second's log level, in Gaussian noise."""
    return 1.03 / np.maximum(bins, 1e-6)


def _roughness(levels: Floats) -> float:
    """The spread of the beams' gains. A target's wide lobe is smooth, so second differences hardly see it."""
    steps = np.abs(np.diff(levels, 2))
    return min(float(np.median(steps)) / (0.6745 * 6**0.5), MAX_ROUGHNESS) if steps.size else 0.0


def _quantiles(values: Floats, eighths: tuple[int, ...]) -> Floats:
    """Along the first axis, in a third of the time that np.quantile takes."""
    ordered = np.sort(values, axis=0)
    places = [(len(values) - 1) * eighth for eighth in eighths]
    return np.asarray(ordered[[at // 8 for at in places]] + ordered[[-(-at // 8) for at in places]]) / 2


def _bands(cells: int) -> Floats:
    """The whole band, half-overlapping halves, quarters and eighths, then the low octaves."""
    edges = [(0, cells)]
    for parts in (2, 4, 8):
        edges += [(cells * i // (2 * parts), cells * (i + 2) // (2 * parts)) for i in range(2 * parts - 1)]
    for high in (2**octave for octave in range((cells // 16).bit_length())):
        edges += [(high // 2, high), (high, 2 * high), (0, 2 * high)]
    low, high = np.array([pair for pair in dict.fromkeys(edges) if pair[0] < pair[1]]).T
    index = np.arange(cells)[:, None]
    return np.asarray((index >= low) & (index < high), np.float32)
