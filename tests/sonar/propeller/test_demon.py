import numpy as np
import pytest

from halocline.errors import InputError
from halocline.sonar.propeller.demon import demon_spectrum, propeller_rates

TIME_S = np.arange(16 * 4096) / 4096
NOISE = np.random.default_rng(0).normal(size=TIME_S.size)


def wave(frequency_hz):
    return np.sin(2 * np.pi * frequency_hz * TIME_S)


@pytest.mark.parametrize(
    ("depths", "expected"),
    [
        ({12.0: 0.3}, (None, 12.0)),
        ({3.1: 0.15, 12.4: 0.3}, (3.1, 12.4)),
        ({3.1: 0.3, 15.5: 0.15}, (3.1, 15.5)),
        ({}, (None, None)),
    ],
)
def test_the_rates_of_a_modulated_noise_are_found(depths, expected):
    samples = NOISE * (1 + sum(depth * wave(rate_hz) for rate_hz, depth in depths.items()))
    assert propeller_rates(*demon_spectrum(samples, 4096)) == pytest.approx(expected, abs=0.2)


def test_loud_lines_that_beat_are_no_propeller():
    samples = NOISE + 10 * (wave(700.3) + wave(711.9))
    assert propeller_rates(*demon_spectrum(samples, 4096)) == (None, None)


def test_silence_has_a_flat_spectrum_and_too_little_is_refused():
    assert not demon_spectrum(np.zeros(4096), 4096)[1].any()
    with pytest.raises(InputError, match="at least one second"):
        demon_spectrum(NOISE[:4000], 4096)
