"""The finite-element model's correction to the fast one: it also knows what bodies induce in one another."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from halocline.arrays import Floats
from halocline.em.forward_model import forward
from halocline.em.locating.belief import Belief
from halocline.em.locating.fitting import Fit, Prediction, fit_reading
from halocline.em.locating.reading import Reading
from halocline.em.scene import Body
from halocline.errors import InputError

MESH_REFINEMENT = 1.25
ROUNDS = 3
SETTLED = 4.0  # χ² of a round's step, below which another round would change nothing that matters
HOLDS_FOR_DEPTHS = 0.4  # a correction fades out as a body moves this share of its depth


class Correction(NamedTuple):
    """The finite-element model's ln Z less the fast model's, and the scene for which it was computed."""

    difference: Floats
    names: list[str]
    places_m: Floats

    def staleness(self, belief: Belief) -> float:
        """0 for that scene; 1 or more where it no longer holds."""
        places_m = dict(zip((track.name for track in belief.tracks), belief.places_m(), strict=True))
        if not places_m.keys() >= set(self.names):
            return np.inf
        moved_m = np.linalg.norm([places_m[name] for name in self.names] - self.places_m, axis=1)
        return float((moved_m / self.places_m[:, 1]).max() / HOLDS_FOR_DEPTHS)

    def faded(self, belief: Belief) -> Floats:
        return self.difference * max(0.0, 1 - self.staleness(belief) ** 2)


class Refinement(NamedTuple):
    original: Fit
    fit: Fit
    correction: Correction


def refine(original: Fit, values: Floats) -> Refinement:
    """Defect correction: fits the fast model to the raw `values` less the two models' difference, repeatedly.

    It changes nothing that it is given, so any thread may run it.
    """
    fit, reading, names = original, original.reading, [track.name for track in original.prior.tracks]
    for _ in range(ROUNDS):
        difference, start = _difference(fit), fit.prediction.mean
        corrected = Reading(reading.grid, values - difference, reading.noise, reading.phase_errors)
        fit = fit_reading(corrected, fit.prior, start)
        step = fit.prediction.mean - start
        if step @ fit.normal @ step < SETTLED:
            break
    return Refinement(original, fit, Correction(difference, names, fit.posterior.places_m()))


def _difference(fit: Fit) -> Floats:
    upright = replace(fit.prior, tracks=tuple(replace(track, tilted=False) for track in fit.prior.tracks))
    grid, water = fit.reading.grid, fit.prediction.water
    prediction = Prediction(grid, upright, fit.prediction.mean)
    bodies = [
        Body(x, z, 2 * a, 2 * b, ratio * water.mixed(z - b, z + b).resistivity_at(z))
        for x, z, a, b, ratio, _ in prediction.rectangles
    ]
    try:
        exact = forward(
            bodies,
            water.resistivity_ohm_m,
            layers=water.layers,
            receiver_x_m=grid.receiver_x_m,
            frequency_hz=grid.frequency_hz,
            refinement=MESH_REFINEMENT,
        )
    except InputError:  # The fitted rectangles overlap, which is no scene for it: the fast model stands.
        return np.zeros(prediction.values.shape)
    difference: Floats = grid.log_impedance(exact) - prediction.values
    difference[:, 0] += prediction.mean[: len(difference), None]
    return difference
