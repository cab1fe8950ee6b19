"""The finite-element matrices of −∇·(ρ∇u) + s·u on a mesh, and a direct solver for real s.

Within a strip ρ depends on depth alone, so K + sM = Kₓ⊗M_z(ρ) + Mₓ⊗(K_z(ρ) + s·M_z), which the
eigenvectors along each axis make diagonal. What is left couples only the nodes on the strips' borders, and is
block tridiagonal. A field is (x nodes, depth nodes), without the surface, where it is zero.
"""

from dataclasses import dataclass

import numpy as np

from halocline.arrays import Floats
from halocline.em.forward.elements import ElementRow
from halocline.em.forward.mesh import Mesh

# Beyond this ratio rounding spoils the smallest eigenvalues. Their square roots, which cost three times as
# much to find, span half as many digits.
WIDEST_SPECTRUM = 1e10


def _modes(stiffness: Floats, mass: Floats) -> tuple[Floats, Floats]:
    """λ and V with K·V = M·V·λ and VᵀMV = 1, for a diagonal M."""
    scale = mass**-0.5
    scaled = stiffness * scale * scale[:, None]
    values, vectors = np.linalg.eigh(scaled)
    if len(values) and values[0] < values[-1] / WIDEST_SPECTRUM:
        vectors, roots, _ = np.linalg.svd(np.linalg.cholesky(scaled))
        values = roots**2
    return values, vectors * scale[:, None]


def _column(slabs: list[ElementRow], resistivity_ohm_m: Floats) -> tuple[Floats, Floats]:
    """M_z(ρ) and K_z(ρ), below the surface node."""
    size = 1 + sum(slab.size - 1 for slab in slabs)
    mass, stiffness = np.zeros(size), np.zeros((size, size))
    first = 0
    for slab, resistivity in zip(slabs, resistivity_ohm_m, strict=True):
        nodes = slice(first, first + slab.size)
        mass[nodes] += resistivity * slab.matrices[0]
        stiffness[nodes, nodes] += resistivity * slab.matrices[1]
        first += slab.size - 1
    return mass[1:], stiffness[1:, 1:]


@dataclass(frozen=True)
class _Strip:
    nodes: slice
    inner: slice
    mass: Floats
    stiffness: Floats
    column: int
    values: Floats
    vectors: Floats
    coupling: Floats
    """(inner modes, the two borders)"""


class System:
    """K and the diagonal M."""

    def __init__(self, mesh: Mesh) -> None:
        profiles, column_of = np.unique(mesh.resistivity_ohm_m, axis=0, return_inverse=True)
        self.columns = [_column(mesh.slabs, profile) for profile in profiles]
        self.depth_mass = _column(mesh.slabs, np.ones(len(mesh.slabs)))[0]
        self.borders = np.cumsum([0, *(line.size - 1 for line in mesh.strips)])
        across_mass = np.zeros(self.borders[-1] + 1)
        self.strips = []
        for line, first, column in zip(mesh.strips, self.borders.tolist(), column_of.tolist(), strict=False):
            mass, stiffness = line.matrices
            nodes, inner = slice(first, first + line.size), slice(first + 1, first + line.size - 1)
            across_mass[nodes] += mass
            values, vectors = _modes(stiffness[1:-1, 1:-1], mass[1:-1])
            coupling = vectors.T @ stiffness[1:-1, [0, -1]]
            self.strips.append(_Strip(nodes, inner, mass, stiffness, column, values, vectors, coupling))
        self.mass = np.outer(across_mass, self.depth_mass)


class ShiftedSolver:
    """(K + shift·M)⁻¹."""

    def __init__(self, system: System, shift: float) -> None:
        self._system = system
        shifted = np.diag(shift * system.depth_mass)
        modes = [_modes(stiffness + shifted, mass) for mass, stiffness in system.columns]
        duals = [
            vectors * mass[:, None] for (_, vectors), (mass, _) in zip(modes, system.columns, strict=True)
        ]
        self._factors: list[tuple[Floats, Floats, Floats]] = []
        self._inverses: list[Floats] = []
        self._multipliers: list[Floats] = []
        pivot = np.zeros_like(shifted)
        for strip in system.strips:
            (values, vectors), dual = modes[strip.column], duals[strip.column]
            inverse = 1 / (strip.values[:, None] + values)
            self._factors.append((vectors, dual, inverse))
            left, right = strip.coupling.T
            near = strip.stiffness[0, 0] + values * strip.mass[0] - left**2 @ inverse
            far = strip.stiffness[-1, -1] + values * strip.mass[-1] - right**2 @ inverse
            across = (dual * (strip.stiffness[0, -1] - (left * right) @ inverse)) @ dual.T
            self._inverses.append(np.linalg.inv(pivot + (dual * near) @ dual.T))
            self._multipliers.append(self._inverses[-1] @ across)
            pivot = (dual * far) @ dual.T - across @ self._multipliers[-1]
        self._inverses.append(np.linalg.inv(pivot))

    def solve(self, load: Floats) -> Floats:
        strips = self._system.strips
        border = load[self._system.borders]
        modal = []
        for index, (strip, (vectors, dual, inverse)) in enumerate(zip(strips, self._factors, strict=True)):
            modal.append((strip.vectors.T @ load[strip.inner] @ vectors) * inverse)
            border[index : index + 2] -= strip.coupling.T @ modal[index] @ dual.T
            border[index + 1] -= border[index] @ self._multipliers[index]
        field = np.empty_like(load)
        border[-1] = self._inverses[-1] @ border[-1]
        for index in reversed(range(len(strips))):
            strip, (vectors, dual, inverse) = strips[index], self._factors[index]
            border[index] = (
                self._inverses[index] @ border[index] - self._multipliers[index] @ border[index + 1]
            )
            modal[index] -= (strip.coupling @ (border[index : index + 2] @ dual)) * inverse
            np.matmul(strip.vectors @ modal[index], vectors.T, out=field[strip.inner])
        field[self._system.borders] = border
        return field
