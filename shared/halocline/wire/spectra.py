"""What the detector saw in one second, from which the operator's pictures are drawn."""

import numpy as np
from numpy.typing import NDArray

from halocline.arrays import Floats
from halocline.sonar.array.layout import Layout
from halocline.wire.ingested import FeedData
from halocline.wire.message import Array

POWER_RANGE_DB = (-12.0, 51.5)  # in steps of a quarter of a decibel


def to_levels(level_db: Floats, range_db: tuple[float, float]) -> NDArray[np.uint8]:
    """As a waterfall's levels: 1 to 255 span the range evenly. It overwrites its input."""
    low, high = range_db
    level_db *= 254 / (high - low)
    level_db += 1.5 - low * 254 / (high - low)
    return np.clip(level_db, 1, 255, out=level_db).astype(np.uint8)


def power_levels(power: Floats) -> NDArray[np.uint8]:
    """Power over the noise as levels across `POWER_RANGE_DB`."""
    low, high = POWER_RANGE_DB
    levels = np.clip(power, np.float32(10 ** (low / 10)), np.float32(10 ** (high / 10)))
    np.log10(levels, out=levels)
    levels *= 2540 / (high - low)
    levels += 1.5 - low * 254 / (high - low)
    return levels.astype(np.uint8)


def level_table_db(range_db: tuple[float, float]) -> Floats:
    """What each of the 256 levels stands for."""
    return np.interp(np.arange(256), (1, 255), range_db)


class Spectra(FeedData):
    """Detect makes it only if a stage hears it."""

    CHANNEL = "spectra"

    time: float
    """At the end of the second."""
    sample_rate_hz: float
    layout: Layout
    heading_deg: float | None
    bin_hz: float
    first_bin: int
    levels: Array
    """uint8, (beams, bins): power over the noise, across `POWER_RANGE_DB`. A dead beam's are 0."""
    statistic: Array
    """(beams,): the stronger of the line and broadband statistics, as a multiple of its threshold."""
    contact_beams: list[int]
    """The main lobes of the contacts."""
