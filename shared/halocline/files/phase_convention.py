"""Programs disagree on the signs in an impedance; here a uniform sea reads +45°."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from halocline.arrays import Floats

# The mean of sin 2φ: 1 over uniform ground, and this where phases lie within 7° of an axis or scatter widely.
CLEAR = 0.25


def folded(phase_deg: Floats) -> Floats:
    """From −45° to 135°: −135° is the same impedance with one axis reversed."""
    return np.asarray(phase_deg - 180 * np.round((phase_deg - 45) / 180))


def vote(phase_deg: Floats) -> float:
    """Near +1 for the time factor e^(+iωt), and near −1 for e^(−iωt), which gives −45° and 135°."""
    known = phase_deg[np.isfinite(phase_deg)]
    return float(np.sin(np.radians(2 * known)).mean()) if len(known) else 0.0


def time_is_reversed(phases_deg: Mapping[Path, Floats], notes: list[str]) -> bool:
    """One decision for all the files of a survey, with a note if it is doubtful."""
    together = np.concatenate([each.ravel() for each in phases_deg.values()])
    overall = vote(together)
    taken = f"all phases were read with the time factor e^({'−' if overall < 0 else '+'}iωt)"
    against = [
        path.name for path, each in phases_deg.items() if vote(each) * (-1 if overall < 0 else 1) < -CLEAR
    ]
    if against:
        named = ", ".join(against[:3]) + (f" and {len(against) - 3} more" if len(against) > 3 else "")
        notes.append(f"the sign of time is doubtful: {taken}, but those of {named} suggest the other")
    elif abs(overall) < CLEAR and np.isfinite(together).any():
        notes.append(f"the sign of time is doubtful: {taken}, but nearly as many suggest the other")
    return overall < 0
