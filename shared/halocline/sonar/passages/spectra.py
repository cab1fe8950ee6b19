"""A few seconds of sound as whitened spectra, of the sound itself and of its envelope."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from halocline.arrays import Complexes, Floats, Mask
from halocline.sonar.passages.passage import STEP_S
from halocline.sonar.propeller.demon import ENVELOPE_SAMPLES
from halocline.sonar.spectra.band import SearchBand
from halocline.sonar.spectra.frames import half_bin_power, power_of, sine_window

NOISE_BANDWIDTHS = (np.pi**2 / 8, 1.5)  # in bins: of the sine window on a bin, and of the Hann window between
RHYTHMS_HZ = (1.5, 100.0)
EDGE = 8  # half bins at each end of a spectrum, where no line can be judged
FLOOR_BINS = 31  # the running median that tells the noise's colour from lines
TRANSIENT = 1.5  # a frame this much louder than the step's typical one holds a click or a call
EMPTY = 1e-7  # of the typical level; quieter parts of the spectrum hold only a resampler's artefacts
_TINY = np.float32(1e-30)
_CELL = 128  # half bins that share a frame's gain
_MEDIAN_OF_MEAN = 0.955  # for the mean of a step's frames


@dataclass(frozen=True)
class Whitened:
    """On a grid of half bins. In `looks`, noise has unit power."""

    looks: Floats
    """(rows, looks, half bins), oldest look first."""
    scale: Floats
    """(rows, half bins): the power of a line that adds 1 to the looks."""
    frames: Complexes | None = None
    """(rows, looks, bins): the spectra behind the looks, if they follow on from the step before."""


class SoundSpectra:
    """One-second frames under a sine window, two a second. No bin is measured against its own past."""

    INDEPENDENT_LOOKS = 6.5
    """Of a step's eight, allowing for their overlap and for the noise in the floor."""
    LINES = "tonal"
    POWER_EXPONENT = 1.0

    def __init__(self, band: SearchBand) -> None:
        self.band = band
        self.frequency_hz = band.frequency_hz(np.arange(2 * band.bins) / 2)
        self.in_band: Mask = band.in_band.repeat(2)
        self.in_band[:EDGE] = self.in_band[-EDGE - 1 :] = False
        half_octaves = max(round(2 * np.log2(band.band_hz[1] / band.band_hz[0])), 1)
        wanted_hz = np.geomspace(*band.band_hz, half_octaves + 1)
        self._edges = np.unique(np.searchsorted(self.frequency_hz[::2], wanted_hz))
        if len(self._edges) < 2:
            self._edges = self._edges + np.array([-1, 0])
        self.edges_hz = band.frequency_hz(self._edges).clip(*band.band_hz)
        """Of the bands, about half an octave wide, in which the continuous spectrum is measured."""
        self._cells = np.arange(0, max(2 * band.bins - _CELL // 2, 1), _CELL)
        self._cell_sizes = np.diff(self._cells, append=2 * band.bins)
        self._window = sine_window(band.samples) * np.float32(2 / np.sqrt(band.sample_rate_hz * band.samples))
        self._widths_hz = np.tile(np.array(NOISE_BANDWIDTHS, np.float32) * np.float32(band.bin_hz), band.bins)
        self._tail: Floats | None = None
        self._floor: Floats | None = None

    def interrupt(self) -> None:
        self._tail = self._floor = None

    def push(self, samples: Floats) -> tuple[Whitened, Floats]:
        """From a step of (channels, samples): its spectra, and each band's power without lines and clicks."""
        band, half, looks = self.band, self.band.samples // 2, 2 * STEP_S
        tail, self._tail = self._tail, samples[:, -half:]
        sound = np.concatenate([samples[:, :half] if tail is None else tail, samples], axis=1)
        sound -= samples.mean(axis=1, keepdims=True)
        frames = sliding_window_view(sound, band.samples, axis=1)[:, ::half][:, :looks] * self._window
        spectra = band.cut(fft.rfft(frames, overwrite_x=True)).reshape(1, -1, band.bins)
        power = half_bin_power(spectra).reshape(len(sound), looks, -1)
        if tail is None:
            power[:, 0] = power[:, 1:].mean(axis=1)
        cells = np.add.reduceat(power, self._cells, axis=2) + _TINY
        typical = np.sort(cells, axis=1)[:, looks // 2 - 1, None]
        power *= np.minimum(TRANSIENT * typical / cells, 1).repeat(self._cell_sizes, axis=2)
        floor = _running_median(power.sum(axis=1)[:, ::2], FLOOR_BINS) * np.float32(
            1 / looks / _MEDIAN_OF_MEAN
        )
        floor += EMPTY * np.sort(floor[:, self._edges])[:, len(self._edges) // 2, None] + _TINY
        bands = np.add.reduceat(floor, self._edges, axis=1)[:, :-1] * band.bin_hz
        self._floor, floor = floor, floor.repeat(2, axis=1)
        power *= (1 / floor)[:, None]
        joined = None if tail is None else spectra.reshape(len(sound), looks, -1)
        return Whitened(power, floor * self._widths_hz, joined), bands

    def whiten(self, second: Floats) -> Floats:
        """The power of one second in whole bins, over the newest floor, or else over its own."""
        power = power_of(
            self.band.cut(fft.rfft((second - second.mean(axis=1, keepdims=True)) * self._window))
        )
        if self._floor is None:
            return power / (_running_median(power, FLOOR_BINS) / np.float32(np.log(2)) + _TINY)
        return power / self._floor


class RhythmSpectra:
    """DEMON spectra: one look at each step's envelope."""

    INDEPENDENT_LOOKS = 0.9
    LINES = "rhythm"
    POWER_EXPONENT = 0.5
    """A vessel's power goes as the amplitude of its line in the envelope."""

    def __init__(self, sample_rate_hz: float) -> None:
        length = STEP_S * ENVELOPE_SAMPLES
        self.frequency_hz = np.arange(length) / (2 * STEP_S)
        highest_hz = min(RHYTHMS_HZ[1], sample_rate_hz / 4)  # sound cannot carry a rhythm as fast as itself
        self.in_band: Mask = (self.frequency_hz >= RHYTHMS_HZ[0]) & (self.frequency_hz <= highest_hz)
        self._window = sine_window(length) * np.float32(np.pi / length)

    def of(self, swings: Floats) -> Whitened:
        """`scale` is the squared depth of a swing in power, from (rows, samples) of relative swings."""
        length = swings.shape[1]
        power = power_of(fft.rfft(swings * self._window, 2 * length)[:, :length])
        # Waves and gusts raise the slowest rates, so the floor follows them, but never sinks below the rest.
        floor = _running_median(power[:, ::2], 2 * FLOOR_BINS - 1)
        floor = np.maximum(floor, floor[:, length // 8 :].mean(axis=1, keepdims=True)).repeat(2, axis=1)
        floor = floor / np.log(2) + 1e-12
        return Whitened((power / floor)[:, None], floor)


def _running_median(rows: Floats, bins: int) -> Floats:
    """Row by row, since scipy has a fast algorithm for one dimension only."""
    return np.array([ndimage.median_filter(row, bins, mode="mirror") for row in rows])
