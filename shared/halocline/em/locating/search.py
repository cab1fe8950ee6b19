"""How many bodies there are, and whether there is a seabed: add what pays for itself, remove what does not."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from halocline.arrays import Floats
from halocline.em.layered import skin_depth_m
from halocline.em.locating.belief import WATER, Belief
from halocline.em.locating.dictionary import Dictionary
from halocline.em.locating.fitting import Fit, fit_reading
from halocline.em.locating.reading import Reading, parts
from halocline.em.locating.scattering import Rectangle
from halocline.em.locating.water import Water, seabed_effect

# Prices are in χ².
BODY_PRICE = 36.0  # noise pays this about once in 100,000 snapshots, before the lateral test
WORTH_A_LOOK = 25.0  # the least that the dictionary promises for a body that then pays its price
KNOWN_BODY_PRICE = -4.0  # a tracked body stays unless the data speaks against it
SEABED_PRICE = 20.0
FAINT_SEABED = (
    0.1  # |ln ratio|; no sediment is this like seawater, but a deep body looks so, and it pays double
)
# A body must also give this share of the norm of the others' signal, or it may be their model's error.
GHOST_SHARE, CLOSE_GHOST_SHARE = 0.01, 0.04
OFF_THE_LINE_M, MOST_OFF_THE_LINE = 20.0, 20.0  # the distance that costs 1, and the most that any costs
MAX_BODIES = 8
HOPELESS = 0.8  # a further body that leaves this share of a gross misfit shows that bodies are not the cause


def price(fit: Fit) -> float:
    """What a scene's complexity costs. The scene with the least cost plus price is believed."""
    water, rectangles = fit.prediction.water, fit.prediction.rectangles
    total = 0.0
    if water.depth_m is not None:
        total += SEABED_PRICE * (2 if abs(np.log(water.seabed_ratio)) < FAINT_SEABED else 1)
    norms = np.sqrt((fit.anomalies**2).sum(axis=(0, 1, 2)))
    for track, own, norm in zip(fit.prior.tracks, rectangles, norms, strict=True):
        ghosts = [
            (CLOSE_GHOST_SHARE if _close(own, other) else GHOST_SHARE) * other_norm
            for other, other_norm in zip(rectangles, norms, strict=True)
            if other_norm > norm
        ]
        total += KNOWN_BODY_PRICE if track.confirmed else max(BODY_PRICE, float(np.square(ghosts).sum()))
    return total + sum(off_the_line_price(fit, body) for body in range(len(norms)))


def off_the_line_price(fit: Fit, body: int) -> float:
    """A deep body under the line looks much like one of the other contrast far beyond its end."""
    line_m, x_m = fit.reading.grid.receiver_x_m, fit.prediction.rectangles[body].x_m
    beyond_m = max(line_m[0] - x_m, x_m - line_m[-1], 0.0)
    return float(min((beyond_m / OFF_THE_LINE_M) ** 2, MOST_OFF_THE_LINE))


def score(fit: Fit) -> float:
    return fit.cost + price(fit)


def search(reading: Reading, dictionary: Dictionary, prior: Belief, start: Floats) -> Fit:
    """The best scene that single additions and removals lead to from `start`."""
    fit = _pruned(fit_reading(reading, prior, start))
    for _ in range(MAX_BODIES + 2):
        grown = min(_additions(fit, dictionary), key=score, default=fit)
        if score(grown) >= score(fit):
            break
        gross = grown.cost > 3 * reading.freedom.sum()
        hopeless = gross and grown.cost > HOPELESS * fit.cost and len(grown.prior.tracks) > 2
        fit = _pruned(grown)
        if hopeless:
            break
    return fit


def search_afresh(reading: Reading, dictionary: Dictionary) -> Fit:
    prior = Belief.blank(len(reading.values))
    start = prior.mean.copy()
    start[prior.receivers] = 2 * surface_level(reading.values)
    return search(reading, dictionary, prior, start)


