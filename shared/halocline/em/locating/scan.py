"""A matched filter of dipoles: where one more body would explain most, and how deep one could be seen."""

from itertools import chain
from typing import NamedTuple

import numpy as np

from halocline.arrays import Complexes, Floats, Integers
from halocline.em.forward.dipoles import DipoleField
from halocline.em.locating.background import Background
from halocline.em.locating.bodies import SPHERE_LENGTH_M
from halocline.em.locating.covariance import DataCovariance
from halocline.em.locating.reading import WhitenedReading, parts

DISTANCES_M = np.geomspace(2, 300, 16)  # neighbouring dipoles, in depth and sideways, correlate by over 0.9
SIDEWAYS = 0.4
TABLE_STEP = 0.04  # in asinh(offset / distance)
MOST_PLACES = 1500  # at one depth

REFERENCE_BODIES = {False: "a long insulator 8 m across", True: "an insulating sphere 10 m across"}
"""Under a line, and under a grid."""
REFERENCE_STRENGTHS_M2 = {False: 2 * np.pi * 4**2, True: 2 * np.pi * 5**3 / SPHERE_LENGTH_M}
SEEN = 56.0  # in χ²: a body needs about 38 to overcome its prior, and gets that nine times in ten
TOLD_APART = 20.0  # likewise, to beat a front or relief that would explain much of it
DEAF = 4.6  # in log precision: a receiver with ten times the best one's noise


class DipoleHit(NamedTuple):
    chi_squared: float
    place_m: Floats
    """x, depth and y"""
    strength_m2: float
    """Negative for a conductor."""
    long: bool


class _Sheet:
    """The dipoles at one depth. Their fields are tabulated along x, and for points along y too."""

    def __init__(self, background: Background, field: DipoleField, depth_m: float, *, long: bool) -> None:
        survey, self.depth_m, self.long = background.survey, depth_m, long
        self._survey, self._distance_m = survey, max(survey.distance_m(depth_m), DISTANCES_M[0])
        step_m = max(SIDEWAYS * self._distance_m, survey.spacing_m / 3)
        most = MOST_PLACES if long else int(MOST_PLACES**0.5)
        x_m, y_m = (
            np.linspace(low - step_m, high + step_m, min(int((high - low) / step_m) + 3, most))
            for low, high in np.sort(survey.receivers_m[:, :2], axis=0)[[0, -1]].T
        )
        self.places_m = (
            x_m[:, None] + 1j * (survey.plan_m.imag.mean(keepdims=True) if long else y_m)
        ).ravel()
        farthest = np.arcsinh(1.5 * (survey.span_m + 2 * step_m) / self._distance_m)
        offset_m = self._distance_m * np.sinh(np.arange(0, farthest + TABLE_STEP, TABLE_STEP))
        weights = field.weights(
            np.outer([1 + 0j] if long else [1, 1j], offset_m)[..., None], np.ones(1), long=long
        )
        spectra = [field.spectrum(background.model, z, depth_m, long=long) for z, _ in survey.levels]
        tables = np.array([weights @ (electric - magnetic) for electric, magnetic in spectra])
        self._tables = tables * (1.0 if long else SPHERE_LENGTH_M)
        """(levels, directions, offsets, nodes)"""
        self._level = survey.level_of
        self._lookup = self._look_up(self.places_m)
        self._norms = np.sqrt(self._summed((np.abs(self._tables) ** 2).sum(-1)[self._level]))

    def strongest(self, residual: Complexes) -> Complexes:
        """The places of the best resistor and the best conductor, roughly."""
        matched = np.empty((len(residual), *self._tables.shape[1:3]))
        for table, (_, rows) in zip(self._tables, self._survey.levels, strict=True):
            matched[rows] = (table @ residual[rows].conj().T).real.transpose(2, 0, 1)
        score = self._summed(matched) / self._norms.clip(1e-100)
        return np.asarray(self.places_m[[score.argmax(), score.argmin()]])

    def dipoles(self, places_m: Complexes) -> Complexes:
        """(receivers, nodes, places)"""
        index, shares = self._look_up(places_m)
        fields = [share[..., None] * self._tables[self._level, i, index] for i, share in enumerate(shares)]
        return np.asarray(sum(fields[1:], fields[0]).transpose(1, 2, 0))

    def _look_up(self, places_m: Complexes) -> tuple[Integers, Floats]:
        offset_m = self._survey.plan_m - places_m[:, None]
        if self.long:
            offset_m.imag = 0
        index = np.rint(np.arcsinh(np.abs(offset_m) / self._distance_m) / TABLE_STEP).astype(int)
        if self.long:
            return index, np.ones((1, *index.shape))
        along = np.cos(np.angle(offset_m)) ** 2
        return index, np.array([along, 1 - along])

    def _summed(self, by_receiver: Floats) -> Floats:
        """(receivers, directions, offsets), summed over the receivers for each place."""
        (index, shares), rows = self._lookup, np.arange(len(by_receiver))
        return np.asarray(sum((share * by_receiver[rows, i, index]).sum(1) for i, share in enumerate(shares)))


