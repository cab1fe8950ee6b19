"""Green's functions of a layered sea, wavenumber by wavenumber.

At a horizontal wavenumber k the horizontal electric field in a layer is D·e^(−uz) + U·e^(uz), with
u² = k² + iωμ/ρ. Each mode is a transmission line, of admittance 1/ρu (TM) or u/iωμ (TE). By reciprocity, what
a current adds to a receiver's reading is the field that a source at the receiver has at the current.
"""

from typing import NamedTuple

import numpy as np

from halocline.arrays import Complexes, Floats, Mask
from halocline.em.forward.layered import LayeredModel, gamma_squared

WAVENUMBER_STEP = 0.12  # in ln k; with the taper below, transforms are good to about 0.05%
TAPER_RADIANS = 24.0  # an oscillation is faded out beyond this, before the steps in k undersample it
DECAYS = 12.0  # a field that has fallen by e to this power is ignored
UNDERFLOW = 1e-200


class Reception(NamedTuple):
    """How a receiver senses a slab within one layer. Each is (frequencies, wavenumbers)."""

    down: Complexes
    """D at the slab's top, times the plane wave there over that at the receiver."""
    up: Complexes
    """U at its bottom, likewise."""
    magnetic: Complexes
    """δH/H at the receiver over δE/E."""


class Propagator:
    """One mode in one layered model. Lists run over the layers. The first wavenumber must be zero."""

    def __init__(
        self, model: LayeredModel, frequency_hz: Floats, wavenumber: Floats, *, te: bool = False
    ) -> None:
        self.model, self.borders_m = model, (*model.tops_m, np.inf)
        ohm_m, induction = model.resistivities_ohm_m, gamma_squared(1.0, frequency_hz)[:, None]
        self.u = [np.sqrt(wavenumber**2 + induction / each) for each in ohm_m]
        self._admittance = [
            u / induction if te else 1 / (rho * u) for u, rho in zip(self.u, ohm_m, strict=True)
        ]
        own, zero, inner = self._admittance, np.zeros_like(self.u[0]), range(len(ohm_m) - 1)
        self.crossing = [np.exp(-self.u[i] * (model.tops_m[i + 1] - model.tops_m[i])) for i in inner] + [zero]
        fresnel = [(own[i] - own[i + 1]) / (own[i] + own[i + 1]) for i in inner]
        self.below = [zero]
        """The reflection coefficient at each layer's bottom; `above` is that at its top."""
        for i in reversed(inner):
            echo = self.below[0] * self.crossing[i + 1] ** 2
            self.below.insert(0, (fresnel[i] + echo) / (1 + fresnel[i] * echo))
        self.above = [(self.u[0] - wavenumber) / (self.u[0] + wavenumber) if te else zero + 1]
        for i in inner:
            echo = self.above[i] * self.crossing[i] ** 2
            self.above.append((echo - fresnel[i]) / (1 - fresnel[i] * echo))

    def incident(self, top_m: float, bottom_m: float) -> tuple[Complexes, Complexes]:
        """The plane wave's D at a slab's top and U at its bottom, for a field of 1 at its top."""
        layer = self.model.layer_at((top_m + bottom_m) / 2)
        across = np.exp(-self.u[layer][:, :1] * (bottom_m - top_m))
        echo = self._echo(layer, bottom_m, 1, slice(1))
        down = 1 / (1 + echo * across**2)
        return down, down * across * echo

    def reception(self, receiver_m: float, top_m: float, bottom_m: float) -> Reception:
        """A receiver that is level with the slab is taken to lie at its nearer face."""
        layer = self.model.layer_at((top_m + bottom_m) / 2)
        beneath = receiver_m <= (top_m + bottom_m) / 2
        receiver_m = min(receiver_m, top_m) if beneath else max(receiver_m, bottom_m)
        own = (min if beneath else max)(self.model.layer_at(receiver_m), layer)
        echoes = self._echo(own, receiver_m, 1), self._echo(own, receiver_m, -1)
        downwards, upwards = (self._admittance[own] * (1 - echo) / (1 + echo) for echo in echoes)
        source = 1 / (downwards + upwards)
        across = np.exp(-self.u[layer] * (bottom_m - top_m)) if bottom_m > top_m else 1.0
        if beneath:
            down = self._travel(own, receiver_m, layer, top_m, 1) / (1 + echoes[0])
            down = down * source * down[:, :1] * (1 + self._echo(layer, top_m, 1, slice(1)))
            return Reception(
                down, down * across * self._echo(layer, bottom_m, 1), -upwards / downwards[:, :1]
            )
        plane = self._travel(layer, top_m, own, receiver_m, 1)[:, :1] * (1 + echoes[0][:, :1])
        plane /= 1 + self._echo(layer, top_m, 1, slice(1))
        up = (
            self._travel(own, receiver_m, layer, bottom_m, -1)
            * source
            / ((1 + echoes[1]) * (plane + UNDERFLOW))
        )
        return Reception(up * across * self._echo(layer, top_m, -1), up, downwards / downwards[:, :1])

    def sheet(self, receiver_m: float, depth_m: float) -> Complexes:
        """δE/E and δH/H for a thin sheet with a unit fall in ln conductivity × thickness: (2, f, k)."""
        down, up, magnetic = self.reception(receiver_m, depth_m, depth_m)
        electric = (down + up) / self.model.resistivity_at(depth_m)
        return np.stack([electric, electric * magnetic])

    def slab(self, receiver_m: float, top_m: float, bottom_m: float) -> Complexes:
        """∂ ln Z/∂ ln ρ of a slab within one layer, in the Born approximation."""
        layer = self.model.layer_at((top_m + bottom_m) / 2)
        down, up, magnetic = self.reception(receiver_m, top_m, bottom_m)
        falling, rising = self.incident(top_m, bottom_m)
        u, gamma, thickness_m = self.u[layer], self.u[layer][:, :1], bottom_m - top_m
        along = -np.expm1(-(u + gamma) * thickness_m) / (u + gamma)
        apart = (u - gamma) * thickness_m + np.finfo(float).eps
        against = -np.expm1(-apart) / apart * np.exp(-gamma * thickness_m) * thickness_m
        overlap = (down * falling + up * rising) * along + (down * rising + up * falling) * against
        return np.asarray(overlap * (1 - magnetic) / self.model.resistivities_ohm_m[layer])

    def _echo(self, layer: int, depth_m: float, direction: int, columns: slice = slice(None)) -> Complexes:
        """The reflected wave over the outgoing one, looking down (+1) or up (−1) from that depth."""
        reflection = (self.below if direction > 0 else self.above)[layer][:, columns]
        distance_m = abs(self.borders_m[layer + (direction > 0)] - depth_m)
        if distance_m in (0, np.inf):
            return np.asarray(reflection)
        return np.asarray(reflection * np.exp(-2 * distance_m * self.u[layer][:, columns]))

    def _travel(self, first: int, from_m: float, last: int, to_m: float, direction: int) -> Complexes:
        """The outgoing wave at `to_m` in layer `last`, for one of 1 at `from_m` in layer `first`."""
        reflections, amplitude = self.below if direction > 0 else self.above, np.array(1 + 0j)
        for layer in range(first, last, direction):
            border_m, beyond = self.borders_m[layer + (direction > 0)], layer + direction
            amplitude = amplitude * np.exp(-self.u[layer] * abs(border_m - from_m)) * (1 + reflections[layer])
            amplitude, from_m = amplitude / (1 + reflections[beyond] * self.crossing[beyond] ** 2), border_m
        return np.asarray(amplitude * np.exp(-self.u[last] * abs(to_m - from_m)))


