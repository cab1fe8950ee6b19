"""An operator's names for sounds, each learned from one example."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from halocline.packing import State
from halocline.sonar.signatures.comparison import Sureness, sureness
from halocline.sonar.signatures.line_match import match_lines
from halocline.sonar.signatures.signature import Signature
from halocline.sonar.signatures.verdict import Claim
from halocline.sound_class import SoundClass

_SAME_LINE_HZ, _SAME_LINE_SHARE = 1.0, 0.003
_SAME_RHYTHM = 0.03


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
