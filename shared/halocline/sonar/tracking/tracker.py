"""Keeps one track for each arrival, and one contact for each source."""

from collections.abc import Sequence
from itertools import combinations, groupby

import numpy as np

from halocline.arrays import Mask
from halocline.packing import State
from halocline.sonar.array.bearings import Bearings
from halocline.sonar.array.layout import Layout
from halocline.sonar.detection.detections import (
    BroadbandDetection,
    Detection,
    KnownSource,
    LineDetection,
    Measurement,
)
from halocline.sonar.detection.line_search import REVIEWED_STRENGTH
from halocline.sonar.detection.receiver import Receiver
from halocline.sonar.spectra.band import CELL_BINS, Exclusion
from halocline.sonar.spectra.frames import synthesised
from halocline.sonar.tracking.arrivals import carry_one_sound
from halocline.sonar.tracking.association import Association, matches
from halocline.sonar.tracking.contact import Contact
from halocline.sonar.tracking.description import Describer
from halocline.sonar.tracking.track import LASTING_S, SonarTrack

MAX_TRACKS = 32
STRAYED_BEAMS = 5.0  # a known line that is found this near its track is not another ship's
NEAR_RATE = 0.4  # beams a second; a source that moves so fast is near, and has steep echoes
KNOCK_S = 2  # the frames of so many seconds hold one knock, which must not take a contact away
LOUDEST_ARRIVAL = 100.0  # times a contact's power; what is louder shares sound with it only by leaking in
SETTLING_S = 20  # a younger track that lies on an older one is its double
MAX_COAST_S = 30  # a rate says little about a longer gap
LOST_S = 300  # after a longer gap, another ship may have come


