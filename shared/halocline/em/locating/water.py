"""The field in an empty sea, over a seabed or not, wavenumber by wavenumber.

With H = cos(kx) on the surface, the water holds H = cos(kx)·(e^(−uz) + r·e^(−u(2D−z))) / (1 + r·e^(−2uD)),
where u² = k² + iωμ/ρ, D is the water depth and r the seabed's reflection coefficient.
"""

from typing import NamedTuple

import numpy as np

from halocline.arrays import Complexes, Floats
from halocline.em.layered import MU_0

WAVENUMBER_STEP = 0.12  # in ln k; with the taper below, transforms are good to about 0.02% of their peak
TAPER_RADIANS = 30.0  # cos(kx) is faded out beyond this, before the steps in k undersample it
DECAYS = 12.0  # a field that has fallen by e to this power is ignored


class Water(NamedTuple):
    resistivity_ohm_m: float
    depth_m: float | None = None
    """None without a seabed."""
    seabed_ratio: float = 1.0
    """The seabed's resistivity over the sea's."""

    def gamma_squared(self, frequency_hz: Floats) -> Complexes:
        return 2j * np.pi * MU_0 / self.resistivity_ohm_m * frequency_hz

    def log_impedance(self, frequency_hz: Floats) -> Complexes:
        """ln Z, less that of a uniform 1 Ωm: ½ ln ρₐ + i(phase − 45°)."""
        uniform = np.full(len(frequency_hz), 0.5 * np.log(self.resistivity_ohm_m), complex)
        if self.depth_m is None:
            return uniform
        decay = np.exp(-2 * self.depth_m * np.sqrt(self.gamma_squared(frequency_hz)))
        return np.asarray(uniform + seabed_effect(self.seabed_ratio, decay))


def seabed_effect(ratio: float, decay: Complexes) -> Complexes:
    """On ln Z, where the field decays by that factor on its way down to the seabed and back."""
    echo = (1 - np.sqrt(ratio)) / (1 + np.sqrt(ratio)) * decay
    return np.asarray(np.log((1 - echo) / (1 + echo)))


class Waves:
    """The factors of that field, each (frequencies, wavenumbers)."""

    def __init__(self, water: Water, frequency_hz: Floats, wavenumber: Floats) -> None:
        gamma_squared = water.gamma_squared(frequency_hz)[:, None]
        self.u = np.sqrt(wavenumber**2 + gamma_squared)
        self.reflection = self.to_seabed = np.zeros_like(self.u)
        if water.depth_m is not None:
            below = water.seabed_ratio * np.sqrt(wavenumber**2 + gamma_squared / water.seabed_ratio)
            self.reflection = (self.u - below) / (self.u + below)
            self.to_seabed = np.exp(-self.u * water.depth_m)
        echo = self.reflection * self.to_seabed**2
        self.reverberation = 1 / (1 + echo)
        self.impedance = (self.u * (1 - echo) * self.reverberation)[:, 0]
        """Of the plane wave, over the sea's resistivity."""


def wavenumbers(top_m: float, depth_m: float, farthest_m: float) -> tuple[Floats, Floats]:
    """Nodes from k = 0 up, and weights for (1/π)∫dk, for a source seen up to `farthest_m` to one side."""
    knee = 0.5 / max(depth_m, farthest_m / 5)
    steps = WAVENUMBER_STEP * np.arange(int(np.arcsinh(DECAYS / top_m / knee) / WAVENUMBER_STEP) + 2)
    weights = knee * WAVENUMBER_STEP / np.pi * np.cosh(steps)
    weights[0] /= 2
    return knee * np.sinh(steps), weights


def tapered(wave: np.ufunc, offset_m: Floats, wavenumber: Floats) -> Floats:
    angle = np.clip(offset_m[..., None] * wavenumber, -2 * TAPER_RADIANS, 2 * TAPER_RADIANS)
    squared = (angle / TAPER_RADIANS) ** 2
    return np.asarray(wave(angle) * np.exp(-squared * squared * squared))
