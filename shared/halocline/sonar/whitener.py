"""Whitened spectra: one-second frames under a sine window, two a second, in which noise has unit power.

No bin is ever measured against its own past, so a steady target never fades into the floor. The floor is the
product of a reference that all beams share, bin by bin, and each beam's own level, cell by cell.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from halocline.arrays import Complexes, Floats, Mask
from halocline.sonar.search_space import CELL_BINS, SearchSpace
from halocline.sonar.spectra.clicks import ClickRemover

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
_FLOOR_CELLS = np.array([0.5, 1, 1, 1, 0.5], np.float32)
_HALF_BIN_GAIN = np.float32(1 / 3)  # the difference of neighbouring bins has three times the power of one
_TINY = np.float32(1e-30)


@dataclass(frozen=True)
class Second:
    """What the newest block adds. Arrays are (beams, bins) or (beams, cells) unless they say otherwise."""

    frames: list[Complexes | None]
    """Whitened: the frame across the join with the last block (None after a gap), then the block's own."""
    power: Floats
    """Whitened, at every half bin: (beams, 2 × bins). Dead beams read 1, like noise."""
    relative: Floats
    """Power over the shared reference. Unlike whitened power, it keeps the beam pattern."""
    floor: Floats
    """What whitening divided `relative` by, averaged over the last seconds."""
    recent: Floats
    """`relative`, averaged likewise."""
    lift: Floats
    """(bins,): how far a line on all beams has raised the reference."""
    dip: Floats
    """(bins,): how far the reference lies under the bins around it."""
    strong: Mask
    """(bins,): a strong line is here, on some beam."""
    log_level: Floats
    """Of the broadband power in each cell, without the strong lines."""
    level_bins: Floats
    """(cells,): how many bins went into it."""
    correlation: Floats
    """Between each beam and the next."""
    overlap: Floats
    """(cells,): the magnitude of that correlation for a typical beam, which tells how wide beams are."""
    narrow: Mask
    """(cells,): the beams are each other's reference here."""
    live: Mask


