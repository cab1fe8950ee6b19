"""Whitened beams, in which noise has unit power in every bin.

No bin is ever measured against its own past, so a steady target never fades into the floor. The floor is the
product of a reference that all beams share, bin by bin, and each beam's own level, cell by cell.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from halocline.arrays import Complexes, Floats, Mask
from halocline.restorable import Restorable
from halocline.sonar.spectra.band import CELL_BINS, SearchBand

SHAPE_BINS = 31  # the running median that tells the noise's colour from lines
SHAPE_MEMORY_S = 8
RECENT_S = 2.5
SURVEY_EVERY_S = 4  # the noise's colour and the beams' overlap change slowly
SURVEYS_KEPT = 6
INDEPENDENT_BEAMS = 10  # with fewer, a target is on too many of them for the rest to be its reference
STRONG_LINE = 3.0  # times the bins around it, in the loudest beam: about 8 dB
OUTLIER = 6.0  # times the level across beams; cuts under 1% off exponential noise
ONE_DIRECTION = 15.0  # times that level; noise gets there in one cell in three million
QUIET_BETWEEN = 8.0  # that level over the lower quartile of the beams, which is 3.5 in noise
EMPTY = 1e-6  # of the typical level; quieter parts of the spectrum hold only the artefacts of a resampler
_LOG_BIAS = 1.781  # an exponential variable's mean over its geometric mean
_TINY = np.float32(1e-30)


@dataclass(frozen=True)
class WhitenedBeams:
    """One second. Arrays are (beams, bins) or (beams, cells) unless they say otherwise."""

    bin_gains: Floats
    """(frames, bins): what whitens the frames' amplitudes, together with `cell_gains`."""
    cell_gains: Floats
    """(frames, beams, cells)."""
    power: Floats
    """Dead beams read 1, like noise."""
    recent: Floats
    """Power over the shared reference in the last seconds. Unlike `power`, it keeps the beam pattern."""
    floor: Floats
    """The noise in `recent`."""
    lift: Floats
    """(bins,): how far a line on all beams has raised the reference."""
    dip: Floats
    """(bins,): how far the reference lies under the bins around it."""
    strong: Mask
    """(bins,): a strong line is here, on some beam."""
    correlation: Floats
    """Between each beam and the next. It is never below 0, since too low a value passes noise as a line."""
    overlap: Floats
    """(cells,): the magnitude of that correlation for a typical beam, which tells how wide beams are."""
    narrow: Mask
    """(cells,): the beams are each other's reference here."""
    live: Mask


