from itertools import pairwise

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist, squareform
from scipy.special import kl_div
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import train_test_split

from benchmarks.maps_scenes import filtered_seconds, sonar_scene
from halocline.errors import InputError
from halocline.maps import NeuroScale, movement, stress

BASES = ["multiquadric", "thin_plate", "gaussian"]
NAMES = ["euclidean", "kl", "i_divergence", "itakura_saito", "minkowski"]
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def cloud(seed, count=300, features=8):
    return np.random.default_rng(seed).normal(size=(count, features)) * 0.5 ** np.arange(features)


def misfit(given, latent):
    """With no freedom of scale."""
    return np.sum((given - latent) ** 2) / np.sum(given**2)


@pytest.fixture(scope="module")
def digits():
    return train_test_split(load_digits().data, random_state=1)


@pytest.fixture(scope="module")
def steady_sonar():
    return filtered_seconds(sonar_scene(), 21, 14)


@pytest.mark.parametrize("basis", BASES)
def test_unseen_digits_are_mapped_better_than_by_pca(digits, basis):
    seen, unseen = digits
    ours, linear = (
        each.fit(seen).transform(unseen) for each in (NeuroScale(basis=basis, random_state=0), PCA(3))
    )
    assert stress(unseen, ours) < 0.83 * stress(unseen, linear)


def test_unseen_sonar_is_mapped_better_than_by_pca(steady_sonar):
    seen, unseen = np.concatenate(steady_sonar[:8]), np.concatenate(steady_sonar[9:])[::11]
    ours, linear = (each.fit(seen).transform(unseen) for each in (NeuroScale(random_state=0), PCA(3)))
    assert stress(unseen, ours) < 0.9 * stress(unseen, linear)


@pytest.mark.parametrize("features", [10, 600])
@pytest.mark.parametrize("components", [1, 2, 3])
def test_points_that_fit_the_map_keep_their_distances(components, features):
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(features, components)))[0].T
    seen, more, unseen = (cloud(seed, features=components) @ turn for seed in range(3))
    images = NeuroScale(components, random_state=0).fit(seen).partial_fit(more).transform(unseen)
    assert images.shape == (300, components)
    assert misfit(pdist(unseen), pdist(images)) < 1e-4


def test_sammon_and_bregman_favour_near_pairs(digits):
    points = digits[1]
    given = pdist(points)
    near = given < np.percentile(given, 5)
    latent = {
        name: pdist(NeuroScale(2, objective=name, random_state=0).fit_transform(points))
        for name in ("stress", "sammon", "bregman")
    }
    assert min(latent, key=lambda name: np.sum((given - latent[name]) ** 2)) == "stress"
    for name in ("sammon", "bregman"):
        assert misfit(given[near], latent[name][near]) < misfit(given[near], latent["stress"][near])


def test_kl_keeps_the_distances_of_certain_points_best():
    points = np.random.default_rng(0).normal(size=(200, 10))
    errors = []
    for variance in (np.repeat([0.02, 1], [20, 180]), np.ones(200)):
        model = NeuroScale(dissimilarity="kl", random_state=0).fit(points, variance=variance)
        errors.append(misfit(cdist(points[:20], points), cdist(*map(model.transform, (points[:20], points)))))
    assert errors[0] < 0.95 * errors[1]


@pytest.mark.parametrize("variance", [np.ones(5), -np.ones(300), np.full(300, np.nan)])
def test_a_bad_variance_is_refused(variance):
    with pytest.raises(InputError, match="variance must be"):
        NeuroScale(dissimilarity="kl").fit(cloud(0), variance=variance)


@pytest.mark.parametrize("name", ["i_divergence", "itakura_saito"])
def test_bregman_divergences_are_kept_for_unseen_spectra(name):
    seen, unseen = (5 * np.exp(0.4 * cloud(seed)) for seed in range(2))
    ratio = unseen[:, None] / unseen
    terms = kl_div(unseen[:, None], unseen) if name == "i_divergence" else ratio - np.log(ratio) - 1
    images = NeuroScale(dissimilarity=name, random_state=0).fit(seen).transform(unseen)
    assert misfit(np.sqrt(2 * terms.sum(axis=2)), squareform(pdist(images))) < 0.02
    with pytest.raises(InputError, match="needs values"):
        NeuroScale(dissimilarity=name).fit(cloud(0))


