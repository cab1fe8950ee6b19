"""What is wrong with the channels of a sonar feed, judged from about a second of it."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy import fft

from halocline.arrays import Floats, Integers, Mask

MAX_AMPLITUDE = 1e12  # above micropascals and 32-bit counts; a spectrum of more overflows single precision
MAX_MENDED = 4  # lone bad samples in a second; patching more would splash a loud line across the band
STRETCHES = 16  # no live channel holds one value for a sixteenth of a second
MIN_STRETCH = 48  # samples
FAINT_POWER = 1e-3  # 30 dB under the quietest quarter of the channels
CLIPPED_SHARE = 0.002  # noise that is cut off at 2.9σ
ROUNDING = 1e-6  # of single precision
PROBES = 8  # channels compared, spread over the array
# Whitened correlation. Real beams share a little with no delay: snapping shrimp, and wide low lobes.
SAME_SOUND, SAME_SOUND_DELAYED = 0.35, 0.15
CHANCE_SIGMAS = 6  # independent noise reaches four
MAIN_LOBE_POWER = 4.0  # a source that fills the sidelobes stands more than 6 dB higher in its own beam


@dataclass(frozen=True, eq=False)
class ChannelHealth:
    """Each mask has one entry a channel."""

    blank: Mask
    """Zeros, or values that are not numbers."""
    stuck: Mask
    """Holds some other value."""
    faint: Mask
    """Far quieter than the rest, as when a cable is cut before the converter."""
    clipping: Mask

    @cached_property
    def unusable(self) -> Mask:
        return self.blank | self.stuck

    @cached_property
    def is_perfect(self) -> bool:
        return not (self.unusable | self.faint | self.clipping).any()

    @cached_property
    def unusable_channels(self) -> tuple[int, ...]:
        return tuple(np.flatnonzero(self.unusable).tolist())

    @cached_property
    def clipping_channels(self) -> tuple[int, ...]:
        return tuple(np.flatnonzero(self.clipping).tolist())

    @property
    def unfit_for_beams(self) -> Mask:
        unfit = self.unusable | self.faint
        # When many elements clip, the sea is loud, and clipped sound is better than none.
        return unfit | self.clipping if self.clipping.sum() < (~unfit).sum() / 4 else unfit


def inspect_and_mend(samples: Floats) -> ChannelHealth:
    """Changes `samples`, (channels, samples): lone bad values are interpolated and unusable rows zeroed."""
    starts = _stretch_starts(samples.shape[1])
    highs, lows = np.maximum.reduceat(samples, starts, axis=1), np.minimum.reduceat(samples, starts, axis=1)
    if _are_beyond_suspicion(highs, lows):
        return _perfect(len(samples))
    for row in np.flatnonzero(~((highs < MAX_AMPLITUDE) & (lows > -MAX_AMPLITUDE)).all(axis=1)):
        _mend(samples[row])
        highs[row], lows[row] = (
            extreme.reduceat(samples[row], starts) for extreme in (np.maximum, np.minimum)
        )
    flat = highs == lows
    stuck = (flat & (highs != 0)).any(axis=1)
    blank = flat.any(axis=1) & ~stuck
    alive = ~(blank | stuck)
    samples[~alive] = 0

    power = np.square((highs - lows).mean(axis=1), dtype=float)
    quiet_power = np.sort(power[alive])[(alive.sum() + 2) // 4] if alive.sum() > 1 else 0.0
    clipping = np.zeros_like(alive)
    for extremes in (highs, -lows):
        # Only a channel that reaches the very same extreme again and again needs a closer look.
        repeats = (extremes == extremes.max(axis=1, keepdims=True)).sum(axis=1)
        for row in np.flatnonzero(alive & ~clipping & (repeats > len(starts) // 8)):
            clipping[row] = _piles_up(samples[row] if extremes is highs else -samples[row])
    return ChannelHealth(blank, stuck, alive & (power < FAINT_POWER * quiet_power), clipping)


def carry_same_sound(beams: Floats) -> bool:
    """Whether distant channels hold one broadband sound, at any delay, and none of them holds it best.

    Every frequency counts alike, so common lines weigh next to nothing, and impulses are clipped.
    """
    # Differencing keeps the sea's loud low end, where real beams are wide, from deciding.
    rough = np.diff(beams[:, :4097])
    power = np.einsum("ij,ij->i", rough, rough)
    alive = np.flatnonzero(power)
    if len(alive) < PROBES / 2 or power.max() > MAIN_LOBE_POWER * np.median(power[alive]):
        return False
    probes = rough[alive[np.linspace(0, len(alive), min(PROBES, len(alive)), False, dtype=int)]]
    limit = 3 * np.median(np.abs(probes[:, ::8]), axis=1, keepdims=True)
    spectra = fft.rfft(np.clip(probes, -limit, limit) * np.hanning(probes.shape[1]).astype(np.float32))
    spectra /= np.abs(spectra) + np.finfo(np.float32).tiny
    # A step of three pairs channels that are neither neighbours nor mirror images.
    likeness = np.abs(fft.irfft(spectra * np.roll(spectra, 3, axis=0).conj()))
    peak, lag = likeness.max(axis=1), likeness.argmax(axis=1)
    delayed = np.minimum(lag, likeness.shape[1] - lag) > 1
    alike = peak > np.where(delayed, SAME_SOUND_DELAYED, SAME_SOUND)
    return bool(np.mean(alike & (peak > CHANCE_SIGMAS / np.sqrt(probes.shape[1]))) >= 0.75)


@lru_cache(64)
def _stretch_starts(length: int) -> Integers:
    return np.linspace(0, length, min(STRETCHES, length // MIN_STRETCH), False, dtype=int)


@lru_cache(64)
def _perfect(channels: int) -> ChannelHealth:
    none = np.zeros(channels, bool)
    none.flags.writeable = False
    return ChannelHealth(none, none, none, none)


def _are_beyond_suspicion(highs: Floats, lows: Floats) -> bool:
    """As nearly every second is. It takes a quarter of the time of looking for each fault."""
    extremes = np.concatenate([highs, -lows])
    extremes.sort(axis=1)
    top, repeated = extremes[:, -1], extremes[:, -1 - extremes.shape[1] // 8]
    if not top.max() < MAX_AMPLITUDE or (top == repeated).any() or (highs == lows).any():
        return False
    if len(highs) == 1:
        return True
    spans = (highs - lows).sum(axis=1, dtype=float)
    return bool(spans.min() ** 2 > FAINT_POWER * spans.max() ** 2)


def _mend(channel: Floats) -> None:
    good = np.abs(channel) < MAX_AMPLITUDE
    bad = np.flatnonzero(~good)
    if len(bad) > MAX_MENDED:
        channel[:] = 0
    else:
        channel[bad] = np.interp(bad, np.flatnonzero(good), channel[good])


def _piles_up(channel: Floats) -> bool:
    """Coarse steps also repeat the highest value, but then the next one down is as common."""
    at_top = channel == channel.max()
    rest = channel[~at_top]
    if rest.max() == rest.min():  # only the two rails are left
        return True
    next_down = rest >= rest.max() - ROUNDING * np.ptp(channel)
    return bool(at_top.sum() > max(CLIPPED_SHARE * len(channel), 4 * next_down.sum()))
