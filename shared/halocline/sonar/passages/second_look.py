"""The array's coherent tests, for tonals that the mean of the power leaves in doubt."""

import numpy as np

from halocline.arrays import Complexes, Floats, Integers
from halocline.sonar.detection.coherent import LONG_TESTS
from halocline.sonar.spectra.band import SearchBand
from halocline.sonar.spectra.history import CUT_BINS

TESTS = [test for test in LONG_TESTS if test.window_s == 30 and test.stretch_s >= 5]
"""Those that gain on an incoherent sum."""
UNSTEADY_PENALTY = 2.5  # in log evidence, since no other beam takes the gusts out
_OVERLAPS = np.array([1 / np.pi, 1 / 6])  # how alike neighbouring frames are: on a bin, and between two


def log_evidence(
    band: SearchBand, steps: list[tuple[Complexes, Floats]], rows: Integers, places: Integers
) -> Floats:
    """−ln of how often noise gets as far, for each bin and second, at half bins of (frames, looks) steps."""
    bins, between = places // 2, places % 2
    either = bins[:, None] + np.arange(2)
    pairs = np.concatenate([frames[rows[:, None], :, either] for frames, _ in steps], axis=2)
    power = np.concatenate([looks[rows, :, places] for _, looks in steps], axis=1)
    each = power.shape[1] // len(steps)
    step, frame = np.divmod(np.arange(power.shape[1]), each)
    starts_s = step * (each // 2) + frame * (band.samples // 2) / band.samples
    phase = np.angle(pairs[:, 0] - between[:, None] * pairs[:, 1])
    phase = phase - 2 * np.pi * np.outer(band.first_bin + places / 2, starts_s)
    held = CUT_BINS // 2  # each frame stands for this many samples
    gain = 1 / (held * (1 + 2 * _OVERLAPS[between, None]))
    signals = (np.sqrt(power * gain) * np.exp(1j * phase)).astype(np.complex64).repeat(held, axis=1)
    evidence = [test.log_evidence(test.power(signals).max(axis=0)) for test in TESTS]
    return np.asarray(np.max(evidence, axis=0) - UNSTEADY_PENALTY)
