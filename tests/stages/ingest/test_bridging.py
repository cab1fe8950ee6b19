from itertools import compress, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from halocline.wire.feeds import SonarFrame
from halocline_services.analysis.offline import ALARMS_ONLY, Offline
from halocline_services.settings import Settings
from tests.stages.ingest.driver import RATE, START, Driver, noise, sonar_frames, tone


def without_every(nth, frames):
    return [frame for frame in frames if frame["seq"] % nth != nth - 1]


def coloured(sound):
    """Falling by 6 dB an octave from 3 Hz."""
    return signal.lfilter([1], [1, -0.98], sound, axis=0).astype(np.float32)


def line(frequency_hz, snr_db, seconds):
    """Over unit white noise, in 1 Hz."""
    return np.sqrt(4 * 10 ** (snr_db / 10) / RATE) * tone(frequency_hz, seconds)


def raised(frames):
    offline = Offline("pier", Settings(), ALARMS_ONLY)
    events = [event for frame in frames for event in offline.feed(SonarFrame(**frame)).events]
    return [event for event in events if event["event"] == "raised"]


@pytest.mark.parametrize("jitter_s", [0, 0.05])
@pytest.mark.parametrize("dtype", ["float32", "int16"])
def test_sound_around_a_short_loss_stays_as_it_was_and_at_its_time(jitter_s, dtype):
    sound, random = (1000 * noise(4)).astype(dtype), np.random.default_rng(0)
    frames = [frame | {"time": frame["time"] + random.uniform(0, jitter_s)} for frame in sonar_frames(sound)]
    driver = Driver().send(*frames[:11], *frames[13:])
    assert (driver.troubles, driver.breaks, driver.faults_ever) == ({"frames_lost": 2}, 0, {})
    assert [block.time - START for block in driver.beams] == pytest.approx(range(4), abs=jitter_s + 1e-5)
    assert [block.bridged_share for block in driver.beams] == pytest.approx([0, 1 / 8, 1 / 12, 1 / 16])
    kept = np.r_[: 11 * 128 - 21, 13 * 128 + 21 : len(sound)]
    np.testing.assert_array_equal(driver.sound[kept], sound[kept] / (32768 if dtype == "int16" else 1))


@given(
    rate=st.sampled_from([100, 1001, 20_000]),
    frames_a_second=st.floats(0.7, 100),
    lost_share=st.floats(0, 0.6),
    array=st.sampled_from([None, [(0, 0), (3, 1)]]),
)
def test_any_losses_leave_finite_seconds_in_order(rate, frames_a_second, lost_share, array):
    frames = sonar_frames(noise(4, 2, rate), rate, length=round(rate / frames_a_second))
    kept = np.random.default_rng(0).random(len(frames)) >= lost_share
    blocks = Driver(array=array).send(*compress(frames, kept)).beams
    assert all(np.abs(block.samples).max() < 15 for block in blocks)
    for before, after in pairwise(blocks):
        assert after.time > before.end_time - 0.02
        assert after.index != before.index + 1 or after.time == pytest.approx(before.end_time, abs=1e-4)


def test_bridging_keeps_the_spectrum_of_coloured_noise_with_a_loud_line():
    sound = coloured(noise(40) + line(201.3, 45, 40)[:, None])
    bridged = Driver().send(*without_every(7, sonar_frames(sound))).sound
    before, after = (
        signal.welch(part, RATE, nperseg=128, axis=0)[1].mean(axis=1) for part in (sound, bridged)
    )
    change_db = np.abs(10 * np.log10(after / before))
    away_hz = np.abs(np.fft.rfftfreq(128, 1 / RATE) - 201.3)
    assert change_db.max() < 2
    assert change_db[away_hz > 40].max() < 1


def test_sound_that_was_dropped_before_it_was_numbered_is_bridged_too():
    kept = [frame for frame in sonar_frames(noise(4)) if frame["seq"] not in (11, 13, 22)]
    driver = Driver().send(*(frame | {"seq": seq} for seq, frame in enumerate(kept)))
    assert (driver.troubles, driver.breaks) == ({"clock_jumps": 3}, 0)
    assert [block.time - START for block in driver.beams] == pytest.approx(range(4))


def test_a_stand_in_keeps_the_delay_between_channels():
    ship = noise(3, 1)[:, 0]
    frames = sonar_frames(np.column_stack([ship, np.roll(ship, 3)]))
    first, second = Driver().send(*frames[:11], *frames[12:]).sound[11 * 128 : 12 * 128].T
    assert np.corrcoef(first[:-3], second[3:])[0, 1] > 0.95


def test_bad_channels_are_still_named_and_spoil_no_other():
    sound = noise(8)
    sound[:, 1], sound[:, 2] = np.nan, 0.5
    driver = Driver().send(*without_every(5, sonar_frames(sound)))
    named = {name: found.details.channels for name, found in driver.faults.items()}
    assert named == {"dead_channels": [1], "stuck_channels": [2]}


@pytest.mark.parametrize("nth", [4, 7])
def test_a_12_db_line_is_found_through_steady_loss_and_nothing_else_is(nth):
    sound = noise(40, 32)
    sound[20 * RATE :, 9] += line(301.3, 12, 20)
    sound += line(50, 35, 40)[:, None]
    (contact,) = raised(without_every(nth, sonar_frames(coloured(sound))))
    assert contact["beam"] == pytest.approx(9, abs=0.5)
    assert 20 < contact["offset_s"] <= 30


def test_loss_that_sets_in_raises_no_level_alarm_on_one_hydrophone():
    frames = sonar_frames(coloured(noise(90, 1)))
    assert raised(frames[:320] + without_every(4, frames[320:])) == []


def test_losing_two_frames_in_five_is_a_fault_though_it_is_bridged():
    frames = [frame for frame in sonar_frames(noise(30)) if frame["seq"] < 16 or frame["seq"] % 5 > 1]
    assert list(Driver().send(*frames).faults) == ["broken_feed"]
