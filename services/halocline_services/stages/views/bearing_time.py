"""The scale of the bearing-time record, which shows the detector's statistic for each beam and second."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from halocline.arrays import Floats
from halocline.sonar.array.layout import Layout
from halocline.wire.spectra import to_levels

RECORD_S = 600
RANGE_DB = (0.0, 60.0)
THRESHOLD_DB = 10.0


def row_of(statistic: Floats) -> NDArray[np.uint8]:
    """Squared under the threshold, so that noise stays dark."""
    drawn = np.maximum(statistic, 0)
    drawn *= np.minimum(drawn, 1)
    return to_levels(10 * np.log10(1 + (10 ** (THRESHOLD_DB / 10) - 1) * drawn), RANGE_DB)


def axes(layout: Layout, heading_deg: float | None) -> dict[str, Any]:
    """The fields of `BearingTime` that say what its levels and columns mean."""
    return {
        "level_range": RANGE_DB,
        "level_unit": "Detection statistic (dB)",
        "threshold_level": THRESHOLD_DB,
        "channel_kind": layout.kind,
        "bearings_deg": [(bearing + (heading_deg or 0)) % 360 for bearing in layout.bearings_deg or ()]
        or None,
        "elevations_deg": list(layout.elevations_deg or ()) or None,
        "circular": layout.circular,
    }
