"""Points made ready for NeuroScale to learn from."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from halocline.arrays import Floats
from halocline.maps.descent import Regression
from halocline.maps.network import Features, Network
from halocline.maps.principal import principal_axes

# With more features than this, the linear term is learned within the leading principal axes.
_WIDEST_LINEAR = 512
_LINEAR_AXES = 128
# Radial functions see this many principal axes. From 4 to 6 is best on digits, sonar and clusters.
_RADIAL_AXES = 5
# Ridges, against data of radius 1. They slow learning along directions that few points pin down.
_LINEAR_RIDGE = 1e-3
_RADIAL_RIDGE = 3e-5


@dataclass(frozen=True)
class Cloud:
    """Points about their mean, in units of their RMS distance from it."""

    origin: Floats
    radius: float
    normalised: Floats

    @classmethod
    def of(cls, points: Floats) -> Self:
        """No level overflows. Identical points get a radius of 1."""
        steps = points - points[0]
        peak = float(max(steps.max(), -steps.min()))
        if peak < 1e6 * np.finfo(points.dtype).tiny:
            return cls(points[0].copy(), 1.0, np.zeros(points.shape, np.float32))
        steps *= 1 / peak
        mean = _column_means(steps)
        steps -= mean
        spread = float(np.sqrt(np.vdot(steps, steps) / len(steps)))
        steps *= 1 / spread
        return cls(points[0] + mean * peak, peak * spread, steps.astype(np.float32, copy=False))


class TrainingSet:
    """The hidden layer that suits a cloud, and its outputs Φ there."""

    def __init__(self, cloud: Cloud, hidden: Features) -> None:
        self.cloud, self.features = cloud, hidden
        (points, features), centres = cloud.normalised.shape, hidden.centres
        design = np.empty((features + len(centres), points), np.float32)
        design[:features] = cloud.normalised.T
        hidden.radial(design[:features], design[features:])
        self._mean = _column_means(design.T)
        design -= self._mean[:, None]
        self._axes = None
        if features > _WIDEST_LINEAR:
            self._axes = principal_axes(cloud.normalised, _LINEAR_AXES)
            design = np.vstack([self._axes.T @ design[:features], design[features:]])
        self._linear_terms = len(design) - len(centres)
        ridge = np.repeat([_LINEAR_RIDGE, _RADIAL_RIDGE], [self._linear_terms, len(centres)])
        self.regression = Regression(design, ridge)

    def linear_weights(self, axes: Floats) -> Floats:
        """The weights of the map z·axes."""
        weights = np.zeros((axes.shape[1], len(self.regression.design)), np.float32)
        weights[:, : self._linear_terms] = axes.T if self._axes is None else axes.T @ self._axes
        return weights

    def carried_weights(self, old: Network, unit: float) -> Floats:
        """The weights of an old map whose features were nearly these."""
        linear, radial = np.split(old.weights * (old.unit / unit), [len(self.cloud.origin)], axis=1)
        weights = self.linear_weights(linear.T * (self.cloud.radius / old.features.radius))
        weights[:, self._linear_terms :] = radial
        return weights

    def network(self, weights: Floats, middle: Floats, unit: float) -> Network:
        """The map y = middle + unit·WΦ."""
        if self._axes is not None:
            linear, radial = np.split(weights, [self._linear_terms], axis=1)
            weights = np.hstack([linear @ self._axes.T, radial])
        return Network(self.features, weights, middle / unit - weights @ self._mean, unit)


def new_features(cloud: Cloud, basis: str, count: int, rng: np.random.Generator) -> Features:
    """The cloud's principal axes, and centres one k-means step from random points."""
    axes = np.ascontiguousarray(principal_axes(cloud.normalised, _RADIAL_AXES).T[: len(cloud.origin)])
    points = cloud.normalised @ axes.T
    seeds = points[rng.choice(len(points), min(count, len(points)), replace=False)]
    return Features(basis, cloud.origin, cloud.radius, axes, _cluster_means(points, seeds, rng))


def nudged_features(old: Features, cloud: Cloud, share: float, rng: np.random.Generator) -> Features:
    """The old axes and centres, moved by a share of one step of power iteration and of k-means."""
    pulled = _orthonormal(old.axes @ cloud.normalised.T @ cloud.normalised)
    axes = _orthonormal(old.axes + share * (pulled - old.axes))
    seeds = ((old.centres_in_chart() - cloud.origin) / cloud.radius @ axes.T).astype(np.float32)
    centres = seeds + share * (_cluster_means(cloud.normalised @ axes.T, seeds, rng) - seeds)
    return Features(old.basis, cloud.origin, cloud.radius, axes, centres)


def _orthonormal(rows: Floats) -> Floats:
    """The nearest orthonormal rows."""
    left, _, right = np.linalg.svd(rows, full_matrices=False)
    nearest: Floats = left @ right
    return nearest


def _cluster_means(points: Floats, seeds: Floats, rng: np.random.Generator) -> Floats:
    """The mean of the points nearest to each seed; for a deserted seed, a random point."""
    scores = points @ seeds.T
    scores -= 0.5 * np.einsum("ij,ij->i", seeds, seeds)
    nearest = scores.argmax(axis=1)
    sums = np.column_stack([np.bincount(nearest, axis, len(seeds)) for axis in points.T])
    counts = np.bincount(nearest, minlength=len(seeds))[:, None]
    means = points[rng.integers(len(points), size=len(seeds))]
    np.divide(sums, counts, out=means, where=counts > 0)
    return means


def _column_means(table: Floats) -> Floats:
    # Several times quicker than `mean(axis=0)`.
    return np.full(len(table), 1 / len(table), table.dtype) @ table
