"""Scenes from other solvers (SimPEG, empymod and emg3d), stored as tables by `solve.py`."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.locator_scenes import as_read, random_gains
from halocline.em import Snapshot

TIDE_MINUTES = 120  # for its 1.5 m


@dataclass(frozen=True)
class ReferenceScene:
    truth: dict
    receivers_m: np.ndarray
    frequency_hz: np.ndarray
    log_impedance: np.ndarray
    """(tides, receivers, frequencies), without noise."""

    def snapshot(self, tide=0.0):
        """`tide` runs from 0 to 1, between the two levels that some scenes were solved at."""
        values = (1 - tide) * self.log_impedance[0] + tide * self.log_impedance[-1]
        x_m, y_m, depth_m = self.receivers_m.T
        resistivity, phase_deg = np.exp(2 * values.real), 45 + np.degrees(values.imag)
        return Snapshot(x_m, self.frequency_hz, resistivity, phase_deg, depth_m, y_m if y_m.any() else None)

    def feed(self, noise, count, random):
        """One snapshot a minute through a rising tide, or one a second, with new gain errors and noise."""
        gains, tidal = random_gains(len(self.receivers_m), random), len(self.log_impedance) > 1
        for index in range(count):
            yield (
                60.0 * index if tidal else float(index),
                as_read(self.snapshot(index / TIDE_MINUTES), gains, noise, random),
            )

    def error_m(self, found):
        (body,) = self.truth["bodies"]
        across_m = 0 if found.y_m is None else found.y_m - body["y_m"]
        return float(np.linalg.norm([found.x_m - body["x_m"], found.depth_m - body["depth_m"], across_m]))


@cache
def table(name, folder=Path(__file__).parent):
    with np.load(Path(folder) / f"{name}.npz") as stored:
        truths = json.loads(stored["scenes"].tobytes())["scenes"]
        return [
            ReferenceScene(
                truth,
                np.array(truth["receivers"]),
                np.array(truth["frequency_hz"]),
                stored[str(i)].astype(complex),
            )
            for i, truth in enumerate(truths)
        ]
