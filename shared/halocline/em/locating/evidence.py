"""How likely a reading is under a hypothesis, with the background's levels chosen to suit it.

Bodies are weighed with any layering allowed, so it is mainly what differs between receivers that speaks for
one.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky

from halocline.arrays import Floats
from halocline.em.locating import priors
from halocline.em.locating.background import Background, Levels, steepness
from halocline.em.locating.bodies import DEPTH
from halocline.em.locating.covariance import DataCovariance, gram
from halocline.em.locating.fitting import BodyDerivatives, Observation, SceneFit, evaluate, refine
from halocline.em.locating.hypothesis import Hypothesis
from halocline.em.locating.layers import choose_layers, layer_prior, seabed_alone

LATERAL = ("slope", "ridges", "ground", "water", "front", "phase", "gain")
TOLERATED = 5.0  # deviations of χ²: noise alone gets there once in a million readings
STEEP = 4  # the level of slope and of uneven ground that goes with 5° or more
VAGUE = 0.1  # of its distance: a body whose depth is less certain may move too far for a linear model
ROUGHLY = 0.5  # in χ²: close enough for comparing evidence


@dataclass(frozen=True, eq=False)
class WeighedFit:
    fit: SceneFit
    log_odds: float
    """Evidence times prior, up to a constant of the reading."""

    @property
    def hypothesis(self) -> Hypothesis:
        return self.fit.hypothesis


class Layering(NamedTuple):
    log_odds: float
    """Against any layering."""
    hypothesis: Hypothesis


def is_flat(hypothesis: Hypothesis) -> bool:
    return not any(hypothesis.levels.get(name) for name in priors.WAVELENGTHS_M)


def is_steep(hypothesis: Hypothesis) -> bool:
    """Such relief adds to what the receivers share, beyond the first order in which it is modelled."""
    return max(hypothesis.levels["slope"], hypothesis.levels["ground"]) >= STEEP


def log_prior(fit: SceneFit) -> float:
    """Of its bodies and faults. A new body may have either sign, and have come in any pooled snapshot."""
    hypothesis, arrival = fit.hypothesis, priors.BODY_LOG_ODDS + np.log(fit.observation.reading.pooled / 2)
    prior = sum(
        priors.STAYING_LOG_ODDS * track.sure if track.name else arrival for track in hypothesis.tracks
    )
    prior += sum(np.log(priors.SHAPES[track.shape]) for track in hypothesis.tracks)
    return float(prior + len(hypothesis.faulty) * priors.FAULTY_RECEIVER_LOG_ODDS)


def excess_misfit(fit: SceneFit, covariance: DataCovariance) -> float:
    """By how many deviations χ² exceeds what noise gives. `covariance` includes the fit's freedoms."""
    freedom = fit.observation.reading.freedom
    ratio = max(float(fit.innovation @ covariance.solve(fit.innovation)), 0.0) / freedom
    return float((ratio ** (1 / 3) - 1) / np.sqrt(2 / (9 * freedom)))  # Wilson and Hilferty


def faults(observation: Observation, background: Background, faulty: tuple[int, ...]) -> Floats:
    """Columns that let those receivers read anything."""
    receivers, none = np.arange(len(background.survey.places_m)), np.empty((len(observation.data), 0))
    curves = (observation.reading.of_nodes(background.any_curve(receivers == each)) for each in faulty)
    return np.hstack([none, *curves])


def departures(fit: SceneFit) -> Floats:
    """Columns for what the bodies' models leave out: their true shapes, and what relief does to them."""
    levels, prediction = fit.hypothesis.levels, fit.prediction
    columns = [priors.VARIATIONS["shape"].levels[levels["shape"]] * prediction.departures]
    if tilt := _tilt(levels):
        columns.append(tilt * prediction.tilts)
    return fit.observation.reading.of_nodes(np.concatenate(columns, axis=-1))


def needs_departures(hypothesis: Hypothesis) -> bool:
    """Else they are too slight to move a fit."""
    return bool(hypothesis.levels["shape"] or _tilt(hypothesis.levels))


def _tilt(levels: Levels) -> float:
    return priors.STEEPEST_TILT * steepness(levels)


