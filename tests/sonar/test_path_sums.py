import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from halocline.sonar.array.directions import BeamAxis
from halocline.sonar.detection.line_search import RATES
from halocline.sonar.detection.path_sums import PathSums, power_map

RING = BeamAxis(16, circular=True)
WINDOWS = pytest.mark.parametrize("window", [(8, 1, np.array([-0.28, 0, 0.28])), (10, 3, RATES)])


def sums_of(power, window):
    sums = PathSums(RING, power.shape[2], *window)
    for second in power.astype(np.float32):
        sums.push(power_map(second, RING))
    return sums


@WINDOWS
def test_a_louder_sound_never_sums_to_less(window):
    levels = np.geomspace(1, 1e30, 512) ** np.linspace(0, 1, 512) ** 3
    best = sums_of(np.ones((30, 16, 1)) * levels, window).best(np.zeros(16))[:, :-1].astype(int)
    assert (np.diff(best) >= 0).all()
    assert best[:, 0].max() < 20 < 150 < best[:, -1].min()


@settings(max_examples=15)
@given(beam=st.integers(0, 15), bin_=st.integers(3, 27), rate=st.sampled_from(RATES.tolist()))
def test_a_line_is_found_on_its_path_even_across_the_join_of_a_ring(beam, bin_, rate):
    power, ages_s = np.ones((30, 16, 32)), 29.5 - np.arange(30)
    power[np.arange(30), np.rint(beam - rate * ages_s).astype(int) % 16, bin_] += 2
    sums = sums_of(power, (10, 3, RATES))
    best = sums.best(np.zeros(1))
    found, column = np.unravel_index(best.argmax(), best.shape)
    assert column == bin_
    rates, excess = sums.paths_at(np.array([found]), np.array([bin_]))
    assert rates[0] == pytest.approx(rate, abs=0.1)
    assert RING.distance(found - 15 * rates[0], beam - 15 * rate) < 0.7
    assert excess[0].argmax() == 1
