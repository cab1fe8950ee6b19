import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from halocline_services.pipeline.deadline import within
from tests.rig import HALOCLINE, wait_until
from tests.system.feeds import playing, small_scene, vessel


def installed(folder, *names):
    """The variables that give a process these plug-ins. One not in plug_ins.py fails to import."""
    metadata = folder / "packages" / "others-1.0.dist-info"
    metadata.mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("plug_ins.py"), metadata.parent)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: others\nVersion: 1.0\n")
    entries = "".join(f"{name} = plug_ins:{name}\n" for name in names)
    (metadata / "entry_points.txt").write_text(f"[halocline.stages]\n{entries}")
    return {"PYTHONPATH": str(metadata.parent)}


def analyze(env, *arguments, command=HALOCLINE):
    done = subprocess.run(
        [*command, "analyze", *map(str, arguments)], env=os.environ | env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def events_of(output):
    return [json.loads(line) for line in output.splitlines()]


def tone_file(path, seconds=20):
    time = np.arange(seconds * 2000) / 2000
    sound = np.random.default_rng(0).standard_normal(len(time)) + np.sin(2 * np.pi * 333 * time) * (time > 5)
    soundfile.write(path, sound / 10, 2000)
    return path


def test_bad_plug_ins_are_named_in_faults_and_stop_nothing_else(embedded_rig, tmp_path):
    bad = {"raises", "hangs", "crashes", "missing", "greedy", "clumsy", "undecided"}
    rig = embedded_rig
    rig.up("--no-simulators", env=installed(tmp_path, *bad, "impostor"))
    alarms = rig.subscribe()
    with playing(rig, small_scene(vessel(9)), speed=2):
        alarms.wait_for(kind="sonar_contact")
        causes = {name: alarms.wait_for(fault=name)["cause"] for name in [*bad, "impostor"]}
        wait_until(rig.healthy)
        splash = alarms.wait_for(kind="splash")
        assert rig.http.post(f"/api/alarms/{splash['id']}/acknowledge").json()["height_m"] is None
    assert "`is_worse_than` failed: ZeroDivisionError" in causes["clumsy"]
    assert "`enabled` failed" in causes["undecided"]
    assert "'data_dir' is taken" in causes["greedy"]
    assert "'detect' is taken" in causes["impostor"]
    assert "no attribute 'missing'" in causes["missing"]
    wait_until(lambda: "a bug in the plug-in" in alarms.events(fault="raises")[-1]["cause"])


def test_analyze_names_bad_plug_ins_and_still_finds_the_target(tmp_path):
    impatient = (
        "from halocline_services.analysis import offline; offline.PLUG_IN_WITHIN_S = 0.5\n"
        "from halocline_services.cli.app import main; main()"
    )
    env = installed(tmp_path, "raises", "hangs", "missing", "clumsy")
    output = analyze(
        env, "--json", tone_file(tmp_path / "pier.wav"), command=[sys.executable, "-c", impatient]
    )
    raised = [event for event in events_of(output) if event["event"] == "raised"]
    assert sorted(event.get("fault", event["kind"]) for event in raised) == [
        "clumsy",
        "hangs",
        "missing",
        "raises",
        "sonar_contact",
        "splash",
    ]


def test_code_that_hangs_or_exits_becomes_an_error():
    with pytest.raises(TimeoutError):
        within(0.01, lambda: __import__("time").sleep(5))
    with pytest.raises(RuntimeError, match="SystemExit"):
        within(5, sys.exit)


def test_a_site_stage_hears_the_sensors_of_every_shard(embedded_rig, tmp_path):
    rig, config = embedded_rig, tmp_path / "site.toml"
    config.write_text("chorus_of = 2\n[sensors.bow]\n[sensors.stern]\n")
    env = installed(tmp_path, "chorus") | {"HALOCLINE_CONFIG": str(config), "HALOCLINE_WORKERS": "1"}
    rig.start_broker()
    rig.run("alarms", "gateway", env=env)
    for shard in "0/2", "1/2":
        rig.run("ingest", "detect", "--shard", shard, env=env)
    alarms = rig.subscribe()
    with playing(rig, small_scene(vessel(9)), "bow", 2), playing(rig, small_scene(vessel(20)), "stern", 2):
        event = alarms.wait_for(kind="chorus")
        assert rig.get("/api/site/roll")["sensors"] == ["bow", "stern"]
    assert (event["sensor"], event["sensors"]) == ("system", ["bow", "stern"])
    assert rig.get("/api/site/chorus") == {"needed": 2}
    assert "ChorusEvent" in rig.get("/openapi.json")["components"]["schemas"]
    assert rig.get("/asyncapi.json")["channels"]["RollCall"]["address"] == "halocline/state/system/roll"
    assert "chorus" in [service["name"] for service in rig.get("/api/health")["services"]]


def test_a_stage_that_the_settings_leave_off_is_not_missed(embedded_rig, tmp_path):
    embedded_rig.up("--no-simulators", env=installed(tmp_path, "chorus"))
    assert "chorus" not in [service["name"] for service in embedded_rig.get("/api/health")["services"]]
    assert embedded_rig.http.get("/api/site/roll").json() == {"detail": "the settings leave chorus off"}
