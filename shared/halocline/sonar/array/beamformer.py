"""Delay-and-sum beams from hydrophones anywhere in space.

Beam b is y_b(t) = Σ_e w_e·x_e(t − r_e·u_b / c), for element positions r_e about their centroid and the
unit vector u_b along which it looks. A plane wave from that direction passes with a gain of one.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from scipy import fft, special

from halocline.arrays import Complexes, Floats
from halocline.errors import InputError
from halocline.sonar.array.geometry import Geometry, as_positions, towards
from halocline.sonar.array.layout import Layout

BEAMS = 64
EDGE_WEIGHT = 0.2  # sidelobes of a line at −31 dB, for 0.9 dB of array gain
SINC_REACH = 24  # samples each side; with the taper, delays are true to −60 dB up to 0.88 of Nyquist
SINC_TAPER = 7.0
MAX_CROSSING_S = 0.5  # 750 m of water
MAX_STEERING_BYTES = 256 * 2**20
_FAN_DEG = np.degrees(np.arcsin(np.linspace(-1, 1, BEAMS)))


def shading(positions_m: ArrayLike) -> Floats:
    """Weights that sum to one and fall with distance from the centroid. On a ring they are equal."""
    radius_m = np.linalg.norm(Geometry(positions_m).centred_m, axis=1)
    edge_m = radius_m.max() * len(radius_m) / (len(radius_m) - 1)
    weights: Floats = EDGE_WEIGHT + (1 - EDGE_WEIGHT) * np.cos(np.pi / 2 * radius_m / edge_m) ** 2
    return weights / float(weights.sum())


def formed_layout(positions_m: ArrayLike, sound_speed_m_s: float = 1500.0) -> Layout:
    """Beams round the horizon. A line's cover one side, evenly in the sine of the angle from broadside."""
    geometry = Geometry(positions_m)
    layout = Layout("beams", BEAMS, element_xyz_m=as_positions(positions_m), sound_speed_m_s=sound_speed_m_s)
    if geometry.is_vertical_line:
        return replace(layout, elevations_deg=tuple(_FAN_DEG.tolist()))
    if (axis_deg := geometry.line_axis_deg) is None:
        return replace(layout, bearings_deg=tuple((np.arange(BEAMS) * 360 / BEAMS).tolist()), circular=True)
    # The side that faces +y, or +x for a line that runs more nearly along y.
    broadside_deg = axis_deg + 90 if axis_deg < 45 else axis_deg - 90
    bearings_deg = (broadside_deg + _FAN_DEG) % 360
    return replace(layout, bearings_deg=tuple(bearings_deg.tolist()), line_axis_deg=axis_deg)


def look_directions(layout: Layout) -> Floats:
    """(beams, 3): the unit vector along which each formed beam looks."""
    if layout.elevations_deg is None:
        return towards(layout.bearings_deg or ())
    # A leaning line's fan leans with it.
    axis, across, _ = Geometry(layout.element_xyz_m or ()).axes
    elevations = np.radians(layout.elevations_deg)[:, None]
    return np.asarray(np.sin(elevations) * axis * np.sign(axis[2]) + np.cos(elevations) * across)


def closes_circle(bearings_deg: Sequence[float]) -> bool:
    """Whether beams go once round, with a step from the last to the first like the other steps."""
    steps = (np.diff(bearings_deg, append=bearings_deg[0]) + 180) % 360 - 180
    once_round = abs(abs(steps.sum()) - 360) < 1
    return bool(len(steps) > 2 and once_round and abs(steps[-1]) <= 1.5 * np.abs(steps[:-1]).max())


class Beamformer:
    """Holds no past: windows that overlap by twice `margin` give beams that join exactly.

    Each delay is a tapered sinc, applied by overlap-save as one matrix product per frequency.
    """

    def __init__(
        self, positions_m: ArrayLike, sample_rate_hz: float, sound_speed_m_s: float = 1500.0
    ) -> None:
        self.layout = formed_layout(positions_m, sound_speed_m_s)
        self._weights = shading(positions_m).astype(np.float32)
        delays_s = look_directions(self.layout) @ Geometry(positions_m).centred_m.T / sound_speed_m_s
        if (crossing_s := np.ptp(delays_s, axis=1).max()) > MAX_CROSSING_S:
            raise InputError(
                f"sound takes {crossing_s:.3g} s to cross the array, and the limit is {MAX_CROSSING_S} s; "
                "are the positions in metres?"
            )
        self.margin = int(np.ceil(np.abs(delays_s).max() * sample_rate_hz)) + SINC_REACH
        """Samples that `form` uses up at each end of its input."""
        self._size = fft.next_fast_len(max(256, 4 * self.margin), real=True)
        if 4 * self._size * delays_s.size > MAX_STEERING_BYTES:
            raise InputError("the array is too large to beamform at this sample rate; lower the rate")
        self._delays = delays_s * sample_rate_hz
        self._steering: Complexes | None = None

    def form(self, elements: Floats, skip: Collection[int] = ()) -> Floats:
        """(elements, samples) in, (beams, samples − 2·margin) out. Rows in `skip` must still be finite."""
        if self._steering is None:
            self._steering = self._steer()
        weights = self._weights.copy()
        weights[list(skip)] = 0
        weights /= weights.sum() or 1
        overlap = 2 * self.margin
        hop, samples = self._size - overlap, elements.shape[1] - overlap
        padded = np.zeros((len(elements), -(-samples // hop) * hop + overlap), np.float32)
        np.multiply(elements, weights[:, None], out=padded[:, : elements.shape[1]])
        spectra = fft.rfft(sliding_window_view(padded, self._size, axis=1)[:, ::hop])
        summed = self._steering @ np.ascontiguousarray(spectra.transpose(2, 0, 1))
        segments = fft.irfft(summed.transpose(1, 2, 0), self._size)
        beams: Floats = segments[:, :, overlap:].reshape(BEAMS, -1)[:, :samples]
        return beams

    def _steer(self) -> Complexes:
        """(frequencies, beams, elements). Made on first use, so that a refused feed costs nothing."""
        steering = np.empty((self._size // 2 + 1, *self._delays.shape), np.complex64)
        delays = self._delays[:, :, None]
        places = np.floor(delays).astype(int) + np.arange(1 - SINC_REACH, SINC_REACH + 1)
        offsets = places - delays
        taper = special.i0(SINC_TAPER * np.sqrt(1 - (offsets / SINC_REACH) ** 2)) / special.i0(SINC_TAPER)
        for beam, sincs in enumerate(np.sinc(offsets) * taper):
            taps = np.zeros((len(sincs), self._size), np.float32)
            np.put_along_axis(taps, places[beam] + self.margin, sincs, axis=1)
            steering[:, beam] = fft.rfft(taps).T
        return steering
