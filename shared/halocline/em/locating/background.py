"""All in a scene that is neither flat nor a body: relief, fronts, uneven ground and the receivers' errors.

Each is a Gaussian process that enters ln Z linearly, through the layered sea's Born kernels. What steep
relief adds beyond first order looks like uneven ground about the seabed's depth, and is taken up by that.
"""

import math
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from halocline.arrays import Complexes, Floats, Mask
from halocline.em.forward.green import Propagator
from halocline.em.locating import priors
from halocline.em.locating.layers import curves, layered_model, seabed_m
from halocline.em.locating.reading import parts
from halocline.em.locating.survey import Survey

Levels = dict[str, int]
"""For each of `priors.VARIATIONS`, the index of its deviation."""

WATER_SLABS_M = np.append(0, np.geomspace(1.5, 200, 13))
WATER_CORRELATION, MIXED_M = 1.5, 30.0  # in ln depth; and the depth at which water varies half as much
# Slabs of uneven ground, in depths of the seabed, and how much each varies.
GROUND_SLABS = np.array([0.3, 0.5, 0.65, 0.8, 0.9, 1.0, 1.1, 1.3, 1.7, 2.5, 4.0, 8.0])
GROUND_SHARES = np.array([0.005, 0.03, 0.15, 0.4, 0.5, 0.5, 1.0, 1.0, 1.0, 1.0, 1.0])
MOST_WAVES, MOST_MODES = 150, 220  # bound the cost for long lines and large grids
NEGLIGIBLE = 0.3  # of the noise: a mode that is weaker in all the data together is left out
CHART_ERROR_M = 0.2
SAME_LAYERS = 0.03


class Modes(NamedTuple):
    """One variation at unit deviation, strongest mode first."""

    columns: Floats
    """(receivers, 2, nodes, modes)"""
    norms: Floats
    relief_m: Floats
    """(receivers, modes): how each deepens the seabed."""


