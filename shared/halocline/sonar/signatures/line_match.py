"""How strongly two sets of lines and rhythms say that they come from one source.

Doppler and a change of speed both multiply frequencies, so on a logarithmic axis they are one shift.
Each pair of lines votes for the shift that would join them, with the log of how unlikely that is by
chance. The evidence is the likelihood ratio of "one source" to "two", averaged over the shifts.
"""

from typing import NamedTuple

import numpy as np

from halocline.arrays import Floats
from halocline.sonar.signatures.signature import LINES, PART, PEAKS

DOPPLER = 0.006  # one deviation between two hearings: 9 m/s of closing speed
SPEED_CHANGE = 0.25  # the most, as a natural logarithm
HEARD_AGAIN = 0.6  # the chance that a real line shows in another hearing
# Harmonics are not independent, and under a free shift any two combs agree.
MOST_FROM_SPEED_CHANGE = 6.0

_ODDS_AGAIN = HEARD_AGAIN / (1 - HEARD_AGAIN)
_STEP = 5e-4
_SHIFTS = np.arange(-round(SPEED_CHANGE / _STEP), round(SPEED_CHANGE / _STEP) + 1) * _STEP
_NEAR = np.abs(_SHIFTS) <= 3 * DOPPLER
# A third each: a source that lies still, one that moves, and one that has changed its speed.
_NEAR_PRIOR = np.exp(-0.5 * (_SHIFTS[_NEAR] / DOPPLER) ** 2)
_NEAR_PRIOR = (_NEAR_PRIOR / _NEAR_PRIOR.sum() + (_SHIFTS[_NEAR] == 0)) / 3
_IS_RHYTHM = np.arange(PEAKS) >= LINES
_SAME_KIND = _IS_RHYTHM[:, None] == _IS_RHYTHM
_WEIGHT = np.where(_IS_RHYTHM, 0.5, 1)  # rhythms are multiples of one shaft rate, as some lines are too
_SPARSEST = 0.3  # lines for each unit of ln f, where none lie near


class LineMatch(NamedTuple):
    evidence: Floats
    """ln of the likelihood ratio. By Markov's inequality a stranger passes x with a chance under e^−x."""
    shift: Floats
    """ln of the likeliest ratio of the others' frequencies to this one's."""


def match_lines(row: Floats, rows: Floats) -> LineMatch:
    """One signature's row against a table of others. It takes about 30 µs for each."""
    (at, sd, real), (others_at, others_sd, others_real) = _peaks(row), _peaks(rows)
    gaps = others_at[:, None, :] - at[:, None]
    within = (np.abs(gaps) < SPEED_CHANGE) & _SAME_KIND & (real[:, None] * others_real[:, None, :] > 0)
    other, mine, theirs = np.nonzero(within)
    gap, one, two = gaps[within], real[mine], others_real[other, theirs]
    # Where lines crowd, a coincidence says less.
    crowds = [
        np.bincount(other * PEAKS + peak, weights)[other * PEAKS + peak]
        for peak, weights in ((mine, two), (theirs, one))
    ]
    density = _SPARSEST + (crowds[0] + crowds[1] - one - two) / (4 * SPEED_CHANGE)
    deviation = np.hypot(sd[mine], others_sd[other, theirs])
    odds = _ODDS_AGAIN * one * two / (density * deviation * np.sqrt(2 * np.pi))
    # A vote is a Gaussian's logarithm, drawn as two nested boxes so that one running sum adds them all.
    inner, outer = _WEIGHT[mine] * np.log1p(np.array([[0.8], [0.15]]) * odds)
    width = len(_SHIFTS) + 1
    edges = np.rint((gap + SPEED_CHANGE + deviation * np.array([[-1.3], [-2.5], [1.3], [2.5]])) / _STEP)
    edges = np.clip(edges + np.array([[0], [0], [1], [1]]), 0, width - 1).astype(int) + other * width
    steps = np.concatenate([inner - outer, outer, outer - inner, -outer])
    votes = np.bincount(edges.ravel(), steps, len(rows) * width).reshape(-1, width)[:, :-1].cumsum(axis=1)
    # Each unmatched line counts against, as far as the poorer of the two could have shown it.
    misses = [np.log1p(_ODDS_AGAIN * sure) @ _WEIGHT for sure in (real, others_real)]
    votes = votes - np.sqrt(misses[0] * misses[1])[:, None]
    top = votes.max(axis=1)
    ratios = np.exp((votes - top[:, None]).astype(np.float32))
    near = top + np.log(ratios[:, _NEAR] @ _NEAR_PRIOR + 1e-37)
    far = np.minimum(top + np.log(ratios.mean(axis=1) / 3), MOST_FROM_SPEED_CHANGE)
    best_near = _SHIFTS[_NEAR][(ratios[:, _NEAR] * _NEAR_PRIOR).argmax(axis=1)]
    return LineMatch(np.logaddexp(near, far), np.where(near >= far, best_near, _SHIFTS[votes.argmax(axis=1)]))


def _peaks(rows: Floats) -> tuple[Floats, Floats, Floats]:
    """ln f, its deviation, and the chance that the peak is real."""
    hz = np.maximum(rows[..., PART["hz"]], 1e-3)
    return np.log(hz), rows[..., PART["sd_hz"]] / hz, rows[..., PART["sureness"]]
