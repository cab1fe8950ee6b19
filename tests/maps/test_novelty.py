import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks.maps_scenes import intermittent_seconds
from halocline.maps import Novelty


@pytest.mark.parametrize("steady_targets", [0, 2])
def test_bursts_score_above_the_rest(steady_targets):
    seconds, sounding = intermittent_seconds(31, 24, steady_targets)
    novelty = Novelty()
    scores, truth = np.array([novelty.update(each) for each in seconds])[2:, ::16], sounding[2:, ::16]
    assert roc_auc_score(truth.ravel(), scores.ravel()) > 0.94
    assert np.mean(scores[~truth] > Novelty.THRESHOLD) < 0.01


@pytest.mark.parametrize("level", [1e-9, 1, 1e9])
def test_a_click_is_flagged_where_it_is_at_any_level_and_beside_a_dead_channel(level):
    seconds = np.random.default_rng(0).standard_normal((6, 4000, 8), np.float32) * level
    seconds[..., 0] = 0
    seconds[-1, 2000:2040, 5] *= 5
    novelty = Novelty()
    *_, before, scores = (novelty.update(each) for each in seconds)
    assert before.max() < Novelty.THRESHOLD < scores.max()
    assert abs(scores.argmax() - 2020) < 150
