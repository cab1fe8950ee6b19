"""The noise of a snapshot, from how rough it is in frequency: whatever lies under the sea is smooth."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from halocline.arrays import Floats, Integers, Mask

LEAST_NOISE = 2e-4  # the forward models agree to about this, so cleaner data is no more telling
MODEL_ERROR = 5e-4  # of an anomaly's norm: the fast model's error, which the noise must be able to hide
ALONE = 2.0  # times the next one's anomaly: what one receiver has beyond this may be its own fault
SPIKE = 6.0  # deviations; Gaussian noise gets there once in 500 million cells
DENSE = 30  # frequencies; with fewer, signals are rough too
NEIGHBOURS = 7  # along frequency, for a running median that three spikes cannot move
WINDOW_DEVIATIONS = 0.56  # the median spread of so few Gaussian values about their own median
UNEVEN = 4.5  # deviations by which some group must stand out before each group gets its own level
BANDS = 6
MEDIAN_DEVIATIONS = 0.6745  # the median size of Gaussian noise
SHARED = 1.6  # times what chance gives: the roughness of the receivers' mean, if they share their noise
DECIMALS = range(1, 5)  # rounding to more is below the least noise
EFFICIENCY = (1.0, 0.67, 0.51, 0.43, 0.38)  # degrees of freedom in each overlapping difference, by its order
TESTED_AT = 36.0  # the χ² at which bodies are claimed, where an uncertain noise level must not make it easier


class NoiseEstimate(NamedTuple):
    deviation: Floats
    """For each value, erring high by the estimate's own uncertainty. Infinite at a spike."""
    level: float
    """The typical deviation, as measured."""


def measure_noise(residual: Floats, frequency_hz: Floats) -> NoiseEstimate:
    """From (receivers, 2, frequencies) less any model: with dense frequencies, even none."""
    dense = len(frequency_hz) >= DENSE
    strays = _strays(residual)
    residual = np.where(strays, np.nan, residual)
    signed, present, worth = _roughness(residual if dense else _unshared(residual), frequency_hz)
    roughness = np.abs(signed)
    # Rounding leaves noise-free data rough in some places and smooth in others, which means nothing.
    audible = np.maximum(roughness, LEAST_NOISE / 4)
    scale = np.full(residual.shape, np.median(audible[present]) / MEDIAN_DEVIATIONS)
    receiver, part, column = np.meshgrid(*map(np.arange, residual.shape), indexing="ij")
    band = column * min(BANDS, len(frequency_hz)) // len(frequency_hz)
    for group in (part, 2 * receiver + part, band):
        scale *= _unevenness((audible / scale)[present], group[present], group.max() + 1, worth)[group]
    calm = present & (roughness < SPIKE * np.maximum(scale, LEAST_NOISE)) if dense else present
    scale *= max(np.sqrt(np.mean((roughness / scale)[calm] ** 2)), 1e-6)
    level = float(np.median(scale[present]))
    freedom = max(worth * calm.sum() - (0 if dense else 6), 6.0)
    # Student's t has that tail where a Gaussian has TESTED_AT.
    scale *= np.sqrt(np.expm1(TESTED_AT / freedom) * freedom / TESTED_AT * (1 + 1 / np.sqrt(freedom)))
    if dense:
        scale *= _sharing(signed * calm / np.maximum(scale, LEAST_NOISE))
    scale[strays | (present & ~calm)] = np.inf
    return NoiseEstimate(scale, level)


def noise_of(residual: Floats, frequency_hz: Floats, declared: Floats, steps: Floats) -> NoiseEstimate:
    """No less than is declared, which is NaN where nothing is. Declared errors shape what is measured."""
    known = np.isfinite(declared)
    shape = np.where(known, declared / np.median(declared[known]), 1.0) if known.any() else np.ones(1)
    # Only what is the same at all receivers may be taken out before the cells are weighted.
    smooth = np.nan_to_num(_median(residual - _median(residual, -1), 0)) * (np.ptp(shape) > 1)
    centred = residual - smooth
    measured = measure_noise((centred - _median(centred, -1)) / shape, frequency_hz)
    deviation = np.fmax(measured.deviation * shape, declared)
    # Where noise is too weak to scramble them, rounding errors run alike over many cells and add up.
    deviation = np.where(deviation < steps / 2, steps, deviation)
    return NoiseEstimate(
        deviation, max(measured.level, float(np.median(declared[known])) if known.any() else 0)
    )


def rounding_steps(values: Floats) -> Floats:
    """For each of `Survey.values`'s values, the step of a table saved with few decimals; else zero."""
    resistivity_ohm_m, phase_deg = np.exp(2 * values[:, 0]), np.degrees(values[:, 1])
    steps = np.empty(values.shape)
    steps[:, 0] = _decimal_step(resistivity_ohm_m) / (2 * resistivity_ohm_m)
    steps[:, 1] = np.radians(_decimal_step(phase_deg))
    return np.nan_to_num(steps)


def floored(deviation: Floats, values: Floats) -> Floats:
    """No less than the model's own error, which grows with how much the receivers differ."""
    present = np.isfinite(values) & np.isfinite(deviation)
    lateral = np.where(present, values, np.nan)
    lateral = np.nan_to_num(lateral - _median(lateral - _median(lateral, -1), 0))
    lateral = (lateral - lateral.sum(-1, keepdims=True) / present.sum(-1, keepdims=True).clip(1)) * present
    # A receiver gone wild must not deafen the rest, so each counts as far as its noise lets it.
    typical = np.median(deviation[present])
    lateral *= np.minimum(1, max(typical, LEAST_NOISE) / np.maximum(deviation, LEAST_NOISE))
    norms = np.sort(np.linalg.norm(lateral, axis=(1, 2)))
    norms = norms.clip(max=ALONE * norms[-2:][0])
    return np.maximum(deviation, max(LEAST_NOISE, MODEL_ERROR * float(np.linalg.norm(norms))))


