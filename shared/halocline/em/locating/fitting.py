"""The numbers that make a hypothesis likeliest, by Gauss-Newton, with the background integrated out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from halocline.arrays import Complexes, Floats
from halocline.em.forward.interpolation import STENCIL
from halocline.em.locating import priors
from halocline.em.locating.bodies import ASPECT, CONTRAST, FITTED, PER_BODY, PLACE, BodyResponse, BodyTrack
from halocline.em.locating.covariance import DataCovariance, gram
from halocline.em.locating.hypothesis import Hypothesis
from halocline.em.locating.layers import at_receivers, curves, layered_model, seabed_m
from halocline.em.locating.reading import WhitenedReading, parts
from halocline.em.locating.survey import Survey

NUDGE = 1e-5
CLOSE = 0.05  # in logarithms and in shares of a body's distance: derivatives hardly change over this
MOST_STEPS = 15
SETTLED = 0.1  # in χ², which is a third of a deviation
# One step moves a body by this share of its distance at most, and changes a logarithm by the second.
LONGEST_MOVE, LONGEST_CHANGE = 0.3, 0.7


class BodyDerivatives:
    """A body's anomaly, and its derivatives when they are asked for. These serve for bodies close by too."""

    def __init__(self, survey: Survey, track: BodyTrack, numbers: Floats, layers: Floats) -> None:
        self._survey, self._track, self._numbers, self._layers = survey, track, numbers, layers
        self._model = layered_model(survey, layers)
        self.response = BodyResponse(survey, track, numbers, seabed_m(survey, layers))
        self._by_layer: dict[int, Complexes] = {}

    @cached_property
    def anomaly(self) -> Complexes:
        return self.response.anomaly(self._numbers, self._model)

    def anomaly_of(self, other: "BodyDerivatives") -> Complexes:
        """By Taylor's series, where its second order is below the model's own error."""
        if other is self or self._survey.floor_m or not self.serves(other, CLOSE / 10):
            return other.anomaly
        by_sea = self.by_layer(0) * (other._layers[0] - self._layers[0])
        return np.asarray(self.anomaly + self.by_number @ (other._numbers - self._numbers) + by_sea)

    def serves(self, other: "BodyDerivatives", close: float = CLOSE) -> bool:
        if (self._track.shape, self._track.sign) != (other._track.shape, other._track.sign):
            return False
        change = np.abs(self._numbers - other._numbers)
        change[PLACE] /= self.response.distance_m
        change[[ASPECT, CONTRAST]] /= 5  # they hardly shape the anomaly
        alike = len(self._layers) == len(other._layers) and np.abs(self._layers - other._layers).max() < close
        return bool(alike and change[FITTED[self._track.shape]].max() < close)

    @cached_property
    def by_number(self) -> Complexes:
        derivatives = np.zeros((*self.anomaly.shape, PER_BODY), complex)
        for number in FITTED[self._track.shape]:
            nudged = self._numbers + NUDGE * (np.arange(PER_BODY) == number)
            derivatives[..., number] = (self.response.anomaly(nudged, self._model) - self.anomaly) / NUDGE
        return derivatives

    def by_layer(self, slot: int) -> Complexes:
        if slot == 0 and len(hz := self._survey.node_hz) > STENCIL:
            # Raising every resistivity is the same as lowering the frequency.
            return np.asarray(-np.gradient(self.anomaly, np.log(hz), axis=1))
        if slot not in self._by_layer:
            model = layered_model(self._survey, self._layers + NUDGE * (np.arange(len(self._layers)) == slot))
            self._by_layer[slot] = (self.response.anomaly(self._numbers, model) - self.anomaly) / NUDGE
        return self._by_layer[slot]

    @cached_property
    def departures(self) -> Complexes:
        return self.response.departures(self._model)

    @cached_property
    def tilts(self) -> Complexes:
        return self.response.tilts(self._model, self.anomaly)


class Prediction:
    """What the layers and bodies of a hypothesis give at its present numbers."""

    def __init__(
        self, survey: Survey, hypothesis: Hypothesis, earlier: Sequence[BodyDerivatives] = ()
    ) -> None:
        self._survey, layers = survey, hypothesis.layers
        self.model = layered_model(survey, layers)
        own = [
            BodyDerivatives(survey, each, hypothesis.body(i), layers)
            for i, each in enumerate(hypothesis.tracks)
        ]
        self.derivatives = [next((old for old in earlier if old.serves(new)), new) for new in own]
        self.anomalies = [old.anomaly_of(new) for old, new in zip(self.derivatives, own, strict=True)]
        self.distances_m = [each.response.distance_m for each in own]
        self._none = np.zeros((len(survey.places_m), len(survey.node_hz), 0), complex)
        self.bodies = parts(sum(self.anomalies, self._none.sum(axis=-1))) @ survey.from_nodes.T
        self.values = self.bodies + at_receivers(survey, curves(survey, layers, survey.frequency_hz))
        """(receivers, 2, frequencies)"""

    def jacobian(self, hypothesis: Hypothesis) -> Floats:
        """(receivers, 2, nodes, numbers). A body is taken to depend on no layer but the one around it."""
        survey, count = self._survey, hypothesis.layer_count
        nudged = curves(survey, hypothesis.layers + NUDGE * np.eye(count + 1, count, -1), survey.node_hz)
        by_layer = ((nudged[:, 1:] - nudged[:, :1]).mT / NUDGE)[survey.level_of]
        for slot in (0, 2) if survey.floor_m else (0,):
            if hypothesis.covariance[slot, slot] > 2 * priors.FIXED**2:
                by_layer[..., slot] += sum(each.by_layer(slot) for each in self.derivatives)
        return parts(np.concatenate([by_layer, *(each.by_number for each in self.derivatives)], axis=-1))

    @cached_property
    def departures(self) -> Floats:
        """Columns for the bodies' departures from their models."""
        return parts(np.concatenate([self._none, *(each.departures for each in self.derivatives)], axis=-1))

    @cached_property
    def tilts(self) -> Floats:
        """Columns for what relief does to their anomalies."""
        return parts(np.concatenate([self._none, *(each.tilts for each in self.derivatives)], axis=-1))


