"""Turns sightings into one contact a target."""

import numpy as np

from halocline.arrays import Floats, Mask
from halocline.packing import State
from halocline.sonar.band_levels import BandLevels
from halocline.sonar.beam_filter import BeamGrid
from halocline.sonar.contact import Contact
from halocline.sonar.harmonics import harmonic_families
from halocline.sonar.line_vetting import SIDELOBE_SHARE
from halocline.sonar.presence import FULL_CREDIT
from halocline.sonar.search_space import SearchSpace
from halocline.sonar.sidelobes import APART_BEAMS, in_both_places
from halocline.sonar.sightings import Known, LineSighting, Sighting, is_unplaced
from halocline.sonar.spectra.history import HISTORY_S
from halocline.sonar.tonals import MAX_LINES
from halocline.sonar.track import Track
from halocline.sonar.whitener import Second

MAX_CONTACTS = 32
MAX_SNR = 1e15  # a test tone with no noise would be infinite, which JSON cannot hold
SAME_TARGET_BEAMS = 1.5  # two sounds closer than this are taken for one target, until they part
SAME_LINE_BEAMS = (
    5.0  # a known line found again this near its contact is not a second ship with the same engine
)
GRATING_LOBE = 0.8  # a beamformer that hears a sound this well towards a contact cannot tell the two apart
SAME_RATE = 0.025  # beams a second
CLEARLY_LOUDER = 4.0  # 6 dB: a ship this much louder than its neighbour is not pulled by it
MAX_COAST_S = 30  # a rate says little about a longer gap
LOST_S = 300  # after a longer gap, another ship may have come
SKIRT_BINS = 10  # how far a loud line spills over
DOUBLE_S = 20  # long enough for a new track to settle
DROWNING = 0.7  # broadband power over the noise that takes over 2 dB off the lines behind it
CLEAR_LINES = 15  # lines this many times louder than that noise are followed through it
REVIEW_S = 10  # how often a contact is searched for sounds that are better than those it is known by


