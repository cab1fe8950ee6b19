"""The scale of a lofargram, and how its rows are kept: two bins to a byte."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from halocline.wire.spectra import POWER_RANGE_DB, level_table_db, to_levels

Bytes = NDArray[np.uint8]

RANGE_DB = (-5.0, 25.0)
# The steps are finest just over the noise, where the eye looks for weak lines.
_STEPS_DB = np.array([-5, -2.5, -1, 0.2, 1.3, 2.4, 3.6, 5, 6.5, 8.5, 11, 13.5, 16.5, 20, 25])
_CODES = (1 + np.abs(level_table_db(POWER_RANGE_DB)[:, None] - _STEPS_DB).argmin(axis=1)).astype(np.uint8)
_CODES[0] = 0  # a dead beam
_PAIR_CODES = (_CODES[:, None] << 4 | _CODES).ravel()
_LEVELS = np.insert(to_levels(_STEPS_DB.copy(), RANGE_DB), 0, 0)
_PAIR_LEVELS = np.stack([np.tile(_LEVELS, 16), _LEVELS.repeat(16)], axis=1)


def packed(levels: Bytes) -> Bytes:
    """From the (…, bins) levels of `Spectra`. An odd last bin is repeated."""
    if levels.shape[-1] % 2:
        levels = np.concatenate([levels, levels[..., -1:]], axis=-1)
    return np.asarray(_PAIR_CODES.take(np.ascontiguousarray(levels).view("<u2"), mode="wrap"))


def unpacked(rows: Bytes, first_bin: int, bins: int) -> Bytes:
    """As a waterfall's (rows, columns) from 0 Hz. The bins under the detector's band are blank."""
    levels = np.ones((len(rows), first_bin + bins), np.uint8)
    levels[:, first_bin:] = _PAIR_LEVELS.take(rows, axis=0).reshape(len(rows), 2 * rows.shape[1])[:, :bins]
    return levels


def axes(beam: int, bin_hz: float) -> dict[str, Any]:
    """The fields of `Lofargram` that say what its levels and columns mean."""
    return {"level_range": RANGE_DB, "level_unit": "dB over the noise floor", "beam": beam, "bin_hz": bin_hz}
