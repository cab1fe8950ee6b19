"""What each release stored opens whole. store.py made the archives; 0.1.0 is commit 0485944."""

import hashlib
import json
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import pytest

from halocline.maps import NeuroScale, SelfOrganizingMap
from tests.rig import HALOCLINE, wait_until
from tests.upgrade import feeds
from tests.upgrade.store import POINTS

GOES_ON_S = 55  # past the time in which an alarm must be found again


@pytest.fixture(params=["0.1.0"])
def expected(request, tmp_path):
    with tarfile.open(Path(__file__).with_name(f"{request.param}.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return json.loads((tmp_path / "expected.json").read_text())


def halocline(*arguments):
    return subprocess.run([*HALOCLINE, *arguments], capture_output=True, text=True, check=True).stdout


def test_history_evidence_filters_maps_and_active_alarms_carry_over(expected, embedded_rig):
    rig = embedded_rig
    rig.up("--no-simulators", env={"HALOCLINE_RETENTION_DAYS": "100000"})
    assert rig.history()[: len(expected["events"])] == expected["events"]
    for alarm_id, digest in expected["clips"].items():
        assert (
            hashlib.sha256(rig.http.get(f"/api/alarms/{alarm_id}/evidence.wav").content).hexdigest() == digest
        )
    assert rig.get("/api/sensors/line/maps/som")["units"] == expected["/api/sensors/line/maps/som"]["units"]

    client = rig.subscribe().client
    for second in range(feeds.HEARD_S, feeds.HEARD_S + GOES_ON_S):
        feeds.send(client, second)
        if second % 5 == 4:
            for sensor in feeds.SENSORS:
                picture = f"/api/sensors/{sensor}/maps/{'bodies' if sensor == 'line' else 'contacts'}"
                wait_until(lambda: rig.get(picture)["time"] >= feeds.START + second - 1)  # noqa: B023
    kept, was = rig.get("/api/sensors/beams/filter"), expected["/api/sensors/beams/filter"]
    assert (kept["version"], kept["taps"]) == (was["version"], was["taps"])
    active, before = (
        {alarm["id"]: (alarm["acknowledged"], alarm["notes"]) for alarm in alarms if "fault" not in alarm}
        for alarms in (rig.get("/api/alarms"), expected["/api/alarms"])
    )
    assert active == before
    assert [notice for service in rig.get("/api/health")["services"] for notice in service["notices"]] == []


def test_a_recorded_feed_is_analysed_with_its_stored_filter(expected, tmp_path):
    options = ["--filter", tmp_path / "filter.json", "--report", tmp_path / "report.html"]
    events = [
        json.loads(line)
        for line in halocline("analyze", tmp_path / "recordings", "--json", *options).splitlines()
    ]
    assert [round(event["tonals_hz"][0]) for event in events if event["event"] == "raised"] == [187]
    assert events[-1]["offset_s"] == pytest.approx(feeds.HEARD_S, abs=1)


@pytest.mark.parametrize("model", [SelfOrganizingMap, NeuroScale])
def test_a_saved_map_places_points_as_it_did_and_goes_on_learning(expected, tmp_path, model):
    loaded = model.load(tmp_path / f"{model.__name__}.map")
    np.testing.assert_allclose(loaded.transform(POINTS[:5]), expected[model.__name__], rtol=1e-5)
    assert np.isfinite(loaded.partial_fit(POINTS).transform(POINTS)).all()


@pytest.mark.parametrize(("kind", "out"), [("sonar", "scene.wav"), ("em", "scene.csv")])
def test_a_scene_still_plays(expected, tmp_path, kind, out):
    halocline(
        "simulate", kind, "--scene", tmp_path / f"{kind}.toml", "--duration", "2", "--out", tmp_path / out
    )
    assert (tmp_path / out).stat().st_size > 10_000
