"""What detection and tracking tell each other.

Positions are those of `sonar.array.directions`, and their variances have one value for each axis. A strength
is a power over the noise's. A lobe is how many beams away a sound has fallen by a factor of e.
"""

from dataclasses import dataclass, field

import numpy as np

from halocline.arrays import Complexes, Floats, Mask


@dataclass(frozen=True, eq=False)
class KnownSource:
    """Where a known source is expected, and what it sounds like."""

    position: Floats
    variance: Floats
    rate: float
    """Beams a second."""
    spectrum: Floats
    """(cells,): the strength of its broadband sound, or 0."""
    lobe: float = 0.0
    line_bins: Floats = field(default_factory=lambda: np.empty(0))
    line_strengths: Floats = field(default_factory=lambda: np.empty(0))
    audible: bool = True
    """It is likely to be sounding, so there is something to explain."""
    origin: int = 0
    """The same for all the arrivals from one source."""

    @property
    def blur(self) -> float:
        """How many beams it moves to each side while one second's frames are taken."""
        return 0.75 * abs(self.rate)


@dataclass(frozen=True, eq=False)
class Measurement:
    """What one second says of a known source."""

    position: Floats
    variance: Floats | None
    """None if nothing places it."""
    bias_variance: float
    """Of its beam: what no averaging removes."""
    line_offsets: Floats
    """How far each of its lines comes from beside it, over how far it may."""
    frames: Complexes
    """(frames, bins): the signal that is aimed at it."""
    bins: Mask
    """Those that hold no line."""
    noise: Floats
    """(cells,): the power of the sea in one bin of that signal."""
    floor: Floats
    """(cells,): the same with all broadband sound, its own and other ships'."""
    precision: Floats
    """(cells,): of the log of `floor`, in noise. It is 0 where a neighbour masks it."""
    clear: Floats
    """(cells,): from 0 where a neighbour masks it, to 1."""
    bias_sd: Floats
    """(cells,): how far the log of `noise` may be off, in all of them at once."""


@dataclass(frozen=True, eq=False)
class Fix:
    """Where a sound came from. A grating lobe or an echo makes several places likely."""

    positions: Floats
    """(modes, 1 or 2), the likeliest first."""
    variances: Floats
    log_odds: Floats
    """Of each mode against the first."""
    age_s: float
    """How long ago it was there."""
    lobe: float
    bias_variance: float

    @classmethod
    def at(cls, position: Floats, variance: Floats, age_s: float, lobe: float, bias_variance: float) -> "Fix":
        return cls(position[None], variance[None], np.zeros(1), age_s, lobe, bias_variance)


@dataclass(frozen=True, eq=False)
class Detection:
    fix: Fix
    rate: float
    """Beams a second."""
    window_s: int
    """How far back the evidence reaches. One second cannot tell a ship from a call."""


@dataclass(frozen=True, eq=False)
class LineDetection(Detection):
    bin: float
    strength: float


@dataclass(frozen=True, eq=False)
class BroadbandDetection(Detection):
    spectrum: Floats
    """(cells,): its strength."""
    heard: Measurement | None = None
    """In the newest second."""

    def source(self) -> KnownSource:
        return KnownSource(
            self.fix.positions[0], self.fix.variances[0], self.rate, self.spectrum, self.fix.lobe
        )
