import numpy as np
import pytest
from scipy import signal

from halocline.files.filter_file import FilterFile
from halocline.wire.ingested import FilteredBeams, FilterInUse
from halocline.wire.message import Unavailable
from halocline.wire.queries import Answer, Query
from tests.stages.ingest.driver import RATE, START, Driver, em_frame, noise, sonar_frames, tone

LEARN = Query(sensor="pier", service="ingest", name="learn_filter")


def frames_with(frequency_hz, seconds=10, after_s=0):
    sound = noise(seconds)
    sound[:, 1] += tone(frequency_hz, seconds)
    return sonar_frames(sound, start=START + after_s, first_seq=8 * after_s)


def test_a_filter_is_learned_once_from_the_first_seconds():
    driver = Driver().send(*frames_with(100.2), *frames_with(300.2, after_s=10))
    assert [(said.version, said.lines_hz) for said in driver.said(FilterInUse)] == [(1, [100])]
    assert driver.said(Unavailable)[0].picture == "filter"
    assert [block.index for block in driver.said(FilteredBeams)] == list(range(8, 20))


def test_filtered_sound_is_the_tone_at_its_own_time():
    block = Driver().send(*frames_with(100.2)).said(FilteredBeams)[-1]
    expected = np.sin(2 * np.pi * 100.2 * (block.time - START + np.arange(RATE) / RATE))
    assert np.std(block.samples[1] - expected) < 0.2


def test_a_restored_stage_keeps_its_filter_and_continues_as_the_original():
    driver, later = Driver().send(*frames_with(100.2)), frames_with(300.2, 2, after_s=12)
    successor = driver.restarted().wait(1)
    assert successor.said(FilterInUse)[0].lines_hz == [100]
    ours, theirs = (each.send(*later).said(FilteredBeams)[-2:] for each in (successor, driver))
    np.testing.assert_array_equal([block.samples for block in ours], [block.samples for block in theirs])


def test_an_operator_gets_a_new_version_while_the_old_one_keeps_working():
    driver = Driver().send(*frames_with(100.2)).handle(LEARN)
    assert driver.said(Answer)[0].status == 200
    assert driver.said(FilterInUse)[-1].learning
    newest = driver.send(*frames_with(300.2, after_s=10)).said(FilterInUse)[-1]
    assert (newest.version, newest.lines_hz, newest.learning) == (2, [300], False)
    assert [block.filter_version for block in driver.said(FilteredBeams)] == [1] * 10 + [2] * 2


def test_learning_is_given_up_if_the_feed_stops_first_and_the_filter_keeps_its_date():
    driver = Driver().send(*frames_with(100.2)).handle(LEARN).send(*frames_with(300.2, 3, after_s=10))
    for each in driver.restarted(), driver:
        said = each.wait(20).said(FilterInUse)[-1]
        assert (said.version, said.learning, said.time) == (1, False, START + 8)
        assert "the feed stopped" in said.not_learned


def test_a_filter_names_every_band_that_it_passes(tmp_path):
    taps = signal.firwin(401, [50, 80, 200, 210], pass_zero=False, fs=RATE)
    FilterFile(version=1, sample_rate_hz=RATE, taps=tuple(taps), lines_hz=(60,)).write(
        path := tmp_path / "f.json"
    )
    (said,) = Driver(filter=path).send(*frames_with(60, 1)).said(FilterInUse)
    np.testing.assert_allclose(said.passbands_hz, [(50, 80), (200, 210)], atol=3)


def test_learning_is_refused_with_nothing_to_learn_from():
    assert Driver().send(em_frame()).handle(LEARN).said(Answer)[0].status == 404
    assert Driver().send(*frames_with(100, 1)).wait(9).handle(LEARN).said(Answer)[0].status == 409


def test_a_given_filter_works_from_the_first_second_and_replaces_a_stored_one(tmp_path):
    FilterFile(version=1, sample_rate_hz=RATE, taps=(0.5,)).write(path := tmp_path / "half.json")
    learned = Driver().send(*frames_with(100.2))
    for driver in Driver(filter=path), learned.restarted(filter=str(path)):
        driver.send(*frames_with(100.2, 1, after_s=10))
        np.testing.assert_array_equal(driver.said(FilteredBeams)[0].samples, driver.beams[0].samples / 2)


def test_a_filter_for_another_rate_is_not_used(tmp_path, caplog):
    FilterFile(version=1, sample_rate_hz=8000, taps=(0.5,)).write(path := tmp_path / "other.json")
    assert Driver(filter=path).send(*frames_with(100.2)).said(FilterInUse)[0].lines_hz == pytest.approx([100])
    assert "8000 Hz" in caplog.text
