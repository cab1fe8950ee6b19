import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from halocline.errors import InputError
from halocline.maps import SelfOrganizingMap
from halocline.maps.grid import Grid
from halocline.maps.matching import Matcher

TOPOLOGIES = ["rectangular", "hexagonal"]


def sheet(seed, count=1200):
    """A gently bent square in three dimensions."""
    u, v = np.random.default_rng(seed).uniform(-1, 1, (2, count))
    return np.column_stack([u, v, 0.3 * np.sin(2 * u) * v])


def sites(rows, columns, topology):
    if topology == "rectangular":
        return np.array([(row, column) for row in range(rows) for column in range(columns)], float)
    return np.array(
        [(row * 3**0.5 / 2, column + row % 2 / 2) for row in range(rows) for column in range(columns)]
    )


def textbook_epoch(points, weights, positions, sigma):
    winners = np.nansum((points[:, None] - weights) ** 2, axis=2).argmin(axis=1)
    closeness = np.exp(-cdist(positions, positions[winners], "sqeuclidean") / (2 * sigma**2))
    return closeness @ np.nan_to_num(points) / (closeness @ ~np.isnan(points))


@given(
    rows=st.integers(1, 7),
    columns=st.integers(1, 7),
    topology=st.sampled_from(TOPOLOGIES),
    missing=st.sampled_from([0, 0.1]),
    sigma=st.floats(0.5, 4),
)
def test_a_batch_epoch_is_the_textbooks(rows, columns, topology, missing, sigma):
    rng = np.random.default_rng(rows * columns)
    points, weights = rng.normal(size=(80, 5)), rng.normal(size=(rows * columns, 5))
    points[rng.random(points.shape) < missing] = np.nan
    learned = Matcher(points, weights).batch_epochs(weights, Grid(rows, columns, topology), [sigma])
    expected = textbook_epoch(points, weights, sites(rows, columns, topology), sigma)
    np.testing.assert_allclose(learned, expected, atol=1e-5)


def test_searching_a_smooth_map_within_its_span_changes_next_to_nothing():
    points = np.random.default_rng(0).normal(size=(1500, 40)) * np.geomspace(1, 0.05, 40)
    weights = SelfOrganizingMap(14, 14, epochs=3, sigma_end=6).fit(points).weights_.reshape(-1, 40)
    learned = Matcher(points, weights).batch_epochs(weights, Grid(14, 14), [4.0])
    np.testing.assert_allclose(
        learned, textbook_epoch(points, weights, sites(14, 14, "rectangular"), 4), atol=0.005
    )


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_the_measures_follow_their_definitions(topology):
    points = np.random.default_rng(1).normal(size=(500, 4))
    som = SelfOrganizingMap(5, 7, topology=topology, sigma_end=0.5).fit(points)
    units, positions = som.weights_.reshape(35, 4), sites(5, 7, topology)
    distances = cdist(points, units)
    first, second = distances.argsort(axis=1).T[:2]
    touching = cdist(positions, positions) < 1.5
    np.fill_diagonal(touching, False)
    assert touching.sum(axis=1).max() == {"rectangular": 8, "hexagonal": 6}[topology]
    np.testing.assert_array_equal(som.predict(points), first)
    np.testing.assert_allclose(som.transform(points), positions[first])
    np.testing.assert_array_equal(som.hits(points).ravel(), np.bincount(first, minlength=35))
    np.testing.assert_allclose(som.u_matrix().ravel(), cdist(units, units).mean(axis=1, where=touching))
    assert som.quantisation_error(points) == pytest.approx(distances.min(axis=1).mean())
    assert som.topographic_error(points) == pytest.approx(1 - touching[first, second].mean())


@pytest.mark.parametrize("topology", TOPOLOGIES)
@pytest.mark.parametrize("shape", [(4, 4), (3, 5), (4, 5)])
def test_a_grids_symmetries_keep_its_distances(shape, topology):
    positions = sites(*shape, topology)
    for order in Grid(*shape, topology).symmetries():
        np.testing.assert_allclose(cdist(positions[order], positions[order]), cdist(positions, positions))


