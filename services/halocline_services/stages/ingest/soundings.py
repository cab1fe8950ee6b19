"""Brings an EM snapshot into the one form that the other services expect."""

import numpy as np

from halocline.em.snapshot import Snapshot
from halocline.files.phase_convention import in_first_quadrant

RESISTIVITY_RANGE_OHM_M = 1e-8, 1e10  # wider than copper to dry rock; outside it lie markers such as 1e32


def tidy(snapshot: Snapshot) -> Snapshot:
    """Receivers and frequencies ascending, phases about +45°, and NaN in each impossible cell."""
    rows, columns = np.argsort(snapshot.receiver_x_m, kind="stable"), np.argsort(snapshot.frequency_hz)
    resistivity = snapshot.apparent_resistivity_ohm_m[np.ix_(rows, columns)]
    phase = snapshot.phase_deg[np.ix_(rows, columns)]
    lowest, highest = RESISTIVITY_RANGE_OHM_M
    resistivity[~((resistivity >= lowest) & (resistivity <= highest))] = np.nan
    phase[~(np.abs(phase) <= 360)] = np.nan
    return Snapshot(
        snapshot.receiver_x_m[rows],
        snapshot.frequency_hz[columns],
        resistivity,
        in_first_quadrant(phase),
        snapshot.receiver_depth_m[rows],
    )
