"""A passage's sound as a small MP3, which any browser plays."""

import io
from typing import Any

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

CLIP_S = 20.0
_RATES_HZ = (8000, 16_000, 24_000)  # that MP3 has; browsers refuse lower ones
_LOUDNESS_RMS = 0.1


def to_mp3(sound: NDArray[Any], sample_rate_hz: float) -> bytes:
    """At a comfortable level, whatever its own."""
    rate_hz = next((rate for rate in _RATES_HZ if rate >= sample_rate_hz), _RATES_HZ[-1])
    samples = np.nan_to_num(sound.astype(np.float32), posinf=0, neginf=0)
    samples = soxr.resample(samples - samples.mean(), sample_rate_hz, rate_hz)
    samples *= _LOUDNESS_RMS / (samples.std() or 1.0)
    file = io.BytesIO()
    soundfile.write(file, samples.clip(-1, 1), rate_hz, format="MP3", compression_level=0.7)
    return file.getvalue()
