"""Data in which no body may be claimed, and the sentence that tells the operator why."""

import numpy as np

from halocline.arrays import Floats
from halocline.em.locating.fitting import Fit
from halocline.em.locating.geology import is_broad_structure, plain_relief_m
from halocline.em.locating.layering import surface_level
from halocline.em.locating.reading import Grid
from halocline.em.locating.tracking import REFUTING_EVIDENCE
from halocline.em.locating.verdict import lone_witness, misfit

SURFACE_M = 0.1  # a receiver this shallow moves a body by no more than that
FEWEST_RECEIVERS, FEWEST_FREQUENCIES = 3, 3
MOST_RECEIVERS, MOST_FREQUENCIES = 500, 2000
WIDEST_SPACING_M = 250.0  # a body that two such receivers both sense is too deep to be seen
MOST_DECADES = 12.0
WATER_OHM_M = (0.03, 4.0)  # from brine to the brackish Baltic; ground is seldom below 10 Ωm
MOST_NOISE = 0.1  # on ln Z: more than any but the shallowest body gives
MOST_GAIN_ERROR = 0.15  # on ln Z: beyond any calibration error, and usual for the static shift of land
MOST_PHASE_ERROR_DEG = 2.0  # a complex gain error of 2% turns the phase by 1.1° at most


def reason_to_refuse(grid: Grid, values: Floats, receiver_depth_m: Floats) -> str | None:
    """Judged before any fit, from `Grid.log_impedance`'s values."""
    if (receiver_depth_m > SURFACE_M).any():
        return (
            f"receivers are submerged, down to {np.nanmax(receiver_depth_m):g} m; "
            "the locator models receivers on the sea surface only"
        )
    receivers, _, frequencies = values.shape
    if receivers > MOST_RECEIVERS or frequencies > MOST_FREQUENCIES:
        return (
            f"{receivers} receivers × {frequencies} frequencies is past the locator's limit of "
            f"{MOST_RECEIVERS} × {MOST_FREQUENCIES}; split the line between sensors"
        )
    usable_x_m = grid.receiver_x_m[np.isfinite(values[:, 0]).sum(axis=1) >= FEWEST_FREQUENCIES]
    if len(usable_x_m):
        top_ohm_m = np.exp(2 * surface_level(values))
        if not WATER_OHM_M[0] <= top_ohm_m <= WATER_OHM_M[1]:
            return (
                f"the highest frequencies read {top_ohm_m:.3g} Ωm, which is not seawater "
                f"({WATER_OHM_M[0]:g} to {WATER_OHM_M[1]:g} Ωm): a land profile, or other units"
            )
    if len(usable_x_m) < FEWEST_RECEIVERS:
        return (
            f"locating needs {FEWEST_RECEIVERS} receivers that read {FEWEST_FREQUENCIES} frequencies each, "
            f"and there are {len(usable_x_m)}"
        )
    if (spacing_m := np.median(np.diff(usable_x_m))) > WIDEST_SPACING_M:
        return f"receivers are {spacing_m:.0f} m apart; locating needs them within {WIDEST_SPACING_M:g} m"
    if np.log10(grid.frequency_hz[-1] / grid.frequency_hz[0]) > MOST_DECADES:
        return f"the frequencies span more than {MOST_DECADES:g} decades"
    return None


def reason_to_disbelieve(fit: Fit, noise: float) -> str | None:
    """Judged from the best fit that was found."""
    x_m, gains = fit.reading.grid.receiver_x_m, fit.prediction.mean[: fit.prior.receivers]
    if noise > MOST_NOISE:
        return f"the data scatter by {noise:.0%} from one frequency to the next, which would hide any body"
    if not (verdict := misfit(fit)).tolerable:
        where = "" if verdict.receiver is None else f", least of all at {x_m[verdict.receiver]:g} m"
        return f"no sea of flat layers and compact bodies fits the data to within its noise{where}"
    if np.abs(gains).max() > MOST_GAIN_ERROR:
        worst = np.abs(gains).argmax()
        return (
            f"the receiver at {x_m[worst]:g} m reads {np.exp(2 * gains[worst]):.2f} times the others' "
            "apparent resistivity at all frequencies, which is too much for a gain error"
        )
    left = np.where(fit.reading.weight > 0, fit.reading.values - fit.prediction.values, 0.0)[:, 1]
    phases_deg = np.degrees(left.sum(axis=1) / (fit.reading.weight[:, 1] > 0).sum(axis=1).clip(1))
    if fit.reading.phase_errors and np.abs(phases_deg).max() > MOST_PHASE_ERROR_DEG + np.degrees(3 * noise):
        worst = np.abs(phases_deg).argmax()
        return f"the phase at {x_m[worst]:g} m is {phases_deg[worst]:+.1f}° off at all frequencies"
    if (alone := lone_witness(fit)) is not None:
        return f"the receiver at {x_m[alone]:g} m reads something that none of the others senses"
    refuted = any(track.lateral_evidence < REFUTING_EVIDENCE for track in fit.prior.tracks)
    if refuted or is_broad_structure(fit):
        return "the data show broad structure that flat layers do not explain"
    return None


def reason_to_doubt_the_seabed(fit: Fit) -> str | None:
    """What may be relief is fitted like a body and never raised as one, so the operator is told of it."""
    if (x_m := plain_relief_m(fit)) is None:
        return None
    return f"the seabed is uneven near {x_m:.0f} m, or something lies on it; only plain bodies are located"
