"""Pairs of points, taken inside small blocks so that their number grows linearly."""

import numpy as np

from halocline.arrays import Floats, Integers

_BLOCK_POINTS = 64
# Squared distances are raised by this much, of the map's radius² and of each point's own. It outweighs
# single precision's rounding, so they stay positive and their roots and logarithms stay smooth.
SOFTENING = 2e-6


def draw_blocks(points: int, pairs: int, rng: np.random.Generator) -> Integers:
    """(blocks, members): every point at least once, and about `pairs` ordered pairs, or all that exist."""
    if points**2 <= pairs:
        return np.arange(points)[None]
    blocks = -(-max(points * _BLOCK_POINTS, pairs) // _BLOCK_POINTS**2)
    rounds = [rng.permutation(points) for _ in range(-(-blocks * _BLOCK_POINTS // points))]
    return np.concatenate(rounds)[: blocks * _BLOCK_POINTS].reshape(blocks, _BLOCK_POINTS)


def squared_distances(blocks: Floats, signature: Floats | None = None) -> Floats:
    """(blocks, members, members) from (blocks, members, axes). `signature` gives each axis its sign."""
    count, members, axes = blocks.shape
    signed = blocks if signature is None else blocks * signature
    norms = np.einsum("bpi,bpi->bp", signed, blocks) * (1 + SOFTENING) + SOFTENING / 2
    left = np.ones((count, members, axes + 2), blocks.dtype)
    right = np.ones((count, axes + 2, members), blocks.dtype)
    left[..., :axes], left[..., axes] = blocks, norms
    right[:, axes + 1] = norms
    np.multiply(signed.mT, -2, out=right[:, :axes])
    return left @ right
