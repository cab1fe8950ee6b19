"""What one rectangular body adds to ln Z, in half a millisecond.

Inside the body, ∇H + χ∇∫∇′g·∇H = ∇H₀, where χ = ρ_body/ρ_sea − 1 and g is the Green's function of the empty
sea. Galerkin's method on products of Legendre polynomials makes that (S + χN)c = b, mostly with 14 unknowns.
By reciprocity a receiver then reads ΔZ = ρ_sea·χ∫∇H·∇G, where G is the field of an impulse at the receiver.
Bodies are taken one at a time, so what one induces in another is left out.
"""

from typing import NamedTuple

import numpy as np

from halocline.arrays import Complexes, Floats
from halocline.em.locating.polynomials import basis, quadrature
from halocline.em.locating.water import DECAYS, Water, Waves, gamma_squared, tapered, wavenumbers

FEWEST_DEGREES, MOST_DEGREES = 5, 11


class Rectangle(NamedTuple):
    x_m: float
    depth_m: float
    half_width_m: float
    half_height_m: float
    ratio: float
    """Its resistivity over that of the water around it."""
    tilt: float = 0.0
    """Its horizontal dipole over its vertical one: what a slanting or lopsided shape adds, to first order."""


class Scatterer:
    """Anomalies of bodies close to `near`, all on one quadrature, so that their differences are smooth."""

    def __init__(self, near: Rectangle, water: Water, receiver_x_m: Floats, frequency_hz: Floats) -> None:
        top_m = near.depth_m - near.half_height_m
        self._shape = len(receiver_x_m), len(frequency_hz)
        clearest_ohm_m = max(water.resistivity_ohm_m, water.resistivity_at(top_m))
        reached = np.sqrt(gamma_squared(clearest_ohm_m, frequency_hz)).real * 2 * top_m < DECAYS
        self._frequency_hz = frequency_hz[: max(1, int(reached.sum()))]
        self._receiver_x_m = receiver_x_m
        self._k, self._dk = wavenumbers(top_m, near.depth_m, np.abs(receiver_x_m - near.x_m).max())
        # A good conductor keeps the field in a thin skin, and a shallow body feels an uneven field.
        size_m = max(near.half_width_m, near.half_height_m)
        skins = size_m / np.sqrt(min(near.ratio, 1.0)) / max(near.depth_m / 2, top_m)
        degrees = int(np.clip(1 + 2 * np.ceil(1.2 * np.sqrt(skins)), FEWEST_DEGREES, MOST_DEGREES))
        self._basis, self.work = basis(degrees), (degrees / FEWEST_DEGREES) ** 2.5
        self._across = quadrature(degrees, degrees + 1 + min(2 * int(2 * near.half_width_m / top_m), 26))
        self._down = quadrature(degrees, degrees + 1 + min(2 * int(near.half_height_m / top_m), 10))
        self._waves: dict[tuple[Water, int], Waves] = {}
        self._sources: dict[tuple[object, ...], Complexes] = {}
        self._in_open_water: dict[tuple[float, ...], Complexes] = {}

    def anomaly(self, body: Rectangle, water: Water) -> Complexes:
        """(receivers, frequencies). Frequencies must ascend."""
        water = water.mixed(body.depth_m - body.half_height_m, body.depth_m + body.half_height_m)
        host = water, water.level(body.depth_m)
        if host not in self._waves:
            self._waves[host] = Waves(*host, self._frequency_hz, self._k)
        key, waves = (*body[1:5], water), self._waves[host]
        if key not in self._sources:
            self._sources[key] = self._source(body, waves)
        source, moments = self._sources[key], self._across.even_moments
        offset_m = (self._receiver_x_m - body.x_m)[:, None] - body.half_width_m * self._across.points
        lateral = (moments @ tapered(np.cos, offset_m, self._k)).reshape(len(offset_m), -1)
        relative = np.zeros(self._shape, complex)
        relative[:, : source.shape[1]] = (lateral @ source.view(float)).view(complex)
        if body.tilt:
            lateral = (moments @ tapered(np.sin, offset_m, self._k)).reshape(len(offset_m), -1)
            turned = source * np.tile(self._k / waves.u, len(moments)).T
            relative[:, : source.shape[1]] += body.tilt * (lateral @ turned)
        return np.asarray(np.log(1 + relative))

    def _source(self, body: Rectangle, waves: Waves) -> Complexes:
        """What multiplies each lateral moment at each wavenumber: (moments × wavenumbers, frequencies)."""
        _, depth_m, a, b, ratio, _ = body
        u, polynomials = waves.u[..., None], self._basis

        # ∫∇φ·∇(cos kx·e^(−uz)) for each basis function φ, apart from the decay down to the body's top.
        profile = np.exp(-u * b * (1 + self._down.points))
        plain = (profile.reshape(-1, profile.shape[-1]) @ self._down.moments).reshape(
            *u.shape[:2], polynomials.degrees
        )
        vertical = np.stack([-a * u * (plain @ polynomials.derivative.T), b / a * plain], axis=2)
        lateral = (self._across.even_moments @ tapered(np.cos, a * self._across.points, self._k)).T
        lateral = lateral.reshape(len(self._k), 2, -1, 1)
        coupling = lateral[:, 0] * vertical[:, :, None, 0] + lateral[:, 1] * vertical[:, :, None, 1]
        coupling = coupling.reshape(*u.shape[:2], -1)[..., 1:]

        from_above = np.exp(-u * (depth_m - b - waves.top_m))
        downgoing = from_above * coupling
        weight = (self._dk * waves.reverberation / (2 * waves.u))[..., None]
        incident, images = downgoing, 0j
        vertical_in = from_above[..., None] * vertical
        top_reflection = waves.top_reflection[..., None]
        if waves.bottom_m < np.inf:
            from_below = np.exp(-u * (waves.bottom_m - depth_m - b))
            upgoing = from_below * polynomials.mirror * coupling
            reflection, crossing = waves.bottom_reflection[..., None], waves.crossing[..., None]
            incident = downgoing + reflection * crossing * upgoing
            images = (weight * reflection * upgoing).mT @ (upgoing + top_reflection * crossing * downgoing)
            mirrored = (reflection * crossing * from_below)[..., None] * polynomials.parity
            vertical_in = vertical_in + mirrored * vertical
        images = images + (weight * top_reflection * downgoing).mT @ incident

        size = (a, b, waves.resistivity_ohm_m)
        if size not in self._in_open_water:
            squared = gamma_squared(waves.resistivity_ohm_m, self._frequency_hz)
            self._in_open_water[size] = polynomials.self_action(a, b, squared)
        system = polynomials.stiffness(a, b) / (ratio - 1) + self._in_open_water[size] + images
        drive = incident[:, 0] * (waves.amplitude[:, :1] / waves.impedance[:, None])
        strength = np.zeros((len(u), len(polynomials.mirror) + 1), complex)
        strength[:, 1:] = np.linalg.solve(system, drive[..., None])[..., 0]
        source = (
            vertical_in.reshape(len(u), -1, polynomials.degrees)
            @ strength.reshape(len(u), -1, polynomials.degrees).mT
        )
        source = source.reshape(*u.shape[:2], -1) * (self._dk * waves.amplitude)[..., None]
        return np.ascontiguousarray(source.T.reshape(-1, len(u)))