class SceneEvidence:
    def __init__(
        self, observation: Observation, background: Background, base: DataCovariance, *, changes: bool = False
    ) -> None:
        """With `changes`, `base` holds what is known of the background, and levels say how it changed."""
        self.observation, self.background, self.base = observation, background, base
        self.changes = changes
        self._derivatives: list[BodyDerivatives] = []
        self._layerings: dict[WeighedFit, Layering] = {}
        modes = {name: background.modes(name, -1) for name in LATERAL}
        self._columns = observation.reading.of_nodes(np.concatenate([m.columns for m in modes.values()], -1))
        self._solved = base.solve(self._columns)
        self._gram = self._columns.T @ self._solved
        self._scales: dict[tuple[str, int], Floats] = {}
        for name, widest in modes.items():
            deviations = priors.VARIATIONS[name].levels
            for level, deviation in enumerate(deviations):
                count = len(background.modes(name, level).norms) * (level > 0 or not changes)
                self._scales[name, level] = (
                    (np.arange(len(widest.norms)) < count) * deviation / deviations[-1]
                )
        self._covariances: dict[tuple[tuple[int, ...], ...], DataCovariance] = {}

    def columns(self, hypothesis: Hypothesis) -> Floats:
        """Of its background and its faulty receivers."""
        scales = self._scaled(hypothesis.levels)
        lateral = self._columns[:, scales > 0] * scales[scales > 0]
        return np.hstack([lateral, faults(self.observation, self.background, hypothesis.faulty)])

    def covariance(self, hypothesis: Hypothesis) -> DataCovariance:
        if (
            key := (tuple(hypothesis.levels[n] for n in LATERAL), hypothesis.faulty)
        ) not in self._covariances:
            self._covariances[key] = self.base.plus(self.columns(hypothesis))
        return self._covariances[key]

    def layered(self, hypothesis: Hypothesis) -> DataCovariance:
        """Like `covariance`, but what the receivers share is left to layers and bodies."""
        unlayered = self.observation.reading.of_nodes(self.background.unlayered(hypothesis.levels))
        return DataCovariance.white(len(unlayered)).plus(np.hstack([self.columns(hypothesis), unlayered]))

    def all_unknowns(self, fit: SceneFit) -> DataCovariance:
        return self.covariance(fit.hypothesis).plus(np.hstack([fit.freedoms, departures(fit)]))

    def layering(self, scene: WeighedFit) -> Layering:
        """The likeliest layers for the scene, and its bodies as they lie best in those."""
        if scene in self._layerings:
            return self._layerings[scene]
        fit, reading, hypothesis = scene.fit, self.observation.reading, scene.hypothesis
        plain = self.layered(hypothesis).plus(departures(fit))

        def about(fit: SceneFit) -> Layering:
            count = fit.hypothesis.layer_count
            shift, jacobian = fit.shift[count:], fit.jacobian[:, count:]
            unknown, left = plain.plus(fit.freedoms[:, count:]), fit.residual + jacobian @ shift
            odds, layers = choose_layers(
                reading, unknown, left, fit.hypothesis.layers, priors.MOST_INTERFACES
            )
            if reading.survey.floor_m:  # Only the bodies tell of the water above the receivers.
                layers[2] = fit.hypothesis.layers[2]
            return Layering(
                odds, fit.hypothesis.with_layers(layers, *layer_prior(reading.survey, layers)[:2])
            )

        best = about(fit)
        if self._has_a_vague_body(fit):
            # Thin layers may only stand in for what it adds at all receivers, and a linear model of it could
            # add anything. So it is fitted over the seabed alone.
            simple = seabed_alone(reading.survey, best.hypothesis.layers)
            start = hypothesis.with_layers(simple, *layer_prior(reading.survey, simple)[:2])
            rival = about(refine(evaluate(self.observation, start), plain, ROUGHLY))
            layered = len(simple) < best.hypothesis.layer_count
            best = best if layered and best.log_odds > rival.log_odds else rival
        anything = plain.plus(np.hstack([fit.freedoms, reading.of_nodes(self.background.any_layering)]))
        self._layerings[scene] = best._replace(log_odds=best.log_odds - anything.log_density(fit.innovation))
        return self._layerings[scene]

    def _has_a_vague_body(self, fit: SceneFit) -> bool:
        variances = fit.posterior(self.covariance(fit.hypothesis)).diagonal()
        return any(
            variances[fit.hypothesis.slots(body)[DEPTH]] > (VAGUE * distance_m) ** 2
            for body, distance_m in enumerate(fit.prediction.distances_m)
        )

    def odds(self, rival: WeighedFit, scene: WeighedFit) -> float:
        """In logarithms. Where the two are close, the one that leaves simpler layers gains."""
        odds, most = rival.log_odds - scene.log_odds, priors.MOST_FROM_LAYERS
        # Where the receivers plainly differ, the layers may say more about why: a body, or an uneven sea.
        if is_flat(rival.hypothesis) != is_flat(scene.hypothesis):
            most *= 2
        # The mean of an uneven sea is not layered, so between two such the layers have no say.
        uneven = not is_flat(rival.hypothesis) and not is_flat(scene.hypothesis)
        if self.changes or uneven or rival is scene or abs(odds) > most + 2:
            return odds
        return odds + float(
            np.clip(self.layering(rival).log_odds - self.layering(scene).log_odds, -most, most)
        )

    def settled(self, hypothesis: Hypothesis, floor: float = -np.inf) -> WeighedFit:
        """Fitted and weighed in turn, as each choice of levels moves the best numbers.

        Laplace's evidence foresees what a fit will gain. If that stays below `floor`, there is no fit.
        """
        fit = evaluate(self.observation, hypothesis, self._derivatives)
        if floor > -np.inf and (foreseen := self.weighed(fit)).log_odds < floor:
            return foreseen
        for _ in range(3):
            before = fit.hypothesis.levels
            covariance = self.covariance(fit.hypothesis)
            if needs_departures(fit.hypothesis):
                covariance = covariance.plus(departures(fit))
            weighed = self.weighed(refine(fit, covariance, ROUGHLY))
            fit = weighed.fit
            if not fit.hypothesis.tracks or before == fit.hypothesis.levels:
                break
        self._derivatives += [each for each in fit.prediction.derivatives if each not in self._derivatives]
        return weighed

    def _scaled(self, levels: Levels) -> Floats:
        return np.concatenate([self._scales[name, levels[name]] for name in LATERAL])

    def weighed(self, fit: SceneFit) -> WeighedFit:
        hypothesis, names = fit.hypothesis, (*LATERAL, "shape")
        shapes, tilts = map(
            self.observation.reading.of_nodes, (fit.prediction.departures, fit.prediction.tilts)
        )
        faulty = faults(self.observation, self.background, hypothesis.faulty)
        own = np.column_stack([shapes, tilts, fit.freedoms, faulty, fit.innovation])
        cross = self._solved.T @ own
        products = np.block([[self._gram, cross], [cross.T, gram(own, self.base.solve(own))]])

        counts = shapes.shape[1], tilts.shape[1], own.shape[1] - shapes.shape[1] - tilts.shape[1]

        @cache
        def log_odds(choice: tuple[int, ...]) -> float:
            levels = dict(zip(names, choice, strict=True))
            sizes = priors.VARIATIONS["shape"].levels[levels["shape"]], _tilt(levels), 1.0
            scales = np.append(self._scaled(levels), np.repeat(sizes, counts))
            used = np.flatnonzero(scales)
            system = products.take(used, 0).take(used, 1)
            system[np.diag_indices(len(used))] += scales[used] ** -2
            # The last pivot of the Cholesky factor is 1 + χ², and the others give the determinant.
            pivots = cholesky(system.T, overwrite_a=True, check_finite=False).diagonal() * scales[used]
            odds = [priors.VARIATIONS[name].log_odds for name, c in zip(names, choice, strict=True) if c]
            return float(-0.5 * pivots[-1] ** 2 - np.log(pivots[:-1]).sum() + sum(odds))

        choice = _climbed(tuple(hypothesis.levels[name] for name in names), names, log_odds)
        if choice[0] > 1 or choice[2]:  # A steep slope needs uneven ground too, so neither gains alone.
            steep = _climbed((STEEP, choice[1], STEEP, *choice[3:]), names, log_odds)
            choice = max(choice, steep, key=log_odds)

        chosen = replace(hypothesis, levels=hypothesis.levels | dict(zip(names, choice, strict=True)))
        total = log_odds(choice) + log_prior(fit) - self.base.log_determinant / 2
        return WeighedFit(SceneFit(fit.observation, chosen, fit.prediction), total)


def _climbed(
    choice: tuple[int, ...], names: tuple[str, ...], log_odds: Callable[[tuple[int, ...]], float]
) -> tuple[int, ...]:
    """The levels from which no step of one of them raises the odds."""
    previous = None
    while choice != previous:
        previous = choice
        for index, name in enumerate(names):
            now, count = choice[index], len(priors.VARIATIONS[name].levels)
            options = sorted({0, *range(max(now - 1, 0), min(now + 2 + (now == 0), count))})
            choice = max(((*choice[:index], each, *choice[index + 1 :]) for each in options), key=log_odds)
    return choice
