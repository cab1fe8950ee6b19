"""The sonar detector: one second of beams in, the current contacts out.

>>> rng = np.random.default_rng(0)
>>> beams = rng.normal(size=(16, 10 * 512)).astype(np.float32)
>>> beams[5] += 0.5 * np.sin(2 * np.pi * 100.3 * np.arange(10 * 512) / 512)
>>> detector = Detector(512, Layout("beams", 16))
>>> for second in np.split(beams, 10, axis=1):
...     contacts = detector.push(second)
>>> [(round(contact.beam), round(contact.tonals_hz[0])) for contact in contacts]
[(5, 100)]
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from halocline.arrays import Floats
from halocline.errors import InputError
from halocline.packing import State
from halocline.sonar.array.layout import Layout
from halocline.sonar.band_levels import BandLevels
from halocline.sonar.broadband import BroadbandSearch
from halocline.sonar.contact import Contact
from halocline.sonar.contacts import LOST_S, Tracker
from halocline.sonar.line_search import LineSearch
from halocline.sonar.overloads import Overloads
from halocline.sonar.search_space import SearchSpace
from halocline.sonar.spectra.display import Display
from halocline.sonar.whitener import Second, Whitener

LINE_SHARE = 0.3
BROADBAND_SHARE = 0.2
"""Of the false contacts allowed. The rest is margin, so that the setting is a ceiling and not a mean."""
SHORT_GAP_S = 10  # the sums carry on over a gap up to this long
THRESHOLD_LINE = 1.5  # times the noise in 1 Hz: the weakest line that is found
WARM_UP_S = 8  # the shorter of the two windows


class Detector:
    def __init__(
        self,
        sample_rate_hz: float,
        layout: Layout,
        *,
        false_contacts_per_hour: float = 1.0,
        band_hz: tuple[float, float] | None = None,
    ) -> None:
        self.space = SearchSpace(sample_rate_hz, layout, band_hz)
        self._false_per_s = min(false_contacts_per_hour / 3600, 1)
        self._tracker = Tracker(self.space)
        self._second: Second | None = None
        # Once glibc has freed a block this large, it stops handing the memory of each second's temporary
        # arrays back to the system, and faulting it in again, which costs a quarter of the time.
        np.empty(24 << 20, np.uint8)
        self._start_listening()

    def _start_listening(self) -> None:
        self._heard_s = 0
        self._whitener = Whitener(self.space)
        self._lines = LineSearch(self.space, LINE_SHARE * self._false_per_s)
        self._levels = BandLevels(self.space)
        self._overloads = Overloads(self.space, self._levels)
        self._broadband = BroadbandSearch(self.space, self._levels, BROADBAND_SHARE * self._false_per_s)

    @property
    def warming_up(self) -> bool:
        """Too little has been heard for an empty list to mean all clear."""
        return self._heard_s < WARM_UP_S

    @property
    def display(self) -> Display:
        """Of the newest second."""
        space, second = self.space, self._second
        if second is None:
            return Display.dead(space.beams, space.bins, space.first_bin, space.bin_hz)
        statistic = np.maximum(self._lines.statistic, self._broadband.statistics.max(axis=0))
        for contact in self._tracker.contacts():
            if contact.tonals_hz:  # its lines are no longer searched for
                beam = space.nearest(contact.beam)
                statistic[beam] = max(statistic[beam], 10 ** (contact.snr_db / 10) / THRESHOLD_LINE)
        return Display(second.power[:, ::2], statistic, second.live, space.first_bin, space.bin_hz)

    def push(
        self, samples: Floats, bridged_share: float = 0.0, clipping: Collection[int] = ()
    ) -> list[Contact]:
        """One second of finite (beams, samples). A beam that holds one value throughout is dead.

        `bridged_share` of the recent sound is a stand-in for frames that were lost. The beams in
        `clipping` were cut off at their rails, which no longer shows once they are resampled.
        """
        if samples.shape != (self.space.beams, self.space.samples):
            raise InputError(
                f"one second is {self.space.beams} × {self.space.samples} samples, not {samples.shape}"
            )
        samples = np.ascontiguousarray(samples, np.float32)
        second = self._second = self._whitener.push(samples)
        if second is None:
            self._heard_s = 0
            return self._tracker.contacts()
        self._heard_s += 1
        # Stand-ins repeat the level before them, so a band's level varies as if it had fewer bins.
        second = replace(second, level_bins=second.level_bins / (1 + 4 * bridged_share))
        occupied = self._tracker.occupied()
        clipped = np.zeros(self.space.beams, bool)
        clipped[list(clipping)] = True
        sound = self._overloads.without(second, clipped, occupied)
        self._levels.push(sound, occupied)
        self._tracker.follow(second, samples, self._levels)
        known = self._tracker.known(second)
        broadband = self._broadband.search(sound, known.broadband)
        sightings = [
            *self._lines.push(second, known, self._levels.spread.unsteady),
            *(one for one in broadband if not self._overloads.explain(one, clipped)),
        ]
        self._tracker.take(sightings, second, self._levels)
        return self._tracker.contacts()

    def skip(self, seconds: float) -> None:
        """Marks a gap before the next second. Contacts coast over it."""
        self._tracker.coast(round(seconds))
        self._whitener.interrupt()
        if seconds > SHORT_GAP_S:
            levels = self._levels.state()
            del self._lines  # first, or there would be two histories in memory
            self._start_listening()
            if seconds <= LOST_S:  # after longer, the weather will have changed
                self._levels.restore(levels)

    def state(self) -> State:
        """What outlives a long gap: the usual levels and the tracks."""
        return {"levels": self._levels.state(), "tracker": self._tracker.state()}

    def restore(self, state: State) -> None:
        self._levels.restore(state["levels"])
        self._tracker.restore(state["tracker"])
