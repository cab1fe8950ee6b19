"""Shadow targets, sped up by L-BFGS."""

from collections import deque

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from halocline.arrays import Floats
from halocline.maps.objectives import Loss

_REMEMBERED_STEPS = 8
_HALVINGS = 12
# For STRESS, a shadow-target step of this length is SMACOF's, which never climbs.
SAFE_STEP = 0.5


class Regression:
    """Ridge regression on a design Φ whose columns have no mean: W = (ΦᵀΦ + Nλ)⁻¹ΦᵀT."""

    def __init__(self, design: Floats, ridge: Floats) -> None:
        self.design = design
        gram = (design.T @ design).astype(float) / len(design)
        # Single precision leaves an error in the Gram matrix, which the ridge has to outweigh.
        gram[np.diag_indices_from(gram)] += ridge + 2e-6 * gram.trace()
        self._factor = dpotrf(gram.T, overwrite_a=True)[0]

    def weights(self, targets: Floats) -> Floats:
        return self.precondition(self.design.T @ targets / len(targets))

    def precondition(self, gradient: Floats) -> Floats:
        solved: Floats = dpotrs(self._factor, gradient)[0].astype(np.float32)
        return solved


def descend(loss: Loss, regression: Regression, weights: Floats, steps: int, least_gain: float) -> Floats:
    """Lower the loss of Y = ΦW, until a step gains less than the share `least_gain` of it.

    The shadow-target step, W = Φ⁺(Y − η·∂E/∂Y), is gradient descent scaled by (ΦᵀΦ)⁻¹. Here that is the
    first guess at the inverse Hessian, which L-BFGS then corrects.
    """
    design = regression.design
    images = design @ weights
    value, pull = loss(images)
    gradient = design.T @ pull
    history: deque[tuple[Floats, Floats, float]] = deque(maxlen=_REMEMBERED_STEPS)
    for _ in range(steps):
        step = -_inverse_hessian_times(gradient, history, regression)
        shift = design @ step
        for _ in range(_HALVINGS):
            lower, pull = loss(images + shift)
            if lower < value:
                break
            step, shift = step / 2, shift / 2
        else:
            break
        weights, images = weights + step, images + shift
        if value - lower < least_gain * value:
            break
        change = design.T @ pull - gradient
        if (curvature := float(np.vdot(step, change))) > 0:
            history.append((step, change, curvature))
        value, gradient = lower, gradient + change
    return weights


def _inverse_hessian_times(
    gradient: Floats, history: deque[tuple[Floats, Floats, float]], regression: Regression
) -> Floats:
    """The two-loop recursion (Nocedal and Wright, algorithm 7.4)."""
    shares = []
    for step, change, curvature in reversed(history):
        shares.append(float(np.vdot(step, gradient)) / curvature)
        gradient = gradient - shares[-1] * change
    direction = SAFE_STEP * regression.precondition(gradient)
    for (step, change, curvature), share in zip(history, reversed(shares), strict=True):
        direction += (share - float(np.vdot(change, direction)) / curvature) * step
    return direction
