"""Days of vessels that pass one hydrophone, over real ambient sound.

The vessels are made here and not by the simulator, which would take far longer than the detector.
They have what makes a real passage hard: surface and bottom paths, Doppler, absorption, a beam pattern that
is not the same fore and aft, and levels, lines and rhythms that wander.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import fft, signal

from halocline.files.opening import ReadOptions, open_feeds
from halocline_simulators.sonar.setting import Sea

SOUND_SPEED_M_S = 1500.0
APART_S, MEAN_WAIT_S = 180, 600  # closest approaches lie 3 minutes apart, and then a random wait
REACH = 14  # a vessel is simulated out to this many times its closest range
LOWEST_HZ = 30.0


@dataclass(frozen=True)
class PassingVessel:
    closest_s: float
    range_m: float
    speed_m_s: float
    depth_m: float
    snr_db: float
    """At the closest approach, over the ambient's mean power in the three octaves where that is most."""
    corner_hz: float
    """Its spectrum peaks here, and falls by 6 dB an octave above."""
    tonals_hz: tuple[float, ...]
    tonal_snrs_db: tuple[float, ...]
    """Over its own broadband sound in 1 Hz."""
    blade_rate_hz: float
    blades: int
    modulation: float
    seed: int

    @property
    def span_s(self) -> tuple[int, int]:
        half_s = REACH * self.range_m / self.speed_m_s
        return int(self.closest_s - half_s), int(self.closest_s + half_s)


def draw_vessel(closest_s: float, rng: np.random.Generator, highest_hz: float) -> PassingVessel:
    """Two in three are boats and one is a ship. Half have tonals, and a quarter have no rhythm."""
    ship = rng.random() < 1 / 3
    firing_hz = rng.uniform(8, 30) if ship else rng.uniform(25, 90)
    lines_hz = [*firing_hz * rng.choice(np.arange(2, 12), rng.integers(2, 7), replace=False)]
    lines_hz += [*rng.uniform(50, 900, rng.integers(0, 3))]
    tonals_hz = sorted(hz for hz in lines_hz if LOWEST_HZ + 5 < hz < 0.9 * highest_hz) * (rng.random() < 0.5)
    blades = int(rng.integers(4, 7) if ship else 3)
    return PassingVessel(
        closest_s=closest_s,
        range_m=rng.uniform(200, 800) if ship else rng.uniform(50, 400),
        speed_m_s=rng.uniform(5, 10) if ship else rng.uniform(4, 13),
        depth_m=rng.uniform(4, 8) if ship else rng.uniform(0.7, 2),
        snr_db=6.0 if rng.random() < 0.5 else rng.uniform(6, 24),
        corner_hz=rng.uniform(40, 100) if ship else rng.uniform(200, 1000),
        tonals_hz=tuple(tonals_hz),
        tonal_snrs_db=tuple(rng.uniform(8, 22, len(tonals_hz))),
        blade_rate_hz=blades * (rng.uniform(1.3, 3) if ship else rng.uniform(7, 25)),
        blades=blades,
        modulation=rng.uniform(0.1, 0.35) * (rng.random() < 0.75),
        seed=int(rng.integers(2**31)),
    )


