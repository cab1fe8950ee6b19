"""Hydrophones aimed at one known source, with its neighbours rejected.

With Q the inverse covariance of all else, the log likelihood of a direction rises with |aᴴQx|² / aᴴQa. The
data give Q, loaded with the source's own power so that it nulls only what is louder, and never the source
itself. The nearest known sources are then added to it from the model.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from halocline.arrays import Complexes, Floats
from halocline.sonar.array.response import ArrayResponse
from halocline.sonar.detection.cross_spectra import CrossSpectra, by_bin
from halocline.sonar.detection.detections import KnownSource
from halocline.sonar.detection.receiver import Aim, line_snapshots
from halocline.sonar.spectra.band import CELL_BINS
from halocline.sonar.spectra.frames import power_of

MAX_NEIGHBOURS = 3  # the data's own nulls reject the rest
DOMINANT = 0.8  # of all the power; such a source needs no nulls
UNMODELLED = 0.1  # of a source's strength, at most, is not a plane wave from its direction
SPILL = 16.0  # d²: how far that reaches
CONFUSED = 0.3  # of its strength, within its main lobe, where two places for the pair fit alike


def aim_at(
    response: ArrayResponse,
    spectra: CrossSpectra,
    source: KnownSource,
    others: Sequence[KnownSource],
    positions: Floats,
    *,
    frequency_hz: Floats,
    loading: Floats,
    sea: Floats,
) -> Aim:
    """`frequency_hz` are its cells' and lines', and `sea` is the noise by cell and position."""
    count, cells = len(loading), source.line_bins.astype(np.intp) // CELL_BINS
    features, places, middle = np.concatenate([np.arange(count), cells]), len(positions), len(positions) // 2
    others = sorted(others, key=lambda one: response.axis.distance(one.position[0], source.position[0]))
    others, elements = others[:MAX_NEIGHBOURS], np.float32(spectra.live.sum())
    steering = response.steering(frequency_hz, np.vstack([positions, *(one.position for one in others)]))
    strengths = np.array([one.spectrum for one in others], np.float32).reshape(-1, count).T
    own = source.spectrum.astype(np.float32)

    # What a beam shares with each hydrophone is the wavefront of whatever dominates it. So a louder
    # neighbour's is measured, with its curvature, its echoes and the array's errors.
    beams = steering[:count, [middle, *range(places, steering.shape[1])]]
    wavefronts = beams @ spectra.newest
    plain = np.vecdot(beams, wavefronts).real / elements + 1e-30
    errors = wavefronts[:, 1:] * beams[:, 1:].conj() * (1 / plain[:, 1:, None]) - 1
    measured = 1 / (1 + np.square(3 * (1 + own[:, None]) / (strengths + 1e-6)))
    steering[:, places:] *= (1 + measured[..., None] * errors)[features]

    adaptive = (plain[:, 0] < DOMINANT * spectra.power) | (own <= 1)
    if response.duct is not None:  # its arrivals are coherent, and would cancel each other
        adaptive &= ~response.duct[:, response.grid.nearest(source.position)]
    # Weights that cancelled it may have understated its strength.
    loading, rows = (
        spectra.noise * (loading + own * np.minimum(own / 2, 4)),
        np.flatnonzero(adaptive[features]),
    )
    weights, solved = steering * spectra.live, features[rows]
    weights[rows] = spectra.weights(solved, loading[solved], steering[rows])
    weights[rows] *= (loading + spectra.noise)[solved, None, None]

    lone = weights[:, :places]
    lone_sharpness = np.vecdot(steering[:, :places], lone).real
    leak: Floats = np.zeros_like(lone_sharpness)
    if others:
        weights, leak = _reject(weights, steering[:, places:], strengths[features] / elements)
    sharpness = np.maximum(np.vecdot(steering[:, :places], weights).real, 1e-4 * lone_sharpness)
    kept = sharpness[:count, middle] / lone_sharpness[:count, middle]
    levels = np.vecdot(weights[:count], weights[:count] @ spectra.newest).real / sharpness[:count] + 1e-30
    noise = sea * ((np.vecdot(weights, weights).real + leak) / sharpness)[:count]
    snapshots = line_snapshots(spectra.frames, source.line_bins).transpose(2, 1, 0)
    lines = power_of(weights[count:] @ snapshots).mean(axis=2) / sharpness[count:] - levels[cells]
    excess = np.vstack([(levels - noise) / noise[:, middle, None], lines / levels[cells, middle, None]])

    def signal(at: int) -> tuple[Complexes, Floats]:
        """A null within its main lobe would cost the sound more than the neighbour does."""
        row = np.where(kept[:, None] > 0.5, weights[:count, at], lone[:count, at])
        row *= 1 / np.vecdot(steering[:count, at], row).real[:, None]
        return by_bin(row[:, None] @ spectra.snapshots)[:, 0], 1 / np.vecdot(row, row).real

    # Where what its neighbours leave may rival it, it would be drawn onto them.
    spilt = sum(_spill(response, other, source.position) for other in others if other.origin != source.origin)
    return Aim(excess.T, kept * np.maximum(1 - spilt / (kept * own + 1e-9), 0), signal)


def _reject(weights: Complexes, steering: Complexes, powers: Floats) -> tuple[Complexes, Floats]:
    """Adds neighbours of these powers to the covariance behind `weights`, whose last rows are aimed at them.

    Returns the other rows, and the power that each still passes. This is Woodbury's identity.
    """
    count = steering.shape[1]
    gains = weights @ steering.conj().swapaxes(1, 2)
    coupling = np.eye(count, dtype=np.float32) + powers[..., None] * gains[:, -count:]
    left = gains[:, :-count] @ np.linalg.inv(coupling)
    rejecting = weights[:, :-count] - (left * powers[:, None]) @ weights[:, -count:]
    return rejecting, np.vecdot(power_of(left), powers[:, None])


def _spill(response: ArrayResponse, source: KnownSource, position: Floats) -> Floats:
    """(cells,): what a source's size, motion and echoes may leave on this bearing, at any elevation."""
    level = np.concatenate([position[:1], source.position[1:]])
    distance2 = response.distance2(source.position, level[None], source.blur)[:, 0]
    filled = np.maximum(
        source.spectrum, ndimage.uniform_filter1d(source.spectrum, 9)
    )  # echoes fill its nulls
    beside = UNMODELLED * np.maximum(1 - distance2 / SPILL, 0) ** 3
    return np.asarray(filled * (beside + CONFUSED * np.exp(-distance2)))
