"""Turns sightings into one contact a target."""

from dataclasses import dataclass

import numpy as np

from halocline.arrays import Floats, Mask
from halocline.packing import State
from halocline.sonar.beam_filter import BeamGrid
from halocline.sonar.broadband import BroadbandSearch
from halocline.sonar.harmonics import harmonic_families
from halocline.sonar.line_search import Known
from halocline.sonar.line_vetting import SIDELOBE_SHARE
from halocline.sonar.search_space import SearchSpace
from halocline.sonar.sightings import LineSighting, Sighting
from halocline.sonar.spectra import Second
from halocline.sonar.track import FULL_CREDIT, MAX_LINES, Track

MAX_CONTACTS = 32
SAME_TARGET_BEAMS = 1.5  # two sounds closer than this are taken for one target, until they part
SAME_LINE_BEAMS = (
    5.0  # a known line found again this near its contact is not a second ship with the same engine
)
MAX_COAST_S = 30  # a rate says little about a longer gap
DOUBLE_S = 10


@dataclass(frozen=True)
class Contact:
    number: int
    """The same for as long as the target is followed."""
    beam: float
    beams: list[int]
    """Its main lobe, or the hydrophones that hear it."""
    beam_rate_per_s: float | None
    tonals_hz: list[float]
    harmonic_families: list[tuple[float, list[float]]]
    snr_db: float
    shaft_rate_hz: float | None
    blade_rate_hz: float | None


class Tracker:
    def __init__(self, space: SearchSpace) -> None:
        self._space = space
        self._grid = BeamGrid(space)
        self._tracks: list[Track] = []
        self._issued = 0

    def follow(self, second: Second, samples: Floats, levels: BroadbandSearch) -> None:
        for track in self._tracks:
            rivals = [other for other in self._tracks if other is not track and self._apart(track, other) < 2]
            track.resolved |= not rivals and track.age_s > 0
            track.follow(second, levels, crowded=any(other.broadband for other in rivals))
            track.listen(samples)
            excluded = [self._space.excludes(track.beam, bin_) for bin_ in track.lines["bin"]]
            if any(excluded) and (track.broadband or not all(excluded)):
                track.lines = track.lines[~np.array(excluded)]
        self._tracks = [track for track in self._tracks if not track.ended and not self._is_double(track)]

    def coast(self, seconds: int) -> None:
        for track in self._tracks:
            track.coast(min(seconds, MAX_COAST_S))

    def occupied(self) -> Mask:
        """The beams that a contact's sound may reach."""
        occupied = np.full(self._space.beams, bool(self._tracks) and not self._space.directional)
        for track in self._tracks:
            offsets = self._space.offsets(np.arange(self._space.beams), track.beam)
            occupied |= np.abs(offsets) <= track.lobe_beams / 2 + 1.5
        return occupied

    def known(self) -> Known:
        beams, open_beams = np.zeros((2, self._space.beams), bool)
        for track in self._tracks:
            lobe = track.lobe() if self._space.directional else slice(None)
            beams[lobe] = True
            open_beams[lobe] |= len(track.lines) < MAX_LINES or track.age_s % 15 == 0
        return Known(beams, open_beams, np.concatenate([[], *(track.lines["bin"] for track in self._tracks)]))

    def take(self, sightings: list[Sighting], levels: BroadbandSearch) -> None:
        # The best placed first, so that the vaguer ones find a contact to join.
        for sighting in sorted(sightings, key=lambda one: len(one.lobe) // 3):
            if isinstance(sighting, LineSighting) and self._is_known_line(sighting):
                continue
            if track := self._owner(sighting):
                track.add(sighting)
            elif len(self._tracks) < MAX_CONTACTS:
                self._issued += 1
                before = self.occupied()
                self._tracks.append(Track.starting_with(self._issued, self._grid, sighting))
                levels.baseline.unlearn(np.flatnonzero(self.occupied() & ~before), sighting.window_s)

    def contacts(self) -> list[Contact]:
        return [self._describe(track) for track in self._tracks]

    def state(self) -> State:
        return {"issued": self._issued, "tracks": [track.state() for track in self._tracks]}

    def restore(self, state: State) -> None:
        self._issued = int(state["issued"])
        self._tracks = [Track.from_state(self._grid, saved) for saved in state["tracks"]]

    def _apart(self, track: Track, other: Track) -> float:
        """In units of the distance within which two sounds cannot be told apart."""
        reach = max(SAME_TARGET_BEAMS, max(track.lobe_beams, other.lobe_beams) / 2)
        return self._space.distance(track.beam, other.beam) / reach

    def _is_double(self, track: Track) -> bool:
        """A young track that has settled on an older one was a badly placed sighting of it."""
        for other in self._tracks:
            if other.number < track.number and not track.resolved and self._apart(track, other) < 0.5:
                if track.age_s <= DOUBLE_S and abs(track.filter.rate - other.filter.rate) < 0.05:
                    other.keep_lines(np.concatenate([other.lines, track.lines]))
                    return True
        return False

    def _is_known_line(self, sighting: LineSighting) -> bool:
        """A listed line that turns up away from its contact has left it, or the contact has lost its way."""
        for track in self._tracks:
            line = track.line_at(sighting.bin)
            distance = self._space.distance(track.beam, sighting.beam)
            reach = SAME_LINE_BEAMS + len(sighting.lobe) / 2 + 3 * track.filter.beam_sd
            if line is None or distance > reach + abs(track.filter.rate) * sighting.window_s:
                continue
            here = sighting.profile[track.lobe()].max()
            if not self._space.directional or distance <= SAME_TARGET_BEAMS or here > 1.5 * SIDELOBE_SHARE:
                return True
            if sighting.window_s > 8 and track.lines["credit"][line] >= FULL_CREDIT - 2:
                return True  # the long sums still hold it where it used to be
            others = np.delete(track.lines, line)
            if (others["credit"] >= FULL_CREDIT - 1).any() and track.lines["snr"][line] < 3 * others[
                "snr"
            ].sum():
                track.lines = others
                return False
            track.move_to(sighting)
            return True
        return False

    def _owner(self, sighting: Sighting) -> Track | None:
        if not self._space.directional:
            return self._tracks[0] if self._tracks else None
        best, least = None, 1.0
        for track in self._tracks:
            # A long window places a moving target anywhere along its recent path.
            back_s = np.linspace(0, sighting.window_s * (0.5 if isinstance(sighting, LineSighting) else 1), 9)
            places = track.beam - (track.filter.rate - sighting.rate) * back_s
            distance = np.abs(self._space.offsets(places, sighting.beam)).min()
            reach = (
                max(SAME_TARGET_BEAMS, len(sighting.lobe) / 2, track.lobe_beams / 3) + track.filter.beam_sd
            )
            if distance / reach < least:
                best, least = track, distance / reach
        return best

    def _describe(self, track: Track) -> Contact:
        tonals_hz = np.sort(self._space.frequency_hz(track.lines["bin"])).round(2)
        snr = track.lines["snr"].max(initial=0) * self._space.bin_hz
        return Contact(
            number=track.number,
            beam=track.beam,
            beams=track.lobe().tolist(),
            beam_rate_per_s=track.filter.rate if self._space.directional else None,
            tonals_hz=tonals_hz.tolist(),
            harmonic_families=harmonic_families(tonals_hz),
            snr_db=float(10 * np.log10(snr or (track.broadband.strength if track.broadband else 1))),
            shaft_rate_hz=track.shaft_rate_hz,
            blade_rate_hz=track.blade_rate_hz,
        )
