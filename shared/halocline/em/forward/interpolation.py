"""Smooth functions of frequency or wavenumber are computed at a few nodes and interpolated."""

import numpy as np

from halocline.arrays import Floats

STENCIL = 6
OFFSETS = np.arange(STENCIL)
COEFFICIENTS = np.linalg.inv(np.vander(OFFSETS - OFFSETS.mean()))


def lagrange_matrix(position: Floats, nodes: int) -> Floats:
    """(positions, nodes): local quintic interpolation from the nodes 0, 1, 2…, constant beyond the ends."""
    position = position.clip(0, nodes - 1)
    first = (position.astype(int) - STENCIL // 2 + 1).clip(0, nodes - STENCIL)
    matrix = np.zeros((len(position), nodes))
    weights = np.vander(position - first - (STENCIL - 1) / 2, STENCIL) @ COEFFICIENTS
    matrix[np.arange(len(position))[:, None], first[:, None] + OFFSETS] = weights
    return matrix
