"""The TM-mode response of rectangular bodies in a layered sea, at receivers on the surface.

H_y solves −∇·(ρ∇H) + iωμH = 0 with H = 1 at the surface. With u = H − 1 and s = iωμ, finite elements make
that (K + sM)u = −sM·1: one load for every frequency, so a few dozen real solves serve them all.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from halocline.arrays import Complexes, Floats, Mask
from halocline.em.forward.layered import MU_0, LayeredModel
from halocline.em.forward.mesh import Mesh, build_mesh
from halocline.em.forward.rational import expand
from halocline.em.forward.strips import ShiftedSolver, System
from halocline.em.scene import Body

# One mesh and two shifts serve this many decades; a wider range of frequencies is solved in bands.
BAND_DECADES = 4.01
# The worst case over all eigenvalues. Most of it is shared with the layered sea, and cancels.
EXPANSION_ERROR = 1e-3


def surface_anomaly(
    bodies: Sequence[Body], model: LayeredModel, receiver_x_m: Floats, frequency_hz: Floats, refinement: float
) -> Complexes:
    """What the bodies together add to ln Z: (receivers, frequencies)."""
    ratio = np.ones((len(receiver_x_m), len(frequency_hz)), complex)
    tops_m, layer_ohm_m = np.array(model)
    for band in _bands(frequency_hz):
        band_hz = frequency_hz[band]
        mesh = build_mesh(bodies, tops_m, layer_ohm_m, (band_hz.min(), band_hz.max()), refinement)
        ratio[:, band] = _anomaly(mesh, receiver_x_m, 2 * np.pi * MU_0 * band_hz, refinement)
    return np.log(ratio)


def _bands(frequency_hz: Floats) -> Iterator[Mask]:
    decades = np.log10(frequency_hz) - np.log10(frequency_hz.min())
    count = math.ceil(decades.max() / BAND_DECADES)
    band = np.digitize(decades, np.linspace(0, decades.max(), count + 1)[1:-1])
    return (band == index for index in np.unique(band))


def _anomaly(mesh: Mesh, receiver_x_m: Floats, omega_mu: Floats, refinement: float) -> Complexes:
    """Z at the receivers over Z at the mesh's far side, where the sea is layered: shared errors cancel."""
    system = System(mesh)
    expansion = expand(omega_mu.min(), omega_mu.max(), EXPANSION_ERROR / refinement**4)
    solvers = [ShiftedSolver(system, shift) for shift in expansion.shifts]

    # J_x = −∂H/∂z is the reaction that holds H at 1. Its last column is the surface node's own mass.
    top_mass, top_stiffness = mesh.slabs[0].matrices
    surface_ohm_m = mesh.resistivity_ohm_m[:, 0]
    lengths_m, resistances = np.zeros((2, len(system.mass)))
    for strip, resistivity in zip(system.strips, surface_ohm_m, strict=True):
        lengths_m[strip.nodes] += strip.mass
        resistances[strip.nodes] += strip.mass * resistivity
    load, reactions = system.mass.copy(), []
    for turn, node in zip(expansion.turns, expansion.nodes, strict=True):
        field = solvers[turn].solve(load)
        reactions.append(field[:, : len(top_mass) - 1] @ top_stiffness[0, 1:])
        load -= (node + expansion.shifts[turn]) * system.mass * field
    current = np.column_stack([*reactions, top_mass[0] * lengths_m / resistances])

    # E_x = ρ·J_x jumps at a contact that reaches the surface; a receiver right on it reads the mean.
    borders_m = [line.start_m for line in mesh.strips[1:]]
    left, right = (np.searchsorted(borders_m, receiver_x_m, side) for side in ("left", "right"))
    electric = np.empty((len(receiver_x_m), current.shape[1]))
    for index in np.unique(left):
        held = left == index
        electric[held] = mesh.strips[index].interpolate(
            current[system.strips[index].nodes], receiver_x_m[held]
        )
    electric *= (surface_ohm_m[left] + surface_ohm_m[right])[:, None] / 2
    spectra = np.vstack([-expansion.weights(1j * omega_mu), np.ones(len(omega_mu))])
    anomaly: Complexes = (electric @ spectra) / (surface_ohm_m[0] * current[0] @ spectra)
    return anomaly
