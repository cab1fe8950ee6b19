"""How a target's sound reaches supplied beams: through one beam pattern at all frequencies."""

from functools import cache

import numpy as np

from halocline.arrays import Floats
from halocline_simulators.sonar.noise import BLOCK
from halocline_simulators.sonar.scene import BeamFan, Scene
from halocline_simulators.sonar.sources import Emitter
from halocline_simulators.sonar.target import Target

_KNOTS = np.linspace(0, BLOCK, 5)
_HATS = np.maximum(0, 1 - np.abs(np.arange(BLOCK)[:, None] - _KNOTS) / _KNOTS[1]).astype(np.float32)


def beam_pattern(offset: Floats, beams: BeamFan) -> Floats:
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
    def __init__(self, scene: Scene, target: Target, source: Emitter) -> None:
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
