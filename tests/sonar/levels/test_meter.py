import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from halocline.packing import pack, unpack
from halocline.sonar.levels import LevelMeter
from halocline.sonar.levels.bands import hybrid_millidecades

RATE = 2000


def noise(seconds, rate=RATE):
    return np.random.default_rng(1).normal(0, 0.01, round(seconds * rate)).astype(np.float32)


def measured(samples, time=0.0, rate=RATE, **options):
    meter = LevelMeter(rate, **options)
    return meter, meter.push(samples, time) + meter.finish()


def test_the_hybrid_bands_are_the_published_ones():
    bands = hybrid_millidecades(24_000)
    assert bands.centres_hz[[0, 434, 435, 436]] == pytest.approx([0, 434, 435.01, 436.01], abs=0.005)
    assert bands.edges_hz[797] == pytest.approx(1000)
    assert np.array_equal(hybrid_millidecades(1001).centres_hz, bands.centres_hz[:797])


@pytest.mark.parametrize("rate", [2000, 1001, 4096.5])
def test_white_noise_has_the_levels_that_its_variance_gives(rate):
    meter, [minute] = measured(noise(59.9, rate), rate=rate, full_scale_db=170)
    density_db = 170 + 10 * np.log10(1e-4 / (rate / 2))
    assert minute.broadband_db == pytest.approx(density_db + 10 * np.log10(rate / 2 - 10), abs=0.05)
    assert 10 * np.log10(np.mean(10 ** (minute.psd_db[1:] / 10))) == pytest.approx(density_db, abs=0.05)
    widths_hz = meter.decidecades.centres_hz * (10**0.05 - 10**-0.05)
    assert minute.decidecade_db[10:] == pytest.approx(density_db + 10 * np.log10(widths_hz[10:]), abs=0.3)


def test_the_bands_of_one_hertz_are_welchs_spectrum():
    sound = np.cumsum(noise(60))
    _, [minute] = measured(sound)
    expected = signal.welch(sound.astype(float), RATE, "hann", RATE, detrend=False)[1]
    assert minute.psd_db[:434] == pytest.approx(10 * np.log10(expected[:434]), abs=0.005)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(100, 200_000))
def test_any_block_length_gives_the_same_minutes(length):
    sound, start = noise(100), 1.7e9 + 0.25
    meter = LevelMeter(RATE)
    blocks = range(0, len(sound), length)
    minutes = [one for at in blocks for one in meter.push(sound[at : at + length], start + at / RATE)]
    minutes += meter.finish()
    whole = measured(sound, start)[1]
    assert [(one.start, one.recorded_s) for one in minutes] == [
        (1.7e9 - 20, 39.75),
        (1.7e9 + 40, 60),
    ]
    for one, other in zip(minutes, whole, strict=True):
        assert one.psd_db == pytest.approx(other.psd_db, abs=1e-3)


def test_a_minute_is_given_with_its_last_sample():
    assert [one.start for one in LevelMeter(RATE).push(noise(60), 120.0)] == [120]


def test_what_was_not_recorded_neither_counts_nor_lowers_the_level():
    meter, sound = LevelMeter(RATE), noise(30)
    sound[5 * RATE : 15 * RATE] = 0
    sound[20 * RATE] = np.nan
    minutes = meter.push(sound, 0) + meter.push(noise(10), 45) + meter.push(noise(5), 600) + meter.finish()
    assert [one.start for one in minutes] == [0, 600]
    assert [one.recorded_s for one in minutes] == pytest.approx([30, 5], abs=1)
    assert minutes[0].broadband_db == pytest.approx(-40, abs=0.25)


def test_a_restart_keeps_the_minute_so_far():
    first, second = LevelMeter(48_000), LevelMeter(48_000)
    first.push(10 * noise(9, 48_000), 0)
    second.restore(unpack(pack(first.state())))
    [minute] = second.push(noise(9, 48_000), 51)
    assert minute.recorded_s == pytest.approx(18, abs=1)
    assert minute.broadband_db == pytest.approx(-23, abs=0.3)


def test_a_recorder_s_offset_does_not_raise_the_quietest_bands():
    hiss = 2e-8 * np.random.default_rng(5).normal(size=20 * 48_000)
    sound = (hiss + 0.08).astype(np.float32)
    meter = LevelMeter(48_000)
    with_offset, without = (
        (meter.push(one, 0) + meter.finish())[0].psd_db for one in (sound, sound - np.float32(0.08))
    )
    assert with_offset[0] == pytest.approx(10 * np.log10(0.08**2 * 2 / 3), abs=0.01)
    assert np.abs(with_offset - without)[2:].max() < 0.01
