import numpy as np
import pytest
import soundfile

from halocline.files.array_file import read_array_file
from halocline.sonar.array.geometry import Geometry
from halocline.sonar.array.self_check import SelfCheck
from halocline_simulators.sonar import (
    Broadband,
    Elements,
    Noise,
    Scene,
    Sea,
    Shrimp,
    Simulator,
    Target,
    Tonal,
)

SCATTERED = np.random.default_rng(1).uniform(-2, 2, (8, 3))
LINE = np.arange(12)[:, None] * [0.375, 0, 0]
MOORING = np.arange(10)[:, None] * [0, 0, 2.0] - [0, 0, 10]
BOAT = Target(bearing_deg=60, range_m=400, broadband=Broadband(snr_db=3))
LINES = [Tonal(frequency_hz=61.3 * n, snr_db=40) for n in range(1, 12)]


def sound(points_m, *targets, seconds=8, **fields):
    elements = Elements(
        xyz_m=points_m.tolist(), position_error_m=0.02, phase_error_deg=5, sound_speed_m_s=1460
    )
    fields = {"noise": Noise(isotropic_share=0.6, slope_db_per_octave=-5), "sea": Sea(bounces=2)} | fields
    scene = Scene(elements=elements, targets=list(targets), gain_spread_db=1, **fields)
    return Simulator(scene, 11).read(seconds * 4096).T.copy()


def verdicts(samples, points_m, rate=4096):
    check = SelfCheck(Geometry(points_m), rate, 1500)
    found = []
    for first in range(0, samples.shape[1] - rate + 1, rate):
        check.push(samples[:, first : first + rate])
        found.append((np.flatnonzero(check.reversed).tolist(), check.mismatch))
    return found


@pytest.mark.parametrize("points_m", [SCATTERED, LINE, MOORING], ids=["scattered", "line", "mooring"])
@pytest.mark.parametrize(
    ("targets", "fields"),
    [
        ([], {}),
        ([], {"noise": Noise(), "troubles": [Shrimp(together=True)]}),
        ([BOAT, Target(bearing_deg=200, range_m=900, broadband=Broadband(snr_db=3))], {}),
        ([Target(bearing_deg=80, range_m=2000, depth_m=30, tonals=LINES)], {"noise": Noise()}),
        ([Target(bearing_deg=80, range_m=300, broadband=Broadband(snr_db=30, band_hz=(900, 1100)))], {}),
        (
            [
                Target(
                    position_m=(-30, 6), course_deg=90, speed_m_s=8, depth_m=15, broadband=Broadband(snr_db=9)
                )
            ],
            {},
        ),
    ],
    ids=["quiet", "electrical clicks", "two boats", "tonals", "narrow band", "close pass"],
)
def test_a_good_array_is_never_blamed(points_m, targets, fields):
    assert verdicts(sound(points_m, *targets, **fields), points_m) == [([], False)] * 8


@pytest.mark.parametrize("points_m", [SCATTERED, LINE, MOORING], ids=["scattered", "line", "mooring"])
@pytest.mark.parametrize("backwards", [[0], [1, 4], [2, 3, 7]])
def test_reversed_hydrophones_are_named_from_the_first_second(points_m, backwards):
    samples = sound(points_m, BOAT, seconds=2)
    samples[backwards] *= -1
    assert verdicts(samples, points_m) == [(backwards, False)] * 2


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_the_seas_own_noise_shows_a_reversal_at_any_scale_and_beside_a_dead_hydrophone(scale):
    samples = sound(LINE, seconds=2) * np.float32(scale)
    samples[5] *= -1
    samples[6] = 0
    assert verdicts(samples, LINE)[-1] == ([5], False)


def test_a_verdict_outlasts_silence_and_ends_with_the_repair():
    heard = sound(SCATTERED, BOAT)
    backwards = heard * np.where(np.arange(8) == 3, -1, 1)[:, None].astype(np.float32)
    found = verdicts(np.hstack([backwards, sound(SCATTERED, noise=Noise()), heard]), SCATTERED)
    assert (found[15], found[-1]) == (([3], False), ([], False))


@pytest.mark.parametrize(
    ("true_m", "stated_m"),
    [
        (SCATTERED, SCATTERED[[2, 1, 0, 3, 7, 5, 6, 4]]),
        (SCATTERED, SCATTERED / 3.28),
        (SCATTERED, np.arange(8)[:, None] * [4.0, 0, 0]),
        (LINE, LINE[[0, 1, 9, 3, 4, 5, 6, 7, 8, 2, 10, 11]]),
    ],
    ids=["scrambled", "too small", "another shape", "two swapped"],
)
def test_sound_that_contradicts_the_positions_is_a_mismatch(true_m, stated_m):
    assert verdicts(sound(true_m, BOAT, seconds=4), stated_m)[-1] == ([], True)


def test_the_real_array_off_elba_has_channel_23_reversed(shared_data):
    samples, rate = soundfile.read(shared_data / "underwater-arrays/elba.wav", dtype="float32")
    found = verdicts(samples.T, read_array_file(shared_data / "underwater-arrays/elba.csv"), rate)
    assert found == [([23], False)] * 38


@pytest.mark.parametrize("trouble", ["gusts", "hum"])
def test_independent_noise_decides_nothing_though_it_gusts_or_hums(trouble):
    time_s = np.arange(120 * 4096) / 4096
    samples = np.random.default_rng(3).standard_normal((len(LINE), len(time_s)), np.float32)
    if trouble == "gusts":
        samples *= 1 + 4 * (time_s % 5 < 2)
    else:
        samples += sum(0.4 * np.sin(2 * np.pi * hz * time_s) for hz in range(50, 600, 100))
    assert not any(wrong or mismatch for wrong, mismatch in verdicts(samples, LINE))
