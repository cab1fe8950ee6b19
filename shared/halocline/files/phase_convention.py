"""Programs disagree on the signs in an impedance; here a uniform sea reads +45°."""

import numpy as np

from halocline.arrays import Floats


def in_first_quadrant(phase_deg: Floats) -> Floats:
    """The phases of one file, from −45° to 135°.

    −135° is the same impedance with one axis reversed. −45° and 135° come from a time factor e^(−iωt),
    which is taken to hold where most of the file lies in those quadrants.
    """
    if np.nansum(np.sin(np.radians(2 * phase_deg))) < 0:
        phase_deg = -phase_deg
    folded: Floats = phase_deg - 180 * np.round((phase_deg - 45) / 180)
    return folded
