"""The sonar detector: one second of sound in, the current contacts out.

>>> rng = np.random.default_rng(0)
>>> beams = rng.normal(size=(16, 10 * 512)).astype(np.float32)
>>> beams[5] += 0.5 * np.sin(2 * np.pi * 100.3 * np.arange(10 * 512) / 512)
>>> detector = Detector(512, Layout("beams", 16))
>>> for second in np.split(beams, 10, axis=1):
...     contacts = detector.push(second)
>>> [(round(contact.beam), round(contact.tonals_hz[0])) for contact in contacts]
[(5, 100)]
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from halocline.arrays import Floats
from halocline.errors import InputError
from halocline.packing import State
from halocline.sonar.array.bearings import Bearings
from halocline.sonar.array.layout import Layout
from halocline.sonar.passages.detector import PassageDetector
from halocline.sonar.passages.passage import Passage
from halocline.sonar.spectra.band import Exclusion, SearchBand
from halocline.sonar.spectra.display import Display
from halocline.sonar.tracking.array_detector import ArrayDetector
from halocline.sonar.tracking.contact import Contact

FEWEST_BEAMS = 6  # fewer are no check on each other, and are heard as hydrophones


def tells_direction(layout: Layout) -> bool:
    return layout.channels >= FEWEST_BEAMS if layout.kind == "beams" else bool(layout.element_xyz_m)


class Detector:
    """Takes beams or hydrophones. Given their positions, it forms 64 adaptive beams from hydrophones.

    Channels that tell no direction go to `sonar.passages`, which alone uses `full_rate_hz` and `upper`.
    """

    def __init__(
        self,
        sample_rate_hz: float,
        layout: Layout,
        *,
        false_contacts_per_hour: float = 1.0,
        band_hz: tuple[float, float] | None = None,
        full_rate_hz: float | None = None,
    ) -> None:
        self._shape, self._bearings = (layout.channels, round(sample_rate_hz)), Bearings(layout)
        self._inner: ArrayDetector | PassageDetector
        if tells_direction(layout):
            self._inner = ArrayDetector(SearchBand(sample_rate_hz, band_hz), layout, false_contacts_per_hour)
        else:
            self._inner = PassageDetector(
                sample_rate_hz,
                layout.channels,
                false_contacts_per_hour=false_contacts_per_hour,
                band_hz=band_hz,
                full_rate_hz=full_rate_hz,
            )

    @property
    def band_hz(self) -> tuple[float, float]:
        """The band that is searched."""
        return self._inner.band_hz

    @property
    def warming_up(self) -> bool:
        """Too little has been heard for an empty list to mean all clear."""
        return self._inner.warming_up

    @property
    def display(self) -> Display:
        """The newest second, as the detector saw it."""
        return self._inner.display

    @property
    def passages(self) -> dict[int, Passage] | None:
        """By contact, where the detector keeps them itself. For an array, `PassageLog` does."""
        return self._inner.passages if isinstance(self._inner, PassageDetector) else None

    def exclude(self, exclusions: Sequence[Exclusion]) -> None:
        self._inner.exclude(exclusions)

    def push(
        self,
        samples: Floats,
        bridged_share: float = 0.0,
        clipping: Collection[int] = (),
        *,
        heading_deg: float | None = None,
        time: float | None = None,
        upper: Floats | None = None,
    ) -> list[Contact]:
        """One second of finite (channels, samples). A channel that holds one value throughout is dead.

        `bridged_share` of the recent sound is a stand-in for frames that were lost. The channels in
        `clipping` were cut off at their rails, which no longer shows once they are resampled.
        `heading_deg` is the true bearing of the array's +y, as a mean over the second.
        """
        if samples.shape != self._shape:
            raise InputError("one second is {} × {} samples, not {}".format(*self._shape, samples.shape))
        samples = np.asarray(samples, np.float32)
        if isinstance(self._inner, ArrayDetector):
            return self._inner.push(np.ascontiguousarray(samples), bridged_share, clipping, heading_deg)
        contacts = self._inner.push(samples, clipping, time=time, upper=upper)
        if not self._bearings.known:
            return contacts
        return [
            replace(one, bearing_deg=self._bearings.at(one.beam, False, heading_deg or 0)) for one in contacts
        ]

    def skip(self, seconds: float) -> None:
        """Marks a gap before the next second. Contacts coast over it."""
        self._inner.skip(seconds)

    def state(self) -> State:
        """With all of it, a restored detector continues identically.

        An array's has the key `recent`, with the last half minute of spectra. They are large, and the next
        `push` overwrites them. Without them, a restored detector keeps its contacts and warms up again.
        """
        return self._inner.state()

    def restore(self, state: State) -> None:
        self._inner.restore(state)
