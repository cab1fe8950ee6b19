import numpy as np
import pytest

from halocline.maps import movement, stress

TRIANGLE = [[0, 0], [3, 0], [0, 4]]


def test_stress_allows_the_map_any_size():
    assert stress(TRIANGLE, 7 * np.array(TRIANGLE)) == pytest.approx(0, abs=1e-12)
    # D = 3, 4, 5 and L = 0, 4, 4.
    assert stress(TRIANGLE, [[0], [0], [4]]) == pytest.approx(1 - 36**2 / (50 * 32))
    assert stress(TRIANGLE, [[1], [1], [1]]) == 1


def test_movement_is_a_share_of_the_radius():
    assert movement([[8, 0], [12, 0]], [[8, 1], [12, 1]]) == pytest.approx(0.5)
