import numpy as np
import pytest

from benchmarks.em_reference import table
from benchmarks.real_seas import modelled, solid_error
from halocline.em import Body, Layer, forward
from halocline.errors import InputError


@pytest.mark.parametrize("index", range(3))
def test_a_small_body_agrees_with_a_full_three_dimensional_solver(index):
    """On its mesh of 1 m, the solver is 4 to 5.5% stronger at all but the highest frequency."""
    assert solid_error(table("solid")[index]) < 0.06


@pytest.mark.parametrize("index", range(3))
def test_seabed_receivers_agree_with_finite_volumes(index):
    scene = table("seabed")[index]
    (level_m,) = set(scene.receivers_m[:, 2])
    expected = scene.log_impedance[0] - np.log(scene.truth["ground"]) / 2
    found = modelled(scene, [Layer(level_m, scene.truth["ground"])]) - np.log(scene.truth["ground"]) / 2
    assert np.linalg.norm(found - expected) < 0.06 * np.linalg.norm(expected)


def test_a_receiver_just_under_the_surface_reads_what_one_on_it_does():
    afloat, under = (forward([Body(5, 20, 10, 8, 10)], receiver_depth_m=depth_m) for depth_m in (0, 1e-3))
    np.testing.assert_allclose(under.phase_deg, afloat.phase_deg, atol=0.02)


def test_a_long_body_level_with_a_receiver_is_refused():
    with pytest.raises(InputError, match="level with a receiver"):
        forward([Body(5, 20, 10, 8, 10)], receiver_depth_m=21)
