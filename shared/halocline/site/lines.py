"""Whether two sensors hear the same lines at the same moment, and by how much Doppler moves them apart."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from halocline.arrays import Floats, Mask

LINES = 10
NO_LINE = (-99.0, math.inf)
TONAL_SD_HZ, RHYTHM_SD_HZ = 0.1, 0.025
WANDER = 3e-4  # of the frequency: two sensors average a wandering line differently
DOPPLER = 0.005  # one deviation between two sensors: 7.5 m/s
DOPPLER_SD = 2e-4  # of a measured shift, 0.3 m/s: paths and averaging differ, however sharp the lines
HEARD_BY_BOTH = 0.6
LINES_SPAN = 3.0  # in ln f: a stranger's lines lie anywhere in about four octaves
FURTHER_LINES = 0.5  # the weight of each line after the first, since harmonics are not independent
ALIKE = 2.0  # the evidence on which two contacts count as having the same lines
LEAST, MOST = -4.0, 9.0  # sister ships sound alike, and one ship can sound unlike from two sides
LOWEST_TONAL_HZ = 60.0  # below it, too many lines are in a simple ratio by chance

_NO_LINES = np.array(NO_LINE)[:, None]
_RATIOS = np.log(sorted({high / low for high in range(2, 7) for low in range(1, high)}))


class Agreement(NamedTuple):
    evidence: Floats
    """ln of the likelihood ratio of one vessel to two; 0 where either has no line."""
    shift: Floats
    """ln of the ratio of the second's frequencies to the first's."""
    shift_sd: Floats
    """Infinite where no line agrees."""
    shared: Mask
    """(pairs, LINES): which of the first's lines the second has too."""


def line_table(tonals_hz: Sequence[float], rhythms_hz: Sequence[float] = ()) -> Floats:
    """(2, LINES): ln f and its deviation, which is infinite in the unused places at its end."""
    lines = [(hz, RHYTHM_SD_HZ) for hz in rhythms_hz if hz > 0] + [
        (hz, TONAL_SD_HZ) for hz in tonals_hz if hz > 0
    ]
    rows = [(math.log(hz), math.hypot(sd_hz / hz, WANDER)) for hz, sd_hz in lines[:LINES]]
    return np.array(rows + [NO_LINE] * (LINES - len(rows))).T


def only(tables: Floats, kept: Mask) -> Floats:
    """Line tables without the lines that are not `kept`."""
    return np.where(kept[..., None, :], tables, _NO_LINES)


def used_width(tables: Floats) -> int:
    """How many places hold all the lines of these tables; at least one."""
    return 1 + int(max(np.flatnonzero(np.isfinite(tables[:, 1]).any(axis=0)), default=0))


def are_harmonics(log_hz: Floats) -> Mask:
    """(..., n, n): which two of one sensor's lines are low harmonics of one fundamental.

    >>> are_harmonics(np.log([120.0, 300.0, 341.0]))[0].tolist()
    [False, True, False]
    """
    apart = np.abs(log_hz[..., None] - log_hz[..., None, :])
    sd = TONAL_SD_HZ * np.exp(-log_hz.clip(min=0))
    reach = 2 * np.hypot(sd[..., None], sd[..., None, :])
    both = (log_hz[..., None] > math.log(LOWEST_TONAL_HZ)) & (
        log_hz[..., None, :] > math.log(LOWEST_TONAL_HZ)
    )
    return np.asarray(
        both & (np.searchsorted(_RATIOS, apart - reach) < np.searchsorted(_RATIOS, apart + reach))
    )


def may_be_still(shift: Floats, shift_sd: Floats) -> Mask:
    """The lines are the same on both arrays. So is hum or a pump ashore, which says nothing of a vessel."""
    return np.asarray(shift**2 < 2.5**2 * (shift_sd**2 + DOPPLER_SD**2))


