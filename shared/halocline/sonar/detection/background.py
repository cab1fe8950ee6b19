"""What the broadband level in each direction and band is when no source is there, and how well that is known.

A level is its direction's bias plus noise. The bias is a beam's gain, or the sea being louder that way. Its
prior variance is the larger of what the array's response predicts and what is measured across directions,
and its own past then narrows it. So an even sea needs no past, and an uneven one is learned.
"""

import numpy as np

from halocline.arrays import Floats, Mask
from halocline.packing import State
from halocline.restorable import Restorable

KEPT_S = 30  # the longest window, which is compared with the past before it
MEMORY_S = 300  # follows drifting gains, and is slow beside a ship's approach
TURN_MEMORY_DEG = 10.0  # the sea's bias stays behind when the array turns
WEATHER_CHANGES = 0.5  # of its standard deviation is never learned
BIAS_TAIL = 2.0  # a measured variance counts this many times, since real biases are not Gaussian
SPREAD_MEMORY_S = 24
MOST_SD = 0.25  # of a log level
SHARED_SOUND = 0.25  # the coherence of independent beams measures up to 0.15
_QUARTILE_SIGMAS, _OCTILE_SIGMAS = 1.349, 1.15


class DirectionBias(Restorable):
    """Arrays are (directions, bands). Levels come with their precision, the inverse of their variance."""

    SAVED = ("_sums", "_precisions", "_seconds", "_measured", "_prior")

    def __init__(self, weather_variance: Floats, looks: Floats, with_gain: Mask) -> None:
        """`looks` is the number of independent directions in each band, or 0 if too few to measure.
        Band 0 is the whole band. It shows unequal gains best, and they are in all the bands `with_gain`."""
        self._weather_variance, self._looks, self._with_gain = weather_variance, looks, with_gain
        self._sums = np.zeros((KEPT_S + 1, *weather_variance.shape), np.float32)
        self._precisions = np.zeros_like(self._sums)
        self._measured, self._prior = np.zeros(len(looks)), weather_variance
        self._seconds = 0

    def bias(self, before_s: int, band: int | slice = slice(None)) -> tuple[Floats, Floats]:
        """Its mean and variance, from all but the newest seconds."""
        row, prior = (self._seconds - before_s) % len(self._sums), self._prior[:, band]
        variance = prior / (1 + prior * self._precisions[row, :, band])
        most = 3 * np.sqrt(prior)  # or a ship that came slowly enough would be learned as the sea
        mean = np.minimum(variance * self._sums[row, :, band], most)
        return mean, variance + WEATHER_CHANGES**2 * self._weather_variance[:, band]

    def usual(self) -> State:
        """What is worth keeping over a gap."""
        row = self._seconds % len(self._sums)
        return {"sums": self._sums[row].copy(), "precisions": self._precisions[row].copy()}

    def resume(self, usual: State) -> None:
        self._sums[:], self._precisions[:] = usual["sums"], usual["precisions"]

    def unlearn(self, where: Mask, seconds: int) -> None:
        """Takes back the seconds in which a source was there but not yet found."""
        rows = (self._seconds - np.arange(seconds + 1)) % len(self._sums)
        for ring in (self._sums, self._precisions):
            ring[rows] = np.where(where, ring[rows[-1]], ring[rows])

    def measure_prior(
        self, levels: Floats, precision: Floats, shared: Floats, heard: Mask, before_s: int
    ) -> None:
        """From the newest second, which is not yet learned, and all but the `before_s` before it."""
        row = (self._seconds - before_s) % len(self._sums)
        total = self._precisions[row] + precision + 1e-9
        heard = heard & (self._weather_variance[:, 0] <= median(self._weather_variance[heard, 0]) * 2)
        means = ((self._sums[row] + levels * precision) / total)[heard]
        spread = robust_variance(means)
        looks = np.maximum(np.minimum(self._looks, len(means)), 1)
        by_chance = (1.1 + 40 / looks) * len(means) / total[heard].sum(axis=0)
        measured = (
            BIAS_TAIL * np.maximum(spread - by_chance, 0) * np.maximum(1, 48 / looks) * (self._looks > 0)
        )
        measured = np.maximum(measured, measured[0] * self._with_gain)
        # It falls slowly, or one second that hid the spread would turn every bias into a source.
        self._measured = np.maximum(measured, self._measured * (1 - 3 / min(self._seconds + 3, 60)))
        self._prior = widened(self._weather_variance, self._measured.astype(np.float32), shared)

    def learn(self, levels: Floats, precision: Floats, turn_deg: float) -> None:
        last = self._seconds % len(self._sums)
        self._seconds += 1
        kept = np.float32((1 - 1 / MEMORY_S) * np.exp(-abs(turn_deg) / TURN_MEMORY_DEG))
        self._sums[self._seconds % len(self._sums)] = kept * self._sums[last] + levels * precision
        self._precisions[self._seconds % len(self._sums)] = kept * self._precisions[last] + precision


class Spread(Restorable):
    """How many times the variance of Gaussian noise the directions differ by, in one window."""

    SAVED = ("mean", "_seconds")

    def __init__(self, looks: Floats, window_s: int, every_s: int) -> None:
        self._looks, self._window_s, self._every_s = looks, window_s, every_s
        self.mean: Floats = np.ones(len(looks), np.float32)
        self._seconds = 0

    def beyond_chance(self, sigmas: Floats, *, learn: bool = True) -> Floats:
        """(bands,), from (directions, bands) in their own σ. It is 0 in Gaussian noise."""
        now = robust_variance(sigmas)
        if learn:
            self._seconds = min(self._seconds + self._every_s, SPREAD_MEMORY_S)
            # One step in the gain must not be remembered.
            self.mean += (np.minimum(now, 2 * self.mean + 3) - self.mean) * (
                self._every_s / (self._seconds + 1)
            )
        error = 6 / np.sqrt(np.minimum(self._looks, len(sigmas)) + 1e-9)  # 2.5 σ of such a variance
        lasting_error = np.maximum(error / max(self._seconds / self._window_s, 1) ** 0.5, 0.25)
        return np.asarray(
            np.maximum(np.maximum(now - 1.4 * error, self.mean - lasting_error) - 1, 0).astype(np.float32)
        )


def widened(variance: Floats, extra: Floats, shared: Floats) -> Floats:
    """Where neighbouring directions share a sound, their spread may be a loud ship's sidelobes."""
    return np.asarray(variance + np.where(shared > SHARED_SOUND, np.minimum(extra, MOST_SD**2), extra))


def median(values: Floats) -> Floats:
    """Along the first axis, in a fifth of the time that np.median takes."""
    ordered = np.sort(values, axis=0)
    return np.asarray((ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2)


def robust_variance(values: Floats) -> Floats:
    """Along the first axis. Sources on a third of the directions stretch only the upper half."""
    ordered, last = np.sort(values, axis=0), len(values) - 1
    lowest, low, middle, high = (ordered[round(last * eighths / 8)] for eighths in (1, 2, 4, 6))
    return np.asarray(
        np.minimum((high - low) / _QUARTILE_SIGMAS, 1.4 * (middle - lowest) / _OCTILE_SIGMAS) ** 2
    )