class Tracker:
    def __init__(self, space: SearchSpace) -> None:
        self._space = space
        self._grid = BeamGrid(space)
        self._tracks: list[Track] = []
        self._reported: dict[int, Contact] = {}
        self._departed: list[Track] = []
        """Ended, but still in the longest sums."""
        self._lost: list[Track] = []
        """From before a long gap, and not yet heard again."""
        self._issued = 0

    def follow(self, second: Second, samples: Floats, levels: BandLevels) -> None:
        space = self._space
        lobes = np.array([space.within(track.beam, track.lobe_beams / 2 + 0.75) for track in self._tracks])
        masking = [self._masking(track) for track in self._tracks]
        for track, own, (masked, drowned) in zip(self._tracks, lobes, masking, strict=True):
            track.follow(second, levels, masked, drowned, taken=lobes.sum(axis=0) > own)
            track.listen(samples)
            if space.exclusions:
                kept = np.array([not space.excludes(track.beam, bin_) for bin_ in track.tonals.bins], bool)
                if track.broadband or kept.any():
                    track.tonals.keep(kept)
        for track in self._departed + self._lost:
            track.silent_s += 1
        ended = [track for track in self._tracks if track.ended]
        self._departed = [track for track in self._departed + ended if track.silent_s <= HISTORY_S]
        self._tracks = [track for track in self._tracks if not track.ended and not self._is_double(track)]
        self._lost = [track for track in self._lost if track.silent_s < track.found_again_within_s]

    def coast(self, seconds: int) -> None:
        self._departed = []
        if seconds > LOST_S:
            # What is on its beam by now may be another ship, so only its own lines can claim its number.
            self._lost += [track for track in self._tracks if track.tonals]
            self._tracks = []
        for track in self._tracks:
            track.coast(min(seconds, MAX_COAST_S))

    def occupied(self) -> Mask:
        """The beams that a contact's sound may reach."""
        occupied = np.zeros(self._space.beams, bool)
        for track in self._tracks:
            occupied |= track.surroundings()
        return occupied

    def known(self, second: Second) -> Known:
        beams, open_beams, broadband = np.zeros((3, self._space.beams), bool)
        lines = []
        for track in self._tracks:
            lobe = track.lobe() if self._space.directional else slice(None)
            review = track.age_s % REVIEW_S == 0
            near = track.surroundings(trail_s=HISTORY_S)
            beams[lobe] = True
            open_beams[lobe] |= len(track.tonals) < MAX_LINES or review
            if track.broadband and not review:
                broadband |= near
            lines.append((near, track.held_lines(second)))
        return Known(beams, open_beams, broadband, lines)

    def take(self, sightings: list[Sighting], second: Second, levels: BandLevels) -> None:
        # The best placed first, so that the vaguer ones find a contact to join.
        for sighting in sorted(sightings, key=lambda one: len(one.lobe) // 3):
            if isinstance(sighting, LineSighting) and self._is_known_line(sighting, second):
                continue
            fits = sorted((self._misfit(sighting, track), track.number, track) for track in self._tracks)
            if fits and fits[0][0] < 1:
                # During a crossing a new sound could be either ship's, so it waits until they have parted.
                if len(fits) == 1 or fits[1][0] > 1.5:
                    fits[0][2].add(sighting)
            elif len(self._tracks) < MAX_CONTACTS and not self._is_afterglow(sighting):
                before = self.occupied()
                self._tracks.append(Track.starting_with(self._number_for(sighting), self._grid, sighting))
                levels.baseline.unlearn(np.flatnonzero(self.occupied() & ~before), sighting.window_s)

    def contacts(self) -> list[Contact]:
        """One that has fallen silent stays as it was last heard."""
        self._reported = {
            track.number: (not track.heard and self._reported.get(track.number)) or self._describe(track)
            for track in self._lost + self._tracks
        }
        return list(self._reported.values())

    def state(self) -> State:
        return {
            "issued": self._issued,
            "tracks": [track.state() for track in self._tracks],
            "lost": [track.state() for track in self._lost],
        }

    def restore(self, state: State) -> None:
        self._issued = int(state["issued"])
        self._tracks = [Track.from_state(self._grid, saved) for saved in state["tracks"]]
        self._lost = [Track.from_state(self._grid, saved) for saved in state["lost"]]

    def _number_for(self, sighting: Sighting) -> int:
        for track in self._lost:
            near = (
                self._space.distance(track.beam, sighting.beam) <= SAME_LINE_BEAMS
                or not self._space.directional
            )
            if near and isinstance(sighting, LineSighting) and track.tonals.find(sighting.bin) is not None:
                self._lost.remove(track)
                return track.number
        self._issued += 1
        return self._issued

    def _is_afterglow(self, sighting: Sighting) -> bool:
        """Its long window may hold another target, whose path it crossed or which has fallen silent."""
        if sighting.is_fresh:
            return False
        back_s = np.arange(sighting.window_s + 1)
        for track in self._departed + self._tracks:
            if track.silent_s >= sighting.window_s:
                continue
            apart = self._space.offsets(sighting.beam - (sighting.rate - track.rate) * back_s, track.beam)
            reach = track.lobe_beams / 2 + 2 + abs(track.rate) * track.silent_s
            if not self._space.directional or np.abs(apart).min() < reach:
                return True
            if isinstance(sighting, LineSighting) and track.silent_s > 2:
                on_skirt = np.abs(track.tonals.bins - sighting.bin) < SKIRT_BINS
                if on_skirt.any():
                    return True
        return False

    def _apart(self, track: Track, other: Track) -> float:
        """In units of the distance within which two sounds cannot be told apart."""
        reach = max(SAME_TARGET_BEAMS, max(track.lobe_beams, other.lobe_beams) / 2)
        return self._space.distance(track.beam, other.beam) / reach

    def _masking(self, track: Track) -> tuple[bool, bool]:
        """Whether a ship that crosses it masks its broadband sound, and whether it drowns its lines."""
        loudest = 0.0
        for other in self._tracks:
            distance = self._space.distance(track.beam, other.beam)
            touching = distance < (track.lobe_beams + other.lobe_beams) / 2 + 1.25
            # Ships in company keep their distance, and each can be followed on its own beams.
            crossing = abs(track.rate - other.rate) > SAME_RATE or self._apart(track, other) < 1
            if other is not track and touching and crossing:
                loudest = max(loudest, other.loudness)
        masked = loudest > track.loudness / CLEARLY_LOUDER
        return masked, masked and loudest > max(track.tonals.snrs.sum() / CLEAR_LINES, DROWNING)

    def _is_double(self, track: Track) -> bool:
        """A track that has settled on an older one while young, or has only its lines, is the same target."""
        for other in self._tracks:
            if other.number < track.number and not other.ended and self._apart(track, other) < 0.6:
                shared = [other.tonals.find(bin_) is not None for bin_ in track.tonals.bins]
                alike = track.age_s <= DOUBLE_S or (all(shared) and (shared or track.hidden_s > DOUBLE_S))
                if alike and abs(track.filter.rate - other.filter.rate) < 2 * SAME_RATE:
                    other.tonals.absorb(track.tonals.table)
                    return True
        return False

    def _is_known_line(self, sighting: LineSighting, second: Second) -> bool:
        """A listed line that turns up away from its contact has left it, or the contact has lost its way."""
        for track in self._tracks:
            tonals, line = track.tonals, track.tonals.find(sighting.bin)
            if line is None:
                continue
            distance = self._space.distance(track.beam, sighting.beam)
            reach = SAME_LINE_BEAMS + len(sighting.lobe) / 2 + (track.unheard_s + track.hidden_s) / 10
            if not self._space.directional or distance <= max(SAME_TARGET_BEAMS, len(sighting.lobe) / 2):
                return True
            if not self._space.formed and distance > reach + abs(track.filter.rate) * sighting.window_s:
                continue
            if distance > APART_BEAMS and in_both_places(self._space, second, sighting, track.beam):
                continue
            if sighting.profile[track.lobe()].max() > 1.5 * SIDELOBE_SHARE:
                return True
            if track.hidden_s:
                track.move_to(sighting)
                return True
            if not sighting.is_fresh and tonals.credits[line] >= FULL_CREDIT - 2:
                return True  # the long sums still hold it where it used to be
            others = np.arange(len(tonals)) != line
            heard = others & (tonals.credits >= FULL_CREDIT - 1)
            if tonals.snrs[line] < 3 * tonals.snrs[heard].sum():
                tonals.keep(others)
                return False
            track.move_to(sighting)
            return True
        return False

    def _misfit(self, sighting: Sighting, track: Track) -> float:
        """Below 1 if the sound may be this track's. Without a geometry, every sound is."""
        space, is_line = self._space, isinstance(sighting, LineSighting)
        if not space.directional:
            return 0.0
        # A long window places a moving target anywhere along its recent path.
        back_s = np.linspace(0, sighting.window_s / (2 if is_line else 1), 9)
        places = track.beam - (track.filter.rate - sighting.rate) * back_s
        reach = max(SAME_TARGET_BEAMS, len(sighting.lobe) / 2, track.lobe_beams / 3) + track.filter.beam_sd
        misfit = float(np.abs(space.offsets(places, sighting.beam)).min()) / (
            reach + min(track.hidden_s / 20, 2)
        )
        grating = space.formed and is_line and sighting.profile[space.nearest(track.beam)] > GRATING_LOBE
        anywhere = track.is_unplaced or is_unplaced(space, len(sighting.lobe), sighting.strength)
        return min(misfit, 0.99) if grating or anywhere else misfit

    def _describe(self, track: Track) -> Contact:
        tonals_hz = np.sort(self._space.frequency_hz(track.tonals.bins)).round(2)
        snr = track.tonals.snrs.max(initial=0) * self._space.bin_hz
        return Contact(
            number=track.number,
            beam=track.beam_now,
            beams=track.lobe().tolist(),
            beam_rate_per_s=track.rate if self._space.directional else None,
            tonals_hz=tonals_hz.tolist(),
            harmonic_families=harmonic_families(tonals_hz),
            snr_db=float(10 * np.log10(min(MAX_SNR, snr or track.loudness))),
            shaft_rate_hz=track.shaft_rate_hz,
            blade_rate_hz=track.blade_rate_hz,
        )
