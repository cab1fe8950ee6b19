import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from halocline.errors import InputError
from halocline.sonar.passages.detector import PassageDetector
from halocline.sonar.spectra.band import Exclusion
from tests.sonar.passages.scenes import RATE_HZ, Listening, boat, sea, times, tone

CLOSEST_S = (200, 380, 560)
LINES_HZ = ((83, 166, 249), (131, 393), (307, 614))


def distant_ships(duration_s):
    return sum(tone(duration_s, hz, 6) for hz in (41.2, 46.3, 51.5, 56.6))


@pytest.mark.parametrize(
    "kinds",
    [
        [{}] * 3,
        [{"blade_hz": hz} for hz in (23, 39, 51)],
        [{"tonals_hz": hz} for hz in LINES_HZ],
        [{"tonals_hz": LINES_HZ[0]}] * 3,
        [{"tonals_hz": hz, "snr_db": -40, "tonal_db": 25} for hz in LINES_HZ],
        [
            {"snr_db": 20, "tonals_hz": LINES_HZ[0], "tonal_db": 35},
            {"snr_db": 10},
            {"snr_db": 14, "blade_hz": 39},
        ],
    ],
    ids=["broadband", "propellers", "tonals", "sister ships", "tonals alone", "loud and faint"],
)
@pytest.mark.parametrize("distant", [False, True])
def test_three_boats_in_ten_minutes_are_three_passages(kinds, distant):
    boats = sum(boat(760, at, **kind) for at, kind in zip(CLOSEST_S, kinds, strict=True))
    # Distant ships are heard first. What begins with the recording is one contact.
    sound = sea(760) + (
        boats * np.minimum(times(760) / 40 - 1, 1).clip(0) + distant_ships(760) if distant else boats
    )
    passages = Listening(sound).passages
    assert [one.peak for one in passages[distant:]] == pytest.approx(CLOSEST_S, abs=6)
    assert not distant or passages[0].heard_s > 400


def test_a_passage_has_its_own_lines_and_propeller_and_leaves_the_hum_its_own():
    sound = sea(400) + tone(400, 50, 25) + boat(400, 250, 10, tonals_hz=(131, 393), blade_hz=39)
    hum, passing = Listening(sound).contacts
    assert (hum.tonals_hz, hum.blade_rate_hz, hum.broadband_hz) == (pytest.approx([50], abs=0.1), None, None)
    assert (passing.tonals_hz, passing.blade_rate_hz) == (
        pytest.approx([131, 393], abs=1),
        pytest.approx(39, abs=0.3),
    )
    assert passing.broadband_hz


def test_a_passage_ends_though_distant_lines_go_on():
    heard = Listening(sea(900) + distant_ships(900) + boat(900, 200, tonals_hz=(131,)))
    assert [one.number for one in heard.now] == [1]
    assert heard.passages[1].last_heard < 520


def test_sounds_that_are_switched_on_are_contacts_at_once_each_with_its_own_times():
    heard = Listening(sea(160) + tone(160, 70.3, 20, 21, 130) + tone(160, 211, 20, 62, 85))
    assert [(one.first_heard, one.last_heard, one.heard_s) for one in heard.passages] == [
        pytest.approx((21, 130, 109), abs=1),
        pytest.approx((62, 85, 23), abs=1),
    ]
    assert heard.now == []


def test_a_boat_from_the_first_sample_is_found_by_its_propeller():
    swing = 1 + 0.4 * np.sin(2 * np.pi * 39 * times(20))
    heard = Listening(sea(20) + 5 * swing * sea(20, 1))
    assert [one.blade_rate_hz for one in heard.now] == [pytest.approx(39, abs=0.2)]
    assert (heard.passages[0].first_heard, heard.passages[0].heard_s) == (0, 20)


