"""Points made ready for NeuroScale to learn from."""

import numpy as np

from halocline.arrays import Floats, Integers
from halocline.maps.descent import Regression
from halocline.maps.network import Features, Network
from halocline.maps.principal import principal_axes

# With more features than this, the linear term is learned within the leading principal axes.
_WIDEST_LINEAR = 512
_LINEAR_AXES = 128
# Ridges, against data of radius 1. They slow learning along directions that few points pin down.
_LINEAR_RIDGE = 1e-4
_RADIAL_RIDGE = 1e-3


class TrainingSet:
    """The hidden layer that suits some points, and its outputs Φ for them."""

    def __init__(self, points: Floats, basis: str, centres: Integers) -> None:
        origin, radius = _middle_and_radius(points)
        scaled = ((points[centres] - origin) / radius).astype(np.float32)
        self.features = Features(basis, origin, radius, scaled)
        terms = np.empty((len(points), points.shape[1] + 2), np.float32)
        self.features.normalise(points, terms)
        self.normalised = linear = terms[:, :-2]
        self._axes = None
        if points.shape[1] > _WIDEST_LINEAR:
            self._axes = principal_axes(linear, _LINEAR_AXES)
            linear = linear @ self._axes
        self._linear_terms = linear.shape[1]
        design = np.hstack([linear, self.features.radial(terms)])
        self._mean = _column_means(design)
        design -= self._mean
        self.regression = Regression(
            design, np.repeat([_LINEAR_RIDGE, _RADIAL_RIDGE], [linear.shape[1], len(centres)])
        )

    def linear_weights(self, axes: Floats) -> Floats:
        """The weights of the map z·axes."""
        weights = np.zeros((len(self._mean), axes.shape[1]), np.float32)
        weights[: self._linear_terms] = axes if self._axes is None else self._axes.T @ axes
        return weights

    def network(self, weights: Floats, middle: Floats, unit: float) -> Network:
        """The map y = middle + unit·ΦW."""
        linear, radial = np.split(weights, [self._linear_terms])
        if self._axes is not None:
            linear = self._axes @ linear
        constant = middle / unit - self._mean @ weights
        return Network(self.features, np.vstack([linear, constant], dtype=np.float32), radial, unit)


def _middle_and_radius(points: Floats) -> tuple[Floats, float]:
    """The mean, and the RMS distance from it, with no overflow. Identical points get a radius of 1."""
    steps = points - points[0]
    peak = float(max(steps.max(), -steps.min()))
    if peak < 1e6 * np.finfo(points.dtype).tiny:
        return points[0].copy(), 1.0
    steps /= peak
    mean = _column_means(steps)
    steps -= mean
    return points[0] + mean * peak, peak * float(np.sqrt(np.vdot(steps, steps) / len(steps)))


def _column_means(table: Floats) -> Floats:
    # Several times quicker than `mean(axis=0)`.
    return np.full(len(table), 1 / len(table), table.dtype) @ table
