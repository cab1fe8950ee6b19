import numpy as np
import pytest
import soundfile
import soxr

from halocline.packing import pack, unpack
from halocline.sonar.propeller.demon import envelope
from halocline.sonar.propeller.rates import PropellerRates

RATE = 2048


def modulated(depths, seconds=24, seed=0):
    time_s = np.arange(seconds * RATE) / RATE
    swing = sum(depth * np.sin(2 * np.pi * rate_hz * time_s) for rate_hz, depth in depths.items())
    return (np.random.default_rng(seed).normal(size=time_s.size) * (1 + swing)).reshape(seconds, RATE)


def answers(seconds, propeller=None):
    propeller = propeller or PropellerRates(seconds.shape[1])
    return [propeller.push(second) or propeller.rates() for second in seconds]


def recorded(path):
    sound, rate = soundfile.read(path, dtype="float32", frames=60 * 48_000)
    sound = soxr.resample(sound, rate, 16_000)
    return sound[: len(sound) // 16_000 * 16_000].reshape(-1, 16_000)


@pytest.mark.parametrize(
    ("depths", "expected"),
    [
        ({}, (None, None)),
        ({39: 0.3}, (None, 39)),
        ({3.1: 0.15, 12.4: 0.3}, (3.1, 12.4)),
        ({2.1: 0.25, 10.5: 0.15}, (2.1, 10.5)),
        ({7: 0.2, 14: 0.15, 21: 0.1}, (None, 7)),
        ({1.7: 0.1, 3.4: 0.1, 5.1: 0.08, 10.2: 0.25, 20.4: 0.15}, (1.7, 10.2)),
    ],
    ids=["noise", "blades alone", "four blades", "a loud shaft", "harmonics are not blades", "six blades"],
)
@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_each_rate_is_withheld_or_right(depths, expected, scale):
    given = answers(modulated(depths) * scale)
    assert given[-1] == pytest.approx(expected, abs=0.05)
    for rates in given:
        assert all(
            rate is None or rate == pytest.approx(true, abs=0.05)
            for rate, true in zip(rates, expected, strict=True)
        )


def test_a_rhythm_too_weak_for_eight_seconds_is_found_in_a_minute():
    given = answers(modulated({11: 0.032}, 60))
    assert (given[7], given[-1]) == ((None, None), (None, pytest.approx(11, rel=0.01)))


def test_rates_outlast_a_fade_and_follow_a_change_of_speed():
    slow, fast = modulated({2: 0.15, 8: 0.3}, 16), modulated({2.6: 0.15, 10.4: 0.3}, 48)
    given = answers(np.vstack([slow, modulated({}, 120, seed=1), fast]))
    assert given[135] == pytest.approx((2, 8), rel=0.015)
    assert given[-1] == pytest.approx((2.6, 10.4), rel=0.01)


def test_another_vessels_lines_can_be_left_out():
    propeller = PropellerRates(RATE)
    for seconds in np.split(modulated({7.3: 0.3, 31: 0.15}), 6):
        propeller.push_envelope(envelope(seconds), ignoring_hz=[7.3, 14.6])
    assert propeller.rates() == (None, pytest.approx(31, rel=0.01))


def test_a_restored_estimate_continues_identically():
    seconds, first, second = modulated({3.1: 0.1, 12.4: 0.2}), PropellerRates(RATE), PropellerRates(RATE)
    answers(seconds[:10], first)
    second.restore(unpack(pack(first.state())))
    assert answers(seconds[10:], second) == answers(seconds[10:], first)


def test_real_ships_keep_one_blade_rate_and_have_at_least_three_blades(shared_data):
    steady = 0
    for path in [*shared_data.glob("ships/*"), *shared_data.glob("labelled/vessel/*tanker*")]:
        given = answers(recorded(path))
        blades_hz = [blade_hz for _, blade_hz in given if blade_hz]
        assert not blades_hz or max(blades_hz) < 1.05 * min(blades_hz), path.name
        assert all(blade_hz / shaft_hz > 2.5 for shaft_hz, blade_hz in given if shaft_hz), path.name
        steady += bool(blades_hz)
    assert steady >= 7
