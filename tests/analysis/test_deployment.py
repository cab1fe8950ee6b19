"""A recorder's folder through `halocline analyze`: its tables, its account of the inputs, and resuming."""

import base64
import gzip
import io
import itertools
import re
from datetime import datetime

import numpy as np
import pytest
import soundfile

from halocline.errors import InputError
from halocline.packing import unpack
from halocline_services.analysis import bookmark
from halocline_services.analysis.one_feed import Analysis
from halocline_services.analysis.report import contents
from tests.analysis.deployments import NOISE_RMS, START, Boat, write_deployment
from tests.cli.test_analyze import analyze, rows

DAY_S = 86_400
SLACK_S = 10
STARTS_S = (3600, DAY_S - 30, DAY_S + 7200, 3 * DAY_S + 3600)
BOATS = (Boat(3615, 3645, 110), Boat(3 * DAY_S + 3610, 3 * DAY_S + 3630, 170, amplitude=0.04))


def stored(report):
    packed = re.search(r'id="stored"[^>]*>([^<]*)', report.read_text())[1]
    return {
        path: update["data"] for path, update in unpack(gzip.decompress(base64.b64decode(packed))).items()
    }


def analyze_into(folder, card):
    return analyze(card, "--out", folder, "--report", folder / "report.html", "--full-scale-db", 170)


def seconds(time):
    return datetime.fromisoformat(time).timestamp() - START


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    return write_deployment(tmp_path_factory.mktemp("card"), STARTS_S, 60, BOATS)


@pytest.fixture(scope="module")
def results(card, tmp_path_factory):
    analyze_into(folder := tmp_path_factory.mktemp("results"), card)
    return folder


def test_each_passage_has_a_row_and_a_selection_that_starts_at_its_sound(results):
    passages, selections = rows(results / "passages.csv"), rows(results / "7001.selections.txt", "\t")
    assert [row["file"] for row in passages] == ["7001.240501010000.wav", "7001.240504010000.wav"]
    assert [row["id"] for row in passages] == [row["id"] for row in rows(results / "alarms.csv")]
    for row, selection, boat, files_before in zip(passages, selections, BOATS, (0, 3), strict=True):
        assert seconds(row["first_heard_time"]) == pytest.approx(boat.start_s, abs=SLACK_S)
        assert float(row["heard_s"]) == pytest.approx(boat.end_s - boat.start_s, abs=2 * SLACK_S)
        into_file_s = seconds(row["first_heard_time"]) % 3600
        assert float(selection["File Offset (s)"]) == pytest.approx(into_file_s, abs=0.01)
        assert float(selection["Begin Time (s)"]) == pytest.approx(60 * files_before + into_file_s, abs=0.01)


def test_days_count_only_what_was_recorded(results):
    days = rows(results / "days.csv")
    assert [(day["date"], round(3600 * float(day["hours_recorded"])), day["passages"]) for day in days] == [
        ("2024-05-01", 90, "1"),
        ("2024-05-02", 90, "0"),
        ("2024-05-04", 60, "1"),
    ]
    assert [3600 * float(day["hours_with_vessel"]) for day in days] == pytest.approx(
        [30, 0, 20], abs=2 * SLACK_S
    )


