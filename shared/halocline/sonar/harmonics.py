"""Sorts tonals into harmonic families."""

import numpy as np

from halocline.arrays import Floats

LOWEST_FUNDAMENTAL_HZ = 4.0
MAX_FIRST_HARMONIC = 6  # the lowest line that is heard may be this far up its family
TOLERANCE_HZ = 0.35  # a weak line's frequency is known about this well


def harmonic_families(tonals_hz: Floats) -> list[tuple[float, list[float]]]:
    """(fundamental, members) of each family of two or more. No tonal is in two.

    A low enough fundamental fits anything, so each is scored by how unlikely its fit is by chance.

    >>> [(round(fundamental), members) for fundamental, members in harmonic_families(np.array([100., 150, 250, 333]))]
    [(50, [100.0, 150.0, 250.0])]
    """
    families = []
    left = np.sort(tonals_hz)
    while len(left) > 1:
        divisors = np.tile(np.arange(1, MAX_FIRST_HARMONIC + 1), len(left))[:, None]
        fundamentals = left.repeat(MAX_FIRST_HARMONIC)[:, None] / divisors
        numbers = np.maximum(np.rint(left / fundamentals), 1)
        tolerance_hz = TOLERANCE_HZ * np.hypot(1, numbers / divisors / 2)
        fits = (np.abs(left - numbers * fundamentals) <= tolerance_hz) & (
            fundamentals >= LOWEST_FUNDAMENTAL_HZ
        )
        # Each member is rarer by chance the wider the comb, and says less the more teeth below it are missing.
        worth = fits * np.maximum(np.log(fundamentals / (2 * tolerance_hz)) - 0.5 * np.log(numbers), 0)
        scores = worth.sum(axis=1) - worth.max(axis=1) - np.log(divisors[:, 0] * len(left))
        best = int(scores.argmax())
        members, numbers = left[fits[best]], numbers[best, fits[best]]
        if scores[best] < 1 or len(members) < 2:
            break
        numbers /= np.gcd.reduce(numbers.astype(int))
        families.append((float(members @ numbers / (numbers @ numbers)), members.tolist()))
        left = left[~fits[best]]
    return sorted(families)
