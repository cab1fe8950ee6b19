"""One target: its place, the lines and the broadband sound that it is known by, and whether it is still there."""

from dataclasses import asdict, dataclass

import numpy as np

from halocline.arrays import Floats, Integers
from halocline.packing import State
from halocline.sonar import demon
from halocline.sonar.beam_filter import BeamFilter, BeamGrid
from halocline.sonar.broadband import BroadbandSearch
from halocline.sonar.search_space import CELL_BINS
from halocline.sonar.sightings import BroadbandSighting, LineSighting, Sighting, bridged, locate
from halocline.sonar.spectra import Second

MAX_LINES = 16
# Presence is a CUSUM: each second adds its score in σ, less the toll. Noise alone spends it in about 24 s.
FULL_CREDIT = 12.0
TOLL = 0.5
LINE_TOLL = 0.4
MIN_HOLD_S = 15  # no fade shorter than this ends a contact
RHYTHM_S = 16
RHYTHM_EVERY_S = 4
_POWER_SIGMA = 0.75  # of one second's whitened power
_LINE = np.dtype([("bin", "f8"), ("strength", "f8"), ("snr", "f8"), ("credit", "f8")])


@dataclass
class Broadband:
    view: int
    band: int
    strength: float
    credit: float = FULL_CREDIT


