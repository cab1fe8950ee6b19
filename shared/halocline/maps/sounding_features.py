"""An EM snapshot as points for a self-organising map, and the map's units as virtual sensors."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from halocline.arrays import Floats
from halocline.em.snapshot import Snapshot

# The skin depth is √(ρ / πfμ₀): this many metres at 1 Ωm and 1 Hz.
_SKIN_DEPTH_M = 1 / math.sqrt(4e-7 * math.pi**2)
_SEAWATER_OHM_M = 0.25
# Noise is held to this share of a feature's scale: under half the spacing of a 10 × 10 map's units.
_NOISE_SHARE = 0.1
# A change of 1% in resistivity, or its equal in phase, is the least that is ever drawn at full scale.
_LEAST_LOG_SCALE = 0.01
_DEGREES_PER_LOG_RESISTIVITY = math.degrees(0.5)
# The median of |a − 2b + c| for independent Gaussian values of unit spread.
_MEDIAN_SECOND_DIFFERENCE = 0.6745 * math.sqrt(6)


def skin_depth_m(snapshot: Snapshot) -> Floats:
    """(receivers, frequencies). A missing resistivity is taken as the median, or else as seawater's."""
    resistivity = snapshot.apparent_resistivity_ohm_m
    known = resistivity > 0
    if not known.all():
        resistivity = np.where(
            known, resistivity, np.median(resistivity[known]) if known.any() else _SEAWATER_OHM_M
        )
    depth_m: Floats = _SKIN_DEPTH_M * np.sqrt(resistivity / snapshot.frequency_hz)
    return depth_m


def sensed_depth_m(snapshot: Snapshot) -> Floats:
    """Below the sea surface: one skin depth under each receiver."""
    return np.asarray(skin_depth_m(snapshot) + snapshot.receiver_depth_m[:, None].clip(0))


@dataclass(frozen=True)
class SoundingFeatures:
    """Position, ln skin depth, ln apparent resistivity and phase, each centred and scaled by its spread.

    The scale of the two readings never falls to their noise, so an empty sea gives a flat sheet.
    """

    points: Floats
    """(cells, 4), one for each cell that holds a reading; NaN where half of it is missing."""
    middle: Floats
    """NaN for a feature that no cell has; its column of `points` is zero."""
    scale: Floats

    @classmethod
    def of(cls, snapshot: Snapshot) -> Self:
        resistivity = snapshot.apparent_resistivity_ohm_m
        tables = np.empty((4, *resistivity.shape))
        tables[0] = snapshot.receiver_x_m[:, None]
        tables[1] = np.log(sensed_depth_m(snapshot))
        tables[2] = np.log(np.where(resistivity > 0, resistivity, np.nan))
        tables[3] = snapshot.phase_deg
        tables[np.isinf(tables)] = np.nan
        cells = tables.reshape(4, -1).compress(~np.isnan(tables[2:]).all(axis=0).ravel(), axis=1)
        least = [0.0, _LEAST_LOG_SCALE, _LEAST_LOG_SCALE, _LEAST_LOG_SCALE * _DEGREES_PER_LOG_RESISTIVITY]
        noise = [0.0, 0.0, _noise(tables[2]), _noise(tables[3])]
        middle, scale = np.full(4, np.nan), np.ones(4)
        for feature, values in enumerate(cells):
            known = values[~np.isnan(values)]
            if len(known):
                middle[feature] = known.mean()
                scale[feature] = math.hypot(known.std(), least[feature], noise[feature] / _NOISE_SHARE) or 1.0
        points = (cells.T - middle) / scale
        points[:, np.isnan(middle)] = 0.0
        return cls(points, middle, scale)

    def physical(self, weights: Floats) -> Floats:
        """(…, 4) scaled features as x_m, depth_m, apparent_resistivity_ohm_m and phase_deg."""
        units: Floats = weights * self.scale + self.middle
        units[..., 1:3] = np.exp(units[..., 1:3])
        return units


def _noise(table: Floats) -> float:
    """A sounding curve is smooth in frequency, so its second differences are noise."""
    bends = np.abs(np.diff(table, 2, axis=1))
    bends = bends[~np.isnan(bends)]
    return float(np.median(bends)) / _MEDIAN_SECOND_DIFFERENCE if len(bends) else 0.0
