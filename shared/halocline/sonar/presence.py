"""Whether a sound is still there, as a CUSUM: each second adds its score in σ to a credit, less a toll."""

import numpy as np
from numpy.typing import ArrayLike

from halocline.arrays import Floats

FULL_CREDIT = 12.0
CONTACT_TOLL = 0.5  # noise alone spends a full credit in about 24 s; a line of −1 dB earns more than this
PART_TOLL = 0.4  # for one line or band of a contact, which may be weaker than the whole


def spend(credit: ArrayLike, score: ArrayLike, toll: float) -> Floats:
    """One loud second can earn at most half of a full credit."""
    earned = np.minimum(np.maximum(score, -1.5), FULL_CREDIT / 2)
    return np.asarray(np.minimum(np.maximum(credit + earned - toll, 0), FULL_CREDIT))
