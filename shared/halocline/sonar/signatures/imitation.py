"""Sound made from a signature, for a contact whose recording is no longer kept."""

import numpy as np
from scipy import fft

from halocline.arrays import Floats
from halocline.sonar.signatures.signature import Signature
from halocline.sonar.signatures.stretch import BAND_EDGES_HZ

_MIDDLES_HZ = np.sqrt(BAND_EDGES_HZ[1:] * BAND_EDGES_HZ[:-1])
_RHYTHM_DEPTH = 0.3


def imitate(signature: Signature, seconds: int, sample_rate_hz: int) -> Floats:
    """Steady noise with its spectrum, lines and strongest rhythm. Calls and knocks are not imitated."""
    heard = np.isfinite(signature.bands_db)
    bands_db = signature.bands_db[heard] - signature.bands_db[heard].max()

    def amplitude(hz: Floats) -> Floats:
        return np.asarray(10 ** (np.interp(np.log(hz + 1), np.log(_MIDDLES_HZ[heard]), bands_db) / 20))

    time_s = np.arange(seconds * sample_rate_hz) / sample_rate_hz
    white = fft.rfft(np.random.default_rng(0).normal(size=time_s.size))
    sound = fft.irfft(white * amplitude(np.arange(len(white)) / seconds), time_s.size)
    for rate_hz in signature.rhythms_hz[:1]:
        sound *= 1 + _RHYTHM_DEPTH * np.sin(2 * np.pi * rate_hz * time_s)
    for hz, db in zip(signature.lines_hz, signature.lines_db, strict=True):
        # A Hann window's bin holds 1.5 Hz of noise, which for unit variance is 3 / rate.
        height = amplitude(hz) * np.sqrt(6 / sample_rate_hz * np.expm1(max(db, 0) * np.log(10) / 10))
        sound += (hz < sample_rate_hz / 2) * height * np.sin(2 * np.pi * hz * time_s)
    return np.asarray(sound, np.float32)
