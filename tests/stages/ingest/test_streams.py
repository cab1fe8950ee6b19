"""Whose sound it is, when several streams publish under one id."""

from itertools import chain

import numpy as np
import pytest

from halocline.wire.ingested import FeedEnded
from tests.stages.ingest.driver import RATE, START, Driver, noise, sonar_frames

OURS, THEIRS = noise(20), noise(20, seed=1)


def side_by_side(driver, *streams):
    """A second of each at a time, with the host's ticks between."""
    for first in range(0, len(streams[0]), 8):
        driver.send(*chain.from_iterable(zip(*(one[first : first + 8] for one in streams), strict=True)))
        driver.wait(1)
    return driver


@pytest.mark.parametrize("start", [START - 86400, START, START + 0.06])
@pytest.mark.parametrize(
    "intruder", [{"source": "replay"}, {"source": "simulated", "stream_id": "b"}, {"stream_id": "b"}, {}]
)
def test_the_live_sensor_keeps_its_id_and_the_clash_is_a_fault(intruder, start):
    ours, theirs = sonar_frames(OURS), sonar_frames(THEIRS, start=start, **intruder)
    driver = side_by_side(Driver(), ours[:32])
    side_by_side(driver, ours[32:], theirs[:128])
    np.testing.assert_array_equal(driver.sound, OURS)
    assert list(driver.faults) == ["duplicate_stream"]
    assert driver.troubles == {"frames_ignored": pytest.approx(128, abs=1)}  # its newest may still be held

    side_by_side(driver, sonar_frames(OURS[: 12 * RATE], start=START + 20, first_seq=160))
    assert (driver.faults, driver.breaks) == ({}, 0)


def test_live_sound_takes_the_id_from_a_replay_at_once():
    replay = sonar_frames(THEIRS, start=START - 86400, source="replay")
    driver = side_by_side(Driver(), replay[:32])
    side_by_side(driver, replay[32:], sonar_frames(OURS)[:128])
    live = [block for block in driver.beams if block.source == "live"]
    assert driver.beams[4:] == live
    np.testing.assert_array_equal(driver.sound[4 * RATE :], OURS[: 16 * RATE])
    assert "A replay" in driver.faults["duplicate_stream"].details.cause
    assert live[0].origin.session != driver.beams[0].origin.session


def test_a_replay_does_not_clear_the_fault_of_a_dead_sensor():
    driver = side_by_side(Driver(), sonar_frames(OURS)[:16]).wait(8)
    side_by_side(driver, sonar_frames(THEIRS, source="replay")[:32])
    assert (set(driver.faults), len(driver.beams)) == ({"silent_feed", "duplicate_stream"}, 2)


def test_the_second_publisher_is_followed_once_the_first_has_gone():
    ours, theirs = sonar_frames(OURS, stream_id="a"), sonar_frames(THEIRS, stream_id="b")
    driver = side_by_side(Driver(), ours[:16])
    side_by_side(driver, ours[16:48], theirs[:32])
    side_by_side(driver, theirs[32:])
    np.testing.assert_array_equal(driver.sound[6 * RATE :], THEIRS[31 * 128 :][: 16 * RATE])
    assert driver.faults == {}


def test_a_restart_of_ingest_does_not_hand_the_id_to_the_intruder():
    ours, theirs = sonar_frames(OURS, stream_id="a"), sonar_frames(THEIRS, stream_id="b")
    driver = side_by_side(side_by_side(Driver(), ours[:16]), ours[16:48], theirs[:32]).restarted()
    side_by_side(driver, theirs[32:144], ours[48:])
    np.testing.assert_array_equal(driver.sound, OURS[6 * RATE :])


def test_a_stream_that_waits_for_a_frame_to_be_sent_again_keeps_its_id():
    ours = [one | {"slip": ["a", one["seq"], 0, 0]} for one in sonar_frames(OURS, stream_id="a")]
    driver = side_by_side(Driver(), ours[:16])
    side_by_side(driver, ours[17:97], sonar_frames(THEIRS, stream_id="b")[:80])
    np.testing.assert_array_equal(driver.send(ours[16], *ours[97:]).sound, OURS)


def test_a_rate_restated_by_a_thousandth_of_a_hertz_is_the_same_format():
    frames = [one | {"sample_rate_hz": RATE + one["seq"] // 40 * 0.001} for one in sonar_frames(OURS)]
    driver = Driver().send(*frames[:60]).restarted().send(*frames[60:])
    assert (driver.troubles, {block.sample_rate_hz for block in driver.beams}) == ({}, {RATE})


@pytest.mark.parametrize("error_s", [86400, -86400, 3])
def test_one_stray_stamp_moves_no_clock(error_s):
    frames = sonar_frames(OURS)
    frames[43]["time"] += error_s
    driver = Driver().send(*frames)
    np.testing.assert_array_equal(driver.sound, OURS)
    assert [block.time - START for block in driver.beams] == pytest.approx(range(20), abs=1e-4)


def test_a_first_stamp_that_is_a_day_ahead_is_not_kept():
    frames = sonar_frames(OURS)
    frames[0]["time"] += 86400
    assert Driver().send(*frames).beams[-1].end_time == pytest.approx(START + 20, abs=1)


def test_a_feed_that_ends_on_purpose_says_so_and_clears_its_faults():
    frames = sonar_frames(OURS * np.float32([1, 1, 0, 1]))
    driver = Driver().send(*frames)
    assert list(driver.faults) == ["dead_channels"]
    driver.send(frames[-1] | {"end": True}).wait(30)
    assert driver.faults == {}
    assert driver.said(FeedEnded)[-1].judged


def test_bursts_that_are_announced_are_no_silence():
    driver = Driver()
    for burst in range(2):
        driver.send(*sonar_frames(OURS, burst_s=10)[80 * burst : 80 * (burst + 1)]).wait(12)
    assert driver.faults_ever == {}
    assert list(driver.wait(30).faults) == ["silent_feed"]
