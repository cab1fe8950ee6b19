import numpy as np
import pytest
from scipy.stats import multivariate_normal

from halocline.em.locating.covariance import DataCovariance


def test_unknowns_added_in_turn_give_the_gaussian_density():
    random = np.random.default_rng(0)
    columns, vector = random.normal(size=(12, 5)), random.normal(size=12)
    covariance = DataCovariance.white(12).plus(columns[:, :2]).plus(columns[:, 2:])
    expected = multivariate_normal.logpdf(vector, cov=np.eye(12) + columns @ columns.T)
    assert covariance.log_density(vector) - 6 * np.log(2 * np.pi) == pytest.approx(expected)


def test_huge_and_alike_columns_of_a_wild_trial_still_take_up_what_lies_along_them():
    column = np.random.default_rng(0).normal(size=50)
    covariance = DataCovariance.white(50).plus(np.outer(column, np.geomspace(1e9, 3e9, 8)))
    assert np.abs(covariance.solve(column)).max() < 1e-3
