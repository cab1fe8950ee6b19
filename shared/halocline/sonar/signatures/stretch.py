"""What is measured of a few seconds of one unfiltered sound. Stretches add up as it is heard longer."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from scipy import fft, ndimage

from halocline.arrays import Floats, Integers, Mask
from halocline.errors import InputError
from halocline.sonar.propeller.demon import SEGMENT_S, envelope, envelope_spectrum

STRETCH_S, SHORTEST_S = SEGMENT_S, 2
MEMORY_S = 48.0  # a vessel holds its speed and aspect for about this long
LOWEST_HZ, HIGHEST_LINE_HZ = 12, 4000
MACHINERY_HZ = 500  # engines and shafts put most of their lines below this
MAINS_HZ = (50, 60)
BAND_EDGES_HZ = np.rint(20 * 2 ** (np.arange(18) / 2)).astype(int)
"""Half octaves from 20 Hz to 7.2 kHz."""
RHYTHM_RATES_HZ = np.arange(2, 100, 1 / 16)
TRAITS = ("lines", "texture", "rhythm", "swing", "pulses", "humps", "ripple")
"""Each is a logarithm, and none depends on gain.

lines: steady narrow lines in the machinery band. texture: all fine structure there, resolved or not.
rhythm: the strongest line of the DEMON spectrum. swing: how far the least steady band's level moves.
pulses: how far its power comes in bursts of 30 ms. humps, ripple: the spectrum's unevenness over an
octave and over 100 Hz, which a near source has and weather lacks.
"""
DB = 10 / np.log(10)
NOISE_BINS = 1.5  # the noise in a bin of the Hann window

_USABLE_SHARE = 0.47  # of the sample rate; above it, anti-alias filters shape the spectrum
_CLIP = 3.0  # times a bin's median: calls and knocks then add little, and steady noise loses an eighth
_SCATTER = 1.15  # of ln(clipped mean) in noise, times the root of the number of frames
_WANDERING = 3  # a line that wanders over a few hertz stands this much less above its own feet
_BEGUN_DB = 6.0  # under its peak, a band's sound has begun
_FLOOR_HZ, _SPREAD_HZ = 33, 128
_PULSE_FRAMES_PER_S, _PULSE_EDGES = 32, np.array([3, 8, 20, 50, 120, 235])
_TINY = 1e-18  # against a peak of 1


@dataclass(frozen=True, eq=False)
class Stretch:
    seconds: float
    frames: float
    """Of one second, overlapping by half."""
    steady: Floats
    """ln of the power that is there most of the time, in bins of 1 Hz from 0."""
    prominence: Floats
    """The same over its floor."""
    passing: Floats
    """ln of all the power over the steady power: high where calls come and go."""
    bands_db: Floats
    """The median level in each of the bands; NaN above the feed's band."""
    quiet_db: Floats
    """The same in the quietest fifth of the time, unless it has since risen and stayed up."""
    swing_db: Floats
    """How far each band's level rises and falls, beyond what steady noise does. A mere onset has none."""
    rhythm: Floats
    """The envelope's power over its floor, at `RHYTHM_RATES_HZ`."""
    traits: Floats

    @classmethod
    def of(cls, samples: Floats, sample_rate_hz: float) -> Self:
        """From the whole seconds of one channel. The cost is about 0.5 ms for each at 16 kHz."""
        rate, samples = round(sample_rate_hz), np.asarray(samples)
        if samples.ndim != 1 or rate < 100 or len(samples) < SHORTEST_S * rate:
            raise InputError(f"a signature needs {SHORTEST_S} s of one channel, sampled at 100 Hz or more")
        samples = samples[: len(samples) // rate * rate]
        peak = max(float(samples.max()), -float(samples.min()))
        if not np.isfinite(peak):
            raise InputError("the sound holds NaN or infinity")
        peak = peak or 1.0
        samples, gain = (samples / peak).astype(np.float32, copy=False), 2 * np.log(peak)
        power = _power(np.lib.stride_tricks.sliding_window_view(samples, rate)[:: rate // 2])
        bands_db, quiet_db, swing_db = _band_levels(power)
        power = power[:, :HIGHEST_LINE_HZ]
        even = _evened(power)
        median = np.sort(even, axis=0)[len(power) // 2]
        steady = np.log(np.minimum(even, _CLIP * median).mean(axis=0))
        floor = ndimage.median_filter(steady, _FLOOR_HZ, mode="nearest")
        rates_hz, rhythm_db = envelope_spectrum(envelope(samples.reshape(-1, rate)))
        rhythm_db = np.interp(RHYTHM_RATES_HZ, rates_hz, rhythm_db) * (rate / 4 >= RHYTHM_RATES_HZ)
        heard_db = bands_db[np.isfinite(bands_db)]
        traits = [
            *_line_traits(steady - floor, len(power)),
            np.clip(rhythm_db.max(), 11, 20) / DB,  # noise reaches the first, and more tells nothing more
            np.log(0.3 + swing_db[2:][bands_db[2:] > heard_db.max() - 60].max(initial=0)),
            np.log(0.03 + _pulsedness(samples, rate)),
            np.log(0.3 + _rms(np.diff(heard_db[2:], 2))),
            np.log(0.03 + _rms((floor - ndimage.uniform_filter1d(floor, _SPREAD_HZ))[150:900])),
        ]
        return cls(
            len(samples) / rate,
            len(power),
            steady + np.float32(gain),
            steady - floor,
            np.log(power.mean(axis=0)) - steady,
            bands_db + DB * gain,
            quiet_db + DB * gain,
            swing_db,
            np.exp(rhythm_db / DB),
            np.array(traits),
        )

    def then(self, later: Self, memory_s: float = MEMORY_S) -> Self:
        """Both together, with this one counting for at most `memory_s`."""
        kept = min(1.0, memory_s / self.seconds)
        seconds = kept * self.seconds + later.seconds
        share = later.seconds / seconds
        means = {
            name: mine + share * (getattr(later, name) - mine)
            for name, mine in vars(self).items()
            if isinstance(mine, np.ndarray)
        }
        return type(self)(seconds, kept * self.frames + later.frames, **means)

    @property
    def floor(self) -> Floats:
        """`steady` without its lines."""
        return self.steady - self.prominence

    @property
    def scatter(self) -> float:
        """The standard deviation of `prominence` in steady noise."""
        return float(_SCATTER / np.sqrt(self.frames))

    def lines(self) -> tuple[Floats, Floats]:
        """Each narrow peak's frequency, and its height in standard deviations of the spectrum around it."""
        height = np.abs(self.prominence)
        cells = np.sort(np.resize(height, (-(-len(height) // _SPREAD_HZ), _SPREAD_HZ)))
        # Fine structure that fills a band is partly the ship's own, so it counts as noise only by half.
        spread = np.sqrt(np.maximum(cells[:, _SPREAD_HZ // 2] / 0.6745, self.scatter) * self.scatter)
        bins, narrow = _peaks(self.prominence)
        sigmas = self.prominence[bins] / spread[bins // _SPREAD_HZ]
        sigmas = np.minimum(sigmas, _WANDERING * narrow / self.scatter)
        return bins + peak_offsets(self.prominence, bins), sigmas


def peak_offsets(level: Floats, bins: Integers) -> Floats:
    """How far each peak's top lies from its bin, by a parabola through three logarithms."""
    before, top, after = (level[bins + step] for step in (-1, 0, 1))
    return np.asarray(0.5 * (after - before) / np.maximum(2 * top - before - after, 1e-6))


def band_of(frequency_hz: Floats) -> Integers:
    """The nearest band, for what lies outside them all."""
    return np.searchsorted(BAND_EDGES_HZ[1:-1], frequency_hz, "right")


def near_mains(frequency_hz: Floats | Integers) -> Mask:
    """Within a third of a bin of a harmonic of either grid."""
    return np.logical_or(*(np.abs((frequency_hz + hz / 2) % hz - hz / 2) < 0.35 for hz in MAINS_HZ))


def _peaks(prominence: Floats) -> tuple[Integers, Floats]:
    """The bins of the local maxima, and how far each stands above the higher of its two feet."""
    inner = prominence[LOWEST_HZ - 1 : -3]
    bins = LOWEST_HZ + np.flatnonzero((inner[1:-1] > inner[:-2]) & (inner[1:-1] >= inner[2:]))
    left, right = (np.minimum(prominence[bins + 2 * side], prominence[bins + 3 * side]) for side in (-1, 1))
    return bins, prominence[bins] - np.maximum(left, right)


def _line_traits(prominence: Floats, frames: int) -> tuple[float, float]:
    sigmas = prominence[:MACHINERY_HZ] * (np.sqrt(frames) / _SCATTER)
    bins, narrow = _peaks(sigmas)
    heights = np.minimum(sigmas[bins], narrow)[~near_mains(bins)]
    # Each line counts up to a limit, since many lines say more than one loud one.
    return np.log1p(np.clip(heights - 2.5, 0, 2).sum()), np.log(0.1 + _rms(np.clip(sigmas[20:], -4, 4)))


def _evened(power: Floats) -> Floats:
    """Each frame at the median frame's level, band by band.

    At an onset the median would otherwise rest on one or two frames, whose chance peaks look like lines.
    """
    starts = np.arange(0, max(power.shape[1] - _SPREAD_HZ // 2, 1), _SPREAD_HZ)
    widths = np.diff(starts, append=power.shape[1])
    levels = np.add.reduceat(np.log(power), starts, 1) / widths.astype(np.float32)
    gains = np.exp(np.sort(levels, axis=0)[len(power) // 2] - levels)
    return np.asarray(power * np.repeat(gains, widths, axis=1))


def _band_levels(power: Floats) -> Floats:
    """Each band's median level, quiet level and swing."""
    edges = BAND_EDGES_HZ[power.shape[1] >= BAND_EDGES_HZ]
    widths = np.diff(edges)
    levels_db = DB * np.log(np.add.reduceat(power[:, : edges[-1]], edges[:-1], 1) / widths)
    noise_db = DB * np.sqrt(2 / widths)  # a Hann window has half as many free bins
    deviation_db = np.sqrt(np.maximum(levels_db.var(axis=0) - noise_db**2, 0))
    fall_db = (np.maximum.accumulate(levels_db) - levels_db).max(axis=0) - 3 * noise_db
    table = np.full((3, len(BAND_EDGES_HZ) - 1), np.nan)
    table[:2, : len(widths)] = np.sort(levels_db, axis=0)[[len(power) // 2, len(power) // 5]]
    begun = np.maximum.accumulate(levels_db) > levels_db.max(axis=0) - _BEGUN_DB
    table[1, : len(widths)] = np.maximum(
        table[1, : len(widths)], levels_db.min(0, initial=np.inf, where=begun)
    )
    table[2, : len(widths)] = np.clip(fall_db / 2, 0, deviation_db)
    return table


def _pulsedness(samples: Floats, rate: int) -> float:
    """ln(mean / median) of short frames' power, in the band where it is highest."""
    length = rate // _PULSE_FRAMES_PER_S
    edges = _PULSE_EDGES[_USABLE_SHARE * length >= _PULSE_EDGES]
    if len(edges) < 2:
        return 0.0
    power = _power(samples[: len(samples) // length * length].reshape(-1, length))
    bands = np.sort(np.add.reduceat(power[:, : edges[-1]], edges[:-1], 1), axis=0)
    return float(np.log(bands.mean(axis=0) / bands[len(bands) // 2]).max(initial=0))


def _power(frames: Floats) -> Floats:
    length = frames.shape[1]
    spectra = fft.rfft(frames * _window(length), overwrite_x=True)[:, : int(_USABLE_SHARE * length)]
    return np.asarray(np.abs(spectra) ** 2 + np.float32(_TINY))


@lru_cache(maxsize=16)
def _window(length: int) -> Floats:
    return (np.hanning(length) / length).astype(np.float32)


def _rms(values: Floats) -> float:
    return float(np.sqrt(values @ values / max(len(values), 1)))
