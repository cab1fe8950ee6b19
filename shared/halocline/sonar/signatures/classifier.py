"""The classifier: a multinomial logistic regression on a sound's seven traits."""

from dataclasses import dataclass

import numpy as np

from halocline.arrays import Floats
from halocline.sonar.signatures import fitted

SOURCES = ("vessel", "animal", "weather", "other")
"""What the model tells apart. The last is man-made sound that is no vessel: sonars, divers, blasts."""
VESSEL, ANIMAL, WEATHER = range(3)


@dataclass(frozen=True, eq=False)
class SoundModel:
    mean: Floats
    scale: Floats
    """Of each trait, over all kinds of sound."""
    scatter: Floats
    """Of each trait between stretches of one sound."""
    weights: Floats
    """(traits, sources), on standardised traits."""
    bias: Floats

    def standardised(self, traits: Floats) -> Floats:
        """Held within the range that was fitted, so that one wild trait cannot decide."""
        return np.asarray(np.clip((traits - self.mean) / self.scale, -3, 3))

    def probabilities(self, traits: Floats) -> Floats:
        """Of each of `SOURCES`, along the last axis."""
        scores = np.exp(self.standardised(traits) @ self.weights + self.bias)
        return np.asarray(scores / scores.sum(axis=-1, keepdims=True))


MODEL = SoundModel(*map(np.array, (fitted.MEAN, fitted.SCALE, fitted.SCATTER, fitted.WEIGHTS, fitted.BIAS)))
