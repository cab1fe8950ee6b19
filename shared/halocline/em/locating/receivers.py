"""One faulty receiver must not blind the line: it is left out, and said to be, until it agrees again."""

import numpy as np

from halocline.em.locating.fitting import Fit
from halocline.em.locating.limits import MOST_GAIN_ERROR, MOST_PHASE_ERROR_DEG
from halocline.em.locating.verdict import lone_witness, misfit

LEFT_OUT_SHARE = 0.25  # of the receivers; if more disagree, it is the model that is wrong
MENDED_SHARE = 0.02  # of the bodies' signal: no more misfit than their models' own error
RECOVERED = 1.5  # the scatter about the model, over the noise, at which a receiver is trusted again


def faulty_receiver(fit: Fit) -> int | None:
    """The one receiver that may be to blame for a fit that is disbelieved, if the line can spare it."""
    in_use = fit.reading.weight.any(axis=(1, 2))
    left_out = np.isfinite(fit.reading.values).any(axis=(1, 2)) & ~in_use
    if left_out.sum() + 1 > LEFT_OUT_SHARE * fit.prior.receivers:
        return None
    gains = np.abs(fit.prediction.mean[: fit.prior.receivers]) * in_use
    if (gains > MOST_GAIN_ERROR).sum() == 1:
        return int(gains.argmax())
    alone = lone_witness(fit)
    return misfit(fit).receiver if alone is None else alone


def mended(fit: Fit) -> bool:
    """Whether the other receivers fit so well that the one left out must have been the cause."""
    return misfit(fit).share < MENDED_SHARE


def still_faulty(fit: Fit, left_out_m: list[float]) -> list[float]:
    """Those of the receivers left out that still disagree with the rest."""
    reading, faulty = fit.reading, []
    for row in np.flatnonzero(np.isin(reading.grid.receiver_x_m, left_out_m)):
        residual = np.ma.masked_invalid(reading.values[row] - fit.prediction.values[row])
        offsets = residual.mean(axis=1)
        scatter = (residual - offsets[:, None]).std() / np.median(reading.noise[reading.weight > 0])
        limits = MOST_GAIN_ERROR / 2, np.radians(MOST_PHASE_ERROR_DEG) / 2
        if scatter > RECOVERED or (np.abs(offsets) > limits).any():
            faulty.append(float(reading.grid.receiver_x_m[row]))
    return faulty


def reason_for_leaving_out(left_out_m: list[float]) -> str | None:
    if not left_out_m:
        return None
    places = ", ".join(f"{x_m:g} m" for x_m in sorted(left_out_m))
    return f"no scene explains what is read at {places}; bodies are located from the other receivers"
