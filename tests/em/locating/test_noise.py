import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from halocline.em.locating.noise import measure_noise

FREQUENCY_HZ = np.geomspace(1, 1e4, 101)
SMOOTH = 0.3 * np.sin(np.log(FREQUENCY_HZ))


@given(st.floats(5e-4, 0.05), st.floats(0, 0.4), st.integers(0, 1000))
def test_the_level_is_measured_through_a_signal_and_missing_cells(level, missing, seed):
    random = np.random.default_rng(seed)
    values = SMOOTH + level * random.standard_normal((11, 2, 101))
    values[random.random(values.shape) < missing] = np.nan
    assert measure_noise(values, FREQUENCY_HZ).level == pytest.approx(level, rel=0.15)


def test_a_noisy_receiver_gets_its_own_level_and_a_spike_is_skipped():
    values = SMOOTH + 1e-3 * np.random.default_rng(0).standard_normal((11, 2, 101))
    values[4, 0] += 0.03 * np.random.default_rng(1).standard_normal(101)
    values[7, 1, 50] += 0.1
    deviation = measure_noise(values, FREQUENCY_HZ).deviation
    assert np.median(deviation[4, 0]) == pytest.approx(0.03, rel=0.4)
    assert np.median(deviation[5]) == pytest.approx(1e-3, rel=0.4)
    assert deviation[7, 1, 50] == np.inf
