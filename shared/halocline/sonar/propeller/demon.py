"""DEMON: the rhythm that a propeller gives to its own broadband noise."""

from functools import lru_cache

import numpy as np
from scipy import fft

from halocline.arrays import Complexes, Floats
from halocline.errors import InputError

ENVELOPE_SAMPLES = 256  # a second: blade rates reach about 100 Hz
SEGMENT_S = 8  # resolves shaft rates 0.125 Hz apart
RATES_HZ = (0.9, 100.0)
LINE_CAP = 3.5  # times the median amplitude; lines would beat with each other in the envelope
EMPTY = 0.003  # times the typical amplitude; a cell below it holds no sound
CLICK_CAP = 5.0  # times the mean power
_CELL_HZ = 32
_FLOOR_BINS = 128
_TAPER_S = 1 / 16


def envelope(seconds: Floats) -> Floats:
    """The relative swing in power of whitened noise, from (whole seconds, samples) of one channel.

    The lowest eighth of the spectrum is left out: it holds the machinery lines, and little cavitation.
    """
    count = len(seconds)
    spectrum = fft.rfft(seconds.ravel() * _taper(seconds.size, _TAPER_S / count))
    cells = max(1, len(spectrum) * 7 // 8 // (_CELL_HZ * count))
    spectrum = spectrum[-cells * _CELL_HZ * count :].reshape(cells, -1)
    amplitude = np.abs(spectrum)
    floor = np.sort(amplitude)[:, amplitude.shape[1] // 2, None]
    heard = (amplitude < LINE_CAP * floor) & (floor > EMPTY * np.sort(floor[:, 0])[cells * 3 // 4])
    whitened = spectrum * (heard / np.maximum(floor, 1e-30))
    per_sample = -(-cells * _CELL_HZ // ENVELOPE_SAMPLES)
    power = _power_in_groups(whitened.ravel(), per_sample, ENVELOPE_SAMPLES * count)
    # The ends hold the taper, and what is left of any strong line.
    trust = np.maximum(2 * _taper(len(power), 3 * _TAPER_S / count) - 1, 0)
    power = np.minimum(power / max(power @ trust / trust.sum(), 1e-30), CLICK_CAP)
    return np.asarray(trust * (power - power @ trust / trust.sum()))


def envelope_spectrum(swing: Floats) -> tuple[Floats, Floats]:
    """Frequencies, and the power of consecutive `envelope`s in dB over its floor."""
    length = min(swing.size, SEGMENT_S * ENVELOPE_SAMPLES)
    segments = np.lib.stride_tricks.sliding_window_view(swing, length)[:: -length // 2]
    power = (np.abs(fft.rfft(segments * _taper(length, 0.3), 2 * length)) ** 2).mean(axis=0) + 1e-20
    frequency_hz = fft.rfftfreq(2 * length, 1 / ENVELOPE_SAMPLES)
    # Swell and gusts raise the slowest rates, so the floor follows them, but never sinks below the median.
    blocks = np.sort(power[1:].reshape(-1, min(length, _FLOOR_BINS)))
    middles = np.arange(len(blocks)) * blocks.shape[1] + blocks.shape[1] // 2
    medians = blocks[:, blocks.shape[1] // 2]
    local = np.interp(np.arange(len(power)), middles, np.maximum(medians, np.median(medians)))
    floor = np.maximum(local, np.median(power[: len(power) // 64]) / np.maximum(frequency_hz, 0.5) ** 2)
    shown = (frequency_hz >= RATES_HZ[0]) & (frequency_hz <= RATES_HZ[1])

    return frequency_hz[shown], 10 * np.log10(power / floor)[shown]


def demon_spectrum(samples: Floats, sample_rate_hz: float) -> tuple[Floats, Floats]:
    """(frequency_hz, level_db over the floor) of one channel's envelope, from its newest whole seconds."""
    second = round(sample_rate_hz)
    if samples.ndim != 1 or not 2 <= second <= samples.size:
        raise InputError("a DEMON spectrum needs at least one second of one channel")
    return envelope_spectrum(
        envelope(samples[samples.size % second :].reshape(-1, second).astype(np.float32))
    )


def _power_in_groups(spectrum: Complexes, size: int, groups: int) -> Floats:
    """The power of its inverse transform, summed over each `size` samples.

    Cooley and Tukey's split into two sets of short transforms, which run side by side in half the time.

    >>> spectrum = np.exp(1j * np.arange(11) ** 2)
    >>> np.allclose(_power_in_groups(spectrum, 3, 4), (abs(fft.ifft(spectrum, 12)) ** 2).reshape(4, 3).sum(1))
    True
    """
    table = np.zeros((size, groups), np.complex64)
    table.ravel()[: len(spectrum)] = spectrum
    table = fft.ifft(table, axis=0, overwrite_x=True)
    table *= _twiddles(size, groups)
    parts = fft.ifft(table, overwrite_x=True).view(np.float32)
    squares: Floats = np.einsum("ij,ij->j", parts, parts)
    return squares[::2] + squares[1::2]


@lru_cache(maxsize=16)
def _twiddles(size: int, groups: int) -> Complexes:
    turns = np.outer(np.arange(size), np.arange(groups)) / (size * groups)
    return np.asarray(np.exp(2j * np.pi * turns), np.complex64)


@lru_cache(maxsize=16)
def _taper(samples: int, share: float) -> Floats:
    """A Tukey window that rises over this share of its length at each end."""
    from_end = np.minimum(np.arange(samples), np.arange(samples)[::-1]) + 0.5
    return np.asarray(np.sin(np.pi / 2 * np.minimum(from_end / (share * samples), 1)) ** 2, np.float32)
