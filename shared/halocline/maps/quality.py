"""How well a map keeps distances, and how still it stands."""

import numpy as np
from numpy.typing import ArrayLike

_BLOCK_POINTS = 2048


def stress(points: ArrayLike, latent: ArrayLike) -> float:
    """min over a of Σ(D − aL)² / ΣD², for Euclidean distances D between points and L between their images.

    It is 0 for a perfect map of any size. Beyond 2048 points, each is paired with a random 2048 of them.
    """
    from scipy.spatial.distance import pdist  # slow to import, and live workers never need it

    points, latent = np.asarray(points, float), np.asarray(latent, float)
    order = np.random.default_rng(0).permutation(len(points))
    products = np.zeros(3)
    for block in np.array_split(order, -(-len(points) // _BLOCK_POINTS)):
        given, mapped = pdist(points[block]), pdist(latent[block])
        products += given @ given, mapped @ mapped, given @ mapped
    if not products[:2].all():
        return float(products[0] > 0)
    return float(max(1 - (products[2] / products[0]) * (products[2] / products[1]), 0.0))


def movement(before: ArrayLike, after: ArrayLike) -> float:
    """How far the same points moved between two maps: RMS, as a share of the first map's RMS radius."""
    before, after = np.asarray(before, float), np.asarray(after, float)
    return float(np.linalg.norm(after - before) / (np.linalg.norm(before - before.mean(axis=0)) or 1.0))
