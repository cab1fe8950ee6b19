"""Smooth functions of frequency or wavenumber are computed at a few nodes and interpolated."""

import numpy as np

from halocline.arrays import Floats

STENCIL = 6


def lagrange_matrix(position: Floats, nodes: int) -> Floats:
    """(positions, nodes): local quintic interpolation from the nodes 0, 1, 2…, constant beyond the ends."""
    position = np.clip(position, 0, nodes - 1)
    first = np.clip(np.floor(position).astype(int) - STENCIL // 2 + 1, 0, nodes - STENCIL)
    matrix = np.zeros((len(position), nodes))
    for own in range(STENCIL):
        factors = [(position - first - other) / (own - other) for other in range(STENCIL) if other != own]
        matrix[np.arange(len(position)), first + own] = np.prod(factors, axis=0)
    return matrix
