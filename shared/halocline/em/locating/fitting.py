"""The most probable scene, given one reading and a prior belief: the update of an iterated Kalman filter."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from halocline.arrays import Complexes, Floats
from halocline.em.locating.belief import MOST_LAYERS, PER_BODY, SEEN, WATER, Belief, Track
from halocline.em.locating.effort import RECEIVERS_A_UNIT, spend
from halocline.em.locating.reading import Grid, Reading, parts
from halocline.em.locating.scattering import Scatterer

NUDGE = 1e-5  # for finite differences: metres, or a logarithm
SETTLED = 0.2  # χ² still to be gained, beside the 1 that moves an estimate by its error bar
MAX_STEPS = 30
FELT_WATER = 3  # the sea and the first layer; the rest changes the background far more than any anomaly


class Solution(NamedTuple):
    mean: Floats
    covariance: Floats
    residual: Floats
    cost: float
    """χ² of the data, plus that of the prior."""
    surprise: float
    """−2 ln of the reading's probability under that prior, apart from a constant."""


class Prediction:
    """What the receivers would read if `mean` were true, and how that changes with it."""

    def __init__(self, grid: Grid, belief: Belief, mean: Floats) -> None:
        self.mean, self._grid, self._belief = mean, grid, belief
        self.water = belief.water(mean)
        self.rectangles = [belief.rectangle(mean, body) for body in range(len(belief.tracks))]
        self._scatterers = [
            Scatterer(near, self.water, grid.receiver_x_m, grid.node_hz) for near in self.rectangles
        ]
        self.anomalies = np.zeros((len(grid.receiver_x_m), 2, len(grid.node_hz), len(belief.tracks)))
        for body in range(len(belief.tracks)):
            self.anomalies[..., body] = parts(self._anomaly(mean, body))
        self.background = parts(self.water.log_impedance(grid.frequency_hz))
        self.values: Floats = self.background + self.anomalies.sum(axis=-1) @ grid.from_nodes.T
        self.values[:, 0] += mean[: belief.receivers, None]

    @property
    def work(self) -> float:
        """What a step of a fit costs here, in plain bodies."""
        return 0.2 + 0.1 * len(self.water.layers[1:]) + sum(scatterer.work for scatterer in self._scatterers)

    def slopes(self, reading: Reading) -> Floats:
        """(receivers, 2, nodes, seen slots), whitened."""
        spend(self.work * max(1, len(self.values) / RECEIVERS_A_UNIT))
        belief, slots = self._belief, self._belief.seen_slots()
        idle = belief.idle_slots()
        background = np.zeros((*self.background.shape, WATER))
        bodies = np.zeros((*self.anomalies.shape[:3], len(slots)))
        for column, slot in enumerate(slots):
            if slot in idle:
                continue
            owner = (column - WATER) // SEEN
            nudged = self.mean.copy()
            nudged[slot] += NUDGE
            if owner < 0:
                curve = parts(belief.water(nudged).log_impedance(self._grid.frequency_hz))
                background[..., column] = curve - self.background
            for body in [owner] if owner >= 0 else range(len(belief.tracks) * (column < FELT_WATER)):
                bodies[..., column] += parts(self._anomaly(nudged, body)) - self.anomalies[..., body]
        slopes = reading.from_nodes @ bodies
        slopes[..., :WATER] += reading.from_frequencies @ background
        return np.asarray(slopes / NUDGE)

    def _anomaly(self, mean: Floats, body: int) -> Complexes:
        return self._scatterers[body].anomaly(self._belief.rectangle(mean, body), self._belief.water(mean))


