"""Several hydrophones with no geometry, heard as one."""

import numpy as np

from halocline.arrays import Floats, Mask
from halocline.restorable import Restorable

OFFSET_STEPS = 300  # the memory of each hydrophone's gain


class CommonLevel(Restorable):
    """The mean power of the usable hydrophones. One that fails or comes back moves it by nothing."""

    SAVED = ("_offsets_db",)

    def __init__(self, channels: int, bands: int) -> None:
        self._offsets_db = np.full((channels, bands), np.nan)
        self.shares: Floats = np.ones(channels)
        """How loud each is in the newest step, over the mean and apart from its gain."""

    def push(self, power: Floats, usable: Mask) -> Floats:
        """From (channels, bands) to each band's level in dB."""
        levels_db = 10 * np.log10(power, dtype=float)
        if len(power) == 1:
            return np.asarray(levels_db[0])
        known = usable & np.isfinite(self._offsets_db[:, 0])
        each_db = (levels_db - self._offsets_db)[known] if known.any() else levels_db[usable]
        common_db = 10 * np.log10((10 ** (each_db / 10)).mean(axis=0))
        apart_db = levels_db - each_db.mean(axis=0)
        self._offsets_db[known] += ((apart_db - self._offsets_db) / OFFSET_STEPS)[known]
        self._offsets_db[usable & ~known] = (levels_db - common_db)[usable & ~known]
        self.shares = np.where(
            usable, 10 ** ((levels_db - self._offsets_db - common_db).mean(axis=1) / 10), 0
        )
        return np.asarray(common_db)
