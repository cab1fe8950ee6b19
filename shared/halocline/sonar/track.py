"""One target: its place, the lines and broadband sound that it is known by, and whether it is there."""

from dataclasses import asdict
from typing import Self

import numpy as np

from halocline.arrays import Floats, Integers, Mask
from halocline.packing import State
from halocline.sonar.band_levels import BandLevels
from halocline.sonar.beam_filter import BeamFilter, BeamGrid
from halocline.sonar.presence import CONTACT_TOLL, FULL_CREDIT, Broadband, combined, spend
from halocline.sonar.propeller import demon
from halocline.sonar.sidelobes import stand_alone
from halocline.sonar.sightings import BroadbandSighting, LineSighting, Sighting, bridged, is_unplaced, locate
from halocline.sonar.spectra.history import HISTORY_S
from halocline.sonar.tonals import Tonals
from halocline.sonar.whitener import Second

STRONG_SIGMAS = 8.0  # expected in one second
STRONG_TOLL = 0.8  # noise alone spends a full credit in about 15 s
MIN_HOLD_S = 18  # no fade shorter than this ends a contact
CLEAR_LINE = 5.0  # times the noise in a bin: the short window finds it
MAX_HIDDEN_S = 180  # behind a louder ship; after that, silence counts against it again
FADE_NATS = -3.0  # in any one second, a target is silent with a chance of 5%

EVIDENCE_AGE_S = 0.75  # the middle of a second's two frames
COURSE_KNOWN_S = 8  # a younger track has no course to coast on
RATE_MEMORY_S = 12
RHYTHM_BATCH_S = 4
RHYTHM_BATCHES = 4
_SAVED = (
    "number",
    "rate",
    "lobe_beams",
    "credit",
    "silent_s",
    "unheard_s",
    "hidden_s",
    "age_s",
    "shaft_rate_hz",
    "blade_rate_hz",
)


