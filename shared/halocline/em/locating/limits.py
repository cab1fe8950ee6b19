"""Data in which no body may be claimed, and the sentence that tells the operator why."""

import numpy as np

from halocline.arrays import Floats
from halocline.em.locating.survey import LINE_WIDTH_M, MOST_WATER_OHM_M, Survey, top_ohm_m
from halocline.em.snapshot import Snapshot

FEWEST_RECEIVERS, FEWEST_FREQUENCIES = 3, 3
MOST_RECEIVERS, MOST_FREQUENCIES, MOST_LEVELS, MOST_DECADES = 500, 2000, 16, 12
WIDEST_SPACING_M = 250.0  # a body that two such receivers both sense is too deep to be seen
WATER_OHM_M = (0.03, MOST_WATER_OHM_M)  # from brine
MOST_NOISE = 0.1  # on ln Z: more than any but the shallowest body gives
MOST_GAIN_ERROR = 0.15  # on ln Z: beyond any calibration error, and usual for the static shift of land
MOST_UNLAYERED = 0.035  # on ln Z, or 2° of phase: what all receivers may share that no layers give


def reason_to_refuse(survey: Survey, snapshot: Snapshot, values: Floats) -> str | None:
    """Judged before any fit, from `Survey.values`."""
    receivers, _, frequencies = values.shape
    if receivers > MOST_RECEIVERS or frequencies > MOST_FREQUENCIES:
        return (
            f"{receivers} receivers × {frequencies} frequencies is past the locator's limit of "
            f"{MOST_RECEIVERS} × {MOST_FREQUENCIES}; split the line between sensors"
        )
    for part, name in enumerate(("apparent resistivities", "phases")):
        if np.isnan(values[:, part]).all():
            return f"locating needs {name} as well, and there are none"
    if (survey.places_m[:, 2] < 0).any():
        return "a receiver lies above the sea; receiver_depth_m is counted downwards"
    in_water = ~survey.grounded[survey.rows(snapshot)]
    surface_ohm_m = top_ohm_m(snapshot.apparent_resistivity_ohm_m[in_water], snapshot)
    if surface_ohm_m < WATER_OHM_M[0] or surface_ohm_m > WATER_OHM_M[1]:
        return (
            f"the highest frequencies read {surface_ohm_m:.3g} Ωm, which is not seawater "
            f"({WATER_OHM_M[0]:g} to {WATER_OHM_M[1]:g} Ωm): a land profile, or other units"
        )
    usable = int((np.isfinite(values[:, 0]).sum(axis=1) >= FEWEST_FREQUENCIES).sum())
    if usable < FEWEST_RECEIVERS:
        return (
            f"locating needs {FEWEST_RECEIVERS} receivers that read {FEWEST_FREQUENCIES} frequencies each, "
            f"and there are {usable}"
        )
    return _reason_in_layout(survey)


def _reason_in_layout(survey: Survey) -> str | None:
    if survey.spacing_m > WIDEST_SPACING_M:
        return (
            f"receivers are {survey.spacing_m:.0f} m apart; locating needs them within {WIDEST_SPACING_M:g} m"
        )
    plan_m = survey.places_m[:, :2] - survey.places_m[:, :2].mean(axis=0)
    if survey.is_grid and np.ptp(plan_m @ np.linalg.eigh(plan_m.T @ plan_m)[1][:, 0]) < LINE_WIDTH_M / 2:
        return "the receivers lie on one line that is not along x; give x along the line, and no y"
    if len(np.unique(survey.plan_m)) < FEWEST_RECEIVERS:
        return f"locating needs receivers at {FEWEST_RECEIVERS} places, not one above another"
    if len(survey.levels) > MOST_LEVELS:
        return f"receivers off the seabed lie at {len(survey.levels)} depths; the limit is {MOST_LEVELS}"
    if np.log10(survey.frequency_hz[-1] / survey.frequency_hz[0]) > MOST_DECADES:
        return f"the frequencies span more than {MOST_DECADES:g} decades"
    return None


def reason_in_noise(noise: float) -> str | None:
    if noise > MOST_NOISE:
        return f"the data scatter by {noise:.0%} from one frequency to the next, which would hide any body"
    return None


def reason_in_receivers(survey: Survey, faulty: tuple[int, ...], gains: Floats) -> str | None:
    """Faults that do not stop the locating."""
    if faulty:
        places = "; ".join(survey.name(receiver) for receiver in sorted(faulty))
        return f"no scene explains what is read at {places}; bodies are located from the other receivers"
    if np.abs(gains[worst := int(np.abs(gains).argmax())]) > MOST_GAIN_ERROR:
        return (
            f"the receiver at {survey.name(worst)} reads {np.exp(2 * gains[worst]):.2f} times the others' "
            "apparent resistivity at all frequencies, which is too much for a gain error"
        )
    return None
