"""Standard frequency bands, and the power that a spectrum has in them.

Only whole bands are given, so the bands of a lower sample rate are the first bands of a higher one.
"""

import math
from dataclasses import dataclass

import numpy as np

from halocline.arrays import Floats

_FIRST_MILLIDECADE = 2638  # from 10^2.638 = 434.5 Hz up, a millidecade is wider than 1 Hz
_NOMINAL = (1.0, 1.25, 1.6, 2.0, 2.5, 3.15, 4.0, 5.0, 6.3, 8.0)


@dataclass(frozen=True)
class FrequencyBands:
    centres_hz: Floats
    edges_hz: Floats
    """One more than there are bands."""

    def below(self, highest_hz: float) -> "FrequencyBands":
        count = max(int(np.searchsorted(self.edges_hz, highest_hz, "right")) - 1, 0)
        return FrequencyBands(self.centres_hz[:count], self.edges_hz[: count + 1])


def decidecades(highest_hz: float) -> FrequencyBands:
    """Base-ten third octaves (ISO 18405), from the band at 10 Hz.

    >>> decidecades(25).centres_hz.round(1).tolist()
    [10.0, 12.6, 15.8, 20.0]
    """
    numbers = np.arange(10, max(math.ceil(10 * math.log10(highest_hz)), 10) + 2)
    return FrequencyBands(10 ** (numbers[:-1] / 10), 10 ** ((numbers - 0.5) / 10)).below(highest_hz)


def hybrid_millidecades(highest_hz: float) -> FrequencyBands:
    """Bands 1 Hz wide up to 434 Hz, then a thousand to a decade (Martin et al. 2021, with its erratum)."""
    numbers = np.arange(_FIRST_MILLIDECADE, max(1000 * math.log10(highest_hz), _FIRST_MILLIDECADE) + 1)
    linear_hz = np.arange(435.0)
    centres_hz = np.concatenate([linear_hz, 10 ** ((numbers[:-1] + 0.5) / 1000)])
    return FrequencyBands(centres_hz, np.concatenate([linear_hz - 0.5, 10 ** (numbers / 1000)])).below(
        highest_hz
    )


def nominal_hz(centre_hz: float) -> float:
    """The name of a decidecade band.

    >>> nominal_hz(63.096), nominal_hz(3162.3)
    (63.0, 3150.0)
    """
    decade, step = divmod(round(10 * math.log10(centre_hz)), 10)
    return round(_NOMINAL[step] * 10.0**decade, 2)


class BandIntegrator:
    """Integrates a spectral density between edges. A bin on an edge is shared between the two bands."""

    def __init__(self, edges_hz: Floats, bin_hz: float) -> None:
        edges = edges_hz / bin_hz + 0.5  # bin k reaches from k to k + 1
        cuts = np.union1d(edges, np.arange(math.ceil(edges[0]), edges[-1]))
        self._bins = cuts[:-1].astype(np.intp)
        self._widths_hz = np.diff(cuts) * bin_hz
        self._starts = np.searchsorted(cuts, edges[:-1])

    def __call__(self, density: Floats) -> Floats:
        return np.asarray(np.add.reduceat(density[..., self._bins] * self._widths_hz, self._starts, axis=-1))
