"""A sound's signature: its lines, propeller, spectrum and behaviour in time, in a few hundred bytes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np
from scipy import ndimage
from scipy.special import expit

from halocline.arrays import Floats, Mask
from halocline.errors import InputError
from halocline.sonar.signatures.stretch import (
    BAND_EDGES_HZ,
    DB,
    NOISE_BINS,
    RHYTHM_RATES_HZ,
    STRETCH_S,
    TRAITS,
    Stretch,
    band_of,
    near_mains,
    peak_offsets,
)

LINES, RHYTHMS = 28, 4
PEAKS = LINES + RHYTHMS
_SIZES = {"hz": PEAKS, "sd_hz": PEAKS, "sureness": PEAKS, "db": PEAKS}
_SIZES |= {"bands_db": len(BAND_EDGES_HZ) - 1, "traits": len(TRAITS), "seconds": 1, "hum": 1}
_ENDS = np.cumsum(list(_SIZES.values())).tolist()
PART = {name: slice(end - size, end) for (name, size), end in zip(_SIZES.items(), _ENDS, strict=True)}
"""Where each part lies in a signature's row. Peaks are the lines, then the rhythms, each surest first."""
ROW = _ENDS[-1]

_EVEN_SIGMAS = 3.8  # about one of a real sea's thousand peaks gets this high
_STEADINESS = 1e-3  # of a machine's frequency
_RISEN = np.log(2)  # a line that is 3 dB up on the background is no longer the background's
_OWN_HZ = 1.5
_SIDELOBE_BINS = 4


@dataclass(frozen=True, eq=False)
class Signature:
    """One row of numbers, so that many can be compared at once.

    >>> time_s = np.arange(8 * 2000) / 2000
    >>> sound = np.random.default_rng(0).normal(size=time_s.size) + np.sin(2 * np.pi * 217.3 * time_s)
    >>> [round(hz, 1) for hz in Signature.of(sound, 2000).lines_hz.tolist()]
    [217.3]
    """

    row: Floats

    @classmethod
    def of(cls, samples: Floats, sample_rate_hz: float, *, background: Floats | None = None) -> Self:
        """From one channel of unfiltered sound. What `background` holds just as loudly is left out."""
        site = None if background is None else whole(background, sample_rate_hz)
        return cls.from_stretch(whole(samples, sample_rate_hz), background=site)

    @classmethod
    def from_stretch(
        cls,
        stretch: Stretch,
        *,
        background: Stretch | None = None,
        tonals_hz: Sequence[float] = (),
        only_those: bool = False,
        rhythms: bool = True,
        hum: bool = False,
    ) -> Self:
        """`tonals_hz` are known to be its own. Where other sources share the sound, take `only_those`,
        and leave out `rhythms` that may be theirs.
        """
        hz, sigmas = stretch.lines()
        bins = np.rint(hz).astype(int)
        kept: Mask = ~near_mains(hz) & (not only_those)
        if background is not None:
            theirs = background.prominence[bins] > 3 * background.scatter
            kept &= ~theirs | (stretch.steady[bins] > background.steady[bins] + _RISEN)
        if len(tonals_hz):
            own = (np.abs(hz[:, None] - np.asarray(tonals_hz)) < _OWN_HZ).any(axis=1) & (sigmas > 2)
            kept, sigmas = kept | own, sigmas + 2 * own  # the detector's word is evidence too
        lines = _surest(LINES, hz[kept], sigmas[kept], 1.0, DB * stretch.prominence[bins[kept]])
        peaks = np.hstack([lines, _rhythms(stretch) * rhythms]).ravel()
        return cls(np.hstack([peaks, stretch.bands_db, stretch.traits, stretch.seconds, hum], dtype="f4"))

    @classmethod
    def checked(cls, row: Floats) -> Self:
        """From a row that was made elsewhere."""
        if row.shape != (ROW,):
            raise InputError(f"a signature has {ROW} numbers, not {row.size}")
        bands_db, peaks = row[PART["bands_db"]], row[: PART["sureness"].stop]
        numbers = np.concatenate([np.delete(row, PART["bands_db"]), bands_db[~np.isnan(bands_db)]])
        sureness = row[PART["sureness"]]
        if not (np.abs(numbers) < 1e6).all() or peaks.min() < 0 or sureness.max() > 1:
            raise InputError("the signature holds a number that no sound can give")
        if (row[PART["sd_hz"]][sureness > 0] < 1e-4).any():
            raise InputError("the signature holds a line that is sharper than any sound can give")
        return cls(row)

    @property
    def lines_hz(self) -> Floats:
        """The lines that are more likely real than not, surest first."""
        return self._sure("hz", slice(LINES))

    @property
    def lines_sd_hz(self) -> Floats:
        return self._sure("sd_hz", slice(LINES))

    @property
    def lines_db(self) -> Floats:
        """Over the spectrum around them."""
        return self._sure("db", slice(LINES))

    @property
    def rhythms_hz(self) -> Floats:
        """The lines of the DEMON spectrum: a propeller's shaft and blade rates, and their harmonics."""
        return self._sure("hz", slice(LINES, PEAKS))

    @property
    def bands_db(self) -> Floats:
        """The spectrum in half octaves from 20 Hz; NaN above the feed's band."""
        return self.row[PART["bands_db"]]

    @property
    def floor_db(self) -> Floats:
        """The same without its lines."""
        excess = np.bincount(band_of(self.lines_hz), np.expm1(self.lines_db / DB), len(self.bands_db))
        return np.asarray(self.bands_db - DB * np.log1p(NOISE_BINS * excess / np.diff(BAND_EDGES_HZ)))

    @property
    def traits(self) -> dict[str, float]:
        return dict(zip(TRAITS, self.row[PART["traits"]].tolist(), strict=True))

    @property
    def seconds(self) -> float:
        """How much sound stands behind it."""
        return float(self.row[PART["seconds"]][0])

    @property
    def richness(self) -> float:
        """How many real peaks it can be expected to hold."""
        return float(self.row[PART["sureness"]].sum())

    def _sure(self, part: str, peaks: slice) -> Floats:
        return np.asarray(self.row[PART[part]][peaks][self.row[PART["sureness"]][peaks] > 0.75])


