"""A duty-cycled recorder's folder, with passages whose times are known."""

from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import soundfile

START = datetime.fromisoformat("2024-05-01T00:00:00Z").timestamp()
NOISE_RMS = 0.01


class Boat(NamedTuple):
    """Two lines, from `start_s` after START until `end_s`, loudest halfway."""

    start_s: float
    end_s: float
    hz: float
    amplitude: float = 0.02
    blade_rate_hz: float = 0.0
    """Above 0, it also cavitates in this rhythm."""


def file_name(start_s):
    return f"7001.{datetime.fromtimestamp(START + start_s, UTC):%y%m%d%H%M%S}.wav"


def write_deployment(folder, starts_s, length_s, boats=(), rate_hz=1000, seed=0, wind_db=0.0):
    """The sea's level swings by ±`wind_db` over five days."""
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(seed)
    for start_s in starts_s:
        time_s = start_s + np.arange(round(length_s * rate_hz)) / rate_hz
        sound = random.normal(0, NOISE_RMS * 10 ** (wind_db * np.sin(start_s / 70_000) / 20), len(time_s))
        for boat in boats:
            if boat.start_s < time_s[-1] and boat.end_s > time_s[0]:
                along = 2 * (time_s - boat.start_s) / (boat.end_s - boat.start_s) - 1
                lines = np.sin(2 * np.pi * boat.hz * time_s) + np.sin(3 * np.pi * boat.hz * time_s)
                if boat.blade_rate_hz:
                    rhythm = 1 + 0.6 * np.sin(2 * np.pi * boat.blade_rate_hz * time_s)
                    lines += 3 * random.standard_normal(len(time_s)) * rhythm * (1 - along**2)
                sound += boat.amplitude * lines * (abs(along) < 1) / np.hypot(1, 2 * along)
        soundfile.write(folder / file_name(start_s), sound, rate_hz)
    return folder