@pytest.mark.parametrize("topology", TOPOLOGIES)
@pytest.mark.parametrize("rule", ["batch", "sequential"])
def test_a_square_is_covered_in_order(rule, topology):
    som = SelfOrganizingMap(rule=rule, topology=topology, random_state=0).fit(sheet(0))
    # A perfect lattice of spacing 0.2 leaves a mean distance of 0.077.
    assert som.quantisation_error(sheet(1)) < 0.13
    assert som.topographic_error(sheet(1)) < 0.05


def test_the_sequential_rule_has_the_papers_rate():
    # One unit is a running mean, whose variance at the end is Σ η²·Π(1 − η)² of the data's.
    rates = 0.1 * np.exp(-np.arange(2000) / 1000)
    kept = np.append(np.cumprod((1 - rates)[::-1])[::-1][1:], 1)
    points = np.random.default_rng(0).normal(size=(2000, 400))
    som = SelfOrganizingMap(1, 1, epochs=1, rule="sequential", random_state=0).fit(points)
    assert som.weights_.var() == pytest.approx(np.sum((rates * kept) ** 2) + 1 / 2000, rel=0.2)


@pytest.mark.parametrize("rule", ["batch", "sequential"])
def test_missing_values_are_left_out_and_can_be_read_off_the_map(rule):
    whole = np.tile(sheet(0), 2)
    holed = np.where(np.random.default_rng(1).random(whole.shape) < 0.2, np.nan, whole)
    som = SelfOrganizingMap(rule=rule, random_state=0).fit(np.vstack([holed, np.full(6, np.nan)]))
    guessed = som.weights_.reshape(-1, 6)[som.predict(holed)]
    assert np.median(np.abs(guessed - whole)[np.isnan(holed)]) < 0.08


def test_a_masked_value_is_a_missing_one():
    points = sheet(0)
    masked = np.ma.masked_greater(points, [0.9, 2, 2])
    np.testing.assert_array_equal(
        SelfOrganizingMap().fit(masked).weights_, SelfOrganizingMap().fit(masked.filled(np.nan)).weights_
    )


def test_wholly_missing_features_and_samples_are_named():
    with pytest.raises(InputError, match="feature 1 is NaN"):
        SelfOrganizingMap().fit(sheet(0) * [1, np.nan, 1])
    with pytest.raises(InputError, match="sample 1 is all NaN"):
        SelfOrganizingMap().fit(sheet(0)).predict([[0, 0, 0], [np.nan] * 3])


@pytest.mark.parametrize("window", [None, 100])
def test_a_batch_with_a_dead_feature_or_no_values_leaves_a_finite_map(window):
    som = SelfOrganizingMap(window=window).fit(sheet(0))
    som.partial_fit(np.full((1200, 3), np.nan)).partial_fit(sheet(1) * [5, 5, np.nan])
    assert np.isfinite(som.weights_).all()
    assert som.weights_[..., 0].max() > 3


@pytest.mark.parametrize(("scale", "offset"), [(1e9, 0), (1e-9, 0), (1, 1e6)])
def test_weights_are_in_the_inputs_units(scale, offset):
    plain, moved = (SelfOrganizingMap().fit(each) for each in (sheet(0), sheet(0) * scale + offset))
    plain.partial_fit(sheet(1))
    moved.partial_fit(sheet(1) * scale + offset)
    np.testing.assert_allclose((moved.weights_ - offset) / scale, plain.weights_, atol=0.02)


@pytest.mark.parametrize("rule", ["batch", "sequential"])
@pytest.mark.parametrize("copies", [1, 50])
def test_one_point_gives_units_at_that_point(copies, rule):
    points = np.tile([0.1, -7.0, 1e6], (copies, 1))
    som = SelfOrganizingMap(rule=rule).fit(points).partial_fit(points)
    np.testing.assert_allclose(som.weights_, np.broadcast_to(points[0], (10, 10, 3)))


def test_clusters_a_million_apart_are_resolved_as_well_as_near_ones():
    near, far = (np.vstack([sheet(0), sheet(1) + gap]) for gap in (100, 1e6))
    errors = [SelfOrganizingMap(sigma_end=0.1).fit(each).quantisation_error(each) for each in (near, far)]
    assert errors[1] < 1.2 * errors[0]


