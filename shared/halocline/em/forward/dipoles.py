"""The three-dimensional response of a small body, as current dipoles in a layered sea.

A body of polarisability α carries the dipole −σαE along x. At a distance r and an azimuth φ from it a
receiver reads α/4π·∫k·dk·[TM·(J₀ − J₂·cos 2φ) + TE·(J₀ + J₂·cos 2φ)], with each mode's `Propagator.sheet`.
"""

import numpy as np
from numpy.polynomial.legendre import leggauss
from scipy.special import elliprd, ive, j0, j1, kve, roots_chebyu

from halocline.arrays import Complexes, Floats
from halocline.em.forward.green import Propagator, by_depth, log_anomaly, taper, tapered, wavenumbers
from halocline.em.forward.interpolation import STENCIL, lagrange_matrix
from halocline.em.forward.layered import LayeredModel, gamma_squared
from halocline.em.scene import Body

MOST_POINTS = 32  # along one axis of a body
RADIUS_STEP = 0.05  # in asinh(radius / distance); finer than the steps in k, whose ripple it must follow


def bessel_weights(radius_m: Floats, k: Floats, dk: Floats) -> Floats:
    """(radii, 3, k): what multiplies a spectrum for its transforms with J₀, J₁ and J₂."""
    angle = np.maximum(radius_m, 1e-6)[:, None] * np.maximum(k, 1e-9)
    weight = k * dk / 4
    weight[0] = dk[0] * k[1] / 24  # Euler and Maclaurin's correction, as the integrand is odd
    weight = weight * taper(angle)
    zeroth, first = j0(angle) * weight, j1(angle) * weight
    return np.stack([zeroth, first, 2 * first / angle - zeroth], axis=1)


class DipoleField:
    """δE/E and δH/H of unit dipoles about `distance_m` above or below the receivers, on one quadrature."""

    def __init__(self, frequency_hz: Floats, nearest_m: float, distance_m: float, farthest_m: float) -> None:
        self._frequency_hz, self._nearest_m = frequency_hz, nearest_m
        self.k, self.dk = wavenumbers(nearest_m, distance_m, farthest_m)
        self._table: Floats = np.empty(0)
        self._modes: dict[tuple[LayeredModel, bool], Propagator] = {}

    def spectrum(self, model: LayeredModel, receiver_m: float, depth_m: float, *, long: bool) -> Complexes:
        """(2, wavenumbers, frequencies). An endless line of dipoles excites the TM mode alone."""
        for te in (modes := (False,) if long else (False, True)):
            if (model, te) not in self._modes:
                self._modes[model, te] = Propagator(model, self._frequency_hz, self.k, te=te)
        return np.concatenate([self._modes[model, te].sheet(receiver_m, depth_m) for te in modes], -1).mT

    def uprightness(self, model: LayeredModel, depth_m: float, *, long: bool) -> Complexes:
        """k/u, which turns `spectrum` into that of an upright dipole: (wavenumbers, frequencies)."""
        k = np.tile(self.k, 1 if long else 2)[:, None]
        return np.asarray(
            k / np.sqrt(k**2 + gamma_squared(model.resistivity_at(depth_m), self._frequency_hz))
        )

    def bulk(self, model: LayeredModel, depth_m: float, radius_m: float, *, beneath: bool) -> Complexes:
        """What a ball's size adds to `spectrum`, as a share of it: (wavenumbers, frequencies).

        The mean over the ball of the incident wave times the receiver's is 1 + Q/10 + Q²/280…
        """
        squared = gamma_squared(model.resistivity_at(depth_m), self._frequency_hz)
        product = np.sqrt(np.tile(self.k, 2)[:, None] ** 2 + squared) * np.sqrt(squared)
        q = 2 * radius_m**2 * (squared + product * (1 if beneath else -1))
        return np.asarray(q / 10 + q**2 / 280)

    def weights(self, offset_m: Complexes, shares: Floats, *, long: bool, upright: bool = False) -> Floats:
        """What multiplies `spectrum` for a group of dipoles, along x or upright: (…, wavenumbers).

        `offset_m` is (…, dipoles): x + iy of a receiver from each.
        """
        if long:
            return shares @ tapered(np.sin if upright else np.cos, offset_m.real, self.k) * self.dk
        radius_m = np.maximum(np.abs(offset_m), 1e-6)
        position, cosine = np.arcsinh(radius_m / self._nearest_m) / RADIUS_STEP, offset_m.real / radius_m
        if position.max() + STENCIL / 2 > len(self._table):
            radii_m = self._nearest_m * np.sinh(RADIUS_STEP * np.arange(int(position.max()) + STENCIL))
            self._table = bessel_weights(radii_m, self.k, self.dk)
        spread = lagrange_matrix(position.ravel(), len(self._table)).reshape(*position.shape, -1)
        angular = shares * np.stack([np.ones_like(cosine), 2 * cosine, 2 * cosine**2 - 1], axis=-2)
        by_radius = angular @ spread
        zeroth, first, second = (by_radius[..., order, :] @ self._table[:, order] for order in range(3))
        return np.concatenate([first, 0 * first] if upright else [zeroth - second, zeroth + second], axis=-1)