@pytest.mark.parametrize(("snr_db", "within_s"), [(8, 8), (4, 30), (2, 30)])
def test_a_weak_tonal_is_found_nine_times_in_ten(snr_db, within_s):
    found = 0
    for seed in range(30):
        hz, start_s = 100 + 23.37 * seed, 40 - within_s
        now = Listening(sea(40, seed) + tone(40, hz, snr_db, start_s)).now
        found += any(abs(line - hz) < 0.5 for one in now for line in one.tonals_hz)
    assert found >= 27


def test_an_hour_of_noise_whose_level_drifts_raises_at_most_one_contact():
    drift = 10 ** (0.1 * np.sin(2 * np.pi * np.arange(3600) / 3600)).repeat(RATE_HZ)
    assert len(Listening(sea(3600) * drift).passages) <= 1


@pytest.mark.parametrize(
    ("sound", "power"),
    [
        (lambda: tone(400, 100.25, 30), 2 * 1000 / RATE_HZ),
        (lambda: boat(400, 250, 12), 10**1.2 * (980 - 30) / 1000),
    ],
)
def test_the_level_at_the_peak_is_the_sound_s_own(sound, power):
    (passage,) = Listening(sea(400) + sound()).passages
    assert 10 * np.log10(passage.peak_power / power) == pytest.approx(0, abs=0.5)


@pytest.mark.parametrize(("speed_m_s", "range_m"), [(4, 80), (6, 200), (12, 300)])
def test_doppler_gives_speed_and_range_within_their_errors(speed_m_s, range_m):
    passing = boat(500, 250, 10, (311, 622), range_m=range_m, speed_m_s=speed_m_s, tonal_db=30)
    (closest,) = [one.closest for one in Listening(sea(500) + passing).passages]
    assert abs(closest.speed_m_s - speed_m_s) < closest.speed_sd_m_s < 0.1 * speed_m_s
    assert abs(closest.range_m - range_m) < closest.range_sd_m < 0.25 * range_m


def test_a_line_that_only_drifts_gives_no_speed():
    time_s = times(400)
    (passage,) = Listening(sea(400) + np.sin(2 * np.pi * (400 - 0.004 * time_s) * time_s)).passages
    assert passage.closest is None


@pytest.mark.parametrize(
    ("gap_s", "later_hz", "heard_s"),
    [(5, 100, [60]), (540, 100, [60]), (540, 137, [30, 30]), (86_400, 100, [30, 30])],
)
def test_a_contact_continues_over_a_gap_only_on_its_own_lines(gap_s, later_hz, heard_s):
    heard = Listening(sea(30) + tone(30, 100, 20)).hear(
        sea(30, 1) + tone(30, later_hz, 20), after_gap_s=gap_s
    )
    assert [one.heard_s for one in heard.passages] == pytest.approx(heard_s, abs=1)
    assert heard.passages[-1].last_heard == pytest.approx(60 + gap_s)
    assert not any(30 < one.peak < 30 + gap_s for one in heard.passages)


def test_boats_with_no_lines_in_two_duty_cycles_are_two_passages():
    heard = Listening(sea(60))
    for seed in (1, 2):
        heard.hear(4 * sea(60, seed), after_gap_s=540)
    assert [(one.first_heard, one.heard_s) for one in heard.passages] == [(600, 60), (1200, 60)]


def test_a_clock_that_goes_back_starts_another_passage():
    detector = PassageDetector(RATE_HZ)
    for index, second in enumerate(np.hsplit((sea(40) + tone(40, 100, 20))[None], 40)):
        detector.push(second, time=5000 * (index < 20) + index)
    assert [(one.first_heard, one.last_heard) for one in detector.passages.values()] == [(20, 40)]


def test_several_hydrophones_give_one_contact_and_say_which_hear_it():
    sound = np.array([sea(40, seed) for seed in range(4)])
    sound[1:3] += np.outer([1, 1.4], tone(40, 70.3, 20))
    assert [(one.beam, one.beams) for one in Listening(sound).contacts] == [(2, [1, 2])]


def test_a_boat_beside_one_of_several_hydrophones_is_found_there():
    sound = np.array([sea(300, seed) * gain for seed, gain in enumerate((1, 5, 0.3))])
    sound[2] += 0.3 * boat(300, 200, 10)
    assert [one.beam for one in Listening(sound).contacts] == [2]


