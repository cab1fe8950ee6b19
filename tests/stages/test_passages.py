"""Passages through ingest and detect, on made-up and on real sound."""

from datetime import datetime

import numpy as np
import pytest
from scipy import signal

from halocline.files.opening import ReadOptions, open_feeds
from halocline.wire.feeds import SonarFrame
from halocline.wire.sonar_contact import ContactsMap
from halocline_services.analysis.offline import ALARMS_ONLY, Offline
from halocline_services.settings import Settings
from tests.sonar.passages.scenes import RATE_HZ, boat, sea, times, tone

START = 1.6e9


def frames_of(sound, rate_hz=RATE_HZ):
    for index, second in enumerate(sound.reshape(-1, rate_hz, 1).astype(np.float32)):
        yield SonarFrame.from_samples(second, seq=index, time=START + index, sample_rate_hz=rate_hz)


def contacts(frames, **settings):
    """The last details of each, whether it alarmed or was held back."""
    offline, last = Offline("pier", Settings(**settings), ALARMS_ONLY), {}
    for frame in frames:
        for message in offline.feed(frame).messages:
            if isinstance(message, ContactsMap):
                last |= {one.contact_id: one for one in message.contacts}
    return list(last.values())


def test_a_contact_carries_its_times_its_speed_and_its_range():
    (one,) = contacts(frames_of(0.01 * (sea(400) + boat(400, 250, 10, (311, 622), tonal_db=25))))
    first, last = one.heard_span()
    assert datetime.fromisoformat(one.peak_time).timestamp() - START == pytest.approx(250, abs=3)
    assert first - START < 200 < 300 < last - START
    assert 200 < one.heard_s <= last - first
    assert (one.speed_m_s, one.closest_range_m) == pytest.approx((6, 120), rel=0.1)


@pytest.mark.parametrize(("full_scale_db", "level_db"), [(None, None), (170, pytest.approx(130, abs=0.3))])
def test_a_level_is_in_pascals_only_with_a_calibration(full_scale_db, level_db):
    (one,) = contacts(frames_of(0.01 * (sea(30) + tone(30, 311.3, 30))), full_scale_db=full_scale_db)
    assert (one.level_db_re_1upa, one.level_dbfs) == (level_db, pytest.approx(-40, abs=0.3))


def test_a_small_boat_that_cavitates_only_above_8_khz_is_found():
    rate_hz = 48_000
    hiss = signal.sosfilt(signal.butter(8, 11_000, "high", fs=rate_hz, output="sos"), sea(50, 1, rate_hz))
    time_s = times(50, rate_hz)
    hiss *= 2 * (time_s > 28) * (1 + 0.3 * np.sin(2 * np.pi * 61 * time_s))
    (one,) = contacts(frames_of(0.01 * (sea(50, 0, rate_hz) + hiss), rate_hz))
    assert one.blade_rate_hz == pytest.approx(61, abs=0.3)
    assert one.band_hz[1] == one.broadband_hz[1] == 21_600
    assert one.heard_span()[0] - START == pytest.approx(28, abs=4)


@pytest.mark.parametrize("name", ["rain", "CI02_03_wind"])
def test_real_weather_raises_no_broadband_contact(shared_data, name):
    (feed,) = open_feeds(list(shared_data.glob(f"ambient/*{name}*")), ReadOptions())
    assert not [one for one in contacts(feed.frames()) if one.broadband_hz]


@pytest.mark.parametrize("name", ["largeship", "CruiseShip", "SB01"])
def test_a_real_ship_that_fills_its_recording_is_one_contact_from_the_start(shared_data, name):
    (feed,) = open_feeds(list(shared_data.glob(f"ships/*{name}*")), ReadOptions())
    frames = list(feed.frames())
    (one,) = contacts(frames)
    assert one.heard_span()[0] - frames[0].time < 4