@dataclass(frozen=True, eq=False)
class Fit:
    """The problem made linear about one prediction, so that other priors can be tried at little cost."""

    reading: Reading
    prior: Belief
    prediction: Prediction
    residual: Floats
    slopes: Floats
    steps: int = 0

    @cached_property
    def solution(self) -> Solution:
        return self.solve(self.prior)

    @cached_property
    def afresh(self) -> Solution:
        """From this reading alone."""
        return self.solve(self.prior.forgetful())

    @cached_property
    def anomalies(self) -> Floats:
        return self.reading.from_nodes @ self.prediction.anomalies

    @property
    def energies(self) -> Floats:
        """Each body's signal, as a χ²."""
        return np.asarray((self.anomalies**2).sum(axis=(0, 1, 2)))

    @cached_property
    def posterior(self) -> Belief:
        """At the point that was really evaluated, unless the last step is too small to be wrong."""
        step = self.solution.mean - self.prediction.mean
        settled = step @ (self.normal + self.prior.information) @ step < 5 * SETTLED
        mean = self.prior.feasible(self.solution.mean) if settled else self.prediction.mean
        return replace(self.prior, mean=mean, covariance=self.solution.covariance)

    @cached_property
    def cost(self) -> float:
        return _cost(self.residual, self.prediction.mean, self.prior)

    @cached_property
    def normal(self) -> Floats:
        normal = np.zeros((len(self.prior.mean),) * 2)
        seen, gains = self.prior.seen_slots(), np.arange(self.prior.receivers)
        normal[:, seen] = self.pulled(self.slopes)
        normal[seen] = normal[:, seen].T
        normal[gains, gains] = (self.reading.offset[:, 0] ** 2).sum(axis=-1)
        return normal

    def pulled(self, columns: Floats) -> Floats:
        """The Jacobian's transpose times (receivers, 2, nodes, n)."""
        pull = np.zeros((len(self.prior.mean), columns.shape[-1]))
        pull[: len(columns)] = (self.reading.offset[:, :1] @ columns[:, 0])[:, 0]
        flat = self.slopes.reshape(-1, self.slopes.shape[-1])
        pull[self.prior.seen_slots()] = flat.T @ columns.reshape(len(flat), -1)
        return pull

    def gradient(self, prior: Belief) -> Floats:
        return self.pulled(self.residual[..., None])[:, 0] + prior.information @ (
            prior.mean - self.prediction.mean
        )

    def solve(self, prior: Belief) -> Solution:
        information = self.normal + prior.information
        covariance = np.linalg.inv(information)
        covariance = (covariance + covariance.T) / 2
        step = covariance @ self.gradient(prior)
        residual = self.residual - self.slopes @ step[prior.seen_slots()]
        residual[:, 0] -= self.reading.offset[:, 0] * step[: len(residual), None]
        mean = self.prediction.mean + step
        cost = _cost(residual, mean, prior)
        occam = np.linalg.slogdet(information)[1] + np.linalg.slogdet(prior.covariance)[1]
        return Solution(mean, covariance, residual, cost, cost + occam)

    def with_tracks(self, tracks: tuple[Track, ...]) -> Fit:
        return (
            self if tracks == self.prior.tracks else replace(self, prior=replace(self.prior, tracks=tracks))
        )

    def leaving_out(self, body: int) -> Fit:
        slopes = self.slopes.copy()
        slopes[..., WATER + SEEN * body : WATER + SEEN * (body + 1)] = 0
        return replace(self, residual=self.residual + self.anomalies[..., body], slopes=slopes)

    def leaving_out_layer(self, layer: int) -> Fit:
        curve = self.prediction.water.without(layer).log_impedance(self.reading.grid.frequency_hz)
        slopes = self.slopes.copy()
        slopes[..., 1 + 2 * layer : 3 + 2 * layer] = 0
        effect = self.reading.whitened(self.prediction.background - parts(curve))
        return replace(self, residual=self.residual + effect, slopes=slopes)


def fit_reading(reading: Reading, prior: Belief, start: Floats, max_steps: int = MAX_STEPS) -> Fit:
    """Levenberg–Marquardt, damped in units of the longest step that can be trusted."""

    def predict(mean: Floats) -> tuple[Prediction, Floats]:
        prediction = Prediction(reading.grid, prior, prior.feasible(mean))
        return prediction, reading.data - reading.whitened(prediction.values)

    prediction, residual = predict(start)
    fit = Fit(reading, prior, prediction, residual, prediction.slopes(reading))
    damping = 0.0
    for _ in range(max_steps):
        mean, gradient = fit.prediction.mean, fit.gradient(prior)
        information, reach = fit.normal + prior.information, _reach(prior, mean)
        # A scene that misses by far is only a stage in a search, and need not be exact.
        enough = max(SETTLED, 5e-3 * (fit.cost - 2 * reading.freedom.sum()))
        while True:
            step = np.linalg.solve(information + np.diag(damping / reach**2), gradient)
            promised = step @ (2 * gradient - information @ step)
            if not promised > enough:
                return fit
            if np.abs(step / reach).max() <= 1:
                prediction, residual = predict(mean + step)
                if (gained := fit.cost - _cost(residual, prediction.mean, prior)) > 0:
                    break
            damping = max(4 * damping, float(0.1 * promised / np.sum((step / reach) ** 2)))
        fit = Fit(reading, prior, prediction, residual, prediction.slopes(reading), fit.steps + 1)
        damping *= 0.1 if gained > 0.6 * promised else 1
    return fit


def _cost(residual: Floats, mean: Floats, prior: Belief) -> float:
    departure = mean - prior.mean
    return float(np.vdot(residual, residual) + departure @ prior.information @ departure)


def _reach(belief: Belief, mean: Floats) -> Floats:
    reach = np.full(len(mean), 1e3)
    reach[belief.receivers : belief.receivers + WATER] = 3.0, *(0.5, 1.5) * MOST_LAYERS
    bodies = reach[belief.receivers + WATER :].reshape(-1, PER_BODY)
    bodies[:, :2] = 0.5 * mean[belief.receivers + WATER + 1 :: PER_BODY, None]
    bodies[:, 2:SEEN] = 1.5, 1.0, 1.0, 0.5
    return reach
