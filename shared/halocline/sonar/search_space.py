"""Where the detector looks: which frequencies, on which channels."""

import math
from dataclasses import dataclass

import numpy as np

from halocline.arrays import Floats, Integers, Mask
from halocline.errors import InputError
from halocline.sonar.array.layout import Layout

CELL_BINS = 32
"""Noise levels are measured in cells of this many bins."""
LOWEST_HZ = 10.0  # by default; below it, swell and flow noise drown any ship
LONE_LOWEST_HZ = 30.0  # with no other beam to compare with, a strumming mooring passes for a ship below it
HIGHEST_SHARE = 0.49  # of the sample rate, by default; above it, anti-alias filters leave nothing
FORMED_LEVEL_SHARE = 0.44  # of the sample rate; above it, the beamformer's delays weaken some beams
FEWEST_BEAMS = 6  # with fewer, a target can be on half of them, so they are no reference for each other
_MARGIN_BINS = 16  # kept on each side of the band, to judge the noise at its ends
_EDGE_BINS = 3  # a line is cut out of the spectrum with this many bins on each side


@dataclass(frozen=True)
class Exclusion:
    band_hz: tuple[float, float]
    beams: Mask


class SearchSpace:
    """Bins are about 1 Hz wide and counted from `first_bin`. Beams are fractional."""

    def __init__(
        self, sample_rate_hz: float, layout: Layout, band_hz: tuple[float, float] | None = None
    ) -> None:
        self.samples = round(sample_rate_hz)
        """In one second."""
        self.beams = layout.channels
        self.directional = layout.kind == "beams" and self.beams >= FEWEST_BEAMS
        self.circular = self.directional and layout.circular
        self._indices = np.arange(self.beams)
        available = self.samples // 2 + 1
        if available < CELL_BINS:
            raise InputError(f"{sample_rate_hz:g} samples a second are too few to search for contacts")
        self.bin_hz = sample_rate_hz / self.samples
        lowest_hz = min(LOWEST_HZ if self.directional else LONE_LOWEST_HZ, sample_rate_hz / 16)
        low_hz, high_hz = band_hz or (lowest_hz, HIGHEST_SHARE * sample_rate_hz)
        first = max(0, math.floor(low_hz / self.bin_hz) - _MARGIN_BINS)
        wanted = math.ceil(high_hz / self.bin_hz) + _MARGIN_BINS - first
        self.cells = max(1, min(-(-wanted // CELL_BINS), (available - first) // CELL_BINS))
        self.bins = self.cells * CELL_BINS
        self.first_bin = min(first, available - self.bins)
        usable_hz = self.frequency_hz(np.array([_EDGE_BINS, self.bins - _EDGE_BINS - 2]))
        self.band_hz = (max(low_hz, float(usable_hz[0])), min(high_hz, float(usable_hz[1])))
        self.in_band = self._within(self.band_hz)
        if not self.in_band.any():
            raise InputError(
                f"the band {low_hz:g}–{high_hz:g} Hz holds nothing at {sample_rate_hz:g} samples a second; "
                "change band_hz"
            )
        self.elements = len(layout.element_xyz_m or ())
        self.formed = self.elements > 0
        self.level_cells = (
            self.frequency_hz(np.arange(self.cells) * CELL_BINS + CELL_BINS // 2)
            < (FORMED_LEVEL_SHARE if self.formed else 0.5) * sample_rate_hz
        )
        """Those whose level can be compared across beams."""
        self.exclude([])

    def exclude(self, exclusions: list[Exclusion]) -> None:
        self.exclusions = [(part.beams, self._within(part.band_hz, margin_bins=1)) for part in exclusions]
        """Pairs of masks, over beams and over bins."""

    def excludes(self, beam: float, bin_: float) -> bool:
        return any(beams[self.nearest(beam)] and bins[round(bin_)] for beams, bins in self.exclusions)

    def frequency_hz(self, bins: Floats | Integers) -> Floats:
        return np.asarray((self.first_bin + bins) * self.bin_hz)

    def fold(self, beams: Integers) -> Integers:
        """Indices past the ends go round a circle, or stop at the edge of a sector."""
        return beams % self.beams if self.circular else np.minimum(np.maximum(beams, 0), self.beams - 1)

    def nearest(self, beam: float) -> int:
        return round(beam) % self.beams if self.circular else min(max(round(beam), 0), self.beams - 1)

    def around(self, beam: float) -> Integers:
        """The nearest beam and its two neighbours."""
        return np.array([self.nearest(beam + step) for step in (-1, 0, 1)])

    def within(self, beam: float, reach: float) -> Mask:
        return np.abs(self.offsets(self._indices, beam)) <= reach

    def offsets(self, beams: Floats | Integers, origin: float) -> Floats:
        """Signed, and the short way round."""
        offsets = np.asarray(beams - origin, float)
        return (offsets + self.beams / 2) % self.beams - self.beams / 2 if self.circular else offsets

    def distance(self, beam: float, other: float) -> float:
        apart = abs(beam - other)
        return min(apart % self.beams, -apart % self.beams) if self.circular else apart

    def _within(self, band_hz: tuple[float, float], margin_bins: float = 0.5) -> Mask:
        frequency_hz, margin_hz = self.frequency_hz(np.arange(self.bins)), margin_bins * self.bin_hz
        return (frequency_hz > band_hz[0] - margin_hz) & (frequency_hz < band_hz[1] + margin_hz)
