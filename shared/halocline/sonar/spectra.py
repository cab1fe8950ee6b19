"""Whitened spectra: one-second frames under a sine window, two a second, in which noise has unit power.

No bin is ever measured against its own past, so a steady target never fades into the floor. The floor is the
product of a reference that all beams share, bin by bin, and each beam's own level, cell by cell.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from halocline.arrays import Complexes, Floats, Mask
from halocline.sonar.impulses import remove_clicks
from halocline.sonar.search_space import CELL_BINS, SearchSpace

SHAPE_BINS = 31  # the running median that tells the noise's colour from lines
SHAPE_MEMORY_S = 8
RECENT_S = 2.5
CORRELATION_MEMORY_S = 16
INDEPENDENT_BEAMS = 10  # with fewer, a target is on too many of them for the rest to be its reference
STRONG_LINE = 3.0  # times the bins around it, in the loudest beam: about 8 dB
OUTLIER = 5.0  # times the level across beams; cuts under 1% off exponential noise
EMPTY = 1e-6  # of the typical level; quieter parts of the spectrum hold only the artefacts of a resampler
CLICK_WATCH_S = 10
_LOG_BIAS = 1.781  # an exponential variable's mean over its geometric mean
_FLOOR_CELLS = np.array([0.5, 1, 1, 1, 0.5], np.float32)
_HALF_BIN_GAIN = np.float32(1 / 3)  # the difference of neighbouring bins has three times the power of one
_TINY = np.float32(1e-30)


@dataclass(frozen=True)
class Second:
    """What the newest block adds. Arrays are (beams, bins) or (beams, cells) unless they say otherwise."""

    frames: list[Complexes | None]
    """Whitened: the frame across the join with the previous block (None after a gap), then the block's own."""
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
        self._clicks_until = 0
        self._mean = np.zeros(space.bins, np.float32)
        self._shape = np.ones(space.bins, np.float32)
        self._recent = np.ones((space.beams, space.bins), np.float32)
        self._floor = np.ones((space.beams, space.cells), np.float32)
        self._correlation = np.zeros((space.beams, space.cells), np.complex64)
        self._strong = np.zeros(space.bins, bool)

    def interrupt(self) -> None:
        self._tail = None

    def push(self, samples: Floats) -> Second | None:
        """One second of (beams, samples). None if every beam is silent."""
        half = self._space.samples // 2
        blocks = [samples]
        if self._tail is not None:
            blocks.insert(0, np.concatenate([self._tail, samples[:, :half]], axis=1))
        live = samples.max(axis=1) > samples.min(axis=1)
        self._tail = samples[:, half:].copy() if live.any() else None
        if not live.any():
            return None
        spectra = [self._spectrum(block, always_check=block is samples) for block in blocks]
        powers = [_power(spectrum) for spectrum in spectra]
        self._seconds += 1
        overlap = self._measure_correlation(spectra[-1], powers[-1], live)
        independent = live.sum() * np.sqrt(6 * (1 - overlap)) / np.pi  # where a sinc pattern has its nulls
        narrow = (independent >= INDEPENDENT_BEAMS) & self._space.directional
        references = self._references(powers, live, narrow)
        for power, reference in zip(powers, references, strict=True):
            power += self._empty_level()
            power *= 1 / reference
        relative = powers[0] if len(powers) == 1 else (powers[0] + powers[1]) * np.float32(0.5)
        lift = np.where(narrow.repeat(CELL_BINS), np.maximum(self._mean / self._shape, 1), np.float32(1))
        self._recent += (relative - self._recent) * self._weight(RECENT_S)
        self._find_strong_lines(lift, live)

        kept = (self._space.in_band & ~self._strong).astype(np.float32).reshape(-1, CELL_BINS)
        counts = kept.sum(axis=1)
        sums = [np.vecdot(power.reshape(len(power), -1, CELL_BINS), kept) for power in powers]
        floors = [_smooth_floor(total, counts, live) for total in sums]
        self._floor += (sum(floors) / len(floors) - self._floor) * self._weight(RECENT_S)
        frames: list[Complexes] = []
        for spectrum, reference, floor in zip(spectra, references, floors, strict=True):
            gain = (live[:, None] / np.sqrt(floor)).repeat(CELL_BINS, axis=1)
            gain *= 1 / np.sqrt(reference)
            frames.append(spectrum * gain)
        scale = np.log(sum(references) / len(references)).reshape(-1, CELL_BINS).mean(axis=1)
        return Second(
            frames=[None, *frames][-2:],
            power=_half_bin_power(frames, live),
            relative=relative,
            floor=self._floor,
            recent=self._recent,
            lift=lift,
            strong=self._strong,
            log_level=np.log(sum(sums) / len(sums) / np.maximum(counts, 1) + _TINY) + scale,
            level_bins=counts,
            correlation=self._correlation.real,
            overlap=overlap,
            narrow=narrow,
            live=live,
        )

    def _weight(self, memory_s: float) -> np.float32:
        return np.float32(1 / min(self._seconds, memory_s))

    def _empty_level(self) -> np.float32:
        ordered = np.sort(self._shape)
        return np.float32(max(EMPTY * ordered[len(ordered) * 3 // 4], EMPTY**2 * ordered[-1], _TINY))

    def _spectrum(self, block: Floats, always_check: bool) -> Complexes:
        windowed = block - block.mean(axis=1, keepdims=True)
        windowed *= self._window
        spectrum: Complexes = fft.rfft(windowed, overwrite_x=True)
        if not self._seconds:
            mean = _power(spectrum[:, self._bins]).mean(axis=0)
            self._shape = _running_median(mean) + _TINY
            self._strong = _widened(mean > 4 * STRONG_LINE * self._shape)
        if always_check or self._seconds < self._clicks_until:
            whitening = np.zeros(spectrum.shape[1], np.float32)
            usable = ~self._strong & (self._shape > 100 * self._empty_level())
            whitening[self._bins] = usable / np.sqrt(self._shape)
            if remove_clicks(spectrum, self._window, whitening):
                self._clicks_until = self._seconds + CLICK_WATCH_S
        return spectrum[:, self._bins]

    def _measure_correlation(self, spectrum: Complexes, power: Floats, live: Mask) -> Floats:
        if not self._space.directional:
            return np.zeros(self._space.cells, np.float32)
        # Every fourth bin is enough, and each is scaled to the same power so that no line dominates.
        some = spectrum[:, ::4] / np.sqrt(power[:, ::4].mean(axis=0) + _TINY)
        some = some.reshape(len(some), self._space.cells, -1)
        some *= 1 / np.sqrt(np.vecdot(some, some).real + _TINY)[..., None]
        measured = np.vecdot(some, np.roll(some, -1, axis=0))
        self._correlation += (measured - self._correlation) * self._weight(CORRELATION_MEMORY_S)
        pairs = live & np.roll(live, -1)
        magnitude = np.sort(np.abs(self._correlation[pairs if pairs.any() else live]), axis=0)
        return np.minimum(magnitude[len(magnitude) // 2], np.float32(1))

    def _references(self, powers: list[Floats], live: Mask, narrow: Mask) -> list[Floats]:
        """Narrow beams share each frame's own level, which takes out gusts, calls and hum. Wide ones would
        take a ship out with them, so their reference comes from neighbouring frequencies."""
        floor = self._floor[live]
        gains = (np.exp(np.log(floor).mean(axis=0)) / floor).repeat(CELL_BINS, axis=1)
        levels = []
        for power in powers:
            even = (power if live.all() else power[live]) * gains
            even += _TINY
            if self._space.directional:
                np.minimum(even, OUTLIER * _LOG_BIAS * np.exp(np.log(even).mean(axis=0)), out=even)
            levels.append(even.mean(axis=0))
        self._mean += (sum(levels) / len(levels) - self._mean) * self._weight(SHAPE_MEMORY_S)
        self._shape = _running_median(self._mean)
        empty = self._empty_level()
        # Smoothing keeps a weak line from raising its own reference; hum on all beams still raises it.
        return [
            np.where(narrow.repeat(CELL_BINS), np.maximum(_running_mean(level), 0.8 * level), self._shape)
            + empty
            for level in levels
        ]

    def _find_strong_lines(self, lift: Floats, live: Mask) -> None:
        gains = (live[:, None] / self._floor).repeat(CELL_BINS, axis=1)
        gains *= self._recent
        loudest = gains.max(axis=0) * lift
        self._strong = _widened(loudest > STRONG_LINE * _running_median(loudest))


def _power(spectrum: Complexes) -> Floats:
    power: Floats = np.abs(spectrum)
    power *= power
    return power


def _running_median(values: Floats) -> Floats:
    return np.asarray(ndimage.median_filter(values, SHAPE_BINS, mode="mirror"))


def _running_mean(values: Floats) -> Floats:
    return np.asarray(ndimage.correlate1d(values, np.full(5, 0.2), mode="nearest"))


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