def whole(samples: Floats, sample_rate_hz: float) -> Stretch:
    """A sound of any length, measured in equal stretches."""
    samples, rate = np.asarray(samples), round(sample_rate_hz)
    seconds = len(samples) // max(rate, 1)
    ends = np.linspace(0, seconds, max(seconds // STRETCH_S, 1) + 1).astype(int)[1:-1]
    stretches = (Stretch.of(part, sample_rate_hz) for part in np.split(samples, ends * rate))
    return reduce(lambda so_far, later: so_far.then(later, memory_s=np.inf), stretches)


def _rhythms(stretch: Stretch) -> Floats:
    power = stretch.rhythm
    resolution_hz, step_hz = 1 / min(stretch.seconds, STRETCH_S), RHYTHM_RATES_HZ[1] - RHYTHM_RATES_HZ[0]
    # A strong rhythm's sidelobes are peaks too, and would count one coincidence several times.
    around = ndimage.maximum_filter1d(power, 2 * round(_SIDELOBE_BINS * resolution_hz / step_hz) + 1)
    bins = 1 + np.flatnonzero((power[1:-1] > power[:-2]) & (power == around)[1:-1])
    # The cube root of a mean of χ² is nearly normal (Wilson and Hilferty). The floor is a median.
    spectra = max(stretch.seconds / STRETCH_S, 1)
    sigmas = (np.cbrt(power[bins] * np.log(2)) - 1 + 1 / (9 * spectra)) * 3 * np.sqrt(spectra)
    level = np.log(power)
    hz = RHYTHM_RATES_HZ[bins] + peak_offsets(level, bins) * step_hz
    return _surest(RHYTHMS, hz, sigmas, resolution_hz, DB * level[bins])


def _surest(count: int, hz: Floats, sigmas: Floats, resolution_hz: float, db: Floats) -> Floats:
    """(4, count): frequency, its deviation, the chance that the peak is real, and its height."""
    best = np.argsort(-sigmas)[:count]
    best = best[sigmas[best] > 1]
    sd_hz = np.hypot(0.7 * resolution_hz / np.minimum(sigmas[best], 7), _STEADINESS * hz[best])
    table = np.zeros((4, count))
    table[:, : len(best)] = hz[best], sd_hz, expit(2 * (sigmas[best] - _EVEN_SIGMAS)), db[best]
    return table
