"""The numbers that make a hypothesis likeliest, by Gauss-Newton, with the background integrated out."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from halocline.arrays import Floats
from halocline.em.locating import priors
from halocline.em.locating.bodies import FITTED, PLACE, BodyResponse
from halocline.em.locating.covariance import DataCovariance
from halocline.em.locating.hypothesis import Hypothesis
from halocline.em.locating.layers import at_receivers, curves, layered_model, seabed_m
from halocline.em.locating.reading import WhitenedReading, parts
from halocline.em.locating.survey import Survey

NUDGE = 1e-5
MOST_STEPS = 25
SETTLED = 0.1  # in χ², which is a third of a deviation
# One step moves a body by this share of its distance at most, and changes a logarithm by the second.
LONGEST_MOVE, LONGEST_CHANGE = 0.3, 0.7


class Prediction:
    """What the layers and bodies of a hypothesis give at its present numbers."""

    def __init__(self, survey: Survey, hypothesis: Hypothesis) -> None:
        self._survey, self._hypothesis = survey, hypothesis
        self.model, floor_m = layered_model(survey, hypothesis.layers), seabed_m(survey, hypothesis.layers)
        self.responses = [
            BodyResponse(survey, track, hypothesis.body(body), floor_m)
            for body, track in enumerate(hypothesis.tracks)
        ]
        self.anomalies = [
            response.anomaly(hypothesis.body(body), self.model)
            for body, response in enumerate(self.responses)
        ]
        nothing = np.zeros((len(survey.places_m), len(survey.node_hz)), complex)
        self.bodies = parts(sum(self.anomalies, nothing)) @ survey.from_nodes.T
        self.values = self.bodies + at_receivers(
            survey, curves(survey, hypothesis.layers, survey.frequency_hz)
        )
        """(receivers, 2, frequencies)"""
        self._body_derivatives: dict[int, Floats] = {}

    def jacobian(self, hypothesis: Hypothesis) -> Floats:
        """(receivers, 2, nodes, numbers). A body is taken to depend on no layer but the one around it."""
        survey, layers = self._survey, hypothesis.layers
        jacobian = self._own_jacobian.copy()
        for slot in (0, 2) if survey.floor_m else (0,):
            if hypothesis.covariance[slot, slot] > 2 * priors.FIXED**2 and self.responses:
                if slot not in self._body_derivatives:
                    model = layered_model(survey, layers + NUDGE * (np.arange(len(layers)) == slot))
                    nudged = [
                        each.anomaly(hypothesis.body(i), model) for i, each in enumerate(self.responses)
                    ]
                    self._body_derivatives[slot] = parts(np.subtract(nudged, self.anomalies).sum(0)) / NUDGE
                jacobian[..., slot] += self._body_derivatives[slot]
        return jacobian

    @cached_property
    def departures(self) -> Floats:
        """Columns for the bodies' departures from their models."""
        none = np.empty((len(self.values), len(self._survey.node_hz), 0), complex)
        return parts(np.concatenate([none, *(each.departures(self.model) for each in self.responses)], -1))

    @cached_property
    def _own_jacobian(self) -> Floats:
        survey, hypothesis, count = self._survey, self._hypothesis, self._hypothesis.layer_count
        jacobian = np.zeros((len(self.values), 2, len(survey.node_hz), len(hypothesis.mean)))
        nudged = curves(survey, hypothesis.layers + NUDGE * np.eye(count + 1, count, -1), survey.node_hz)
        jacobian[..., :count] = at_receivers(survey, (nudged[:, 1:] - nudged[:, :1]).mT / NUDGE)
        for body, response in enumerate(self.responses):
            for number in FITTED[hypothesis.tracks[body].shape]:
                numbers = hypothesis.body(body)
                numbers[number] += NUDGE
                change = response.anomaly(numbers, self.model) - self.anomalies[body]
                jacobian[..., hypothesis.slots(body)[number]] = parts(change) / NUDGE
        return jacobian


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
        information = np.eye(len(self.shift)) + self.freedoms.T @ covariance.solve(self.freedoms)
        half = np.linalg.solve(np.linalg.cholesky(information), self.hypothesis.root.T)
        return np.asarray(half.T @ half)

    @cached_property
    def _coupling(self) -> Floats:
        if self.observation.modes is None or self.hypothesis.coupling is None:
            return np.zeros((len(self.observation.data), len(self.shift)))
        return np.asarray(self.observation.modes @ self.hypothesis.coupling)


def evaluate(observation: Observation, hypothesis: Hypothesis) -> SceneFit:
    survey = observation.reading.survey
    hypothesis = replace(hypothesis, start=np.clip(hypothesis.numbers, *hypothesis.table(survey)[3:]))
    return SceneFit(observation, hypothesis, Prediction(survey, hypothesis))


def refine(fit: SceneFit, covariance: DataCovariance, settled: float = SETTLED) -> SceneFit:
    """Steps within a trust region until χ² would fall by less than `settled`."""
    survey, cost, trust = fit.observation.reading.survey, fit.cost(covariance), 1.0
    precision = np.linalg.inv(fit.hypothesis.covariance)
    for _ in range(MOST_STEPS):
        hypothesis, solved = fit.hypothesis, covariance.solve(fit.jacobian)
        hessian, gradient = (
            fit.jacobian.T @ solved + precision,
            solved.T @ fit.residual - precision @ fit.shift,
        )
        lowest, highest = hypothesis.table(survey)[3:]
        longest = np.full(len(gradient), LONGEST_CHANGE)
        for body, response in enumerate(fit.prediction.responses):
            longest[hypothesis.slots(body)[PLACE]] = LONGEST_MOVE * max(response.distance_m, 2.0)
            longest[hypothesis.slots(body)[-len(PLACE) :]] = np.inf
        room = lowest - hypothesis.numbers, highest - hypothesis.numbers
        step = _step(hessian, gradient, trust * longest, *room)
        expected = step @ (2 * gradient - hessian @ step)
        if expected < settled:
            break
        trial = evaluate(fit.observation, replace(hypothesis, start=hypothesis.numbers + step))
        fall = cost - trial.cost(covariance)
        if fall < expected / 4:
            trust = np.abs(step / longest).max() / 3
        elif fall > expected * 3 / 4:
            trust = min(2 * trust, 1.0)
        if fall > 0:
            fit, cost = trial, cost - fall
            # Far from a good fit, small gains are not worth their steps.
            if fall < settled * cost / len(fit.residual) or abs(fall - expected) < settled:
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
