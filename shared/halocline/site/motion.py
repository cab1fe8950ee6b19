"""An interacting multiple model filter for all vessels at once: each either holds its course or turns.

Both models are extended Kalman filters at nearly constant velocity, and differ in their acceleration noise.
"""

from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from halocline.arrays import Floats

NOISE_M2_S3 = np.array([0.003, 1.5])  # holding and turning
SWITCHING = np.array([[0.999, 0.001], [0.12, 0.88]])  # in a second, from each to each
AT_FIRST = np.array([0.95, 0.05])


class Motions(NamedTuple):
    """Of several vessels, or with no first axis, of one."""

    states: Floats
    """(vessels, 2, 4): by each model, east, north and their rates."""
    covariances: Floats
    chances: Floats
    """(vessels, 2)."""

    @classmethod
    def starting(cls, state: Floats, covariance: Floats) -> Self:
        return cls(np.array([state, state]), np.array([covariance, covariance]), AT_FIRST)

    def predicted(self, elapsed_s: float) -> "Motions":
        transition, noise = _model(elapsed_s)
        chances = self.chances @ SWITCHING
        held = self.chances[:, :1] * SWITCHING[0] / chances  # the chance that it held its course before
        states, covariances = _mixed(self.states[:, None], self.covariances[:, None], held)
        return Motions(states @ transition.T, transition @ covariances @ transition.T + noise, chances)

    def combined(self) -> tuple[Floats, Floats]:
        return _mixed(self.states, self.covariances, self.chances[:, 0])

    def corrected(self, around: Floats, gradients: Floats, errors: Floats, weights: Floats) -> "Motions":
        """P⁺ = (P⁻¹ + HᵀWH)⁻¹ and Δx = P⁺HᵀWe, with H and e taken at the states `around`.

        `errors` and `weights` are (vessels, contacts); a weight of 0 leaves a bearing out.
        """
        own_errors = errors[:, None] - (self.states - around[:, None]) @ gradients.swapaxes(1, 2)
        weighted = gradients * weights[..., None]
        information = (weighted.swapaxes(1, 2) @ gradients)[:, None]
        shrinking = np.eye(4) + self.covariances @ information
        after = np.linalg.solve(shrinking, self.covariances)
        pulls = own_errors @ weighted
        steps = (after @ pulls[..., None])[..., 0]
        misfit = np.vecdot(own_errors * weights[:, None], own_errors) - np.vecdot(pulls, steps)
        misfit += np.linalg.slogdet(shrinking)[1]
        chances = self.chances * np.exp((misfit.min(axis=1, keepdims=True) - misfit) / 2)
        after = (after + after.swapaxes(2, 3)) / 2
        return Motions(self.states + steps, after, chances / chances.sum(axis=1, keepdims=True))


def bias_covariances(gradients: Floats, weights: Floats, bias_sd: Floats, most_m: float) -> Floats:
    """(vessels, 2, 2): how far the sensors' biases move each fix; along a baseline, under `most_m`."""
    across = gradients[..., :2]
    weighted = (across * weights[..., None]).swapaxes(1, 2)
    information = weighted @ across
    information += np.eye(2) * ((weights * bias_sd**2).max(axis=1) / most_m**2 + 1e-12)[:, None, None]
    moves = np.linalg.solve(information, weighted) * bias_sd[:, None]
    return np.asarray(moves @ moves.swapaxes(1, 2))


def _mixed(states: Floats, covariances: Floats, share: Floats) -> tuple[Floats, Floats]:
    """The mean and covariance of the two models, of which the first has this share."""
    apart, share = states[..., 0, :] - states[..., 1, :], share[..., None]
    spread = covariances[..., 0, :, :] - covariances[..., 1, :, :]
    spread = spread + ((1 - share) * apart)[..., None] * apart[..., None, :]
    return states[..., 1, :] + share * apart, covariances[..., 1, :, :] + share[..., None] * spread


@lru_cache(8)
def _model(elapsed_s: float) -> tuple[Floats, Floats]:
    noise = np.kron([[elapsed_s**3 / 3, elapsed_s**2 / 2], [elapsed_s**2 / 2, elapsed_s]], np.eye(2))
    return np.kron([[1.0, elapsed_s], [0.0, 1.0]], np.eye(2)), NOISE_M2_S3[:, None, None] * noise
