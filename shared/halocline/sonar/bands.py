"""The bands, views and windows in which broadband levels are compared.

A log level is seen in three views. ACROSS compares it with the other beams, and is blind under unequal gains.
PAST compares it with the beam's own past, and is blind to what was always there. SHAPE takes out the beam's
overall level, and is blind to a target of the noise's colour. Lone hydrophones have PAST alone.
"""

import numpy as np

from halocline.arrays import Floats

ACROSS, PAST, SHAPE = range(3)
WINDOWS_S = (8, 30)
WIDE_BANDS = 4  # the whole band and its three halves come first


def band_cells(cells: int) -> Floats:
    """The whole band, half-overlapping halves, quarters and eighths, then the low octaves."""
    edges = [(0, cells)]
    for parts in (2, 4, 8):
        edges += [(cells * i // (2 * parts), cells * (i + 2) // (2 * parts)) for i in range(2 * parts - 1)]
    for high in (2**octave for octave in range((cells // 16).bit_length())):
        edges += [(high // 2, high), (high, 2 * high), (0, 2 * high)]
    low, high = np.array([pair for pair in dict.fromkeys(edges) if pair[0] < pair[1]]).T
    index = np.arange(cells)[:, None]
    return np.asarray((index >= low) & (index < high), np.float32)


def quantiles(values: Floats, eighths: tuple[int, ...]) -> Floats:
    """Along the first axis, in a third of the time that np.quantile takes."""
    ordered = np.sort(values, axis=0)
    places = [(len(values) - 1) * eighth for eighth in eighths]
    return np.asarray(ordered[[at // 8 for at in places]] + ordered[[-(-at // 8) for at in places]]) / 2
