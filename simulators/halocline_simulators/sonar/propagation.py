"""How a target's sound reaches hydrophones.

An element hears Σ_p g_p·s(t − τ_p(t)) over the paths p, where s is the sound as it was radiated and τ the
travel time from where the source then was. Doppler, curved wavefronts and Lloyd's mirror follow from that.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.fft

from halocline.arrays import Floats
from halocline_simulators.sonar.noise import BLOCK
from halocline_simulators.sonar.scene import Scene
from halocline_simulators.sonar.setting import Elements
from halocline_simulators.sonar.sources import Emitter
from halocline_simulators.sonar.target import Target

MAX_TRAVEL_S = 20.0  # 30 km: a point that is there from the start has been sounding for this long
NEAREST_M = 1.0  # spreading stops here
_KNOTS = np.linspace(0, BLOCK, 17)  # travel times are exact at these samples, and linear between them
_HATS = np.maximum(0, 1 - np.abs(np.arange(BLOCK)[:, None] - _KNOTS) / _KNOTS[1]).astype(np.float32)
# Linear interpolation between samples this dense errs by under −46 dB, even at half the sample rate.
_OVERSAMPLING = 16
_DENSE_ROWS = _OVERSAMPLING * np.arange(BLOCK)[:, None]
_MARGIN = 256
_FADE = np.sin(np.pi / 2 * (np.arange(_MARGIN) + 0.5) / _MARGIN) ** 2
_ITERATIONS = 3  # each cuts the error in travel time by the Mach number


@dataclass(frozen=True, eq=False)
class TrueArray:
    """The array as it is, with the errors that its frames do not know."""

    xyz_m: Floats
    delays_s: Floats
    sound_speed_m_s: float

    @classmethod
    def drawn(cls, elements: Elements, rate_hz: float, rng: np.random.Generator) -> Self:
        xyz_m = rng.normal(elements.nominal_m, elements.position_error_m)
        delays_s = rng.normal(0, elements.phase_error_deg / 90 / rate_hz, len(xyz_m))
        return cls(xyz_m, delays_s, elements.sound_speed_m_s)


class Paths:
    """The ways from one target to the elements."""

    def __init__(self, scene: Scene, array: TrueArray, target: Target) -> None:
        self._scene, self._array, self._target = scene, array, target
        images = scene.sea.images(target.depth_m) if scene.sea else [(target.depth_m, 1.0)]
        depths_m, strengths = np.array(images).T
        self._rise_m = (target.depth_m - depths_m)[:, None, None, None] * np.array([0, 0, 1])
        self._strengths = strengths[:, None, None]

    def at(self, time_s: Floats) -> tuple[Floats, Floats]:
        """The travel times and amplitudes, (paths, times, elements), of what arrives at these times."""
        scene, array, target = self._scene, self._array, self._target
        heading = np.radians(scene.heading_at(time_s))[:, None]
        x, y, z = array.xyz_m.T
        east, north = x * np.cos(heading) + y * np.sin(heading), y * np.cos(heading) - x * np.sin(heading)
        elements_m = np.stack(np.broadcast_arrays(east, north, z), axis=-1)
        if not target.is_point:
            lead_m = np.einsum("tex,tx->te", elements_m, scene.offset_of(target, time_s))[None]
            return array.delays_s - lead_m / array.sound_speed_m_s, np.ones_like(lead_m)
        travel_s = np.zeros((1, 1, 1))
        for _ in range(1 + _ITERATIONS * bool(target.speed_m_s or target.bearing_rate_deg_s)):
            apart_m = scene.offset_of(target, time_s[:, None] - travel_s) + self._rise_m - elements_m
            distance_m = np.sqrt(np.einsum("...x,...x->...", apart_m, apart_m))
            travel_s = distance_m / array.sound_speed_m_s
        return travel_s + array.delays_s, self._strengths / np.maximum(distance_m, NEAREST_M)

    def power_gain(self, frequency_hz: Floats) -> Floats:
        """From the source to where the target's SNRs hold: all paths together, averaged over elements."""
        target = self._target
        if target.is_point and target.snr_range_m:
            return np.full(np.shape(frequency_hz), target.snr_range_m**-2.0)
        travel_s, amplitude = self.at(
            np.array([target.start_s if target.snr_at_s is None else target.snr_at_s])
        )
        phase = np.multiply.outer(frequency_hz, travel_s[:, 0] - travel_s[0, 0])
        heard = (amplitude[:, 0] * np.exp(-2j * np.pi * phase)).sum(axis=-2)
        # No source is made infinitely loud to be heard in a perfect null.
        gain: Floats = np.maximum((np.abs(heard) ** 2).mean(axis=-1), 1e-6 * amplitude.max() ** 2)
        return gain


class ThroughWater:
    def __init__(self, scene: Scene, paths: Paths, target: Target, source: Emitter) -> None:
        self._paths, self._source, self._rate_hz = paths, source, scene.sample_rate_hz
        # The same for every array, so that all of them hear one sound.
        self._first = -BLOCK * int(np.ceil(MAX_TRAVEL_S * self._rate_hz / BLOCK)) * target.is_point
        self._radiated: Floats = np.zeros(0, np.float32)

    def add(self, samples: Floats, first: int) -> None:
        travel_s, amplitudes = self._paths.at((first + _KNOTS) / self._rate_hz)
        places = first - travel_s * self._rate_hz
        start = int(np.floor(places.min())) - _MARGIN
        length = scipy.fft.next_fast_len(int(places.max()) + 2 + BLOCK + _MARGIN - start, real=True)
        sound = self._radiated_from(start, length)
        if not sound.any():
            return
        sound[:_MARGIN] *= _FADE
        sound[-_MARGIN:] *= _FADE[::-1]
        dense = scipy.fft.irfft(scipy.fft.rfft(sound) * _OVERSAMPLING, length * _OVERSAMPLING)
        slopes = np.diff(dense)
        for knots, amplitude in zip((places - start) * _OVERSAMPLING, amplitudes, strict=True):
            base = int(knots.min())  # taken out, so that single precision is enough for the rest
            place = _HATS @ (knots - base).astype(np.float32)
            whole = np.floor(place)
            place -= whole
            index = whole.astype(np.intp)
            index += _DENSE_ROWS
            place *= slopes[base:].take(index)
            place += dense[base:].take(index)
            place *= _HATS @ amplitude.astype(np.float32)
            samples += place

    def _radiated_from(self, start: int, length: int) -> Floats:
        """A copy. What is older than `start` is forgotten, since no source is heard backwards."""
        end = self._first + len(self._radiated)
        blocks = [self._source.block(first) for first in range(end, start + length, BLOCK)]
        old = max(start - self._first, 0)
        self._first, self._radiated = self._first + old, np.concatenate([self._radiated, *blocks])[old:]
        sound = np.zeros(length, np.float32)
        silent = min(self._first - start, length)
        sound[silent:] = self._radiated[: length - silent]
        return sound
