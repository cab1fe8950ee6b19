import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from halocline.wire.ingested import SensorStatus
from tests.stages.ingest.driver import RATE, START, Driver, noise, sonar_frames

SOUND = noise(6)
FRAMES = sonar_frames(SOUND)


@given(length=st.integers(7, 5000), ticks=st.booleans())
def test_seconds_depend_on_neither_frame_length_nor_ticks(length, ticks):
    driver = Driver()
    for frame in sonar_frames(SOUND[: 3 * RATE], length=length):
        driver.send(frame).wait(int(ticks and frame["seq"] % 5 == 0))
    np.testing.assert_array_equal(driver.sound, SOUND[: 3 * RATE])
    assert [block.time - START for block in driver.beams] == pytest.approx([0, 1, 2], abs=1e-5)
    assert driver.troubles == {}


@given(st.lists(st.floats(0, 3), min_size=47, max_size=47), st.sets(st.integers(0, 47)))
def test_frames_shuffled_nearby_and_repeated_give_the_same_sound(delays, repeated):
    order = [0, *(1 + np.argsort(np.arange(47) + delays))]
    driver = Driver().send(*(FRAMES[seq] for seq in order for _ in range(1 + (seq in repeated))))
    np.testing.assert_array_equal(driver.sound, SOUND)
    status = driver.status
    assert (status.frames_received, status.frames_repeated, status.frames_lost) == (48, len(repeated), 0)
    assert status.frames_reordered == sum(
        seq < max(order[:place], default=0) for place, seq in enumerate(order)
    )


def test_a_long_loss_is_counted_at_once_and_no_second_spans_it():
    driver = Driver().send(*FRAMES[:11], FRAMES[16])
    assert driver.troubles == {"frames_lost": 5}
    driver.send(*FRAMES[17:])
    assert driver.breaks == 1
    assert driver.beams[1].time == START + 2
    np.testing.assert_array_equal(driver.beams[1].samples.T, SOUND[16 * 128 : 24 * 128])


def test_a_frame_that_comes_too_late_is_counted_and_left_out():
    driver = Driver().send(*FRAMES[:8], *FRAMES[9:33], FRAMES[8], *FRAMES[33:41])
    assert driver.troubles == {"frames_reordered": 1}
    np.testing.assert_array_equal(driver.sound[RATE:], SOUND[9 * 128 : 41 * 128])


def test_a_long_run_of_old_frames_is_not_analysed_twice():
    driver = Driver().send(*FRAMES[:40], *FRAMES[:40], *FRAMES[40:])
    assert driver.troubles == {"frames_repeated": 40}
    np.testing.assert_array_equal(driver.sound, SOUND)


@pytest.mark.parametrize("start", [START + 60, START, START - 3600])
@pytest.mark.parametrize("ids", [(None, None), ("a", "b"), (1.5, b"\xff")])
def test_a_publisher_that_restarts_at_zero_is_followed_at_once(start, ids):
    again = noise(2, seed=1)
    driver = Driver().send(*sonar_frames(SOUND[:2500], stream_id=ids[0]))
    driver.send(*sonar_frames(again, start=start, stream_id=ids[1]))
    assert (driver.troubles, driver.breaks, driver.beams[2].time) == ({"restarts": 1}, 1, start)
    np.testing.assert_array_equal(driver.sound[2 * RATE :], again)


def test_a_straggler_from_the_stream_before_does_not_break_the_new_one():
    old, new = sonar_frames(SOUND, stream_id="old"), sonar_frames(SOUND, stream_id="new", start=START + 9)
    driver = Driver().send(*old[:3], *new[:4], old[3], *new[4:])
    assert driver.troubles == {"restarts": 1}
    np.testing.assert_array_equal(driver.sound, SOUND)


@pytest.mark.parametrize("seq", [500, 2**60])
def test_one_frame_from_the_future_does_not_deafen_the_feed(seq):
    driver = Driver().send(*FRAMES[:8], FRAMES[8] | {"seq": seq, "time": START + 62}, *FRAMES[8:])
    np.testing.assert_array_equal(driver.sound[-4 * RATE :], SOUND[-4 * RATE :])


