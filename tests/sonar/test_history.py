import numpy as np
import pytest

from halocline.sonar.array.directions import BeamAxis
from halocline.sonar.detection.coherent import LONG_TESTS, SHORT_TESTS
from halocline.sonar.spectra.band import SearchBand
from halocline.sonar.spectra.frames import Framer, power_of
from halocline.sonar.spectra.history import CUT_BINS, SpectrumHistory
from halocline.sonar.spectra.whitening import Whitener


def history_of(samples, rate_hz):
    band, beams = SearchBand(rate_hz), len(samples)
    framer, whitener = Framer(band), Whitener(band, beams, across_beams=True)
    history = SpectrumHistory(band, BeamAxis(beams, circular=False))
    for block in np.hsplit(samples.astype(np.float32), samples.shape[1] // rate_hz):
        frames, live = framer.push(block)
        history.push(frames, whitener.push(frames, power_of(frames), live))
    return history


@pytest.mark.parametrize(("rate_hz", "tone_hz"), [(512, 100.3), (512, 101.3), (511, 200.7), (511, 201.7)])
def test_a_cut_is_the_tone_moved_to_0_hz_with_its_snr(rate_hz, tone_hz):
    samples = np.random.default_rng(0).normal(size=(32, 32 * rate_hz))
    snr = 2.0
    samples[7] += np.sqrt(4 * snr / rate_hz) * np.sin(2 * np.pi * tone_hz * np.arange(32 * rate_hz) / rate_hz)
    signal = history_of(samples, rate_hz).cut(np.array([tone_hz]), np.array([[7.0]]), np.zeros(1), 30)
    assert abs(signal.mean()) ** 2 * CUT_BINS == pytest.approx(snr, rel=0.4)


@pytest.mark.parametrize(("rate_hz", "band_hz"), [(512, None), (511, None), (512, (51, 200))])
@pytest.mark.parametrize("tone_hz", [100.0, 101.3, 102.5, 103.9])
def test_half_of_each_cell_gives_the_whole_tone_back(rate_hz, band_hz, tone_hz):
    band = SearchBand(rate_hz, band_hz)
    framer, history = Framer(band), SpectrumHistory(band, BeamAxis(2, circular=False))
    tone = np.sin(2 * np.pi * tone_hz * np.arange(10 * rate_hz) / rate_hz + 1)
    for block in np.hsplit(np.outer([1, 0.1], tone).astype(np.float32), 10):
        history.push(framer.push(block)[0])
    cuts = history.cut(np.array([tone_hz - band.first_bin]), np.array([[0.0], [1]]), np.zeros(1), 8)
    loud, faint = cuts[:, 0]
    assert loud[:-3].std() < 0.05 * abs(loud.mean())  # the last half second still waits for its next frame
    assert faint.mean() == pytest.approx(0.1 * loud.mean(), rel=0.05)


def test_where_frames_overlap_a_cut_keeps_the_phase_between_hydrophones_even_beside_a_gap():
    band = SearchBand(512)
    framer, history = Framer(band), SpectrumHistory(band, BeamAxis(2, circular=False))
    tones = np.sin(2 * np.pi * 100.5 * np.arange(4 * 512) / 512 + np.array([[0], [1]]))
    for index, block in enumerate(np.hsplit(tones.astype(np.float32), 4)):
        if index == 2:
            framer.interrupt()
        history.push(framer.push(block)[0])
    first, second = history.cut(np.array([100.5]), np.array([[0.0], [1]]), np.zeros(1), 5)[:, 0]
    overlapped = history.overlapped(5)
    assert overlapped.sum() == 2 * CUT_BINS
    assert np.angle(second[overlapped] / first[overlapped]) == pytest.approx(1, abs=0.02)


def test_a_sea_that_grows_louder_is_not_taken_for_hum_on_all_beams():
    band, rng = SearchBand(1024), np.random.default_rng(0)
    framer, whitener = Framer(band), Whitener(band, 64, across_beams=True)
    for second in range(16):
        frames, live = framer.push(rng.normal(size=(64, 1024)).astype(np.float32) * (1 if second < 9 else 2))
        assert np.median(whitener.push(frames, power_of(frames), live).lift) < 1.05


def test_noise_has_the_power_that_each_test_expects_even_between_correlated_beams():
    noise = np.random.default_rng(0).normal(size=(65, 31 * 512))
    history = history_of(noise[1:] + noise[:-1], 512)
    bins = np.arange(20.0, 240, 2)
    signals = history.cut(bins, np.arange(2.5, 60, 3)[:, None] + 0 * bins, 0 * bins, 30).reshape(-1, 180)
    for test in SHORT_TESTS + LONG_TESTS:
        assert 0.88 < test.power(signals)[len(test.offsets) // 2].mean() / test.noise_power < 1.04
