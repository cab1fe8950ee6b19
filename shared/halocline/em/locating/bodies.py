"""A body as the locator fits it: its numbers, and what it adds to ln Z.

A `long` body is a rectangle without end along y. A `hull` is a sheet of dipoles with a length and a width,
and a `sphere` is one dipole. Both are corrected for their bulk.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal

import numpy as np
from numpy.polynomial.legendre import leggauss

from halocline.arrays import Complexes, Floats
from halocline.em.forward.dipoles import DipoleField, induction, points_along
from halocline.em.forward.green import log_anomaly
from halocline.em.forward.layered import LayeredModel, gamma_squared
from halocline.em.forward.rectangle import Rectangle, Scatterer
from halocline.em.locating import priors
from halocline.em.locating.survey import Survey

Shape = Literal["long", "hull", "sphere"]
X, DEPTH, Y, STRENGTH, ASPECT, CONTRAST, LENGTH, WIDTH, INDUCTION = range(9)
PLACE, SPEED, PER_BODY = np.arange(3), np.arange(9, 12), 12
FITTED: dict[Shape, list[int]] = {
    "long": [X, DEPTH, STRENGTH, ASPECT, CONTRAST],
    "hull": [X, DEPTH, Y, STRENGTH, LENGTH, WIDTH, INDUCTION],
    "sphere": [X, DEPTH, Y, STRENGTH, INDUCTION],
}
SPHERE_LENGTH_M = 10.0  # a sphere's strength is its polarisability over this
INSULATOR_INDUCTION = 0.13
SHAPE_REACH = 0.25  # of its distance: how far from its centre a body may depart from its model
UNWEIGHED = (1.0, 1.0, 1.0)  # m²: the ambiguity of a body whose shape is still to be chosen
CLEARANCE_M = priors.DEPTH_M.lowest

_gauss = cache(leggauss)


@dataclass(frozen=True)
class BodyTrack:
    """What is kept about a body besides its numbers."""

    sign: int
    """+1 if resistive, −1 if conductive."""
    shape: Shape
    buried: bool = False
    name: str = ""
    """Empty until the search that found it is over."""
    age: int = 0
    """In snapshots."""
    unseen_s: float = 0.0
    sure: bool = False
    """Whether it has ever been placed well. Until then it may stand in for something else."""
    lag: tuple[float, ...] = (0.0, 0.0, 0.0)
    """How steadily the readings have pulled its place one way, in deviations."""
    ambiguity_m2: tuple[float, ...] = UNWEIGHED
    """What the other shapes that it may have add to the variance of its place."""


def body_prior(survey: Survey, place_m: Floats) -> Floats:
    """A column of `priors.Prior` for each number, for a body that is looked for at about that depth."""
    anywhere_m, (x_m, y_m, _) = survey.span_m / 2 + survey.spacing_m, survey.receivers_m.mean(axis=0)
    return np.array(
        [
            priors.Prior(x_m, anywhere_m, 0.0),
            priors.DEPTH_M._replace(mean=place_m[DEPTH]),
            priors.Prior(y_m, anywhere_m, 0.0) if survey.is_grid else priors.OFFSET,
            *(priors.STRENGTH, priors.ASPECT, priors.CONTRAST, priors.LENGTH, priors.WIDTH, priors.INDUCTION),
            *[priors.SPEED_M_S] * 3,
        ]
    ).T


def usual_body(survey: Survey, place_m: Floats, strength_m2: float) -> Floats:
    """The numbers from which a fit starts."""
    numbers: Floats = body_prior(survey, place_m)[0]
    axes = PLACE[: 2 + survey.is_grid]
    numbers[axes], numbers[STRENGTH] = place_m[axes], np.log(strength_m2)
    return numbers


def is_water(track: BodyTrack, numbers: Floats) -> bool:
    """A patch of fresher or saltier water is fitted like a body, and not raised as one."""
    return bool(track.shape == "long" and numbers[CONTRAST] < priors.WATER_CONTRAST)


def length_m(track: BodyTrack, numbers: Floats) -> float | None:
    return {"long": None, "sphere": _diameter_m(numbers), "hull": float(np.exp(numbers[LENGTH]))}[track.shape]


def _diameter_m(numbers: Floats) -> float:
    """Of an insulating sphere of that strength."""
    return float(2 * (np.exp(numbers[STRENGTH]) * SPHERE_LENGTH_M / (2 * np.pi)) ** (1 / 3))


class BodyResponse:
    """Anomalies of bodies close to `near`, all on one quadrature, so that their differences are smooth."""

    def __init__(self, survey: Survey, track: BodyTrack, near: Floats, seabed_m: float) -> None:
        self._survey, self._track, self._near, self._seabed_m = survey, track, near, seabed_m
        self.distance_m = max(survey.distance_m(near[DEPTH]), CLEARANCE_M)
        self._weights: dict[tuple[float, ...], Floats] = {}
        self._spectra: dict[tuple[LayeredModel, float], list[Complexes]] = {}

    def anomaly(self, numbers: Floats, model: LayeredModel) -> Complexes:
        """(receivers, nodes)"""
        if self._track.shape == "long":
            return self._scatterer.anomaly(self.rectangle(numbers), model)
        return log_anomaly(*(self._track.sign * np.exp(numbers[STRENGTH]) * self._finite(numbers, model)))

    def _finite(self, numbers: Floats, model: LayeredModel) -> Complexes:
        """δE/E and δH/H at unit strength. `INDUCTION` goes from a point to an insulator of that strength."""
        depth_m, radius_m, survey = numbers[DEPTH], _diameter_m(numbers) / 2, self._survey
        if self._track.shape == "hull":  # The ball that is as thick, in the mean square, as the cylinder.
            radius_m = np.sqrt(1.25 * np.exp(numbers[STRENGTH]) / (2 * np.pi))
        share, weights = numbers[INDUCTION] / INSULATOR_INDUCTION, self._lateral(numbers)
        fields = np.empty((2, len(weights), len(survey.node_hz)), complex)
        for (level_m, rows), spectrum in zip(survey.levels, self._spectra_at(depth_m, model), strict=True):
            bulk = self._field.bulk(model, depth_m, radius_m, beneath=depth_m > level_m)
            fields[:, rows] = weights[rows] @ (spectrum * (1 + share * bulk))
        skins = np.sqrt(gamma_squared(model.resistivity_at(depth_m), survey.node_hz) * radius_m**2)
        return np.asarray(fields * (1 + share * (induction(skins) ** -self._track.sign - 1)))

    def departures(self, model: LayeredModel) -> Complexes:
        """(receivers, nodes, n): dipoles as strong as the body in and around it, which make any shape."""
        near, reach_m = self._near, SHAPE_REACH * self.distance_m
        steps_m = [(0, 0), (-reach_m, 0), (reach_m, 0), *[(0, -reach_m), (0, reach_m)] * self._survey.is_grid]
        places = [near + np.bincount([X, Y], step_m, PER_BODY) for step_m in steps_m]
        weights = np.array([self._lateral(place) for place in places])
        depths_m = np.maximum(near[DEPTH] + reach_m * np.array([0, -1, 1]), CLEARANCE_M)
        fields = [self._fields(weights, depth_m, model) for depth_m in depths_m]
        # A lopsided body has an upright dipole, which is much the largest of these.
        upright = np.array([self._lateral(place, upright=True) for place in places])
        upright[0] *= 3
        fields += [self._fields(upright, depth_m, model, upright=True) for depth_m in depths_m]
        dipoles = np.moveaxis(np.subtract(*np.concatenate(fields, axis=1)), 0, -1) * np.exp(near[STRENGTH])
        # Currents induced within the body grow as γ², and as γ once they keep to its skin.
        induced = gamma_squared(model.resistivity_at(near[DEPTH]), self._survey.node_hz) * self.distance_m**2
        eddy = dipoles[..., [0, len(weights), 2 * len(weights)]] * np.sqrt(induced / (1 + induced))[:, None]
        return np.concatenate([dipoles, eddy, dipoles[..., :1] * (induced / (1 + induced))[:, None]], axis=-1)

    def tilts(self, model: LayeredModel, anomaly: Complexes) -> Complexes:
        """(receivers, nodes, n): what relief changes in the anomaly, at the frequencies that reach it.

        A sloping seabed turns the current at the body, and makes it stronger there and to one side.
        """
        near = self._near
        if self._seabed_m == np.inf:
            return np.zeros((*anomaly.shape, 0), complex)
        fields = self._fields(self._lateral(near, upright=True), near[DEPTH], model, upright=True)
        aside = (self._survey.plan_m - self._centre_m(near))[:, None] / self.distance_m
        patterns = [anomaly, np.subtract(*fields) * np.exp(near[STRENGTH]), anomaly * aside.real]
        patterns += [anomaly * aside.imag] * self._survey.is_grid
        skins = np.sqrt(gamma_squared(model.resistivities_ohm_m[0], self._survey.node_hz)) * self._seabed_m
        return np.stack(
            [each * np.exp(-2 * skins) * skins**n for each in patterns for n in range(3)], axis=-1
        )

    def rectangle(self, numbers: Floats) -> Rectangle:
        """Its size is the one that gives an ellipse that polarisability; it is flattened to fit its room."""
        x_m, depth_m = numbers[:2].tolist()
        aspect, ratio = np.exp(numbers[ASPECT]), np.exp(self._track.sign * np.exp(numbers[CONTRAST]))
        quarter_area = np.exp(numbers[STRENGTH]) * abs(1 / (ratio - 1) + aspect / (1 + aspect)) / 4
        room_m = min(0.95 * depth_m, abs(self._seabed_m - depth_m), self._survey.distance_m(depth_m))
        half_height_m = min(np.sqrt(quarter_area / aspect), max(room_m, CLEARANCE_M / 2))
        return Rectangle(x_m, depth_m, quarter_area / half_height_m, half_height_m, ratio)

    @cached_property
    def _scatterer(self) -> Scatterer:
        return Scatterer(self.rectangle(self._near), self._survey.receivers_m, self._survey.node_hz)

    @cached_property
    def _field(self) -> DipoleField:
        farthest_m = np.abs(self._survey.plan_m - self._centre_m(self._near)).max()
        return DipoleField(self._survey.node_hz, self.distance_m, self.distance_m, farthest_m)

    def _centre_m(self, numbers: Floats) -> complex:
        y_m = numbers[Y] if self._survey.is_grid else np.sqrt(numbers[Y] * priors.OFFSET_UNIT_M)
        return complex(numbers[X], y_m)

    def _lateral(self, numbers: Floats, *, upright: bool = False) -> Floats:
        if (key := (*numbers[[X, Y, LENGTH, WIDTH]], upright)) not in self._weights:
            long = self._track.shape == "long"
            points_m, shares_m = np.zeros(1, complex), np.array([1.0 if long else SPHERE_LENGTH_M])
            if self._track.shape == "hull":
                length_m, width_m = np.exp(numbers[[LENGTH, WIDTH]])
                (y, along), (x, across) = (
                    _gauss(points_along(np.exp(self._near[size]), self.distance_m) - 1)
                    for size in (LENGTH, WIDTH)
                )
                points_m = (x[:, None] * width_m + 1j * y * length_m).ravel() / 2
                shares_m = np.outer(across, along).ravel() * length_m / 4
            offset_m = (self._survey.plan_m - self._centre_m(numbers))[:, None] - points_m
            self._weights[key] = self._field.weights(offset_m, shares_m, long=long, upright=upright)
        return self._weights[key]

    def _spectra_at(self, depth_m: float, model: LayeredModel) -> list[Complexes]:
        if (model, depth_m) not in self._spectra:
            levels, long = self._survey.levels, self._track.shape == "long"
            spectra = [self._field.spectrum(model, level_m, depth_m, long=long) for level_m, _ in levels]
            self._spectra[model, depth_m] = spectra
        return self._spectra[model, depth_m]

    def _fields(
        self, weights: Floats, depth_m: float, model: LayeredModel, *, upright: bool = False
    ) -> Complexes:
        """δE/E and δH/H from (…, receivers, wavenumbers): (2, …, receivers, nodes)."""
        levels, long = self._survey.levels, self._track.shape == "long"
        fields = np.empty((2, *weights.shape[:-1], len(self._survey.node_hz)), complex)
        factor = self._field.uprightness(model, depth_m, long=long) if upright else 1
        for (_, rows), spectrum in zip(levels, self._spectra_at(depth_m, model), strict=True):
            for field, each in zip(fields, spectrum * factor, strict=True):
                field[..., rows, :] = weights[..., rows, :] @ each
        return fields