class Tracker:
    def __init__(self, receiver: Receiver, layout: Layout) -> None:
        self._receiver, self._band, self._axis = receiver, receiver.band, receiver.grid.axis
        self._bearings, self._describer = Bearings(layout), Describer(receiver.band, layout)
        self.dimensions = receiver.grid.positions.shape[1]
        self.tracks: list[SonarTrack] = []
        self.exclusions: Sequence[Exclusion] = ()
        self._serials = self._numbers = 0

    def predict(self, turn_deg: float) -> list[KnownSource]:
        for track in self.tracks:
            track.motion.advance(1, turn_deg)
        return [track.source() for track in self.tracks]

    def coast(self, seconds: float) -> None:
        """Over missing data, which says nothing about whether a source is there."""
        self.tracks = [track for track in self.tracks if track.number and (track.tonals or seconds <= LOST_S)]
        for track in self.tracks:
            track.motion.advance(min(seconds, MAX_COAST_S), 0)
            track.interrupt()
            if seconds > LOST_S:
                track.lost = True
                track.broadband.forget()

    def update(self, measurements: Sequence[Measurement], detections: Sequence[Detection]) -> None:
        """One measurement for each source that `predict` gave."""
        if self.tracks:
            sounds = synthesised(self._band, [heard.frames for heard in measurements])
            for track, heard, frames in zip(self.tracks, measurements, sounds, strict=True):
                track.echoes |= abs(track.motion.sides[0].rate) > NEAR_RATE and not self._receiver.has_gains
                track.follow(heard, frames)
        self.tracks = [
            track
            for track in self.tracks
            if not track.existence.ended and (track.number or track.arrival_of or track.audible)
        ]
        lines = [found for found in detections if isinstance(found, LineDetection)]
        unclaimed = [found for found in detections if not isinstance(found, LineDetection)]
        for _, sources in groupby(lines, lambda line: line.bin):
            unclaimed += self._review(list(sources))
        # The best placed first, so that the vaguer ones find a track to join.
        for found in sorted(unclaimed, key=lambda one: (len(one.fix.log_odds), one.fix.variances[0, 0])):
            self._take(found)
        self._merge_doubles()
        for track in sorted(self.tracks, key=lambda one: -one.loudness):
            if not track.number and track in self.tracks:
                self._prove(track)

    def contacts(self, heading_deg: float) -> list[Contact]:
        contacts = [
            self._describer.describe(track, self._arrivals(track), self._excluded(track), heading_deg)
            for track in self.tracks
            if track.number
        ]
        return sorted(contacts, key=lambda contact: contact.number)

    def state(self) -> State:
        tracks = [track.state() for track in self.tracks]
        return {"serials": self._serials, "numbers": self._numbers, "tracks": tracks}

    def restore(self, state: State) -> None:
        self.tracks = []
        for saved in state["tracks"]:
            self.new_track().restore(saved)
        self._serials, self._numbers = state["serials"], state["numbers"]

    def new_track(self) -> SonarTrack:
        self._serials += 1
        self.tracks.append(SonarTrack(self._serials, self._band, self._axis, self._bearings))
        return self.tracks[-1]

    def _review(self, sources: list[LineDetection]) -> list[LineDetection]:
        """Takes all the sources of one line, and returns those that no track knows."""
        bin_, unknown = sources[0].bin, list(sources)
        owners, strayed = [track for track in self.tracks if track.tonals.at(bin_).any()], []
        for track in owners:
            own = [line for line in sources if Association(self._receiver, track, line).fits]
            unknown = [line for line in unknown if line not in own]
            if own and (track.lost or not track.tonals.known[track.tonals.at(bin_)].any()):
                track.add(own[0])
                track.lost = False
            strayed += [track] * (not own and sources[0].strength > REVIEWED_STRENGTH)
        for track in strayed:
            near = [line for line in sources if self._may_have_strayed(track, line)]
            others = ~track.tonals.at(bin_)
            keeps_a_sound = track.audible and (track.broadband or (track.tonals.log_odds[others] > 0).any())
            free = [
                line for line in near if line in unknown and not matches(self._receiver, self.tracks, line)
            ]
            if free and not keeps_a_sound:
                track.move_to(free[0])
                track.add(free[0])
                unknown.remove(free[0])
            else:
                track.tonals.keep(others)
        return [line for line in unknown if not self._excluded_at(line.fix.positions[0, 0])[round(bin_)]]

    def _may_have_strayed(self, track: SonarTrack, line: LineDetection) -> bool:
        reach = STRAYED_BEAMS + 2 * line.fix.lobe + 3 * track.motion.variance[0] ** 0.5
        return bool(self._axis.distance(track.motion.position[0], line.fix.positions[0, 0]) < reach)

    def _take(self, found: Detection) -> None:
        fitting = matches(self._receiver, [track for track in self.tracks if not track.lost], found)
        if not isinstance(found, LineDetection) and self._receiver.in_duct(
            found.fix.positions[0], found.fix.lobe
        ):
            filling = [track for track in self.tracks if track.broadband and self._share_the_duct(track)]
            fitting = [Association(self._receiver, track, found) for track in filling[:1]] or fitting
        # During a crossing a new sound could be either ship's, so it waits until they have parted.
        if len({match.track.arrival_of or match.track.serial for match in fitting}) == 1:
            fitting[0].place()
            fitting[0].track.add(found)
        elif not fitting and len(self.tracks) < MAX_TRACKS and not _is_masked(found):
            track = self.new_track()
            track.move_to(found)
            track.add(found)
            track.found_after_s = found.window_s
            if track.broadband and not self._receiver.has_gains and any(one.echoes for one in self.tracks):
                track.unproven_s = LASTING_S  # one second may not show that it is another echo

    def _merge_doubles(self) -> None:
        for first, second in combinations(
            sorted(self.tracks, key=lambda one: (not one.number, one.serial)), 2
        ):
            if second.number and self._share_the_duct(first, second):
                second.number = 0  # from now on it is another arrival
            if second.number and second.age_s > SETTLING_S:
                continue
            apart = np.abs(self._axis.difference(first.motion.position, second.motion.position)).max()
            parting = abs(first.motion.rate - second.motion.rate) > 0.05 and second.number
            if (
                apart < self._receiver.source_width
                and not (parting or first.lost)
                and {first, second} <= {*self.tracks}
            ):
                first.tonals.absorb(second.tonals.table)
                if second.broadband.log_odds > first.broadband.log_odds:
                    first.broadband = second.broadband
                self.tracks.remove(second)

    def _prove(self, track: SonarTrack) -> None:
        """Makes it a contact once it has lasted, unless it is another arrival from a known source."""
        for other in sorted(self.tracks, key=lambda one: -one.loudness):
            if other.arrival_of or other is track or not (other.number or other.loudness > track.loudness):
                continue
            drowns_it = track.loudness > LOUDEST_ARRIVAL * other.loudness
            if (
                self._on_one_bearing(track, other)
                or self._share_the_duct(track, other)
                or any(
                    carry_one_sound(track, one, self._band.first_bin)
                    for one in (other, *self._arrivals(other))
                    if one is not track and not drowns_it
                )
            ):
                for one in (track, *self._arrivals(track)):
                    one.arrival_of, one.unproven_s = other.serial, 3 * LASTING_S
                track.echoes = other.echoes = True
                break
        else:
            track.unproven_s = max(track.unproven_s - (track.heard and not self._is_excluded(track)), 0)
        source = next((one for one in self.tracks if one.serial == track.arrival_of), None)
        if track.arrival_of and not (source and track.unproven_s):
            self.tracks.remove(track)  # if it has become a source of its own, the search will find it again
            return
        if (
            source
            and track.heard
            and track.age_s >= KNOCK_S
            and track.unproven_s > 2 * LASTING_S
            and (not source.audible or track.loudness > 2 * source.loudness)
        ):
            self._hand_over(source, track)
        if not (track.number or track.unproven_s or self._is_excluded(track)):
            self._numbers += 1
            track.number, track.arrival_of = self._numbers, 0
            track.found_after_s += track.age_s

    def _on_one_bearing(self, track: SonarTrack, other: SonarTrack) -> bool:
        """Surface and seabed keep a sound's bearing, so these are nearly always arrivals from one source."""
        doubt = (
            sum(min(one.motion.variance[0], one.lobe**2 / 9) + one.bias_variance for one in (track, other))
            ** 0.5
        )
        reach = self._receiver.source_width + min(3 * doubt, 1.2)
        apart = self._axis.distance(track.motion.position[0], other.motion.position[0])
        return bool(self.dimensions == 2 and track.broadband and apart < reach)

    def _share_the_duct(self, *tracks: SonarTrack) -> bool:
        return all(self._receiver.in_duct(track.motion.position, track.lobe) for track in tracks)

    def _hand_over(self, source: SonarTrack, arrival: SonarTrack) -> None:
        """A contact is where its loudest arrival is."""
        for one in (source, *self._arrivals(source)):
            one.arrival_of = arrival.serial
        arrival.arrival_of = 0
        for name in ("number", "unproven_s", "found_after_s", "propeller", "contact"):
            own, theirs = getattr(arrival, name), getattr(source, name)
            setattr(arrival, name, theirs)
            setattr(source, name, own)

    def _arrivals(self, track: SonarTrack) -> list[SonarTrack]:
        return [one for one in self.tracks if one.arrival_of == track.serial]

    def _is_excluded(self, track: SonarTrack) -> bool:
        """It is still followed, so that its sidelobes are explained."""
        excluded = self._excluded(track)
        if not excluded.any() or not excluded[track.tonals.bins.astype(int)].all():
            return False
        return not track.broadband.stands_out(excluded.reshape(-1, CELL_BINS).sum(axis=1) == 0)

    def _excluded(self, track: SonarTrack) -> Mask:
        return self._excluded_at(track.motion.position[0])

    def _excluded_at(self, beam: float) -> Mask:
        """(bins,)."""
        excluded = np.zeros(self._band.bins, bool)
        for part in self.exclusions:
            if part.beams[self._axis.nearest(beam)]:
                excluded |= self._band.within(part.band_hz, margin_bins=1)
        return excluded


def _is_masked(found: Detection) -> bool:
    """Its sound lies where a known source's main lobe or grating lobe does, so nothing could follow it."""
    if not isinstance(found, BroadbandDetection) or found.heard is None:
        return False
    levels = np.log1p(found.spectrum)
    return bool(found.heard.clear @ levels < 0.2 * levels.sum())
