import numpy as np
import pytest

from halocline.stages import Tick
from halocline.wire.findings import Findings
from tests.stages.ingest.driver import RATE, START, Driver, em_frame, noise, sonar_frames


def test_dead_stuck_and_clipping_channels_are_named():
    sound = noise(4, 8)
    sound[:, 1], sound[:, 2], sound[:, 3], sound[:, 4] = 0, np.nan, 0.5, sound[:, 4].clip(-1.5, 1.5)
    driver = Driver().send(*sonar_frames(sound))
    named = {name: found.details.channels for name, found in driver.faults.items()}
    assert named == {"dead_channels": [1, 2], "stuck_channels": [3], "clipping_channels": [4]}
    assert driver.beams[0].dead_channels == (1, 2, 3)


@pytest.mark.parametrize(
    ("dead_seconds", "raised", "standing"),
    [([2, 3], 0, False), ([0, 1, 2], 1, False), ([0, 1, 2, 9, 16], 1, True), (range(0, 20, 2), 1, True)],
)
def test_a_fault_neither_flickers_nor_lingers(dead_seconds, raised, standing):
    sound = noise(20)
    for second in dead_seconds:
        sound[second * RATE : (second + 1) * RATE, 0] = 0
    driver = Driver().send(*sonar_frames(sound, length=RATE))
    assert (len(driver.faults_ever), bool(driver.faults)) == (raised, standing)


def test_digital_silence_is_one_fault():
    assert list(Driver().send(*sonar_frames(0 * noise(4))).faults) == ["no_signal"]


def test_snapshots_with_nothing_in_them_are_a_fault():
    empty = {"apparent_resistivity_ohm_m": [[None] * 3] * 2, "phase_deg": [[None] * 3] * 2}
    assert list(Driver().send(*(em_frame(seq, **empty) for seq in range(3))).faults) == ["no_signal"]


def test_hydrophones_taken_for_beams_raise_a_fault_that_names_the_remedy():
    ship = noise(5, 1, 4096, seed=1)[:, 0]
    sound = noise(5, 32, 4096) + np.column_stack([np.roll(ship, delay) for delay in range(32)])
    assert "--array" in Driver().send(*sonar_frames(sound, 4096)).faults["identical_beams"].details.cause
    assert not Driver(channels="hydrophones").send(*sonar_frames(sound, 4096)).faults_ever


def test_a_feed_too_broken_to_analyse_is_a_fault():
    frames = [frame for frame in sonar_frames(noise(20)) if frame["seq"] % 2]
    assert list(Driver().send(*frames).faults) == ["broken_feed"]


def test_a_new_sensor_whose_frames_are_all_refused_is_a_fault_that_names_the_cause():
    driver, frames = Driver(), sonar_frames(noise(8), length=RATE)
    for frame in frames:
        driver.send(frame | {"dtype": "float64"}).wait(1)
    assert "dtype" in driver.faults["rejected_frames"].details.cause
    assert driver.said(Findings)[-1].time == pytest.approx(START, abs=10)
    assert driver.restarted().wait(1).faults_ever == driver.faults_ever
    assert not driver.send(*frames).faults


def test_refusals_are_a_fault_only_while_they_go_on():
    bad = sonar_frames(noise(1))[0] | {"version": 2}
    assert not Driver().send(bad, bad, bad).wait(60).faults_ever
    driver = Driver()
    for _ in range(8):
        driver.send(bad).wait(1)
    assert driver.faults
    assert not driver.wait(61).faults


def test_silence_is_a_fault_that_moves_on_with_the_ticks_until_data_returns():
    frames = sonar_frames(noise(12))
    driver = Driver().send(*frames[:8]).wait(5)
    assert not driver.faults
    assert list(driver.wait(4).faults) == ["silent_feed"]
    assert driver.said(Findings)[-1].time == START + 1 + 9
    assert not driver.send(*frames[80:]).faults


def test_waiting_for_a_lost_frame_is_not_silence():
    driver = Driver()
    for frame in sonar_frames(noise(15, 1), length=1536):
        (driver if frame["seq"] == 3 else driver.send(frame)).handle(Tick(1.5))
    assert (driver.troubles, driver.faults_ever) == ({"frames_lost": 1}, {})


def test_silence_names_the_refusal_behind_it():
    frames = sonar_frames(noise(2))
    driver = Driver().send(frames[0], frames[1] | {"dtype": "float64"}).wait(6)
    assert "dtype" in driver.faults["silent_feed"].details.cause


def test_silence_outlives_a_restart_as_the_same_finding():
    driver = Driver().send(*sonar_frames(noise(1)))
    assert list(driver.restarted().wait(6).faults) == ["silent_feed"]
    key = driver.wait(6).faults["silent_feed"].key
    assert driver.restarted().wait(1).faults["silent_feed"].key == key


def test_a_channel_fault_outlives_a_restart_as_the_same_finding():
    frames = sonar_frames(noise(6) * np.float32([0, 1, 1, 1]))
    driver = Driver().send(*frames[:32])
    assert driver.restarted().send(*frames[40:]).faults_ever == driver.faults_ever != {}


@pytest.mark.parametrize("keys", [{"source": "replay"}, {"end": True}])
def test_a_replay_or_an_ended_stream_falls_silent_without_a_fault(keys):
    driver = Driver().send(*sonar_frames(noise(1), length=RATE, **keys)).wait(60)
    assert not driver.faults_ever
    assert driver.status.ended
    assert not driver.restarted().wait(60).faults_ever


def test_ending_a_stalled_stream_clears_its_fault():
    frames = sonar_frames(noise(1))
    assert not Driver().send(*frames).wait(9).send(frames[-1] | {"end": True}).wait(9).faults


def test_a_slow_em_feed_is_overdue_only_after_three_of_its_intervals():
    driver = Driver()
    for seq in range(3):
        driver.send(em_frame(seq, interval_s=60)).wait(60)
    assert not driver.wait(115).faults_ever
    assert list(driver.wait(10).faults) == ["silent_feed"]


def test_a_publisher_that_sends_in_bursts_is_soon_known_for_it():
    driver, frames = Driver(), sonar_frames(noise(48, 1))
    for burst in range(6):
        driver.send(*frames[64 * burst : 64 * (burst + 1)]).wait(8)
    assert len(driver.faults_ever) == 2
    assert not driver.faults
