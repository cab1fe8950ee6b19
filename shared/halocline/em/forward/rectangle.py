"""What one long, rectangular body adds to ln Z at any depth, in half a millisecond.

Inside the body, ∇H + χ∇∫∇′g·∇H = ∇H₀, where χ = ρ_body/ρ_sea − 1 and g is the Green's function of the empty
sea. Galerkin's method on products of Legendre polynomials makes that (S + χN)c = b, mostly with 14 unknowns.
By reciprocity a receiver then reads δE = ρ_sea·χ∫∇H·∇G, where G is the field of a source at the receiver.
Bodies are taken one at a time, so what one induces in another is left out.
"""

from typing import NamedTuple

import numpy as np

from halocline.arrays import Complexes, Floats
from halocline.em.forward.green import Propagator, by_depth, log_anomaly, tapered, wavenumbers
from halocline.em.forward.layered import LayeredModel, gamma_squared
from halocline.em.forward.polynomials import basis, quadrature

FEWEST_DEGREES, MOST_DEGREES = 5, 11


class Rectangle(NamedTuple):
    x_m: float
    depth_m: float
    half_width_m: float
    half_height_m: float
    ratio: float
    """Its resistivity over that of the water around it."""


class Scatterer:
    """Anomalies of bodies close to `near`, all on one quadrature, so that their differences are smooth."""

    def __init__(self, near: Rectangle, receivers_m: Floats, frequency_hz: Floats) -> None:
        self._receiver_x_m, self._levels = receivers_m[:, 0], by_depth(receivers_m)
        self._frequency_hz = frequency_hz
        distance_m = max(np.abs(receivers_m[:, 2] - near.depth_m).min(), near.half_height_m)
        gap_m = max(distance_m - near.half_height_m, near.half_height_m / 8)
        self.k, self.dk = wavenumbers(gap_m, distance_m, np.abs(self._receiver_x_m - near.x_m).max())
        # A good conductor keeps the field in a thin skin, and a body near a receiver feels an uneven field.
        size_m = max(near.half_width_m, near.half_height_m)
        skins = size_m / np.sqrt(min(near.ratio, 1.0)) / max(distance_m / 2, gap_m)
        degrees = int(np.clip(1 + 2 * np.ceil(1.2 * np.sqrt(skins)), FEWEST_DEGREES, MOST_DEGREES))
        self._basis = basis(degrees)
        self._across = quadrature(degrees, degrees + 1 + min(2 * int(2 * near.half_width_m / gap_m), 26))
        self._down = quadrature(degrees, degrees + 1 + min(2 * int(near.half_height_m / gap_m), 10))
        self._propagators: dict[LayeredModel, Propagator] = {}
        self._sources: dict[tuple[object, ...], list[Complexes]] = {}
        self._laterals: dict[tuple[float, float], Floats] = {}
        self._in_open_water: dict[tuple[float, ...], Complexes] = {}

    def propagator(self, model: LayeredModel) -> Propagator:
        if model not in self._propagators:
            self._propagators[model] = Propagator(model, self._frequency_hz, self.k)
        return self._propagators[model]

    def anomaly(self, body: Rectangle, model: LayeredModel) -> Complexes:
        """(receivers, frequencies)"""
        anomaly = np.zeros((len(self._receiver_x_m), len(self._frequency_hz)), complex)
        if body.ratio == 1:
            return anomaly
        model = model.mixed(body.depth_m - body.half_height_m, body.depth_m + body.half_height_m)
        if (shape := (*body[1:], model)) not in self._sources:
            self._sources[shape] = self._source(body, self.propagator(model))
        if (place := (body.x_m, body.half_width_m)) not in self._laterals:
            offset_m = (self._receiver_x_m - body.x_m)[:, None] - body.half_width_m * self._across.points
            moments = self._across.even_moments @ tapered(np.cos, offset_m, self.k)
            self._laterals[place] = moments.reshape(len(offset_m), -1)
        for (_, rows), source in zip(self._levels, self._sources[shape], strict=True):
            electric, *magnetic = (self._laterals[place][rows] @ source.view(float)).view(complex)
            anomaly[rows] = log_anomaly(electric, sum(magnetic, np.array(0j)))
        return anomaly

    def _source(self, body: Rectangle, waves: Propagator) -> list[Complexes]:
        """For each depth of receivers, what multiplies the lateral moments: (E and H, moments × k, f)."""
        _, depth_m, a, b, ratio = body
        layer, polynomials = waves.model.layer_at(depth_m), self._basis
        u, ohm_m = waves.u[layer][..., None], waves.model.resistivities_ohm_m[layer]

        # ∫∇φ·∇(cos kx·e^(−uz)) for each basis function φ, with z counted from the body's top.
        profile = np.exp(-u * b * (1 + self._down.points))
        plain = (profile.reshape(-1, profile.shape[-1]) @ self._down.moments).reshape(*u.shape[:2], -1)
        vertical = np.stack([-a * u * (plain @ polynomials.derivative.T), b / a * plain], axis=2)
        lateral = (self._across.even_moments @ tapered(np.cos, a * self._across.points, self.k)).T
        lateral = lateral.reshape(len(self.k), 2, -1, 1)
        coupling = lateral[:, 0] * vertical[:, :, None, 0] + lateral[:, 1] * vertical[:, :, None, 1]
        coupling = coupling.reshape(*u.shape[:2], -1)[..., 1:]

        if (size := (a, b, ohm_m)) not in self._in_open_water:
            self._in_open_water[size] = polynomials.self_action(
                a, b, gamma_squared(ohm_m, self._frequency_hz)
            )
        system = polynomials.stiffness(a, b) / (ratio - 1) + self._in_open_water[size]
        system = system + self._images(body, waves, np.asarray(coupling))
        falling, rising = waves.incident(depth_m - b, depth_m + b)
        drive = coupling[:, 0] * (falling - rising * polynomials.mirror) / u[:, 0]
        strength: Complexes = np.zeros((len(u), len(polynomials.mirror) + 1), complex)
        strength[:, 1:] = np.linalg.solve(system, drive[..., None])[..., 0]
        strength = strength.reshape(len(u), -1, polynomials.degrees)
        vertical = vertical.reshape(len(u), -1, polynomials.degrees)
        upwards, downwards = (
            (vertical @ each.mT).reshape(*u.shape[:2], -1)
            for each in (strength, strength * polynomials.parity)
        )
        sources, weight = [], self.dk / (ohm_m * u[..., 0])
        for level_m, _ in self._levels:
            down, up, magnetic = waves.reception(level_m, depth_m - b, depth_m + b)
            electric = (upwards * (down * weight)[..., None] - downwards * (up * weight)[..., None]).T
            fields = [electric, electric * magnetic.T] if level_m else [electric]
            sources.append(np.array(fields).reshape(len(fields), -1, len(u)))
        return sources

    def _images(self, body: Rectangle, waves: Propagator, coupling: Complexes) -> Complexes:
        """N's part from the interfaces above and below. H is reflected with the opposite sign to E."""
        layer = waves.model.layer_at(body.depth_m)
        u, (top_m, bottom_m) = waves.u[layer], waves.borders_m[layer : layer + 2]
        above, below, crossing = -waves.above[layer], -waves.below[layer], waves.crossing[layer]
        weight = self.dk / (2 * u * (1 - above * below * crossing**2))
        to_top = np.exp(-u * (body.depth_m - body.half_height_m - top_m))
        images = (coupling * (weight * above * to_top**2)[..., None]).mT @ coupling
        if bottom_m < np.inf:
            to_bottom, mirror = (
                np.exp(-u * (bottom_m - body.depth_m - body.half_height_m)),
                self._basis.mirror,
            )
            twice = weight * above * below * crossing * to_top * to_bottom
            lower, both = (
                (coupling * w[..., None]).mT @ coupling for w in (weight * below * to_bottom**2, twice)
            )
            images += lower * np.outer(mirror, mirror) + both * (mirror + mirror[:, None])
        return np.asarray(images)
