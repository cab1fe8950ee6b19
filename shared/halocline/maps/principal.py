"""Principal axes, from which both maps start."""

import numpy as np

from halocline.arrays import Floats

# Above this many features, iterating on a few directions is quicker than a full eigendecomposition.
_FULL_FEATURES = 128
_POWER_STEPS = 4


def principal_axes(centred: Floats, count: int) -> Floats:
    """(features, count), the widest first. Columns beyond the number of features are zero."""
    features = centred.shape[1]
    span = np.eye(features, dtype=centred.dtype) if features <= _FULL_FEATURES else _span(centred, count + 16)
    scores = centred @ span
    widest = (span @ np.linalg.eigh((scores.T @ scores).astype(float))[1])[:, ::-1][:, :count]
    axes = np.zeros((features, count), centred.dtype)
    # An eigenvector's sign is arbitrary; fixing it makes maps of similar data look alike.
    axes[:, : widest.shape[1]] = widest * np.where(widest.max(axis=0) >= -widest.min(axis=0), 1, -1)
    return axes


def _span(centred: Floats, count: int) -> Floats:
    span = np.random.default_rng(0).standard_normal((centred.shape[1], count)).astype(centred.dtype)
    for _ in range(_POWER_STEPS):
        span = np.linalg.qr(centred.T @ (centred @ span))[0]
    return span