def induction(skins: Complexes) -> Complexes:
    """What induction multiplies 1 − N by, in a sphere of depolarisation factor N and of that γ × radius."""
    return np.asarray(3 * ive(1.5, skins) * kve(1.5, skins) * np.exp(-1j * skins.imag))


def points_along(length_m: float, distance_m: float) -> int:
    """How many Gauss points sum a line of dipoles to about 0.1% at that distance."""
    return min(3 + int(1.7 * length_m / distance_m), MOST_POINTS)


def ellipsoid_anomaly(
    body: Body, model: LayeredModel, receivers_m: Floats, frequency_hz: Floats
) -> Complexes:
    """What a body with a length adds to ln Z, if it is smaller across than the skin depth.

    The field inside is the plane wave's over 1 + N(σ_body/σ − 1), where N is the depolarisation factor.
    """
    a, c, b = body.width_m / 2, (body.length_m or 0.0) / 2, body.height_m / 2
    model = model.mixed(body.top_m, body.bottom_m)
    host_ohm_m = model.resistivity_at(body.depth_m)
    excess = host_ohm_m / body.resistivity_ohm_m - 1
    static = a * b * c / 3 * elliprd(b * b, c * c, a * a)
    skins = np.sqrt(gamma_squared(host_ohm_m, frequency_hz) * a * min(b, c))
    depolarisation = 1 - (1 - static) * induction(skins)
    density = -excess / (1 + depolarisation * excess)

    offset_m = receivers_m[:, 0] - body.x_m + 1j * (receivers_m[:, 1] - body.y_m)
    distance_m = max(np.abs(receivers_m[:, 2] - body.depth_m).min(), b)
    field = DipoleField(frequency_hz, max(distance_m - b, b / 8), distance_m, np.abs(offset_m).max() + c)
    # Each horizontal slice is an ellipse, summed in chords along x.
    y, y_weight = roots_chebyu(points_along(2 * c, distance_m))
    x, x_weight = leggauss(points_along(2 * a, distance_m) - 1)
    disc_m, shares = (
        (np.outer(a * np.sqrt(1 - y**2), x) + 1j * c * y[:, None]).ravel(),
        np.outer(y_weight, x_weight),
    )
    fields = np.zeros((2, len(receivers_m), len(frequency_hz)), complex)
    for z, z_weight in zip(*leggauss(points_along(2 * b, distance_m)), strict=True):
        lateral = field.weights(offset_m[:, None] - np.sqrt(1 - z**2) * disc_m, shares.ravel(), long=False)
        volume_m3 = a * b * c * (1 - z**2) * z_weight
        for level_m, rows in by_depth(receivers_m):
            spectrum = field.spectrum(model, level_m, body.depth_m + b * z, long=False)
            fields[:, rows] += volume_m3 * lateral[rows] @ spectrum
    return log_anomaly(*(fields * density))
