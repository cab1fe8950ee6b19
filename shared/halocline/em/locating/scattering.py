"""What one rectangular body adds to ln Z, in half a millisecond.

Inside the body, ∇H + χ∇∫∇′g·∇H = ∇H₀, where χ = ρ_body/ρ_sea − 1 and g is the Green's function of the empty
sea. Galerkin's method on products of Legendre polynomials makes that (S + χN)c = b, with 14 unknowns. By
reciprocity, a receiver then reads ΔZ = ρ_sea·χ∫∇H·∇G, where G is the field of a unit impulse at the receiver.
Bodies are taken one at a time, so what one induces in another is left out.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from scipy.special import spherical_jn

from halocline.arrays import Complexes, Floats
from halocline.em.locating.interpolation import lagrange_matrix
from halocline.em.locating.water import DECAYS, Water, Waves, tapered_cosine, wavenumbers

DEGREES = 5
EVEN = slice(
    0, DEGREES, 2
)  # the incident field is the same at every x, so odd polynomials in x stay unexcited
SPECTRUM_NODES = np.geomspace(0.03, 300, 15)  # wavenumber × half-size, for the body's action on itself

_DERIVATIVE = np.vstack([legendre.legder(np.eye(DEGREES)), np.zeros(DEGREES)]).T
_MASS = np.diag(2 / (2 * np.arange(DEGREES) + 1.0))
_STIFFNESS = _DERIVATIVE @ _MASS @ _DERIVATIVE.T
_ALONG = np.kron(_STIFFNESS[EVEN, EVEN], _MASS)[1:, 1:]
_DOWN = np.kron(_MASS[EVEN, EVEN], _STIFFNESS)[1:, 1:]
_MIRROR = np.tile((-1.0) ** np.arange(DEGREES), len(_MASS[EVEN]))[1:]


class Rectangle(NamedTuple):
    x_m: float
    depth_m: float
    half_width_m: float
    half_height_m: float
    ratio: float
    """Its resistivity over the sea's."""


class Scatterer:
    """Anomalies of bodies close to `near`, all on one quadrature, so that their differences are smooth."""

    def __init__(self, near: Rectangle, water: Water, receiver_x_m: Floats, frequency_hz: Floats) -> None:
        top_m = near.depth_m - near.half_height_m
        self._shape = len(receiver_x_m), len(frequency_hz)
        reached = np.sqrt(water.gamma_squared(frequency_hz)).real * 2 * top_m < DECAYS
        self._frequency_hz = frequency_hz[: max(1, int(reached.sum()))]
        self._receiver_x_m = receiver_x_m
        self._k, self._dk = wavenumbers(top_m, near.depth_m, np.abs(receiver_x_m - near.x_m).max())
        self._across = _quadrature(min(6 + 2 * int(2 * near.half_width_m / top_m), 32))
        self._down = _quadrature(min(6 + 2 * int(near.half_height_m / top_m), 16))
        self._waves: dict[Water, Waves] = {}
        self._sources: dict[tuple[object, ...], Complexes] = {}
        self._in_open_water: dict[tuple[float, ...], Complexes] = {}

    def anomaly(self, body: Rectangle, water: Water) -> Complexes:
        """(receivers, frequencies). Frequencies must ascend."""
        key = (*body[1:], *water)
        if key not in self._sources:
            self._sources[key] = self._source(body, water)
        points = self._across.points
        cosine = tapered_cosine(
            (self._receiver_x_m - body.x_m)[:, None] - body.half_width_m * points, self._k
        )
        lateral = (self._across.even_moments @ cosine).reshape(self._shape[0], -1)
        relative = np.zeros(self._shape, complex)
        relative[:, : len(self._frequency_hz)] = (lateral @ self._sources[key].view(float)).view(complex)
        return np.log(1 + relative)

    def _source(self, body: Rectangle, water: Water) -> Complexes:
        """What multiplies each lateral moment at each wavenumber: (moments × wavenumbers, frequencies)."""
        _, depth_m, a, b, ratio = body
        if water not in self._waves:
            self._waves[water] = Waves(water, self._frequency_hz, self._k)
        waves = self._waves[water]
        u = waves.u[..., None]

        # ∫∇φ·∇(cos kx·e^(−uz)) for each basis function φ, apart from the decay down to the body's top.
        profile = np.exp(-u * b * (1 + self._down.points))
        plain = (profile.reshape(-1, profile.shape[-1]) @ self._down.moments).reshape(*u.shape[:2], DEGREES)
        vertical = np.stack([-a * u * (plain @ _DERIVATIVE.T), b / a * plain], axis=2)
        lateral = (self._across.even_moments @ tapered_cosine(a * self._across.points, self._k)).T
        lateral = lateral.reshape(len(self._k), 2, -1, 1)
        coupling = lateral[:, 0] * vertical[:, :, None, 0] + lateral[:, 1] * vertical[:, :, None, 1]
        coupling = coupling.reshape(*u.shape[:2], -1)[..., 1:]

        from_above = np.exp(-u * (depth_m - b))
        downgoing = from_above * coupling
        weight = (self._dk * waves.reverberation / (2 * waves.u))[..., None]
        incident, images = downgoing, 0j
        vertical_in = from_above[..., None] * vertical
        if water.depth_m is not None:
            from_below = np.exp(-u * (water.depth_m - depth_m - b))
            upgoing = from_below * _MIRROR * coupling
            reflection, to_seabed = waves.reflection[..., None], waves.to_seabed[..., None]
            incident = downgoing + reflection * to_seabed * upgoing
            images = (weight * reflection * upgoing).mT @ (upgoing - to_seabed * downgoing)
            mirrored = (reflection * to_seabed * from_below)[..., None] * (-1.0) ** np.arange(DEGREES)
            vertical_in = vertical_in + mirrored * vertical
        images = images - (weight * downgoing).mT @ incident

        size = (a, b, water.resistivity_ohm_m)
        if size not in self._in_open_water:
            self._in_open_water[size] = _self_action(a, b, water.gamma_squared(self._frequency_hz))
        system = (b / a * _ALONG + a / b * _DOWN) / (ratio - 1) + self._in_open_water[size] + images
        drive = incident[:, 0] * (waves.reverberation[:, :1] / waves.impedance[:, None])
        strength = np.zeros((len(u), len(_MIRROR) + 1), complex)
        strength[:, 1:] = np.linalg.solve(system, drive[..., None])[..., 0]
        source = vertical_in.reshape(len(u), -1, DEGREES) @ strength.reshape(len(u), -1, DEGREES).mT
        source = source.reshape(*u.shape[:2], -1) * (self._dk * waves.reverberation)[..., None]
        return np.ascontiguousarray(source.T.reshape(-1, len(u)))


