"""The paper's beam dissimilarity: each beam's spectrum is measured against three prototype beams.

>>> rng = np.random.default_rng(0)
>>> beams = rng.normal(size=(16, 8 * 256))
>>> beams[5] += np.sin(2 * np.pi * 40.3 * np.arange(8 * 256) / 256)
>>> int(paper_alarm_statistic(welch_spectra(beams, segment=256)).argmax())
5
"""

from functools import lru_cache

import numpy as np
from scipy import fft

from halocline.arrays import Floats, Integers
from halocline.errors import InputError

PROTOTYPES = 3


def periodogram(segment: Floats) -> Floats:
    """(beams, n) → (beams, n // 2 + 1) under a Hann window. White noise of variance v reads v in each bin."""
    power: Floats = np.abs(fft.rfft(segment * _hann(segment.shape[-1])))
    power *= power
    return power


def welch_spectra(samples: Floats, segment: int) -> Floats:
    """The mean periodogram of half-overlapping segments of (beams, samples)."""
    starts = range(0, samples.shape[1] - segment + 1, max(segment // 2, 1))
    if not starts:
        raise InputError(f"a spectrum needs {segment} samples a beam, not {samples.shape[1]}")
    total = sum(periodogram(samples[:, start : start + segment]) for start in starts)
    return np.asarray(total / len(starts))


def spectral_distances(spectra: Floats, references: Floats) -> Floats:
    """The root-mean-square difference over frequency, (spectra, references)."""
    squares = np.vecdot(spectra, spectra)[:, None] + np.vecdot(references, references)
    distances: Floats = np.sqrt(np.maximum(squares - 2 * (spectra @ references.T), 0) / spectra.shape[1])
    return distances


def seek_modes(distances: Floats, count: int = PROTOTYPES) -> Integers:
    """`count` prototypes by nearest-neighbour mode seeking, the densest first.

    A beam's density is the inverse of the distance to its k-th neighbour, and a mode is a beam denser than
    all k. k shrinks until there are enough modes; if there never are, the densest other beams fill in.
    """
    neighbours = np.argsort(distances, axis=1, kind="stable")
    k = len(distances) // 2
    while True:
        radius = np.take_along_axis(distances, neighbours[:, k : k + 1], axis=1)[:, 0]
        is_mode = radius <= radius[neighbours[:, : k + 1]].min(axis=1)
        if k <= 1 or is_mode.sum() >= count:
            return np.lexsort((radius, ~is_mode))[:count]
        k = 2 * k // 3


def choose_prototypes(spectra: Floats) -> Integers:
    return seek_modes(spectral_distances(spectra, spectra))


def dissimilarity_points(spectra: Floats, prototypes: Integers) -> Floats:
    """(beams, prototypes). A prototype has 0 on its own axis."""
    points = spectral_distances(spectra, spectra[prototypes])
    points[prototypes, np.arange(len(prototypes))] = 0
    return points


def paper_alarm_statistic(spectra: Floats) -> Floats:
    """Each beam's distance from the main cluster of the plot, as a fraction of the mean spectral level.

    Mode seeking sometimes picks a target's beam, so the distance to the nearest prototype would hide it.
    For the same reason a prototype's own axis, on which it reads 0, is left out of its distance.
    """
    spectra = spectra / (spectra.mean(dtype=np.float64) or 1.0)
    prototypes = choose_prototypes(spectra)
    points = dissimilarity_points(spectra, prototypes)
    offsets = points - np.median(points, axis=0)
    offsets[prototypes, np.arange(len(prototypes))] = 0
    statistic: Floats = np.linalg.norm(offsets, axis=1)
    return statistic


@lru_cache(maxsize=16)
def _hann(length: int) -> Floats:
    window = np.sin(np.pi * (np.arange(length) + 0.5) / length) ** 2
    return np.asarray(window / np.linalg.norm(window), np.float32)
