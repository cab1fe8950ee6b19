"""What the locator makes of a snapshot."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from halocline.arrays import Floats
from halocline.em.locating.belief import SEEN, SHALLOWEST_M, SPEED_SD_M_S, Belief

# The fast model's error in position, which no number of snapshots averages away.
MODEL_ERROR_M, MODEL_ERROR_DEPTHS = 0.01, 0.0005
METALLIC_DECADES = (1.8, 3.0)  # more conductive than the sea: the field's skin grows too thin for that model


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
    x_speed_m_s: float | None
    depth_speed_m_s: float | None
    """Positive downwards. None until snapshots have told."""


@dataclass(frozen=True, eq=False)
class Outcome:
    state: Literal["locating", "unexplained", "refused"]
    reason: str | None
    """Why the model cannot explain the data, or why locating is refused."""
    bodies: list[LocatedBody]
    """While no scene fits, only those tracked before, carried on at their last velocity."""
    residual: Floats
    """(receivers, frequencies, 2): data minus model, in ln apparent resistivity and degrees of phase."""
    sea_resistivity_ohm_m: float | None = None
    water_depth_m: float | None = None
    seabed_resistivity_ohm_m: float | None = None
    noise: float | None = None
    """Standard deviation on each part of ln Z."""


def located(belief: Belief, body: int, misfit_share: float) -> LocatedBody:
    """Weighs "it lies still" against "it moves", at even odds beforehand: a still body is known better."""
    slots = belief.slots(body)[[0, 1, SEEN, SEEN + 1]]
    mean, covariance = belief.mean[slots], belief.covariance[np.ix_(slots, slots)]
    speed, speed_covariance = mean[2:], covariance[2:, 2:]
    # Savage and Dickey: the odds are the speed's density at zero now, over that before any data.
    log_odds = -0.5 * (
        speed @ np.linalg.solve(speed_covariance, speed)
        + np.linalg.slogdet(speed_covariance / SPEED_SD_M_S**2)[1]
    )
    still = 0.5 * (1 + np.tanh(log_odds / 2))
    regression = covariance[:, 2:] @ np.linalg.inv(speed_covariance)
    shift = -regression @ speed
    mean = mean + still * shift
    spread = (
        covariance - still * regression @ covariance[2:] + still * (1 - still) * np.outer(shift, shift)
    )[:2, :2]
    rectangle = belief.rectangle(belief.mean, body)
    metallic = np.interp(-np.log10(rectangle.ratio), METALLIC_DECADES, (0, 1))
    size_m = max(rectangle.half_width_m, rectangle.half_height_m)
    # Water is taken to be mixed around a body that lies across a thermocline, which is only roughly so.
    water = belief.water(belief.mean)
    ends_m = np.minimum(rectangle.depth_m + np.array([-2, 2]) * size_m, water.floor_m - SHALLOWEST_M)
    rise = np.log(water.resistivity_at(ends_m[1]) / water.resistivity_at(ends_m[0]))
    model_errors_m = (
        rise * size_m / 3,
        MODEL_ERROR_M,
        MODEL_ERROR_DEPTHS * mean[1],
        misfit_share * mean[1],
        metallic * size_m / 4,
    )
    spread += np.eye(2) * np.square(model_errors_m).sum()
    x_sd_m, depth_sd_m = np.sqrt(np.diag(spread)).tolist()
    x_m, depth_m, x_speed_m_s, depth_speed_m_s = mean.tolist()
    timed = np.trace(speed_covariance) < SPEED_SD_M_S**2 / 2
    track = belief.tracks[body]
    return LocatedBody(
        name=track.name,
        contrast="resistive" if track.sign > 0 else "conductive",
        x_m=x_m,
        depth_m=depth_m,
        x_sd_m=x_sd_m,
        depth_sd_m=depth_sd_m,
        x_depth_correlation=float(spread[0, 1]) / (x_sd_m * depth_sd_m),
        x_speed_m_s=x_speed_m_s if timed else None,
        depth_speed_m_s=depth_speed_m_s if timed else None,
    )