def test_the_report_has_the_true_level_and_the_sound_of_each_passage(results):
    page = stored(results / "report.html")
    deployment = page["/api/sensors/7001/deployment"]
    summary, true_db = deployment["long_term"], 170 + 10 * np.log10(NOISE_RMS**2 / 500)
    assert np.median(summary["percentiles_db"][2]) == pytest.approx(true_db, abs=0.5)
    assert np.median(summary["levels_db"]) == pytest.approx(true_db, abs=0.3)
    recorded = {(START + start_s + end_s) // summary["column_s"] for start_s in STARTS_S for end_s in (0, 59)}
    assert set(summary["starts"] / summary["column_s"]) == recorded
    assert deployment["hours"]["recorded_s"].round().tolist() == [60, 30, 30, 60, 60]
    for alarm, boat in zip(page["/api/alarms"], BOATS, strict=True):
        sound, rate_hz = soundfile.read(io.BytesIO(page[f"/api/alarms/{alarm['id']}/sound"]))
        loudest_hz = abs(np.fft.rfft(sound)).argmax() * rate_hz / len(sound)
        assert round(loudest_hz) in (boat.hz, 1.5 * boat.hz)


def test_a_report_without_room_keeps_the_loudest_and_counts_the_rest(card, tmp_path, monkeypatch):
    monkeypatch.setattr(contents, "ROOM_BYTES", 20_000)
    analyze_into(tmp_path, card)
    page = stored(tmp_path / "report.html")
    assert [alarm["file"] for alarm in page["/api/alarms"]] == ["7001.240504010000.wav"]
    assert page["/api/sensors"][0]["alarm_counts"] == {"sonar_contact": 2}
    assert len(page["/api/sensors/7001/deployment"]["passages"]) == 2


def interrupt(monkeypatch, at_s, folder, card, *, only_at_gaps):
    def step(analysis, frame):
        if frame.time >= START + at_s:
            raise KeyboardInterrupt
        return real_step(analysis, frame)

    def is_due(self, at_gap):
        return at_gap if only_at_gaps else next(frames) % 5 == 0

    real_step, frames = Analysis.step, itertools.count()
    with monkeypatch.context() as patch:
        patch.setattr(Analysis, "step", step)
        patch.setattr(bookmark.Bookmark, "is_due", is_due)
        with pytest.raises(AssertionError, match="130"):
            analyze_into(folder, card)


def test_an_interrupted_run_resumes_to_the_same_results(card, results, tmp_path, monkeypatch):
    interrupt(monkeypatch, DAY_S + 7220, tmp_path, card, only_at_gaps=True)
    assert not (tmp_path / "alarms.csv").exists()
    assert "resumed an interrupted run at 2024-05-02T02:00:00" in analyze_into(tmp_path, card).stderr
    for name in ("alarms.csv", "passages.csv", "days.csv", "inputs.csv", "7001.selections.txt"):
        assert (tmp_path / name).read_text() == (results / name).read_text()
    resumed, whole = (stored(folder / "report.html") for folder in (tmp_path, results))
    for part in ("long_term", "hours"):
        np.testing.assert_equal(*(page["/api/sensors/7001/deployment"][part] for page in (resumed, whole)))
    assert resumed.keys() == whole.keys()
    assert not list(tmp_path.rglob("*.bookmark"))


def test_a_passage_in_which_a_run_was_interrupted_stays_one(card, results, tmp_path, monkeypatch):
    interrupt(monkeypatch, 3633, tmp_path, card, only_at_gaps=False)
    assert "resumed an interrupted run at 2024-05-01T01:00:30" in analyze_into(tmp_path, card).stderr
    resumed, whole = (rows(folder / "passages.csv") for folder in (tmp_path, results))
    assert [(row["id"], row["first_heard_time"]) for row in resumed] == [
        (row["id"], row["first_heard_time"]) for row in whole
    ]


def test_a_run_starts_over_if_a_file_or_an_option_has_changed(tmp_path, monkeypatch):
    card = write_deployment(tmp_path / "card", (0, 600), 10)
    interrupt(monkeypatch, 600.2, tmp_path / "out", card, only_at_gaps=True)
    assert "resumed" not in analyze(card, "--out", tmp_path / "out").stderr
    interrupt(monkeypatch, 600.2, tmp_path / "out", card, only_at_gaps=True)
    write_deployment(card, (0,), 11)
    assert "resumed" not in analyze_into(tmp_path / "out", card).stderr


def test_no_alarms_is_said_only_if_everything_was_judged(tmp_path):
    card = write_deployment(tmp_path / "card", (0, 600), 20)
    assert analyze(card).stdout.endswith(": no alarms\n")
    write_deployment(card, (DAY_S,), 3)
    (card / "7001.240503000000.sud").write_text("packed")
    (card / "7001.240501000000.log.xml").write_text("<ST/>")
    result = analyze(card, "--out", card)
    assert ("no alarms" in result.stdout, "PARTLY NOT JUDGED" in result.stdout) == (False, True)
    assert "not judged: 3 s of sound in" in result.stderr
    accounts = {row["path"].partition("7001.24")[2]: row["status"] for row in rows(card / "inputs.csv")}
    assert accounts == {
        **dict.fromkeys(("0501000000.wav", "0501001000.wav"), "judged"),
        **dict.fromkeys(("0502000000.wav", "0503000000.sud"), "not judged"),
        "0501000000.log.xml": "sidecar",
    }
    assert [day["passages"] for day in rows(card / "days.csv")] == ["0", ""]
    assert analyze(card, "--out", card).stderr == result.stderr


@pytest.mark.parametrize(
    ("name", "option"), [("alarms.csv", "--out"), ("7001.selections.txt", "--out"), ("site.toml", "--report")]
)
def test_no_result_takes_the_place_of_a_users_file(tmp_path, name, option):
    write_deployment(tmp_path, (0,), 1)
    (tmp_path / name).write_text("# mine")
    with pytest.raises(InputError, match=f"{name} would be overwritten"):
        analyze(tmp_path, option, tmp_path if option == "--out" else tmp_path / name)
    assert (tmp_path / name).read_text() == "# mine"


@pytest.mark.parametrize(
    ("case", "sound_starts"),
    [
        ("harp", "2021-03-04T10:30:10Z"),
        ("wispr", "2023-05-04T20:12:12Z"),
        ("header-times/20220601_080000.WAV", "2022-06-01T06:00:10Z"),
        ("header-times/REC0001.wav", "2022-06-01T06:00:10Z"),
        ("header-times/TAKE0002.wav", "2022-06-01T08:00:10Z"),
    ],
)
def test_files_written_by_other_code_give_their_sound_its_true_time(
    shared_data, tmp_path, case, sound_starts
):
    analyze(shared_data.parent / "cases" / "recordings" / case, "--out", tmp_path)
    (passage,) = rows(tmp_path / "passages.csv")
    assert seconds(passage["first_heard_time"]) == pytest.approx(seconds(sound_starts), abs=SLACK_S)
