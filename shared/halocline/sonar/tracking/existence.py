"""Whether a track's source is there: a Bernoulli filter, in which a source may also be silent for a while."""

import math

from halocline.restorable import Restorable

FADES, RETURNS, LEAVES = 0.04, 0.1, 0.2
"""Chances in one second: that a sounding source falls silent, and that a silent one comes back or goes."""
ENDED = 0.003  # reached after 19 s of silence, or after four minutes with no evidence either way
STRONGEST_EVIDENCE = 8.0  # in one second, since a call or a knock can mimic any source for that long


class Existence(Restorable):
    """
    >>> existence, silent_s = Existence(), 0
    >>> while not existence.ended:
    ...     existence.update(-100)
    ...     silent_s += 1
    >>> silent_s
    19
    """

    SAVED = ("_sounding", "_silent")

    def __init__(self) -> None:
        self._sounding, self._silent = 1.0, 0.0

    @property
    def probability(self) -> float:
        return self._sounding + self._silent

    @property
    def ended(self) -> bool:
        return self.probability < ENDED

    @property
    def audible(self) -> bool:
        """If it is there at all, it is more likely sounding than not."""
        return self._sounding > self._silent

    def update(self, log_likelihood_ratio: float) -> None:
        """With one second's evidence that it sounds. That is 0 for a source behind a louder one."""
        sounding = (1 - FADES) * self._sounding + RETURNS * self._silent
        silent = FADES * self._sounding + (1 - RETURNS - LEAVES) * self._silent
        weighted = sounding * math.exp(
            min(max(log_likelihood_ratio, -STRONGEST_EVIDENCE), STRONGEST_EVIDENCE)
        )
        total = 1 - sounding + weighted
        self._sounding, self._silent = weighted / total, silent / total
