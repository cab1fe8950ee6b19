"""NeuroScale's projection: radial basis functions, a linear term and a constant."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from halocline.arrays import Floats
from halocline.errors import InputError

# Points are projected in padded batches of this size, which stay in the cache.
_BATCH_POINTS = 512
# BLAS orders a sum differently for different points of a batch. So distances to centres are taken on
# lattices with these steps per radius, where single precision is exact out to four radii and order is moot.
_POINT_STEPS = 2.0**14
_CENTRE_STEPS = 2.0**5


@dataclass(frozen=True)
class Basis:
    """φ(a + b·r²), for the distance r to a centre in units of the data's radius. b is a power of two."""

    offset: float
    slope: float
    in_place: Callable[[Floats], object]


def _thin_plate(squares: Floats) -> None:
    np.abs(squares, out=squares)
    squares *= np.log(squares + 1e-12)


BASES = {
    "multiquadric": Basis(0.25, 2.0, lambda squares: np.sqrt(squares, out=squares)),
    "thin_plate": Basis(0.0, 0.5, _thin_plate),
    "gaussian": Basis(0.0, -1.0, lambda exponents: np.exp(exponents, out=exponents)),
}


@dataclass(frozen=True, eq=False)
class Features:
    """The network's hidden layer, on the normalised points z = (x − origin) / radius."""

    basis: str
    origin: Floats
    radius: float
    axes: Floats
    """(axes, features): the data's widest directions, within which distances to centres are taken.

    Over many features all such distances are nearly equal, and φ could bend the map very little.
    """
    centres: Floats
    """(centres, axes)."""

    def centres_in_chart(self) -> Floats:
        centres: Floats = self.origin + self.radius * self.centres.astype(float) @ self.axes
        return centres

    def radial(self, normalised: Floats, out: Floats) -> None:
        """Fill (centres, points) with φ."""
        terms = np.empty((len(self.axes) + 2, normalised.shape[1]), np.float32)
        lattice = terms[:-2]
        np.matmul(self.axes[:, None] * _POINT_STEPS, normalised, out=lattice[:, None])
        np.rint(lattice, out=lattice)
        terms[-2] = np.rint(np.einsum("ij,ij->j", lattice, lattice) * (_CENTRE_STEPS / 2 / _POINT_STEPS))
        terms[-1] = 1
        BASES[self.basis].in_place(np.matmul(self._factors, terms, out=out))

    @cached_property
    def _factors(self) -> Floats:
        """a + b·r² = a + b·(‖c‖² − 2c·z + ‖z‖²) as one product."""
        basis = BASES[self.basis]
        centres = np.rint(self.centres * _CENTRE_STEPS) / _CENTRE_STEPS
        factors = np.empty((len(centres), centres.shape[1] + 2), np.float32)
        factors[:, :-2] = centres * (-2 * basis.slope / _POINT_STEPS)
        factors[:, -2] = 2 * basis.slope / (_CENTRE_STEPS * _POINT_STEPS)
        factors[:, -1] = basis.offset + basis.slope * np.einsum("ij,ij->i", centres, centres)
        return factors


@dataclass(frozen=True, eq=False)
class Network:
    """y = unit·(W·[z, φ] + constant), in single precision about the data's own middle and size."""

    features: Features
    weights: Floats
    """(components, features + centres)."""
    constant: Floats
    unit: float

    def project(self, points: Floats) -> Floats:
        """(points, components), of the points' own type."""
        components, features = len(self.weights), points.shape[1]
        images = np.empty((components, -(-len(points) // _BATCH_POINTS), 1, _BATCH_POINTS), np.float32)
        hidden = np.zeros((self.weights.shape[1], _BATCH_POINTS), np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            for number in range(images.shape[1]):
                batch = points[number * _BATCH_POINTS :][:_BATCH_POINTS]
                # In the points' own precision until it is stored.
                steps = batch - self.features.origin
                steps *= 1 / self.features.radius
                hidden[:features, : len(batch)] = steps.T
                self.features.radial(hidden[:features], hidden[features:])
                # A component at a time: quicker than one thin product, and alike for every point.
                np.matmul(self.weights[:, None], hidden, out=images[:, number])
            moved = images.reshape(components, -1)[:, : len(points)] + self.constant[:, None]
            scaled: Floats = (moved * self.unit).T.astype(points.dtype, order="C")
        if not np.isfinite(scaled).all():
            raise InputError("the input holds NaN, infinity, or a value far too large for this map")
        return scaled
