"""An operator's names for sounds, each learned from one example."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from halocline.arrays import Floats
from halocline.packing import State
from halocline.sonar.signatures.comparison import Sureness, sureness
from halocline.sonar.signatures.line_match import match_lines
from halocline.sonar.signatures.signature import Signature
from halocline.sonar.signatures.stretch import DB, Stretch, band_of
from halocline.sonar.signatures.verdict import Claim
from halocline.sound_class import SoundClass

_SAME_LINE_HZ, _SAME_LINE_SHARE = 1.0, 0.003
_SAME_RHYTHM = 0.03
_GAUGE_LINES = 9  # the surest; multipath moves each by itself
_ZONE_BANDS = 6  # over which a passing ship's fringes average out
_LOST = 0.1  # of the noise in its bin, for a line that no longer shows


@dataclass(frozen=True, eq=False)
class NamedSound:
    id: str
    """Of the contact that is the example."""
    name: str | None
    sound_class: SoundClass | None
    """The operator's correction."""
    alarm: bool
    signature: Signature
    tonals_hz: tuple[float, ...]
    broadband: bool

    def covers(self, claim: Claim, shift: float = 0.0) -> bool:
        """Whether the example had all that the contact has. If not, something else may be sounding too."""
        if claim.broadband_hz is not None and not self.broadband:
            return False
        scale = np.exp(shift)
        if claim.blade_rate_hz:
            # The blade rate may be a harmonic of the rhythm that the example shows best, or the reverse.
            ratios = scale * claim.blade_rate_hz / self.signature.rhythms_hz
            ratios = np.maximum(ratios, 1 / ratios)
            if not (np.abs(ratios - np.rint(ratios)) < _SAME_RHYTHM * ratios).any():
                return False
        known_hz = np.concatenate([self.tonals_hz, self.signature.lines_hz])
        gaps_hz = np.abs(scale * np.array(claim.tonals_hz)[:, None] - known_hz)
        return bool((gaps_hz <= _SAME_LINE_HZ + _SAME_LINE_SHARE * known_hz).any(axis=1).all())

    def unexplained_db(self, now: Stretch, shift: float, sea_db: Floats) -> float:
        """How far the sound stands, in any three octaves, over the sea and the example together.

        Range and gain move a source's lines and its broadband sound alike. So the lines say how loud the
        example would be now, and what is left over is something else, such as a boat that has no lines.
        """
        example, then_db, now_db = (
            self.signature,
            self.signature.floor_db,
            Signature.from_stretch(now).floor_db,
        )
        lines_db = then_db[band_of(example.lines_hz)] + DB * np.log(np.expm1(example.lines_db / DB))
        bins = np.rint(example.lines_hz * np.exp(-shift)).astype(int)
        usable = np.flatnonzero((bins < len(now.steady) - 1) & np.isfinite(lines_db))[:_GAUGE_LINES]
        both = np.isfinite(now_db + then_db)
        if not (len(usable) and both.any()):  # a propeller alone cannot gauge it
            return 0.0
        near = bins[usable, None] + np.arange(-1, 2)
        lines_now = now.floor[near] + np.log(np.maximum(np.expm1(now.prominence[near]), _LOST))
        own_db = then_db[both] + np.median(DB * lines_now.max(axis=1) - lines_db[usable])
        over_db = now_db[both] - DB * np.logaddexp(own_db / DB, sea_db[both] / DB)
        return float(np.convolve(over_db, np.ones(_ZONE_BANDS) / _ZONE_BANDS).max())

    def state(self) -> State:
        return vars(self) | {"signature": self.signature.row}

    @classmethod
    def from_state(cls, state: State) -> Self:
        parts: State = {"signature": Signature(state["signature"]), "tonals_hz": tuple(state["tonals_hz"])}
        return cls(**state | parts)


class NameMatch(NamedTuple):
    id: str
    """The example's."""
    sureness: Sureness
    shift: float


def likest_name(signature: Signature, names: Sequence[NamedSound]) -> NameMatch | None:
    """None unless it is at least likely. It is not sure while a name with another effect fits too."""
    if not names:
        return None
    evidence, shifts = match_lines(signature.row, np.array([named.signature.row for named in names]))
    best = int(evidence.argmax())
    effect = names[best].alarm, names[best].sound_class
    rivals = evidence[[(named.alarm, named.sound_class) != effect for named in names]]
    how = sureness(evidence[best], len(names), shifts[best])
    if how == "sure" and sureness(evidence[best] - rivals.max(initial=0)) == "doubtful":
        how = "likely"
    return None if how == "doubtful" else NameMatch(names[best].id, how, float(shifts[best]))
