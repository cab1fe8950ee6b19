"""An iterated Kalman filter over the background's modes, the layers and the bodies."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from halocline.arrays import Floats
from halocline.em.locating import priors
from halocline.em.locating.background import Background
from halocline.em.locating.bodies import DEPTH, PLACE, SPEED, STRENGTH, body_prior
from halocline.em.locating.covariance import DataCovariance
from halocline.em.locating.evidence import departures, faults, needs_departures
from halocline.em.locating.fitting import Observation, Prediction, SceneFit, refine
from halocline.em.locating.hypothesis import Hypothesis
from halocline.em.locating.reading import WhitenedReading
from halocline.em.locating.survey import Survey

TURN = 3.5  # deviations by which readings must pull a track before its velocity is doubted
LAG_MEMORY = 0.8  # a faint body's turn shows only over about five snapshots
REMEMBERED = 0.25  # the share of what is known of a body that a fresh search starts from
BIAS = 0.03  # of its depth and its strength: how far a wrong scene may have pulled a body


@dataclass(frozen=True, eq=False)
class Belief:
    """One Gaussian over a background's modes, at first of unit variance, and a hypothesis's numbers."""

    background: Background
    hypothesis: Hypothesis
    mode_mean: Floats
    mode_covariance: Floats
    cross: Floats
    """(modes, numbers)"""

    @staticmethod
    def blank(background: Background, hypothesis: Hypothesis) -> Belief:
        count = len(background.chosen(hypothesis.levels)[2])
        cross = np.zeros((count, len(hypothesis.mean)))
        return Belief(background, hypothesis, np.zeros(count), np.eye(count), cross)

    @cached_property
    def modes(self) -> tuple[Floats, Floats, Floats]:
        return self.background.chosen(self.hypothesis.levels)

    def background_values(self) -> Floats:
        """(receivers, 2, frequencies)"""
        at_nodes = self.modes[0] @ self.mode_mean + self.background.charted[0]
        return np.asarray(at_nodes @ self.background.survey.from_nodes.T)

    def variation(self, name: str) -> Floats:
        """What one of them adds to ln Z: (receivers, 2, nodes)."""
        levels = self.hypothesis.levels
        earlier = list(priors.VARIATIONS)[: list(priors.VARIATIONS).index(name)]
        first = sum(len(self.background.modes(each, levels[each]).norms) for each in earlier)
        columns = self.background.modes(name, levels[name]).columns
        return np.asarray(columns @ self.mode_mean[first:][: columns.shape[-1]])

    def later(self, elapsed_s: float) -> Belief:
        """Bodies keep their velocity, other numbers wander, and the background is slowly forgotten."""
        hypothesis, kept = self.hypothesis, np.exp(-elapsed_s / self.modes[2])
        table = hypothesis.table(self.background.survey)
        step, noise = np.eye(len(hypothesis.mean)), np.diag(table[2] ** 2 * elapsed_s)
        for body in range(len(hypothesis.tracks)):
            place, speed = hypothesis.slots(body)[PLACE], hypothesis.slots(body)[SPEED]
            step[place, speed] = elapsed_s
            noise[place, speed] = noise[speed, place] = noise[speed, speed] * elapsed_s / 2
            noise[place, place] = noise[speed, speed] * elapsed_s**2 / 3
        moved = self._transformed(step, noise)
        return Belief(
            self.background,
            replace(moved.hypothesis, mean=moved.hypothesis.mean.clip(*table[3:])),
            kept * self.mode_mean,
            np.outer(kept, kept) * self.mode_covariance + np.diag(1 - kept**2),
            kept[:, None] * moved.cross,
        )

    def after_turn(self, body: int, ago_s: float) -> Belief:
        """As if the body had taken any velocity, that long ago."""
        slots, noise = self.hypothesis.slots(body), np.zeros_like(self.hypothesis.covariance)
        both = np.append(slots[PLACE], slots[SPEED])
        turn = priors.SPEED_M_S.deviation**2 * np.array([[4 / 3 * ago_s**2, ago_s], [ago_s, 1]])
        noise[np.ix_(both, both)] = np.kron(turn, np.eye(len(PLACE)))
        return self._transformed(np.eye(len(noise)), noise)

    def brought_forward(self, body: int, by_s: float) -> Belief:
        """For a body that was placed where it lay that long ago."""
        slots, step = self.hypothesis.slots(body), np.eye(len(self.hypothesis.mean))
        step[slots[PLACE], slots[SPEED]] = by_s
        return self._transformed(step, 0 * step)

    def without_body(self, body: int) -> Belief:
        cross = np.delete(self.cross, self.hypothesis.slots(body), axis=1)
        return replace(self, hypothesis=self.hypothesis.without_body(body), cross=cross)

    def _transformed(self, step: Floats, noise: Floats) -> Belief:
        mean, covariance = step @ self.hypothesis.mean, step @ self.hypothesis.covariance @ step.T + noise
        hypothesis = replace(self.hypothesis, mean=mean, covariance=covariance, start=None)
        return replace(self, hypothesis=hypothesis, cross=self.cross @ step.T)


class Update:
    """A belief set against a reading. Given a hypothesis's numbers, the modes are integrated out."""

    def __init__(self, belief: Belief, reading: WhitenedReading) -> None:
        self.belief = belief
        coupling = np.linalg.solve(belief.hypothesis.covariance, belief.cross.T).T
        self.hypothesis = replace(belief.hypothesis, coupling=coupling)
        given = belief.mode_covariance - coupling @ belief.cross.T
        self._root = np.linalg.cholesky(given + 1e-12 * np.eye(len(given)))
        modes = reading.of_nodes(belief.modes[0])
        data = reading.data - reading.of_frequencies(belief.background_values())
        self.observation, self._columns = Observation(reading, data, modes), modes @ self._root
        self.base = DataCovariance.white(len(data)).plus(self._columns)

    def fitted(self, hypothesis: Hypothesis, prediction: Prediction) -> tuple[SceneFit, DataCovariance]:
        fit = SceneFit(self.observation, hypothesis, prediction)
        covariance = self.base.plus(self._passing(fit))
        return refine(fit, covariance), covariance

    def posterior(self, fit: SceneFit) -> Belief:
        passing = DataCovariance.white(len(fit.residual)).plus(self._passing(fit))
        solved, coupling = passing.solve(self._columns), fit.hypothesis.coupling
        assert coupling is not None
        gain = self._root @ np.linalg.inv(np.eye(len(self._root)) + self._columns.T @ solved)
        covariance = fit.posterior(self.base.plus(self._passing(fit)))
        regression = coupling - gain @ (solved.T @ fit.jacobian)
        hypothesis = replace(
            fit.hypothesis, mean=fit.hypothesis.numbers, covariance=covariance, start=None, coupling=None
        )
        return Belief(
            self.belief.background,
            hypothesis,
            self.belief.mode_mean + coupling @ fit.shift + gain @ (solved.T @ fit.residual),
            gain @ self._root.T + regression @ covariance @ regression.T,
            regression @ covariance,
        )

    def _passing(self, fit: SceneFit) -> Floats:
        """Columns for what is allowed for in each reading, and not learned."""
        columns = faults(self.observation, self.belief.background, fit.hypothesis.faulty)
        return np.hstack([columns, departures(fit)]) if needs_departures(fit.hypothesis) else columns


