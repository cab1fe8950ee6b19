"""Each beam's broadband level in overlapping bands, and how far it stands out over a window of seconds."""

import numpy as np

from halocline.arrays import Floats, Integers, Mask
from halocline.packing import State
from halocline.sonar.bands import ACROSS, PAST, SHAPE, WINDOWS_S, band_cells, quantiles
from halocline.sonar.level_baseline import LevelBaseline
from halocline.sonar.level_spread import Heard, LevelSpread
from halocline.sonar.search_space import SearchSpace
from halocline.sonar.sightings import OVERLAPPING
from halocline.sonar.whitener import Second


class BandLevels:
    """Arrays are (beams, views, bands) unless they say otherwise. Band 0 is the whole band."""

    def __init__(self, space: SearchSpace) -> None:
        self._space = space
        self.bands = band_cells(space.cells)
        """(cells, bands): 1 where a band holds a cell."""
        count = self.bands.shape[1]
        self.baseline = LevelBaseline(space.beams, count, WINDOWS_S[-1] + 1)
        self.bins = np.zeros(count, np.float32)
        """(bands,): how many went into the newest level."""
        self.seconds = 0
        self.overlapping = False
        self._shared: Floats = np.zeros((space.beams, count), np.float32)
        self.spread = LevelSpread(space, self.bands, self.baseline)
        self._levels = np.zeros((WINDOWS_S[-1], space.beams, 3, count), np.float32)
        self._quiet: Mask = np.ones(space.beams, bool)
        self.occupied: Mask = ~self._quiet
        self._second_sigma: Floats = np.ones((space.beams, 3, count), np.float32)

    def state(self) -> State:
        return {"baseline": self.baseline.state(), "spread": self.spread.state()}

    def restore(self, state: State) -> None:
        self.baseline.restore(state["baseline"])
        self.spread.restore(state["spread"])

    def push(self, second: Second, occupied: Mask) -> None:
        """Beams `occupied` by a contact are no measure of the noise, and teach the baseline nothing."""
        weights = self.bands * second.level_bins[:, None]
        self.bins = weights.sum(axis=0)
        weights /= np.maximum(self.bins, 1)
        self.occupied = occupied
        quiet = second.live & ~occupied
        self._quiet = quiet if quiet.sum() >= second.live.sum() / 3 else second.live
        self._levels[1:] = self._levels[:-1]
        views = self._levels[0]
        if self._space.directional:
            views[:, ACROSS] = (second.log_level - quantiles(second.log_level[self._quiet], (4,))) @ weights
            # Overlapping beams have one gain, and lobes whose width would pass for a change of shape.
            self.overlapping = self._space.formed or bool((second.overlap > OVERLAPPING).mean() > 0.5)
            with_next = np.maximum(np.abs(second.correlation), second.overlap) @ weights
            self._shared = np.maximum(with_next, np.roll(with_next, 1, axis=0))
            views[:, SHAPE] = (views[:, ACROSS] - views[:, ACROSS, :1]) * (not self.overlapping)
            views -= quantiles(views[self._quiet], (4,))[0]
            # Under unequal gains the median is one beam, with all of that beam's noise; this takes it out.
            change = views[:, ACROSS] - self.baseline.mean
            views[:, PAST] = views[:, ACROSS] - quantiles(change[self._quiet], (4,))
        else:
            views[:, PAST] = second.log_level @ weights
        views[~second.live] = 0
        views[~second.live, PAST] = self.baseline.mean[~second.live]
        self.baseline.push(views[:, PAST], quiet & (second.frames[0] is not None))
        if second.frames[0] is None:  # one frame is noisier than two, so it counts half
            usual = np.zeros_like(views)
            usual[:, PAST] = self.baseline.mean
            views += (usual - views) / 2 * (self.baseline.before(0)[2] > 0)[:, None, None]
        self.seconds += 1
        if self._space.directional and self.seconds > 1 and second.frames[0] is not None:
            self.spread.measure_jitter(views[:, PAST] - self._levels[1, :, PAST], self._heard())

    def forget(self, channels: Integers, seconds: int) -> None:
        """As if they had been dead for the last `seconds`."""
        self.baseline.unlearn(channels, seconds)
        self._levels[:seconds, channels] = 0
        self._levels[:seconds, channels, PAST] = self.baseline.mean[channels]

    def excess(self, seconds: int) -> Floats:
        """(seconds, beams, views, bands), newest first: the log of a level over what is expected of it."""
        excess = self._levels[:seconds].copy()
        excess[:, :, PAST] -= self.baseline.before(seconds)[0]
        return excess

    def newest(self, view: int, band: int) -> tuple[Floats, Floats]:
        """This second's excess on every beam, and how far noise moves it."""
        excess: Floats = self._levels[0, :, view, band]
        if view == PAST:
            excess = excess - self.baseline.before(1)[0][:, band]
        return excess, self._second_sigma[:, view, band]

    def sigma(self, window: int, excess: Floats, mean_excess: Floats) -> Floats:
        """How far noise moves the mean of an `excess`. Each call also updates the measured spread."""
        sigma, second_sigma = self.spread.sigmas(window, excess, mean_excess, self._heard())
        if window == 0:
            self._second_sigma = second_sigma
        return sigma

    def _heard(self) -> Heard:
        variance = 1.03 / np.maximum(self.bins, 1e-6)
        return Heard(variance, self._quiet, self._shared, self.overlapping, self.seconds)
