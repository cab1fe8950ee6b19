"""One adaptive beam that follows a source through stored sound, for listening and for evidence.

Each frame is delayed so that the source is in step on all hydrophones. With R their cross-spectral matrix
over the last seconds, Capon's weights w ∝ (R + δI)⁻¹1 pass it unchanged and reject other ships.
"""

from collections import deque

import numpy as np
from scipy import fft

from halocline.arrays import Complexes, Floats
from halocline.sonar.array.beamformer import look_directions
from halocline.sonar.array.geometry import Geometry
from halocline.sonar.array.layout import Layout

MEMORY_S = 4
"""A second's weights depend on no more than these, so calls that overlap by more give sound that joins."""
CELL_BINS = 32  # share one set of weights
LOADING = 0.3  # of the source's own eigenvalue: errors of 10% at each hydrophone then cost it 0.3 dB


def directions_at(layout: Layout, beams: Floats, elevation_deg: float | None = None) -> Floats:
    """(…, 3): unit vectors for fractional beams."""
    looks, period = look_directions(layout), layout.channels if layout.circular else None
    vectors = np.stack(
        [np.interp(beams, range(len(looks)), axis, period=period) for axis in looks.T], axis=-1
    )
    vectors /= np.linalg.norm(vectors, axis=-1, keepdims=True)
    # A line measures only the angle from its axis, and the beam already stands for that.
    if elevation_deg is not None and Geometry(layout.element_xyz_m or ()).rank > 1:
        vectors *= np.cos(np.radians(elevation_deg))
        vectors[..., 2] = np.sin(np.radians(elevation_deg))
    return vectors


def aim(seconds: Floats, layout: Layout, sample_rate_hz: float, directions: Floats) -> Floats:
    """From (seconds, hydrophones, samples) with no gap, and a direction for each, to (seconds, samples).

    A hydrophone that is zero is left out. The last half second changes once another second follows it.
    """
    count, elements, samples = seconds.shape
    half = samples // 2
    rising, falling = (np.sin(np.pi / 2 * (np.arange(n) + 0.5) / n) for n in (half, samples - half))
    # Each half of a frame is faded in by one window and out by the other, so their squares sum to one.
    own = np.concatenate([rising, falling[::-1]]).astype(np.float32)
    across = np.concatenate([falling, rising[::-1]]).astype(np.float32)
    leads_s = directions @ Geometry(layout.element_xyz_m or ()).centred_m.T / layout.sound_speed_m_s
    bins = samples // 2 + 1
    radians_per_s = (2 * np.pi * sample_rate_hz / samples * np.arange(bins)).astype(np.float32)
    recent: deque[Complexes] = deque(maxlen=MEMORY_S)
    sound, silence = np.zeros((count + 2) * samples, np.float32), np.zeros_like(seconds[0])
    padded = [silence, *seconds, silence]
    for index in range(count + 1):
        before, second = padded[index : index + 2]
        frames = np.stack([np.hstack([before[:, half:], second[:, :half]]) * across, second * own])
        phase = np.outer(leads_s[min(index, count - 1)].astype(np.float32), radians_per_s)
        aligned = np.zeros((2, elements, -(-bins // CELL_BINS) * CELL_BINS), np.complex64)
        aligned[..., :bins] = fft.rfft(frames) * (np.cos(phase) - 1j * np.sin(phase))
        cells = aligned.reshape(2, elements, -1, CELL_BINS).transpose(0, 2, 1, 3)
        if index < count:
            recent.append((cells @ cells.conj().swapaxes(2, 3)).sum(axis=0, dtype=complex))
            weights = _capon_weights(np.sum(recent, axis=0), second.any(axis=1).astype(float))
        heard = fft.irfft((weights.conj()[:, None] @ cells).reshape(2, -1)[:, :bins], samples)
        sound[index * samples + half :][:samples] += heard[0] * across
        sound[(index + 1) * samples :][:samples] += heard[1] * own
    return sound.reshape(-1, samples)[1:-1]


def _capon_weights(covariance: Complexes, live: Floats) -> Complexes:
    """(cells, hydrophones). The loading follows the plain beam's power, so no source cancels itself."""
    covariance = covariance * np.outer(live, live)
    plain = covariance.sum(axis=(1, 2)).real / max(live.sum(), 1)
    loading = LOADING * np.abs(plain) + 1e-6 * np.einsum("cii->c", covariance).real + 1e-100
    weights = np.linalg.solve(covariance + loading[:, None, None] * np.eye(len(live)), live)
    return np.asarray(weights / ((weights @ live).real[:, None] if live.any() else 1), np.complex64)
