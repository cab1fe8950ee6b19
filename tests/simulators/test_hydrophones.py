import re
import tomllib
from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy.signal import correlate, csd, hilbert
from scipy.stats import vonmises_fisher

from halocline_simulators.sonar import (
    Broadband,
    Elements,
    Noise,
    NoiseLobe,
    Scene,
    Sea,
    Simulator,
    Target,
    Tonal,
    Turn,
    frames,
)

RATE, SPEED = 4096, 1500
ONE = Elements(xy_m=[(0, 0)])
LOUD = Broadband(snr_db=80)
SAMPLE_M = SPEED / RATE


def heard(seconds, seed=0, target_seed=None, **scene):
    return Simulator(Scene(**scene), seed, target_seed=target_seed).read(seconds * RATE).T.astype(float)


def lag(later, earlier):
    return correlate(later, earlier).argmax() - len(earlier) + 1


def coherence(one, other):
    cross, *powers = (csd(a, b, RATE, nperseg=128)[1] for a, b in [(other, one), (one, one), (other, other)])
    return (cross / np.sqrt(powers[0] * powers[1]))[2:-2], np.fft.rfftfreq(128, 1 / RATE)[2:-2]


def test_a_passing_tone_has_dopplers_frequency_and_spreads_spherically():
    tone = Tonal(frequency_hz=1000, snr_db=110)
    boat = Target(position_m=(-100, 50), course_deg=90, speed_m_s=10, depth_m=20, tonals=[tone])
    analytic = hilbert(heard(20, elements=ONE, targets=[boat])[0])
    radiated_s = np.array([1, 6, 10, 13, 18])
    along_m = 10 * radiated_s - 100
    range_m = np.hypot(along_m, 50)
    at = np.round((radiated_s + range_m / SPEED) * RATE).astype(int)
    phase = np.unwrap(np.angle(analytic))
    frequency_hz = (phase[at + 256] - phase[at - 256]) / 512 * RATE / (2 * np.pi)
    np.testing.assert_allclose(frequency_hz, 1000 / (1 + 10 * along_m / range_m / SPEED), atol=0.01)
    np.testing.assert_allclose(np.abs(analytic[at]) * range_m / (abs(analytic[at[2]]) * 50), 1, atol=0.005)


def test_the_surface_and_the_bottom_each_add_an_echo():
    elements, source = Elements(xy_m=[(0, 0)], depth_m=30), {"bearing_deg": 0, "range_m": 80, "depth_m": 10}
    target = Target(**source, snr_range_m=100, broadband=LOUD)
    direct, total = (heard(8, elements=elements, targets=[target], sea=sea)[0] for sea in (None, Sea()))
    cross, power = (csd(direct, other, RATE, nperseg=RATE)[1][100:1800] for other in (total, direct))
    ranges_m = np.hypot(80, [20, 40, 60])
    phases = np.exp(-2j * np.pi * np.arange(100, 1800)[:, None] * (ranges_m - ranges_m[0]) / SPEED)
    np.testing.assert_allclose(cross / power, phases @ (ranges_m[0] / ranges_m * [1, -0.9, 0.5]), atol=0.05)


def test_snr_holds_for_all_paths_together_from_the_first_sample():
    target = Target(bearing_deg=0, range_m=5000, broadband=Broadband(snr_db=20, band_hz=(0, 2048)))
    sound = heard(2, elements=ONE, targets=[target], sea=Sea(bounces=2))[0]
    assert 10 * np.log10(sound.var() / 0.02**2) == pytest.approx(20, abs=0.4)


def test_two_arrays_hear_one_source_a_travel_time_apart_in_their_own_noise():
    target = Target(position_m=(0, 0), depth_m=20, snr_range_m=500, broadband=Broadband(snr_db=0))
    near, far = (
        heard(3, seed, 9, elements=Elements(xy_m=[(0, 0)], position_m=(east_m, 0)), targets=[target])[0]
        for seed, east_m in [(1, 1000 * SAMPLE_M), (2, -3000 * SAMPLE_M)]
    )
    assert lag(far, near) == 2000
    assert abs(np.corrcoef(near, far)[0, 1]) < 0.04


