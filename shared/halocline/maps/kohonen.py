"""How a self-organising map learns: from nothing, by either rule, and then from batch to batch."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from halocline.arrays import Floats
from halocline.maps.grid import Grid
from halocline.maps.matching import Match, Matcher, precision
from halocline.maps.principal import principal_axes

# A neighbour's weight at this σ is e⁻⁵⁰: a narrower neighbourhood changes nothing.
_NARROWEST_SIGMA = 0.1
# Enough points to place the starting sheet.
_STARTING_POINTS = 4096
# The sequential rule's constants, from Haykin by way of the EM paper.
_LEARNING_RATE = 0.1
_TIME_CONSTANT_STEPS = 1000
# After 16 time constants, all the steps that remain could not move a unit by 1e-5 of its distance.
_USEFUL_STEPS = 16 * _TIME_CONSTANT_STEPS

# An update's epochs are this much wider than the last σ: a constant narrow one lets the map twist,
# and the units need three epochs at it to spread out again.
_UPDATE_WIDENINGS = (0.7, 0.3, 0.0, 0.0, 0.0)
# An update that fits this differently from its baseline has met a new scene, or has folded.
_QUANTISATION_JUMP = 1.1
_TOPOGRAPHIC_JUMP = 0.03
# So has one that moves the units by this share of the map's radius, however well it fits.
_LEAP = 0.4
# The map that then competes is ordered in at most this many epochs: later updates finish it.
_RIVAL_EPOCHS = 16
# Topographic errors that one epoch, this much wider, can bring under 0.05; and the factor that it may cost.
_WRINKLED, _SMOOTHING, _SMOOTHING_COST = (0.045, 0.08), 0.15, 1.05


@dataclass(frozen=True)
class Baseline:
    """What an update is judged against: how the map fitted when one was last ordered from nothing."""

    quantisation_error: float
    topographic_error: float

    @classmethod
    def of(cls, match: Match) -> Self:
        return cls(match.quantisation_error, match.topographic_error)


@dataclass(frozen=True)
class Kohonen:
    """A grid and its schedule. Weights are (units, features); points may hold NaN."""

    grid: Grid
    epochs: int = 46
    sigma_start: float | None = None
    sigma_end: float = 1.0

    def fit_batch(self, points: Floats) -> Floats:
        sheet, sigmas = self._principal_sheet(points), self._fit_sigmas
        weights = Matcher(points, sheet).batch_epochs(sheet, self.grid, sigmas)
        if precision(weights) is np.float64:
            weights = Matcher(points, sheet, np.float64).batch_epochs(sheet, self.grid, sigmas)
        return weights

    def fit_sequential(self, points: Floats, rng: np.random.Generator) -> Floats:
        """The paper's rule: w += η(n)·h(n)·(x − w), with η = 0.1·e^(−n/1000) and σ = σ₀^(1 − n/1000)."""
        steps = np.arange(min(self.epochs * len(points), _USEFUL_STEPS)) / _TIME_CONSTANT_STEPS
        sigmas = np.maximum(max(self._widest_sigma, 1.0) ** (1 - steps), self._narrowest_sigma)
        weights = _filled(points[rng.integers(len(points), size=self.grid.size)], points).T.copy()
        drawn = points[rng.integers(len(points), size=len(steps))]
        sites = self.grid.positions @ np.array([1, 1j])
        for point, rate, sigma in zip(drawn, _LEARNING_RATE * np.exp(-steps), sigmas, strict=True):
            pull = point[:, None] - weights
            pull[np.isnan(point)] = 0.0
            lateral = np.abs(sites - sites[np.einsum("ij,ij->j", pull, pull).argmin()])
            weights += pull * (rate * np.exp(lateral**2 * (-0.5 / sigma**2)))
        return weights.T.copy()

    def follow(self, weights: Floats, points: Floats, baseline: Baseline) -> tuple[Floats, Match, Baseline]:
        """A few batch epochs from the map as it stands.

        If that moves it far, or fits otherwise than before, one ordered from nothing competes with it, turned
        to lie as the old one did.
        """
        matcher = Matcher(points, weights, precision(weights))
        sigmas = [self._narrowest_sigma + widening for widening in _UPDATE_WIDENINGS]
        warm = matcher.batch_epochs(weights, self.grid, sigmas)
        match = matcher.match(warm, self.grid)
        errors = match.quantisation_error, baseline.quantisation_error
        if (
            max(errors) <= _QUANTISATION_JUMP * min(errors)
            and np.linalg.norm(warm - weights) <= _LEAP * np.linalg.norm(weights - weights.mean(axis=0))
            and match.topographic_error <= baseline.topographic_error + _TOPOGRAPHIC_JUMP
        ):
            return *self._smoothed(matcher, warm, match), baseline
        rival = replace(self, epochs=min(self.epochs, _RIVAL_EPOCHS))
        cold = rival.fit_batch(np.where(np.isnan(points).all(axis=0), weights.mean(axis=0), points))
        cold = cold[max(self.grid.symmetries(), key=lambda order: _agreement(cold[order], weights))]
        cold_match = self.match(cold, points)
        if (
            cold_match.quantisation_error < match.quantisation_error
            or cold_match.topographic_error < match.topographic_error
        ):
            warm, match = cold, cold_match
        return *self._smoothed(matcher, warm, match), Baseline.of(match)

    def match(self, weights: Floats, points: Floats) -> Match:
        return Matcher(points, weights, precision(weights)).match(weights, self.grid)

    def _smoothed(self, matcher: Matcher, weights: Floats, match: Match) -> tuple[Floats, Match]:
        """The map; or a slightly smoother one, if noise has wrinkled it and that costs little."""
        if _WRINKLED[0] < match.topographic_error < _WRINKLED[1]:
            smoother = matcher.batch_epochs(weights, self.grid, [self._narrowest_sigma + _SMOOTHING])
            other = matcher.match(smoother, self.grid)
            cheap = other.quantisation_error < _SMOOTHING_COST * match.quantisation_error
            if cheap and other.topographic_error < match.topographic_error:
                return smoother, other
        return weights, match

    @property
    def _widest_sigma(self) -> float:
        return self.sigma_start or max(self.grid.rows, self.grid.columns) / 2

    @property
    def _narrowest_sigma(self) -> float:
        return max(self.sigma_end, _NARROWEST_SIGMA)

    @property
    def _fit_sigmas(self) -> list[float]:
        ratio = max(self._widest_sigma / self._narrowest_sigma, 1.0) ** (1 / max(self.epochs - 1, 1))
        return [self._narrowest_sigma * ratio**left for left in reversed(range(self.epochs))]

    def _principal_sheet(self, points: Floats) -> Floats:
        """A flat grid across the two widest directions: ordered from the start."""
        sample = _filled(points[:: math.ceil(len(points) / _STARTING_POINTS)], points)
        middle = sample.mean(axis=0)
        centred = sample - middle
        axes = principal_axes(centred, 2)
        sites = self.grid.positions - self.grid.positions.mean(axis=0)
        sites = sites / np.maximum(sites.std(axis=0), 0.5)
        if self.grid.columns >= self.grid.rows:
            sites = sites[:, ::-1]
        sheet: Floats = middle + (sites * (axes.T @ centred.T).std(axis=1)) @ axes.T
        return sheet


def _filled(sample: Floats, points: Floats) -> Floats:
    """`sample` in double precision, with the mean of `points` for what is missing."""
    filled = sample.astype(float, order="F")  # sums down a column are then quick
    for feature in np.flatnonzero(np.isnan(filled).any(axis=0)):
        filled[np.isnan(filled[:, feature]), feature] = np.nanmean(points[:, feature], dtype=float)
    return filled


def _agreement(weights: Floats, other: Floats) -> float:
    return float(np.vdot(weights - weights.mean(axis=0), other - other.mean(axis=0)))
