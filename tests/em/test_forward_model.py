import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from halocline.em import Body, Layer, forward, layered_impedance
from halocline.em.forward.rational import expand
from halocline.errors import InputError
from tests.em import references
from tests.em.references import differences, paper_bodies

BODY = Body(0, 20, 5, 8, 0.066)


def assert_within_limits(snapshot, reference):
    share, degrees = differences(snapshot, reference)
    assert share < 1e-3
    assert degrees < 0.03


def test_the_papers_nine_snapshots_match_the_reference_table():
    snapshots = references.paper_snapshots()
    assert len(snapshots) == 9
    for time_s, reference in snapshots:
        assert_within_limits(forward(paper_bodies(time_s)), reference)


@pytest.mark.parametrize("conductor_ohm_m", [1e-8, 1e-20])
def test_the_three_segment_slab_matches_its_analytic_series(conductor_ohm_m):
    assert_within_limits(references.slab(conductor_ohm_m), references.slab_snapshot())


def test_commemi_2d_1_is_within_the_spread_of_its_codes():
    np.testing.assert_allclose(references.commemi(), references.COMMEMI_OHM_M, rtol=0.05)


@pytest.mark.parametrize("resistivity_ohm_m", [0.02, 10])
def test_a_body_2_m_down_over_a_seabed_matches_extrapolated_finite_volumes(resistivity_ohm_m):
    body, seabed, x_m, hz = Body(0, 6, 10, 8, resistivity_ohm_m), Layer(30, 2), [0, 5, 9], [10, 3000]
    coarse, fine = (references.finite_volumes(body, 0.25, seabed, x_m, hz, cells) for cells in (16, 32))
    for name in ("apparent_resistivity_ohm_m", "phase_deg"):
        getattr(fine, name)[:] += (getattr(fine, name) - getattr(coarse, name)) / 3
    assert_within_limits(forward([body], 0.25, layers=[seabed], receiver_x_m=x_m, frequency_hz=hz), fine)


def test_an_empty_sea_reads_its_own_resistivity_at_45_degrees():
    snapshot = forward([], 0.3)
    np.testing.assert_allclose(snapshot.apparent_resistivity_ohm_m, np.full((11, 101), 0.3))
    np.testing.assert_allclose(snapshot.phase_deg, 45)


def test_a_thin_sea_on_an_insulator_has_the_impedance_of_its_conductance():
    assert layered_impedance(1e-2, 0.25, [Layer(10, 1e16)]) == pytest.approx(0.25 / 10, rel=1e-4)


def test_a_very_wide_body_is_a_layer():
    assert_within_limits(
        forward([Body(0, 15, 1e5, 10, 2)]), forward([], layers=[Layer(20, 0.196), Layer(10, 2)])
    )


def test_two_touching_halves_are_one_body():
    halves = [Body(x_m, 20, 2.5, 8, 0.066) for x_m in (-1.25, 1.25)]
    assert_within_limits(forward(halves), forward([BODY]))


def test_an_insulator_reads_the_same_however_perfect():
    assert_within_limits(*(forward([Body(0, 6, 10, 8, ohm_m)]) for ohm_m in (1e4, 1e15)))


def test_a_reading_does_not_depend_on_the_other_receivers_and_frequencies_or_their_order():
    wide = forward([BODY], receiver_x_m=[1e5, 2.5, -7, 2.5], frequency_hz=[1e6, 100, 1e-3, 30])
    alone = forward([BODY], receiver_x_m=2.5, frequency_hz=100)
    np.testing.assert_allclose(wide.phase_deg[[1, 3], 1], alone.phase_deg[0, 0], atol=0.01)
    np.testing.assert_allclose(wide.apparent_resistivity_ohm_m[0], 0.196, rtol=1e-6)


def test_the_answer_moves_smoothly_with_the_body():
    bodies = ([Body(0, depth_m, 10, 8, 10)] for depth_m in np.arange(40, 50, 0.25))
    phases = np.radians([forward(body).phase_deg for body in bodies])
    assert abs(np.diff(phases, 3, axis=0)).max() < 2e-5


@settings(max_examples=8)
@given(st.floats(2, 80), st.floats(1, 30), st.floats(1, 30), st.floats(-3, 3), st.floats(10, 200))
def test_a_finer_mesh_agrees(top_m, width_m, height_m, log_ohm_m, seabed_m):
    scene = {"bodies": [Body(3, top_m + height_m / 2, width_m, height_m, 10**log_ohm_m)]}
    scene["layers"] = [Layer(seabed_m, 2)]
    assert_within_limits(forward(**scene), forward(**scene, refinement=1.5))


@given(st.floats(0, 1e8), st.floats(1, 1e4))
def test_the_expansion_inverts_any_eigenvalue_within_its_tolerance(eigenvalue, highest):
    expansion, s = expand(1.0, highest, 1e-3), 1j * np.geomspace(1, highest, 7)
    poles = eigenvalue + expansion.shifts[expansion.turns]
    terms = np.cumprod([1, *((eigenvalue - expansion.nodes) / poles)[:-1]]) / poles
    np.testing.assert_allclose(terms @ expansion.weights(s), 1 / (eigenvalue + s), rtol=1.1e-3)


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: Body(0, 3, 5, 8, 1), "above the surface"),
        (lambda: Body(0, 20, 0, 8, 1), "width_m"),
        (lambda: Body(0, 20, 5, 8, -1), "resistivity_ohm_m"),
        (lambda: Body(np.nan, 20, 5, 8, 1), "finite"),
        (lambda: Layer(0, 1), "top_m"),
        (lambda: forward([BODY, Body(4, 22, 5, 8, 1)]), "overlap"),
        (lambda: forward([Body(9 * n, 20, 5, 8, 1) for n in range(500)]), "at most"),
        (lambda: forward([BODY], 0), "sea_resistivity_ohm_m"),
        (lambda: forward([BODY], layers=[Layer(50, 1), Layer(50, 2)]), "two layers"),
        (lambda: forward([BODY], frequency_hz=[0, 1]), "frequency_hz"),
        (lambda: forward([BODY], receiver_x_m=[]), "receiver_x_m"),
        (lambda: forward([BODY], refinement=100), "refinement"),
    ],
)
def test_an_impossible_scene_is_refused_with_its_cause(attempt, cause):
    with pytest.raises(InputError, match=cause):
        attempt()
