"""A long feed that is cut into parts gives what it gives whole."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from halocline.files.opening import ReadOptions, open_inputs
from halocline_services.analysis import batch, parts
from halocline_services.analysis.one_feed import Analysis
from halocline_services.analysis.report import excerpts
from tests.analysis.deployments import START, Boat, write_deployment
from tests.analysis.test_deployment import seconds, stored
from tests.cli.test_analyze import analyze, rows

SEAM_S, SETTLE_S, LENGTH_S = 480, 240, 1200
BOATS = (
    Boat(60, 140, 110),
    Boat(SEAM_S - 40, SEAM_S + 50, 170, amplitude=0.04),
    Boat(SEAM_S + SETTLE_S + 10, SEAM_S + SETTLE_S + 90, 230),
    Boat(1050, 1130, 110),
)


@pytest.fixture
def cut_into(tmp_path, monkeypatch):
    monkeypatch.setenv("HALOCLINE_WORKERS", "1")
    monkeypatch.setattr(parts, "SETTLE_S", SETTLE_S)
    monkeypatch.setattr(parts, "LONGEST_PASSAGE_S", 400)
    monkeypatch.setattr(excerpts, "MOST_REDRAWN", 1)

    def run(card, count):
        monkeypatch.setattr(parts, "SHORTEST_CUT_S", 2 * LENGTH_S / count - 1)
        analyze(card, "--out", folder := tmp_path / str(count), "--report", folder / "report.html")
        return folder

    return run


def test_two_parts_give_the_passages_levels_and_pictures_of_the_whole(tmp_path, cut_into, monkeypatch):
    card = write_deployment(tmp_path / "card", range(0, LENGTH_S, 300), 300, BOATS)
    one = cut_into(card, 1)
    joined, join = [], batch.join
    monkeypatch.setattr(
        batch, "join", lambda tallies, *rest: joined.extend(tallies) or join(iter(joined), *rest)
    )
    two = cut_into(card, 2)
    assert len(joined) == 2
    passages = [rows(folder / "passages.csv") for folder in (one, two)]
    assert len(passages[0]) == len(BOATS)
    for whole, in_parts in zip(*passages, strict=True):
        for key in ("id", "file", "sound_class"):
            assert in_parts[key] == whole[key]
        # The last boat has the lines of the first, which only an unbroken analysis has met before.
        for key in ("first_heard_time", "peak_time", "last_heard_time"):
            assert seconds(in_parts[key]) == pytest.approx(
                seconds(whole[key]), abs=4 * (whole is passages[0][-1])
            )
    assert (two / "inputs.csv").read_text() == (one / "inputs.csv").read_text()
    (day,), (same_day,) = (rows(folder / "days.csv") for folder in (one, two))
    assert float(same_day.pop("hours_with_vessel")) == pytest.approx(
        float(day.pop("hours_with_vessel")), rel=0.02
    )
    assert same_day == day
    assert [row["id"] for row in rows(two / "alarms.csv")] == [row["id"] for row in passages[0]]

    whole, in_parts = (stored(folder / "report.html") for folder in (one, two))
    levels = [page["/api/sensors/7001/deployment"]["long_term"] for page in (whole, in_parts)]
    np.testing.assert_equal(*(summary["levels_db"] for summary in levels))
    first, loudest, _, again = in_parts["/api/alarms"]
    assert again["similar"][0]["id"] == first["id"]
    points = in_parts["/api/sensors/7001/maps/sounds"]["points"]
    assert [point["alarm_id"] for point in points if not point["background"]] == [
        row["id"] for row in passages[0]
    ]
    pictures = in_parts[f"/api/alarms/{loudest['id']}/pictures"]
    lofargram = pictures[f"/api/alarms/{loudest['id']}/evidence/lofargram"]["data"]
    assert lofargram["levels"].mean(axis=0).argmax() * lofargram["bin_hz"] in (170, 255)
    map_time = pictures["/api/sensors/7001/maps/neuroscale"]["data"]["time"]
    assert map_time - START == pytest.approx(seconds(loudest["peak_time"]), abs=2)


def test_a_sound_that_never_stops_stays_one_passage(tmp_path, cut_into):
    generator = Boat(-LENGTH_S, 2 * LENGTH_S, 130)
    folder = cut_into(write_deployment(tmp_path / "card", [0], LENGTH_S, [generator]), 2)
    (passage,), (alarm,) = rows(folder / "passages.csv"), rows(folder / "alarms.csv")
    assert float(passage["heard_s"]) == pytest.approx(LENGTH_S, abs=10)
    assert (passage["id"], alarm["event"]) == (alarm["id"], "stale")


def test_a_resumed_run_does_no_finished_part_again(tmp_path, cut_into, monkeypatch):
    card = write_deployment(tmp_path / "card", [0], LENGTH_S, BOATS[:1], rate_hz=400)
    with monkeypatch.context() as patch:
        patch.setattr(batch, "join", lambda tallies, *_: next(tallies) and 1 / 0)
        with pytest.raises(ZeroDivisionError):
            cut_into(card, 2)
    times, step = [], Analysis.step
    monkeypatch.setattr(Analysis, "step", lambda self, frame: times.append(frame.time) or step(self, frame))
    folder = cut_into(card, 2)
    assert (min(times) - START, len(rows(folder / "passages.csv"))) == (SEAM_S, 1)
    assert float(rows(folder / "days.csv")[0]["hours_judged"]) == pytest.approx(LENGTH_S / 3600, abs=1e-5)


@pytest.fixture(scope="module")
def duty_cycled(tmp_path_factory):
    card = write_deployment(tmp_path_factory.mktemp("card"), (0, 3, 10, 20), 3, rate_hz=100)
    return open_inputs([card], ReadOptions())[0][0]


@settings(max_examples=30)
@given(cut_s=st.floats(-1, 25))
def test_the_sound_before_and_after_any_time_is_the_whole(duty_cycled, cut_s):
    def timed_samples(*feeds):
        frames = [frame for feed in feeds for frame in feed.frames()]
        times = [frame.time - START + np.arange(frame.shape[0]) / 100 for frame in frames]
        return np.concatenate(times), np.concatenate([frame.samples[:, 0] for frame in frames])

    halves = duty_cycled.between(0, START + cut_s), duty_cycled.between(START + cut_s, np.inf)
    np.testing.assert_allclose(timed_samples(*halves), timed_samples(duty_cycled), atol=1e-5)
