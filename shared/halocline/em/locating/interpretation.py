"""What the locator makes of a snapshot."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from halocline.arrays import Floats
from halocline.em.locating import priors
from halocline.em.locating.bodies import (
    CONTRAST,
    DEPTH,
    PLACE,
    SHAPE_REACH,
    SPEED,
    STRENGTH,
    WIDTH,
    X,
    Y,
    length_m,
)
from halocline.em.locating.evidence import is_flat
from halocline.em.locating.hypothesis import Hypothesis
from halocline.em.locating.survey import Survey

# The models' errors in position, which no number of snapshots averages away, as shares of the body's size:
# the rectangle's; a dipole's, for a body that has a size; and the rectangle's for metal, whose skin is too
# thin.
LONG_ERROR, FINITE_ERROR, METAL_ERROR = 0.005, 0.04, 0.2
ENDS_ERROR = 0.03  # of width²/distance, for a hull along x: how its ends taper is not known
RELIEF_ERROR = 0.01  # of its distance, where the body's own field meets a seabed or water that is not flat


@dataclass(frozen=True)
class LocatedBody:
    name: str
    """Stays with the body for as long as it is tracked."""
    contrast: Literal["conductive", "resistive"]
    x_m: float
    depth_m: float
    """Of the centre."""
    x_sd_m: float
    depth_sd_m: float
    x_depth_correlation: float
    y_m: float | None
    y_sd_m: float | None
    """None under a single line, and for a long body."""
    length_m: float | None
    """Along y. None if it is long."""
    x_speed_m_s: float | None = None
    depth_speed_m_s: float | None = None
    """Positive downwards. Speeds are None until snapshots have told."""
    y_speed_m_s: float | None = None
    x_speed_sd_m_s: float | None = None
    depth_speed_sd_m_s: float | None = None
    y_speed_sd_m_s: float | None = None


@dataclass(frozen=True, eq=False)
class Interpretation:
    state: Literal["locating", "searching", "unexplained", "refused"]
    """`searching` only from `Locator.track`: the snapshot is not judged until `Locator.search` has run."""
    reason: str | None
    """Why the model cannot explain the data, or why locating is refused."""
    bodies: list[LocatedBody]
    """While no scene fits, only those tracked before, carried on at their last velocity."""
    residual: Floats
    """(receivers, frequencies, 2): data minus model, in ln apparent resistivity and degrees of phase."""
    noise: float | None = None
    """Standard deviation on each part of ln Z."""
    sea_resistivity_ohm_m: float | None = None
    water_depth_m: float | None = None
    """The mean of `seabed_m`."""
    seabed_resistivity_ohm_m: float | None = None
    seabed_m: Floats | None = None
    """The seabed's depth at each of the snapshot's receivers."""
    sight: Floats | None = None
    """(places, 4): x, y, and the least and greatest depth at which `reference_body` would be seen there."""
    reference_body: str | None = None

    @property
    def depth_of_sight_m(self) -> float | None:
        """Down to here the reference body would be seen anywhere among the receivers, nine times in ten."""
        return None if self.sight is None else float(self.sight[:, 3].min())

    @property
    def reach(self) -> str:
        """What finding no body is worth, in words."""
        if self.sight is None:
            return ""
        top_m, bottom_m = self.sight[:, 2].max(), self.sight[:, 3].min()
        if bottom_m <= top_m:
            return f"but {self.reference_body} could go unseen at any depth"
        span = f"from {top_m:.0f} to" if top_m > 1 else "to"
        return f"{self.reference_body} would have been seen {span} {bottom_m:.0f} m deep"


def located(survey: Survey, hypothesis: Hypothesis, body: int) -> LocatedBody:
    track, numbers = hypothesis.tracks[body], hypothesis.body(body)
    has_y = survey.is_grid and track.shape != "long"
    mean, covariance, timed = _still_or_moving(hypothesis, body, 2 + (track.shape != "long"))
    variance = (
        covariance.diagonal()[: len(PLACE)]
        + track.ambiguity_m2
        + _model_error_m(survey, hypothesis, body) ** 2
    )
    place_m, sd_m = _on_true_seabed(survey, mean[: len(PLACE)]).tolist(), np.sqrt(variance).tolist()
    speeds, timed = {}, timed or track.age > 2
    for axis, name in enumerate(("x", "depth", "y")[: (2 + has_y) * timed], len(PLACE)):
        speeds[f"{name}_speed_m_s"] = float(mean[axis])
        speeds[f"{name}_speed_sd_m_s"] = float(np.sqrt(covariance[axis, axis] + priors.SPEED_M_S.wander**2))
    return LocatedBody(
        name=track.name,
        contrast="resistive" if track.sign > 0 else "conductive",
        x_m=place_m[X],
        depth_m=place_m[DEPTH],
        x_sd_m=sd_m[X],
        depth_sd_m=sd_m[DEPTH],
        x_depth_correlation=float(covariance[X, DEPTH]) / (sd_m[X] * sd_m[DEPTH]),
        y_m=place_m[Y] if has_y else None,
        y_sd_m=sd_m[Y] if has_y else None,
        length_m=length_m(track, numbers),
        **speeds,
    )


def _still_or_moving(hypothesis: Hypothesis, body: int, axes: int) -> tuple[Floats, Floats, bool]:
    """Place and speed, weighing "it lies still" against "it moves" at even odds: still is known better."""
    slots, speed = hypothesis.slots(body)[[*PLACE, *SPEED]], slice(len(PLACE), len(PLACE) + axes)
    mean, covariance = hypothesis.mean[slots], hypothesis.covariance[np.ix_(slots, slots)]
    learned = covariance[speed, speed] / priors.SPEED_M_S.deviation**2
    regression = covariance[:, speed] @ np.linalg.inv(covariance[speed, speed])
    shift = -regression @ mean[speed]
    # Savage and Dickey: the odds are the speed's density at zero now, over that before any data.
    misfit = mean[speed] @ np.linalg.solve(covariance[speed, speed], mean[speed])
    still = 0.5 * (1 - np.tanh((misfit + np.linalg.slogdet(learned)[1]) / 4))
    spread = (
        covariance - still * regression @ covariance[speed] + still * (1 - still) * np.outer(shift, shift)
    )
    return mean + still * shift, spread, bool(learned[X, X] + learned[DEPTH, DEPTH] < 0.5)


def _model_error_m(survey: Survey, hypothesis: Hypothesis, body: int) -> float:
    track, numbers, levels = hypothesis.tracks[body], hypothesis.body(body), hypothesis.levels
    size_m, distance_m = np.exp(numbers[STRENGTH] / 2) / 2, survey.distance_m(numbers[DEPTH])
    share = LONG_ERROR if track.shape == "long" else FINITE_ERROR
    if track.shape == "long" and track.sign < 0:
        share = np.interp(
            numbers[CONTRAST], (priors.CONTRAST.mean * 2, priors.METAL_CONTRAST), (share, METAL_ERROR)
        )
    ends_m = ENDS_ERROR * np.exp(2 * numbers[WIDTH]) / max(distance_m, size_m) * (track.shape == "hull")
    uneven = not is_flat(hypothesis)
    misshapen = priors.VARIATIONS["shape"].levels[levels.get("shape", 0)] * SHAPE_REACH
    return float(
        np.linalg.norm([share * size_m, ends_m, uneven * RELIEF_ERROR * distance_m, misshapen * distance_m])
    )


def _on_true_seabed(survey: Survey, place_m: Floats) -> Floats:
    """Grounded receivers are modelled on a flat seabed, so a body's height is counted from the true one."""
    if survey.floor_m is None or not survey.grounded.all():
        return place_m
    offset_m = survey.receivers_m[:, :2] - place_m[[X, Y]] * [1, survey.is_grid]
    weight = 1 / (survey.spacing_m**2 + np.square(offset_m).sum(axis=1))
    design = np.column_stack([np.ones(len(weight)), offset_m]) * weight[:, None]
    floor_m, along, across = np.linalg.lstsq(design, survey.places_m[:, 2] * weight)[0]
    shift_m = (survey.floor_m - place_m[DEPTH]) * np.array([along, 0, across])
    shift_m[DEPTH] = floor_m - survey.floor_m
    return np.asarray(place_m + shift_m)
