"""Each channel's usual level in each band, learned only while no contact is on it."""

import numpy as np

from halocline.arrays import Floats, Integers, Mask
from halocline.packing import State

MEMORY_S = 300  # follows drifting gains, and is slow beside a ship's approach
SETTLED_S = 6  # before a baseline is used
DEEPEST_SIGMAS = 4  # below the mean


class LevelBaseline:
    """Running means and variances. Their last `keep_s` values are kept, so that a window of levels can be
    compared with a past that does not include it."""

    def __init__(self, channels: int, bands: int, keep_s: int) -> None:
        self._means = np.zeros((keep_s, channels, bands), np.float32)
        self._variances = np.zeros_like(self._means)
        self._counts = np.zeros((keep_s, channels), np.float32)

    @property
    def mean(self) -> Floats:
        return np.asarray(self._means[0])

    def before(self, window_s: int) -> tuple[Floats, Floats, Floats]:
        """Mean, variance and seconds learned, as they were before the newest `window_s` seconds."""
        return self._means[window_s], self._variances[window_s], self._counts[window_s]

    def push(self, levels: Floats, learning: Mask) -> None:
        for ring in (self._means, self._variances, self._counts):
            ring[1:] = ring[:-1]
        self._counts[0] = np.minimum(self._counts[0] + learning, MEMORY_S)
        weight = (learning / np.maximum(self._counts[0], 1))[:, None]
        # A dropout must not drag the baseline down, or the usual level would come back as a target.
        deepest = np.where(
            self._counts[0, :, None] > SETTLED_S, DEEPEST_SIGMAS * np.sqrt(self._variances[0]), np.inf
        )
        change = np.maximum(levels - self._means[0], -deepest)
        self._means[0] += weight * change
        self._variances[0] = (1 - weight) * (self._variances[0] + weight * change**2)

    def unlearn(self, channels: Integers, seconds: int) -> None:
        """Takes back the seconds in which a target was there but not yet found."""
        age = min(seconds, len(self._means) - 1)
        for ring in (self._means, self._variances, self._counts):
            ring[:age, channels] = ring[age, channels]

    def state(self) -> State:
        return {
            "mean": self._means[0].copy(),
            "variance": self._variances[0].copy(),
            "count": self._counts[0].copy(),
        }

    def restore(self, state: State) -> None:
        self._means[:], self._variances[:], self._counts[:] = state["mean"], state["variance"], state["count"]
