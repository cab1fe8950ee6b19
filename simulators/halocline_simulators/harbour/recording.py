"""A harbour written to a folder, as a survey would leave it, with its ground truth."""

import json
import math
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from halocline.files.em_table import write_table
from halocline.files.outputs import Outputs
from halocline.site.ais import ais_sentences
from halocline_simulators import em
from halocline_simulators.harbour.scene import Harbour
from halocline_simulators.harbour.simulator import Transponders, sensor_seed
from halocline_simulators.sonar.recording import write_samples
from halocline_simulators.sonar.simulator import Simulator

START_TIME = datetime(2025, 6, 1, 12, tzinfo=UTC)
CHART_FILES = ("zones", "coastline")


def write_harbour(folder: Path, harbour: Harbour, seed: int, duration_s: float, beside: Path) -> list[Path]:
    """A WAV or CSV for each sensor, `ais.nmea`, `halocline.toml` and `truth.json`.

    A `zones.geojson` and a `coastline.geojson` are taken along from the folder `beside`.
    """
    start_time, written = START_TIME.timestamp(), []
    with Outputs("simulate") as outputs:

        def stage(name: str) -> Path:
            written.append(folder / name)
            return outputs.stage(written[-1])

        charts = [name for name in CHART_FILES if (beside / f"{name}.geojson").exists()]
        for name in charts:
            if not (folder.exists() and folder.samefile(beside)):
                stage(f"{name}.geojson").write_bytes((beside / f"{name}.geojson").read_bytes())
        stage("halocline.toml").write_text(_settings(harbour, charts), encoding="utf-8")
        for sensor in harbour.sonars:
            scene = harbour.heard_by(sensor)
            simulator = Simulator(scene, sensor_seed(harbour, sensor, seed), target_seed=seed)
            samples = max(1, round(duration_s * scene.sample_rate_hz))
            write_samples(stage(f"{sensor}_{START_TIME:%Y%m%dT%H%M%SZ}.wav"), simulator, samples)
        for sensor, line in harbour.lines.items():
            snapshots = em.snapshots(line.scene, sensor_seed(harbour, sensor, seed), duration_s)
            write_table(stage(f"{sensor}.csv"), ((start_time + time_s, one) for time_s, one in snapshots))
        reports = Transponders(harbour, seed, start_time).until(start_time + duration_s)
        lines = [f"{sentence}\n" for report in reports for sentence in ais_sentences(report)]
        stage("ais.nmea").write_text("".join(lines), encoding="ascii")
        stage("truth.json").write_text(json.dumps(_ground_truth(harbour, seed, duration_s)), encoding="utf-8")
    return written


def _settings(harbour: Harbour, charts: list[str]) -> str:
    lines = [f'{name} = "{name}.geojson"' for name in charts]
    for sensor in (*harbour.sonars, *harbour.lines):
        keys: dict[str, object] = {**harbour.place_of(sensor), "kind": "em"}
        if sensor in harbour.sonars and (elements := harbour.sonars[sensor].elements):
            keys |= {"kind": "sonar", "channels": "hydrophones"}
            if elements.surveyed and len(elements.nominal_m) > 1:
                keys |= {"array": elements.nominal_m.tolist(), "sound_speed_m_s": elements.sound_speed_m_s}
        lines += ["", f"[sensors.{sensor}]", *(f"{key} = {json.dumps(value)}" for key, value in keys.items())]
    return "\n".join(lines) + "\n"


def _ground_truth(harbour: Harbour, seed: int, duration_s: float) -> dict[str, object]:
    seconds, vessels = np.arange(math.ceil(duration_s)), []
    for vessel in harbour.vessels:
        time_s = seconds[vessel.present(seconds)]
        latitudes, longitudes = harbour.plane.to_degrees(vessel.position_at(time_s)).round(7).T.tolist()
        places = {"time_s": time_s.tolist(), "latitude_deg": latitudes, "longitude_deg": longitudes}
        vessels.append({"name": vessel.name, "mmsi": vessel.mmsi, **places})
    return {"version": 1, "seed": seed, "start_time": START_TIME.timestamp(), "vessels": vessels}
