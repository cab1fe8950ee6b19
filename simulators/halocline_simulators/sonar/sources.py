"""The sound that one target radiates."""

from collections.abc import Callable

import numpy as np
import scipy.fft

from halocline.arrays import Floats
from halocline_simulators.sonar.noise import (
    BLOCK,
    AmbientNoise,
    ShapedNoise,
    band_weights,
    bin_frequencies_hz,
    read_loop,
)
from halocline_simulators.sonar.target import Broadband, Recording, Target

PowerGain = Callable[[Floats], Floats]
"""At given frequencies, from the source to the place where its SNRs hold."""

_RAMP = np.arange(BLOCK) / BLOCK
_NEPERS_PER_DB = np.log(10) / 20


def sine(cycles: Floats) -> Floats:
    """Whole cycles go first, so that single precision is enough however long the run."""
    wave: Floats = np.sin((cycles - np.floor(cycles)).astype(np.float32) * np.float32(2 * np.pi))
    return wave


class Lines:
    """Tonals whose frequency and level follow Ornstein–Uhlenbeck processes."""

    def __init__(
        self,
        target: Target,
        rate_hz: float,
        background: AmbientNoise,
        gain: PowerGain,
        rng: np.random.Generator,
    ):
        self._rng, self._rate_hz = rng, rate_hz
        self._frequency_hz, snr_db, self._wander_hz, fade_db = np.array(
            [(line.frequency_hz, line.snr_db, line.wander_hz, line.fade_db) for line in target.tonals]
        ).T[..., None]
        power = 10 ** (snr_db / 10) * background.power_in_1_hz(self._frequency_hz)
        self._amplitude = np.sqrt(2 * power / gain(self._frequency_hz))
        self._fade = fade_db * _NEPERS_PER_DB
        self._memory = np.exp(-BLOCK / rate_hz / target.variation_time_s)
        self._cycles = rng.random(snr_db.shape)
        self._drift = rng.standard_normal((1 + len(snr_db), 1))  # the engine's speed, then each line's fade

    def block(self, first: int) -> Floats:
        before = self._drift
        self._drift = self._memory * before + np.sqrt(1 - self._memory**2) * self._rng.normal(
            size=before.shape
        )
        start, end = (
            (self._frequency_hz + self._wander_hz * drift[0]) * BLOCK / self._rate_hz
            for drift in (before, self._drift)
        )
        cycles = self._cycles + _RAMP * (start + (end - start) / 2 * _RAMP)
        self._cycles = (self._cycles + (start + end) / 2) % 1
        start, end = (
            self._amplitude * np.exp(self._fade * drift[1:] - self._fade**2)
            for drift in (before, self._drift)
        )
        waves = sine(cycles)
        sound: Floats = start[:, 0] @ waves + (end - start)[:, 0] @ waves * _RAMP
        return sound


class Propeller:
    """Cavitation noise, modulated at the shaft and blade rates."""

    def __init__(
        self,
        sound: Broadband,
        rate_hz: float,
        background: AmbientNoise,
        gain: PowerGain,
        rng: np.random.Generator,
    ):
        self._sound, self._rate_hz = sound, rate_hz
        self._noise = ShapedNoise(1, rng)
        power = background.spectrum * band_weights(sound.band_hz, rate_hz) * 10 ** (sound.snr_db / 10)
        self._amplitude = np.sqrt(power / np.average(gain(bin_frequencies_hz(rate_hz)), weights=power))

    def block(self, first: int) -> Floats:
        sound = self._sound
        noise = self._noise.block(self._amplitude)[:, 0]
        if not sound.shaft_rate_hz:
            return noise
        turns = (first + np.arange(BLOCK)) * (sound.shaft_rate_hz / self._rate_hz)
        envelope = (
            1 + sound.shaft_modulation * sine(turns) + sound.blade_modulation * sine(sound.blades * turns)
        )
        mean_square = 1 + (sound.shaft_modulation**2 + sound.blade_modulation**2) / 2
        modulated: Floats = noise * envelope / mean_square**0.5
        return modulated


class Clip:
    """A recording, cut to its band and looped."""

    def __init__(
        self, sound: Recording, start_s: float, rate_hz: float, background: AmbientNoise, gain: PowerGain
    ) -> None:
        loop = read_loop(sound.path, rate_hz)
        frequency_hz = scipy.fft.rfftfreq(len(loop), 1 / rate_hz)
        in_band = (frequency_hz >= sound.band_hz[0]) & (frequency_hz <= sound.band_hz[1])
        spectrum = scipy.fft.rfft(loop) * in_band
        loop = scipy.fft.irfft(spectrum, len(loop))
        bins_hz = bin_frequencies_hz(rate_hz)
        heard = np.average(np.interp(frequency_hz, bins_hz, gain(bins_hz)), weights=np.abs(spectrum) ** 2)
        self._loop = loop * np.sqrt(
            10 ** (sound.snr_db / 10) * background.power_in(sound.band_hz) / (loop.var() * heard)
        )
        self._offset = round((sound.offset_s - start_s) * rate_hz)

    def block(self, first: int) -> Floats:
        sound: Floats = self._loop[(first + self._offset + np.arange(BLOCK)) % len(self._loop)]
        return sound


class Emitter:
    """All of a target's sounds, as it radiates them."""

    def __init__(
        self,
        target: Target,
        rate_hz: float,
        background: AmbientNoise,
        rng: np.random.Generator,
        gain: PowerGain = np.ones_like,
    ):
        self._target, self._rate_hz = target, rate_hz
        self._sounds: list[Lines | Propeller | Clip] = []
        lines_rng, propeller_rng = rng.spawn(2)
        if target.tonals:
            self._sounds.append(Lines(target, rate_hz, background, gain, lines_rng))
        if target.broadband:
            self._sounds.append(Propeller(target.broadband, rate_hz, background, gain, propeller_rng))
        if target.recording:
            self._sounds.append(Clip(target.recording, target.start_s, rate_hz, background, gain))

    def block(self, first: int) -> Floats:
        total = np.zeros(BLOCK, np.float32)
        # What sounds at the scene's start has been sounding before it.
        present = self._target.present(np.maximum(first + np.arange(BLOCK), 0) / self._rate_hz)
        if present.any():
            for sound in self._sounds:
                total += sound.block(first)
            total *= present
        return total