class SimulatedTraffic:
    """`seconds()` gives the sound. `vessels` is the truth."""

    def __init__(self, clip: Path, duration_s: int, seed: int, highest_rate_hz: int = 4000) -> None:
        import soxr

        self._rng = rng = np.random.default_rng(seed)
        frames = list(open_feeds([clip], ReadOptions())[0].frames())
        self.rate_hz = min(round(frames[0].sample_rate_hz), highest_rate_hz)
        sound = np.concatenate([frame.samples[:, 0] for frame in frames]).astype(np.float32)
        sound = soxr.resample(sound - sound.mean(), frames[0].sample_rate_hz, self.rate_hz)
        self._clip = 0.01 * sound[self.rate_hz : -self.rate_hz] / sound.std()  # clips often fade in
        self._hz, self._noise = signal.welch(self._clip, self.rate_hz, nperseg=self.rate_hz)
        self.duration_s = duration_s
        self._sea = Sea(depth_m=rng.uniform(20, 100), bounces=3)
        self.hydrophone_m = self._sea.depth_m - 2
        self._weather = 10 ** (1.5 * _wander(rng, duration_s + 1, 3600) / 20)
        times_s = 300 + np.cumsum(APART_S + rng.exponential(MEAN_WAIT_S, duration_s // APART_S)) - APART_S
        self.vessels = [draw_vessel(at, rng, self.rate_hz / 2) for at in times_s[times_s < duration_s - 200]]
        self.snrs_db = np.full((len(self.vessels), duration_s), -np.inf, np.float32)
        """Each vessel's for each second, filled in as the sound is made."""

    def seconds(self) -> Iterator[np.ndarray]:
        starts = {index: max(one.span_s[0], 0) for index, one in enumerate(self.vessels)}
        passing: dict[int, np.ndarray] = {}
        for now, ambient in zip(range(self.duration_s), self._ambient(), strict=False):
            sound = ambient * np.float32(self._weather[now])
            passing |= {index: self._vessel(index) for index, start in starts.items() if start == now}
            for index, rows in list(passing.items()):
                row = now - self.vessels[index].span_s[0]
                sound += rows[row]
                if row == len(rows) - 1:
                    del passing[index]
            yield sound

    def _ambient(self) -> Iterator[np.ndarray]:
        """Random cuts of at least half the clip, each fading into the next, so that nothing is periodic."""
        rate, whole_s = self.rate_hz, len(self._clip) // self.rate_hz
        angle = np.linspace(0, np.pi / 2, rate, dtype=np.float32)
        tail = self._clip[:rate]
        while True:
            length_s = self._rng.integers(whole_s // 2, whole_s - 1)
            first = self._rng.integers(len(self._clip) - length_s * rate)
            cut = self._clip[first : first + length_s * rate].reshape(length_s, rate)
            yield tail * np.cos(angle) + cut[0] * np.sin(angle)
            yield from cut[1:-1]
            tail = cut[-1]

    def _vessel(self, index: int) -> np.ndarray:
        """(seconds, samples) over the vessel's span."""
        vessel, rate = self.vessels[index], self.rate_hz
        rng, (first_s, last_s) = np.random.default_rng(vessel.seed), vessel.span_s
        count = last_s - first_s
        time_s = first_s + np.arange(2 * count + 1) / 2 - vessel.closest_s  # of each frame's middle
        along_m = vessel.speed_m_s * time_s
        range_m = np.hypot(vessel.range_m, along_m)
        aspect = along_m / range_m
        level_db = rng.uniform(0, 2) * aspect - 3 * aspect**2 + 0.7 * _wander(rng, len(time_s), 40)
        level_db += 20 * np.log10(np.sin(np.linspace(0, np.pi / 2, len(time_s)) * 2).clip(1e-3, 0.3) / 0.3)
        level = 10 ** (level_db / 10)

        coarse_hz = np.geomspace(5, rate / 2, 160)
        source = (coarse_hz / vessel.corner_hz) ** 2 / (1 + (coarse_hz / vessel.corner_hz) ** 4)
        density = np.abs(self._paths(vessel, range_m, coarse_hz)) ** 2 * source * level[:, None]
        nearest = np.abs(np.log(coarse_hz) - np.log(self._hz + 1e-3)[:, None]).argmin(axis=1)
        lows_hz = LOWEST_HZ * 2.0 ** np.arange(np.log2(rate / 2 / LOWEST_HZ) - 2.5)
        zones = (self._hz >= lows_hz[:, None]) & (self._hz < np.minimum(8 * lows_hz[:, None], 0.45 * rate))
        snrs = (
            density @ np.array([np.bincount(nearest, zone, 160) for zone in zones]).T / (zones @ self._noise)
        )
        at_closest = snrs[np.abs(time_s) <= 4].mean(axis=0)
        scale = 10 ** (vessel.snr_db / 10) / at_closest.max() * self._weather[int(vessel.closest_s)] ** 2
        shown = np.arange(max(first_s, 0), min(last_s, self.duration_s))
        snr = scale * snrs[2 * (shown - first_s) + 1, at_closest.argmax()] / self._weather[shown] ** 2
        self.snrs_db[index, shown] = 10 * np.log10(snr)

        spectra = rng.standard_normal((len(time_s), 2 * len(nearest)), np.float32).view(np.complex64)
        spectra *= np.sqrt(scale * density * rate**2 / 4).astype(np.float32)[:, nearest]
        frames = fft.irfft(spectra, rate) * np.sin(np.pi * (np.arange(rate, dtype=np.float32) + 0.5) / rate)
        sound = frames[:-1, rate // 2 :] + frames[1:, : rate // 2]

        engine = 1 + 2e-4 * _wander(rng, len(time_s), 120)
        pace = engine * (1 - vessel.speed_m_s * aspect / SOUND_SPEED_M_S)
        if vessel.modulation:
            depth = (vessel.modulation * 10 ** (1.5 * _wander(rng, len(time_s), 60) / 20)).clip(0, 0.6)
            shaft = _tone(vessel.blade_rate_hz / vessel.blades * pace, depth / 2, rate)
            sound *= 1 + _tone(vessel.blade_rate_hz * pace, depth, rate) + shaft
        for hz, snr_db in zip(vessel.tonals_hz, vessel.tonal_snrs_db, strict=True):
            gain = np.abs(self._paths(vessel, range_m, np.array([hz])))[:, 0] ** 2
            power = scale * gain * np.interp(hz, coarse_hz, source) * level
            power *= 10 ** ((snr_db + 2 * _wander(rng, len(time_s), 40)) / 10)
            sound += _tone(hz * pace, np.sqrt(2 * power), rate)
        return sound.reshape(count, rate)

    def _paths(self, vessel: PassingVessel, range_m: np.ndarray, hz: np.ndarray) -> np.ndarray:
        """(ranges, frequencies): the sum of the images, with a rough absorption of 0.06 dB/km at 1 kHz."""
        total = np.zeros((len(range_m), len(hz)), np.complex64)
        for depth_m, strength in self._sea.images(vessel.depth_m):
            path_m = np.hypot(range_m, depth_m - self.hydrophone_m)
            phase = np.outer(2 * np.pi * (path_m - range_m) / SOUND_SPEED_M_S, hz).astype(np.float32)
            total += (strength / path_m).astype(np.float32)[:, None] * (np.cos(phase) - 1j * np.sin(phase))
        return total * 10 ** (-np.outer(range_m / 1000, 0.06 * (hz / 1000) ** 1.3) / 20)


def _wander(rng: np.random.Generator, count: int, memory: float) -> np.ndarray:
    """An Ornstein–Uhlenbeck process of unit variance."""
    keep = np.exp(-1 / memory)
    return signal.lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.normal(size=count), zi=[rng.normal()])[0]


def _tone(hz: np.ndarray, amplitude: np.ndarray, rate: int) -> np.ndarray:
    """(half seconds, samples), from the frequency and amplitude at each half second."""
    cycles = (hz[:-1] + hz[1:]) / 4
    starts = ((np.cumsum(cycles) - cycles) % 1).astype(np.float32)[:, None]
    ramp = np.arange(rate // 2, dtype=np.float32) / (rate // 2)
    wave = np.sin(np.float32(2 * np.pi) * (starts + cycles.astype(np.float32)[:, None] * ramp))
    amplitude = amplitude.astype(np.float32)[:, None]
    return wave * (amplitude[:-1] + np.diff(amplitude, axis=0) * ramp)
