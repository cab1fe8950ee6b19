"""What the searches need of an array, whether it gives hydrophones or beams that were formed elsewhere."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from halocline.arrays import Complexes, Floats, Mask
from halocline.restorable import Restorable
from halocline.sonar.array.directions import DirectionGrid
from halocline.sonar.detection.coherent import LineTest
from halocline.sonar.detection.detections import Fix, KnownSource
from halocline.sonar.spectra.band import CELL_BINS, SearchBand
from halocline.sonar.spectra.frames import power_of
from halocline.sonar.spectra.history import SpectrumHistory
from halocline.sonar.spectra.whitening import WhitenedBeams

FEWEST_BINS = 6  # in a cell whose level is measured
PLACING_POWER = 60.0  # seconds × strength, enough to place a line within a tenth of a lobe
SHORTEST_PLACING_S = 3
_SKIRT = (1 / np.maximum(4 * np.maximum(np.abs(np.arange(-40, 41)) - 0.5, 0) ** 2 - 1, 1) ** 2).astype(
    np.float32
)
MASKING = 0.25  # of a source's own strength; a weaker neighbour neither pulls nor replaces it
BLIND = 0.01  # the weight of a direction that a known source masks


@dataclass(frozen=True)
class LineCandidate:
    """A line on a path through the beams, which ends on `beam` now."""

    bin: float
    beam: float
    rate: float
    test: LineTest
    log_evidence: float
    strength: float = 0.0

    @property
    def placing_s(self) -> int:
        """A strong line is placed by its last seconds, which do not lag."""
        return min(max(round(PLACING_POWER / max(self.strength, 1)), SHORTEST_PLACING_S), self.test.window_s)


@dataclass(frozen=True, eq=False)
class Aim:
    """One second as heard from a few directions around a source, with the other sources rejected."""

    excess: Floats
    """(directions, cells + lines): the strength of each of its sounds."""
    placing: Floats
    """(cells,): the share of its strength that is left to place it by, once its neighbours are rejected."""
    signal: Callable[[int], tuple[Complexes, Floats]]
    """For one direction: (frames, bins) with a gain of one, and the gains that take their power to the
    levels of a `Residual`."""


@dataclass(frozen=True, eq=False)
class Residual:
    """One second's broadband levels with the known sources taken out. Arrays are (cells, directions)."""

    log_level: Floats
    background: Floats
    """The log level that the directions around each one lead one to expect."""
    weight: Floats
    """From `BLIND` to 1."""
    doubt: Floats
    """The standard deviation of what the known sources may have left in `log_level`."""


class Receiver(Restorable, ABC):
    grid: DirectionGrid
    contrast: tuple[Floats, Floats]
    """(cells,): the shares of a source's level, and of the noise's variance, that outlast the background."""
    gain: Floats
    """(cells,): how strong a source of the noise's colour is, over its strongest."""
    weather: Floats
    """(fields, cells, directions): how far the sea's noise alone may stand over its background."""
    source_width = 1.2
    """Beams. Two sounds that are closer are taken for one source, until they part."""
    tells_hum: bool
    """Its beams can be narrow enough for a line on all of them to be no source."""
    has_gains: bool
    """Each direction has an amplifier of its own."""

    def __init__(self, band: SearchBand) -> None:
        self.band = band
        self.counts: Floats = np.zeros(band.cells, np.float32)
        """(cells,): how many independent values each level of this second is the mean of."""
        self.kept: Mask = band.in_band
        """(bins,): those on which levels are measured."""

    def keep(self, bins: Mask, frames: Complexes) -> None:
        """A cell with too few of these bins is no evidence, and takes its level from its quietest."""
        kept = bins.reshape(-1, CELL_BINS).copy()
        counts = kept.sum(axis=1, dtype=np.float32)
        poor = counts < FEWEST_BINS
        power = power_of(frames.reshape(-1, *kept.shape)[:, poor]).sum(axis=0)
        kept[poor] = power <= np.sort(power)[:, FEWEST_BINS, None]
        self.counts = counts * ~poor * np.float32(0.97 if len(frames) == 2 else 0.65)
        self.kept = bins & ~poor.repeat(CELL_BINS)
        self._shares: Floats = kept / kept.sum(axis=1, keepdims=True, dtype=np.float32)

    def level_of(self, power: Floats) -> Floats:
        """(…, cells) from (…, bins)."""
        return np.asarray(np.vecdot(power.reshape(*power.shape[:-1], -1, CELL_BINS), self._shares) + 1e-30)

    @abstractmethod
    def restart(self) -> None:
        """Forgets all that it has heard."""

    @abstractmethod
    def push(self, frames: Complexes, live: Mask, kept: Mask, log_gains: Floats) -> None:
        """One second's (frames, channels, bins). `kept` bins hold no known line."""

    @abstractmethod
    def aim(self, source: KnownSource, positions: Floats, others: Sequence[KnownSource]) -> Aim: ...

    @abstractmethod
    def residual(self, sources: Sequence[KnownSource], clipping: Mask) -> Residual: ...

    @abstractmethod
    def beams(self, aimed: Sequence[tuple[KnownSource, Complexes]]) -> tuple[Complexes, Floats, Mask]:
        """Ends the second with the (frames, beams, bins) to search for lines, their power, and those live."""

    @abstractmethod
    def pattern(self, source: KnownSource, positions: Floats | None = None) -> tuple[Floats, Floats]:
        """(cells, positions), by default on the grid: the share ρ of its power that is heard there, and the
        squared distance d² in lobes."""

    @abstractmethod
    def lobes(self, source: KnownSource) -> tuple[Floats, Floats]:
        """k for each of its cells and lines, and C for each axis: a small step Δ has d² = k·Δ²·C."""

    @abstractmethod
    def bias_variance(self, position: Floats, lobe: float) -> float:
        """Of the beam of a sound with this lobe: the error that no averaging removes."""

    @abstractmethod
    def locate(
        self, line: LineCandidate, beams: SpectrumHistory, second: WhitenedBeams
    ) -> list[tuple[Fix, float]]:
        """Every source of this frequency with its strength, the loudest first."""

    @abstractmethod
    def shared(self, bands: Floats) -> Floats:
        """(directions, bands): how coherent each direction's sound is with its neighbours'."""

    def pitch_variance(self, position: Floats, information: Floats) -> float:
        """Of a broadband sound's beam, as it may lie anywhere in each cell. `information` sums to 1."""
        return 0.0

    def may_mask(self, source: KnownSource, position: Floats) -> bool:
        """False only where it is plain that this position is clear of all the source's lobes."""
        return True

    def in_duct(self, position: Floats, lobe: float = 0.0) -> bool:
        """Whether distant sources fill this direction and those around it, so that none is a peak."""
        return False


