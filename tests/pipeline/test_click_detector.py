"""The example plug-in, installed with pip beside Halocline's wheel."""

import csv
import re
import subprocess

import numpy as np
import pytest
import soundfile

from tests.deploy.installation import ROOT, install, new_environment
from tests.rig import wait_until

RATE_HZ = 192_000
EXAMPLE = ROOT / "examples" / "click-detector"


@pytest.fixture(scope="module")
def halocline(tmp_path_factory):
    folder = new_environment(tmp_path_factory.mktemp("installed"))
    install(folder, ROOT, EXAMPLE)
    return folder / "bin" / "halocline"


def recording(path, click_times_s, peak_hz=70_000, seconds=14):
    sound = 0.01 * np.random.default_rng(1).standard_normal(seconds * RATE_HZ)
    time = np.arange(-40, 40) / RATE_HZ
    for start in (np.asarray(click_times_s) * RATE_HZ).astype(int):
        sound[start : start + 80] += 0.2 * np.exp(-((time / 5e-5) ** 2)) * np.cos(2 * np.pi * peak_hz * time)
    soundfile.write(path, sound, RATE_HZ)
    return path


def test_analyze_finds_a_train_far_above_the_detectors_band_and_not_random_clicks(halocline, tmp_path):
    porpoise = recording(tmp_path / "porpoise.wav", np.arange(2, 5, 0.05))
    shrimp = recording(tmp_path / "shrimp.wav", np.random.default_rng(2).uniform(0, 13.9, 300))
    command = [halocline, "analyze", porpoise, shrimp, "--out", tmp_path / "out"]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert re.search(r"click train +20.0 clicks a second at 70.0 kHz", said)
    with (tmp_path / "out" / "alarms.csv").open() as table:
        (row,) = [row for row in csv.DictReader(table) if row["kind"] == "click_train"]
    assert (row["sensor"], row["event"], float(row["interval_s"])) == ("porpoise", "cleared", 0.05)
    assert "\t35000.0\t96000.0\t" in (tmp_path / "out" / "porpoise.selections.txt").read_text()


def test_a_train_is_a_live_alarm_with_a_history(halocline, embedded_rig, tmp_path):
    rig = embedded_rig
    ports = ["--http-port", rig.http_port, "--mqtt-port", rig.mqtt_port, "--data-dir", rig.data_dir]
    rig.start("up", [halocline, "up", "--no-simulators", *ports], {"HALOCLINE_CLICK_SNR_DB": "16"})
    wait_until(lambda: not any(service["problem"] for service in rig.get("/api/health")["services"]))
    alarms = rig.subscribe()
    porpoise = recording(tmp_path / "porpoise.wav", np.arange(1, 4, 0.1), 40_000, seconds=5)
    rig.start("replay", [halocline, "replay", porpoise, "--broker", rig.broker_url])
    event = alarms.wait_for(kind="click_train", event="raised")
    assert (event["interval_s"], event["peak_hz"]) == (0.1, 40_000)
    assert [alarm["id"] for alarm in rig.get("/api/alarms/history?kind=click_train")] == [event["id"]]


def test_the_manual_builds_exactly_the_example():
    page = (ROOT / "docs" / "plug-ins.md").read_text(encoding="utf-8")
    steps = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert "".join(steps).split() == (EXAMPLE / "halocline_clicks.py").read_text(encoding="utf-8").split()
