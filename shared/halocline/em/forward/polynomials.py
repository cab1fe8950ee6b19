"""Products of Legendre polynomials on the square [−1, 1]², in which the field inside a body is expanded."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from scipy.special import spherical_jn

from halocline.arrays import Complexes, Floats
from halocline.em.forward.interpolation import lagrange_matrix

SPECTRUM_NODES = np.geomspace(0.03, 300, 15)  # wavenumber × half-size, for a body's action on itself


class Quadrature(NamedTuple):
    points: Floats
    moments: Complexes
    """Samples of f times this give ∫Pₙf."""
    even_moments: Floats
    """This times samples of f gives ∫Pₘf for each even m, then ∫Pₘ′f′."""


class LegendreBasis:
    """Pₘ(x)·Pₙ(z) below that degree, without the constant. A plane wave excites only even m."""

    def __init__(self, degrees: int) -> None:
        self.degrees, self.evens = degrees, (degrees + 1) // 2
        self.derivative = np.vstack([legendre.legder(np.eye(degrees)), np.zeros(degrees)]).T
        self.parity = (-1.0) ** np.arange(degrees)
        self.mirror = np.tile(self.parity, self.evens)[1:]
        mass = np.diag(2 / (2 * np.arange(degrees) + 1.0))
        stiffness = self.derivative @ mass @ self.derivative.T
        self._along = np.kron(stiffness[::2, ::2], mass)[1:, 1:]
        self._down = np.kron(mass[::2, ::2], stiffness)[1:, 1:]
        spectra = self._spectra().astype(complex)
        self._along_spectra = spectra[::2, ::2].reshape(-1, 4, len(SPECTRUM_NODES))
        self._down_spectra = spectra[:, :, ::-1].reshape(degrees**2, -1).T

    def stiffness(self, a: float, b: float) -> Floats:
        """S = ∫∇φ·∇φ′ over a rectangle of half-width a and half-height b."""
        return b / a * self._along + a / b * self._down

    def self_action(self, a: float, b: float, gamma_squared: Complexes) -> Complexes:
        """N in an unbounded sea, for each γ²: ∫|k·FT(∇φ)|²/(k² + γ²) over the plane of wavenumbers."""
        squared = SPECTRUM_NODES**2
        kernel = 1 / (squared[:, None] / a**2 + squared / b**2 + gamma_squared[:, None, None])
        scale = a * b / np.pi**2 * np.array([b**-4, (a * b) ** -2, (a * b) ** -2, a**-4])
        half = (self._along_spectra * scale[:, None]).reshape(-1, len(squared)) @ kernel
        action = half.reshape(-1, 4 * len(squared)) @ self._down_spectra
        action = action.reshape(-1, self.evens, self.evens, self.degrees, self.degrees).transpose(
            0, 1, 3, 2, 4
        )
        return np.asarray(action.reshape(len(kernel), self.evens * self.degrees, -1)[:, 1:, 1:])

    def _spectra(self) -> Floats:
        """Products of the transforms of Pₘ and Pₘ′, integrated against each node's interpolating function."""
        step = 0.06
        grid = np.arange(-12, 300, step)
        alpha = 5 * np.logaddexp(0, grid)  # geometric near zero, then even steps through the oscillation
        degree = np.arange(self.degrees)[:, None]
        plain = 2 * 1j**degree * spherical_jn(degree, alpha)
        transforms = plain, 1j * alpha * (self.derivative @ plain)
        position = np.log(alpha / SPECTRUM_NODES[0]) / np.log(SPECTRUM_NODES[1] / SPECTRUM_NODES[0])
        # The kernel falls as 1/α², so it is interpolated with that taken out.
        weights = lagrange_matrix(position, len(SPECTRUM_NODES)) * (1 + SPECTRUM_NODES**2)
        weights *= (5 * step / (1 + np.exp(-grid)) / (1 + alpha**2))[:, None]
        return np.stack([(p[:, None] * q.conj()).real @ weights for p in transforms for q in transforms], 2)


@cache
def basis(degrees: int) -> LegendreBasis:
    return LegendreBasis(degrees)


@cache
def quadrature(degrees: int, order: int) -> Quadrature:
    points, weights = legendre.leggauss(order)
    moments = weights[:, None] * legendre.legvander(points, degrees - 1)
    to_coefficients = np.linalg.inv(legendre.legvander(points, order - 1))
    derivative = legendre.legvander(points, order - 2) @ legendre.legder(to_coefficients)
    even = np.vstack([moments.T[::2], (basis(degrees).derivative @ moments.T @ derivative)[::2]])
    return Quadrature(points, moments.astype(complex), even)