def _decimal_step(numbers: Floats) -> float:
    numbers = numbers[np.isfinite(numbers)]
    for decimals in DECIMALS if len(numbers) else ():
        if np.allclose(numbers, numbers.round(decimals), rtol=2e-7, atol=1e-5 / 10**decimals):
            return 10.0**-decimals if np.ptp(numbers) else 0.0  # a uniform sea shows no step
    return 0.0


def _sharing(roughness: Floats) -> Floats:
    """For each part, how much less than by chance noise averages out, as when one magnetic sensor serves all.

    `roughness` is signed, in deviations, and zero where there is none.
    """
    count = (roughness != 0).sum(axis=0)
    shared = np.abs(roughness.sum(axis=0)) / np.sqrt(count.clip(1))
    factors = np.median(shared, axis=-1, keepdims=True) / MEDIAN_DEVIATIONS
    return np.where(factors > SHARED, factors, 1.0)


def _strays(residual: Floats) -> Mask:
    """Values far from both the other receivers' and their own neighbours': Hampel's test.

    Differences alone miss a spike at either end of the list, two side by side, and any in a short list.
    """
    present = np.isfinite(residual)
    if residual.shape[-1] < 2 * NEIGHBOURS:
        return np.zeros_like(present)
    lateral = residual - _median(residual - _median(residual, -1), 0)
    packed = np.take_along_axis(lateral, np.argsort(~present, axis=-1, kind="stable"), -1)
    windows = sliding_window_view(packed, NEIGHBOURS, axis=-1)
    middles = _median(windows, -1)
    spreads = _median(np.abs(windows - middles), -1)
    last = np.maximum(present.sum(axis=-1, keepdims=True) - NEIGHBOURS, 0)
    own = np.clip(present.cumsum(axis=-1) - 1 - NEIGHBOURS // 2, 0, last)
    middle, spread = (np.take_along_axis(each[..., 0], own, -1) for each in (middles, spreads))
    usual = np.maximum(_median(spread, -1), _median(spread[present], 0)) / WINDOW_DEVIATIONS
    return np.asarray(np.abs(lateral - middle) > SPIKE * np.maximum(np.maximum(spread, usual), LEAST_NOISE))


def _median(values: Floats, axis: int) -> Floats:
    """Of those that are not NaN, keeping the axis. Several times quicker than `nanmedian`."""
    count, ordered = np.isfinite(values).sum(axis, keepdims=True), np.sort(values, axis)
    return np.take_along_axis(ordered, count // 2, axis)


def _unshared(residual: Floats) -> Floats:
    """Less the mean over the receivers, and so less any layers, with the noise at its former level."""
    count = np.isfinite(residual).sum(axis=0)
    mean = np.nansum(residual, axis=0) / count.clip(1)
    return np.asarray(np.where(count > 1, residual - mean, residual) * np.sqrt(count / (count - 1).clip(1)))


def _roughness(residual: Floats, frequency_hz: Floats) -> tuple[Floats, Mask, float]:
    """The divided difference over each value and its nearest neighbours, scaled to the noise's deviation.

    Also says where there is one, and how many degrees of freedom each is worth.
    """
    present = np.isfinite(residual)
    count = present.sum(axis=-1, keepdims=True)
    order = min(4, int(np.median(count[count > 0])) // 3)
    packed = np.argsort(~present, axis=-1, kind="stable")
    positions = np.log(frequency_hz)[packed[:1, :1] if present.all() else packed]
    positions = sliding_window_view(positions, order + 1, axis=-1)
    weights = 1 / (positions[..., None] - positions[..., None, :] + np.eye(order + 1)).prod(axis=-1)
    weights /= np.linalg.norm(weights, axis=-1, keepdims=True)
    windows = sliding_window_view(np.take_along_axis(residual, packed, -1), order + 1, axis=-1)
    differences = np.einsum("...i,...i->...", weights, windows)
    own = np.clip(present.cumsum(axis=-1) - 1 - order // 2, 0, np.maximum(count - order - 1, 0))
    present &= count > order
    worth = EFFICIENCY[order] * float((count - order).clip(0).sum() / present.sum())
    return np.where(present, np.take_along_axis(differences, own, -1), 0.0), present, worth


def _unevenness(roughness: Floats, group: Integers, groups: int, worth: float) -> Floats:
    """Each group's level over the usual one, or all ones if they differ no more than chance allows."""
    count = np.bincount(group, minlength=groups)
    ordered = np.append(roughness[np.lexsort((roughness, group))], 0.0)
    lower_third = ordered[np.cumsum(count) - count + count // 3] / 0.43  # a Gaussian's, in deviations
    calm = roughness <= SPIKE * lower_third[group] * (1 + 10 / count[group])
    mean = np.bincount(group, roughness * calm, groups).clip(1e-9) / np.bincount(group, calm, groups).clip(1)
    ratio = np.where(count > 0, mean / np.median(mean[count > 0]), 1.0)
    freedom = (0.85 * worth * count).clip(1)  # a mean of absolute values is that efficient
    deviations = (ratio ** (2 / 3) - 1) / np.sqrt(2 / (9 * freedom))  # Wilson and Hilferty
    if np.abs(deviations).max() < UNEVEN:
        return np.ones(groups)
    cautious = ratio * (1 + 1 / np.sqrt(2 * freedom) + 4 / freedom)
    return np.asarray(np.where(deviations < -UNEVEN / 2, cautious, np.maximum(cautious, 1)))
