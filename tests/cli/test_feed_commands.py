"""`replay`, `record` and `publish`, as real processes."""

import json
import os
import subprocess
from types import SimpleNamespace

import msgpack
import numpy as np
import pytest

from halocline_services.cli.commands import publish
from tests.rig import HALOCLINE, wait_until

SCENE = """
noise = {{ clip = "{data}/ambient/SanctSound_CI02_03_wind_20191026T155434Z.wav" }}

[[targets]]
beam = 41
recording = {{ path = "{data}/ships/SanctSound_CI05_03_largeship_20190925T135956Z.wav", snr_db = -6 }}
"""


def halocline(*arguments, **options):
    done = subprocess.run([*HALOCLINE, *map(str, arguments)], capture_output=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def raised(events):
    return [
        (event["kind"], event["source"], event["time"], event["beam"])
        for event in events
        if event["event"] == "raised"
    ]


def test_a_real_ship_raises_the_same_alarm_replayed_analysed_and_recorded(
    embedded_rig, shared_data, tmp_path
):
    rig, sound = embedded_rig, tmp_path / "strait_20240501T120000Z.wav"
    (tmp_path / "ship.toml").write_text(SCENE.format(data=shared_data))
    halocline("simulate", "sonar", "--scene", tmp_path / "ship.toml", "--duration", 20, "--out", sound)
    rig.up("--no-simulators")
    alarms, recorder = rig.subscribe(), rig.halocline("record", "--out", tmp_path / "kept")
    wait_until(lambda: "recording from" in recorder.output())

    halocline("replay", sound, "--speed", 8, "--broker", rig.broker_url)
    alarms.wait_for(sensor="strait", event="cleared", reason="its feed ended")
    wait_until(lambda: sum(path.stat().st_size for path in tmp_path.rglob("*.feed")) > 160 * 512 * 64 * 4)
    assert recorder.stop() == 0
    assert "stored 160 frames" in recorder.output()

    ((kind, source, _, beam),) = live = raised(alarms.events(sensor="strait"))
    assert (kind, source, beam) == ("sonar_contact", "replay", pytest.approx(41, abs=0.5))
    for path in (sound, tmp_path / "kept"):
        assert raised(map(json.loads, halocline("analyze", path, "--json").splitlines())) == live


@pytest.mark.parametrize("piped", [True, False])
def test_pcm_arrives_whole_and_only_a_file_ends_on_purpose(embedded_rig, tmp_path, piped):
    embedded_rig.start_broker()
    feed = embedded_rig.subscribe("halocline/sonar/pier/raw")
    (tmp_path / "pair.csv").write_text("x_m,y_m\n0,0\n1.5,0\n")
    pcm = np.arange(6000, dtype="<i2").tobytes()
    (tmp_path / "sound.raw").write_bytes(pcm)
    with (tmp_path / "sound.raw").open("rb") as file:
        halocline(
            *("publish", "--sensor", "pier", "--sample-rate", 8000, "--channel-count", 2),
            *("--array", tmp_path / "pair.csv", "--broker", embedded_rig.broker_url),
            **({"input": pcm} if piped else {"stdin": file}),
        )
    wait_until(lambda: len(feed.messages) >= (3 if piped else 4))
    frames = [msgpack.unpackb(message.payload) for message in feed.messages]
    assert b"".join(frame["data"] for frame in frames[:3]) == pcm
    assert [frame["end"] for frame in frames] == [False] * 3 + [True] * (not piped)
    assert frames[0]["source"] == ("live" if piped else "replay")
    assert frames[0]["element_xyz_m"] == [[0, 0, 0], [1.5, 0, 0]]


def test_a_pipe_that_outruns_real_time_held_a_recording_and_ends_on_purpose(embedded_rig, monkeypatch):
    embedded_rig.start_broker()
    feed = embedded_rig.subscribe("halocline/sonar/stdin/raw")
    outlet, inlet = os.pipe()
    os.write(inlet, bytes(2 * 400 * 4))
    os.close(inlet)
    monkeypatch.setattr(publish, "time", SimpleNamespace(monotonic=lambda: 0.0, sleep=lambda seconds: None))
    with os.fdopen(outlet) as pipe:
        monkeypatch.setattr("sys.stdin", pipe)
        publish.publish(400, broker=embedded_rig.broker_url)
    wait_until(lambda: len(feed.messages) > 32)
    assert [msgpack.unpackb(message.payload)["end"] for message in feed.messages] == [False] * 32 + [True]
