"""A scene written to disk, with its ground truth beside it."""

import json
from pathlib import Path
from typing import Any

from halocline.errors import InputError
from halocline.files.em_table import write_table
from halocline.files.outputs import Outputs
from halocline_simulators.em.scene import EmScene
from halocline_simulators.em.simulator import receiver_gains, snapshot_times_s, snapshots


def ground_truth(scene: EmScene, seed: int, duration_s: float) -> dict[str, Any]:
    """The scene, the receivers' gains, and the sea and each body's centre at every snapshot."""
    times_s = list(snapshot_times_s(scene, duration_s))
    tracks = zip(*(scene.bodies_at(time_s) for time_s in times_s), strict=True)
    return {
        "version": 1,
        "seed": seed,
        "scene": scene.model_dump(mode="json"),
        "receiver_gains": receiver_gains(scene, seed).tolist(),
        "time_s": times_s,
        "sea_resistivity_ohm_m": [scene.sea_resistivity_at(time_s) for time_s in times_s],
        "bodies": [
            {"name": body.name}
            | {key: [getattr(at, key) for at in track] for key in ("x_m", "depth_m", "y_m")}
            for body, track in zip(scene.bodies, tracks, strict=True)
        ],
    }


def write_recording(path: Path, scene: EmScene, seed: int, duration_s: float) -> list[Path]:
    """Writes an EM table, then NAME.truth.json. Returns their paths."""
    if path.suffix.lower() != ".csv":
        raise InputError(f"{path} must be a .csv file")
    truth = path.with_suffix(".truth.json")
    with Outputs("simulate") as outputs:
        table_file, truth_file = outputs.stage(path), outputs.stage(truth)
        write_table(table_file, snapshots(scene, seed, duration_s))
        truth_file.write_text(json.dumps(ground_truth(scene, seed, duration_s)), encoding="utf-8")
    return [path, truth]