def are_other_propellers(first_hz: Floats, second_hz: Floats) -> Mask:
    """The last axis is the shaft and blade rate, or NaN. One array may find a multiple of the other's rate.

    >>> are_other_propellers(np.array([5.0, 20]), np.array([[10.0, 40], [6.67, 20], [6.2, 31], [np.nan] * 2]))
    array([False, False,  True, False])
    """
    ratio = np.maximum(first_hz, second_hz) / np.minimum(first_hz, second_hz)
    return np.asarray((np.abs(ratio / ratio.round() - 1) > 2 * DOPPLER).all(axis=-1))


def agreement(first: Floats, second: Floats) -> Agreement:
    """For pairs of line tables, each (pairs, 2, LINES).

    One line sets the Doppler shift, and each other line then agrees with that shift or is missing.

    >>> ferry, nearing, boat = line_table([120, 240]), line_table([120.4, 240.8]), line_table([131, 262])
    >>> agreement(np.array([ferry, ferry]), np.array([nearing, boat])).evidence.round().tolist()
    [7.0, -2.0]
    """
    used, counts = np.isfinite(first[:, 1]), np.isfinite(second[:, 1]).sum(axis=1)
    fewer, shared = np.minimum(used.sum(axis=1), counts), np.zeros_like(used)
    evidence = math.log(1 - HEARD_BY_BOTH) * np.minimum(fewer, 1 + (fewer - 1) * 0.8)
    shift, shift_sd = np.zeros(len(first)), np.full(len(first), np.inf)
    width = used_width(first)
    used, all_gaps = used[:, :width], second[:, 0, None, : used_width(second)] - first[:, 0, :width, None]
    gaps = np.take_along_axis(all_gaps, np.abs(all_gaps).argmin(axis=2)[..., None], axis=2)[..., 0]
    gaps[~used] = 99.0
    variance = 2 * np.where(used, first[:, 1, :width], 1.0) ** 2
    odds = HEARD_BY_BOTH / (1 - HEARD_BY_BOTH) * LINES_SPAN / np.maximum(counts, 2)[:, None]
    leading = np.log(odds) + log_normal(gaps, variance + DOPPLER**2)
    # Lines that merely keep their ratios, as any two harmonic series do, must not outweigh a wrong pitch.
    leading[leading < -2] = -np.inf
    if (near := np.flatnonzero(np.isfinite(leading).any(axis=1))).size:
        gaps, variance, rows = gaps[near], variance[near], np.arange(len(near))
        apart = log_normal(gaps[:, None, :] - gaps[:, :, None], variance[:, None, :] + variance[:, :, None])
        further = np.log1p(odds[near, :, None] * np.exp(apart.clip(min=-30)))
        further *= used[near, None, :] & ~np.eye(width, dtype=bool)
        support = leading[near] + FURTHER_LINES * further.sum(axis=2)
        best = support.argmax(axis=1)
        evidence[near] += np.logaddexp(0, support[rows, best])
        shared[near, :width] = (further[rows, best] > 1) | (np.arange(width) == best[:, None])
        weights = shared[near, :width] / variance
        shift[near] = np.vecdot(weights, gaps) / weights.sum(axis=1)
        shift_sd[near] = np.where(evidence[near] > 0, weights.sum(axis=1) ** -0.5, np.inf)
    return Agreement(evidence.clip(LEAST, MOST), shift, shift_sd, shared)


def log_normal(error: Floats, variance: Floats) -> Floats:
    return np.asarray(-0.5 * (error**2 / variance + np.log(math.tau * variance)))


def log_normal_2d(error: Floats, covariance: Floats) -> Floats:
    east, north, both = covariance[..., 0, 0], covariance[..., 1, 1], covariance[..., 0, 1]
    determinant = np.maximum(east * north - both**2, 1e-12 * east * north)
    x, y = error[..., 0], error[..., 1]
    distance2 = (north * x**2 - 2 * both * x * y + east * y**2) / determinant
    return np.asarray(-0.5 * (np.abs(distance2) + np.log(determinant)) - math.log(math.tau))
