import csv
import json
from contextlib import chdir

import numpy as np
import pytest
from typer.testing import CliRunner

from halocline.errors import InputError
from halocline.files.ais_log import AisLog, time_on
from halocline.site.ais import AisDecoder
from halocline.wire import topics
from halocline.wire.site import AisHeard, SiteChart
from halocline_services.analysis.offline import Offline
from halocline_services.cli.commands import analyze, replay, simulate_harbour  # noqa: F401
from halocline_services.cli.demo import harbour_settings
from halocline_services.cli.options import app
from halocline_services.settings import Settings
from halocline_simulators.harbour import DEMO, Transponders, feeds, load_harbour
from halocline_simulators.harbour.recording import START_TIME
from tests.rig import Rig, wait_until

pytestmark = pytest.mark.xdist_group("harbour")
SECONDS = 41


def halocline(*arguments, cwd):
    with chdir(cwd):
        return CliRunner().invoke(app, arguments, catch_exceptions=False)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The demo with fewer EM snapshots, written to files and analysed."""
    folder = tmp_path_factory.mktemp("harbour")
    (folder / "scene.toml").write_text(
        (DEMO / "scene.toml").read_text().replace("interval_s = 2", "interval_s = 20")
    )
    made = halocline(
        "simulate", "harbour", "--scene=scene.toml", "--out=in", f"--duration={SECONDS}", cwd=folder
    )
    assert made.exit_code == 0, made.stderr
    options = "--config=in/halocline.toml", "--ais=in/ais.nmea", "--out=out", "--json"
    done = halocline("analyze", "in", *options, cwd=folder)
    assert (done.exit_code, done.stderr) == (0, "")
    (folder / "events").write_text(done.stdout)
    return folder


def test_files_give_the_ferry_the_dark_boat_and_the_silent_body(folder):
    newest = {event["id"]: event for event in map(json.loads, (folder / "events").read_text().splitlines())}
    tracks = [event for event in newest.values() if event["kind"] == "track"]
    body, boat, ferry = sorted(tracks, key=lambda one: (one["mmsi"] or 0, one["depth_m"] is None))
    assert (ferry["name"], ferry["mmsi"], ferry["dark"], boat["dark"]) == (
        "HAVTERNEN",
        257999001,
        False,
        True,
    )
    assert (body["depth_m"], [newest[one]["kind"] for one in body["contacts"]]) == (
        pytest.approx(25, abs=1),
        ["em_body"],
    )
    harbour = load_harbour()
    for track, vessel in zip((ferry, boat), harbour.vessels, strict=True):
        position_m = harbour.plane.to_metres(track["latitude_deg"], track["longitude_deg"])
        assert np.linalg.norm(position_m - vessel.position_at(track["offset_s"])) < 15
        assert {"west-ring", "east-line"} <= {newest[one]["sensor"] for one in track["contacts"]}
    rows = list(csv.DictReader((folder / "out" / "passages.csv").open()))
    assert ("west-ring", "257999001", "HAVTERNEN") in [
        (row["sensor"], row["mmsi"], row["ais_name"]) for row in rows
    ]


def test_the_frames_of_the_demo_give_the_same_tracks_as_its_files(folder):
    harbour, settings, start_time = (
        load_harbour(folder / "scene.toml"),
        Settings(**harbour_settings()),
        START_TIME.timestamp(),
    )
    said = []
    for sensor, frames in feeds(harbour, 0, start_time, duration_s=SECONDS, frame_samples=4096).items():
        chain = Offline(sensor, settings, ("ingest", "detect", "locate"))
        said += [(frame.time, chain.feed(frame).messages) for frame in frames]
    site, ais, charts = Offline("system", settings), Transponders(harbour, 0, start_time), {}
    for time, messages in sorted(said, key=lambda step: step[0]):
        heard = site.hear(time, [AisHeard(reports=ais.until(time)), *messages]).messages
        charts |= {round(one.time - start_time): one for one in heard if isinstance(one, SiteChart)}
    features = json.loads((folder / "out" / "tracks.geojson").read_text())["features"]
    assert len(features) == len(charts[max(charts)].tracks) == 3
    for feature in features:
        longitude, latitude = feature["geometry"]["coordinates"][-4]
        tracks = charts[int(feature["properties"]["times"][-4][17:19])].tracks
        (same,) = (one for one in tracks if one.track_number == feature["id"])
        assert (same.latitude_deg, same.longitude_deg) == pytest.approx((latitude, longitude), abs=5e-5)


def test_ais_without_positions_is_refused_and_a_feed_without_one_is_named(folder):
    (buoy,) = (str(path) for path in folder.glob("in/buoy*.wav"))
    with pytest.raises(InputError, match="needs the sensors' positions"):
        halocline("analyze", buoy, "--ais=in/ais.nmea", cwd=folder)
    renamed = halocline("analyze", buoy, "--sensor=other", "--config=in/halocline.toml", cwd=folder)
    assert "other is in no track" in renamed.stderr


def test_replay_publishes_the_ais_log_with_its_own_times(folder, tmp_path):
    (buoy,) = (str(path) for path in folder.glob("in/buoy*.wav"))
    logged = AisLog([folder / "in" / "ais.nmea"]).until(START_TIME.timestamp())
    with Rig(tmp_path, "mosquitto") as rig:
        rig.start_broker()
        heard, decoder = rig.subscribe(topics.ais(topics.ANY)), AisDecoder()
        halocline("replay", buoy, "--ais=in/ais.nmea", "--speed=60", "--broker", rig.broker_url, cwd=folder)
        lines = [line for one in wait_until(lambda: heard.messages) for line in one.payload.decode().split()]
    reports = [report for line in lines if (report := decoder.push(time_on(line), line))]
    assert [one for one in reports if one.latitude_deg] == [one for one in logged if one.latitude_deg] != []
