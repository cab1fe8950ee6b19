"""Each guide's own commands, run with an installed wheel, must find what its scene holds."""

import csv
import json

import pytest
import xarray

from tests.analysis.test_deployment import stored
from tests.deploy.installation import ROOT, install, new_environment
from tests.manual.reader import follow
from tests.rig import wait_until

pytestmark = [pytest.mark.xdist_group("guides"), pytest.mark.timeout(600)]


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = new_environment(tmp_path_factory.mktemp("installed"))
    install(folder, ROOT)
    return folder / "bin"


def rows_of(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def values(row, *columns):
    return [float(row[column]) for column in columns]


def test_a_recorders_folder_gives_its_passages_a_report_and_levels(embedded_rig, programs):
    printed = "".join(text for _, text in follow("recorder", embedded_rig, programs))
    assert "5678: 0:30:00 of 1 hydrophone" in printed
    results = embedded_rig.folder / "results"
    ferry, boat = (200, 6, 150, 12.4), (700, 5, 60, 33.9)
    for row, truth in zip(rows_of(results / "passages.csv"), [ferry, boat, ferry, boat], strict=True):
        found = values(row, "peak_file_offset_s", "speed_m_s", "closest_range_m", "blade_rate_hz")
        assert found == pytest.approx(truth, rel=0.2)
    assert [values(day, "hours_recorded", "vessel_passages") for day in rows_of(results / "days.csv")] == [
        [0.5, 4]
    ]
    assert len((results / "5678.selections.txt").read_text().splitlines()) == 1 + 4
    assert "5678.240601062000.wav" in str(stored(results / "report.html"))
    with xarray.open_dataset(results / "5678.millidecade.nc") as levels:
        assert levels.sizes["time"] == 30


def test_a_harbour_names_the_ferry_and_escalates_the_dark_boat(embedded_rig, programs):
    rig = embedded_rig
    *_, (_, printed) = follow("harbour", rig, programs)
    wait_until(lambda: rig.get("/api/alarms") == [], what="the alarms to clear")
    events, shown = rig.history(), [json.loads(line) for line in printed.splitlines()]
    assert shown
    assert shown == events[: len(shown)]
    assert [event["cause"] for event in events if event["kind"] == "sensor_fault"] == []
    tracks = [event for event in events if event["kind"] == "track"]
    assert {event["dark"] for event in tracks if event["name"] == "HAVTERNEN"} == {False}
    breaches = [event for event in tracks if event["event"] == "escalated" and event["rules_broken"]]
    assert {(event["dark"], *event["zones"]) for event in breaches} == {(True, "Fuel pier")}
    assert any(event["depth_m"] == pytest.approx(25, abs=1) for event in tracks)


def test_an_em_line_gives_its_body_from_the_file_and_live(embedded_rig, programs):
    rig = embedded_rig
    printed = "".join(text for _, text in follow("em-line", rig, programs))
    assert "21 snapshots of 11 receivers: 1 alarm" in printed
    track = [values(row, "x_m", "depth_m") for row in rows_of(rig.folder / "results" / "line.tracks.csv")]
    assert track == [pytest.approx([x_m, 25], abs=0.5) for x_m in range(-30, 11, 2)]
    assert stored(rig.folder / "results" / "report.html")["/api/sensors/line/maps/bodies"]["bodies"]
    (alarm,) = wait_until(lambda: rig.get("/api/alarms/history?kind=em_body&state=past"))
    assert values(alarm, "x_m", "depth_m") == pytest.approx([10, 25], abs=0.5)
