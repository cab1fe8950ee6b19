"""Mains hum in an array's cables. It reaches every channel at once, so the detector gives it a direction."""

from collections.abc import Sequence

import numpy as np

from halocline.arrays import Floats
from halocline.sonar.signatures.stretch import near_mains

_IN_PHASE = 0.7  # of the power; channels differ in how much they pick up


def is_pickup(hydrophones: Floats, sample_rate_hz: float, tonals_hz: Sequence[float]) -> bool:
    """Whether these are all mains harmonics, and in phase across a second of (channels, samples)."""
    hz = np.array(tonals_hz)
    if not (len(hz) and near_mains(hz).all()):
        return False
    turns = np.outer(np.arange(hydrophones.shape[1]) / sample_rate_hz, hz)
    lines = hydrophones @ np.exp(-2j * np.pi * turns).astype(np.complex64)
    return bool((np.abs(lines.mean(axis=0)) ** 2).sum() > _IN_PHASE * (np.abs(lines) ** 2).mean(axis=0).sum())
