"""Where a further body would help most: a matched filter of line dipoles over the whole cross-section."""

from typing import NamedTuple

import numpy as np

from halocline.arrays import Floats
from halocline.em.layered import skin_depth_m
from halocline.em.locating.effort import spend
from halocline.em.locating.fitting import Fit
from halocline.em.locating.reading import Grid, parts
from halocline.em.locating.water import Water, Waves, numbers_of, tapered, water_of, wavenumbers

SHALLOWEST_M, DEEPEST_M = 4.0, 1000.0
DEPTH_RATIO = 1.3  # with the step in x, a body between dipoles keeps about 90% of its evidence
STEP_DEPTHS = 0.35
REACH_DEPTHS = 5.0  # farther to the side, a dipole's field is under 4% of its peak
TILE = 48  # dipoles that share one stretch of receivers, which keeps the cost linear in the line's length
SAME_SEA = 0.05  # a change in ln resistivity that the match survives
SAME_LAYER = (0.03, 0.3)  # and in ln thickness and ln rise
KEPT_WATERS = 3
TILE_EFFORT = 0.2  # to make one


class Match(NamedTuple):
    evidence: float
    """The fall in χ² that it promises."""
    x_m: float
    depth_m: float
    strength_m2: float
    """Its polarisability: above zero if resistive."""


class _Tile(NamedTuple):
    depth_m: float
    x_m: Floats
    receivers: slice
    anomalies: Floats
    """(receivers, 2, nodes, dipoles), for a polarisability of 1 m²."""


class Dictionary:
    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._kept: dict[tuple[float, ...], list[_Tile]] = {}

    def best_matches(self, fit: Fit) -> list[Match]:
        """The best resistor and the best conductor, better first, with all else in the fit free to adjust."""
        reading, afresh, seen = fit.reading, fit.afresh, fit.prior.seen_slots()
        known = np.concatenate([afresh.residual[..., None], fit.slopes], axis=-1)
        best = {1: Match(0.0, 0.0, SHALLOWEST_M, 1.0), -1: Match(0.0, 0.0, SHALLOWEST_M, -1.0)}
        for depth_m, x_m, rows, anomalies in self._tiles(fit.prediction.water):
            dipoles = reading.from_nodes[rows] @ anomalies
            flat = dipoles.reshape(-1, len(x_m))
            products = known[rows].reshape(len(flat), -1).T @ flat
            overlap = np.vstack([(reading.offset[rows, :1] @ dipoles[:, 0])[:, 0], products[1:]])
            slots = np.concatenate([np.arange(rows.start, rows.stop), seen])
            absorbed = (afresh.covariance[slots][:, slots] @ overlap * overlap).sum(axis=0)
            energy = np.einsum("ij,ij->j", flat, flat)
            energy = np.maximum(energy - absorbed, 1e-4 * energy + 1e-12)
            deviations = products[0] / np.sqrt(energy)
            for sign, index in ((1, deviations.argmax()), (-1, deviations.argmin())):
                if sign * deviations[index] > np.sqrt(best[sign].evidence):
                    strength_m2 = products[0, index] / energy[index]
                    best[sign] = Match(deviations[index] ** 2, x_m[index], depth_m, strength_m2)
        return sorted(best.values(), reverse=True)

    def _tiles(self, water: Water) -> list[_Tile]:
        numbers = numbers_of(water)
        steps = np.array([SAME_SEA, *SAME_LAYER * len(water.layers)])
        key = tuple(np.round(numbers / steps) * steps)
        tiles = self._kept.pop(key, None) or _tiles(self._grid, water_of(np.array(key)))
        self._kept = {**dict(list(self._kept.items())[1 - KEPT_WATERS :]), key: tiles}
        return tiles


def _tiles(grid: Grid, water: Water) -> list[_Tile]:
    line_m = grid.receiver_x_m
    seen_m = float(skin_depth_m(water.resistivity_ohm_m, grid.node_hz[0]))
    deepest_m = min(max(seen_m, 2 * SHALLOWEST_M), 0.92 * water.floor_m, DEEPEST_M)
    levels = max(1, 1 + round(np.log(deepest_m / SHALLOWEST_M) / np.log(DEPTH_RATIO)))
    tiles = []
    for depth_m in np.geomspace(deepest_m, SHALLOWEST_M, levels).tolist():
        step_m, reach_m = STEP_DEPTHS * depth_m, REACH_DEPTHS * depth_m
        k, dk = wavenumbers(depth_m, depth_m, reach_m + TILE * step_m)
        waves = Waves(water, water.level(depth_m), grid.node_hz, k)
        echo = waves.bottom_reflection * np.exp(-2 * waves.u * min(waves.bottom_m - depth_m, DEEPEST_M))
        slope = waves.u * np.exp(-waves.u * (depth_m - waves.top_m)) * (1 - echo) * waves.amplitude
        source = parts(slope * slope[:, :1] * dk / waves.impedance[:, None]).transpose(1, 0, 2)
        # Dipoles stand up to one and a half depths from some receiver.
        steps = np.unique(np.round((line_m - line_m[0]) / step_m)[:, None] + np.arange(-4, 5))
        borders = np.flatnonzero(np.diff((steps - steps[0]) // TILE)) + 1
        for x_m in np.split(line_m[0] + step_m * steps, borders):
            spend(TILE_EFFORT)
            rows = slice(*np.searchsorted(line_m, [x_m[0] - reach_m, x_m[-1] + reach_m]).tolist())
            cosine = tapered(np.cos, line_m[rows, None] - x_m, k)
            tiles.append(_Tile(depth_m, x_m, rows, source @ cosine.mT[:, None]))
    return tiles
