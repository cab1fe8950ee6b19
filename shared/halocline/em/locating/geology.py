"""What the sea and the ground do that fitted bodies can mimic."""

import numpy as np

from halocline.em.locating.belief import DEPTH
from halocline.em.locating.fitting import Fit
from halocline.em.locating.verdict import PLAIN, lateral_evidence

BROAD_M = 12.0  # half a size: over twice that of the paper's bodies
WIDEST_BODY_M = 150.0
WATER_MASS = 0.3  # |ln ratio|: no more than temperature and salinity do
ON_THE_SEABED_M = 5.0  # fits to a step or a slope have their centres this close to it
FLATTEST = 5.0  # width over height; fits to plain relief are flatter
RESOLVED = 1000.0  # lateral χ², below which a reading cannot tell a compact shape from a flat one
NOTICED = 50.0  # lateral χ²: seven deviations


def may_be_patchwork(fit: Fit) -> bool:
    """One broad body can stand in for a layer, and so can a row of which some hardly show by themselves."""
    bodies = range(len(fit.prior.tracks))
    return _has_broad_body(fit) or (len(bodies) > 1 and any(lateral_evidence(fit, i) < PLAIN for i in bodies))


def is_broad_structure(fit: Fit) -> bool:
    """Whether the fit needed something in the water that is too wide, or too like water, to be a body."""
    afloat = [each for body, each in enumerate(fit.prediction.rectangles) if not _on_the_seabed(fit, body)]
    patched = len(fit.prior.tracks) > 1 or _has_broad_body(fit)
    watery = patched and any(abs(np.log(body.ratio)) < WATER_MASS for body in afloat)
    return watery or any(2 * body.half_width_m > WIDEST_BODY_M for body in afloat)


def relief(fit: Fit) -> list[int]:
    """Unconfirmed bodies that may be an uneven seabed: a rise reads as a resistor, a hollow as a conductor.

    One rectangle fits relief only roughly, so beside it any other vague body is suspect too.
    """
    vague = [body for body, track in enumerate(fit.prior.tracks) if not track.confirmed and _vague(fit, body)]
    return vague if any(_on_the_seabed(fit, body) for body in vague) else []


def plain_relief_m(fit: Fit) -> float | None:
    """Where there is relief that further readings are unlikely to turn into a body."""
    for body in relief(fit):
        needed = NOTICED if _on_the_seabed(fit, body, deviations=0) else RESOLVED
        if fit.prior.tracks[body].lateral_evidence > needed:
            return fit.prediction.rectangles[body].x_m
    return None


def _has_broad_body(fit: Fit) -> bool:
    return any(max(body.half_width_m, body.half_height_m) > BROAD_M for body in fit.prediction.rectangles)


def _on_the_seabed(fit: Fit, body: int, deviations: float = 2) -> bool:
    rectangle, slot = fit.prediction.rectangles[body], fit.prior.slots(body)[DEPTH]
    deepest_m = rectangle.depth_m + deviations * np.sqrt(fit.solution.covariance[slot, slot])
    return bool(deepest_m + max(ON_THE_SEABED_M, rectangle.half_height_m) > fit.prediction.water.floor_m)


def _vague(fit: Fit, body: int) -> bool:
    rectangle, line_m = fit.prediction.rectangles[body], fit.reading.grid.receiver_x_m
    flat = rectangle.half_width_m > FLATTEST * rectangle.half_height_m
    faint = (fit.reading.lateral(fit.anomalies[..., [body]]) ** 2).sum() < RESOLVED
    return bool(flat or faint or not line_m[0] < rectangle.x_m < line_m[-1])
