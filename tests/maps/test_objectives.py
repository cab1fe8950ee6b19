"""The quick losses against their formulas, pair by pair."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from scipy.special import kl_div

from halocline.maps.descent import Regression
from halocline.maps.dissimilarities import NAMED, Custom, Precomputed, Sample
from halocline.maps.objectives import OBJECTIVES, Loss
from halocline.maps.pairs import draw_blocks

RNG = np.random.default_rng(0)
POINTS, VARIANCE = RNG.uniform(0.2, 2, (12, 5)), RNG.uniform(0.2, 1, 12)
TABLE = RNG.uniform(0.5, 3, (12, 12)) * (1 - np.eye(12))
IMAGES = RNG.normal(size=(12, 3))
MEASURES = NAMED | {
    "custom": Custom(lambda a, b: cdist(a, b, "cityblock")),
    "precomputed": Precomputed(TABLE),
}
CASES = [(name, each) for name in MEASURES for each in OBJECTIVES if name != "minkowski" or each == "stress"]


def gaussian_kl(means, variance):
    """KL(p‖q) for each dimension, from the closed form for one."""
    p, q = variance[:, None, None], variance[None, :, None]
    return np.mean(0.5 * (np.log(q / p) + (p + (means[:, None] - means) ** 2) / q - 1), axis=2)


def interval(points):
    return cdist(points[:, 1:], points[:, 1:], "sqeuclidean") - cdist(
        points[:, :1], points[:, :1], "sqeuclidean"
    )


def tables(name, images):
    """D and L."""
    if name == "kl":
        return gaussian_kl(POINTS, VARIANCE), gaussian_kl(images, VARIANCE * 5 / 3)
    if name == "minkowski":
        return interval(POINTS), interval(images)
    ratio = POINTS[:, None] / POINTS
    given = {
        "euclidean": cdist(POINTS, POINTS),
        "i_divergence": np.sqrt(2 * kl_div(POINTS[:, None], POINTS).sum(axis=2)),
        "itakura_saito": np.sqrt(2 * (ratio - np.log(ratio) - 1).sum(axis=2)),
        "custom": cdist(POINTS, POINTS, "cityblock"),
        "precomputed": TABLE,
    }
    return given[name], cdist(images, images)


def formula(name, objective, images):
    given, latent = (table[~np.eye(12, dtype=bool)] for table in tables(name, images))
    if objective == "bregman":
        return kl_div(latent, given).sum()
    return np.sum((given - latent) ** 2 / (given if objective == "sammon" else 1))


def make_loss(name, objective, blocks):
    inputs, extra = MEASURES[name].pick(POINTS, VARIANCE, np.arange(12))
    sample = Sample(inputs, extra, (POINTS - POINTS.mean(axis=0)) / 1.5, 1.5, blocks)
    return Loss(OBJECTIVES[objective], MEASURES[name].targets(sample, 3), blocks)


@pytest.mark.parametrize(("name", "objective"), CASES)
def test_the_loss_is_the_formulas(name, objective):
    loss = make_loss(name, objective, np.arange(12)[None])
    expected = formula(name, objective, IMAGES) / formula(name, objective, 0 * IMAGES)
    assert loss(IMAGES.T / loss.targets.unit)[0] == pytest.approx(expected, rel=0.015)


@pytest.mark.parametrize(("name", "objective"), CASES)
def test_the_gradient_for_the_weights_matches_finite_differences(name, objective):
    rng = np.random.default_rng(1)
    loss = make_loss(name, objective, np.array([rng.permutation(12)[:8] for _ in range(4)]))
    regression, weights = Regression(rng.normal(size=(6, 12)), np.zeros(6)), rng.normal(size=(3, 6)) / 4
    measured = approx_fprime(weights.ravel(), lambda flat: loss(regression.forward(flat.reshape(3, 6)))[0])
    gradient = regression.backward(loss(regression.forward(weights))[1]).ravel()
    np.testing.assert_allclose(gradient, measured, atol=1e-3 * np.abs(measured).max())


@pytest.mark.parametrize("points", [1, 100, 513, 5000])
def test_every_point_is_paired(points):
    assert set(draw_blocks(points, 2**15, np.random.default_rng(0)).ravel()) == set(range(points))