@dataclass(frozen=True, eq=False)
class Observation:
    """A reading, less the background that is known already."""

    reading: WhitenedReading
    data: Floats
    modes: Floats | None = None
    """The whitened columns to which a hypothesis's `coupling` refers."""


@dataclass(frozen=True, eq=False)
class SceneFit:
    observation: Observation
    hypothesis: Hypothesis
    prediction: Prediction

    @cached_property
    def residual(self) -> Floats:
        explained = self.observation.reading.of_frequencies(self.prediction.values)
        return np.asarray(self.observation.data - explained - self._coupling @ self.shift)

    @cached_property
    def shift(self) -> Floats:
        return self.hypothesis.numbers - self.hypothesis.mean

    @cached_property
    def jacobian(self) -> Floats:
        return self.observation.reading.of_nodes(self.prediction.jacobian(self.hypothesis)) + self._coupling

    @cached_property
    def innovation(self) -> Floats:
        """The data less what the prior expects, as far as the model is linear."""
        return np.asarray(self.residual + self.jacobian @ self.shift)

    @cached_property
    def freedoms(self) -> Floats:
        """Columns for the unknown numbers. Adding them to a covariance gives Laplace's approximation."""
        return np.asarray(self.jacobian @ self.hypothesis.root)

    def cost(self, covariance: DataCovariance) -> float:
        strain = np.linalg.solve(self.hypothesis.root, self.shift)
        return float(self.residual @ covariance.solve(self.residual) + strain @ strain)

    def posterior(self, covariance: DataCovariance) -> Floats:
        """The covariance of the numbers."""
        information = np.eye(len(self.shift)) + gram(self.freedoms, covariance.solve(self.freedoms))
        half = np.linalg.solve(np.linalg.cholesky(information), self.hypothesis.root.T)
        return np.asarray(half.T @ half)

    @cached_property
    def _coupling(self) -> Floats:
        if self.observation.modes is None or self.hypothesis.coupling is None:
            return np.zeros((len(self.observation.data), len(self.shift)))
        return np.asarray(self.observation.modes @ self.hypothesis.coupling)


def evaluate(
    observation: Observation, hypothesis: Hypothesis, earlier: Sequence[BodyDerivatives] = ()
) -> SceneFit:
    survey = observation.reading.survey
    hypothesis = replace(hypothesis, start=np.clip(hypothesis.numbers, *hypothesis.table(survey)[3:]))
    return SceneFit(observation, hypothesis, Prediction(survey, hypothesis, earlier))


def refine(fit: SceneFit, covariance: DataCovariance, settled: float = SETTLED) -> SceneFit:
    """Steps within a trust region until χ² would fall by less than `settled`."""
    survey, cost, trust = fit.observation.reading.survey, fit.cost(covariance), 1.0
    precision = np.linalg.inv(fit.hypothesis.covariance)
    for _ in range(MOST_STEPS):
        hypothesis, solved = fit.hypothesis, covariance.solve(fit.jacobian)
        hessian, gradient = (
            gram(fit.jacobian, solved) + precision,
            solved.T @ fit.residual - precision @ fit.shift,
        )
        lowest, highest = hypothesis.table(survey)[3:]
        longest = np.full(len(gradient), LONGEST_CHANGE)
        for body, distance_m in enumerate(fit.prediction.distances_m):
            longest[hypothesis.slots(body)[PLACE]] = LONGEST_MOVE * max(distance_m, 2.0)
            longest[hypothesis.slots(body)[-len(PLACE) :]] = np.inf
        room = lowest - hypothesis.numbers, highest - hypothesis.numbers
        step = _step(hessian, gradient, trust * longest, *room)
        expected = step @ (2 * gradient - hessian @ step)
        if expected < settled:
            break
        trial = evaluate(
            fit.observation, replace(hypothesis, start=hypothesis.numbers + step), fit.prediction.derivatives
        )
        fall = cost - trial.cost(covariance)
        if fall < expected / 4:
            trust = np.abs(step / longest).max() / 3
        elif fall > expected * 3 / 4:
            trust = min(2 * trust, 1.0)
        if fall > 0:
            fit, cost = trial, cost - fall
            # Far from a good fit, small gains are not worth their steps.
            if fall < settled + (cost - len(fit.residual)) / 50 or abs(fall - expected) < settled:
                break
    return fit


def _step(hessian: Floats, gradient: Floats, longest: Floats, lowest: Floats, highest: Floats) -> Floats:
    """Newton's step, damped until it is short enough, with numbers held that would pass their ends."""
    damping, step, free = 0.0, np.zeros_like(gradient), np.ones(len(gradient), bool)
    while True:
        system = hessian[np.ix_(free, free)] + np.diag(damping / longest[free] ** 2)
        step[free] = np.linalg.solve(system, (gradient - hessian[:, ~free] @ step[~free])[free])
        if (np.abs(step) > longest)[free].any():
            damping = max(4 * damping, 0.25)
        elif (beyond := free & ((step < lowest) | (step > highest))).any():
            step, free = step.clip(lowest, highest), free & ~beyond
        else:
            return step
