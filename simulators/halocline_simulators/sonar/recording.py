"""A scene written to disk, with its ground truth beside it."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from halocline.errors import InputError
from halocline.files.outputs import Outputs
from halocline_simulators.sonar.noise import BLOCK
from halocline_simulators.sonar.scene import Scene
from halocline_simulators.sonar.simulator import Simulator

_WAV_BYTES = 2**32 - 2**16  # beyond this a WAV's header overflows, and RF64 takes over
_FLAC_CHANNELS = 8


def ground_truth(scene: Scene, seed: int, duration_s: float) -> dict[str, Any]:
    """The scene, and each target's place at every second that it sounds."""
    seconds = np.arange(math.ceil(duration_s))
    targets = []
    for target in scene.targets:
        time_s = seconds[target.present(seconds)]
        targets.append(
            {
                "name": target.name,
                "tonals_hz": [tonal.frequency_hz for tonal in target.tonals],
                "time_s": time_s.tolist(),
                "beam": None if scene.elements else scene.beam_of(target, time_s).round(3).tolist(),
                "bearing_deg": scene.bearing_of(target, time_s).round(3).tolist(),
            }
        )
        if scene.elements:
            targets[-1]["true_bearing_deg"] = scene.true_bearing_of(target, time_s).round(3).tolist()
            targets[-1]["elevation_deg"] = scene.elevation_of(target, time_s).round(3).tolist()
        if target.is_point:
            targets[-1]["offset_m"] = scene.offset_of(target, time_s).round(2).tolist()
    return {
        "version": 1,
        "seed": seed,
        "duration_s": duration_s,
        "scene": scene.model_dump(mode="json", exclude_none=True),
        "targets": targets,
    }


def write_recording(path: Path, scene: Scene, seed: int, duration_s: float) -> list[Path]:
    """Writes and lists WAV, FLAC or NPY, then NAME.truth.json, NAME.array.csv and NAME.heading.csv.

    Only elements have an array file, and only an array that turns has a heading log.
    """
    simulator = Simulator(scene, seed)
    total = max(1, round(duration_s * scene.sample_rate_hz))
    tables = {}
    if elements := scene.elements:
        tables[".array.csv"] = (
            "x_m,y_m,z_m" if elements.xyz_m else "x_m,y_m",
            np.array(elements.xyz_m or elements.xy_m),
        )
    if scene.turns:
        time_s = np.arange(math.ceil(duration_s) + 1)
        tables[".heading.csv"] = "time_s,heading_deg", np.column_stack([time_s, scene.heading_at(time_s)])
    suffix = path.suffix.lower()
    if suffix not in (".wav", ".npy") and (suffix != ".flac" or scene.channels > _FLAC_CHANNELS):
        raise InputError(f"{path} must be .wav or .npy, or .flac for at most {_FLAC_CHANNELS} channels")
    written = [path, *(path.with_suffix(ending) for ending in (".truth.json", *tables))]
    with Outputs("simulate") as outputs:
        sound_file, truth_file, *table_files = map(outputs.stage, written)
        try:
            write_samples(sound_file, simulator, total)
        except soundfile.LibsndfileError as error:
            raise InputError(f"cannot write {path}: {error}") from error
        truth_file.write_text(json.dumps(ground_truth(scene, seed, duration_s)), encoding="utf-8")
        for file, (header, rows) in zip(table_files, tables.values(), strict=True):
            np.savetxt(file, rows, "%.9g", ",", header=header, comments="")
    return written


def write_samples(path: Path, simulator: Simulator, total: int) -> None:
    channels, suffix = simulator.scene.channels, path.suffix.lower()
    blocks = (simulator.read(min(BLOCK, total - first)) for first in range(0, total, BLOCK))
    if suffix == ".npy":
        with path.open("wb") as file:
            header = {"descr": "<f4", "fortran_order": False, "shape": (total, channels)}
            np.lib.format.write_array_header_1_0(file, header)
            file.writelines(block.tobytes() for block in blocks)
        return
    container = "FLAC" if suffix == ".flac" else "WAV" if 4 * total * channels < _WAV_BYTES else "RF64"
    subtype = "PCM_24" if suffix == ".flac" else "FLOAT"
    rate_hz = round(simulator.scene.sample_rate_hz)
    with soundfile.SoundFile(path, "w", rate_hz, channels, subtype, format=container) as sound:
        for block in blocks:
            sound.write(block)
