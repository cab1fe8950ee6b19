"""What the two estimators promise alike."""

import subprocess
import sys

import msgpack
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_info, threadpool_limits

from halocline.errors import InputError
from halocline.maps import NeuroScale, SelfOrganizingMap

POINTS = np.random.default_rng(0).normal(size=(600, 20)) * np.geomspace(1, 0.1, 20)


@pytest.fixture(params=[SelfOrganizingMap, NeuroScale])
def estimator(request):
    return request.param(random_state=0)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "variant",
    [
        SelfOrganizingMap(),
        SelfOrganizingMap(3, 4, epochs=2, rule="sequential", topology="hexagonal"),
        NeuroScale(),
        NeuroScale(2, dissimilarity="kl", basis="gaussian"),
        NeuroScale(dissimilarity="precomputed"),
    ],
    ids=repr,
)
def test_scikit_learns_checks_pass(variant):
    check_estimator(variant)


@pytest.mark.parametrize(
    ("variant", "message"),
    [
        (SelfOrganizingMap(rows=0), "rows must be a whole number from 1 to 1000, not 0"),
        (SelfOrganizingMap(epochs=2.5), "epochs must be a whole number of 1 or more"),
        (SelfOrganizingMap(sigma_end=np.nan), "sigma_end must be a number of 0 or more"),
        (SelfOrganizingMap(topology="hex"), "one of 'rectangular', 'hexagonal', not 'hex'"),
        (NeuroScale(4), "n_components must be a whole number from 1 to 3"),
        (NeuroScale(dissimilarity="cosine"), "'precomputed' or a function"),
        (NeuroScale(random_state=-1), "random_state must be"),
    ],
)
def test_a_bad_parameter_is_named_with_what_it_may_be(variant, message):
    with pytest.raises(InputError, match=message):
        variant.fit(POINTS)


def test_it_works_in_a_pipeline(estimator):
    pipeline = make_pipeline(StandardScaler(), clone(estimator)).fit(POINTS)
    scaled = StandardScaler().fit_transform(POINTS)
    np.testing.assert_array_equal(pipeline.transform(POINTS), estimator.fit(scaled).transform(scaled))
    assert len(pipeline.get_feature_names_out()) == pipeline.transform(POINTS).shape[1]


def test_a_position_is_the_same_to_the_last_bit_in_any_batch(estimator):
    together = estimator.fit(POINTS).transform(POINTS)
    order = np.random.default_rng(1).permutation(len(POINTS))
    np.testing.assert_array_equal(estimator.transform(POINTS[order]), together[order])
    np.testing.assert_array_equal(estimator.transform(np.asfortranarray(POINTS)), together)
    np.testing.assert_array_equal(
        [estimator.transform(point[None])[0] for point in POINTS[:40]], together[:40]
    )


def test_a_loaded_map_goes_on_as_the_saved_one_does(estimator, tmp_path):
    estimator.fit(POINTS).partial_fit(POINTS[:100] + 1).save(tmp_path / "map")
    loaded = type(estimator).load(tmp_path / "map")
    assert loaded.get_params() == estimator.get_params()
    np.testing.assert_array_equal(loaded.transform(POINTS), estimator.transform(POINTS))
    for each in (loaded, estimator):
        each.partial_fit(POINTS[:200] * 2)
    np.testing.assert_array_equal(loaded.transform(POINTS), estimator.transform(POINTS))


def test_a_file_of_another_version_or_kind_is_refused(tmp_path):
    path = tmp_path / "map"
    SelfOrganizingMap().fit(POINTS).save(path)
    with pytest.raises(InputError, match=r"holds a halocline\.SelfOrganizingMap"):
        NeuroScale.load(path)
    whole = path.read_bytes()
    path.write_bytes(msgpack.packb(msgpack.unpackb(whole) | {"version": 2}))
    with pytest.raises(InputError, match="version 2"):
        SelfOrganizingMap.load(path)
    path.write_bytes(whole[:500])
    with pytest.raises(InputError, match="cannot load"):
        SelfOrganizingMap.load(path)


def test_an_unfitted_map_cannot_be_saved(estimator, tmp_path):
    with pytest.raises(NotFittedError):
        estimator.save(tmp_path / "map")


def test_inputs_stay_untouched_and_unshared(estimator):
    points = POINTS.copy()
    twin = clone(estimator).fit(POINTS).partial_fit(POINTS[:50])
    estimator.fit(points).transform(points)
    np.testing.assert_array_equal(points, POINTS)
    points[:] = 0
    np.testing.assert_array_equal(
        estimator.partial_fit(POINTS[:50]).transform(POINTS), twin.transform(POINTS)
    )


def test_infinity_is_refused_and_the_map_is_kept(estimator):
    before = estimator.fit(POINTS).transform(POINTS)
    spoiled = POINTS.copy()
    spoiled[7, 3] = np.inf
    for method in (estimator.partial_fit, estimator.transform, estimator.fit):
        with pytest.raises(InputError, match="infinity"):
            method(spoiled)
    np.testing.assert_array_equal(estimator.transform(POINTS), before)


def test_the_callers_threads_are_given_back(estimator):
    with threadpool_limits(2):
        before = threadpool_info()
        estimator.partial_fit(POINTS).partial_fit(POINTS).transform(POINTS)
        with pytest.raises(InputError):
            estimator.partial_fit(POINTS * np.inf)
        assert threadpool_info() == before


def test_the_services_never_import_scikit_learn():
    stages = "import halocline_services.stages.som, halocline_services.stages.neuroscale"
    subprocess.run([sys.executable, "-c", f"{stages}, sys; assert 'sklearn' not in sys.modules"], check=True)
