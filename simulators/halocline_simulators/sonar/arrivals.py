"""How a target's sound reaches the channels: through a beam pattern, or as a plane wave over elements."""

from functools import cache

import numpy as np
import scipy.fft

from halocline.arrays import Floats
from halocline_simulators.sonar.noise import BLOCK
from halocline_simulators.sonar.scene import MAX_DELAY_SAMPLES, Beams, Elements, Scene, Target
from halocline_simulators.sonar.sources import Source

_KNOTS = np.linspace(0, BLOCK, 5)
_HATS = np.maximum(0, 1 - np.abs(np.arange(BLOCK)[:, None] - _KNOTS) / _KNOTS[1]).astype(np.float32)
# Linear interpolation between samples this dense errs by under −46 dB, even at half the sample rate.
_OVERSAMPLING = 16
_TAPER = np.interp(
    np.arange(3 * BLOCK),
    [0, BLOCK - MAX_DELAY_SAMPLES, 2 * BLOCK + MAX_DELAY_SAMPLES, 3 * BLOCK],
    [0, 1, 1, 0],
)


def beam_pattern(offset: Floats, beams: Beams) -> Floats:
    """The amplitude response `offset` beams off the axis, of a line aperture with Taylor's shading.

    With his one parameter B, it is sinc √(u² − B²) / sinc(iB).
    """
    shading, half_power_u = _taylor(beams.sidelobe_db)
    return _response(offset * 2 * half_power_u / beams.width, shading)


def _response(u: Floats, shading: float) -> Floats:
    response: Floats = (np.sinc(np.emath.sqrt(u**2 - shading**2)) / np.sinc(1j * shading)).real
    return response


@cache
def _taylor(sidelobe_db: float) -> tuple[float, float]:
    grid = np.linspace(0, 4, 4001)
    shading = float(np.interp(-sidelobe_db, 13.26 + 20 * np.log10(np.sinc(1j * grid).real), grid))
    return shading, float(grid[np.argmax(_response(grid, shading) < 0.5**0.5)])


class ThroughBeams:
    def __init__(self, scene: Scene, target: Target, source: Source) -> None:
        self._scene, self._target, self._source = scene, target, source

    def add(self, samples: Floats, first: int) -> None:
        sound = self._source.block(first)
        if not sound.any():
            return
        beams = self._scene.beams
        place = self._scene.beam_of(self._target, (first + _KNOTS) / self._scene.sample_rate_hz)
        offset = np.arange(beams.count) - place[:, None]
        if beams.span_deg == 360:
            offset = (offset + beams.count / 2) % beams.count - beams.count / 2
        samples += (_HATS * sound[:, None]) @ beam_pattern(offset, beams).astype(np.float32)


class PlaneWave:
    """An element at r hears the origin's sound r·u/c early, where u points at the target."""

    def __init__(self, scene: Scene, elements: Elements, target: Target, source: Source) -> None:
        self._scene, self._target, self._source = scene, target, source
        self._xy_samples = np.array(elements.xy_m).T * scene.sample_rate_hz / elements.sound_speed_m_s
        self._sound = np.concatenate([np.zeros(2 * BLOCK), source.block(0)])

    def add(self, samples: Floats, first: int) -> None:
        self._sound = np.concatenate([self._sound[BLOCK:], self._source.block(first + BLOCK)])
        if not self._sound.any():
            return
        spectrum = scipy.fft.rfft((self._sound * _TAPER * _OVERSAMPLING).astype(np.float32))
        dense = scipy.fft.irfft(spectrum, 3 * BLOCK * _OVERSAMPLING)
        index = np.arange(BLOCK)
        bearing = np.radians(
            self._scene.bearing_of(self._target, (first + index) / self._scene.sample_rate_hz)
        )
        lead = np.column_stack([np.sin(bearing), np.cos(bearing)]) @ self._xy_samples
        place = (lead + (BLOCK + index)[:, None]) * _OVERSAMPLING
        whole = place.astype(np.intp)
        samples += dense[whole] + np.diff(dense)[whole] * (place - whole).astype(np.float32)