def test_minkowski_keeps_time_like_pairs_time_like():
    def intervals(points):
        return pdist(points[:, 1:], "sqeuclidean") - pdist(points[:, :1], "sqeuclidean")

    seen, unseen = (cloud(seed)[:, [1, 0, 2, 3, 4]] for seed in range(2))
    images = NeuroScale(dissimilarity="minkowski", random_state=0).fit(seen).transform(unseen)
    assert np.mean(np.sign(intervals(images)) == np.sign(intervals(unseen))) > 0.95
    with pytest.raises(InputError, match="may be negative"):
        NeuroScale(dissimilarity="minkowski", objective="sammon").fit(seen)


def test_a_function_of_ones_own_is_kept_in_its_own_units(tmp_path):
    def weighted(first, second):
        return 1000 * cdist(first, second, "euclidean", w=[0, 0, 1, 4, 16, 0, 0, 0])

    model, unseen = NeuroScale(dissimilarity=weighted, random_state=0).fit(cloud(0)), cloud(1)
    assert misfit(weighted(unseen, unseen), squareform(pdist(model.transform(unseen)))) < 0.02
    model.save(tmp_path / "map")
    loaded = NeuroScale.load(tmp_path / "map")
    np.testing.assert_array_equal(loaded.transform(unseen), model.transform(unseen))
    with pytest.raises(InputError, match="set_params"):
        loaded.partial_fit(unseen)
    loaded.set_params(dissimilarity=weighted).partial_fit(unseen)


@pytest.mark.parametrize(
    ("function", "cause"),
    [(lambda a, b: np.abs(a - b).sum(), "as scipy's cdist"), (lambda a, b: cdist(a, b) - 1, "negative")],
)
def test_a_wrong_function_is_explained(function, cause):
    with pytest.raises(InputError, match=cause):
        NeuroScale(dissimilarity=function).fit(cloud(0))


def test_a_table_that_is_neither_metric_nor_symmetric_maps_new_rows(tmp_path):
    points = cloud(0, 900)
    table = cdist(points, points) ** 1.2 * np.random.default_rng(1).uniform(0.95, 1.05, (900, 900))
    NeuroScale(dissimilarity="precomputed", random_state=0).fit(table[:600, :600]).save(tmp_path / "map")
    images = NeuroScale.load(tmp_path / "map").transform(table[600:, :600])
    assert misfit(table[600:, 600:], squareform(pdist(images))) < 0.01


@pytest.mark.parametrize("name", ["euclidean", "kl", "minkowski"])
@pytest.mark.parametrize(("scale", "offset"), [(1e9, 0), (1e-9, 0), (1, 1e6)])
def test_scale_and_offset_change_nothing_else(scale, offset, name):
    plain, moved = (
        NeuroScale(dissimilarity=name, random_state=0).fit(points).transform(points)
        for points in (cloud(0), cloud(0) * scale + offset)
    )
    assert movement(plain, moved / scale) < 0.02


@given(
    name=st.sampled_from(NAMES),
    basis=st.sampled_from(BASES),
    dtype=st.sampled_from(["f4", "f8"]),
    batches=st.lists(
        st.tuples(
            st.sampled_from([1, 2, 40]), st.sampled_from([0, 1e-9, 1, 1e4]), st.sampled_from([1e-9, 1e6])
        ),
        min_size=1,
        max_size=4,
    ),
    features=st.sampled_from([1, 2, 6]),
)
@example(
    name="euclidean", basis="thin_plate", dtype="f4", batches=[(40, 1e-9, 1e-9), (2, 1, 1e6)], features=1
)
def test_odd_batches_never_give_a_nan_map(name, basis, dtype, batches, features):
    model = NeuroScale(dissimilarity=name, basis=basis, window=32, random_state=0)
    for seed, (count, scale, offset) in enumerate(batches):
        points = (np.abs(cloud(seed, count, features)) * scale + offset).astype(dtype)
        assert np.isfinite(model.partial_fit(points).transform(points)).all()


def test_duplicates_and_constant_features_are_harmless():
    points = np.column_stack([np.repeat(cloud(0, 50, 3), 6, axis=0), np.full(300, 7.0)])
    images = NeuroScale(objective="sammon", random_state=0).fit_transform(points)
    assert misfit(pdist(points), pdist(images)) < 1e-5


