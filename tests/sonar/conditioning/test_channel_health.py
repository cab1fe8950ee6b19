from dataclasses import asdict

import numpy as np
import pytest
import soundfile

from halocline.sonar.conditioning.channel_health import carry_same_sound, inspect_and_mend
from halocline_simulators.sonar import (
    Beams,
    Broadband,
    CommonLines,
    Elements,
    Scene,
    Shrimp,
    Simulator,
    Target,
)

NOISE = np.random.default_rng(0).standard_normal((8, 4096), np.float32)
LINE = Elements(xy_m=[(0.375 * place, 0) for place in range(32)])


def troubles(samples):
    health = inspect_and_mend(np.array(samples, np.float32))
    return {name: np.flatnonzero(mask).tolist() for name, mask in asdict(health).items() if mask.any()}


@pytest.mark.parametrize(
    ("channel", "trouble"),
    [
        (np.where(np.arange(4096) < 3500, NOISE[0], 0), "blank"),
        (np.full(4096, 1e30), "blank"),
        (np.where(np.arange(4096) < 600, -1, NOISE[0]), "stuck"),
        (NOISE[0] * 0.01, "faint"),
        (np.sign(NOISE[0]), "clipping"),
        (NOISE[0].clip(-2.5, None), "clipping"),
        ((NOISE[0] * 100).round().clip(-128, 127) / 128, "clipping"),
    ],
)
def test_a_bad_channel_is_told_from_good_ones(channel, trouble):
    assert troubles([channel, *NOISE[1:]]) == {trouble: [0]}


@pytest.mark.parametrize(
    "samples",
    [
        NOISE.round(),
        NOISE * 1e-9,
        NOISE + 1000,
        NOISE * np.array([1000, 1000, 1000, 100, 10, 1, 1, 1])[:, None],
        np.sin(2 * np.pi * np.outer([64, 256, 1024, 100.3], np.arange(4096)) / 4096),
    ],
    ids=["coarse steps", "tiny units", "an offset", "a loud target", "pure tones"],
)
def test_healthy_channels_raise_nothing(samples):
    assert troubles(samples) == {}


def test_real_recordings_are_healthy(shared_data):
    for path in [*(shared_data / "ships").iterdir(), *(shared_data / "ambient").iterdir()]:
        sound, rate = soundfile.read(path, frames=150_000, dtype="float32", always_2d=True)
        assert troubles(sound[rate : 2 * rate].T) == {}, path.name


def ship(snr_db, **place):
    return [Target(broadband=Broadband(snr_db=snr_db), **place)]


@pytest.mark.parametrize(
    ("scene", "same"),
    [
        (Scene(elements=LINE, targets=ship(-3, bearing_deg=40), gain_spread_db=1), True),
        (Scene(elements=LINE, targets=ship(10, bearing_deg=0)), True),
        (Scene(elements=LINE), False),
        (Scene(targets=ship(50, beam=20)), False),
        (Scene(targets=ship(30, beam=20), beams=Beams(width=6, sidelobe_db=-13.3)), False),
        (Scene(troubles=[CommonLines(snr_db=50)]), False),
        (Scene(troubles=[Shrimp(together=True, snaps_per_s=50)]), False),
    ],
    ids=["hydrophones", "broadside", "no sound", "a loud ship", "poor beams", "mains", "shrimp"],
)
def test_only_a_broadband_sound_that_all_channels_hold_alike_counts(scene, same):
    assert carry_same_sound(Simulator(scene, 1).read(4096).T) is same
