"""The exact response of a layered sea with no bodies in it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from halocline.arrays import Complexes, Floats
from halocline.em.scene import Layer, stack

MU_0 = 4e-7 * np.pi


def skin_depth_m(resistivity_ohm_m: ArrayLike, frequency_hz: ArrayLike) -> Floats:
    """δ = √(2ρ/ωμ): the depth over which a field falls by a factor e."""
    depth_m: Floats = np.sqrt(np.divide(resistivity_ohm_m, frequency_hz) / (np.pi * MU_0))
    return depth_m


def layered_impedance(
    frequency_hz: ArrayLike, sea_resistivity_ohm_m: float, layers: Sequence[Layer] = ()
) -> Complexes:
    """Z = E_x/H_y at the surface, in ohms, by the recursion Z ← ζ(Z + ζ·tanh γh)/(ζ + Z·tanh γh).

    Apparent resistivity is |Z|²/ωμ, and a uniform sea has a phase of +45°.
    """
    tops_m, resistivities = stack(sea_resistivity_ohm_m, layers)
    induction = 2j * np.pi * MU_0 * np.asarray(frequency_hz, dtype=float)
    impedance: Complexes = np.sqrt(induction * resistivities[-1])
    for thickness_m, resistivity in zip(np.diff(tops_m)[::-1], resistivities[-2::-1], strict=True):
        intrinsic = np.sqrt(induction * resistivity)
        damping = np.tanh(intrinsic / resistivity * thickness_m)
        impedance = intrinsic * (impedance + intrinsic * damping) / (intrinsic + impedance * damping)
    return impedance
