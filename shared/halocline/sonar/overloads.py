"""Channels that clip because they are faulty: no channel beside them hears anything loud."""

from dataclasses import replace

import numpy as np

from halocline.arrays import Integers, Mask
from halocline.sonar.band_levels import BandLevels
from halocline.sonar.bands import ACROSS, PAST
from halocline.sonar.search_space import SearchSpace
from halocline.sonar.sightings import BroadbandSighting
from halocline.sonar.whitener import Second

HEARD_BESIDE = 1.0  # times the noise; a ship that overloads one channel is louder than this on the next
FALL = 0.7  # 3 dB, as a log level
HOLD_S = 8  # a channel at the very edge of clipping does not do so every second


class Overloads:
    """Their level is no evidence, of a ship or of a sidelobe. Their lines still are."""

    def __init__(self, space: SearchSpace, levels: BandLevels) -> None:
        self._space, self._levels = space, levels
        self._held_s = np.zeros(space.beams, int)

    def without(self, second: Second, clipping: Mask, occupied: Mask) -> Second:
        """With those that are known marked dead, unless a contact has come onto them."""
        self._held_s = np.where(clipping & (self._held_s > 0), HOLD_S, np.maximum(self._held_s - 1, 0))
        # One that is cut off below its noise would drag its baseline down, and be a contact once mended.
        fallen = clipping & ~occupied & (self._levels.newest(PAST, 0)[0] < -FALL)
        if fallen.any():
            self._hold(np.flatnonzero(fallen), 2)
        live = second.live & (occupied | (self._held_s == 0))
        return replace(second, live=live) if live.any() else second

    def explain(self, sighting: BroadbandSighting, clipping: Mask) -> bool:
        """Whether it comes from such channels, whose recent levels are then forgotten."""
        space = self._space
        faulty = sighting.lobe[(clipping | (self._held_s > 0))[sighting.lobe]]
        if sighting.lobe[sighting.profile[sighting.lobe].argmax()] not in faulty:
            return False
        near = (
            space.fold(faulty[:, None] + np.array([-1, 1])) if space.directional else np.arange(space.beams)
        )
        beside = self._levels.newest(ACROSS if space.directional else PAST, 0)[0][np.setdiff1d(near, faulty)]
        if not beside.size or beside.max() > np.log1p(HEARD_BESIDE):
            return False
        self._hold(faulty, sighting.window_s)
        return True

    def _hold(self, channels: Integers, back_s: int) -> None:
        self._held_s[channels] = HOLD_S
        self._levels.forget(channels, back_s)
