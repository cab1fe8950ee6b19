"""Sea noise as a field of plane waves, so that nearby hydrophones hear it alike.

Waves from a von Mises–Fisher distribution of directions, with mean μ and concentration κ, give two points
r apart the coherence (κ / sinh κ)·(sinh s / s), where s² = κ² − (k|r|)² + 2iκk·μ·r.
For κ = 0 that is sin(k|r|) / k|r|.
"""

import numpy as np
import scipy.fft

from halocline.arrays import Complexes, Floats
from halocline.sonar.array.geometry import towards
from halocline_simulators.sonar.noise import BINS, BLOCK, AmbientNoise, bin_frequencies_hz
from halocline_simulators.sonar.propagation import TrueArray
from halocline_simulators.sonar.scene import Noise, Scene

_LEAST_OWN_SHARE = 1e-6  # keeps the coherence matrix positive definite


def coherence(noise: Noise, array: TrueArray, frequency_hz: Floats) -> Complexes:
    """(frequencies, elements, elements): E[X_m·X_n*] for noise of unit power."""
    apart_m = array.xyz_m[:, None] - array.xyz_m
    wavenumber = 2 * np.pi * frequency_hz[:, None, None] / array.sound_speed_m_s
    kr = wavenumber * np.linalg.norm(apart_m, axis=-1)
    own_share = max(1 - noise.directional_share, _LEAST_OWN_SHARE)
    total = own_share * np.eye(len(apart_m)) + noise.isotropic_share * np.sinc(kr / np.pi) + 0j
    for lobe in noise.lobes:
        kappa = np.radians(lobe.spread_deg) ** -2
        along = wavenumber * (apart_m @ towards(lobe.bearing_deg, lobe.elevation_deg))
        s = np.sqrt(kappa**2 - kr**2 + 2j * kappa * along)
        total += lobe.share * kappa / s * (np.exp(s - kappa) - np.exp(-s - kappa)) / -np.expm1(-2 * kappa)
    lag_s = array.delays_s[:, None] - array.delays_s
    delayed: Complexes = total * np.exp(-2j * np.pi * frequency_hz[:, None, None] * lag_s)
    return delayed


class NoiseField:
    """Independent stretches with the field's cross-spectra, each faded into the next at constant power."""

    def __init__(
        self, scene: Scene, array: TrueArray, background: AmbientNoise, rng: np.random.Generator
    ) -> None:
        self._rng, self._amplitude = rng, background.amplitude.astype(np.float32)
        # A clip's gusts need a stretch for each frame of its spectrogram. Long stretches are cheaper.
        self._hop, fade = (BINS, BINS) if scene.noise.clip else (2 * BLOCK, 2 * BINS)
        self._length = self._hop + fade
        self._rising = np.sin(np.pi / 2 * (np.arange(fade) + 0.5) / fade).astype(np.float32)
        groups = np.split(bin_frequencies_hz(scene.sample_rate_hz), 32)  # bounds the memory of a large array
        self._mixing = np.concatenate(
            [
                np.linalg.cholesky(coherence(scene.noise, array, group)).astype(np.complex64)
                for group in groups
            ]
        )
        self._mixing *= np.float32(np.sqrt(self._length / 2))
        self._tail = np.zeros((scene.channels, fade), np.float32)
        self._next_stretch(-1)
        self._unread = self._tail[:, :0]

    def block(self, first: int) -> Floats:
        if not self._unread.size:
            starts = range(first, first + BLOCK, self._hop)
            self._unread = np.hstack([self._next_stretch(start // self._hop) for start in starts])
        block, self._unread = self._unread[:, :BLOCK], self._unread[:, BLOCK:]
        return np.ascontiguousarray(block.T)

    def _next_stretch(self, number: int) -> Floats:
        channels, fade = self._tail.shape
        white = self._rng.standard_normal((BINS, channels, self._length // BINS), np.float32)
        white *= self._amplitude[number % len(self._amplitude), :, None, None]
        spectra = (self._mixing @ white.view(np.complex64)).transpose(1, 0, 2).reshape(channels, -1)
        sound: Floats = scipy.fft.irfft(spectra, self._length)
        sound[:, :fade] = sound[:, :fade] * self._rising + self._tail
        self._tail = sound[:, self._hop :] * self._rising[::-1]
        return sound[:, : self._hop]