class Background:
    def __init__(self, survey: Survey, layers: Floats, noise: float) -> None:
        """About those layers, and in enough detail for that noise at a node."""
        self.survey, self.layers, self.noise = survey, layers, noise
        self.model, self.seabed_m = layered_model(survey, layers), seabed_m(survey, layers)
        self._waves, self._widths = _wavevectors(survey)
        self._k, self._ring = np.unique(np.append(0, np.abs(self._waves)), return_inverse=True)
        self._propagators = [
            Propagator(self.model, survey.node_hz, self._k, te=te)
            for te in (False, True)[: 1 + survey.is_grid]
        ]
        self._modes: dict[str, Modes] = {}

    def is_about(self, layers: Floats) -> bool:
        """Whether its kernels serve for those layers too: the same seabed, and much the same ln Z."""
        seabeds = 1 / self.seabed_m, 1 / seabed_m(self.survey, layers)
        change = np.subtract(
            *(curves(self.survey, each, self.survey.node_hz) for each in (layers, self.layers))
        )
        return math.isclose(*seabeds, rel_tol=SAME_LAYERS) and bool(np.abs(change).max() < SAME_LAYERS)

    def modes(self, name: str, level: int) -> Modes:
        """At that level's deviation, without those that the noise hides."""
        deviation = priors.VARIATIONS[name].levels[level]
        if not deviation:
            return self._plain(np.empty((*self._shape, 0)))
        if name not in self._modes:
            self._modes[name] = self._unit_modes(name)
        columns, norms, relief_m = self._modes[name]
        count = int((deviation * norms > NEGLIGIBLE * self.noise).sum())
        return Modes(
            deviation * columns[..., :count], deviation * norms[:count], deviation * relief_m[:, :count]
        )

    def chosen(self, levels: Levels) -> tuple[Floats, Floats, Floats]:
        """All the modes at those levels: their columns, their relief and their lifetimes."""
        modes = {
            name: self.modes(name, levels[name])
            for name in priors.VARIATIONS
            if name in levels.keys() - {"shape"}
        }
        return (
            np.concatenate([each.columns for each in modes.values()], axis=-1),
            np.hstack([each.relief_m for each in modes.values()]),
            np.concatenate(
                [np.full(len(m.norms), priors.VARIATIONS[n].lifetime_s) for n, m in modes.items()]
            ),
        )

    @cached_property
    def any_layering(self) -> Floats:
        """Columns for any curve that the surface receivers share, and any that the submerged ones do."""
        afloat = self.survey.receivers_m[:, 2] == 0
        return np.concatenate([self.any_curve(rows) for rows in (afloat, ~afloat) if rows.any()], axis=-1)

    def unlayered(self, levels: Levels) -> Floats:
        """Columns for what the receivers may share that speaks neither for a layer nor for a body."""
        deviation = max(priors.LEAST_UNLAYERED, priors.STEEPEST_UNLAYERED * steepness(levels))
        return self.any_layering * (deviation / priors.ANY_CURVE)

    def any_curve(self, receivers: Mask) -> Floats:
        decades = np.log10(self.survey.node_hz)
        apart = np.abs(decades[:, None] - decades)
        root = np.linalg.cholesky((1 + apart) * np.exp(-apart) + 1e-4 * np.eye(len(apart)))  # Matérn's 3/2
        curve = np.kron(np.eye(2), priors.ANY_CURVE * root).reshape(2, len(root), -1)
        return np.asarray(receivers[:, None, None, None] * curve)

    @cached_property
    def charted(self) -> tuple[Floats, Floats]:
        """What the charted relief adds to ln Z at the nodes, and that relief."""
        known = np.isfinite(self.survey.chart_m) & (self.survey.floor_m is None)
        if not known.any():
            return np.zeros(self._shape), np.zeros(len(known))
        columns, relief_m, _ = self.chosen({"slope": -1, "ridges": -1})
        depths_m, design = self.survey.chart_m[known], relief_m[known]
        gram = design @ design.T + CHART_ERROR_M**2 * np.eye(len(design))
        weights = design.T @ np.linalg.solve(gram, depths_m - depths_m.mean())
        return columns @ weights, relief_m @ weights

    @property
    def _shape(self) -> tuple[int, int, int]:
        return len(self.survey.places_m), 2, len(self.survey.node_hz)

    def _plain(self, columns: Floats) -> Modes:
        return Modes(columns, np.ones(columns.shape[-1]), np.zeros((len(columns), columns.shape[-1])))

    def _unit_modes(self, name: str) -> Modes:
        if name in ("gain", "phase"):
            columns: Floats = np.zeros((*self._shape, self._shape[0]))
            columns[:, int(name == "phase")] = np.eye(len(columns))[:, None]
            return self._plain(columns)._replace(norms=np.full(len(columns), np.inf))
        if name == "stratification":
            columns = self.any_layering / priors.ANY_CURVE
            return self._plain(columns)._replace(norms=np.full(columns.shape[-1], np.inf))
        if name in ("water", "front"):
            return self._lateral(name, self._water, np.zeros(self._water.shape[-1]))
        if self.seabed_m == np.inf:
            return self._plain(np.empty((*self._shape, 0)))
        # A deeper seabed puts water where there was ground, and so adds the conductance of the difference.
        water, ground = (1 / self.model.resistivity_at(self.seabed_m * side) for side in (0.9999, 1.0))
        if name == "ground":
            edges_m = GROUND_SLABS * self.seabed_m
            conductance = np.diff(edges_m) * np.where(
                GROUND_SLABS[1:] > 1, ground * (GROUND_SLABS[1:] < 1.5), water
            )
            relief_m = (
                -GROUND_SHARES * conductance * (water - ground) / ((water - ground) ** 2 + (water / 10) ** 2)
            )
            return self._lateral(name, self._slabs(edges_m) * GROUND_SHARES, relief_m)
        sheet = self._slabs(self.seabed_m * np.array([0.9999, 1.0])) / (1e-4 * self.seabed_m)
        return self._lateral(name, sheet * (ground / water - 1), np.ones(1))

    @cached_property
    def _water(self) -> Complexes:
        edges_m = WATER_SLABS_M[0.9 * self.seabed_m > WATER_SLABS_M]
        edges_m = np.append(edges_m, min(self.seabed_m, 2 * WATER_SLABS_M[-1]))
        heights = np.log(edges_m[1:] + edges_m[:-1] + 10) / WATER_CORRELATION
        apart = np.abs(heights[:, None] - heights) * np.sqrt(3)
        return np.asarray(
            self._slabs(edges_m)
            / (1 + edges_m[:-1] / MIXED_M)
            @ np.linalg.cholesky((1 + apart) * np.exp(-apart))
        )

    def _slabs(self, edges_m: Floats) -> Complexes:
        """∂ ln Z/∂ ln ρ of each slab: (1 + waves, levels, nodes, slabs), the first for a flat one."""
        levels_m = [level_m for level_m, _ in self.survey.levels]
        cuts_m = np.unique([*edges_m, *self.model.tops_m, *levels_m])
        kernels = np.zeros((len(self._ring), len(levels_m), self._shape[2], len(edges_m) - 1), complex)
        along = np.cos(np.angle(np.append(0, self._waves)))[:, None] ** 2
        for top_m, bottom_m in pairwise(cuts_m[(cuts_m >= edges_m[0]) & (cuts_m <= edges_m[-1])].tolist()):
            slab = np.searchsorted(edges_m, top_m, "right") - 1
            for level, level_m in enumerate(levels_m):
                for mode, share in zip(self._propagators, (along, 1 - along), strict=False):
                    kernels[:, level, :, slab] += share * mode.slab(level_m, top_m, bottom_m).T[self._ring]
        return kernels

    def _lateral(self, name: str, kernels: Complexes, relief_m: Floats) -> Modes:
        """A sine and a cosine for each wave and each of its vertical modes. `relief_m` is for each slab."""
        shortest_m, longest_m = priors.WAVELENGTHS_M[name]
        k, levels = np.abs(self._waves), self.survey.level_of
        power = self._widths * np.exp(-k * shortest_m) / (1 + (k * longest_m) ** 2)
        amplitude = np.sqrt(power / power.sum())
        stacked = kernels[1:].reshape(len(k), -1, kernels.shape[-1])
        mixtures = np.linalg.eigh((stacked.conj().mT @ stacked).real)[1]
        angle = (self.survey.plan_m[:, None] * self._waves.conj()).real
        lateral = amplitude[:, None] * np.stack([np.cos(angle), np.sin(angle)], axis=-1)
        # The layers are the mean under the receivers, so that is taken out of each mode.
        mean = lateral.mean(axis=0)
        wavy, flat = kernels[1:] @ mixtures[:, None], kernels[0] @ mixtures[:, None]
        norms = amplitude[:, None] * np.sqrt((np.abs(wavy) ** 2).sum(axis=2)[:, levels].sum(axis=1))
        wave, vertical = np.unravel_index(np.argsort(-norms, axis=None)[:MOST_MODES], norms.shape)
        own, shared = (
            parts(each[wave, :, :, vertical].transpose(1, 2, 0)[levels])[..., None] for each in (wavy, flat)
        )
        columns = (own * lateral[:, None, None, wave] - shared * mean[wave]).reshape(*self._shape, -1)
        shapes_m = ((lateral - mean)[:, wave] * (relief_m @ mixtures)[wave, vertical, None]).reshape(
            len(levels), -1
        )
        strongest = np.argsort(-np.einsum("rpnm,rpnm->m", columns, columns))[:MOST_MODES]
        return _principal(columns[..., strongest], shapes_m[:, strongest])


