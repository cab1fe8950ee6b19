"""(A + s)⁻¹b for every s on a stretch of the imaginary axis, from solves with two real shifts.

With R_k(λ) = Π_{j<k} (λ − θ_j)/(λ + σ_j), Newton's rational interpolation at the nodes θ is

    1/(λ + s) ≈ Σ_k (θ_k + σ_k)/((s + θ_k)·R_k(−s)) · R_k(λ)/(λ + σ_k),

with a relative error of R_n(λ)/R_n(−s). That bounds the error for any A with no negative eigenvalue, so the
steps are the same for every scene.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from halocline.arrays import Complexes, Floats, Integers


@dataclass(frozen=True)
class Expansion:
    shifts: Floats
    """The two values of σ."""
    turns: Integers
    """Which of them each step uses."""
    nodes: Floats

    def weights(self, s: Complexes) -> Complexes:
        """What multiplies R_k(A)(A + σ_k)⁻¹b: (steps, len(s))."""
        nodes, shifts = self.nodes[:, None], self.shifts[self.turns, None]
        weights = (nodes + shifts) / (s - shifts) * np.cumprod((s - shifts) / (s + nodes), axis=0)
        return np.asarray(weights, dtype=complex)


@lru_cache(64)
def expand(lowest: float, highest: float, tolerance: float) -> Expansion:
    """For |s| from `lowest` to `highest`. Each step puts a node, and a pole, where the error is worst."""
    shifts = lowest * (highest / lowest) ** np.array([0.22, 0.78])
    eigenvalues = np.append(0, np.geomspace(lowest * 1e-3, highest * 1e3, 2000))
    s = 1j * np.geomspace(lowest, highest, 100)
    on_spectrum, on_band = np.ones(len(eigenvalues)), np.ones(len(s))
    turns, nodes = [], []
    while on_spectrum.max() > tolerance * on_band.min():
        turn = int(2 * on_band.argmin() >= len(s))
        node = eigenvalues[on_spectrum.argmax()]
        on_spectrum *= abs(eigenvalues - node) / (eigenvalues + shifts[turn])
        on_band *= abs((s + node) / (s - shifts[turn]))
        turns.append(turn)
        nodes.append(node)
    return Expansion(shifts, np.array(turns), np.array(nodes))
