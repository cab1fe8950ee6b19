"""Stand-in sound for a short loss, as in speech codecs: lines carry on in phase, and noise is made anew.

Silence in its place would splash loud lines over the band and read as a dead channel, and a copy of
earlier sound would turn peaks of the noise into lines.
"""

import numpy as np
from scipy import fft

from halocline.arrays import Complexes, Floats, Integers

PAST_S = 0.5  # of sound imitated: long enough to part lines 8 Hz apart, and short enough to follow them
FADE_S = 0.02
MIN_PAST_SPANS = 1.5  # so that the stand-in comes from where the window is above a quarter
MAX_PAST_SPANS = 8  # so that many tiny losses cost no more than a few long ones
FLOOR_BINS = 32
LINE_POWER = 25.0  # times the median around it, so about 17 dB in 1 Hz; noise must never get there
HANN_RMS = (3 / 8) ** 0.5
LOBE = np.arange(-3, 4)  # the bins that hold a line, down to −40 dB


def can_conceal(past: int, lost: int, fade: int) -> bool:
    """All in samples."""
    return past > max(MIN_PAST_SPANS * (lost + 2 * fade), 2 * FLOOR_BINS)


def past_wanted(lost: int, fade: int, rate_hz: float) -> int:
    """How many samples before the loss to imitate, if there are so many."""
    span = lost + 2 * fade
    steps = max(min(round(PAST_S * rate_hz), MAX_PAST_SPANS * span), 2 * span, 2 * FLOOR_BINS)
    return int(fft.next_fast_len(steps, real=True)) + 1


def conceal(past: Floats, lost: int, following: Floats, fade: int, seed: int) -> Floats:
    """Replaces the last `fade` samples of `past`, the `lost` ones and the first `fade` of `following`.

    Arrays are (channels, samples). Every channel gets the same random phases, so sound keeps its direction.
    """
    span = lost + 2 * fade
    # Working on the steps between samples keeps the sea's loud low end from splashing into the rest.
    before, after = np.diff(past), np.diff(following[:, :fade], prepend=following[:, :1])
    steps = _imitate(before, span, (before.shape[1] + lost) / 2, np.random.default_rng(seed))
    steps[:, :fade] += (before[:, -fade:] - steps[:, :fade]) * _rise(fade)[::-1]
    steps[:, -fade:] += (after - steps[:, -fade:]) * _rise(fade)
    sound = past[:, -fade - 1, None] + np.cumsum(steps, axis=1)
    return np.asarray(sound + (following[:, fade - 1] - sound[:, -1])[:, None] * _rise(span))


def _imitate(past: Floats, span: int, later: float, random: np.random.Generator) -> Floats:
    """`span` samples whose middle comes `later` samples after that of `past`."""
    length = past.shape[1]
    first = (length - span) // 2
    window = np.sin(np.pi / length * np.arange(length, dtype=np.float32)) ** 2
    swell = (past @ window / window.sum())[:, None]
    spectrum = fft.rfft((past - swell) * window, overwrite_x=True)
    rows, bins, cycles = _lines(spectrum)
    rows, lobes = rows[:, None], np.clip(bins[:, None] + LOBE, 0, spectrum.shape[1] - 1)
    lines = np.zeros_like(spectrum)
    advance = later + (length - span) / 2 - first
    lines[rows, lobes] = spectrum[rows, lobes] * np.exp(2j * np.pi * cycles[:, None] * advance / length)
    spectrum[rows, lobes] = 0
    # Random phases spread the noise evenly over the window, while lines keep its shape.
    spectrum *= np.exp(2j * np.pi * random.random(spectrum.shape[1], np.float32)) / HANN_RMS
    middle = slice(first, first + span)
    noise, tones = (fft.irfft(part, length, overwrite_x=True)[:, middle] for part in (spectrum, lines))
    return np.asarray(swell + noise + tones / window[middle])


def _lines(spectrum: Complexes) -> tuple[Integers, Integers, Floats]:
    """Row, bin and exact frequency in bins of each clear line, the loudest last."""
    size = np.abs(spectrum)
    cells = size[:, : size.shape[1] // FLOOR_BINS * FLOOR_BINS].reshape(len(size), -1, FLOOR_BINS)
    floor = np.sort(cells)[:, :, FLOOR_BINS // 2, None]
    rows, bins = np.nonzero((cells > LINE_POWER**0.5 * floor).reshape(len(size), -1)[:, : size.shape[1] - 1])
    below, peak, above = (size[rows, bins + step] for step in (-1, 0, 1))
    cycles = bins + 2 * (above - below) / (below + 2 * peak + above)  # exact for a Hann window
    peaks = np.flatnonzero((peak > below) & (peak >= above))
    peaks = peaks[np.argsort(peak[peaks])]
    return rows[peaks], bins[peaks], cycles[peaks]


def _rise(length: int) -> Floats:
    return np.asarray(np.sin(np.pi / 2 * (np.arange(length, dtype=np.float32) + 0.5) / length) ** 2)