def test_a_wave_from_above_reaches_the_upper_element_first():
    elements = Elements(xyz_m=[(0, 0, 0), (0, 0, 20 * SAMPLE_M)])
    lower, upper = heard(
        1, elements=elements, targets=[Target(bearing_deg=7, elevation_deg=30, broadband=LOUD)]
    )
    assert lag(lower, upper) == 10


def test_a_turn_moves_the_relative_bearing_and_the_frames_say_so():
    target = Target(position_m=(9000, 0), broadband=LOUD)
    scene = {"elements": Elements(xy_m=[(0, 0), (0, 20 * SAMPLE_M)]), "targets": [target], "heading_deg": 0}
    scene["turns"] = [Turn(start_s=1, end_s=2, rate_deg_s=90)]
    aft, fore = heard(3, **scene)
    assert (lag(aft[:RATE], fore[:RATE]), lag(aft[-RATE:], fore[-RATE:])) == (0, 20)
    assert [frame.heading_deg for frame in frames(Scene(**scene), duration_s=3, frame_samples=RATE)] == [
        0,
        45,
        90,
    ]
    assert Scene(**scene).bearing_of(target, [0, 3]).tolist() == [90, 0]


@pytest.mark.parametrize("with_clip", [False, True])
def test_isotropic_noise_has_the_coherence_of_a_sinc(tmp_path, with_clip):
    soundfile.write(tmp_path / "sea.wav", np.random.default_rng(1).normal(0, 0.1, 9 * RATE), RATE)
    noise = Noise(isotropic_share=0.8, clip=tmp_path / "sea.wav" if with_clip else None)
    sound = heard(40, elements=Elements(xy_m=[(0, 0), (0.6, 0.8)]), noise=noise)
    measured, frequency_hz = coherence(*sound)
    np.testing.assert_allclose(measured, 0.8 * np.sinc(2 * frequency_hz / SPEED), atol=0.06)
    np.testing.assert_allclose(sound.std(axis=1), 0.02, rtol=0.02)


def test_a_lobe_of_noise_has_the_coherence_of_its_plane_waves():
    noise = Noise(lobes=[NoiseLobe(share=1, bearing_deg=90, elevation_deg=30, spread_deg=20)])
    measured, frequency_hz = coherence(
        *heard(40, elements=Elements(xyz_m=[(1, 0, 1), (0, 0, 0)]), noise=noise)
    )
    waves = vonmises_fisher([0.75**0.5, 0, 0.5], np.radians(20) ** -2, seed=1).rvs(5000)
    expected = np.exp(2j * np.pi * np.outer(frequency_hz, waves @ [1, 0, 1]) / SPEED).mean(axis=1)
    np.testing.assert_allclose(measured, expected, atol=0.06)


@pytest.mark.parametrize(
    "error", [{"position_error_m": 0.04}, {"phase_error_deg": 360 * 1024 * 0.04 / SPEED}]
)
def test_errors_of_position_and_phase_have_their_stated_spread(error):
    target = Target(bearing_deg=0, tonals=[Tonal(frequency_hz=1024, snr_db=80)])
    sound = heard(1, elements=Elements(xy_m=[(x, 0) for x in range(200)], **error), targets=[target])
    tone = np.fft.rfft(sound)[:, 1024]
    assert np.angle(tone / tone.mean()).std() == pytest.approx(2 * np.pi * 1024 * 0.04 / SPEED, rel=0.15)


def test_the_manuals_scenes_sound_the_same_in_reads_of_any_size():
    page = (Path(__file__).parents[2] / "docs" / "simulators.md").read_text(encoding="utf-8")
    (text,) = (block for block in re.findall(r"```toml\n(.*?)```", page, re.DOTALL) if "xyz_m" in block)
    scene = Scene.model_validate(tomllib.loads(text))
    simulator = Simulator(scene, 3)
    pieces = np.concatenate([simulator.read(size) for size in (5, 9000, 4000)])
    np.testing.assert_array_equal(pieces, Simulator(scene, 3).read(13_005))
