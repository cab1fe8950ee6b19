"""The last half minute of every beam, for listening, DEMON and evidence."""

import io
import wave

import numpy as np
from numpy.typing import NDArray

from halocline.arrays import Floats, Mask
from halocline_services.stages.views.ring import SecondsRing

# Thirty seconds of evidence, and a few more in case the detector's news comes late.
SOUND_S = 34
FULL_SCALE = 32767
# Outside these amplitudes, a second's power does not fit in float32.
QUIETEST, LOUDEST = 1e-15, 1e15


class SoundRing:
    """Holds int16 with a scale for each beam and second, so that a feed may be in any units."""

    def __init__(self, beams: int, samples_per_second: int, sample_rate_hz: float) -> None:
        self._ring = SecondsRing(SOUND_S, (beams, samples_per_second), np.int16)
        self._scales = np.zeros((SOUND_S, beams), np.float32)
        self._joins_previous = np.zeros(SOUND_S, bool)
        self._sample_rate_hz = sample_rate_hz

    def add(self, samples: Floats, end_time: float, *, joined: bool) -> Mask:
        """Returns which beams hold anything usable. The others are stored as silence."""
        peaks = np.maximum(samples.max(axis=1), -samples.min(axis=1))
        usable: Mask = (peaks > QUIETEST) & (peaks < LOUDEST)
        slot = self._ring.advance(end_time)
        self._scales[slot] = peaks / FULL_SCALE
        self._joins_previous[slot] = joined
        gains = usable / np.maximum(self._scales[slot], QUIETEST / FULL_SCALE)
        np.multiply(samples, gains[:, None], out=self._ring.rows[slot], casting="unsafe")
        return usable

    def unbroken(self, beam: int) -> tuple[Floats, Floats]:
        """The seconds since the last gap, as (seconds, samples), and the end of each."""
        slots = self._ring.slots()
        gaps = np.flatnonzero(~self._joins_previous[slots])
        slots = slots[gaps[-1] if gaps.size else 0 :]
        return self._ring.rows[slots, beam] * self._scales[slots, beam, None], self._ring.times[slots]

    def clip(self, beam: int, after: float) -> tuple[Floats, float]:
        """All that ends after `after`, with silence in its gaps, and the time of its first sample."""
        slots = self._ring.slots(after)
        seconds = self._ring.rows[slots, beam] * self._scales[slots, beam, None]
        starts = self._ring.times[slots] - seconds.shape[1] / self._sample_rate_hz
        pieces = [seconds[0]]
        for index in range(1, len(slots)):
            if not self._joins_previous[slots[index]]:
                gap_s = starts[index] - self._ring.times[slots[index - 1]]
                pieces.append(np.zeros(max(round(gap_s * self._sample_rate_hz), 0), np.float32))
            pieces.append(seconds[index])
        return np.concatenate(pieces), float(starts[0])


def to_int16(samples: Floats) -> tuple[NDArray[np.int16], float]:
    """At full scale, with the factor that gives the feed's units back."""
    scale = float(np.abs(samples).max(initial=0)) / FULL_SCALE or 1.0
    return np.round(samples / scale).astype(np.int16), scale


def to_wav(samples: Floats, sample_rate_hz: float) -> bytes:
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 2, round(sample_rate_hz), len(samples), "NONE", ""))
        file.writeframes(to_int16(samples)[0].tobytes())
    return buffer.getvalue()


def from_wav(wav: bytes) -> tuple[Floats, int]:
    """The inverse of `to_wav`, but for the scale."""
    with wave.open(io.BytesIO(wav)) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), np.int16)
        return samples.astype(np.float32), file.getframerate()