class Track:
    def __init__(self, grid: BeamGrid, filter_: BeamFilter) -> None:
        self._grid, self._space = grid, grid.space
        self.filter = filter_
        self.number = 0
        self.rate = filter_.rate
        """Beams a second, steadier than the filter's."""
        self.tonals = Tonals()
        self.broadband: Broadband | None = None
        self.profile: Floats = np.zeros(grid.space.beams)
        """Without a geometry, its evidence on each hydrophone over the last seconds."""
        self.lobe_beams = 1.0
        """The width of the narrowest main lobe that it has shown."""
        self.credit = FULL_CREDIT
        self.heard = True
        self.silent_s = 0
        """Since it was last `heard`."""
        self.unheard_s = 0
        """Since its credit was last full."""
        self.hidden_s = 0
        self.age_s = 0
        self.shaft_rate_hz: float | None = None
        self.blade_rate_hz: float | None = None
        self._sound: list[Floats] = []
        self._envelopes: list[Floats] = []

    @classmethod
    def starting_with(cls, number: int, grid: BeamGrid, sighting: Sighting) -> Self:
        track = cls(grid, _filter_at(grid, sighting))
        track.number, track.lobe_beams = number, len(sighting.lobe)
        track.profile[:] = sighting.profile
        track.add(sighting)
        return track

    @property
    def beam(self) -> float:
        return self.filter.beam if self._space.directional else float(self.profile.argmax())

    @property
    def beam_now(self) -> float:
        """At the end of the newest second. The evidence, and so `beam`, is a little older."""
        beam, beams = (
            self.beam + self.filter.rate * EVIDENCE_AGE_S * self._space.directional,
            self._space.beams,
        )
        return beam % beams if self._space.circular else min(max(beam, 0), beams - 1)

    @property
    def loudness(self) -> float:
        """Its broadband power over the noise's."""
        return self.broadband.strength if self.broadband else 0.0

    @property
    def is_unplaced(self) -> bool:
        return is_unplaced(self._space, self.lobe_beams, self.tonals.strengths.max(initial=self.loudness))

    @property
    def ended(self) -> bool:
        return self.credit <= 0 and self.unheard_s >= MIN_HOLD_S

    @property
    def found_again_within_s(self) -> int:
        """How much sound it takes to tell that it has gone, when all the sums start afresh."""
        return MIN_HOLD_S if self.tonals.strengths.max(initial=0) > CLEAR_LINE else HISTORY_S

    def lobe(self) -> Integers:
        if not self._space.directional:
            return locate(self._space, self.profile, int(self.beam), np.ones(self._space.beams, bool))[1]
        return np.flatnonzero(self._space.within(self.beam, max(self.lobe_beams / 2, 0.8)))

    def surroundings(self, trail_s: int = 0) -> Mask:
        """The beams that its sound may reach, now and over the last `trail_s` seconds."""
        if not self._space.directional:
            return np.ones(self._space.beams, bool)
        travel = self.filter.rate * trail_s
        return self._space.within(self.beam - travel / 2, (self.lobe_beams + abs(travel)) / 2 + 1.25)

    def held_lines(self, second: Second) -> Floats:
        """The bins of the lines that are still heard here, and not as the sidelobes of something louder."""
        bins, around = np.rint(self.tonals.bins).astype(np.intp), self._space.around(self.beam)
        recent = second.recent[:, bins]
        heard = self.tonals.credits > FULL_CREDIT * 2 / 3
        held: Mask = 5 * recent[around].max(axis=0) > recent.max(axis=0)
        if (heard & ~held).any():
            held |= stand_alone(self._space, second, around[recent[around].argmax(axis=0)], bins)
        return self.tonals.bins[heard & held]

    def move_to(self, sighting: Sighting) -> None:
        self.filter = _filter_at(self._grid, sighting)

    def add(self, sighting: Sighting) -> None:
        if self.is_unplaced and len(sighting.lobe) < self.lobe_beams:
            self.move_to(sighting)
        self.lobe_beams = min(self.lobe_beams, max(len(sighting.lobe), 0.7 * self.lobe_beams))
        if isinstance(sighting, LineSighting):
            self.tonals.add(sighting)
        elif isinstance(sighting, BroadbandSighting) and (
            not self.broadband
            or (
                sighting.is_fresh
                and (sighting.view, sighting.band) != (self.broadband.view, self.broadband.band)
            )
        ):
            self.broadband = Broadband(sighting.view, sighting.band, sighting.strength)
        if sighting.is_fresh:
            self.credit = max(self.credit, FULL_CREDIT / 2)

    def follow(self, second: Second, levels: BandLevels, masked: bool, drowned: bool, taken: Mask) -> None:
        """Another ship's noise may have `masked` its broadband sound, and `drowned` its lines."""
        space = self._space
        self.age_s += 1
        blind = self.age_s > COURSE_KNOWN_S and (drowned or (masked and not self._has_steady_line()))
        self.hidden_s = self.hidden_s + 1 if blind else 0
        hidden = 0 < self.hidden_s <= MAX_HIDDEN_S
        if space.directional:
            if (
                self.hidden_s == 1
            ):  # its last seconds were bent by the other ship; earlier ones give its course
                self.filter = BeamFilter.starting_at(
                    self._grid, self.beam, 0.4, self.rate, 0.01, other_rates=0
                )
            self.filter.advance(blind=hidden)
            self.rate += (self.filter.rate - self.rate) / min(max(self.age_s / 4, 1), RATE_MEMORY_S)
        if hidden:
            self.heard = True  # as well as it can be
            return
        beams = np.flatnonzero(second.live)
        beam = int(beams[np.abs(space.offsets(beams, self.beam)).argmin()])
        parts = [self.tonals.follow(second, beam)] if self.tonals else []
        if self.broadband and not (masked and parts):
            parts.append(self.broadband.follow(levels, beam, masked, taken))
        evidence = combined(parts)
        likelihood = bridged(space, evidence.log_likelihood, second.live)
        if space.directional:
            # The longer it has been unheard, the more it takes to move it off its course.
            silent_nats = FADE_NATS + 0.8 * (FULL_CREDIT - self.credit)
            self.filter.update(likelihood, silent_nats, self.lobe_beams)
        else:
            self.profile += (np.maximum(likelihood, 0) * second.live - self.profile) / min(self.age_s + 1, 10)
        # Silence shows at once in a strong target, and only over several seconds in a weak one.
        strong = evidence.expected > STRONG_SIGMAS
        self.credit = float(spend(self.credit, evidence.score, STRONG_TOLL if strong else CONTACT_TOLL))
        if strong or self.silent_s > 2:
            self.heard = evidence.score > STRONG_SIGMAS / 2 or self.credit == FULL_CREDIT
        else:
            self.heard = self.credit > FULL_CREDIT - 4
        self.silent_s = 0 if self.heard else self.silent_s + 1
        self.unheard_s = 0 if self.credit == FULL_CREDIT else self.unheard_s + 1
        # What has fallen silent is dropped, unless nothing would be left to know the target by.
        broadband = self.broadband if self.broadband and self.broadband.credit else None
        if broadband or self.tonals.credits.any():
            self.tonals.keep(self.tonals.credits > 0)
            self.broadband = broadband

    def _has_steady_line(self) -> bool:
        return bool((self.tonals.credits > FULL_CREDIT / 2).any()) or not self.broadband

    def listen(self, samples: Floats) -> None:
        """Looks for a propeller's rhythm in its beam."""
        self._sound.append(samples[self._space.nearest(self.beam)].copy())
        if len(self._sound) == RHYTHM_BATCH_S:
            self._envelopes = [*self._envelopes, demon.envelope(np.array(self._sound))][-RHYTHM_BATCHES:]
            self._sound = []
            if len(self._envelopes) < RHYTHM_BATCHES or self.age_s // RHYTHM_BATCH_S % 2 == 0:
                spectrum = demon.envelope_spectrum(np.concatenate(self._envelopes))
                self.shaft_rate_hz, self.blade_rate_hz = demon.propeller_rates(*spectrum)

    def coast(self, seconds: int) -> None:
        """Over missing data, which says nothing about whether it is there."""
        self._sound, self._envelopes = [], []
        for _ in range(seconds * self._space.directional):
            self.filter.advance(blind=True)

    def state(self) -> State:
        return {
            "chances": self.filter.chances.copy(),
            "tonals": self.tonals.table.copy(),
            "broadband": asdict(self.broadband) if self.broadband else None,
            "profile": self.profile.copy(),
            **{name: getattr(self, name) for name in _SAVED},
        }

    @classmethod
    def from_state(cls, grid: BeamGrid, state: State) -> Self:
        track = cls(grid, BeamFilter(grid, np.array(state["chances"])))
        track.tonals = Tonals(state["tonals"])
        track.broadband = Broadband(**state["broadband"]) if state["broadband"] else None
        track.profile[:] = state["profile"]
        for name in _SAVED:
            setattr(track, name, state[name])
        return track


def _filter_at(grid: BeamGrid, sighting: Sighting) -> BeamFilter:
    beam_sd = max(0.4, len(sighting.lobe) / 8)
    return BeamFilter.starting_at(grid, sighting.beam, beam_sd, sighting.rate, 1 / sighting.window_s)
