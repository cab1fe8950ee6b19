"""What NeuroScale minimises, and its gradient with respect to the images of the points."""

from collections.abc import Callable

import numpy as np

from halocline.arrays import Floats, Integers
from halocline.maps.dissimilarities import Targets
from halocline.maps.pairs import SOFTENING, squared_distances

Objective = Callable[[Floats, Floats], tuple[float, Floats]]
"""From D and L, half of the sum E and half of ∂E/∂L."""


def _stress(given: Floats, latent: Floats) -> tuple[float, Floats]:
    """Σ (L − D)²."""
    error = latent - given
    return 0.5 * float(np.vdot(error, error)), error


def _sammon(given: Floats, latent: Floats) -> tuple[float, Floats]:
    """Σ (L − D)² / D."""
    error = latent - given
    relative = error / given
    return 0.5 * float(np.vdot(error, relative)), relative


def _bregman(given: Floats, latent: Floats) -> tuple[float, Floats]:
    """2·Σ L·ln(L/D) − L + D: the Bregman divergence of x·ln x."""
    logarithm = np.log(latent / given)
    return float((latent * logarithm - latent + given).sum()), logarithm


OBJECTIVES: dict[str, Objective] = {"stress": _stress, "sammon": _sammon, "bregman": _bregman}


class Loss:
    """The objective over the pairs of some blocks, as a share of its value for a map shrunk to a point."""

    def __init__(self, objective: Objective, targets: Targets, blocks: Integers) -> None:
        self._objective, self.targets, self._blocks = objective, targets, blocks
        collapsed = np.full_like(targets.values, SOFTENING)
        self._collapsed = objective(targets.values, self._latent(collapsed))[0] or 1.0

    def __call__(self, images: Floats) -> tuple[float, Floats]:
        """The loss at (components, points), and its gradient there."""
        targets, members = self.targets, images.T.take(self._blocks, axis=0)
        latent = self._latent(squared_distances(members, targets.signature))
        value, slopes = self._objective(targets.values, latent)
        # With c = 2·∂E/∂s for the squared distance s, the gradient at p is Σ_q (c_pq + c_qp)·(y_p − y_q).
        if targets.linear is None:
            slopes /= latent
        else:
            slopes *= 2 * targets.linear[1]
        with_one = np.concatenate([members, np.ones_like(members[..., :1])], axis=2)
        sums = slopes @ with_one
        sums += sums if targets.symmetric else slopes.mT @ with_one
        pulls = (sums[..., -1:] * members - sums[..., :-1]).reshape(self._blocks.size, -1)
        gradient = np.array([np.bincount(self._blocks.ravel(), pull, images.shape[1]) for pull in pulls.T])
        if targets.signature is not None:
            gradient = gradient * targets.signature[:, None]
        return value / self._collapsed, (gradient / self._collapsed).astype(images.dtype)

    def _latent(self, squares: Floats) -> Floats:
        if self.targets.linear is None:
            return np.sqrt(squares, out=squares)
        offset, slope = self.targets.linear
        squares *= slope
        squares += offset
        return squares