class DipoleScan:
    def __init__(self, background: Background) -> None:
        self.background = background
        self._survey = survey = background.survey
        top_m, bottom_m = survey.levels[0][0], survey.levels[-1][0]
        between_m = np.linspace(top_m, bottom_m, min(int((bottom_m - top_m) / 4), 12) + 1)[1:-1]
        depths_m = np.concatenate([top_m - DISTANCES_M[::-1], between_m, bottom_m + DISTANCES_M])
        field = DipoleField(survey.node_hz, DISTANCES_M[0], DISTANCES_M[-1] / 2, survey.span_m)
        self._sheets, *long = (
            [_Sheet(background, field, depth_m, long=long) for depth_m in depths_m[depths_m > 1].tolist()]
            for long in ((False, True) if survey.is_grid else (True,))
        )
        """Of the reference body's kind."""
        self._all_sheets = list(chain(self._sheets, *long))

    def candidates(
        self, reading: WhitenedReading, covariance: DataCovariance, data: Floats
    ) -> list[DipoleHit]:
        """Two at each depth and of each kind, best first."""
        solved = covariance.solve(data)
        real, imaginary = reading.to_nodes(solved).transpose(1, 0, 2)
        places_m = [sheet.strongest(real + 1j * imaginary) for sheet in self._all_sheets]
        columns, information = self._weighed(reading, covariance, self._all_sheets, places_m)
        strengths = (solved @ columns).reshape(information.shape) / information
        found = [
            DipoleHit(
                strength**2 * weight, np.array([place.real, sheet.depth_m, place.imag]), strength, sheet.long
            )
            for sheet, *pair in zip(self._all_sheets, places_m, strengths, information, strict=True)
            for place, strength, weight in zip(*pair, strict=True)
        ]
        return sorted(found, key=lambda candidate: -candidate.chi_squared)

    def sight_m(
        self,
        reading: WhitenedReading,
        found: DataCovariance,
        possible: DataCovariance,
        faulty: tuple[int, ...],
    ) -> Floats:
        """(places, 4): x and y of some places, and between what depths the reference body shows there.

        It must stand out from the background that was `found`, and from any that is `possible`.
        """
        survey, plan_m = self._survey, np.unique(self._survey.plan_m)
        precision = reading.log_precision(faulty)[: len(survey.plan_m)]
        blindest_m = survey.furthest_from(precision > precision.max() - DEAF)
        places_m = np.union1d(plan_m[np.linspace(0, len(plan_m) - 1, 13).round().astype(int)], blindest_m)
        shares = [
            self._weighed(reading, covariance, self._sheets, [places_m] * len(self._sheets))[1] / needed
            for covariance, needed in ((found, SEEN), (possible, TOLD_APART))
        ]
        margins = np.log(np.min(shares, axis=0) * REFERENCE_STRENGTHS_M2[survey.is_grid] ** 2)
        sheets_m, level_m = [sheet.depth_m for sheet in self._sheets], survey.levels[-1][0]
        downwards_m, upwards_m = np.arange(level_m, sheets_m[-1], 0.5), np.arange(level_m, -0.25, -0.5)
        rows = []
        for place_m, margin in zip(places_m, margins.T, strict=True):
            seen = (np.interp(way_m, sheets_m, margin) > 0 for way_m in (upwards_m, downwards_m))
            up, down = (max(int(each.cumprod().sum()) - 1, 0) for each in seen)
            rows.append([place_m.real, place_m.imag, max(upwards_m[up], 0), downwards_m[down]])
        return np.array(rows)

    def _weighed(
        self,
        reading: WhitenedReading,
        covariance: DataCovariance,
        sheets: list[_Sheet],
        places_m: list[Complexes],
    ) -> tuple[Floats, Floats]:
        """The columns of dipoles at those places of each sheet, and their χ² at unit strength."""
        dipoles = [sheet.dipoles(places) for sheet, places in zip(sheets, places_m, strict=True)]
        columns = reading.of_nodes(parts(np.concatenate(dipoles, axis=-1)))
        information = np.square(columns).sum(0) - np.square(covariance.factor.T @ columns).sum(0)
        return columns, information.clip(1e-30).reshape(len(places_m), -1)