class Track:
    def __init__(self, number: int, grid: BeamGrid, filter_: BeamFilter) -> None:
        self.number = number
        self._grid, self._space = grid, grid.space
        self.filter = filter_
        self.lines = np.empty(0, _LINE)
        self.broadband: Broadband | None = None
        self.profile: Floats = np.zeros(grid.space.beams)
        """Its evidence on each beam, averaged over the last seconds."""
        self.lobe_beams = 1.0
        """The width of the narrowest main lobe that it has shown."""
        self.credit = FULL_CREDIT
        self.unheard_s = 0
        self.age_s = 0
        self.resolved = False
        """It has been well apart from every other track, so it is nobody's double."""
        self.shaft_rate_hz: float | None = None
        self.blade_rate_hz: float | None = None
        self._envelopes: list[Floats] = []

    @classmethod
    def starting_with(cls, number: int, grid: BeamGrid, sighting: Sighting) -> "Track":
        track = cls(number, grid, _filter_at(grid, sighting))
        track.profile = sighting.profile.astype(float)
        track.lobe_beams = len(sighting.lobe)
        track.add(sighting)
        return track

    @property
    def beam(self) -> float:
        return self.filter.beam if self._space.directional else float(self.profile.argmax())

    @property
    def ended(self) -> bool:
        return self.credit <= 0 and self.unheard_s >= MIN_HOLD_S

    def lobe(self) -> Integers:
        if not self._space.directional:
            return locate(self._space, self.profile, int(self.beam), np.ones(self._space.beams, bool))[1]
        beams = np.arange(self._space.beams)
        return beams[np.abs(self._space.offsets(beams, self.beam)) <= max(self.lobe_beams / 2, 0.8)]

    def line_at(self, bin_: float) -> int | None:
        apart = np.abs(self.lines["bin"] - bin_)
        return int(apart.argmin()) if apart.size and apart.min() < 1.6 else None

    def move_to(self, sighting: Sighting) -> None:
        self.filter = _filter_at(self._grid, sighting)

    def add(self, sighting: Sighting) -> None:
        self.lobe_beams = min(self.lobe_beams, max(len(sighting.lobe), 0.8 * self.lobe_beams))
        if isinstance(sighting, LineSighting):
            if self.line_at(sighting.bin) is None:
                line = np.array([(sighting.bin, sighting.strength, sighting.snr, FULL_CREDIT)], _LINE)
                self.keep_lines(np.concatenate([self.lines, line]))
        elif isinstance(sighting, BroadbandSighting) and (not self.broadband or sighting.window_s <= 8):
            self.broadband = Broadband(sighting.view, sighting.band, sighting.strength)
        if sighting.window_s <= 8:
            self.credit = max(self.credit, FULL_CREDIT / 2)

    def keep_lines(self, lines: np.ndarray) -> None:
        self.lines = lines[np.argsort(-lines["snr"])[:MAX_LINES]]

    def follow(self, second: Second, levels: BroadbandSearch, crowded: bool) -> None:
        """`crowded`: another track is so close that broadband sound could be either's."""
        if self._space.directional:
            self.filter.advance()
        self.age_s += 1
        evidence = np.zeros(self._space.beams)
        beam = self._space.nearest(self.beam)
        if not second.live[beam]:
            beams = np.flatnonzero(second.live)
            beam = int(beams[np.abs(self._space.offsets(beams, self.beam)).argmin()])
        scores, weights = np.empty(0), np.empty(0)
        if self.lines.size:
            weights = self.lines["strength"] / (1 + self.lines["strength"])
            scores, profiles = self._follow_lines(second, beam)
            evidence += profiles @ weights
        if sound := self.broadband:
            excess, sigma = levels.newest(sound.view, sound.band)
            score = excess[beam] / sigma[beam]
            expected = np.log1p(sound.strength) / sigma[beam]
            if not crowded:
                evidence += np.expm1(np.minimum(excess, 30)) / (1 + sound.strength) / sigma[beam] * expected
            sound.credit = _spend(sound.credit, score, LINE_TOLL)
            sound.strength += (max(np.expm1(min(excess[beam], 30)), 0.01) - sound.strength) / 10
            scores, weights = np.r_[scores, score], np.r_[weights, expected / (1 + expected)]
        evidence = bridged(self._space, evidence, second.live)
        if self._space.directional:
            self.filter.update(evidence - np.sort(evidence)[len(evidence) // 4])
        self.profile += (evidence - self.profile) / min(self.age_s, 10)
        score = float(np.minimum(scores, 12) @ weights / np.linalg.norm(weights))
        self.credit = _spend(self.credit, score, TOLL)
        self.unheard_s = 0 if self.credit == FULL_CREDIT else self.unheard_s + 1
        self._drop_spent()

    def listen(self, samples: Floats) -> None:
        """Looks for a propeller's rhythm in this second of its beam."""
        beam = self._space.nearest(self.beam)
        self._envelopes = [*self._envelopes[1 - RHYTHM_S :], demon.envelope(samples[beam])]
        if len(self._envelopes) >= RHYTHM_EVERY_S and self.age_s % RHYTHM_EVERY_S == 0:
            spectrum = demon.envelope_spectrum(np.array(self._envelopes))
            self.shaft_rate_hz, self.blade_rate_hz = demon.propeller_rates(*spectrum)

    def coast(self, seconds: int) -> None:
        """Over missing data, which says nothing about whether it is there."""
        self._envelopes = []
        if self._space.directional:
            for _ in range(seconds):
                self.filter.advance()

    def _follow_lines(self, second: Second, beam: int) -> tuple[Floats, Floats]:
        """Each line's score on `beam`, and its excess on every beam in units of that beam's noise."""
        lines = self.lines
        half_bins = np.arange(2 * self._space.bins)
        nearest = np.rint(2 * lines["bin"]).astype(np.intp)
        excess = second.power[beam, nearest] - 1
        lower, upper = (np.interp(2 * lines["bin"] + step, half_bins, second.power[beam]) for step in (-1, 1))
        below = lines["bin"].astype(np.intp)
        share = lines["bin"] - below
        floor = second.floor[:, below // CELL_BINS]
        left, right = second.relative[:, below], second.relative[:, below + 1]
        profiles = 1.3 * (left * (1 - share) + right * share - floor) / floor[beam]
        snr = (left[beam] * second.lift[below] + right[beam] * second.lift[below + 1]) / floor[beam] - 2

        gain = np.clip(lines["strength"] / 12, 0.06, 0.7)
        error = 0.45 * (upper - lower) / np.maximum(np.maximum(lines["strength"], excess), 1)
        lines["bin"] = np.clip(lines["bin"] + gain * np.clip(error, -1, 1), 3, self._space.bins - 4)
        gain = np.minimum(gain, 0.25)
        lines["strength"] = np.maximum(lines["strength"] + gain * (excess - lines["strength"]), 0.3)
        lines["snr"] = np.maximum(lines["snr"] + gain * (snr / 0.95 - lines["snr"]), 0.3)
        scores = excess / _POWER_SIGMA
        lines["credit"] = [
            _spend(credit, score, LINE_TOLL) for credit, score in zip(lines["credit"], scores, strict=True)
        ]
        return scores, profiles

    def _drop_spent(self) -> None:
        """Unless nothing would be left to know it by. Two lines that have run together become one."""
        lines = self.lines[np.argsort(-self.lines["snr"])]
        kept = (lines["credit"] > 0) & ~np.tril(np.abs(lines["bin"][:, None] - lines["bin"]) < 1, -1).any(
            axis=1
        )
        if kept.any() or (self.broadband and self.broadband.credit > 0):
            self.lines = lines[kept]
            if self.broadband and self.broadband.credit <= 0:
                self.broadband = None

    def state(self) -> State:
        return {
            "number": self.number,
            "chances": self.filter.chances.copy(),
            "lines": self.lines.tolist(),
            "broadband": asdict(self.broadband) if self.broadband else None,
            "profile": self.profile.copy(),
            **{name: getattr(self, name) for name in _PLAIN},
        }

    @classmethod
    def from_state(cls, grid: BeamGrid, state: State) -> "Track":
        track = cls(state["number"], grid, BeamFilter(grid, np.array(state["chances"])))
        track.lines = np.array([tuple(line) for line in state["lines"]], _LINE)
        track.broadband = Broadband(**state["broadband"]) if state["broadband"] else None
        track.profile[:] = state["profile"]
        for name in _PLAIN:
            setattr(track, name, state[name])
        return track


_PLAIN = ("lobe_beams", "credit", "unheard_s", "age_s", "resolved", "shaft_rate_hz", "blade_rate_hz")


def _spend(credit: float, score: float, toll: float) -> float:
    return float(min(max(credit + min(max(score, -1.5), 6) - toll, 0), FULL_CREDIT))


def _filter_at(grid: BeamGrid, sighting: Sighting) -> BeamFilter:
    beam_sd = max(0.4, len(sighting.lobe) / 8)
    return BeamFilter.starting_at(grid, sighting.beam, beam_sd, sighting.rate, 1 / sighting.window_s)
