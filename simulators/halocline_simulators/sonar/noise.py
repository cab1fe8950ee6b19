"""The background of a scene: white, coloured, or made from a recording of the sea."""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from halocline.arrays import Floats
from halocline.errors import InputError
from halocline_simulators.sonar.scene import Scene

BLOCK = 4096
"""Samples are always made in blocks of this length, so that they do not depend on how they are read."""
BINS = 512
_HOPS = BLOCK // BINS
_WINDOW = np.sin(np.pi * (np.arange(2 * BINS) + 0.5) / (2 * BINS)).astype(np.float32)
# Frames × bins: wide enough to lose the clip's own fine structure, narrow enough to keep calls and gusts.
_SMOOTHING = (5, 3)
_SHORTEST_CLIP_S = 4.0
_LONGEST_CLIP_S = 1800.0


def bin_frequencies_hz(sample_rate_hz: float) -> Floats:
    return (np.arange(BINS) + 0.5) * sample_rate_hz / (2 * BINS)


def band_weights(band_hz: tuple[float, float], sample_rate_hz: float) -> Floats:
    """The share of each bin that lies in the band."""
    low, high = np.array(band_hz) * 2 * BINS / sample_rate_hz
    weights: Floats = np.clip(high - np.arange(BINS), 0, 1) - np.clip(low - np.arange(BINS), 0, 1)
    return weights


def read_loop(path: Path, sample_rate_hz: float) -> Floats:
    """A clip's first channel at the given rate, with its end faded into its start over one second."""
    import soundfile  # only scenes with clips pay for these
    import soxr

    try:
        with soundfile.SoundFile(path) as file:
            most = round(_LONGEST_CLIP_S * file.samplerate)
            clip = file.read(min(file.frames, most), "float32", always_2d=True)[:, 0]
            clip = soxr.resample(clip, file.samplerate, sample_rate_hz)
    except soundfile.LibsndfileError as error:
        raise InputError(f"cannot read the clip {path}: {error.error_string}") from error
    if len(clip) < _SHORTEST_CLIP_S * sample_rate_hz or not clip.std() > 0:
        raise InputError(f"the clip {path} must hold at least {_SHORTEST_CLIP_S:g} s of sound")
    clip -= clip.mean()
    seam = round(sample_rate_hz)
    angle = np.linspace(0, np.pi / 2, seam)
    clip[:seam] = clip[:seam] * np.sin(angle) + clip[-seam:] * np.cos(angle)
    loop: Floats = clip[:-seam]
    return loop


class ShapedNoise:
    """Gaussian noise with a chosen spectrum, as the inverse MDCT of random coefficients.

    The transform is orthogonal and critically sampled, so it takes one random number a sample.
    """

    def __init__(self, channels: int, rng: np.random.Generator) -> None:
        self._rng = rng
        self._tail = np.zeros((1, BINS // 2, channels), np.float32)
        self._started = False

    def block(self, amplitude: Floats) -> Floats:
        """`amplitude` is (BINS,) or (BLOCK / BINS, BINS); ones give white noise of unit variance."""
        if not self._started:
            self._started = True
            self.block(amplitude)
        half = BINS // 2
        coefficients = self._rng.standard_normal((_HOPS, BINS, self._tail.shape[2]), np.float32)
        coefficients *= amplitude.astype(np.float32)[..., None]
        folded = scipy.fft.dct(coefficients, 4, axis=1, norm="ortho", overwrite_x=True)
        new = folded[:, half:]
        old = np.concatenate([self._tail, folded[:-1, :half]])[:, ::-1]
        self._tail = folded[-1:, :half].copy()
        rising, falling = _WINDOW[:half, None], _WINDOW[BINS : BINS + half, None]
        samples = np.empty_like(folded)
        samples[:, :half] = rising * new - falling * old
        samples[:, : half - 1 : -1] = -falling * new - rising * old
        block: Floats = samples.reshape(BLOCK, -1)
        return block


class AmbientNoise:
    def __init__(self, scene: Scene, rng: np.random.Generator) -> None:
        self._noise, self._channels, self._rate_hz = scene.noise, scene.channels, scene.sample_rate_hz
        self._rng = rng
        self._shaped = ShapedNoise(scene.channels, rng)
        if scene.noise.clip:
            self._clip = read_loop(scene.noise.clip, self._rate_hz)
            power = _smoothed_spectrogram(self._clip)
        else:
            ratio = bin_frequencies_hz(self._rate_hz) / scene.noise.corner_hz
            power = (1 + ratio[None] ** 2) ** (scene.noise.slope_db_per_octave / (20 * np.log10(2)))
        self._scale = float(scene.noise.rms / np.sqrt(power.mean()))
        self.amplitude = self._scale * np.sqrt(power)
        """(frames, BINS). Only a clip has more than one frame."""
        self.spectrum: Floats = (self.amplitude**2).mean(axis=0)
        """Mean power by bin, scaled so that its mean is the variance."""

    def power_in_1_hz(self, frequency_hz: Any) -> Any:
        return np.interp(frequency_hz, bin_frequencies_hz(self._rate_hz), self.spectrum) / (self._rate_hz / 2)

    def power_in(self, band_hz: tuple[float, float]) -> float:
        return float((self.spectrum * band_weights(band_hz, self._rate_hz)).mean())

    def block(self, first: int) -> Floats:
        if self._noise.clip and self._noise.recipe == "time_shifted":
            shifts = np.arange(self._channels) * len(self._clip) // self._channels
            return self._scale * self._clip.take(
                first % len(self._clip) + np.arange(BLOCK)[:, None] + shifts, mode="wrap"
            )
        if self._noise.clip or self._noise.slope_db_per_octave:
            hops = (first // BINS + np.arange(_HOPS)) % len(self.amplitude)
            return self._shaped.block(self.amplitude[hops])
        white = self._rng.standard_normal((BLOCK, self._channels), np.float32)
        white *= self._noise.rms
        return white


def _smoothed_spectrogram(loop: Floats) -> Floats:
    """(frames, BINS), with the clip's variance as its mean."""
    windows = sliding_window_view(np.concatenate([loop, loop[:BINS]]), 2 * BINS)[::BINS]
    edges = np.abs(scipy.fft.rfft(windows * _WINDOW)) ** 2 / BINS
    power = (edges[:, 1:] + edges[:, :-1]) / 2
    for axis, width in enumerate(_SMOOTHING):
        margins = [(width // 2,) * 2 if other == axis else (0, 0) for other in range(2)]
        power = sliding_window_view(np.pad(power, margins, "symmetric"), width, axis).mean(axis=-1)
    smoothed: Floats = power
    return smoothed
