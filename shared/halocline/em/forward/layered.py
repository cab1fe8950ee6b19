"""The exact response of a layered sea with no bodies in it."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from halocline.arrays import Complexes, Floats
from halocline.em.scene import Layer, stack

MU_0 = 4e-7 * np.pi
TOUCHING_M = 1e-6  # a body that crosses an interface by less only touches it


def skin_depth_m(resistivity_ohm_m: ArrayLike, frequency_hz: ArrayLike) -> Floats:
    """δ = √(2ρ/ωμ): the depth over which a field falls by a factor e."""
    depth_m: Floats = np.sqrt(np.divide(resistivity_ohm_m, frequency_hz) / (np.pi * MU_0))
    return depth_m


def gamma_squared(resistivity_ohm_m: float, frequency_hz: Floats) -> Complexes:
    """γ² = iωμ/ρ: a plane wave falls off as e^(−γz)."""
    return 2j * np.pi * MU_0 / resistivity_ohm_m * frequency_hz


class LayeredModel(NamedTuple):
    """The sea and each layer under it, from the surface down."""

    tops_m: tuple[float, ...]
    resistivities_ohm_m: tuple[float, ...]

    @staticmethod
    def of(sea_resistivity_ohm_m: float, layers: Sequence[Layer] = ()) -> "LayeredModel":
        return LayeredModel(*(tuple(column.tolist()) for column in stack(sea_resistivity_ohm_m, layers)))

    def layer_at(self, depth_m: float) -> int:
        return bisect_right(self.tops_m, depth_m) - 1

    def resistivity_at(self, depth_m: float) -> float:
        return self.resistivities_ohm_m[self.layer_at(depth_m)]

    def mixed(self, top_m: float, bottom_m: float) -> "LayeredModel":
        """Uniform between those depths, for a body that lies across an interface."""
        first, last = self.layer_at(top_m + TOUCHING_M), self.layer_at(bottom_m - TOUCHING_M)
        if first >= last:
            return self
        tops_m, ohm_m = self
        thicknesses_m = np.diff([top_m, *tops_m[first + 1 : last + 1], bottom_m])
        mean_ohm_m = float(np.average(ohm_m[first : last + 1], weights=thicknesses_m))
        return LayeredModel(
            (*tops_m[: first + 1], top_m, bottom_m, *tops_m[last + 1 :]),
            (*ohm_m[: first + 1], mean_ohm_m, *ohm_m[last:]),
        )

    def log_impedance(self, frequency_hz: Floats, depth_m: float = 0.0) -> Complexes:
        """ln Z less that of a uniform 1 Ωm: ½ ln ρₐ + i(phase − 45°). Only what lies below counts."""
        tops_m, ohm_m = np.array(self)
        return log_impedances(tops_m, ohm_m, frequency_hz.ravel(), depth_m).reshape(frequency_hz.shape)


def log_impedances(tops_m: Floats, ohm_m: Floats, frequency_hz: Floats, depth_m: float) -> Complexes:
    """`LayeredModel.log_impedance` of many models at once: (…, layers) gives (…, frequencies).

    By the recursion Z ← ζ(Z + ζ·tanh γh)/(ζ + Z·tanh γh).
    """
    unit_gamma = np.sqrt(gamma_squared(1.0, frequency_hz))
    intrinsic, thickness_m = np.sqrt(ohm_m)[..., None], np.diff(np.maximum(tops_m, depth_m))[..., None]
    impedance = intrinsic[..., -1, :] * np.ones_like(unit_gamma)
    for layer in reversed(range(tops_m.shape[-1] - 1)):
        own = intrinsic[..., layer, :]
        damping = np.tanh(unit_gamma * (thickness_m[..., layer, :] / own))
        impedance = own * (impedance + own * damping) / (own + impedance * damping)
    return np.asarray(np.log(impedance))


def layered_impedance(
    frequency_hz: ArrayLike, sea_resistivity_ohm_m: float, layers: Sequence[Layer] = ()
) -> Complexes:
    """Z = E_x/H_y at the surface, in ohms. Apparent resistivity is |Z|²/ωμ, and a uniform sea reads +45°."""
    frequencies = np.asarray(frequency_hz, dtype=float)
    relative = np.exp(LayeredModel.of(sea_resistivity_ohm_m, layers).log_impedance(frequencies))
    return np.asarray(relative * np.sqrt(gamma_squared(1.0, frequencies)))
