"""What makes a real feed harder than Gaussian noise."""

from collections.abc import Callable

import numpy as np

from halocline.arrays import Floats
from halocline_simulators.sonar.noise import BLOCK, AmbientNoise, ShapedNoise, band_weights
from halocline_simulators.sonar.scene import ChannelFault, CommonLines, GainStep, Rain, Scene, Shrimp, Trouble
from halocline_simulators.sonar.sources import sine

Effect = Callable[[Floats, Floats], Floats]
"""From a block of the troubled channels and its sample times, that block with the trouble in it."""

_SNAP = (1.0, -0.6, 0.2)  # a snap lasts under a millisecond
_SNAP_SPREAD_DB = 6.0


class Disturbance:
    def __init__(self, trouble: Trouble, scene: Scene, background: AmbientNoise, rng: np.random.Generator):
        self._trouble, self._scene, self._background, self._rng = trouble, scene, background, rng
        self._columns = slice(None) if trouble.channels is None else trouble.channels
        self._count = scene.channels if trouble.channels is None else len(trouble.channels)
        self._effect = self._effect_of(trouble)

    def apply(self, samples: Floats, first: int) -> None:
        time_s = (first + np.arange(BLOCK)) / self._scene.sample_rate_hz
        present = np.flatnonzero(self._trouble.present(time_s))
        if len(present):
            rows = slice(present[0], present[-1] + 1)
            samples[rows, self._columns] = self._effect(samples[:, self._columns], time_s)[rows]

    def _effect_of(self, trouble: Trouble) -> Effect:
        rms = self._scene.noise.rms
        match trouble:
            case GainStep():
                return lambda block, _: block * 10 ** (trouble.gain_db / 20)
            case Rain():
                return self._rain(trouble)
            case CommonLines():
                return self._common_lines(trouble)
            case Shrimp():
                return lambda block, _: block + self._snaps(trouble)
            case ChannelFault(kind="nan"):
                until_s = trouble.start_s + 1 / self._scene.sample_rate_hz
                return lambda block, time_s: np.where(time_s[:, None] < until_s, np.nan, block)
            case ChannelFault(kind="clipping"):
                return lambda block, _: np.clip(block, -rms / 2, rms / 2)
            case ChannelFault(kind="reversed"):
                return lambda block, _: -block
            case ChannelFault():
                return lambda block, _: np.full_like(block, rms if trouble.kind == "stuck" else 0)

    def _rain(self, rain: Rain) -> Effect:
        noise = ShapedNoise(self._count, self._rng)
        weights = band_weights(rain.band_hz, self._scene.sample_rate_hz)
        power = 10 ** (rain.snr_db / 10) * self._background.power_in(rain.band_hz)
        amplitude = np.sqrt(power * weights / weights.mean())

        def effect(block: Floats, time_s: Floats) -> Floats:
            rise = np.clip((time_s - rain.start_s) / rain.rise_s, 0, 1).astype(np.float32)
            return block + noise.block(amplitude) * rise[:, None]

        return effect

    def _common_lines(self, lines: CommonLines) -> Effect:
        frequency_hz = np.array(lines.frequencies_hz)
        amplitude = np.sqrt(2 * 10 ** (lines.snr_db / 10) * self._background.power_in_1_hz(frequency_hz))
        phase = self._rng.random(len(frequency_hz))

        def effect(block: Floats, time_s: Floats) -> Floats:
            hum: Floats = sine(time_s[:, None] * frequency_hz + phase) @ amplitude.astype(np.float32)
            return block + hum[:, None]

        return effect

    def _snaps(self, shrimp: Shrimp) -> Floats:
        snaps = np.zeros((BLOCK, 1 if shrimp.together else self._count), np.float32)
        count = self._rng.poisson(shrimp.snaps_per_s * snaps.size / self._scene.sample_rate_hz)
        rows = self._rng.integers(BLOCK - len(_SNAP) + 1, size=count)
        columns = self._rng.integers(snaps.shape[1], size=count)
        peaks = self._scene.noise.rms * 10 ** (self._rng.normal(shrimp.peak_db, _SNAP_SPREAD_DB, count) / 20)
        for lag, share in enumerate(_SNAP):
            np.add.at(snaps, (rows + lag, columns), share * peaks)
        return snaps