def test_nan_is_refused_by_name():
    model = NeuroScale().fit(cloud(0))
    for method in (model.fit, model.partial_fit, model.transform):
        with pytest.raises(InputError, match="NaN"):
            method(cloud(1) * [1, np.nan, 1, 1, 1, 1, 1, 1])


def test_a_steady_scene_stands_still(steady_sonar):
    model = NeuroScale(random_state=0)
    images = [model.partial_fit(second).transform(steady_sonar[-1]) for second in steady_sonar[:-1]]
    assert 0 < max(movement(*pair) for pair in pairwise(images)) < 0.05


@pytest.mark.parametrize("line", [0, 2, 6])
def test_a_steady_band_of_noise_stands_still_from_the_first_update(line):
    """A filter for one line leaves 8 Hz: a second has too few independent samples to fill 64 beams."""
    rng, seconds, rate_hz = np.random.default_rng(line), 40, 512
    spectrum = np.zeros((seconds * rate_hz // 2 + 1, 64), complex)
    spectrum[96 * seconds : 104 * seconds] = rng.normal(size=(8 * seconds, 64, 2)) @ [1, 1j]
    sound = np.fft.irfft(spectrum, axis=0)
    tone = np.sin(2 * np.pi * 100.3 * np.arange(len(sound)) / rate_hz)
    sound += line * sound.std() * np.outer(tone, np.sinc((np.arange(64) - 20.3) / 1.5))
    model = NeuroScale(random_state=0)
    images = [model.partial_fit(second).transform(sound[::41]) for second in np.split(sound, seconds)]
    assert max(movement(*pair) for pair in pairwise(images)) < 0.05


def test_a_change_too_slow_to_be_noticed_is_still_followed():
    def turned(step):
        points, angle = cloud(step, 512) * [1, 1, 1, 0, 0, 0, 0, 0], step * np.pi / 300
        points[:, [2, 7]] = np.outer(points[:, 2], [np.cos(angle), np.sin(angle)])
        return points + 0.01 * np.random.default_rng(step).normal(size=points.shape)

    model = NeuroScale(random_state=0)
    for step in range(150):
        model.partial_fit(turned(step))
    assert stress(turned(150), model.transform(turned(150))) < 0.001


@pytest.mark.parametrize("louder_db", [0, 12])
def test_drifting_targets_are_followed_as_well_as_by_a_cold_fit(louder_db):
    seconds = filtered_seconds(sonar_scene(0.25, louder_db), 22, 16)
    model, stresses = NeuroScale(random_state=0), []
    for index, (second, unseen) in enumerate(pairwise(seconds)):
        model.partial_fit(second)
        if index >= 9:
            maps = model, NeuroScale(random_state=0).fit(second)
            stresses.append([stress(unseen[::7], each.transform(unseen[::7])) for each in maps])
    online, cold = np.mean(stresses, axis=0)
    assert online < 1.1 * cold


@pytest.mark.parametrize(("scale", "offset"), [(1, 100), (1e9, 0), (1e-9, 0), (0, 0)])
def test_the_map_and_its_centres_follow_the_data_anywhere(scale, offset):
    model = NeuroScale(random_state=0).fit(cloud(0, 600) * scale + offset)
    for seed in range(1, 6):
        model.partial_fit(cloud(seed, 600)[:, ::-1])
    unseen = cloud(9)[:, ::-1]
    assert stress(unseen, model.transform(unseen)) < 1.1 * stress(unseen, PCA(3).fit_transform(unseen))
    assert cdist(model.centres_, unseen).min(axis=1).max() < 2


def test_a_stream_of_single_points_builds_a_map():
    model = NeuroScale(window=128, n_centres=16, random_state=0)
    for point in cloud(0, 150):
        model.partial_fit(point[None])
    assert stress(cloud(1), model.transform(cloud(1))) < 0.01


def test_what_it_keeps_does_not_grow(tmp_path):
    model, sizes = NeuroScale(window=256, random_state=0), []
    for seed in range(20):
        model.partial_fit(cloud(seed)).save(tmp_path / "map")
        sizes.append((tmp_path / "map").stat().st_size)
    assert len(set(sizes[8:])) == 1


def test_a_map_cannot_change_its_dimensions_while_it_learns():
    points = np.random.default_rng(0).normal(size=(50, 4))
    with pytest.raises(InputError, match="n_components has changed"):
        NeuroScale(3).fit(points).set_params(n_components=2).partial_fit(points)