def pulls(fit: SceneFit, covariance: DataCovariance) -> Floats:
    """(bodies, 3): the innovation along each body's x, depth and y, in deviations."""
    hypothesis, all_unknowns = fit.hypothesis, covariance.plus(fit.freedoms)
    slots = [slot for body in range(len(hypothesis.tracks)) for slot in hypothesis.slots(body)[PLACE]]
    columns = fit.observation.reading.of_nodes(fit.prediction.jacobian(hypothesis)[..., slots])
    solved = all_unknowns.solve(columns)
    deviations = fit.innovation @ solved / np.sqrt((columns * solved).sum(axis=0).clip(1e-9))
    return np.asarray(deviations).reshape(-1, len(PLACE))


def followed(
    belief: Belief, reading: WhitenedReading, prediction: Prediction, interval_s: float
) -> tuple[Update, SceneFit, DataCovariance]:
    """The fit of the known scene. A body that has turned has its velocity forgotten first."""
    update = Update(belief, reading)
    fit, covariance = update.fitted(update.hypothesis, prediction)
    tracks, turned = list(belief.hypothesis.tracks), belief
    for body, pull in enumerate(pulls(fit, covariance) if tracks else ()):
        lag = LAG_MEMORY * np.array(tracks[body].lag) + np.sqrt(1 - LAG_MEMORY**2) * pull
        if (sudden := np.abs(pull).max() > TURN + 1) or np.abs(lag).max() > TURN:
            turned, lag = (
                turned.after_turn(body, interval_s * (1 if sudden else 1 / (1 - LAG_MEMORY))),
                0 * lag,
            )
        tracks[body] = replace(tracks[body], lag=tuple(lag.tolist()))
    if turned is not belief:
        update = Update(turned, reading)
        fit, covariance = update.fitted(
            replace(update.hypothesis, start=fit.hypothesis.numbers), fit.prediction
        )
    hypothesis = replace(fit.hypothesis, tracks=tuple(tracks))
    return update, SceneFit(update.observation, hypothesis, fit.prediction), covariance


def loosened(hypothesis: Hypothesis, survey: Survey, pooled: int) -> Hypothesis:
    """What a fresh search of the last `pooled` snapshots may take as known, without counting them twice."""
    means, blocks = [hypothesis.layers], [np.eye(hypothesis.layer_count)]
    for body, track in enumerate(hypothesis.tracks):
        slots, numbers = hypothesis.slots(body), hypothesis.body(body)
        known = hypothesis.covariance[np.ix_(slots, slots)]
        mean, deviation = body_prior(survey, numbers)[:2]
        block, kept = np.diag(deviation**2), np.array([*PLACE, STRENGTH])
        mean[SPEED], block[np.ix_(SPEED, SPEED)] = numbers[SPEED], known[np.ix_(SPEED, SPEED)]
        if not 1 < track.age <= pooled:
            bias = BIAS * np.array([*[numbers[DEPTH]] * len(PLACE), 1 / REMEMBERED])
            mean[kept] = numbers[kept]
            block[np.ix_(kept, kept)] = known[np.ix_(kept, kept)] / REMEMBERED + np.diag(bias**2)
        means.append(mean)
        blocks.append(block)
    covariance = block_diag(*blocks)
    return replace(hypothesis, mean=np.concatenate(means), covariance=covariance, start=hypothesis.numbers)
