"""The field in an empty, layered sea, wavenumber by wavenumber.

With H = cos(kx) on the surface, a layer of thickness h holds H = A·cos(kx)·(e^(−uz) + r·e^(−u(2h−z))), where
z counts from its top, u² = k² + iωμ/ρ, and r is the reflection coefficient of all that lies below it.
"""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from halocline.arrays import Complexes, Floats
from halocline.em.layered import MU_0, layered_impedance
from halocline.em.scene import Layer, stack

WAVENUMBER_STEP = 0.12  # in ln k; with the taper below, transforms are good to about 0.02% of their peak
TAPER_RADIANS = 30.0  # cos(kx) is faded out beyond this, before the steps in k undersample it
DECAYS = 12.0  # a field that has fallen by e to this power is ignored
SEABED_RISE = 1.6  # in resistivity: more than from water at 25 °C to water at 5 °C


class Water(NamedTuple):
    resistivity_ohm_m: float
    """At the surface."""
    layers: tuple[Layer, ...] = ()
    """Of the water and of the ground, from the top down."""

    @property
    def seabed(self) -> Layer | None:
        """The first layer that cannot be water, and so cannot hold a body."""
        above_ohm_m = self.resistivity_ohm_m
        for layer in self.layers:
            if layer.resistivity_ohm_m > SEABED_RISE * above_ohm_m:
                return layer
            above_ohm_m = layer.resistivity_ohm_m
        return None

    @property
    def floor_m(self) -> float:
        return seabed.top_m if (seabed := self.seabed) else np.inf

    def level(self, depth_m: float) -> int:
        """How many layers begin at or above that depth."""
        return bisect_right(self.layers, depth_m, key=lambda layer: layer.top_m)

    def resistivity_at(self, depth_m: float) -> float:
        level = self.level(depth_m)
        return self.layers[level - 1].resistivity_ohm_m if level else self.resistivity_ohm_m

    def without(self, layer: int) -> "Water":
        return self._replace(layers=self.layers[:layer] + self.layers[layer + 1 :])

    def mixed(self, top_m: float, bottom_m: float) -> "Water":
        """Uniform between those depths, for a body that lies across a thermocline."""
        first, last = self.level(top_m), self.level(bottom_m - 1e-6)
        if first >= last:
            return self
        borders_m = [top_m, *(layer.top_m for layer in self.layers[first:last]), bottom_m]
        mean_ohm_m = np.average([self.resistivity_at(z) for z in borders_m[:-1]], weights=np.diff(borders_m))
        around = Layer(top_m, float(mean_ohm_m)), Layer(bottom_m, self.resistivity_at(bottom_m))
        return self._replace(layers=(*self.layers[:first], *around, *self.layers[self.level(bottom_m) :]))

    def log_impedance(self, frequency_hz: Floats) -> Complexes:
        """ln Z, less that of a uniform 1 Ωm: ½ ln ρₐ + i(phase − 45°)."""
        if not self.layers:
            return np.full(len(frequency_hz), 0.5 * np.log(self.resistivity_ohm_m), complex)
        impedance = layered_impedance(frequency_hz, *self)
        return np.asarray(np.log(impedance / np.sqrt(gamma_squared(1.0, frequency_hz))))


def water_of(numbers: Floats) -> Water:
    """From ln surface resistivity, then each layer's ln thickness above it and ln rise in resistivity."""
    surface_ohm_m, *rest = np.exp(numbers).tolist()
    layers, top_m, resistivity_ohm_m = [], 0.0, surface_ohm_m
    for thickness_m, rise in zip(rest[::2], rest[1::2], strict=True):
        top_m, resistivity_ohm_m = top_m + thickness_m, resistivity_ohm_m * rise
        layers.append(Layer(top_m, resistivity_ohm_m))
    return Water(surface_ohm_m, tuple(layers))


def numbers_of(water: Water) -> Floats:
    tops_m, resistivities = stack(*water)
    pairs = np.column_stack([np.diff(tops_m), resistivities[1:] / resistivities[:-1]])
    return np.asarray(np.log(np.append(resistivities[0], pairs)))


def gamma_squared(resistivity_ohm_m: float, frequency_hz: Floats) -> Complexes:
    return 2j * np.pi * MU_0 / resistivity_ohm_m * frequency_hz


class Waves:
    """The factors of that field in the layer at one `Water.level`, each (frequencies, wavenumbers)."""

    def __init__(self, water: Water, level: int, frequency_hz: Floats, wavenumber: Floats) -> None:
        tops_m = [0.0, *(layer.top_m for layer in water.layers), np.inf]
        ohm_m = [water.resistivity_ohm_m, *(layer.resistivity_ohm_m for layer in water.layers)]
        u = [np.sqrt(wavenumber**2 + gamma_squared(each, frequency_hz)[:, None]) for each in ohm_m]
        zero = np.zeros_like(u[0])
        upper = range(len(water.layers))
        crossing = [*(np.exp(-u[i] * (tops_m[i + 1] - tops_m[i])) for i in upper), zero]
        own = [resistivity * each for resistivity, each in zip(ohm_m, u, strict=True)]
        fresnel = [(own[i] - own[i + 1]) / (own[i] + own[i + 1]) for i in upper]
        below, echo = [zero], zero
        for i in reversed(upper):
            below.insert(0, (fresnel[i] + echo) / (1 + fresnel[i] * echo))
            echo = below[0] * crossing[i] ** 2
        above, transmission = zero - 1, zero + 1
        for i in range(level):
            returned = above * crossing[i] ** 2
            transmission = transmission * crossing[i] * (1 + fresnel[i]) / (1 - returned * fresnel[i])
            above = (returned - fresnel[i]) / (1 - returned * fresnel[i])

        self.top_m, self.bottom_m, self.resistivity_ohm_m = tops_m[level], tops_m[level + 1], ohm_m[level]
        self.u, self.crossing = u[level], crossing[level]
        self.top_reflection, self.bottom_reflection = above, below[level]
        self.reverberation = 1 / (1 - above * below[level] * self.crossing**2)
        self.amplitude = transmission * self.reverberation
        self.impedance = own[0][:, 0] * (1 - echo[:, 0]) / (1 + echo[:, 0]) / ohm_m[level]
        """Of the plane wave at the surface, over this layer's resistivity."""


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
