"""NeuroScale's projection: radial basis functions, a linear term and a constant."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from halocline.arrays import Floats
from halocline.errors import InputError

# Points are projected in padded batches of this size. They stay in the cache, and every point meets the
# same arithmetic, so its position is the same to the last bit whatever comes with it.
_BATCH_POINTS = 256


@dataclass(frozen=True)
class Basis:
    """φ(a + b·r²), for the distance r to a centre in units of the data's radius."""

    offset: float
    slope: float
    in_place: Callable[[Floats], object]


def _thin_plate(squares: Floats) -> None:
    np.abs(squares, out=squares)
    squares *= np.log(squares + 1e-12)


BASES = {
    "multiquadric": Basis(0.25, 1.0, lambda squares: np.sqrt(squares, out=squares)),
    "thin_plate": Basis(0.0, 0.25, _thin_plate),
    "gaussian": Basis(0.0, -0.5, lambda exponents: np.exp(exponents, out=exponents)),
}


@dataclass(frozen=True, eq=False)
class Features:
    """The network's hidden layer, on z = (x − origin) / radius."""

    basis: str
    origin: Floats
    radius: float
    centres: Floats
    """(centres, features), as z."""

    def normalise(self, points: Floats, out: Floats) -> None:
        """Fill (points, features + 2) with z, 1 and ‖z‖²."""
        normalised = points - self.origin
        normalised = np.multiply(normalised, 1 / self.radius, out=normalised).astype(np.float32, copy=False)
        out[:, :-2] = normalised
        out[:, -2] = 1
        out[:, -1] = np.einsum("ij,ij->i", normalised, normalised)

    def radial(self, normalised: Floats) -> Floats:
        """(points, centres), from what `normalise` made."""
        values = normalised @ self._factors
        BASES[self.basis].in_place(values)
        return values

    @cached_property
    def _factors(self) -> Floats:
        basis = BASES[self.basis]
        norms = np.einsum("ij,ij->i", self.centres, self.centres)
        # The slight excess keeps rounding from making r² negative at a distant centre.
        excess = basis.slope * (1 + 1e-5)
        rows = [-2 * basis.slope * self.centres.T, basis.offset + excess * norms, np.full_like(norms, excess)]
        return np.vstack(rows, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Network:
    """y = unit · ([z, 1]·linear + φ·radial), in single precision about the data's own middle and size."""

    features: Features
    linear: Floats
    radial: Floats
    unit: float

    def project(self, points: Floats) -> Floats:
        """(points, components), float32 for float32 points."""
        batches = -(-len(points) // _BATCH_POINTS)
        images = np.empty((batches, _BATCH_POINTS, self.linear.shape[1]), np.float32)
        normalised = np.zeros((_BATCH_POINTS, points.shape[1] + 2), np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            for number, out in enumerate(images):
                batch = points[number * _BATCH_POINTS :][:_BATCH_POINTS]
                self.features.normalise(batch, normalised[: len(batch)])
                np.matmul(self.features.radial(normalised), self.radial, out=out)
                out += normalised[:, :-1] @ self.linear
            scaled: Floats = images.reshape(-1, images.shape[2])[: len(points)] * points.dtype.type(self.unit)
        if not np.isfinite(scaled).all():
            raise InputError("the input holds NaN, infinity, or a value far too large for this map")
        return scaled