class Whitener:
    def __init__(self, space: SearchSpace) -> None:
        self._space = space
        self._window = np.sin(np.pi * (np.arange(space.samples) + 0.5) / space.samples).astype(np.float32)
        self._bins = slice(space.first_bin, space.first_bin + space.bins)
        self._tail: Floats | None = None
        self._seconds = 0
        self._clicks = ClickRemover(self._window)
        self._mean = np.zeros(space.bins, np.float32)
        self._shape = np.ones(space.bins, np.float32)
        self._recent = np.ones((space.beams, space.bins), np.float32)
        self._floor = np.ones((space.beams, space.cells), np.float32)
        self._correlation = np.zeros((space.beams, space.cells), np.complex64)
        self._strong: Mask = np.zeros(space.bins, bool)
        self._was_live: Mask = np.ones(space.beams, bool)
        self._surveys = 0
        self._overlap: Floats = np.zeros(space.cells, np.float32)
        self._narrow: Mask = np.zeros(space.cells, bool)
        self._empty_level = _TINY
        self._averaging = np.full(space.samples, 1 / space.samples, np.float32)

    def interrupt(self) -> None:
        self._tail = None
        self._was_live = np.ones(self._space.beams, bool)

    def push(self, samples: Floats) -> Second | None:
        """One second of (beams, samples). None if every beam is silent."""
        some = samples[:, :: max(1, samples.shape[1] // 64) | 1]
        live = (some != some[:, :1]).any(axis=1)
        live[~live] = np.ptp(samples[~live], axis=1) > 0
        # A beam that has just come back is silent for half of the frame across the join.
        live, self._was_live = live & self._was_live, live
        if not live.any():
            self.interrupt()
            return None
        spectra = self._spectra(samples, live)
        powers = [_power(spectrum) for spectrum in spectra]
        survey = self._seconds < SURVEY_EVERY_S or self._seconds % SURVEY_EVERY_S == 0
        self._seconds += 1
        if survey and self._space.directional:
            self._survey_beams(spectra[-1], powers[-1], live)
        references = self._references(powers, live, survey)
        for power, reference in zip(powers, references, strict=True):
            power *= 0.5 / reference
            if reference.min() < 1e4 * self._empty_level:  # so an empty band reads as steady noise
                power += 0.5 * self._empty_level / reference
        relative = powers[0] + powers[-1]
        relief = np.where(self._narrow.repeat(CELL_BINS), self._mean / self._shape, np.float32(1))
        lift = np.maximum(relief, np.float32(1))
        self._recent -= relative
        self._recent *= 1 - self._weight(RECENT_S)
        self._recent += relative
        self._find_strong_lines(lift, live)

        kept = (self._space.in_band & ~self._strong).astype(np.float32).reshape(-1, CELL_BINS)
        counts = kept.sum(axis=1)
        sums = [np.vecdot(power.reshape(len(power), -1, CELL_BINS), 2 * kept) for power in powers]
        floors = [_smooth_floor(total, counts, live) for total in sums]
        self._floor += ((floors[0] + floors[-1]) / 2 - self._floor) * self._weight(RECENT_S)
        frames: list[Complexes] = []
        for spectrum, reference, floor in zip(spectra, references, floors, strict=True):
            # As pairs of reals: numpy would make the gains complex first, and take three times as long.
            gain = (live[:, None] / np.sqrt(floor)).repeat(2 * CELL_BINS, axis=1)
            gain *= (1 / np.sqrt(reference)).repeat(2)
            gain *= spectrum.view(np.float32)
            frames.append(gain.view(np.complex64))
        scale = np.log((references[0] + references[-1]) / 2).reshape(-1, CELL_BINS).mean(axis=1)
        filled = self._shape.reshape(-1, CELL_BINS).min(axis=1) > 100 * self._empty_level
        return Second(
            frames=[None, *frames][-2:],
            power=_half_bin_power(frames, live),
            relative=relative,
            floor=self._floor,
            recent=self._recent,
            lift=lift,
            dip=lift / np.maximum(relief, np.float32(1e-6)),
            strong=self._strong,
            log_level=np.log((sums[0] + sums[-1]) / (2 * np.maximum(counts, 1)) + _TINY) + scale,
            level_bins=counts * (self._space.level_cells & filled),
            correlation=self._correlation.real,
            overlap=self._overlap,
            narrow=self._narrow,
            live=live,
        )

    def _weight(self, memory_s: float) -> np.float32:
        return np.float32(1 / min(self._seconds, memory_s))

    def _spectra(self, samples: Floats, live: Mask) -> list[Complexes]:
        half = self._space.samples // 2
        offsets = samples @ self._averaging
        tail, self._tail = self._tail, samples[:, half:].copy()
        some = samples[:, :: max(1, samples.shape[1] // 64) | 1]
        if (25 * offsets**2 > np.vecdot(some, some) / some.shape[1]).any():  # a smaller one stays below 10 Hz
            samples = samples - offsets[:, None]
            tail = None if tail is None else tail - offsets[:, None]
        spectra = [fft.rfft(samples * self._window, overwrite_x=True)]
        if tail is not None:
            across = np.empty_like(samples)
            np.multiply(tail, self._window[:-half], out=across[:, :-half])
            np.multiply(samples[:, :half], self._window[-half:], out=across[:, -half:])
            spectra.insert(0, fft.rfft(across, overwrite_x=True))
            if self._space.samples % 2:  # it began half a sample before the middle of the second
                spectra[0] *= np.exp(1j * np.pi * np.arange(half + 1) / self._space.samples).astype(
                    np.complex64
                )
        if not self._seconds:
            self._set_shape(_power(spectra[0][live, self._bins]).mean(axis=0))
        self._clicks.clean(spectra, live)
        return [spectrum[:, self._bins] for spectrum in spectra]

    def _set_shape(self, mean: Floats) -> None:
        self._shape = ndimage.median_filter(mean, SHAPE_BINS, mode="mirror") + _TINY
        ordered = np.sort(self._shape)
        self._empty_level = np.float32(
            max(EMPTY * ordered[len(ordered) * 3 // 4], EMPTY**2 * ordered[-1], _TINY)
        )

    def _survey_beams(self, spectrum: Complexes, power: Floats, live: Mask) -> None:
        """Measures how much neighbouring beams share, and from that how many of them are independent."""
        # Every other bin is enough, and each is scaled to the same power so that no line dominates.
        some = spectrum[:, ::2] * (1 / np.sqrt(power.mean(axis=0)[::2] + _TINY))
        some = some.reshape(len(some), self._space.cells, -1)
        norms = np.sqrt(np.vecdot(some, some).real + _TINY)
        measured = np.vecdot(some, np.roll(some, -1, axis=0)) / (norms * np.roll(norms, -1, axis=0))
        self._surveys += 1
        self._correlation += (measured - self._correlation) / np.float32(min(self._surveys, SURVEYS_KEPT))
        pairs = live & np.roll(live, -1)
        magnitude = np.sort(np.abs(self._correlation[pairs if pairs.any() else live]), axis=0)
        self._overlap = np.minimum(magnitude[len(magnitude) // 2], np.float32(1))
        independent = live.sum() * np.sqrt(6 * (1 - self._overlap)) / np.pi  # nulls of a sinc pattern
        self._narrow = independent >= INDEPENDENT_BEAMS

    def _references(self, powers: list[Floats], live: Mask, survey: bool) -> list[Floats]:
        """Narrow beams share each frame's own level, which takes out gusts, calls and hum. Wide ones would
        take a ship out with them, so their reference comes from neighbouring frequencies."""
        floor = self._floor[live]
        gains = (np.exp(np.log(floor).mean(axis=0)) / floor).repeat(CELL_BINS, axis=1)
        averaging = np.full(len(floor), 1 / len(floor), np.float32)
        levels = []
        for power in powers:
            even = (power if live.all() else power[live]) * gains
            if self._space.directional:
                loudest = even.max(axis=0)
                some = even[:: max(1, len(even) // 16)] + _TINY
                np.minimum(even, OUTLIER * _LOG_BIAS * np.exp(np.log(some, out=some).mean(axis=0)), out=even)
                level = averaging @ even
                # The sidelobes of a loud line are no measure of the noise, and would flatten its peak.
                uneven = loudest > ONE_DIRECTION * level
                # Nor is a line that many ships share, which unlike hum leaves the beams between them quiet.
                raised = np.flatnonzero(level > 3 * self._shape)
                if 0 < len(raised) < len(level) / 8:  # more is a gust
                    quiet = np.sort(even[:, raised], axis=0)[len(even) // 4]
                    uneven[raised] |= quiet < np.minimum(
                        level[raised] / QUIET_BETWEEN, 2 * self._shape[raised]
                    )
                level = np.where(uneven, np.minimum(level, 2 * self._shape), level)
                levels.append(level)
            else:
                levels.append(averaging @ even)
        self._mean += ((levels[0] + levels[-1]) / 2 - self._mean) * self._weight(SHAPE_MEMORY_S)
        if survey or not self._narrow.all():
            self._set_shape(self._mean)
        narrow = self._narrow.repeat(CELL_BINS)
        # Smoothing keeps a weak line from raising its own reference; hum on all beams still raises it.
        return [
            np.where(narrow, np.maximum(_running_mean(level), 0.8 * level), self._shape) + self._empty_level
            for level in levels
        ]

    def _find_strong_lines(self, lift: Floats, live: Mask) -> None:
        gains = (live[:, None] / self._floor).repeat(CELL_BINS, axis=1)
        gains *= self._recent
        loudest = (gains.max(axis=0) * lift).reshape(-1, CELL_BINS)
        self._strong = _widened(
            (loudest > STRONG_LINE * np.sort(loudest)[:, CELL_BINS * 3 // 8, None]).ravel()
        )


def _power(spectrum: Complexes) -> Floats:
    power: Floats = np.abs(spectrum)
    power *= power
    return power


def _running_mean(values: Floats) -> Floats:
    """The last two bins at each end read too low, but are never searched."""
    return np.correlate(values, np.full(5, 0.2, np.float32), "same")


def _widened(lines: Mask) -> Mask:
    return np.convolve(lines, np.ones(5, bool), "same")


def _smooth_floor(sums: Floats, counts: Floats, live: Mask) -> Floats:
    """Where lines leave no bin to measure, and on dead beams, the floor is the reference itself."""
    floor: Floats = (ndimage.correlate1d(sums, _FLOOR_CELLS, axis=1, mode="constant") + 1e-3) / (
        ndimage.correlate1d(counts, _FLOOR_CELLS, mode="constant") + 1e-3
    )
    floor[~live] = 1
    return floor


def _half_bin_power(frames: list[Complexes], live: Mask) -> Floats:
    """The difference of two bins is a Hann window halfway between them, for far less than a longer FFT.

    A missing frame counts as average noise.
    """
    beams, bins = frames[0].shape
    whole, between = _power(frames[0]), _power(np.diff(frames[0].ravel()))
    if len(frames) == 2:
        whole += _power(frames[1])
        between += _power(np.diff(frames[1].ravel()))
    else:
        whole += 1
        between += 1 / _HALF_BIN_GAIN
    power = np.empty((beams, 2 * bins), np.float32)
    np.multiply(whole, np.float32(0.5), out=power[:, ::2])
    np.multiply(between, _HALF_BIN_GAIN / 2, out=power.ravel()[1:-1:2])
    power[:, -1] = 1
    power[~live] = 1
    return power