def near_lines(power: Floats, ratio: float, known: Floats | float = 0.0) -> Mask:
    """(bins,): the peaks that are `ratio` times over the bins on both sides, and as far as they leak.

    `known` adds lines by their strengths.
    """
    sums = np.convolve(power, np.full(3, 1 / 3, np.float32), "same")
    sides = np.zeros_like(power)
    sides[4:] = sums[:-4]
    np.maximum(sides[:-4], sums[4:], out=sides[:-4])
    floor = np.sort(power.reshape(-1, CELL_BINS))[:, CELL_BINS // 8].repeat(CELL_BINS) + np.float32(1e-30)
    peaks = np.maximum((power > ratio * sides) * power / floor, known)
    return np.asarray(np.convolve(peaks, _SKIRT)[40:-40] > 0.3)


def clearance(source: KnownSource, overlap: Floats, distance2: Floats) -> Floats:
    """(cells, positions): from 0 in the source's main lobe or a grating lobe, to 1 where others can be heard.

    Calibration errors and its own motion make a loud source wider than its pattern.
    """
    strength = source.spectrum[:, None].astype(np.float32)
    clear = np.minimum((distance2 - (1 + 3.5 * strength / (strength + 5))) / 1.5, 3 - 5 * overlap)
    return np.asarray(clear.clip((strength <= 0).astype(np.float32), np.float32(1)))


def clear_of(
    receiver: Receiver, source: KnownSource, others: Sequence[KnownSource], closing_margin: float = 1.0
) -> Floats:
    """(cells,): how far its broadband sound can be told from its neighbours'."""
    clear = np.ones(len(source.spectrum), np.float32)
    for other in others:
        if not receiver.may_mask(other, source.position):
            continue
        overlap, distance2 = receiver.pattern(other, source.position[None])
        margin = closing_margin if abs(other.rate - source.rate) > 0.03 else 1
        weaker = other.spectrum < MASKING * source.spectrum
        clear *= np.maximum(clearance(other, overlap, distance2 / margin)[:, 0], weaker)
    return clear


def line_power(frames: Complexes, bins: Floats) -> Floats:
    """(…, lines) from (…, frames, bins): the mean power at fractional bins, in which noise keeps its own."""
    power = power_of(line_snapshots(frames, bins))
    return np.asarray((power[..., 0, :] + power[..., -1, :]) / 2)


def line_snapshots(frames: Complexes, bins: Floats) -> Complexes:
    """Under a sine window, a tone has opposite signs in the two bins beside it."""
    below = bins.astype(np.intp)
    share = (bins - below).astype(np.float32)
    rest = 1 - share
    between = frames[..., below] * rest - frames[..., below + 1] * share
    return np.asarray(between / np.sqrt(1 - share * rest))
