"""Shadow targets, sped up by L-BFGS."""

from collections import deque

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from halocline.arrays import Floats
from halocline.maps.objectives import Loss

_REMEMBERED_STEPS = 8
_HALVINGS = 12
# For STRESS, a shadow-target step of this length is SMACOF's, which never climbs.
_SAFE_STEP = 0.5


class Regression:
    """Ridge regression on a design Φ, (terms, points), whose rows have no mean: W = TΦᵀ(ΦΦᵀ + Nλ)⁻¹."""

    def __init__(self, design: Floats, ridge: Floats) -> None:
        self.design = design
        gram = (design @ design.T).astype(float) / design.shape[1]
        # Single precision leaves an error in the Gram matrix, which the ridge has to outweigh.
        gram.flat[:: len(gram) + 1] += ridge + 1e-6 * gram.trace()
        self._factor = dpotrf(gram.T, overwrite_a=True)[0]

    def weights_for(self, targets: Floats) -> Floats:
        return self.precondition(self.backward(targets) / targets.shape[1])

    def forward(self, weights: Floats) -> Floats:
        """WΦ. Row by row is quicker than one thin product."""
        return (weights[:, None] @ self.design)[:, 0]

    def backward(self, pull: Floats) -> Floats:
        """From a gradient with respect to WΦ, the one with respect to W."""
        return (self.design @ pull[..., None])[..., 0]

    def precondition(self, gradient: Floats) -> Floats:
        solved: Floats = dpotrs(self._factor, gradient.T)[0].T.astype(np.float32)
        return solved


def descend(loss: Loss, regression: Regression, weights: Floats, steps: int, least_gain: float) -> Floats:
    """Lower the loss of Y = WΦ, until a step gains less than the share `least_gain` of it.

    The shadow-target step, W = (Y − η·∂E/∂Y)Φ⁺, is gradient descent scaled by (ΦΦᵀ)⁻¹. Here that is the
    first guess at the inverse Hessian, which L-BFGS then corrects.
    """
    images = regression.forward(weights)
    value, pull = loss(images)
    gradient = regression.backward(pull)
    history: deque[tuple[Floats, Floats, float]] = deque(maxlen=_REMEMBERED_STEPS)
    for _ in range(steps):
        step = -_inverse_hessian_times(gradient, history, regression)
        shift = regression.forward(step)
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
        change = regression.backward(pull) - gradient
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
    direction = _SAFE_STEP * regression.precondition(gradient)
    for (step, change, curvature), share in zip(history, reversed(shares), strict=True):
        direction += (share - float(np.vdot(change, direction)) / curvature) * step
    return direction
