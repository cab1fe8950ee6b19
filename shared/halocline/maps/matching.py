"""The search for each point's nearest units, as one matrix product."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from halocline.arrays import Floats, Integers
from halocline.maps.grid import Grid

# Scores are made this many at a time, so that they are still in the cache when they are searched.
_SCORES_AT_ONCE = 2**18
_POINTS_AT_ONCE = 4096
# While the neighbourhood is this wide, a map spans few of many features, and is searched within that span.
_SMOOTH_SIGMA = 2.0
_MANY_TERMS = 24
_NEGLIGIBLE_ENERGY = 1e-6
# Scores hold squared distances, so single precision tells apart steps down to about 3e-4 of a map's size.
_FINEST_SINGLE_STEP = 2e-3
# Points are scaled to at most this, so that their squares fit single precision however small the map is.
_LARGEST_TERM = 1e12
# In double precision, rounding changes a score by much less than this share of its terms.
_TIE = 1e-12


@dataclass(frozen=True)
class Match:
    """How a map fits some points."""

    units: Integers
    """Each point's nearest."""
    quantisation_error: float
    """The mean distance to it."""
    topographic_error: float
    """The share of points whose two nearest units do not touch."""


def precision(weights: Floats) -> type[np.floating[Any]]:
    """Single, unless the units crowd together in a map that outliers or distant clusters have stretched."""
    steps = np.sort(np.abs(weights[1:] - weights[:-1]).max(axis=1))
    crowded = len(steps) and steps[len(steps) // 2] < _FINEST_SINGLE_STEP * np.abs(weights - weights[0]).max()
    return np.float64 if crowded else np.float32


def largest(points: Floats) -> float:
    """The largest size of a value that is not NaN."""
    return max(float(np.fmax.reduce(points, axis=None)), -float(np.fmin.reduce(points, axis=None)))


class Matcher:
    """Points, laid out for many searches. Distances leave out the values that are NaN.

    The nearest unit has the largest Σ m·(x·w − w²/2), where m is 1 for a value that is present. Points
    are taken relative to the map's middle and size, so that single precision is enough for training.
    """

    def __init__(self, points: Floats, weights: Floats, dtype: type[np.floating[Any]] = np.float32) -> None:
        self._points = points
        self._features = features = points.shape[1]
        self._origin = weights.mean(axis=0)[:, None]
        self._scale = (
            max(float(np.abs(weights.T - self._origin).max()), largest(points) / _LARGEST_TERM) or 1.0
        )
        gaps = bool(np.isnan(points.min()))
        self._terms = np.ones((2 * features if gaps else features + 1, len(points)), dtype)
        for start in range(0, len(points), _POINTS_AT_ONCE):
            part = slice(start, start + _POINTS_AT_ONCE)
            values = np.subtract(points[part].T, self._origin, order="C")
            if gaps:
                missing = np.isnan(values)
                values[missing] = 0.0
                self._terms[features:, part] = ~missing
            np.divide(values, self._scale, out=self._terms[:features, part], casting="same_kind")

    def nearest(self, weights: Floats) -> Integers:
        """In double precision, the same for a point in any batch: close calls are measured directly."""
        winners = np.empty(len(self._points), np.intp)
        margins = _TIE * (np.abs(self._terms).sum(axis=0) + self._features)
        for part, scores in self._scores(self._relative(weights)):
            rows, best = np.arange(len(scores)), scores.argmax(axis=1)
            least = scores[rows, best] - margins[part]
            scores[rows, best] = -np.inf
            close = np.flatnonzero(scores[rows, scores.argmax(axis=1)] >= least)
            if len(close):
                best[close] = _directly_nearest(self._points[part][close], weights)
            winners[part] = best
        return winners

    def _two_nearest(self, weights: Floats) -> tuple[Integers, Integers]:
        first, second = np.empty((2, self._terms.shape[1]), np.intp)
        for part, scores in self._scores(self._relative(weights)):
            scores.argmax(axis=1, out=first[part])
            scores[np.arange(len(scores)), first[part]] = -np.inf
            scores.argmax(axis=1, out=second[part])
        return first, second

    def match(self, weights: Floats, grid: Grid) -> Match:
        first, second = self._two_nearest(weights)
        relative = self._relative(weights)
        total = 0.0
        for start in range(0, len(first), _POINTS_AT_ONCE):
            part = slice(start, start + _POINTS_AT_ONCE)
            values, present = self._terms[: self._features, part], self._terms[self._features :, part]
            residual = (values - relative.take(first[part], axis=1)) * present
            total += np.sqrt(np.einsum("ij,ij->j", residual, residual)).sum()
        apart = len(first) - np.count_nonzero(grid.adjacent(first, second))
        return Match(first, float(total * self._scale / len(first)), float(apart / len(first)))

    def batch_epochs(self, weights: Floats, grid: Grid, sigmas: list[float]) -> Floats:
        """Kohonen's batch rule, w_i = Σ_p h(i, c_p)·x_p / Σ_p h(i, c_p), once for each width σ of h."""
        relative = self._relative(weights)
        totals = np.empty((len(self._terms), grid.size))
        for sigma in sigmas:
            winners = self._winners(relative, smooth=sigma >= _SMOOTH_SIGMA)
            for total, term in zip(totals, self._terms, strict=True):
                total[:] = np.bincount(winners, term, grid.size)
            smoothed = grid.smooth(totals, sigma)
            sums, counts = smoothed[: self._features], smoothed[self._features :]
            np.divide(sums, counts, out=relative, where=counts > 0)
        return np.ascontiguousarray((relative * self._scale + self._origin).T)

    def _relative(self, weights: Floats) -> Floats:
        relative: Floats = np.subtract(weights.T, self._origin, order="C") / self._scale
        return relative

    def _winners(self, relative: Floats, *, smooth: bool) -> Integers:
        winners = np.empty(self._terms.shape[1], np.intp)
        for part, scores in self._scores(relative, smooth=smooth):
            scores.argmax(axis=1, out=winners[part])
        return winners

    def _scores(self, relative: Floats, *, smooth: bool = False) -> Iterator[tuple[slice, Floats]]:
        features, units = relative.shape
        squares = -0.5 * relative**2
        factors = np.empty((len(self._terms), units), self._terms.dtype)
        factors[:features] = relative
        factors[features:] = squares.sum(axis=0) if len(factors) == features + 1 else squares
        terms = self._terms
        worthwhile = _MANY_TERMS <= len(terms) <= units / 4 and terms.shape[1] > 2 * units
        if smooth and worthwhile and terms.dtype == np.float32:
            axes = _spanning_axes(factors)
            if axes.shape[1] < len(terms) / 2:
                factors, terms = axes.T @ factors, axes.T @ terms
        step = max(_SCORES_AT_ONCE // units, 64)
        for start in range(0, terms.shape[1], step):
            part = slice(start, start + step)
            yield part, terms[:, part].T @ factors


def _directly_nearest(points: Floats, weights: Floats) -> Integers:
    squares = np.zeros((len(points), len(weights)))
    for values, units in zip(points.T, weights.T, strict=True):
        squares += np.fmax(np.subtract.outer(values, units) ** 2, 0)  # which makes NaN zero
    nearest: Integers = squares.argmin(axis=1)
    return nearest


def _spanning_axes(factors: Floats) -> Floats:
    """The few directions in which the units of a smooth map differ."""
    centred = factors - factors.mean(axis=1, keepdims=True, dtype=float)
    energies, axes = np.linalg.eigh(centred @ centred.T)
    spanning: Floats = axes[:, energies.cumsum() >= _NEGLIGIBLE_ENERGY * energies.sum()]
    return spanning.astype(factors.dtype)