def steepness(levels: Levels) -> float:
    """From 0 for a flat seabed to 1 for a slope of about 10°."""
    deviations = {name: priors.VARIATIONS[name].levels for name in ("slope", "ground")}
    return max(each[levels[name]] / each[-1] for name, each in deviations.items())


def _principal(columns: Floats, relief_m: Floats) -> Modes:
    """The same process in orthogonal modes. Receivers tell few waves apart, so most of these are faint."""
    stacked = columns.reshape(-1, columns.shape[-1])
    power, mixtures = np.linalg.eigh(stacked.T @ stacked)
    # A stored belief refers to these modes, so their signs must not be left to the solver.
    mixtures = (mixtures * np.copysign(1, np.cos(np.arange(len(power))) @ mixtures))[:, ::-1]
    principal = (stacked @ mixtures).reshape(columns.shape)
    return Modes(principal, np.sqrt(power[::-1].clip(0)), relief_m @ mixtures)


def _wavevectors(survey: Survey) -> tuple[Complexes, Floats]:
    """kx + i·ky over a half plane, and the stretch of |k| that each stands for."""
    step = np.pi / (survey.span_m + 4 * survey.spacing_m)
    finest = min((1.0 if survey.is_grid else 1.6) * np.pi / survey.spacing_m, 0.5)
    rings = int(np.clip(finest / step, 3, np.sqrt(MOST_WAVES / 2) if survey.is_grid else MOST_WAVES))
    edges = step * np.concatenate([[0, 1 / 16, 1 / 6, 1 / 2], np.arange(1, rings + 1)])
    waves, widths = [], []
    for inner, outer in pairwise(edges):
        count = 2 + int(np.pi * inner / step) if survey.is_grid else 1
        waves += list((inner + outer) / 2 * np.exp(1j * np.pi * np.arange(count) / count))
        widths += [(outer - inner) / count] * count
    return np.array(waves), np.array(widths)