@pytest.mark.parametrize("jump_s", [3600, 0.6, -0.3, -3600])
def test_a_jump_in_time_is_a_gap_and_the_new_clock_holds(jump_s):
    later = [frame | {"time": frame["time"] + jump_s} for frame in FRAMES[20:]]
    driver = Driver().send(*FRAMES[:20], *later)
    assert (driver.troubles, driver.breaks) == ({"clock_jumps": 1}, 1)
    assert driver.beams[2].time == pytest.approx(START + 2.5 + jump_s, abs=1e-5)


@pytest.mark.parametrize("pace", [1, 1.1, 0.999, 0.02])
def test_stamps_from_a_wall_clock_break_nothing_at_any_pace(pace):
    sound, random = noise(30, channels=1), np.random.default_rng(0)
    frames = sonar_frames(sound)
    for frame in frames:
        frame["time"] = START + pace * (frame["seq"] / 8 + random.uniform(0, 0.2))
    driver = Driver().send(*frames)
    assert (driver.troubles, driver.breaks, len(driver.beams)) == ({}, 0, 30)
    times = np.array([block.time - START for block in driver.beams])
    assert np.diff(times).min() > 0.98
    assert times[-1] == pytest.approx(29 * max(pace, 1), abs=0.6)


def test_a_clock_read_in_milliseconds_is_not_taken_for_an_exact_one():
    late_ms = {2: 1, 12: 9, 30: 40}
    frames = [frame | {"time": frame["time"] + late_ms.get(frame["seq"], 0) / 1000} for frame in FRAMES]
    assert Driver().send(*frames).troubles == {}


def test_one_late_stamp_among_exact_ones_shows_that_they_are_clock_readings():
    frames = [frame | {"time": frame["time"] + 0.02 * (frame["seq"] % 10 == 9)} for frame in FRAMES]
    driver = Driver().send(*frames)
    assert (driver.troubles, driver.breaks) == ({"clock_jumps": 1}, 0)


def test_a_jump_shows_through_jittery_stamps():
    jitter = np.random.default_rng(0).uniform(0, 0.1, 48) + 30 * (np.arange(48) >= 20)
    driver = Driver().send(*(frame | {"time": frame["time"] + jitter[frame["seq"]]} for frame in FRAMES))
    assert driver.troubles == {"clock_jumps": 1}


@pytest.mark.parametrize(("channels", "rate"), [(7, RATE), (4, 2000)])
def test_a_new_shape_or_rate_starts_afresh(channels, rate):
    changed = sonar_frames(noise(2, channels, rate), rate, start=START + 2.5, first_seq=20)
    driver = Driver().send(*FRAMES[:20], *changed)
    assert (driver.troubles, driver.breaks) == ({"format_changes": 1}, 1)
    assert [block.samples.shape for block in driver.beams] == [(4, RATE)] * 2 + [(channels, rate)] * 2


def test_the_last_frame_sent_again_with_end_releases_what_was_held():
    frames = sonar_frames(SOUND[: 3 * RATE], length=RATE)
    driver = Driver().send(frames[0], frames[2], frames[2] | {"end": True})
    assert (len(driver.beams), driver.troubles) == (2, {"frames_lost": 1})
    assert driver.said(SensorStatus)[-1].ended


def test_a_recording_that_ended_can_be_played_again():
    frames = [*FRAMES[:-1], FRAMES[-1] | {"end": True}]
    driver = Driver().send(*frames, *frames)
    assert (len(driver.beams), driver.troubles) == (12, {"restarts": 1})


def test_a_restart_of_the_service_counts_what_it_missed_and_marks_a_gap():
    first = Driver().send(*FRAMES[:16])
    second = first.restarted().send(*FRAMES[24:])
    assert (second.troubles, second.status.frames_received) == ({"frames_lost": 8}, 40)
    assert second.beams[0].index != first.beams[-1].index + 1
    np.testing.assert_array_equal(second.sound, SOUND[3 * RATE :])
