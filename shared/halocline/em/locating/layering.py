"""Where a further layer would help most, judged from the curve that the receivers share."""

from collections.abc import Iterator

import numpy as np

from halocline.arrays import Floats
from halocline.em.layered import skin_depth_m
from halocline.em.locating.belief import Belief
from halocline.em.locating.fitting import Fit, fit_reading
from halocline.em.locating.reading import Reading, parts
from halocline.em.locating.water import Water, gamma_squared
from halocline.em.scene import Layer

SPLIT_STEPS = 60  # layers trade thickness against resistivity along curved valleys


def surface_level(values: Floats) -> float:
    """½ ln ρₐ at the highest frequencies that were read, where only the top of the water counts."""
    levels = values[:, 0].T[np.isfinite(values[:, 0].T)]
    return float(np.median(levels[-max(len(values), len(levels) // 20) :]))


def first_layer(fit: Fit) -> tuple[Water, float]:
    """The best of a grid, for the mean curve that the bodies leave; and the fall in χ² that it promises."""
    reading, frequency_hz = fit.reading, fit.reading.grid.frequency_hz
    weight = (reading.weight**2).sum(axis=0)
    curve = (reading.weight**2 * np.nan_to_num(_without_bodies(fit))).sum(axis=0) / weight.clip(1e-30)
    resistivity = float(np.exp(2 * surface_level(reading.values)))
    skin_m = skin_depth_m(resistivity, frequency_hz[[-1, 0]])
    depths_m = np.geomspace(max(3.0, skin_m[0] / 2), max(6.0, 4 * skin_m[1]), 60)
    ratios = np.array([1, 0.03, 0.2, 0.5, 0.8, 0.95, 0.99, 1.01, 1.05, 1.2, 1.5, 2, 3, 5, 10, 30, 100, 1000])
    decay = np.exp(-2 * depths_m[:, None] * np.sqrt(gamma_squared(resistivity, frequency_hz)))
    misses = []
    for ratio in ratios:
        echo = (1 - np.sqrt(ratio)) / (1 + np.sqrt(ratio)) * decay
        miss = curve - parts(np.log((1 - echo) / (1 + echo)))
        miss[:, 0] -= (miss[:, 0] @ weight[0] / weight[0].sum())[:, None]
        misses.append((miss**2 * weight).sum(axis=(1, 2)))
    row, column = np.unravel_index(np.argmin(misses[1:]), (len(ratios) - 1, len(depths_m)))
    layer = Layer(float(depths_m[column]), float(resistivity * ratios[row + 1]))
    return Water(resistivity, (layer,)), misses[0][0] - misses[row + 1][column]


def further_layer(fit: Fit) -> Water:
    """The best that splitting one of the fit's layers leads to, with its bodies held as they are."""
    reading, blank = fit.reading, Belief.blank(fit.prior.receivers)
    empty = Reading(reading.grid, _without_bodies(fit), reading.noise, reading.phase_errors)
    starts = (blank.with_water(water, blank.mean) for water in _splits(fit.prediction.water))
    fits = (fit_reading(empty, *start, SPLIT_STEPS) for start in starts)
    return min(fits, key=lambda each: each.cost).prediction.water


def _splits(water: Water) -> Iterator[Water]:
    tops_m = np.array([0.0, *(layer.top_m for layer in water.layers), 2.5 * water.layers[-1].top_m])
    for level, depth_m in enumerate((0.6 * tops_m[:-1] + 0.4 * tops_m[1:]).tolist()):
        layer = Layer(depth_m, water.resistivity_at(depth_m))
        yield water._replace(layers=(*water.layers[:level], layer, *water.layers[level:]))


def _without_bodies(fit: Fit) -> Floats:
    return fit.reading.values - fit.prediction.values + fit.prediction.background
