"""Whether two sensors hear the same lines at the same moment, and by how much Doppler moves them apart."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from halocline.arrays import Floats, Mask

LINES = 10
TONAL_SD_HZ, RHYTHM_SD_HZ = 0.15, 0.05
WANDER = 4e-4  # of the frequency: two sensors average a wandering line differently
DOPPLER = 0.005  # one deviation between two sensors: 7.5 m/s
HEARD_BY_BOTH = 0.6
FURTHER_LINES = 0.5  # the weight of each line after the first, since harmonics are not independent
LEAST, MOST = -4.0, 9.0  # sister ships sound alike, and one ship can sound unlike from two sides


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
    """(2, LINES): ln f and its deviation, which is infinite in the unused places."""
    lines = [(hz, RHYTHM_SD_HZ) for hz in rhythms_hz if hz > 0] + [
        (hz, TONAL_SD_HZ) for hz in tonals_hz if hz > 0
    ]
    rows = [(math.log(hz), math.hypot(sd_hz / hz, WANDER)) for hz, sd_hz in lines[:LINES]]
    return np.array(rows + [(-99.0, math.inf)] * (LINES - len(rows))).T


def agreement(first: Floats, second: Floats) -> Agreement:
    """For pairs of line tables, each (pairs, 2, LINES).

    One line sets the Doppler shift, and each other line then agrees with that shift or is missing.

    >>> ferry, nearing, boat = line_table([120, 240]), line_table([120.4, 240.8]), line_table([131, 262])
    >>> agreement(np.array([ferry, ferry]), np.array([nearing, boat])).evidence.round().tolist()
    [6.0, -2.0]
    """
    used, counts = np.isfinite(first[:, 1]), np.isfinite(second[:, 1]).sum(axis=1)
    pairs = np.arange(len(first))
    all_gaps = second[:, 0, None, :] - first[:, 0, :, None]
    nearest = np.abs(all_gaps).argmin(axis=2)
    gaps = np.where(used, second[pairs[:, None], 0, nearest] - first[:, 0], 99.0)
    variance = 2 * np.where(used, first[:, 1], 1.0) ** 2
    density = np.maximum(counts, 2)[:, None] / 3.0  # lines in each unit of ln f
    odds = HEARD_BY_BOTH / (1 - HEARD_BY_BOTH) / density
    leading = np.log(odds) + log_normal(gaps, variance + DOPPLER**2)
    apart = gaps[:, None, :] - gaps[:, :, None]
    further = np.log1p(
        odds[..., None] * np.exp(log_normal(apart, variance[:, None, :] + variance[:, :, None]))
    )
    further *= used[:, None, :] & ~np.eye(LINES, dtype=bool)
    fewer = np.minimum(used.sum(axis=1), counts)
    missing = math.log(1 - HEARD_BY_BOTH) * np.minimum(fewer, 1 + (fewer - 1) * 0.8)
    # Lines that merely keep their ratios, as any two harmonic series do, must not outweigh a wrong pitch.
    support = np.where(leading > -2, leading + FURTHER_LINES * further.sum(axis=2), -np.inf)
    best = support.argmax(axis=1)
    evidence = np.logaddexp(0, support[pairs, best]) + missing
    shared = (further[pairs, best] > 1) | (np.arange(LINES) == best[:, None])
    shared &= (evidence > 0)[:, None] & used
    weights = shared / variance
    total = weights.sum(axis=1)
    with np.errstate(divide="ignore"):
        shift_sd = total**-0.5
    shift = (weights * gaps).sum(axis=1) / np.maximum(total, 1e-9)
    return Agreement(np.where(fewer > 0, evidence.clip(LEAST, MOST), 0.0), shift, shift_sd, shared)


def log_normal(error: Floats, variance: Floats) -> Floats:
    return np.asarray(-0.5 * (error**2 / variance + np.log(math.tau * variance)))
