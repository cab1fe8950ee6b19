"""Symmetric FastICA with the log cosh contrast (Hyvärinen's fixed-point rule).

scikit-learn has the same, but importing it would cost every live worker 65 MB and 0.7 s.
"""

import numpy as np

from halocline.arrays import Floats


def fast_ica(mixtures: Floats, iterations: int, random: np.random.Generator) -> Floats:
    """The unmixing matrix for (samples, n) mixtures: its rows give sources of unit variance.

    On whitened data z, each step is W ← E[g(Wz)·zᵀ] − E[g′(Wz)]·W with g = tanh, then W ← (WWᵀ)^(−½)·W.
    """
    centred = mixtures - mixtures.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    whitening = (axes / np.sqrt(variances)).T
    white = centred @ whitening.T
    rotation = _nearest_rotation(random.standard_normal(whitening.shape))
    for _ in range(iterations):
        g = np.tanh(white @ rotation.T)
        rotation = _nearest_rotation(g.T @ white / len(white) - (1 - g**2).mean(axis=0)[:, None] * rotation)
    unmixing: Floats = rotation @ whitening
    return unmixing


def _nearest_rotation(matrix: Floats) -> Floats:
    left, _, right = np.linalg.svd(matrix)
    rotation: Floats = left @ right
    return rotation
