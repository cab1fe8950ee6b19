"""Takes snapping shrimp and other clicks out of a frame."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from halocline.arrays import Complexes, Floats, Integers, Mask
from halocline.restorable import Restorable
from halocline.sonar.spectra.band import CELL_BINS
from halocline.sonar.spectra.noise_colour import NoiseColour

CLICK_SIGMAS = 4.0  # Gaussian noise passes this once in 16,000 samples
COHERENT_CLICK_SIGMAS = 7.0
"""On hydrophones. Cutting the peaks of a loud ship's own noise would put images of it on other bearings."""
GAUSSIAN_SHARE = 6.3e-5
BLANKED = np.arange(-2, 4)  # around each loud sample, since a click rings on below the threshold
MAX_BLANKED_SHARE = 0.3  # more than this is a gust or the start of a sound, not clicks
LOUD_LINE = 10.0  # times the median amplitude around it
WATCHED = 4  # channels, taken in turn
WATCH_S = 10  # all channels are cleaned for this long after a click
COLOUR_EVERY_S = 4
COLOUR_CHANNELS = 16
_SKIRT_BINS = np.arange(-2, 3)
_MEDIAN_SIGMAS = 0.6745  # of a Gaussian's magnitude
_SAMPLES_FOR_SIGMA = 512


class _Clicks(NamedTuple):
    whitened: Floats
    rows: Integers
    columns: Integers
    proven: bool
    """There are more, or louder ones, than noise would give."""


class ClickRemover(Restorable):
    """Cleaning costs more than the spectra do, so until there are clicks it watches only a few channels."""

    SAVED = ("_colour", "_seconds", "_cleaning_until")

    def __init__(self, window: Floats, sigmas: float) -> None:
        self._window, self._sigmas = window, sigmas
        self._colour = NoiseColour(window.size // 2 + 1)
        self._seconds = self._cleaning_until = 0

    def clean(self, spectra: list[Complexes], live: Mask) -> None:
        """In place, in the rffts of one second's windowed frames."""
        now, self._seconds = self._seconds, self._seconds + 1
        if not now:
            self._colour.measure(spectra[-1][live])
        whitening, turn = self._colour.whitening, -(-len(live) // WATCHED)
        watched = spectra[-1][now % turn :: turn]
        if now < self._cleaning_until or _find_clicks(watched, self._window, whitening, self._sigmas).proven:
            for spectrum in spectra:
                clicks = _find_clicks(spectrum, self._window, whitening, self._sigmas)
                _blank(clicks, spectrum, self._window, whitening)
                if clicks.proven:
                    self._cleaning_until = now + WATCH_S
        if now < COLOUR_EVERY_S or now % COLOUR_EVERY_S == 0:
            heard = np.flatnonzero(live)
            self._colour.measure(spectra[-1][heard[:: max(1, len(heard) // COLOUR_CHANNELS)]])


def _without_loud_lines(spectrum: Complexes) -> Complexes:
    """A click raises all the bins of a cell alike, so it is never taken for a line."""
    part = spectrum[:, : spectrum.shape[1] // CELL_BINS * CELL_BINS]
    amplitude = np.abs(part).reshape(len(part), -1, CELL_BINS)
    loud = amplitude > LOUD_LINE * np.sort(amplitude[..., ::2])[..., CELL_BINS // 4, None]
    rows, bins = np.divmod(np.flatnonzero(loud), part.shape[1])
    part[rows[:, None], np.minimum(np.abs(bins[:, None] + _SKIRT_BINS), part.shape[1] - 1)] = 0
    return spectrum


def _find_clicks(spectrum: Complexes, window: Floats, whitening: Floats, sigmas: float) -> _Clicks:
    """In the rfft of windowed (channels, samples), after `whitening`, or the low end would hide them."""
    samples = window.size
    whitened = fft.irfft(_without_loud_lines(spectrum * whitening), samples, overwrite_x=True)
    magnitude = np.abs(whitened)
    # Whitening leaks a little into the frame's ends, where the window leaves next to nothing.
    magnitude *= 1 / np.maximum(window, 0.15)
    some = np.sort(
        magnitude[:, samples // 8 : -samples // 8 : max(1, samples * 3 // 4 // _SAMPLES_FOR_SIGMA)]
    )
    limit = sigmas / _MEDIAN_SIGMAS * some[:, some.shape[1] // 2, None]
    loud = np.flatnonzero(magnitude > limit)
    rows, columns = np.divmod(loud, samples)
    by_chance = 3 * GAUSSIAN_SHARE * magnitude.size + 3
    inside = window[columns] > 0.4  # the ends also hold what is left of the lines, so they prove nothing
    proven = inside.sum() > by_chance or (magnitude.ravel()[loud] > 2 * limit[rows, 0])[inside].any()
    return _Clicks(whitened, rows, columns, bool(proven))


def _blank(clicks: _Clicks, spectrum: Complexes, window: Floats, whitening: Floats) -> None:
    """In place. Bins where `whitening` is 0 stay as they are, and so do loud lines, which would smear."""
    whitened, rows, columns, _ = clicks
    blanked = np.zeros_like(whitened)
    blanked[rows[:, None], np.clip(columns[:, None] + BLANKED, 0, window.size - 1)] = 1
    share = blanked @ window**2 / (window @ window)
    blanked[share > MAX_BLANKED_SHARE] = 0
    share[share > MAX_BLANKED_SHARE] = 0
    blanked *= whitened
    removed = fft.rfft(blanked, overwrite_x=True)
    removed *= np.divide(1, whitening, out=np.zeros_like(whitening), where=whitening > 0)
    spectrum -= removed
    spectrum *= 1 / np.sqrt(1 - share[:, None])
