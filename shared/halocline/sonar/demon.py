"""DEMON: the rhythm that a propeller gives to its own broadband noise."""

import numpy as np
from scipy import fft

from halocline.arrays import Floats
from halocline.errors import InputError

ENVELOPE_SAMPLES = 256  # a second: blade rates reach about 100 Hz
SEGMENT_S = 8  # resolves shaft rates 0.125 Hz apart
RATES_HZ = (0.75, 100.0)
LINE_CAP = 3.0  # times the median amplitude; stronger lines would beat with each other in the envelope
RHYTHM_DB = 13.0  # one segment of noise gets this far above its median in under 1 spectrum in 500
RELATED_DB = 9.0  # enough where a stronger rhythm says which frequency to look at
MAX_BLADES = 7
_CELL_BINS = 32


def envelope(seconds: Floats) -> Floats:
    """The relative swing in power of whitened noise: (…, one second of samples) → (…, ENVELOPE_SAMPLES).

    The lowest eighth of the spectrum is left out: it holds the machinery lines, and little cavitation.
    """
    spectrum = fft.rfft(seconds)
    cells = max(1, spectrum.shape[-1] * 7 // 8 // _CELL_BINS)
    spectrum = spectrum[..., -cells * _CELL_BINS :].reshape(*seconds.shape[:-1], cells, -1)
    amplitude = np.abs(spectrum)
    floor = np.sort(amplitude)[..., amplitude.shape[-1] // 2, None]
    whitened = spectrum / np.maximum(np.maximum(floor, amplitude / LINE_CAP), 1e-30)
    whitened *= floor / np.maximum(floor, 1e-30) * np.sqrt(np.clip(floor / _typical(floor), 0, 1))
    per_sample = -(-cells * _CELL_BINS // ENVELOPE_SAMPLES)
    analytic = fft.ifft(whitened.reshape(*seconds.shape[:-1], -1), per_sample * ENVELOPE_SAMPLES)
    power = (np.abs(analytic) ** 2).reshape(*seconds.shape[:-1], ENVELOPE_SAMPLES, per_sample).sum(axis=-1)
    # Whitening has levelled each second, so the mean is near enough the same in all of them.
    swing: Floats = power / np.maximum(power.mean(axis=-1, keepdims=True), 1e-30) - 1
    return swing


def _typical(floor: Floats) -> Floats:
    """30 dB below the loudest cell: anything quieter is an empty part of the spectrum, not to be raised."""
    typical: Floats = np.maximum(floor.max(axis=-2, keepdims=True) / 30, 1e-30)
    return typical


def envelope_spectrum(swing: Floats) -> tuple[Floats, Floats]:
    """Frequencies, and the envelope's power in dB over its median. `swing` is consecutive `envelope`s."""
    length = min(swing.size, SEGMENT_S * ENVELOPE_SAMPLES)
    segments = np.lib.stride_tricks.sliding_window_view(swing.ravel(), length)[:: -length // 2]
    power = (np.abs(fft.rfft(segments * np.hanning(length), 2 * length)) ** 2).mean(axis=0)
    frequency_hz = fft.rfftfreq(2 * length, 1 / ENVELOPE_SAMPLES)
    shown = (frequency_hz >= RATES_HZ[0]) & (frequency_hz <= RATES_HZ[1])
    power = power[shown] + 1e-20
    return frequency_hz[shown], 10 * np.log10(power / np.median(power))


def demon_spectrum(samples: Floats, sample_rate_hz: float) -> tuple[Floats, Floats]:
    """(frequency_hz, level_db over the median) of one channel's envelope, from its newest whole seconds."""
    second = round(sample_rate_hz)
    if samples.ndim != 1 or not 2 <= second <= samples.size:
        raise InputError("a DEMON spectrum needs at least one second of one channel")
    seconds = samples[samples.size % second :].reshape(-1, second).astype(np.float32)
    return envelope_spectrum(envelope(seconds))


def propeller_rates(frequency_hz: Floats, level_db: Floats) -> tuple[float | None, float | None]:
    """(shaft rate, blade rate). A rhythm with no relative to tell the two apart is given as the blade rate."""
    strongest = int(level_db.argmax())
    if level_db[strongest] < RHYTHM_DB:
        return None, None
    rate_hz = float(frequency_hz[strongest])
    step_hz = frequency_hz[1] - frequency_hz[0]
    blades = np.arange(2, MAX_BLADES + 1)
    below = np.interp(rate_hz / blades, frequency_hz, level_db, left=0)
    if below.max() >= RELATED_DB:
        return rate_hz / int(blades[below >= RELATED_DB][-1]), rate_hz
    above = np.array(
        [level_db[np.abs(frequency_hz - n * rate_hz) <= n * step_hz / 2].max(initial=0) for n in blades]
    )
    # Harmonics of a blade rate fall away in turn; one that stands above the one before is the blades'.
    rising = np.flatnonzero((above[1:] >= RELATED_DB) & (above[1:] > above[:-1] + 3)) + 1
    if rising.size:
        return rate_hz, rate_hz * int(blades[rising[above[rising].argmax()]])
    return None, rate_hz
