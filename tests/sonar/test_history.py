import numpy as np
import pytest

from halocline.sonar.array.directions import BeamAxis
from halocline.sonar.detection.coherent import LONG_TESTS, SHORT_TESTS
from halocline.sonar.spectra.band import SearchBand
from halocline.sonar.spectra.frames import Framer
from halocline.sonar.spectra.history import CUT_BINS, SpectrumHistory
from halocline.sonar.spectra.whitening import Whitener


def history_of(samples, rate_hz):
    band, beams = SearchBand(rate_hz), len(samples)
    framer, whitener = Framer(band), Whitener(band, beams, across_beams=True)
    history = SpectrumHistory(band, BeamAxis(beams, circular=False))
    for block in np.hsplit(samples.astype(np.float32), samples.shape[1] // rate_hz):
        second = whitener.push(*framer.push(block))
        history.push(second.frames, 2 * second.power.max(axis=0)[::2], second.correlation)
    return history


@pytest.mark.parametrize(("rate_hz", "tone_hz"), [(512, 100.3), (512, 101.3), (511, 200.7), (511, 201.7)])
def test_a_cut_is_the_tone_moved_to_0_hz_with_its_snr(rate_hz, tone_hz):
    samples = np.random.default_rng(0).normal(size=(32, 32 * rate_hz))
    snr = 2.0
    samples[7] += np.sqrt(4 * snr / rate_hz) * np.sin(2 * np.pi * tone_hz * np.arange(32 * rate_hz) / rate_hz)
    signal = history_of(samples, rate_hz).cut(np.array([tone_hz]), np.array([[7.0]]), np.zeros(1), 30)
    assert abs(signal.mean()) ** 2 * CUT_BINS == pytest.approx(snr, rel=0.4)


def test_noise_has_the_power_that_each_test_expects_even_between_correlated_beams():
    noise = np.random.default_rng(0).normal(size=(65, 31 * 512))
    history = history_of(noise[1:] + noise[:-1], 512)
    bins = np.arange(20.0, 240, 2)
    signals = history.cut(bins, np.arange(2.5, 60, 3)[:, None] + 0 * bins, 0 * bins, 30).reshape(-1, 180)
    for test in SHORT_TESTS + LONG_TESTS:
        assert 0.88 < test.power(signals)[len(test.offsets) // 2].mean() / test.noise_power < 1.04
