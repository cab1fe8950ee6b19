import numpy as np
import pytest

from benchmarks.em_reference import table
from benchmarks.real_seas import modelled, solid_error
from halocline.em import Body, Layer, forward
from halocline.errors import InputError


@pytest.mark.parametrize("index", range(3))
def test_a_small_body_agrees_with_a_full_three_dimensional_solver(index):
    """Most of the difference is the solver's, and falls with the size of its cells."""
    assert solid_error(table("solid")[index]) < 0.05


@pytest.mark.parametrize("ohm_m", [0.08, 10])
def test_at_low_frequency_a_sphere_is_maxwells_dipole_and_its_image(ohm_m):
    x_m = np.arange(0.0, 60, 5)
    snapshot = forward([Body(0, 20, 10, 10, ohm_m, 10)], 0.25, receiver_x_m=x_m, frequency_hz=[1e-5])
    moment_m3 = 5**3 * (0.25 - ohm_m) / (0.25 + 2 * ohm_m)
    expected = 2 * moment_m3 * (2 * x_m**2 - 20**2) / np.hypot(x_m, 20) ** 5
    found = np.sqrt(snapshot.apparent_resistivity_ohm_m[:, 0] / 0.25) - 1
    assert np.linalg.norm(found - expected) < 0.004 * np.linalg.norm(expected)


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