@pytest.mark.parametrize("fault", ["dead", "clipping"])
def test_a_hydrophone_that_fails_and_comes_back_is_no_contact(fault):
    sound, detector = (
        np.array([sea(120, seed) * (1 + seed) for seed in range(3)]),
        PassageDetector(RATE_HZ, 3),
    )
    sound[0, 30 * RATE_HZ : 70 * RATE_HZ] *= 30 * (fault == "clipping")
    for index, second in enumerate(np.hsplit(sound.clip(-20, 20), 120)):
        assert not detector.push(second, [0] * (fault == "clipping" and 30 <= index < 70))


def test_an_excluded_band_raises_no_contact():
    detector = PassageDetector(RATE_HZ)
    detector.exclude([Exclusion((45, 55), np.ones(1, bool))])
    (contact,) = Listening(sea(20) + tone(20, 50, 30) + tone(20, 300, 15), detector).contacts
    assert contact.tonals_hz == pytest.approx([300], abs=0.2)


def test_the_display_is_whitened_and_its_statistic_passes_one_with_a_contact():
    heard = Listening(3 * sea(40))
    assert heard.detector.display.power.mean() == pytest.approx(1, abs=0.15)
    assert 0.2 < heard.detector.display.statistic[0] < 1
    assert heard.hear(3 * (sea(12, 1) + tone(12, 300, 12))).detector.display.statistic[0] > 1


@settings(max_examples=15)
@given(
    rate_hz=st.sampled_from([64, 100, 333.3, 1001, 2000]),
    channels=st.sampled_from([1, 2, 7]),
    scale=st.sampled_from([1e-9, 1.0, 32768.0, 1e9]),
    offset=st.sampled_from([0, 100]),
)
def test_a_loud_line_is_one_contact_on_any_feed(rate_hz, channels, scale, offset):
    count, hz = 44 * round(rate_hz), 0.213 * rate_hz
    sound = np.random.default_rng(101).normal(offset, size=(channels, count))
    sound[-1] += np.sqrt(1200 / rate_hz) * np.sin(2 * np.pi * hz * np.arange(count) / rate_hz)
    (contact,) = Listening(sound * scale, PassageDetector(rate_hz, channels)).contacts
    assert contact.beam == channels - 1
    assert pytest.approx(hz, abs=0.2) in contact.tonals_hz


def test_silence_is_never_all_clear():
    heard = Listening(sea(20)).hear(np.zeros(12 * RATE_HZ))
    assert heard.detector.warming_up
    assert not heard.detector.display.live.any()
    with pytest.raises(InputError, match="one second is 1 × 2000"):
        heard.detector.push(np.zeros((1, 512)))


@pytest.mark.parametrize("gap_s", [100, 2500])
def test_a_ferry_that_comes_back_within_the_hour_is_one_passage_each_time(gap_s):
    ferry = boat(500, 200, 8, (147, 294, 441), tonal_db=24) * (times(500) < 300)
    heard = Listening(sea(500) + ferry).hear(sea(500, 1) + ferry, after_gap_s=gap_s)
    assert [one.peak for one in heard.passages] == pytest.approx([200, 700 + gap_s], abs=4)


def test_a_boat_that_starts_its_engine_and_gathers_way_is_one_passage():
    time_s = times(620)
    along = (time_s - 400) / 150
    for seed in range(6):
        noise, cavitation = np.random.default_rng(seed).standard_normal((2, len(time_s)))
        lines = sum(np.sin(2 * np.pi * hz * time_s) for hz in (90, 135))
        propeller = 3 * cavitation * (1 + 0.6 * np.sin(2 * np.pi * 9 * time_s)) * (1 - along**2)
        engine = 0.4 * (lines + propeller) * (abs(along) < 1) / np.hypot(1, 2 * along)
        assert len(Listening(noise + engine).passages) == 1, seed
