"""How far noise moves a broadband level: the Gaussian theory, widened by the spread that is measured."""

from typing import NamedTuple

import numpy as np

from halocline.arrays import Floats, Mask
from halocline.packing import State
from halocline.sonar.bands import ACROSS, PAST, WIDE_BANDS, WINDOWS_S, quantiles
from halocline.sonar.level_baseline import SETTLED_S, LevelBaseline
from halocline.sonar.search_space import SearchSpace

SPREADS_KEPT = 100  # windows overlap, so about one in nine is independent
SPREADS_SETTLED = 12  # measurements
TAIL_WEIGHT = 4.0  # variance beyond the Gaussian theory comes with heavy tails, so it counts this many times
GAIN_TAIL_WEIGHT = 2.0  # steady gains are drawn once for each beam, and not anew in every window
MOST_SIGMA = (0.5, 0.7)  # in wide and narrow bands: 10 to 17 dB above the other beams is never noise
SHARED_SOUND = 0.25  # independent beams measure 0.1 to 0.15
LEVEL_SIGMA = 0.06  # 0.25 dB: the least that a lone channel's level is trusted to, however steady it has been
UNEVEN_SIGMA = 0.06  # so the sea may be 1.3 dB louder in one direction without being a contact
MAX_ROUGHNESS = 0.25  # 1.1 dB; the rest may be a loud ship's sidelobes, which must not hide it
FEW_BEAMS = 12  # one lobe covers a third of them
PAST_NEEDED_S = 15  # before a lone channel's own spread is known
MAX_UNEVEN_SWING = 6.0  # the variance of the less steady beams, over the median beam's
MAX_SKEW = 1.7  # the spread of real noise, over that of its lower half
UNSTEADY_JITTER = 1.7  # times the variance of Gaussian noise
JITTER_CAP = 5.0  # so that one step in the gain is not remembered
JITTER_MEMORY_S = 20
_IQR_SIGMAS, _OCTILE_SIGMAS = 1.349, 1.15
_STEP_SIGMAS = 1.255  # three in eight of the differences of two Gaussians are larger


class Heard(NamedTuple):
    variance: Floats
    """(bands,): of one second's log level, in Gaussian noise."""
    quiet: Mask
    """The beams that measure the noise."""
    shared: Floats
    """(beams, bands): the correlation with a neighbouring beam."""
    overlapping: bool
    seconds: int


