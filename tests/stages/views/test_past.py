"""Looking back: the archive, and a feed that has ended."""

import numpy as np
import pytest

from halocline.stages import Checkpoint
from halocline_services.stages.views.archivist import row_length_s
from tests.stages.views.feed import RATE, START, ViewedFeed, noise, tone

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def decibels(view):
    return np.interp(view["levels"], (1, 255), view["level_range"])


def test_an_ended_feeds_sound_and_pictures_outlive_a_restart():
    feed = ViewedFeed()
    feed.play(noise(40))
    feed.find(a=3.2)
    assert feed.end() == [Checkpoint()]
    assert feed.end() == []
    later = feed.restarted()
    for name, parameters in {
        "bearing_time": {},
        "lofargram": {"beam": 3},
        "spectrum": {},
        "demon": {"beam": 3},
        "audio": {"beam": 3, "after": 0, "aimed": True},
    }.items():
        before, after = (each.view(name, **parameters) | {"record": None} for each in (feed, later))
        np.testing.assert_equal(after, before)
    assert later.view("audio", beam=3, after=0)["samples"].size == 34 * RATE


def test_a_running_feeds_checkpoint_leaves_out_its_sound():
    feed = ViewedFeed()
    feed.play(noise(5))
    feed.end()
    feed.play(noise(1))
    assert feed.restarted().answer("audio", beam=0).status == 503
    assert len(feed.restarted().view("bearing_time")["times"]) == 6


def test_what_an_ended_feed_cannot_show_is_too_short_to_judge():
    feed = ViewedFeed()
    feed.play(noise(2))
    assert feed.answer("demon", beam=0).data["detail"] == "DEMON needs 4 s of unbroken sound"
    feed.end()
    assert feed.answer("demon", beam=0).data["detail"].startswith("too short to judge")


def test_a_brief_contact_is_found_again_a_day_later_and_after_a_restart(tmp_path):
    feed = ViewedFeed(folder=tmp_path, pictures_quota_mb=120)
    feed.play(noise(70))
    sound = noise(12, seed=1)
    sound[5] += tone(12, 100, 20)
    feed.statistic = 11.0 * (np.arange(16) == 5)
    for second in np.split(sound, 12, axis=1):
        feed.play(second)
        feed.find(a=5.1)
    feed.statistic = 0.0
    feed.play(noise(70, seed=2))
    feed = feed.restarted(tmp_path, pictures_quota_mb=120)
    feed.skip(23 * 3600)
    feed.play(noise(20, seed=3))

    near = {"end": START + 120, "span_s": 120}
    record = feed.view("look_back", **near)
    assert record["times"].tolist() == (START + np.arange(1, 121)).tolist()
    assert np.argwhere(decibels(record) > 19).tolist() == [[row, 5] for row in range(70, 82)]
    assert record["tracks"][0]["times"] == (START + np.arange(71, 83)).tolist()
    lines = decibels(feed.view("look_back", beam=5, **near))
    assert lines.max(axis=0).argmax() == 100
    assert lines[:, 100].max() == pytest.approx(20, abs=0.5)
    assert np.flatnonzero(lines[:, 100] > 10)[[0, -1]] == pytest.approx([70, 81], abs=2)
    assert decibels(feed.view("look_back", beam=6, **near)).max() < 10

    day = feed.view("look_back", span_s=86_400)
    assert (day["row_s"], day["times"][-1]) == (120, feed.time)
    assert decibels(day)[:, 5].max() == pytest.approx(20, abs=0.2)
    assert len(feed.view("look_back", end=START + 200, span_s=200)["times"]) == 152
    assert feed.answer("look_back", end=START + 5000, span_s=600).status == 404


def test_the_archive_keeps_to_its_quota_and_a_replay_pushes_out_nothing_live(tmp_path):
    feed = ViewedFeed(folder=tmp_path, pictures_quota_mb=0.06)
    for source in "live", "replay":
        feed.source = source
        for _ in range(14):
            feed.play(noise(30, beams=48, rate=64), rate=64)
            feed.skip(100)
    assert all(file.stat().st_size <= 60_000 for file in tmp_path.iterdir())
    feed.source = "live"
    feed.play(noise(1, beams=48, rate=64), rate=64)
    assert feed.answer("look_back", end=START + 100, span_s=100).status == 404
    assert feed.answer("look_back", end=START + 14 * 130, span_s=130).status == 200


def test_a_recording_that_is_replayed_again_is_kept_once(tmp_path):
    feed = ViewedFeed(folder=tmp_path)
    for feed.statistic, feed.time in (5.0, START), (0.0, START):
        feed.play(noise(90, beams=2))
        feed.end()
    assert decibels(feed.view("look_back", span_s=100)).max() == 0


@pytest.mark.parametrize(("beams", "bins"), [(1, 8000), (64, 2048), (256, 8000)])
def test_the_default_quota_holds_a_day(beams, bins):
    assert 86_400 * (beams * bins / 2 / row_length_s(beams, bins, 500e6) + beams + 8) < 0.75 * 500e6


def test_a_disk_that_fails_is_named_and_the_live_pictures_go_on(tmp_path):
    (tmp_path / "file").touch()
    feed = ViewedFeed(folder=tmp_path / "file" / "views")
    feed.play(noise(61, beams=2))
    assert "Not a directory" in feed.answer("look_back", span_s=60).data["detail"]
    assert len(feed.view("bearing_time")["times"]) == 61


def test_a_damaged_archive_is_set_aside_and_a_new_one_begun(tmp_path):
    (tmp_path / "v1_live.sqlite").write_bytes(b"not a database" * 100)
    feed = ViewedFeed(folder=tmp_path)
    feed.play(noise(120, beams=2))
    assert (tmp_path / "v1_live.corrupt").exists()
    assert len(feed.view("look_back", span_s=600)["times"]) == 60
