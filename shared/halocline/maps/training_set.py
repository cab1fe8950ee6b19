"""Points made ready for NeuroScale to learn from."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from halocline.arrays import Floats
from halocline.maps.descent import Regression
from halocline.maps.network import Features, Network, normalise
from halocline.maps.principal import principal_axes

# With more features than this, the linear term is learned within the leading principal axes.
_WIDEST_LINEAR = 512
_LINEAR_AXES = 128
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

    def __init__(self, cloud: Cloud, basis: str, centres: Floats) -> None:
        self.cloud = cloud
        self.features = Features(basis, cloud.origin, cloud.radius, centres)
        points, features = cloud.normalised.shape
        design = np.empty((features + len(centres), points), np.float32)
        design[:features] = cloud.normalised.T
        self.features.radial(design[:features], design[features:])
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

    def network(self, weights: Floats, middle: Floats, unit: float) -> Network:
        """The map y = middle + unit·WΦ."""
        if self._axes is not None:
            linear, radial = np.split(weights, [self._linear_terms], axis=1)
            weights = np.hstack([linear @ self._axes.T, radial])
        return Network(self.features, weights, middle / unit - weights @ self._mean, unit)


def place_centres(
    cloud: Cloud, count: int, rng: np.random.Generator, old: Features | None = None, share: float = 1.0
) -> Floats:
    """A share of one k-means step, from the old centres or from random points.

    A deserted centre heads for a random point.
    """
    points = cloud.normalised
    centres = points[rng.choice(len(points), min(count, len(points)), replace=False)]
    seeds = centres.copy()
    if old is not None and len(old.centres) == len(centres):
        with np.errstate(over="ignore"):
            normalise(old.centres_in_chart(), cloud.origin, cloud.radius, seeds)
        np.clip(seeds, -1e6, 1e6, out=seeds)
    scores = points @ seeds.T
    scores -= 0.5 * np.einsum("ij,ij->i", seeds, seeds)
    nearest = scores.argmax(axis=1)
    members = np.zeros_like(scores)
    members[np.arange(len(points)), nearest] = 1
    counts = np.bincount(nearest, minlength=len(seeds))[:, None].astype(np.float32)
    np.divide(members.T @ points, counts, out=centres, where=counts > 0)
    return share * centres + (1 - share) * seeds


def _column_means(table: Floats) -> Floats:
    # Several times quicker than `mean(axis=0)`.
    return np.full(len(table), 1 / len(table), table.dtype) @ table
