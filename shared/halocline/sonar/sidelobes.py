"""Tells a second ship with the same line from a sidelobe of the first, where the beam pattern is not known.

Sidelobes fall with distance, and come in rows of about one height. A ship stands alone.
"""

import numpy as np

from halocline.arrays import Floats, Integers, Mask
from halocline.sonar.search_space import CELL_BINS, SearchSpace
from halocline.sonar.sightings import OVERLAPPING, LineSighting
from halocline.sonar.whitener import Second

SIDELOBE_FAR = 0.02  # −17 dB
APART_BEAMS = 4  # nearer than this, two peaks are not told apart
FALLING = 3.0  # over the distance squared: twice the sidelobes of an unshaded main lobe 3.5 beams wide
ALONE = 8.0  # times the beams around it; a sidelobe is about twice those
ALIKE = 0.3  # −5 dB: above the sidelobes of any usable array
LEAST_EXCESS = 3.0  # times the noise, which does not get this far in `Second.recent`
_FLANKS = np.array([-4, -3, -2, 2, 3, 4])[:, None]
_BESIDE = np.arange(-2, 3)[:, None]


def stand_alone(space: SearchSpace, second: Second, beams: Integers, bins: Integers) -> Mask:
    """For each pair of a beam and a bin: the line there is no sidelobe of a louder one."""
    cells, pairs = bins // CELL_BINS, np.arange(len(bins))
    if space.formed or not space.directional:  # few elements make high sidelobes, anywhere
        return np.zeros(len(bins), bool)
    floor = second.floor[:, cells]
    power: Floats = second.recent[:, bins] * second.lift[bins] - floor
    own = power[beams, pairs]
    # Beams that close a circle do not always say so, and the two ends of a line array hear each other.
    apart = np.abs(np.arange(space.beams)[:, None] - beams)
    apart = np.maximum(np.minimum(apart, space.beams - apart), 1)
    spill = (power * np.maximum(FALLING / apart**2, SIDELOBE_FAR) * (apart > 1)).max(axis=0)
    flanks = power[(beams + _FLANKS) % space.beams, pairs]
    around = np.maximum(flanks.mean(axis=0), np.median(power, axis=0))
    alone: Mask = own > np.maximum(spill, np.maximum(ALONE * around, LEAST_EXCESS * floor[beams, pairs]))
    return alone & second.narrow[cells] & (second.overlap[cells] <= OVERLAPPING)


def stands_alone(space: SearchSpace, second: Second, beam: float, bin_: float) -> bool:
    beams = space.around(beam)
    return bool(stand_alone(space, second, beams, np.full(len(beams), round(bin_))).any())


def in_both_places(space: SearchSpace, second: Second, line: LineSighting, beam: float) -> bool:
    """It is heard on this `beam` as well as its own, with a valley between them and neither a sidelobe."""
    column = round(line.bin)
    if space.formed or second.overlap[column // CELL_BINS] > OVERLAPPING:
        return False
    floor = second.floor[:, column // CELL_BINS]
    power = second.recent[:, column] * second.lift[column] - floor
    (low, weaker), (high, _) = sorted(
        (power[space.around(place)].max(), place) for place in (line.beam, beam)
    )
    half = float(space.offsets(np.array(beam), line.beam)) / 2
    valley = power[space.within(line.beam + half, abs(half))].min()
    alike = low > max(ALIKE * high, ALONE * valley, LEAST_EXCESS * floor[space.nearest(weaker)])
    return bool(alike) or stands_alone(space, second, weaker, line.bin)


def crown_their_beams(second: Second, beams: Integers, bins: Integers) -> Mask:
    """For each pair: it is the top of a line, and not its skirt."""
    beside = np.clip(bins + _BESIDE, 0, len(second.lift) - 1)
    return np.asarray(
        (second.recent[beams, beside] * second.lift[beside]).argmax(axis=0) == len(_BESIDE) // 2
    )
