"""Which samples of a multi-channel stream depart from what it usually holds."""

import numpy as np

from halocline.arrays import Floats
from halocline.packing import State

_AXES = 8
# Each block replaces this share of the covariance: a memory of about ten blocks.
_FORGETTING = 0.1
# About this many are enough for the covariance. An odd stride seldom catches a tone at one phase.
_COVARIANCE_SAMPLES = 1024
# Energy is averaged over about 50 ms of a one-second block: a tone passes through zero twice a cycle.
_FRAMES = 64
_SMOOTHING = np.array([1.0, 2.0, 2.0, 2.0, 1.0])
# The least weight of an axis, so that plain noise has a score too.
_LEAST_WEIGHT = 0.01
_HISTORY_FRAMES = 30 * _FRAMES
# Five standard deviations, reckoned from the 5th and 30th percentiles, which targets leave alone.
_QUIET_SPREADS = 5.0


class Novelty:
    """Squared Mahalanobis distance in the principal subspace of the last ten blocks, about 1 when usual.

    An axis counts by how far its variance λ stands above that of the rest, (1 − noise/λ)². A target that
    comes and goes therefore stands out while it is on, even beside a louder one that is steady.
    """

    def __init__(self, channels: int) -> None:
        self._covariance: Floats = np.zeros((channels, channels), np.float32)
        self._axes: Floats = np.zeros((channels, 0))
        self._scale = 0.0
        self._blocks = 0
        self._history: Floats = np.zeros(0)

    def update(self, block: Floats) -> Floats:
        """Learn from about a second of (samples, channels) with no mean, and score each of its samples."""
        sample = block[:: len(block) // _COVARIANCE_SAMPLES | 1]
        peak = float(np.abs(sample).max())
        if peak == 0:
            return np.zeros(len(block), np.float32)
        self._learn(sample, peak)
        energy = np.square(self._weighted_axes().T @ block.T).sum(axis=0, dtype=float)
        edges = np.linspace(0, len(block), min(_FRAMES, len(block)) + 1).astype(int)
        frames = _smoothed(np.add.reduceat(energy, edges[:-1])) / _smoothed(np.diff(edges).astype(float))
        self._history = np.concatenate([self._history, frames])[-_HISTORY_FRAMES:]
        return np.interp(np.arange(len(block)), (edges[:-1] + edges[1:] - 1) / 2, frames).astype(np.float32)

    @property
    def threshold(self) -> float:
        """Scores above it are far outside those of the last thirty blocks' quiet moments."""
        if not len(self._history):
            return 1.0
        # The cube root of an energy is close to Gaussian (Wilson and Hilferty).
        ranks = (np.array([0.05, 0.3]) * len(self._history)).astype(int)
        low, quiet = np.cbrt(np.sort(self._history)[ranks])
        return float(max((quiet + _QUIET_SPREADS * (quiet - low)) ** 3, 1.5))

    def _learn(self, sample: Floats, peak: float) -> None:
        self._blocks += 1
        share = max(1 / self._blocks, _FORGETTING)
        # The covariance is held in units of a recent peak, so that single precision suits any level.
        scale = max(peak, self._scale * (1 - share) ** 0.5)
        sample = (sample / scale).astype(np.float32, copy=False)
        kept = (1 - share) * (self._scale / scale) ** 2
        self._covariance = kept * self._covariance + share / len(sample) * (sample.T @ sample)
        self._scale = scale

    def _weighted_axes(self) -> Floats:
        """One step of subspace iteration, offered the loudest channels too, so that it finds a newcomer."""
        covariance = self._covariance.astype(float)
        loudest = np.argsort(covariance.diagonal())[-_AXES:]
        span = np.linalg.qr(covariance @ np.hstack([self._axes, covariance[:, loudest]]))[0]
        variances, turn = np.linalg.eigh(span.T @ covariance @ span)
        count = min(_AXES, max(len(covariance) // 2, 1))
        variances, self._axes = variances[-count:], span @ turn[:, -count:]
        rest = (covariance.trace() - variances.sum()) / max(len(covariance) - count, 1)
        # Below this, a variance is the rounding error of the largest.
        noise = max(rest, 1e-6 * variances[-1])
        variances = np.maximum(variances, noise)
        weights = (1 - noise / variances) ** 2 + _LEAST_WEIGHT
        scaled: Floats = self._axes * np.sqrt(weights / weights.sum() / variances) / self._scale
        return scaled.astype(np.float32)

    def state(self) -> State:
        return {name.lstrip("_"): value for name, value in vars(self).items()}

    def restore(self, state: State) -> None:
        for name in vars(self):
            setattr(self, name, state[name.lstrip("_")])


def _smoothed(frames: Floats) -> Floats:
    reach = len(_SMOOTHING) // 2
    return np.convolve(frames, _SMOOTHING)[reach:-reach]