class Whitener(Restorable):
    SAVED = (
        *("_seconds", "_mean", "_shape", "_empty_level", "_recent", "_floor", "strong", "filled", "loudest"),
        *("_surveys", "_correlation", "_in_phase", "_overlap", "_narrow"),
    )

    def __init__(self, band: SearchBand, beams: int, *, across_beams: bool) -> None:
        """Beams from few hydrophones all hear every line, and must not be compared `across_beams`."""
        self._band, self._across_beams = band, across_beams
        self._seconds = self._surveys = 0
        self._mean = np.zeros(band.bins, np.float32)
        self._shape = np.ones(band.bins, np.float32)
        self._empty_level = float(_TINY)
        self._recent = np.ones((beams, band.bins), np.float32)
        self._floor = np.ones((beams, band.cells), np.float32)
        self._correlation = np.zeros((beams, band.cells), np.complex64)
        self._in_phase: Floats = np.zeros((beams, band.cells), np.float32)
        self._overlap: Floats = np.zeros(band.cells, np.float32)
        self._narrow: Mask = np.zeros(band.cells, bool)
        self.strong: Mask = np.zeros(band.bins, bool)
        self.loudest: Floats = np.ones(band.bins, np.float32)
        """The recent power of each bin's loudest beam."""
        self.filled: Mask = np.ones(band.cells, bool)
        """The cells that hold sound."""

    def push(self, frames: Complexes, powers: Floats, live: Mask) -> WhitenedBeams:
        """One second's (frames, beams, bins), and their `powers`, which it uses up."""
        if not self._seconds:
            self._set_shape(powers[0, live].mean(axis=0))
        survey = self._seconds < SURVEY_EVERY_S or self._seconds % SURVEY_EVERY_S == 0
        self._seconds += 1
        if survey:
            self._survey_beams(frames[-1], powers[-1], live)
        references = self._references(powers, live, survey)
        powers *= (0.5 / references)[:, None]
        heard = powers
        if references.min() < 1e4 * self._empty_level:  # so an empty band reads as steady noise
            heard = powers + (0.5 * self._empty_level / references)[:, None]
        relief = np.where(self._narrow.repeat(CELL_BINS), self._mean / self._shape, np.float32(1))
        lift = np.maximum(relief, np.float32(1))
        step = heard[0] + heard[-1]
        step -= self._recent
        step *= self._weight(RECENT_S)
        self._recent += step
        self._find_strong_lines(lift, live)

        floors = _floors(heard, self._band.in_band & ~self.strong, live)
        self._floor += ((floors[0] + floors[-1]) / 2 - self._floor) * self._weight(RECENT_S)
        gains = 1 / floors
        for one, gain in zip(powers, gains, strict=True):
            one *= gain.repeat(CELL_BINS, axis=1)
        across = powers[0] if len(frames) == 2 else 0.5  # a missing frame counts as average noise
        power = powers[-1] + across
        power[~live] = 1
        return WhitenedBeams(
            bin_gains=1 / np.sqrt(references),
            cell_gains=np.sqrt(gains),
            power=power,
            recent=self._recent,
            floor=self._floor,
            lift=lift,
            dip=lift / np.maximum(relief, np.float32(1e-6)),
            strong=self.strong,
            correlation=self._in_phase,
            overlap=self._overlap,
            narrow=self._narrow,
            live=live,
        )

    def _weight(self, memory_s: float) -> np.float32:
        return np.float32(1 / min(self._seconds, memory_s))

    def _set_shape(self, mean: Floats) -> None:
        self._shape = ndimage.median_filter(mean, SHAPE_BINS, mode="mirror") + _TINY
        ordered = np.sort(self._shape)
        self._empty_level = float(max(EMPTY * ordered[len(ordered) * 3 // 4], EMPTY**2 * ordered[-1], _TINY))
        self.filled = self._shape.reshape(-1, CELL_BINS).min(axis=1) > 100 * self._empty_level

    def _survey_beams(self, spectrum: Complexes, power: Floats, live: Mask) -> None:
        """Measures how much neighbouring beams share, and from that how many of them are independent."""
        # Every other bin is enough, and each is scaled to the same power so that no line dominates.
        some = spectrum[:, ::2] * (1 / np.sqrt(power.mean(axis=0)[::2] + _TINY))
        some = some.reshape(len(some), self._band.cells, -1)
        norms = np.sqrt(np.vecdot(some, some).real + _TINY)
        measured = np.vecdot(some, np.roll(some, -1, axis=0)) / (norms * np.roll(norms, -1, axis=0))
        self._surveys += 1
        self._correlation += (measured - self._correlation) / np.float32(min(self._surveys, SURVEYS_KEPT))
        self._in_phase = np.maximum(ndimage.uniform_filter1d(self._correlation.real, 3, mode="nearest"), 0)
        pairs = live & np.roll(live, -1)
        magnitude = np.sort(np.abs(self._correlation[pairs if pairs.any() else live]), axis=0)
        self._overlap = np.minimum(magnitude[len(magnitude) // 2], np.float32(1))
        independent = live.sum() * np.sqrt(6 * (1 - self._overlap)) / np.pi  # nulls of a sinc pattern
        self._narrow = (independent >= INDEPENDENT_BEAMS) & self._across_beams

    def _references(self, powers: Floats, live: Mask, survey: bool) -> Floats:
        """Narrow beams share each frame's own level, which takes out gusts, calls and hum. Wide ones would
        take a ship out with them, so their reference comes from neighbouring frequencies."""
        floor = self._floor[live]
        gains = (np.exp(np.log(floor).mean(axis=0)) / floor).repeat(CELL_BINS, axis=1)
        evens = ((power if live.all() else power[live]) * gains for power in powers)
        levels = [self._across(even, floor) if self._across_beams else even.mean(axis=0) for even in evens]
        self._mean += ((levels[0] + levels[-1]) / 2 - self._mean) * self._weight(SHAPE_MEMORY_S)
        if survey or not self._narrow.all():
            self._set_shape(self._mean)
        else:  # a sea that has grown louder since the survey must not pass for hum
            relief = np.sort((self._mean / self._shape).reshape(-1, CELL_BINS))[:, CELL_BINS // 2]
            self._shape = self._shape * relief.repeat(CELL_BINS) + _TINY
        # Smoothing keeps a weak line from raising its own reference; hum on all beams still raises it.
        shared = [
            np.maximum(np.correlate(one, np.full(5, 0.2, np.float32), "same"), 0.8 * one) for one in levels
        ]
        return np.where(self._narrow.repeat(CELL_BINS), shared, self._shape) + np.float32(self._empty_level)

    def _across(self, even: Floats, floor: Floats) -> Floats:
        """(bins,): the level of the noise, from all the beams of one frame."""
        loudest = even.max(axis=0)
        some = even[:: max(1, len(even) // 16)] + _TINY
        most = OUTLIER * _LOG_BIAS * np.exp(np.log(some, out=some).mean(axis=0))
        level = np.full(len(even), 1 / len(even), np.float32) @ np.minimum(even, most)
        # The sidelobes of a loud line are no measure of the noise, and would flatten its peak.
        uneven = loudest > ONE_DIRECTION * level
        # Nor is a line that many ships share, which unlike hum leaves the beams between them quiet.
        raised = np.flatnonzero(level > 3 * self._shape)
        if 0 < len(raised) < len(level) / 8:  # more is a gust
            quiet = np.sort(even[:, raised], axis=0)[len(even) // 4]
            uneven[raised] |= quiet < np.minimum(level[raised] / QUIET_BETWEEN, 2 * self._shape[raised])
            # In a loud ship's own beam, its line has been divided by its broadband sound.
            own = (even[:, raised] - 3 * self._shape[raised]) * floor[:, raised // CELL_BINS]
            uneven[raised] |= own.max(axis=0) > 2 * ONE_DIRECTION * level[raised]
        return np.asarray(np.where(uneven, np.minimum(level, 2 * self._shape), level))

    def _find_strong_lines(self, lift: Floats, live: Mask) -> None:
        gains = (live[:, None] / self._floor).repeat(CELL_BINS, axis=1)
        gains *= self._recent
        self.loudest = gains.max(axis=0) * lift
        cells = self.loudest.reshape(-1, CELL_BINS)
        lines = cells > STRONG_LINE * np.sort(cells)[:, CELL_BINS * 3 // 8, None]
        self.strong = np.convolve(lines.ravel(), np.ones(5, bool), "same")


def _floors(halves: Floats, kept: Mask, live: Mask) -> Floats:
    """(frames, beams, cells), from half the power of each frame in the bins that are `kept`.

    Where lines leave no bin to measure, and on dead beams, the floor is the reference itself.
    """
    weights = kept.astype(np.float32).reshape(-1, CELL_BINS, 1)
    cells, rows = len(weights), halves.shape[0] * halves.shape[1]
    sums = np.zeros((cells + 4, rows + 1), np.float32)
    sums[2:-2, :-1] = (halves.reshape(rows, cells, -1).swapaxes(0, 1) @ (2 * weights))[..., 0]
    sums[2:-2, -1] = weights.sum(axis=(1, 2))
    sums = sums[1:-3] + sums[2:-2] + sums[3:-1] + (sums[:-4] + sums[4:]) / 2 + 1e-3
    floor: Floats = np.divide(sums.T[:-1], sums.T[-1], order="C").reshape(*halves.shape[:2], cells)
    floor[:, ~live] = 1
    return floor
