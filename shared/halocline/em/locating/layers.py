"""The flat layers of a scene, and their choice by evidence.

Their numbers are the ln resistivity under the receivers, then for each interface its ln depth and the ln of
the rise in resistivity across it. A seabed that is charted, or that receivers lie on, is the first interface.
"""

import numpy as np

from halocline.arrays import Complexes, Floats
from halocline.em.forward.layered import LayeredModel, log_impedances
from halocline.em.locating import priors
from halocline.em.locating.covariance import DataCovariance
from halocline.em.locating.reading import WhitenedReading, parts
from halocline.em.locating.survey import Survey

SEABED_RISE = 1.6  # in resistivity: more than from water at 25 °C to water at 5 °C
FIRST_GUESSES_M = np.geomspace(5, 300, 8)
STEP, ITERATIONS, SETTLED = 1e-6, 40, 0.05


def pinned_m(survey: Survey) -> float | None:
    charted = survey.chart_m[np.isfinite(survey.chart_m)]
    return survey.floor_m or (float(charted.mean()) if len(charted) else None)


def layer_prior(survey: Survey, numbers: Floats) -> Floats:
    """A column of `priors.Prior` for each number."""
    table = np.array([priors.RESISTIVITY, *[priors.INTERFACE_DEPTH, priors.RISE] * (len(numbers) // 2)]).T
    if top_m := pinned_m(survey):
        table[:2, 1] = np.log(top_m), priors.TIDE_M / top_m
    if survey.floor_m:
        table[1:3, 1] = priors.FIXED, 0.0
        table[:2, 2] = numbers[0] - priors.SEAWATER.mean, priors.SEAWATER.deviation
        table[3, 3::2] = np.log(survey.floor_m + 1)
    return table


def stacks(survey: Survey, numbers: Floats) -> tuple[Floats, Floats]:
    """The tops and resistivities of (…, numbers), from the surface down."""
    tops_m, rises = np.exp(numbers[..., 1::2]), numbers[..., 2::2]
    surface = numbers[..., :1]
    if survey.floor_m:
        tops_m[..., 0], surface = survey.floor_m, surface - rises[..., :1]
    order = np.argsort(tops_m, axis=-1)
    tops_m, rises = np.take_along_axis(tops_m, order, -1), np.take_along_axis(rises, order, -1)
    ohm_m = np.exp(np.concatenate([surface, rises], -1).cumsum(-1))
    return np.concatenate([np.zeros_like(surface), tops_m], -1), ohm_m


def layered_model(survey: Survey, numbers: Floats) -> LayeredModel:
    return LayeredModel(*(tuple(column.tolist()) for column in stacks(survey, numbers)))


def seabed_m(survey: Survey, numbers: Floats) -> float:
    """The first interface under which there cannot be water. Infinite if there is none."""
    if pinned_m(survey):
        return survey.floor_m or float(np.exp(numbers[1]))
    tops_m, ohm_m = stacks(survey, numbers)
    for layer in range(1, len(tops_m)):
        # A thin resistive layer is more likely the mean of a body's anomaly.
        if ohm_m[layer:][tops_m[layer:] < 1.5 * tops_m[layer]].min() > SEABED_RISE * ohm_m[layer - 1]:
            return float(tops_m[layer])
    return np.inf


def seabed_alone(survey: Survey, numbers: Floats) -> Floats:
    """Without the other interfaces."""
    interfaces = numbers[1:].reshape(-1, 2)
    kept = np.isclose(np.exp(interfaces[:, 0]), seabed_m(survey, numbers), rtol=1e-3)
    return np.append(numbers[0], interfaces[kept])


def has_more_than_a_seabed(survey: Survey, numbers: Floats) -> bool:
    """Any other interface may stand in for what a deep body adds at all receivers."""
    return len(seabed_alone(survey, numbers)) < len(numbers)


def curves(survey: Survey, numbers: Floats, frequency_hz: Floats) -> Complexes:
    """ln Z at each level of receivers: (levels, …, frequencies)."""
    tops_m, ohm_m = stacks(survey, numbers)
    return np.array([log_impedances(tops_m, ohm_m, frequency_hz, level_m) for level_m, _ in survey.levels])


def at_receivers(survey: Survey, by_level: Complexes) -> Floats:
    """(levels, …) as (receivers, 2, …)."""
    return np.asarray(parts(by_level)[survey.level_of])


def first_guess(survey: Survey, values: Floats) -> Floats:
    level = 2 * float(np.nanmedian(values[:, 0]))
    top_m = pinned_m(survey)
    numbers = np.array([level, np.log(top_m), 0.0] if top_m else [level])
    return np.append(level, layer_prior(survey, numbers)[0, 1:])


def choose_layers(
    reading: WhitenedReading, covariance: DataCovariance, residual: Floats, numbers: Floats, most: int
) -> tuple[float, Floats]:
    """The likeliest layers with up to `most` interfaces, after their log odds.

    `residual` is what is left with those `numbers`.
    """
    survey, nodes = reading.survey, len(reading.survey.node_hz)
    size = 2 * nodes * len(survey.levels)
    unit = np.eye(size).reshape(-1, 2, nodes, size)
    design = reading.of_nodes(at_receivers(survey, unit[:, 0] + 1j * unit[:, 1]))
    solved = covariance.solve(design)
    power, directions = np.linalg.eigh(design.T @ solved)
    seen = power > 1e-12 * power[-1]
    root = directions[:, seen] * np.sqrt(power[seen])

    def whitened(candidates: Floats) -> Floats:
        values = np.moveaxis(parts(curves(survey, candidates, survey.node_hz)), (0, 1), (-3, -2))
        return np.asarray(values.reshape(*candidates.shape[:-1], size) @ root)

    gap = residual @ solved @ root / power[seen]
    target = whitened(numbers) + gap

    def fitted(starts: Floats) -> tuple[float, Floats]:
        """Levenberg and Marquardt from every start at once, and Laplace's evidence for the best."""
        mean, deviation, _, lowest, highest = layer_prior(survey, starts[0])
        nudges = STEP * np.eye(len(mean) + 1, len(mean), -1)
        best, cost, damping = starts.copy(), np.full(len(starts), np.inf), np.full(len(starts), 30.0)
        trial, hessian, gradient = starts, np.zeros((*starts.shape, len(mean))), np.zeros(starts.shape)
        for _ in range(ITERATIONS):
            predicted = whitened(trial[:, None] + nudges)
            misfit, jacobian = target - predicted[:, 0], (predicted[:, 1:] - predicted[:, :1]) / STEP
            trial_cost = np.square(misfit).sum(1) + np.square((trial - mean) / deviation).sum(1)
            better, fall = trial_cost < cost, cost - trial_cost
            best[better], cost[better] = trial[better], trial_cost[better]
            hessian[better] = (jacobian @ jacobian.mT + np.diag(deviation**-2))[better]
            gradient[better] = ((jacobian @ misfit[..., None])[..., 0] - (trial - mean) / deviation**2)[
                better
            ]
            if (np.abs(fall) < SETTLED + 0.02 * (cost - cost.min())).all():
                break
            damping *= np.where(better, 0.3, 10.0)
            step = np.linalg.solve(hessian + damping[:, None, None] * np.eye(len(mean)), gradient[..., None])
            trial = np.clip(best + step[..., 0] / np.abs(step).max(axis=1).clip(1), lowest, highest)
        evidence = -0.5 * (cost + np.linalg.slogdet(hessian * np.outer(deviation, deviation))[1])
        return float(evidence.max()) + len(mean) // 2 * priors.INTERFACE_LOG_ODDS, best[evidence.argmax()]

    chosen = simpler = fitted(first_guess(survey, reading.values)[None])
    guesses = np.column_stack([np.log(survey.levels[0][0] + FIRST_GUESSES_M), 0 * FIRST_GUESSES_M + 0.1])
    while len(simpler[1]) // 2 < most and simpler is chosen:
        starts = np.hstack([np.tile(simpler[1], (len(guesses), 1)), guesses])
        simpler = fitted(np.vstack([starts, numbers]) if len(numbers) == starts.shape[1] else starts)
        chosen = max(chosen, simpler, key=lambda found: found[0])
    return chosen[0] + covariance.log_density(residual) + float(gap @ gap) / 2, chosen[1]
