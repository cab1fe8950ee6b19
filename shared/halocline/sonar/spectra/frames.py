"""Spectral frames: one second of sound under a sine window, two a second, and the way back to sound."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy import fft

from halocline.arrays import Complexes, Floats, Mask
from halocline.restorable import Restorable
from halocline.sonar.spectra.band import SearchBand
from halocline.sonar.spectra.clicks import CLICK_SIGMAS, COHERENT_CLICK_SIGMAS, ClickRemover

_HALF_BIN_GAIN = np.float32(1 / 3)  # the difference of neighbouring bins has three times the power of one


@lru_cache(maxsize=8)
def sine_window(samples: int) -> Floats:
    return np.sin(np.pi * (np.arange(samples) + 0.5) / samples).astype(np.float32)


def power_of(spectrum: Complexes) -> Floats:
    power: Floats = np.abs(spectrum)
    power *= power
    return power


def half_bin_power(frames: Complexes) -> Floats:
    """(rows, 2 × bins): the mean power of (frames, rows, bins), at every bin and halfway to the next.

    The difference of two bins is a Hann window halfway between them, for far less than a longer FFT.
    """
    count, rows, bins = frames.shape
    whole, between = power_of(frames[0]), power_of(np.diff(frames[0].ravel()))
    for frame in frames[1:]:
        whole += power_of(frame)
        between += power_of(np.diff(frame.ravel()))
    power = np.empty((rows, 2 * bins), np.float32)
    np.multiply(whole, np.float32(1 / count), out=power[:, ::2])
    np.multiply(between, _HALF_BIN_GAIN / count, out=power.ravel()[1:-1:2])
    power[:, -1] = power[:, -2]
    return power


class Framer(Restorable):
    """Each second adds the frame across its join with the last one, then its own. Clicks are blanked."""

    SAVED = ("scale", "_tail", "_was_live", "_clicks")

    def __init__(self, band: SearchBand, *, hydrophones: bool = False) -> None:
        self._band = band
        self._window = sine_window(band.samples)
        self._clicks = ClickRemover(self._window, COHERENT_CLICK_SIGMAS if hydrophones else CLICK_SIGMAS)
        self._tail: Floats | None = None
        self._was_live: Mask | None = None
        self.scale = 0.0
        """What the first second had to be multiplied by to have unit power. All frames carry it."""

    @property
    def joined(self) -> bool:
        """The next second follows on from the last."""
        return self._tail is not None

    def interrupt(self) -> None:
        self._tail = self._was_live = None

    def push(self, samples: Floats) -> tuple[Complexes, Mask] | None:
        """From (channels, samples): (frames, channels, bins), and the channels that are live.

        There is one frame after a gap. None if every channel holds one value throughout.
        """
        some = samples[:, :: max(1, samples.shape[1] // 64) | 1]
        sounding = (some != some[:, :1]).any(axis=1)
        sounding[~sounding] = np.ptp(samples[~sounding], axis=1) > 0
        # A channel that has just come back is silent for half of the frame across the join.
        live = sounding if self._was_live is None else sounding & self._was_live
        if not live.any():
            self.interrupt()
            return None
        self._was_live = sounding
        self.scale = self.scale or 1 / float(samples[live].std(axis=1, dtype=float).mean())
        spectra = fft.rfft(self._windowed(samples), overwrite_x=True)
        if len(spectra) == 2 and self._band.samples % 2:
            spectra[0] *= _half_sample_turn(self._band.samples)
        spectra[:, ~live] = 0
        self._clicks.clean(list(spectra), live)
        return self._band.cut(spectra), live

    def _windowed(self, samples: Floats) -> Floats:
        half, window = self._band.samples // 2, self._window * np.float32(self.scale)
        tail, self._tail = self._tail, samples[:, half:].copy()
        offsets = (samples @ np.full(samples.shape[1], 1 / samples.shape[1], np.float32))[:, None]
        if np.abs(offsets).max() * self.scale > 0.2:  # a smaller one stays below 10 Hz
            samples, tail = samples - offsets, None if tail is None else tail - offsets
        windowed = np.empty((1 if tail is None else 2, *samples.shape), np.float32)
        np.multiply(samples, window, out=windowed[-1])
        if tail is not None:
            np.multiply(tail, window[:-half], out=windowed[0, :, :-half])
            np.multiply(samples[:, :half], window[-half:], out=windowed[0, :, -half:])
        return windowed


def synthesised(band: SearchBand, signals: Sequence[Complexes]) -> Floats:
    """(signals, 2, samples), from one second's (frames, bins) of each. Together they cost half."""
    spectra = np.zeros((len(signals), 2, band.samples // 2 + 1), np.complex64)
    for frames, inside in zip(
        signals, spectra[..., band.first_bin : band.first_bin + band.bins], strict=True
    ):
        inside[-len(frames) :] = frames[:, : inside.shape[1]]
    if band.samples % 2:
        spectra[:, 0] /= _half_sample_turn(band.samples)
    return np.asarray(fft.irfft(spectra, band.samples) * sine_window(band.samples))


class OverlapAdd(Restorable):
    """Joins one channel's `synthesised` frames into sound again, half a second late."""

    SAVED = ("_tail",)

    def __init__(self, band: SearchBand) -> None:
        self._half = band.samples // 2
        self._tail: Floats = np.zeros(band.samples - self._half, np.float32)

    def interrupt(self) -> None:
        self._tail = np.zeros_like(self._tail)

    def push(self, across: Floats, own: Floats) -> Floats:
        tail, self._tail = self._tail, own[self._half :].copy()
        return np.asarray(np.concatenate([tail, own[: self._half]]) + across)


def _half_sample_turn(samples: int) -> Complexes:
    """With an odd count, the frame across a join begins half a sample before the middle of the second."""
    return np.exp(1j * np.pi * np.arange(samples // 2 + 1) / samples).astype(np.complex64)