class _Quadrature(NamedTuple):
    points: Floats
    moments: Complexes
    """Samples of f times this give ∫Pₙf."""
    even_moments: Floats
    """This times samples of f gives ∫Pₘf for each even m, then ∫Pₘ′f′."""


@cache
def _quadrature(order: int) -> _Quadrature:
    points, weights = legendre.leggauss(order)
    moments = weights[:, None] * legendre.legvander(points, DEGREES - 1)
    to_coefficients = np.linalg.inv(legendre.legvander(points, order - 1))
    slope = legendre.legvander(points, order - 2) @ legendre.legder(to_coefficients)
    even = np.vstack([moments.T[EVEN], (_DERIVATIVE @ moments.T @ slope)[EVEN]])
    return _Quadrature(points, moments.astype(complex), even)


def _self_action(a: float, b: float, gamma_squared: Complexes) -> Complexes:
    """N in an unbounded sea: ∫|FT(∇φ)·k|²/(k² + γ²) over the plane of wavenumbers, (frequencies, 14, 14)."""
    along, down = _spectra()
    squared = SPECTRUM_NODES**2
    kernel = 1 / (squared[:, None] / a**2 + squared / b**2 + gamma_squared[:, None, None])
    scale = a * b / np.pi**2 * np.array([b**-4, (a * b) ** -2, (a * b) ** -2, a**-4])
    half = (along * scale[:, None]).reshape(-1, len(squared)) @ kernel
    evens = len(_MASS[EVEN])
    action = (half.reshape(-1, down.shape[0]) @ down).reshape(-1, evens, evens, DEGREES, DEGREES)
    return action.transpose(0, 1, 3, 2, 4).reshape(len(kernel), evens * DEGREES, -1)[:, 1:, 1:]


@cache
def _spectra() -> tuple[Complexes, Complexes]:
    """Products of the transforms of Pₘ and Pₘ′, integrated against each node's interpolating function."""
    step = 0.06
    grid = np.arange(-12, 300, step)
    alpha = 5 * np.logaddexp(0, grid)  # geometric near zero, then even steps through the oscillation
    degree = np.arange(DEGREES)[:, None]
    plain = 2 * 1j**degree * spherical_jn(degree, alpha)
    transforms = plain, 1j * alpha * (_DERIVATIVE @ plain)
    position = np.log(alpha / SPECTRUM_NODES[0]) / np.log(SPECTRUM_NODES[1] / SPECTRUM_NODES[0])
    # The kernel falls as 1/α², so it is interpolated with that taken out.
    weights = lagrange_matrix(position, len(SPECTRUM_NODES)) * (1 + SPECTRUM_NODES**2)
    weights *= (5 * step / (1 + np.exp(-grid)) / (1 + alpha**2))[:, None]
    products = np.stack([(p[:, None] * q.conj()).real @ weights for p in transforms for q in transforms], 2)
    along = products[EVEN, EVEN].reshape(-1, 4, len(SPECTRUM_NODES))
    return along.astype(complex), products[:, :, ::-1].reshape(DEGREES**2, -1).T.astype(complex)
