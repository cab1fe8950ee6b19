import numpy as np
import pytest
from scipy.signal import find_peaks

from halocline.errors import InputError
from halocline.sonar.propeller.demon import demon_spectrum

TIME_S = np.arange(16 * 4096) / 4096
NOISE = np.random.default_rng(0).normal(size=TIME_S.size)


def wave(frequency_hz):
    return np.sin(2 * np.pi * frequency_hz * TIME_S)


def lines_hz(samples):
    frequency_hz, level_db = demon_spectrum(samples, 4096)
    return frequency_hz[find_peaks(level_db, height=12, distance=8)[0]].tolist()


@pytest.mark.parametrize("depths", [{12.0: 0.3}, {3.1: 0.15, 12.4: 0.3}, {}])
def test_each_modulation_of_a_noise_is_a_line(depths):
    samples = NOISE * (1 + sum(depth * wave(rate_hz) for rate_hz, depth in depths.items()))
    assert lines_hz(samples) == pytest.approx(list(depths), abs=0.1)


def test_loud_lines_that_beat_are_no_propeller():
    assert lines_hz(NOISE + 10 * (wave(700.3) + wave(711.9))) == []


def test_silence_has_a_flat_spectrum_and_too_little_is_refused():
    assert not demon_spectrum(np.zeros(4096), 4096)[1].any()
    with pytest.raises(InputError, match="at least one second"):
        demon_spectrum(NOISE[:4000], 4096)
