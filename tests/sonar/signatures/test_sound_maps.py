import numpy as np
import pytest
from scipy.spatial.distance import cdist

from halocline.sonar.signatures import Signature
from halocline.sonar.signatures.atlas import JUDGES_FROM, REMEMBERED, Atlas
from halocline.sonar.signatures.signature import PART
from halocline.sonar.signatures.sound_map import LANDMARKS, SoundMap
from tests.sonar.signatures.sounds import FERRY, RATE_HZ, TUG, calls, sea, ship


def kinds(seed):
    sounds = ship((FERRY, TUG)[seed % 2], 8, seed), calls(8), 0
    return [Signature.of(sea(8, seed) + sound, RATE_HZ) for sound in sounds]


def test_the_map_keeps_kinds_apart_holds_still_and_stays_bounded():
    sound_map, moves = SoundMap(), []
    unseen = np.array([one.row for seed in range(100, 104) for one in kinds(seed)])
    for signature in (one for seed in range(32) for one in kinds(seed)):
        before = sound_map.place(unseen)
        sound_map.learn(signature)
        moves.append(
            np.linalg.norm(sound_map.place(unseen) - before) / np.linalg.norm(before - before.mean(0))
        )
    apart = cdist(before, before)
    same = np.equal.outer(np.arange(12) % 3, np.arange(12) % 3)
    assert apart[same].mean() < apart[~same].min()
    assert 0 < max(moves) < 0.08
    assert np.median(moves) < 0.02
    assert len(sound_map.state()["rows"]) == LANDMARKS


def test_a_place_grows_surer_as_a_sound_is_heard_longer():
    short = Signature.of(sea(6) + calls(6), RATE_HZ).row
    long = short.copy()
    long[PART["seconds"]] = 54
    after_short, after_long = SoundMap().uncertainty(np.array([short, long]))
    assert after_short / after_long == pytest.approx(3, rel=0.2)


def test_the_atlas_says_nothing_at_first_and_then_knows_what_is_unusual():
    atlas, usual = Atlas(), [Signature.of(sea(8, seed) * (1 + 2 * (seed % 2)), RATE_HZ) for seed in range(60)]
    unusual = [atlas.learn(signature) for signature in usual]
    assert unusual[:JUDGES_FROM] == [None] * JUDGES_FROM
    assert 0.2 < np.median(unusual[20:]) < 0.7
    units, _ = atlas.nearest(np.array([one.row for one in usual]))
    assert not set(units[::2]) & set(units[1::2])
    assert atlas.learn(Signature.of(sea(8) + 10 * ship(FERRY, 8), RATE_HZ)) == 1
    for signature in usual * 7:
        atlas.learn(signature)
    assert len(atlas.state()["points"]) == REMEMBERED
