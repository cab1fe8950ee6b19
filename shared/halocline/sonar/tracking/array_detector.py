"""The detector of an array: spectra, detection and tracking, once a second."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from halocline.arrays import Floats
from halocline.packing import State
from halocline.sonar.array.beamformer import formed_layout
from halocline.sonar.array.directions import BeamAxis
from halocline.sonar.array.layout import Layout
from halocline.sonar.array.response import response_of
from halocline.sonar.detection.hydrophones import Hydrophones
from halocline.sonar.detection.receiver import Receiver
from halocline.sonar.detection.search import Search
from halocline.sonar.detection.supplied_beams import SuppliedBeams
from halocline.sonar.spectra.band import Exclusion, SearchBand
from halocline.sonar.spectra.display import Display
from halocline.sonar.spectra.frames import Framer
from halocline.sonar.tracking.contact import Contact
from halocline.sonar.tracking.first_release import restore_tracks
from halocline.sonar.tracking.tracker import LOST_S, Tracker

SHORT_GAP_S = 10  # the sums carry on over a gap up to this long
WARM_UP_S = 8  # the shorter of the two windows
STATE_VERSION = 2


class ArrayDetector:
    _heard_s: int
    _framer: Framer
    _search: Search

    def __init__(self, band: SearchBand, layout: Layout, false_contacts_per_hour: float) -> None:
        self.band, self._false_per_s = band, min(false_contacts_per_hour / 3600, 1)
        self.band_hz = band.band_hz
        self._adaptive = layout.kind == "hydrophones"
        self._layout = (
            formed_layout(layout.element_xyz_m or (), layout.sound_speed_m_s) if self._adaptive else layout
        )
        self._heading_deg: float | None = None
        self._lag_deg = 0.0
        """How far the array had yet to turn, at the time of the evidence, to reach that heading."""
        # Once glibc has freed a block this large, it stops handing the memory of each second's temporary
        # arrays back to the system, and faulting it in again, which costs a quarter of the time.
        np.empty(24 << 20, np.uint8)
        self._receiver = self._new_receiver()
        self._tracker = Tracker(self._receiver, self._layout)
        self._start_listening()

    @property
    def warming_up(self) -> bool:
        return self._heard_s < WARM_UP_S

    @property
    def display(self) -> Display:
        band, shown = self.band, self._search.display() if self._heard_s else None
        return shown or Display.dead(self._layout.channels, band.bins, band.first_bin, band.bin_hz)

    def exclude(self, exclusions: Sequence[Exclusion]) -> None:
        self._tracker.exclusions = exclusions

    def push(
        self, samples: Floats, bridged_share: float, clipping: Collection[int], heading_deg: float | None
    ) -> list[Contact]:
        turn_deg = self._turn_to(heading_deg)
        sources = self._tracker.predict(turn_deg)
        if framed := self._framer.push(samples):
            self._heard_s += 1
            clipped = np.zeros(len(samples), bool)
            clipped[list(clipping)] = True
            # Stand-ins repeat the level before them, so a band's level varies as if it had fewer bins.
            steadiness = 1 / (1 + 4 * bridged_share)
            self._tracker.update(
                *self._search.push(
                    *framed, sources, clipping=clipped, steadiness=steadiness, turn_deg=turn_deg
                )
            )
        else:
            self._heard_s = 0
            self._tracker.coast(0)
        contacts = self._tracker.contacts((self._heading_deg or 0) - self._lag_deg)
        return [self._in_the_feeds_units(contact) for contact in contacts]

    def skip(self, seconds: float) -> None:
        self._tracker.coast(seconds)
        self._framer.interrupt()
        self._lag_deg = 0.0
        if seconds > SHORT_GAP_S:
            usual = self._search.broadband.background.usual()
            del self._search  # first, or there would be two histories in memory
            self._receiver.restart()
            self._start_listening()
            if seconds <= LOST_S:  # after longer, the weather will have changed
                self._search.broadband.background.resume(usual)

    def state(self) -> State:
        return {
            "version": STATE_VERSION,
            "heading_deg": [self._heading_deg, self._lag_deg],
            "usual": self._search.broadband.background.usual(),
            "tracker": self._tracker.state(),
            "recent": {
                "heard_s": self._heard_s,
                "framer": self._framer.state(),
                "search": self._search.state(),
            },
        }

    def restore(self, state: State) -> None:
        if "version" not in state:
            restore_tracks(self._tracker, self.band, state)
            return
        self._heading_deg, self._lag_deg = state["heading_deg"]
        self._tracker.restore(state["tracker"])
        self._search.broadband.background.resume(state["usual"])
        if recent := state.get("recent"):
            self._heard_s = recent["heard_s"]
            self._framer.restore(recent["framer"])
            self._search.restore(recent["search"])

    def _new_receiver(self) -> Receiver:
        if self._adaptive:
            return Hydrophones(self.band, response_of(self._layout, tuple(self.band.cell_hz.tolist())))
        return SuppliedBeams(self.band, BeamAxis(self._layout.channels, self._layout.circular))

    def _start_listening(self) -> None:
        self._heard_s = 0
        self._framer = Framer(self.band, hydrophones=self._adaptive)
        self._search = Search(self._receiver, self._false_per_s)

    def _turn_to(self, heading_deg: float | None) -> float:
        """A heading is the second's mean, and the evidence is a quarter of a second older."""
        before_deg, self._heading_deg = self._heading_deg, heading_deg
        step_deg = (
            0.0 if before_deg is None or heading_deg is None else (heading_deg - before_deg + 180) % 360 - 180
        )
        lag_deg, self._lag_deg = self._lag_deg, step_deg / 4 * self._framer.joined
        return step_deg + lag_deg - self._lag_deg

    def _in_the_feeds_units(self, contact: Contact) -> Contact:
        scale = self._framer.scale or 1
        return replace(
            contact,
            power=contact.power * (2 / (self.band.samples * scale)) ** 2,
            sound=None if contact.sound is None else contact.sound / np.float32(scale),
        )
