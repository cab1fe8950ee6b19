"""The bearing-time record: how far each beam stands out in each second, and where the contacts were."""

from bisect import bisect_right
from collections.abc import Mapping

import numpy as np

from halocline.arrays import Floats
from halocline.packing import State
from halocline.wire.views import ContactTrack
from halocline_services.stages.views.ring import SecondsRing
from halocline_services.stages.views.spectra import (
    BROAD_BAND_STARTS,
    LOOKS,
    RunningSpectra,
    middle,
    to_levels,
)

RECORD_S = 600
RANGE_DB = (0.0, 25.0)
# A level is 10·log(1 + (z / this)²) for a score of z σ: noise stays dark, and a loud target keeps its peak.
KNEE_SIGMA = 3.0
# Bins above this many σ count as lines. In noise, the root sum of squares of their excess is 0.6 ± 60%.
LINE_SIGMA, NOISE_EXCESS, NOISE_EXCESS_SPREAD = 3.0, 0.6, 0.6
FIRST_BIN = 2  # a constant offset leaks into the bins below
CORRELATED_BINS = 2  # under a Hann window
MAD_TO_SD = 1.4826
# A lone hydrophone is held against its own last minutes, in which the sea wanders by about 1 dB.
PAST_S, SEA_WANDER = 300, 0.23


class BearingTimeRecord:
    def __init__(self, beams: int) -> None:
        self.ring = SecondsRing(RECORD_S, (beams,), np.uint8)
        self._tracks: dict[str, tuple[list[float], list[float]]] = {}
        self._past_levels = np.zeros((beams, len(BROAD_BAND_STARTS)), np.float32)
        self._seconds_heard = np.zeros((beams, 1), np.float32)

    def add(self, spectra: RunningSpectra, end_time: float) -> None:
        row = self.ring.rows[self.ring.advance(end_time)]
        row[:] = 0
        if spectra.live.any():
            broadband = _rise_over_others(spectra) if spectra.comparable else self._rise_over_past(spectra)
            score = np.maximum(_line_score(spectra), broadband).clip(0)
            row[spectra.live] = to_levels(np.log1p((score / KNEE_SIGMA) ** 2), RANGE_DB)

    def mark(self, time: float, beams: Mapping[str, float]) -> None:
        """Where each contact is at `time`."""
        for key, beam in beams.items():
            times, positions = self._tracks.setdefault(key, ([], []))
            if not times or time > times[-1]:
                times.append(time)
                positions.append(round(beam, 2))
        for key, (times, positions) in list(self._tracks.items()):
            expired = bisect_right(times, time - RECORD_S)
            del times[:expired], positions[:expired]
            if not times:
                del self._tracks[key]

    def tracks(self, after: float, until: float) -> list[ContactTrack]:
        found = []
        for key, (times, positions) in self._tracks.items():
            span = slice(bisect_right(times, max(after, until - RECORD_S)), bisect_right(times, until))
            if times[span]:
                found.append(ContactTrack(key=key, times=times[span], beams=positions[span]))
        return found

    def state(self) -> State:
        slots = self.ring.slots()
        return {
            "times": self.ring.times[slots],
            "levels": self.ring.rows[slots],
            "tracks": {key: np.array(track) for key, track in self._tracks.items()},
        }

    def restore(self, state: State) -> None:
        for time, row in zip(state["times"], state["levels"], strict=True):
            self.ring.rows[self.ring.advance(time)] = row
        self._tracks = {key: (track[0].tolist(), track[1].tolist()) for key, track in state["tracks"].items()}

    def _rise_over_past(self, spectra: RunningSpectra) -> Floats:
        live = spectra.live
        self._seconds_heard[live] += 1
        rise = spectra.broad_levels[live] - self._past_levels[live]
        drift = rise / self._seconds_heard[live].clip(max=PAST_S)
        self._past_levels[live] += drift
        score: Floats = (rise - drift).max(axis=1) / SEA_WANDER
        return score


def _line_score(spectra: RunningSpectra) -> Floats:
    """The lines of one beam count together."""
    # The cube root of a χ² variable is nearly normal (Wilson and Hilferty).
    variance = 1 / (9 * LOOKS)
    threshold = 1 - variance + LINE_SIGMA * variance**0.5
    is_line = spectra.levelled > threshold**3
    is_line[:, :FIRST_BIN] = False
    lines = np.flatnonzero(is_line)
    # A small array's beams fall into nulls together, which lifts the rest without there being any line.
    height = np.minimum(spectra.levelled.ravel()[lines], spectra.over_own_floor(lines))
    excess = (np.cbrt(height) - threshold).clip(0)
    squares = np.bincount(lines // is_line.shape[1], excess**2, len(is_line))
    total = np.sqrt(squares / variance)[spectra.live]
    background = max(float(middle(total)), NOISE_EXCESS) if spectra.comparable else NOISE_EXCESS
    score: Floats = (total - background) / (NOISE_EXCESS_SPREAD * background)
    return score


def _rise_over_others(spectra: RunningSpectra) -> Floats:
    """The level against the other beams, or the spectrum's tilt, which no error of gain can hide."""
    levels, bins = spectra.broad_levels[spectra.live], spectra.broad_band_bins
    overall = levels @ (bins / bins.sum())
    measures = np.vstack([overall, levels.T - overall])
    measures -= middle(measures)[:, None]
    # The spread across beams is itself noisy, and cannot truly be under that of steady noise.
    least_sd = np.sqrt(CORRELATED_BINS / (LOOKS * np.append(bins.sum(), bins)))
    scores = measures / np.maximum(MAD_TO_SD * middle(np.abs(measures)), least_sd)[:, None]
    best: Floats = scores.max(axis=0)
    return best
