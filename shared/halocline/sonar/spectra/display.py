"""What a detector shows of each second, so that the operator's pictures are what raised the alarm."""

from dataclasses import dataclass

import numpy as np

from halocline.arrays import Floats, Mask


@dataclass(frozen=True, eq=False)
class Display:
    power: Floats
    """(beams, bins), whitened so that noise averages 1."""
    statistic: Floats
    """(beams,): the stronger of the line and broadband statistics, as a multiple of its threshold.

    Known contacts are included.
    """
    live: Mask
    first_bin: int
    bin_hz: float

    @classmethod
    def dead(cls, beams: int, bins: int, first_bin: int, bin_hz: float) -> "Display":
        """A second in which every channel held one value."""
        return cls(
            np.ones((beams, bins), np.float32), np.zeros(beams), np.zeros(beams, bool), first_bin, bin_hz
        )