class LevelSpread:
    """Arrays are (beams, views, bands) unless they say otherwise."""

    def __init__(self, space: SearchSpace, bands: Floats, baseline: LevelBaseline) -> None:
        self._space, self._bands, self._baseline = space, bands, baseline
        count = bands.shape[1]
        self.unsteady: Mask = np.zeros(space.cells, bool)
        """(cells,): the beams' levels swing here, each by itself, far more than Gaussian noise does."""
        self._most_sigma = np.where(np.arange(count) < WIDE_BANDS, *MOST_SIGMA).astype(np.float32)
        self._jitter = np.ones(count, np.float32)
        self._spread = np.ones((len(WINDOWS_S), 3, count), np.float32)
        self._measured = [0] * len(WINDOWS_S)

    def state(self) -> State:
        return {"spread": self._spread.copy(), "measured": list(self._measured)}

    def restore(self, state: State) -> None:
        self._spread[:] = state["spread"]
        self._measured = list(state["measured"])

    def measure_jitter(self, step: Floats, heard: Heard) -> None:
        """From one second to the next: whitening takes slower changes out of the lines' way."""
        spread = (quantiles(np.abs(step[heard.quiet]), (5,))[0] / _STEP_SIGMAS) ** 2 / heard.variance
        weight = 1 / min(heard.seconds + 2, JITTER_MEMORY_S)  # the first seconds are taken for steady
        self._jitter += weight * (np.minimum(spread, JITTER_CAP) - self._jitter)
        self.unsteady = self._bands @ (self._jitter > UNSTEADY_JITTER) > 0

    def sigmas(self, window: int, excess: Floats, mean_excess: Floats, heard: Heard) -> tuple[Floats, Floats]:
        """How far noise moves the mean of an `excess`, and one second of it."""
        seconds, variance = len(excess), heard.variance
        _, past_variance, past_s = self._baseline.before(seconds)
        theory: Floats = np.empty_like(mean_excess)
        theory[:] = variance / seconds
        theory[:, PAST] += variance / np.maximum(past_s, 1e-9)[:, None]
        if not self._space.directional:
            wander = TAIL_WEIGHT / 2 * np.maximum(past_variance - 1.5 * variance, 0) + LEVEL_SIGMA**2
            sigma = np.sqrt(theory + wander[:, None])
            sigma[past_s < PAST_NEEDED_S] = np.inf
            return sigma, np.sqrt(theory * seconds + wander[:, None])
        widening = self._widening(window, (mean_excess / np.sqrt(theory))[heard.quiet])
        # Weather that sets in unevenly shows in most bands, each of which may measure it too low.
        usual = variance / seconds
        typical = quantiles(((widening[PAST:] - 1) * usual).T, (4,)).T
        widening[PAST:] = np.maximum(widening[PAST:], 1 + typical / usual)
        # Unequal gains show best in the whole band, and are there in every part of it.
        gains = (widening[ACROSS, 0] - 1) * variance[0] / variance
        widening[ACROSS] = np.maximum(widening[ACROSS], 1 + gains)
        # The median of few beams is itself noisy, and moves all of them together.
        sigma = np.sqrt(theory * widening * (1 + 3 * max(1 / int(heard.quiet.sum()) - 1 / 48, 0)))
        if heard.overlapping or (self._space.beams <= FEW_BEAMS and not self.unsteady.any()):
            # A target fills so many of these beams that their spread measures it, not the noise.
            own = np.maximum(excess.var(axis=0) / seconds, theory) + UNEVEN_SIGMA**2
            if not self._space.formed:
                own[:, ACROSS] += TAIL_WEIGHT * _roughness(mean_excess[heard.quiet, ACROSS, 0]) ** 2
            views = np.s_[:] if heard.overlapping else np.s_[:, PAST]
            sigma[views] = np.minimum(sigma, np.sqrt(own))[views]
        # So does a loud ship's pattern of sidelobes, on beams of any width.
        most = np.sqrt(theory + self._most_sigma**2)
        most[:, ACROSS][heard.shared < SHARED_SOUND] = np.inf  # what no neighbour hears may be a gain
        second_sigma = np.minimum(sigma, most) * seconds**0.5
        # Levels that swing on each beam by itself do so for seconds on end, and now and then by far more.
        swing = self._swing(heard)
        sigma = np.minimum(np.maximum(sigma, np.sqrt(theory + swing)), most)
        sigma[past_s < SETTLED_S, PAST] = np.inf
        if swing[0] > variance[0] / 2:  # a gust on one beam would pass for a change in a narrow band
            sigma[:, PAST, WIDE_BANDS:] = np.inf
        return sigma, second_sigma

    def _swing(self, heard: Heard) -> Floats:
        """(bands,): the variance of one second's level beyond the theory, on the less steady beams."""
        # From before the short window, where no new target is; at the start, from whatever has been heard.
        _, past_variance, past_s = self._baseline.before(WINDOWS_S[0] * (heard.seconds > 2 * WINDOWS_S[0]))
        known = heard.quiet & (past_s >= SETTLED_S // 2)
        if known.sum() < len(known) / 3:
            return np.zeros_like(heard.variance)
        allowed = heard.variance * (1.1 + 2.5 / float(past_s[known].mean()) ** 0.5)
        # Gusts come to every beam in turn. If the steadier half knows nothing of them, they are ships.
        middle, high = quantiles(past_variance[known], (4, 7))
        return np.asarray(np.maximum(np.minimum(high, MAX_UNEVEN_SWING * middle) - allowed, 0))

    def _widening(self, window: int, scores: Floats) -> Floats:
        """(views, bands): how many times the theory's variance to allow, from the spread across beams."""
        lowest, low, middle, high = quantiles(scores, (1, 2, 4, 6))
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


def _roughness(levels: Floats) -> float:
    """The spread of the beams' gains. A target's wide lobe is smooth, so second differences hardly see it."""
    steps = np.abs(np.diff(levels, 2))
    return min(float(np.median(steps)) / (0.6745 * 6**0.5), MAX_ROUGHNESS) if steps.size else 0.0