@pytest.mark.parametrize(
    "points", [np.repeat(sheet(0, 3), 20, axis=0), np.vstack([sheet(0, 59), [1e12] * 3])]
)
def test_units_that_all_but_coincide_are_told_apart_alike_in_any_batch(points):
    som = SelfOrganizingMap().fit(points)
    alone = [som.predict(point[None])[0] for point in points]
    np.testing.assert_array_equal(
        alone, cdist(points, som.weights_.reshape(-1, 3), "sqeuclidean").argmin(axis=1)
    )
    np.testing.assert_array_equal(som.predict(points), alone)
    np.testing.assert_array_equal(som.predict(np.vstack([points, [np.nan, 0, 0]]))[:-1], alone)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_tiny_map_follows_data_that_is_suddenly_huge():
    huge = sheet(1) * 1e15
    som = SelfOrganizingMap().fit(sheet(0) * 1e-15).partial_fit(huge)
    assert som.quantisation_error(huge) < 1.1 * SelfOrganizingMap().fit(huge).quantisation_error(huge)


def test_a_constant_feature_stays_constant():
    som = SelfOrganizingMap().fit(np.column_stack([sheet(0), np.full(1200, 42.0)]))
    np.testing.assert_allclose(som.weights_[..., 3], 42)
    np.testing.assert_allclose(som.weights_[..., :3], SelfOrganizingMap().fit(sheet(0)).weights_, atol=0.02)


def test_updates_keep_each_unit_where_it_was():
    som = SelfOrganizingMap().fit(sheet(0))
    som.weights_ = som.weights_[::-1].copy()
    before = som.partial_fit(sheet(1)).weights_
    assert np.abs(som.partial_fit(sheet(2)).weights_ - before).mean() < 0.05
    assert np.abs(before - SelfOrganizingMap().fit(sheet(1)).weights_).mean() > 0.2


@pytest.mark.parametrize("batch", [1, 30])
def test_small_batches_build_a_whole_map(batch):
    som = SelfOrganizingMap(5, 5)
    for points in sheet(0, 300).reshape(-1, batch, 3):
        som.partial_fit(points)
    cold = SelfOrganizingMap(5, 5).fit(sheet(0, 300))
    assert som.quantisation_error(sheet(1)) < 1.1 * cold.quantisation_error(sheet(1))


@pytest.mark.parametrize(
    "changed", [sheet(1) + 50, sheet(1) * 1e-6, sheet(1) * 1e9, sheet(1)[:, [2, 0, 1]], sheet(1) * [3, 1, 1]]
)
def test_one_update_recovers_from_a_sudden_change(changed):
    som, cold = SelfOrganizingMap().fit(sheet(0)).partial_fit(changed), SelfOrganizingMap().fit(changed)
    assert som.quantisation_error(changed) < 1.1 * cold.quantisation_error(changed)
    assert som.topographic_error(changed) <= 0.05


def test_a_map_of_a_noisy_sheet_stays_in_order_at_every_update():
    rng, som = np.random.default_rng(0), SelfOrganizingMap()
    sites = np.mgrid[-1.58:1.58:11j, -1.71:1.71:101j].reshape(2, -1).T
    feed = [np.hstack([sites, rng.normal(size=sites.shape)]) for _ in range(100)]
    assert max(som.partial_fit(points).topographic_error(points) for points in feed) <= 0.05


def test_a_twisted_map_is_set_straight():
    som = SelfOrganizingMap().fit(sheet(0)).partial_fit(sheet(0))
    som.weights_[5:] = som.weights_[5:, ::-1].copy()
    som.partial_fit(sheet(1))
    assert som.quantisation_error(sheet(1)) < 1.05 * SelfOrganizingMap().fit(sheet(1)).quantisation_error(
        sheet(1)
    )


def test_memory_does_not_grow_with_points_times_units():
    points = sheet(0, 100_000)
    tracemalloc.start()
    SelfOrganizingMap(20, 20, epochs=1).fit(points).topographic_error(points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * points.nbytes
