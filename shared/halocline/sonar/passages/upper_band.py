"""The sound above the band that is analysed in full, where small boats cavitate.

Ingest keeps of it only the power in each half octave, 256 times a second. That shows a rise and a rhythm.
"""

from functools import lru_cache

import numpy as np
from scipy import fft

from halocline.arrays import Floats
from halocline.sonar.propeller.demon import CLICK_CAP, ENVELOPE_SAMPLES
from halocline.sonar.spectra.frames import power_of, sine_window

LOWEST_HZ = 8000.0
HIGHEST_HZ = 64_000.0  # the sea absorbs what lies above within a few hundred metres
USABLE_SHARE = 0.45  # of the sample rate, below a recorder's anti-alias filter


@lru_cache(maxsize=64)
def upper_edges_hz(sample_rate_hz: float) -> Floats:
    """One more than there are bands, which may be none.

    >>> upper_edges_hz(48_000).round().tolist()
    [8000.0, 11140.0, 15512.0, 21600.0]
    """
    highest_hz = max(min(USABLE_SHARE * sample_rate_hz, HIGHEST_HZ), LOWEST_HZ)
    return np.geomspace(LOWEST_HZ, highest_hz, round(2 * np.log2(highest_hz / LOWEST_HZ)) + 1)


def upper_power(second: Floats, sample_rate_hz: float) -> Floats:
    """From (channels, samples) to the mean square in (channels, bands, moments)."""
    length = fft.prev_fast_len(second.shape[1] // ENVELOPE_SAMPLES, real=True)
    starts = np.arange(ENVELOPE_SAMPLES) * second.shape[1] // ENVELOPE_SAMPLES
    moments = np.lib.stride_tricks.sliding_window_view(second, length, axis=1)[:, starts]
    moments *= _hann(length)  # since the sea is far louder at low frequencies
    edges = np.rint(upper_edges_hz(sample_rate_hz) * length / sample_rate_hz).astype(int)
    power = power_of(fft.rfft(moments, overwrite_x=True)[..., edges[0] : edges[-1]])
    bands = np.add.reduceat(power, edges[:-1] - edges[0], axis=2) * np.float32(16 / 3 / length**2)
    return np.ascontiguousarray(bands.transpose(0, 2, 1))


@lru_cache(maxsize=64)
def _hann(length: int) -> Floats:
    return sine_window(length) ** 2


def level_and_swing(power: Floats) -> tuple[Floats, Floats]:
    """From (channels, bands, moments): each band's power without clicks, and their relative swing."""
    typical = np.sort(power[..., ::4])[..., power.shape[-1] // 8, None] + np.float32(1e-30)
    relative = np.minimum(power / typical, CLICK_CAP)
    mean = relative.mean(axis=-1, keepdims=True) + np.float32(1e-6)
    return (typical * mean)[..., 0], (relative / mean).mean(axis=1) - 1