def by_depth(receivers_m: Floats) -> list[tuple[float, Mask]]:
    """Each depth that receivers lie at, and which of them do."""
    return [(depth_m, receivers_m[:, 2] == depth_m) for depth_m in sorted(set(receivers_m[:, 2].tolist()))]


def wavenumbers(nearest_m: float, distance_m: float, farthest_m: float) -> tuple[Floats, Floats]:
    """Nodes from k = 0 up, and weights for (1/π)∫dk.

    The source is centred `distance_m` above or below the receivers, comes within `nearest_m` of their level,
    and is seen up to `farthest_m` to one side.
    """
    knee = 0.5 / max(distance_m, farthest_m / 5)
    steps = WAVENUMBER_STEP * np.arange(int(np.arcsinh(DECAYS / nearest_m / knee) / WAVENUMBER_STEP) + 2)
    weights = knee * WAVENUMBER_STEP / np.pi * np.cosh(steps)
    weights[0] /= 2
    return knee * np.sinh(steps), weights


def taper(angle: Floats) -> Floats:
    squared = np.minimum((angle / TAPER_RADIANS) ** 2, 8.0)
    return np.asarray(np.exp(-squared * squared))


def tapered(wave: np.ufunc, offset_m: Floats, wavenumber: Floats) -> Floats:
    angle = offset_m[..., None] * wavenumber
    return np.asarray(wave(angle) * taper(angle))


def log_anomaly(electric: Complexes, magnetic: Complexes) -> Complexes:
    """δ ln Z from δE/E and δH/H."""
    return np.asarray(np.log((1 + electric) / (1 + magnetic)))