def surface_level(values: Floats) -> float:
    """½ ln ρₐ at the highest frequencies that were read, where only the top of the water counts."""
    levels = values[:, 0].T[np.isfinite(values[:, 0].T)]
    return float(np.median(levels[-max(len(values), len(levels) // 20) :]))


def _additions(fit: Fit, dictionary: Dictionary) -> Iterator[Fit]:
    reading, prior, mean = fit.reading, fit.prior, fit.prediction.mean
    gained = 0.0
    if not prior.seabed:
        start = mean.copy()
        start[prior.receivers : prior.receivers + WATER], promised = _likeliest_seabed(fit)
        deepest_m = max((body.depth_m for body in fit.prediction.rectangles), default=0.0)
        if promised > SEABED_PRICE / 4 or deepest_m > 0.3 * np.exp(start[prior.receivers + 1]):
            with_seabed = fit_reading(reading, replace(prior, seabed=True), start)
            gained = fit.cost - with_seabed.cost
            yield with_seabed
    if len(prior.tracks) < MAX_BODIES and gained < 0.99 * fit.cost:
        for evidence, x_m, depth_m, strength_m2 in dictionary.best_matches(fit):
            if evidence > max(WORTH_A_LOOK, 0.5 * gained):
                wider = prior.with_unknown_body(1 if strength_m2 > 0 else -1, x_m, depth_m)
                start = np.append(mean, wider.mean[len(mean) :])
                start[len(mean) + 2] = np.log(min(abs(strength_m2), depth_m**2))
                with_body = fit_reading(reading, wider, start)
                if not _overlapping(with_body.prediction.rectangles):
                    gained = max(gained, fit.cost - with_body.cost)
                    yield with_body


def _pruned(fit: Fit) -> Fit:
    simplest = min(_removals(fit), key=score, default=fit)
    return _pruned(simplest) if score(simplest) < score(fit) else fit


def _removals(fit: Fit) -> Iterator[Fit]:
    """Those that a linear estimate does not rule out."""
    reading, prior, mean = fit.reading, fit.prior, fit.prediction.mean
    affordable = fit.cost + 2 * max(price(fit), BODY_PRICE)
    for body in range(len(prior.tracks)):
        if fit.leaving_out(body).solution.cost < affordable:
            yield fit_reading(reading, prior.without_body(body), np.delete(mean, prior.slots(body)))
    if prior.seabed:
        sea = Water(fit.prediction.water.resistivity_ohm_m).log_impedance(reading.grid.frequency_hz)
        slopes = fit.slopes.copy()
        slopes[..., 1:WATER] = 0
        residual = fit.residual + reading.whitened(fit.prediction.background - parts(sea))
        if replace(fit, residual=residual, slopes=slopes).solution.cost < affordable:
            yield fit_reading(reading, replace(prior, seabed=False), mean)


def _likeliest_seabed(fit: Fit) -> tuple[Floats, float]:
    """The water's three numbers, from a grid, for the mean curve that the bodies leave; and its fall in χ²."""
    reading, frequency_hz = fit.reading, fit.reading.grid.frequency_hz
    left = np.nan_to_num(reading.values - fit.prediction.values + fit.prediction.background)
    weight = (reading.weight**2).sum(axis=0)
    curve = (reading.weight**2 * left).sum(axis=0) / weight.clip(1e-30)
    resistivity = np.exp(2 * surface_level(reading.values))
    skin_m = skin_depth_m(resistivity, frequency_hz[[-1, 0]])
    depths_m = np.geomspace(max(3.0, skin_m[0] / 2), max(6.0, 4 * skin_m[1]), 60)
    ratios = np.array([1, 0.03, 0.2, 0.5, 0.8, 0.95, 0.99, 1.01, 1.05, 1.2, 1.5, 2, 3, 5, 10, 30, 100, 1000])
    decay = np.exp(-2 * depths_m[:, None] * np.sqrt(Water(resistivity).gamma_squared(frequency_hz)))
    misses = []
    for ratio in ratios:
        miss = curve - parts(seabed_effect(ratio, decay))
        miss[:, 0] -= (miss[:, 0] @ weight[0] / weight[0].sum())[:, None]
        misses.append((miss**2 * weight).sum(axis=(1, 2)))
    row, column = np.unravel_index(np.argmin(misses[1:]), (len(ratios) - 1, len(depths_m)))
    return np.log([resistivity, depths_m[column], ratios[row + 1]]), misses[0][0] - misses[row + 1][column]


def _close(body: Rectangle, other: Rectangle) -> bool:
    return bool(np.hypot(body.x_m - other.x_m, body.depth_m - other.depth_m) < other.depth_m)


def _overlapping(bodies: list[Rectangle]) -> bool:
    """Two that fill the same water are one body of another shape."""
    return any(
        abs(one.x_m - other.x_m) < 0.7 * (one.half_width_m + other.half_width_m)
        and abs(one.depth_m - other.depth_m) < 0.7 * (one.half_height_m + other.half_height_m)
        for index, one in enumerate(bodies)
        for other in bodies[:index]
    )
