import numpy as np
from sklearn.decomposition import FastICA

from halocline.sonar.ica.fast_ica import fast_ica


def test_it_finds_the_sources_that_were_mixed_as_scikit_learn_does():
    random = np.random.default_rng(0)
    sources = np.column_stack([np.sin(0.3 * np.arange(4000)), random.laplace(size=4000), random.random(4000)])
    mixtures = sources @ random.standard_normal((3, 3))
    found = mixtures @ fast_ica(mixtures, 20, random).T
    for expected, least in (
        (sources, 0.995),
        (FastICA(random_state=0, tol=1e-8).fit_transform(mixtures), 0.9999),
    ):
        assert np.abs(np.corrcoef(expected.T, found.T)[:3, 3:]).max(axis=1).min() > least
