import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.ingest import SEA_SLOPE_DB, gain_db, nine_tonals, power_gain, train
from halocline.sonar.conditioning.fir import StreamingFir
from halocline.sonar.ica.ica_filter import FilterTraining
from halocline_simulators.sonar import Noise, Scene


def learn(sound, rate=1024):
    training = FilterTraining(rate)
    for second in np.split(sound.astype(np.float32), sound.shape[1] // rate, axis=1):
        training.add(second)
    return training.learn()


@pytest.mark.parametrize(("slope_db", "least_db"), [(0, 15), (SEA_SLOPE_DB, 11)])
def test_nine_tonals_gain_what_the_method_promises(slope_db, least_db):
    gain, kept = gain_db(nine_tonals(1, slope_db), 1)
    assert gain >= least_db
    assert kept == 9


def test_every_line_that_it_finds_passes_whatever_the_noise_did():
    lines_hz = [110, 220, 330, 517]
    tones = 0.45 * np.sin(2 * np.pi * np.outer(lines_hz, np.arange(8 * 2048) / 2048))
    ship = tones[:3].sum(axis=0)
    for seed in range(20):
        sound = np.random.default_rng(seed).standard_normal((8, 8 * 2048))
        sound[:3] += [ship, tones[3], ship / 2]
        assert np.abs(np.fft.rfft(learn(sound, 2048).taps, 2048))[lines_hz].min() > 0.7, seed


def test_a_tonal_that_it_never_met_is_removed():
    assert power_gain(train(nine_tonals(2, 0), 2).learn(), np.array([1500.0])) < 1e-4


@pytest.mark.parametrize("slope_db", [0, SEA_SLOPE_DB])
def test_with_no_lines_it_passes_everything(slope_db):
    learned = train(Scene(noise=Noise(slope_db_per_octave=slope_db)), 3).learn()
    assert (learned.taps.tolist(), learned.lines_hz) == ([1], ())


@pytest.mark.parametrize(
    ("scale", "noise", "offset"), [(1, 1, 0), (1e-9, 1, 0), (1e9, 1, 0), (1, 1, 1e3), (1, 1e-3, 0), (1, 0, 0)]
)
def test_a_line_passes_whatever_the_units_offset_or_noise(scale, noise, offset):
    sound = noise * np.random.default_rng(0).standard_normal((3, 8192))
    sound[0] += np.sin(2 * np.pi * 200.3 * np.arange(8192) / 1024)
    sound[2] = 0
    learned = learn(scale * sound + offset)
    response = np.abs(np.fft.rfft(learned.taps, 10240))
    assert response[2003] == pytest.approx(1, abs=0.05)
    assert response.max() < 1.2
    np.testing.assert_array_equal(learned.taps, learned.taps[::-1])


@given(cuts=st.lists(st.integers(1, 499), max_size=6, unique=True), length=st.sampled_from([1, 3, 101]))
def test_the_fir_equals_a_convolution_in_blocks_of_any_size(cuts, length):
    random = np.random.default_rng(0)
    taps, sound = random.standard_normal(length), random.standard_normal((2, 500), np.float32)
    sound.flags.writeable = False
    fir = StreamingFir(taps)
    filtered = np.hstack([fir.process(block) for block in np.split(sound, sorted(cuts), axis=1)])
    np.testing.assert_allclose(filtered, [np.convolve(row, taps)[:500] for row in sound], atol=1e-4)
