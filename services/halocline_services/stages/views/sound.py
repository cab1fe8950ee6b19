"""The last half minute of some channels, for listening, DEMON and evidence."""

import io
import math
import wave

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from halocline.arrays import Floats, Integers, Mask
from halocline.packing import State
from halocline_services.stages.views.ring import SecondsRing

# Thirty seconds of evidence, and a few more in case the detector's news comes late.
SOUND_S = 34
FULL_SCALE = 32767
# Outside these amplitudes, a second's power does not fit in float32.
QUIETEST, LOUDEST = 1e-15, 1e15
MOST_EXACT_SAMPLES = 2**17  # a second, over all channels: 9 MB at 16 bits
BAND = 64  # coefficients that share a scale: 32 Hz
CACHED_SAMPLES = 2**16  # worked on at once


class SoundRing:
    """Holds whole numbers with scales, so that a feed may be in any units.

    Few channels are kept as 16-bit samples. Many are kept as 8-bit cosine transforms, with a scale for each
    band. Their rounding error then follows the spectrum: 34 dB under it, and 23 dB at the foot of one that
    falls by 64 dB.
    """

    def __init__(self, channels: int, samples: int, *, exact: bool = False) -> None:
        self._samples = samples
        self._transformed = not exact and channels * samples > MOST_EXACT_SAMPLES
        bands = (math.ceil(samples / BAND), BAND) if self._transformed else (1, samples)
        self._codes = SecondsRing(SOUND_S, (channels, *bands), np.int8 if self._transformed else np.int16)
        self._scales = np.zeros((SOUND_S, channels, bands[0], 1), np.float32)
        self._joins_previous = np.zeros(SOUND_S, bool)
        self.times = self._codes.times
        """By slot, the end of each second."""

    def add(self, samples: Floats, end_time: float, *, joined: bool) -> None:
        slot, step = self._codes.advance(end_time), max(CACHED_SAMPLES // self._samples, 1)
        self._joins_previous[slot] = joined
        for first in range(0, len(samples), step):
            rows = slice(first, first + step)
            self._encode(samples[rows], self._codes.rows[slot, rows], self._scales[slot, rows])

    @property
    def live(self) -> Mask:
        """The channels whose newest second held anything usable. The others are stored as silence."""
        return np.asarray(self._scales[self._codes.newest].any(axis=(1, 2)))

    def stretches(self, after: float = -math.inf) -> list[Integers]:
        """The slots of the seconds that end after `after`, split at each gap."""
        slots = self._codes.slots(after)
        return np.split(slots, 1 + np.flatnonzero(~self._joins_previous[slots[1:]])) if slots.size else []

    def read(self, slots: Integers, channels: int | Integers | slice = slice(None)) -> Floats:
        """(seconds, samples) for one channel, or one for each second; else (seconds, channels, samples)."""
        values = self._codes.rows[slots, channels] * self._scales[slots, channels]
        values = values.reshape(*values.shape[:-2], -1)
        if self._transformed:
            values = fft.idct(values, norm="ortho", overwrite_x=True)
        return np.asarray(values[..., : self._samples])

    def state(self) -> State:
        return {"codes": self._codes.state(), "scales": self._scales, "joins": self._joins_previous}

    def restore(self, state: State) -> None:
        self._codes.restore(state["codes"])
        self._scales[:], self._joins_previous[:] = state["scales"], state["joins"]

    def _encode(self, samples: Floats, codes: Integers, scales: Floats) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            if self._transformed:
                values = fft.dct(samples, n=codes[0].size, norm="ortho").reshape(codes.shape)
                peaks, most = np.sqrt(np.vecdot(values, values))[..., None], 127
            else:
                values, most = samples[:, None].copy(), FULL_SCALE
                peaks = np.abs(values).max(axis=2, keepdims=True)
            usable = (peaks > QUIETEST) & (peaks < LOUDEST)
            scales[:] = np.where(usable, peaks / most, 0)
            values *= usable / np.maximum(scales, np.float32(QUIETEST / most))
            codes[:] = np.rint(values, out=values)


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
