"""The few seconds of sound that a point of the maps keeps, in a byte for each sample."""

import numpy as np
import soxr

from halocline.arrays import Floats, Integers

CLIP_S = 6
HIGHEST_RATE_HZ = 4096
_MU, _STEPS = 255, 127


def clip_rate_hz(sample_rate_hz: float) -> int:
    return min(round(sample_rate_hz), HIGHEST_RATE_HZ)


def clip_of(samples: Floats, sample_rate_hz: float) -> Integers:
    """The end of the sound, at `clip_rate_hz`."""
    rate_hz = round(sample_rate_hz)
    samples = samples[-CLIP_S * rate_hz :]
    if rate_hz > HIGHEST_RATE_HZ:
        samples = soxr.resample(samples, rate_hz, HIGHEST_RATE_HZ, "MQ")
    level = samples - samples.mean()
    level /= np.abs(level).max() or 1
    return np.asarray(
        np.rint(np.copysign(np.log1p(_MU * np.abs(level)), level) * (_STEPS / np.log1p(_MU))), np.int8
    )


def sound_of(clip: Integers) -> Floats:
    """The inverse of `clip_of`, with a peak of 1."""
    return np.asarray(np.sign(clip) * np.expm1(np.abs(clip) * (np.log1p(_MU) / _STEPS)) / _MU, np.float32)
