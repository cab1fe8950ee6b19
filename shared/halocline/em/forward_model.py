"""The TM-mode response of rectangular bodies in a layered sea, at receivers on the surface.

H_y solves −∇·(ρ∇H) + iωμH = 0 with H = 1 at the surface. With u = H − 1 and s = iωμ, finite elements make
that (K + sM)u = −sM·1: one load for every frequency, so a few dozen real solves serve them all.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from halocline.arrays import Complexes, Floats, Mask
from halocline.em.layered import MU_0, layered_impedance
from halocline.em.mesh import Mesh, build_mesh
from halocline.em.rational import expand
from halocline.em.scene import Body, Layer, require_apart, stack
from halocline.em.snapshot import Snapshot
from halocline.em.strips import ShiftedSolver, System
from halocline.errors import InputError

PAPER_RECEIVER_X_M = tuple(float(x_m) for x_m in range(-50, 51, 10))
PAPER_FREQUENCY_HZ = tuple(np.logspace(0, 4, 101).tolist())

# One mesh and two shifts serve this many decades; a wider range of frequencies is solved in bands.
BAND_DECADES = 4.01
# The worst case over all eigenvalues. Most of it is shared with the layered sea, and cancels.
EXPANSION_ERROR = 1e-3
MAX_CELLS = 10_000_000
# At the top of this range displacement currents, which the model leaves out, matter even in sea water.
FREQUENCIES_HZ = (1e-7, 1e8)
REFINEMENTS = (0.25, 4.0)


def forward(
    bodies: Sequence[Body],
    sea_resistivity_ohm_m: float = 0.196,
    *,
    layers: Sequence[Layer] = (),
    receiver_x_m: ArrayLike = PAPER_RECEIVER_X_M,
    frequency_hz: ArrayLike = PAPER_FREQUENCY_HZ,
    refinement: float = 1.0,
) -> Snapshot:
    """What the receivers read, within 0.1% and 0.03°. Receivers and frequencies may come in any order.

    A body replaces the sea or layer that it lies in. Bodies may touch each other and the surface, but not
    overlap. `refinement` above 1 gives a finer mesh, and below 1 a quicker one that gives up those limits.

    >>> conductor = Body(x_m=0, depth_m=20, width_m=5, height_m=8, resistivity_ohm_m=0.066)
    >>> forward([conductor]).apparent_resistivity_ohm_m.shape
    (11, 101)
    """
    bodies = list(bodies)
    require_apart(bodies)
    tops_m, layer_ohm_m = stack(sea_resistivity_ohm_m, layers)
    x_m, frequencies = _axis("receiver_x_m", receiver_x_m), _axis("frequency_hz", frequency_hz)
    for extreme_hz in (frequencies.min(), frequencies.max()):
        if not FREQUENCIES_HZ[0] <= extreme_hz <= FREQUENCIES_HZ[1]:
            limits = "from {:g} to {:g}".format(*FREQUENCIES_HZ)
            raise InputError(f"frequency_hz must be {limits}, not {extreme_hz:g}")
    if x_m.size * frequencies.size > MAX_CELLS:
        raise InputError(f"a snapshot holds at most {MAX_CELLS:,} receivers × frequencies")
    if not REFINEMENTS[0] <= refinement <= REFINEMENTS[1]:
        raise InputError(f"refinement must be from {REFINEMENTS[0]} to {REFINEMENTS[1]}, not {refinement}")

    impedance = np.tile(layered_impedance(frequencies, sea_resistivity_ohm_m, layers), (len(x_m), 1))
    for band in _bands(frequencies) if bodies else ():
        band_hz = frequencies[band]
        mesh = build_mesh(bodies, tops_m, layer_ohm_m, (band_hz.min(), band_hz.max()), refinement)
        impedance[:, band] *= _anomaly(mesh, x_m, 2 * np.pi * MU_0 * band_hz, refinement)
    resistivity = np.abs(impedance) ** 2 / (2 * np.pi * MU_0 * frequencies)
    return Snapshot(x_m, frequencies, resistivity, np.angle(impedance, deg=True), np.zeros_like(x_m))


def _axis(name: str, values: ArrayLike) -> Floats:
    axis = np.array(values, dtype=float, ndmin=1)
    if axis.ndim != 1 or not axis.size or not np.isfinite(axis).all():
        raise InputError(f"{name} must be a list of one or more finite numbers")
    return axis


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
