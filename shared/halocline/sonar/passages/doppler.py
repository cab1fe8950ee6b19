"""Speed and range at the closest approach, from the fall of a vessel's lines as it passes.

On a straight course at speed v, each line's frequency follows  ln f = ln f₀ − (v/c)·u/√(1 + u²),  where
u = (t − t₀)/τ and τ = R/v. All lines share that curve, so they are first reduced to one shift.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from halocline.arrays import Floats

SOUND_SPEED_M_S = 1500.0
SPEEDS_M_S = (1.0, 30.0)
FEWEST_SHIFTS = 10
ENGINE_WANDER = 2e-4  # of its rate, over a passage: what a governor holds, and no fit can tell from Doppler
WORST_ERROR = 0.25  # of the speed; a looser fit says nothing
_GATE_HZ, _GATE = 0.6, 0.004


@dataclass(frozen=True)
class ClosestApproach:
    time: float
    time_sd_s: float
    speed_m_s: float
    speed_sd_m_s: float
    range_m: float
    """The slant range."""
    range_sd_m: float


def common_shift(tonals_hz: Sequence[float], rest_hz: list[float], shift: float) -> float | None:
    """ln(f/f_rest) of the lines that are known, given the last one. New lines are added to `rest_hz`."""
    found, new, factor = [], [], float(np.exp(shift))
    for hz in tonals_hz:
        rest = min(rest_hz, key=lambda one: abs(one * factor - hz), default=0.0)
        if abs(rest * factor - hz) < _GATE_HZ + _GATE * hz:
            found.append((hz / rest, hz))
        else:
            new.append(hz)
    if found:
        # A median, weighted by frequency: a higher line shows the shift better, and a stray one does no harm.
        found.sort()
        weights = np.cumsum([hz for _, hz in found])
        factor = found[int(np.searchsorted(weights, weights[-1] / 2))][0]
    first = not rest_hz
    if found or first:
        rest_hz += [hz / factor for hz in new]
        del rest_hz[:-32]
    return float(np.log(factor)) if found or (first and new) else None


def closest_approach(time: Floats, shift: Floats) -> ClosestApproach | None:
    """None unless the shifts show the whole S of a passage."""
    if len(time) < FEWEST_SHIFTS or shift[:3].mean() - shift[-3:].mean() < SPEEDS_M_S[0] / SOUND_SPEED_M_S:
        return None
    span_s = time[-1] - time[0]
    middle, log_width = (
        float(time[np.cumsum(shift - (shift.max() + shift.min()) / 2).argmax()]),
        np.log(span_s / 10),
    )
    kept = np.ones(len(time), bool)
    for _ in range(12):  # Gauss-Newton, leaving out what lies far off the curve
        width_s = np.exp(log_width)
        u = (time - middle) / width_s
        curve, slope = -u / np.hypot(1, u), np.hypot(1, u) ** -3
        jacobian = np.array([np.ones_like(u), curve, slope, slope * u]).T
        terms = np.linalg.lstsq(jacobian[kept], shift[kept])[0]
        mach, misfit = terms[1], shift - jacobian @ terms
        if not mach > 0:
            return None
        steps = np.clip(terms[2:] / mach, -0.7, 0.7)
        middle, log_width = middle + steps[0] * width_s, log_width + steps[1]
        kept = np.abs(misfit) <= 5 * np.median(np.abs(misfit))
        if np.abs(steps).max() < 0.003:
            break
    else:
        return None
    if min(-u[kept][0], u[kept][-1]) < 1 or (np.abs(u[kept]) < 1).sum() < 2 or misfit.std() > mach / 4:
        return None
    # Neighbouring misfits are alike, so there are fewer independent ones than it seems.
    likeness = np.clip(misfit[kept][1:] @ misfit[kept][:-1] / (misfit[kept] @ misfit[kept] + 1e-30), 0, 0.9)
    variance = misfit[kept].var() * (1 + likeness) / (1 - likeness)
    covariance = np.linalg.pinv(jacobian[kept].T @ jacobian[kept]) * variance + np.eye(4) * ENGINE_WANDER**2
    covariance /= mach**2  # of the relative errors of the speed, of t₀ in widths, and of τ
    speed_m_s, speed_error = mach * SOUND_SPEED_M_S, np.sqrt(covariance[1, 1])
    if not SPEEDS_M_S[0] <= speed_m_s <= SPEEDS_M_S[1] or speed_error > WORST_ERROR:
        return None
    range_error = np.sqrt(covariance[1, 1] + covariance[3, 3] + 2 * covariance[1, 3] + covariance[1, 1])
    return ClosestApproach(
        time=float(middle),
        time_sd_s=float(width_s * np.sqrt(covariance[2, 2])),
        speed_m_s=float(speed_m_s),
        speed_sd_m_s=float(speed_m_s * speed_error),
        range_m=float(speed_m_s * width_s),
        range_sd_m=float(speed_m_s * width_s * range_error),
    )
