"""One arrival: where it comes from, the sounds that it is known by, and whether it is there."""

from dataclasses import asdict

import numpy as np

from halocline.arrays import Floats
from halocline.packing import State
from halocline.restorable import Restorable
from halocline.sonar.array.bearings import Bearings
from halocline.sonar.array.directions import BeamAxis
from halocline.sonar.detection.detections import (
    BroadbandDetection,
    Detection,
    KnownSource,
    LineDetection,
    Measurement,
)
from halocline.sonar.propeller.rates import PropellerRates
from halocline.sonar.spectra.band import CELL_BINS, SearchBand
from halocline.sonar.spectra.frames import OverlapAdd
from halocline.sonar.tracking.broadband_sound import BroadbandSound
from halocline.sonar.tracking.contact import Contact
from halocline.sonar.tracking.existence import Existence
from halocline.sonar.tracking.motion import Motion
from halocline.sonar.tracking.tonals import SURE, Tonals

LASTING_S = 4  # a shorter sound is a call or a knock
RHYTHM_STRENGTH = 0.05  # no weaker sound shows its propeller


class SonarTrack(Restorable):
    SAVED = (
        *("serial", "number", "arrival_of", "unproven_s", "age_s", "found_after_s", "lost", "masked", "lobe"),
        *("aliases", "alias_log_odds", "bias_variance", "power", "echoes"),
        *("motion", "existence", "tonals", "broadband", "propeller", "_joiner"),
    )

    def __init__(self, serial: int, band: SearchBand, axis: BeamAxis, bearings: Bearings) -> None:
        self.serial = serial
        self.number = 0
        """Its contact's, or 0 while it has none."""
        self.arrival_of = 0
        """The serial of the track whose source it also comes from, or 0."""
        self.unproven_s = LASTING_S
        """How much longer it must be heard, as a source of its own, to become a contact."""
        self.age_s = self.found_after_s = 0
        self.lost = False
        """After a long gap, anything may be in its place. Only its own lines can find it again."""
        self.masked = False
        self.echoes = False
        """Its source has been heard along several paths, which bend the bearings of its lines."""
        self.lobe = np.inf
        """That of its sharpest sound, in beams."""
        self.aliases: Floats = np.zeros((1, 1))
        """Steps to the places that would sound the same. The first is none."""
        self.alias_log_odds: Floats = np.zeros(1)
        self.bias_variance = 0.0
        self.power = 0.0
        self.motion, self.existence = Motion(axis, bearings), Existence()
        self.tonals, self.broadband = Tonals(), BroadbandSound(band.cells)
        self.propeller, self._joiner = PropellerRates(band.sample_rate_hz), OverlapAdd(band)
        self.latest: Measurement | None = None
        self.sound: Floats | None = None
        self.contact: Contact | None = None
        """As it was last heard."""

    @property
    def audible(self) -> bool:
        return self.existence.audible and not self.lost

    @property
    def heard(self) -> bool:
        return self.audible and not self.masked

    @property
    def loudness(self) -> float:
        """All its power, over the sea's in one bin."""
        return float(CELL_BINS * self.broadband.spectrum.sum() + self.tonals.strengths.sum())

    def source(self) -> KnownSource:
        lines = self.tonals.known
        return KnownSource(
            position=self.motion.position,
            variance=self.motion.variance,
            rate=self.motion.rate,
            spectrum=self.broadband.spectrum,
            lobe=self.lobe,
            line_bins=self.tonals.bins[lines],
            line_strengths=self.tonals.strengths[lines],
            audible=self.audible,
            origin=self.arrival_of or self.serial,
        )

    def move_to(self, found: Detection) -> None:
        fix = found.fix
        # A short window says nothing of the rate, and only a loud source can be a fast one.
        loud = isinstance(found, BroadbandDetection) and found.spectrum.mean() > 10
        rate_sd = 0.6 if loud else 1.2 / min(max(found.window_s, 6), 24)
        self.motion.start(fix.positions[0], fix.variances[0], found.rate, rate_sd, fix.age_s)
        self.aliases, self.alias_log_odds = fix.positions - fix.positions[0], fix.log_odds
        self.bias_variance, self.lost = fix.bias_variance, False

    def add(self, found: Detection) -> None:
        self.lobe = min(self.lobe, found.fix.lobe)
        if isinstance(found, LineDetection):
            self.tonals.add(found.bin, found.strength)
            self.unproven_s *= bool(self.arrival_of)
        elif isinstance(found, BroadbandDetection) and found.heard:
            self.broadband.add(found, found.heard)
            self.latest = self.latest or found.heard
            if found.window_s > 1 and not self.arrival_of:  # the weakest take longer to tell from an echo
                self.unproven_s = min(self.unproven_s, 1 + found.window_s // 15)

    def follow(self, heard: Measurement, frames: Floats) -> None:
        """`frames` are those of `heard`, synthesised."""
        self.age_s += 1
        self.latest = heard
        ratios = self.tonals.follow(heard, self.broadband.spectrum) if self.tonals else []
        log_odds, expected = self.tonals.log_odds.tolist(), sum(self.tonals.strengths.tolist())
        if self.broadband:
            ratios.append(self.broadband.follow(heard))
            log_odds.append(self.broadband.log_odds)
            expected += self.broadband.deflection
        best = max(log_odds, default=-SURE)
        # A sound that has stopped while another goes on says nothing against the source.
        evidence = sum(ratio for ratio, odds in zip(ratios, log_odds, strict=True) if odds > best - SURE / 2)
        # A source of which nothing is expected is behind another, or it has faded away.
        faded = expected < 0.3
        self.masked = faded and self._is_behind_another(heard)
        self.existence.update(evidence if ratios and (not faded or (self.masked and self.number)) else -SURE)
        self.lost &= evidence < SURE
        if self.audible and heard.variance is not None:
            self.motion.update(heard.position, heard.variance)
            mean = self.bias_variance + (heard.bias_variance - self.bias_variance) / min(self.age_s, 4)
            self.bias_variance = min(mean, 1.5 * heard.bias_variance)
        if best > SURE - 1:
            self.tonals.keep(self.tonals.log_odds > -SURE)
            if self.broadband.log_odds <= -SURE and self.broadband:
                self.broadband.forget()
        self._listen(heard, frames)

    def _is_behind_another(self, heard: Measurement) -> bool:
        spectrum, lines = self.broadband.spectrum, self.tonals
        drowned = (lines.unmasked > 1.5 * lines.strengths).any()
        return bool(drowned or heard.clear @ spectrum < 0.7 * spectrum.sum())

    def interrupt(self) -> None:
        self.propeller.skip()
        self._joiner.interrupt()
        self.sound = None

    def state(self) -> State:
        return super().state() | {"contact": self.contact and asdict(self.contact) | {"sound": None}}

    def restore(self, state: State) -> None:
        super().restore(state)
        if saved := state["contact"]:
            families = [(fundamental_hz, members) for fundamental_hz, members in saved["harmonic_families"]]
            band_hz = saved["broadband_hz"] and tuple(saved["broadband_hz"])
            self.contact = Contact(**saved | {"harmonic_families": families, "broadband_hz": band_hz})

    def _listen(self, heard: Measurement, frames: Floats) -> None:
        spectrum, cells = self.broadband.spectrum, self.tonals.cells
        self.power = float(
            CELL_BINS * spectrum @ heard.noise + 1.2 * self.tonals.snrs(spectrum) @ heard.noise[cells]
        )
        self.sound = self._joiner.push(*frames)
        # While another ship is in its beam, so is that ship's propeller. A known one is only checked.
        due = self.age_s % 32 < 12 or not self.propeller.rates()[self.age_s > 60]
        if (
            due
            and self.audible
            and spectrum.max() > RHYTHM_STRENGTH
            and heard.clear @ spectrum > 0.6 * spectrum.sum()
        ):
            self.propeller.push(self.sound)
        else:
            self.propeller.skip()
