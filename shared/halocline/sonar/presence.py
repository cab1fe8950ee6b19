"""What one second says about a known target, and whether the target is still there.

Presence is a CUSUM: each second adds its score in σ to a credit, less a toll.
"""

from dataclasses import dataclass

import numpy as np

from halocline.arrays import Floats, Mask
from halocline.sonar.band_levels import BandLevels

FULL_CREDIT = 12.0
CONTACT_TOLL = 0.5  # noise alone spends a full credit in about 24 s; a line of −1 dB earns more than this
PART_TOLL = 0.4  # for one line or band of a contact, which may be weaker than the whole


@dataclass(frozen=True)
class Evidence:
    log_likelihood: Floats
    """Of the target being on each beam, against its being silent."""
    score: float
    """In σ, where the target is expected."""
    expected: float
    """The score that it has been earning."""
    weight: float


def combined(parts: list[Evidence]) -> Evidence:
    weight = sum(part.weight**2 for part in parts) ** 0.5
    return Evidence(
        np.sum([part.log_likelihood for part in parts], axis=0),
        sum(part.score * part.weight for part in parts) / weight,
        sum(part.expected * part.weight for part in parts) / weight,
        weight,
    )


@dataclass
class Broadband:
    """The band, and the view of it, in which a target's broadband sound stands out."""

    view: int
    band: int
    strength: float
    """Its power over the noise's."""
    credit: float = FULL_CREDIT

    def follow(self, levels: BandLevels, beam: int, masked: bool, taken: Mask) -> Evidence:
        """`taken` beams hold other ships, whose noise is no evidence of this one."""
        excess, sigmas = levels.newest(self.view, self.band)
        score, expected = float(excess[beam] / sigmas[beam]), float(np.log1p(self.strength) / sigmas[beam])
        share = np.minimum(np.expm1(np.minimum(excess, 30)) / self.strength, 3)
        share[taken] = np.minimum(share[taken], share[beam] * taken[beam])
        if masked:  # all that is heard may be the other ship
            score = 0.0
        elif score > 3 or expected < 6:  # a silence is no measure of it
            self.strength = max(self.strength * (1 + (float(share[beam]) - 1) / 10), 0.01)
        self.credit = float(spend(self.credit, score, PART_TOLL))
        return Evidence((share - 0.35) * expected**2, score, expected, expected / (1 + expected))


def spend(credit: float | Floats, score: float | Floats, toll: float) -> Floats:
    """One loud second can earn at most half of a full credit."""
    earned = np.minimum(np.maximum(score, -1.5), FULL_CREDIT / 2)
    return np.asarray(np.minimum(np.maximum(credit + earned - toll, 0), FULL_CREDIT))
