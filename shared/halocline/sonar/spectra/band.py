"""The frequencies that are searched, and those that the operator has ruled out."""

import math
from dataclasses import dataclass

import numpy as np

from halocline.arrays import Complexes, Floats, Integers, Mask
from halocline.errors import InputError

CELL_BINS = 32
"""Noise levels and cross-spectra are measured in cells of this many bins."""
LOWEST_HZ = 10.0  # by default; below it, swell and flow noise drown any ship
HIGHEST_SHARE = 0.49  # of the sample rate, by default; above it, anti-alias filters leave nothing
EDGE_BINS = 3  # a line is cut out of the spectrum with this many bins on each side
_MARGIN_BINS = 16  # kept on each side of the band, to judge the noise at its ends


@dataclass(frozen=True)
class Exclusion:
    band_hz: tuple[float, float]
    beams: Mask


class SearchBand:
    """Bins are about 1 Hz wide, counted from `first_bin`, and fill a whole number of cells.

    >>> SearchBand(100).band_hz
    (10.0, 49.0)
    """

    def __init__(self, sample_rate_hz: float, band_hz: tuple[float, float] | None = None) -> None:
        self.sample_rate_hz = sample_rate_hz
        self.samples = round(sample_rate_hz)
        """In one second."""
        if self.samples // 2 + 1 < CELL_BINS:
            raise InputError(f"{sample_rate_hz:g} samples a second are too few to search for contacts")
        self.bin_hz = sample_rate_hz / self.samples
        low_hz, high_hz = band_hz or (LOWEST_HZ, HIGHEST_SHARE * sample_rate_hz)
        self.band_hz = (max(low_hz, EDGE_BINS * self.bin_hz), min(high_hz, sample_rate_hz / 2 - self.bin_hz))
        if self.band_hz[0] >= self.band_hz[1]:
            raise InputError(
                f"the band {low_hz:g}–{high_hz:g} Hz holds nothing at {sample_rate_hz:g} samples a second; "
                "change band_hz"
            )
        self.first_bin = max(0, math.floor(low_hz / self.bin_hz) - _MARGIN_BINS)
        top = math.ceil(self.band_hz[1] / self.bin_hz)
        last = max(min(top + _MARGIN_BINS, self.samples // 2), top + EDGE_BINS + 2)
        self.cells = -(-(last - self.first_bin) // CELL_BINS)
        self.bins = self.cells * CELL_BINS
        self.in_band = self.within(self.band_hz)
        searched = self.in_band.reshape(-1, CELL_BINS) + 1e-9
        self.cell_hz = self.frequency_hz(
            np.average(np.arange(self.bins).reshape(searched.shape), 1, searched)
        )
        """The middle of each cell's part of the band."""

    def frequency_hz(self, bins: Floats | Integers) -> Floats:
        return np.asarray((self.first_bin + bins) * self.bin_hz)

    def within(self, band_hz: tuple[float, float], margin_bins: float = 0.5) -> Mask:
        frequency_hz, margin_hz = self.frequency_hz(np.arange(self.bins)), margin_bins * self.bin_hz
        return (frequency_hz > band_hz[0] - margin_hz) & (frequency_hz < band_hz[1] + margin_hz)

    def cut(self, spectra: Complexes) -> Complexes:
        """These bins of (…, rfft). Past the Nyquist frequency, a real signal's spectrum mirrors itself."""
        inside = spectra[..., self.first_bin : self.first_bin + self.bins]
        if inside.shape[-1] == self.bins:
            return inside
        beyond = self.first_bin + np.arange(inside.shape[-1], self.bins)
        return np.concatenate([inside, spectra[..., np.abs(self.samples - beyond)].conj()], axis=-1)
