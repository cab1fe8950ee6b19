"""The finite-element model's second opinion on a fit: it also knows what bodies induce in one another."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from halocline.em.forward_model import forward
from halocline.em.locating.fitting import Fit
from halocline.em.locating.outcome import LocatedBody
from halocline.em.scene import Body, Layer
from halocline.errors import InputError

MESH_REFINEMENT = 1.25
HOLDS_FOR_DEPTHS = 0.3  # a correction fades out as its body moves this share of its depth


class Correction(NamedTuple):
    x_m: float
    depth_m: float
    """Where the body was."""
    x_shift_m: float
    depth_shift_m: float

    def moved(self, body: LocatedBody) -> float:
        """How far the body has gone since, where 1 is too far for the correction to hold."""
        return float(
            np.hypot(body.x_m - self.x_m, body.depth_m - self.depth_m) / (HOLDS_FOR_DEPTHS * self.depth_m)
        )

    def applied(self, body: LocatedBody) -> LocatedBody:
        share = max(0.0, 1 - self.moved(body) ** 2)
        return replace(
            body, x_m=body.x_m + share * self.x_shift_m, depth_m=body.depth_m + share * self.depth_shift_m
        )


def refine(fit: Fit) -> dict[str, Correction]:
    """One Gauss–Newton step against the two models' difference. It changes nothing, so any thread may run it."""
    grid, prediction, water = fit.reading.grid, fit.prediction, fit.prediction.water
    sea_ohm_m = water.resistivity_ohm_m
    shift = np.zeros(len(prediction.mean))
    try:
        exact = forward(
            [
                Body(x_m, z_m, 2 * a, 2 * b, ratio * sea_ohm_m)
                for x_m, z_m, a, b, ratio in prediction.rectangles
            ],
            sea_ohm_m,
            layers=[Layer(water.depth_m, water.seabed_ratio * sea_ohm_m)] if water.depth_m else [],
            receiver_x_m=grid.receiver_x_m,
            frequency_hz=grid.frequency_hz,
            refinement=MESH_REFINEMENT,
        )
    except InputError:
        pass  # The fitted rectangles overlap, which is no scene for it: the fast model's answer stands.
    else:
        difference = prediction.values - grid.log_impedance(exact)
        difference[:, 0] -= prediction.mean[: len(difference), None]
        shift = fit.afresh.covariance @ fit.pulled(fit.reading.whitened(difference)[..., None])[:, 0]
    places = {track.name: fit.prior.slots(body)[:2] for body, track in enumerate(fit.prior.tracks)}
    return {
        name: Correction(*prediction.mean[at].tolist(), *shift[at].tolist()) for name, at in places.items()
    }
