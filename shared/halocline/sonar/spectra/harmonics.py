"""Sorts tonals into harmonic families."""

from functools import lru_cache

import numpy as np

from halocline.arrays import Floats, Integers

LOWEST_FUNDAMENTAL_HZ = 4.0
MAX_FIRST_HARMONIC = 6  # the lowest line that is heard may be this far up its family
NEARLY = 2.0  # in the log of a chance
TOLERANCE_HZ = 0.4  # a weak line's frequency is known about this well


def harmonic_families(tonals_hz: Floats) -> list[tuple[float, list[float]]]:
    """(fundamental, members) of each family of two or more. No tonal is in two.

    A low enough fundamental fits anything, so each is scored by how unlikely its fit is by chance.

    >>> harmonic_families(np.array([100.0, 150, 250, 333]))
    [(50.0, [100.0, 150.0, 250.0])]
    """
    tonals_hz = np.sort(tonals_hz)
    families = []
    # Lines move slowly, so the search is remembered and only the fundamentals are worked out afresh.
    for indices, numbers in _search(tuple(np.round(tonals_hz * 4) / 4)):
        members = tonals_hz[indices]
        families.append((float(members @ numbers / (numbers @ numbers)), members.tolist()))
    return sorted(families)


@lru_cache(maxsize=4096)
def _search(tonals_hz: tuple[float, ...]) -> list[tuple[Integers, Floats]]:
    """Each family's members, as indices, and their harmonic numbers."""
    families = []
    indices = np.arange(len(tonals_hz))
    while len(left := np.array(tonals_hz)[indices]) > 1:
        divisors = np.tile(np.arange(1, MAX_FIRST_HARMONIC + 1), len(left))[:, None]
        fundamentals = left.repeat(MAX_FIRST_HARMONIC)[:, None] / divisors
        numbers = np.maximum(np.rint(left / fundamentals), 1)
        tolerance_hz = TOLERANCE_HZ * np.hypot(1, numbers / divisors / 2)
        fits = (np.abs(left - numbers * fundamentals) <= tolerance_hz) & (
            fundamentals >= LOWEST_FUNDAMENTAL_HZ
        )
        # A member is rarer by chance the wider the comb, and says less the further up the comb it is.
        worth = fits * np.maximum(np.log(fundamentals / (2 * tolerance_hz)) - 0.5 * np.log(numbers), 0)
        scores = worth.sum(axis=1) - worth.max(axis=1) - np.log(divisors[:, 0] * len(left))
        best = int(scores.argmax())
        if scores[best] < 1 or fits[best].sum() < 2:
            break
        # A finer comb that holds all of these and more is the family, if it is nearly as unlikely.
        holds = fits[:, fits[best]].all(axis=1) & (scores >= max(scores[best] - NEARLY, 0))
        best = int(np.lexsort((scores, holds * fits.sum(axis=1)))[-1])
        numbers = numbers[best, fits[best]]
        families.append((indices[fits[best]], numbers / np.gcd.reduce(numbers.astype(int))))
        indices = indices[~fits[best]]
    return families
