"""Welch's average over each minute: segments of one second under a Hann window, overlapping by half."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from halocline.arrays import Floats
from halocline.errors import InputError
from halocline.packing import State
from halocline.sonar.levels.bands import BandIntegrator, decidecades, hybrid_millidecades

MINUTE_S = 60
BROADBAND_FROM_HZ = 10.0  # below it, a hydrophone hears mostly flow and its own offset
LOWEST_RATE_HZ = 32.0  # leaves one decidecade band
JOIN_S = 0.05  # blocks whose times agree this well are one stretch of sound
_BATCH_SEGMENTS = 8  # the FFT works on several rows at once, at half the cost for each
_BATCH_SAMPLES = 2**17  # at low rates, longer batches spread the cost of each call
_LEAST_POWER = 1e-30


@dataclass(frozen=True)
class Levels:
    """In dB re 1 µPa with a calibration; without one, in dB re a sample of 1.0."""

    start: float
    """Of the minute, in the seconds that `push` was given."""
    recorded_s: float
    """How much sound the minute holds."""
    broadband_db: float
    """From 10 Hz to half the sample rate."""
    decidecade_db: Floats
    """The power in each band."""
    psd_db: Floats
    """The mean spectral density, for 1 Hz, in each hybrid millidecade band."""


class LevelMeter:
    """Levels of one channel. Blocks of any length give the same result.

    A second that is digitally silent, or that holds a sample that is no number, counts as not recorded.

    >>> meter = LevelMeter(1000, full_scale_db=170)
    >>> tone = 0.1 * np.sin(2 * np.pi * 100 * np.arange(90_000) / 1000)
    >>> minutes = meter.push(tone, time=0) + meter.finish()
    >>> [(one.start, one.recorded_s, round(one.broadband_db, 1)) for one in minutes]
    [(0.0, 60.0, 147.0), (60.0, 30.0, 147.0)]
    """

    def __init__(self, sample_rate_hz: float, full_scale_db: float | None = None) -> None:
        if sample_rate_hz < LOWEST_RATE_HZ:
            raise InputError(f"{sample_rate_hz:g} samples a second are too few for sound levels")
        self.sample_rate_hz = sample_rate_hz
        self.decidecades = decidecades(sample_rate_hz / 2)
        self.millidecades = hybrid_millidecades(sample_rate_hz / 2)
        self._offset_db = full_scale_db or 0.0
        length = round(sample_rate_hz)
        self._hop = length - length // 2
        self._window = (np.sin(np.pi * np.arange(length) / length) ** 2).astype(np.float32)
        bin_hz = sample_rate_hz / length
        self._to_density = np.full(length // 2 + 1, 2 / (sample_rate_hz * float(self._window @ self._window)))
        self._to_density[[0] if length % 2 else [0, -1]] /= 2  # these bins have no negative twin
        self._in_decidecades = BandIntegrator(self.decidecades.edges_hz, bin_hz)
        self._in_millidecades = BandIntegrator(self.millidecades.edges_hz, bin_hz)
        self._in_all = BandIntegrator(np.array([BROADBAND_FROM_HZ, sample_rate_hz / 2]), bin_hz)
        segments = max(_BATCH_SEGMENTS, _BATCH_SAMPLES // length)
        self._held = np.empty(length + (segments - 1) * self._hop, np.float32)
        self._filled = 0
        self._next_time = -math.inf
        self._start_minute(-math.inf)

    def push(self, samples: Floats, time: float) -> list[Levels]:
        """`time` is the first sample's. Returns the minutes that these samples end."""
        if abs(time - self._next_time) > JOIN_S:
            self._end_stretch()
        self._next_time = time + len(samples) / self.sample_rate_hz
        ended: list[Levels] = []
        used = 0
        while used < len(samples):
            now = time + (used + 0.5) / self.sample_rate_hz
            if not -JOIN_S <= now - self._start < MINUTE_S:
                ended += self.finish()
                self._start_minute(float(now // MINUTE_S * MINUTE_S))
            left = max(round((self._start + MINUTE_S - time) * self.sample_rate_hz) - used, 1)
            piece = samples[used : used + min(left, len(self._held) - self._filled)]
            self._held[self._filled : self._filled + len(piece)] = piece
            self._filled += len(piece)
            used += len(piece)
            if len(piece) == left:
                ended += self.finish()
                self._start_minute(self._start + MINUTE_S)
            elif self._filled == len(self._held):
                self._add_segments()
        return ended

    def finish(self) -> list[Levels]:
        """The minute so far, if it holds a second of sound. Call it when the feed ends."""
        self._end_stretch()
        if not self._segments:
            return []
        density = self._power * self._to_density / self._segments
        levels = Levels(
            start=self._start,
            recorded_s=min(round(self._recorded / self.sample_rate_hz, 3), float(MINUTE_S)),
            broadband_db=float(self._decibels(self._in_all(density))[0]),
            decidecade_db=self._decibels(self._in_decidecades(density)),
            psd_db=self._decibels(self._in_millidecades(density) / np.diff(self.millidecades.edges_hz)),
        )
        self._start_minute(self._start)
        return [levels]

    def state(self) -> State:
        self._add_segments()  # so that less than a second of samples is left to keep
        return {
            "start": self._start,
            "power": self._power.copy(),
            "held": self._held[: self._filled].copy(),
            "joined": self._joined,
            "next_time": self._next_time,
            "segments": self._segments,
            "recorded": self._recorded,
        }

    def restore(self, state: State) -> None:
        self._start, self._power = state["start"], state["power"].astype(float)
        self._segments, self._recorded = state["segments"], state["recorded"]
        self._filled, self._joined, self._next_time = len(state["held"]), state["joined"], state["next_time"]
        self._held[: self._filled] = state["held"]

    def _start_minute(self, start: float) -> None:
        self._start = start
        self._power = np.zeros(len(self._to_density))
        self._segments = self._recorded = 0
        self._joined = False
        """The next segment overlaps one that was counted."""

    def _end_stretch(self) -> None:
        self._add_segments()
        if self._joined:
            self._recorded += self._filled - (len(self._window) - self._hop)
        self._filled, self._joined = 0, False

    def _add_segments(self) -> None:
        length = len(self._window)
        if self._filled < length:
            return
        segments = sliding_window_view(self._held[: self._filled], length)[:: self._hop]
        with np.errstate(invalid="ignore", over="ignore"):
            span = np.ptp(segments, axis=1)
            usable = (span > 0) & (span < 1e12)  # squares of more would overflow
            sound = segments if usable.all() else segments[usable]
        # A recorder's offset goes round the FFT, whose rounding would spread it over the quietest bands.
        offsets = sound[:, :: max(length // 64, 1)].mean(axis=1, keepdims=True)
        windowed = sound - offsets
        windowed *= self._window
        spectra = fft.rfft(windowed, overwrite_x=True)
        spectra[:, :2] += offsets * np.array([length / 2, -length / 4], np.float32)
        parts = spectra.view(np.float32)
        squares = np.einsum("ij,ij->j", parts, parts)
        self._power += squares[::2] + squares[1::2]
        self._segments += len(sound)
        after_another = np.concatenate([[self._joined], usable[:-1]])
        self._recorded += int(np.where(after_another, self._hop, length)[usable].sum())
        self._joined = bool(usable[-1])
        done = len(segments) * self._hop
        self._filled -= done
        self._held[: self._filled] = self._held[done : done + self._filled]

    def _decibels(self, power: Floats) -> Floats:
        return np.asarray(10 * np.log10(np.maximum(power, _LEAST_POWER)) + self._offset_db, np.float32)
