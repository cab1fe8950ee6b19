import json

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import welch

from halocline.errors import InputError
from halocline_simulators.sonar import (
    Beams,
    Broadband,
    ChannelFault,
    CommonLines,
    Elements,
    GainStep,
    Noise,
    Rain,
    Recording,
    Scene,
    Shrimp,
    Simulator,
    Target,
    Tonal,
    frames,
    load_scene,
)
from halocline_simulators.sonar.arrivals import beam_pattern
from halocline_simulators.sonar.recording import write_recording

RATE = 4096
FEW = Beams(count=4)


def samples(scene, seconds, seed=0):
    return Simulator(scene, seed).read(seconds * RATE)


def split(scene, seconds):
    """(targets, noise): a seed gives the same noise with and without them."""
    noise = samples(scene.model_copy(update={"targets": []}), seconds)
    return samples(scene, seconds) - noise, noise


def density(signal, low_hz, high_hz):
    frequency_hz, power = welch(signal, RATE, nperseg=RATE, axis=0)
    return power[(frequency_hz >= low_hz) & (frequency_hz <= high_hz)].mean()


def db(ratio):
    return 10 * np.log10(ratio)


@pytest.fixture
def gusty_clip(tmp_path):
    """Twelve seconds at 8 kHz, 10 dB louder from 5 s to 8 s."""
    sound = np.random.default_rng(3).normal(0, 0.05, 12 * 8000)
    sound[5 * 8000 : 8 * 8000] *= 10**0.5
    soundfile.write(tmp_path / "gust.wav", sound, 8000)
    return tmp_path / "gust.wav"


@given(st.lists(st.integers(0, 6000), min_size=1, max_size=5))
def test_any_block_size_gives_the_same_samples(sizes):
    target = Target(beam=1, tonals=[Tonal(frequency_hz=99, snr_db=9)], broadband=Broadband(snr_db=0))
    scene = Scene(beams=FEW, targets=[target], noise=Noise(slope_db_per_octave=-5), troubles=[Shrimp()])
    simulator = Simulator(scene, 5)
    pieces = np.concatenate([simulator.read(size) for size in sizes])
    np.testing.assert_array_equal(pieces, Simulator(scene, 5).read(sum(sizes)))


def test_another_seed_gives_other_noise():
    one, other = (samples(Scene(beams=FEW), 1, seed).ravel() for seed in (1, 2))
    assert abs(np.corrcoef(one, other)[0, 1]) < 0.03


@pytest.mark.parametrize("slope", [0, -5])
def test_a_tonals_snr_is_its_power_over_the_noise_in_one_hertz(slope):
    target = Target(beam=2, tonals=[Tonal(frequency_hz=700.3, snr_db=8)])
    tone, noise = split(Scene(beams=FEW, targets=[target], noise=Noise(slope_db_per_octave=slope)), 10)
    assert db(tone[:, 2].var() / density(noise, 680, 720)) == pytest.approx(8, abs=0.3)
    assert np.abs(np.fft.rfft(tone[:, 2])).argmax() == 7003
    assert db(density(noise, 1580, 1620) / density(noise, 780, 820)) == pytest.approx(slope, abs=0.4)


def test_wander_and_fade_have_their_stated_spread():
    tonal = Tonal(frequency_hz=1024, snr_db=30, wander_hz=0.1, fade_db=2)
    scene = Scene(beams=Beams(count=1), targets=[Target(beam=0, tonals=[tonal], variation_time_s=3)])
    tone = split(scene, 400)[0][:, 0]
    envelope = (tone.reshape(-1, 4) @ [1, -1j, -1, 1j])[:: RATE // 4]
    assert np.diff(np.unwrap(np.angle(envelope))).std() / (2 * np.pi) == pytest.approx(0.1, rel=0.25)
    assert db(np.abs(envelope) ** 2).std() == pytest.approx(2, rel=0.25)


def test_broadband_has_its_snr_and_the_blade_rate_in_its_envelope():
    propeller = Broadband(snr_db=-6, shaft_rate_hz=3, blades=5)
    sound, noise = split(Scene(beams=FEW, targets=[Target(beam=1, broadband=propeller)]), 10)
    assert db(sound[:, 1].var() / (density(noise, 32, 1900) * 1868)) == pytest.approx(-6, abs=0.2)
    assert (np.abs(np.fft.rfft(sound[:, 1] ** 2))[1:].argmax() + 1) / 10 == 15


def test_a_target_sounds_only_from_its_start_to_its_end_and_moves():
    target = Target(beam=10, beam_rate_per_s=2, start_s=1.5, end_s=4, broadband=Broadband(snr_db=0))
    sound, _ = split(Scene(targets=[target]), 5)
    heard = np.flatnonzero(sound.any(axis=1))
    assert (heard[0], heard[-1] + 1) == (1.5 * RATE, 4 * RATE)
    assert [sound[at * RATE - 200 : at * RATE + 200].var(axis=0).argmax() for at in (2, 3)] == [11, 13]


@pytest.mark.parametrize("sidelobe_db", [-13.26, -25, -40])
def test_the_beam_pattern_has_the_stated_width_and_sidelobes(sidelobe_db):
    beams = Beams(width=2, sidelobe_db=sidelobe_db)
    pattern = beam_pattern(np.arange(0, 20, 0.01), beams)
    assert db(pattern[100] ** 2) == pytest.approx(-3, abs=0.05)
    assert db(np.max(pattern[np.argmax(pattern < 0) :] ** 2)) == pytest.approx(sidelobe_db, abs=0.1)


def test_the_papers_targets_start_on_its_beams_and_never_meet_or_leave():
    scene = load_scene()
    tracks = np.array([scene.beam_of(target, np.arange(0, 1e6, 61)) for target in scene.targets])
    assert tracks[:, 0].tolist() == [0.5, 31.5, 53.5]
    assert np.all(np.abs(tracks[:, 8] - tracks[:, 0]) > 3)
    assert tracks.min() >= 0
    assert tracks.max() <= 63
    assert np.diff(tracks, axis=0).min() > 10


def test_a_plane_wave_from_the_east_reaches_the_eastern_element_first():
    three_samples_m = 3 * 1500 / RATE
    elements = Elements(xy_m=[(0, 0), (three_samples_m, 0), (0, 5), (three_samples_m / 7, 0)])
    target = Target(bearing_deg=90, broadband=Broadband(snr_db=10))
    sound, _ = split(Scene(elements=elements, targets=[target]), 3)
    np.testing.assert_allclose(sound[:-3, 1], sound[3:, 0], atol=1e-4)
    np.testing.assert_allclose(sound[:, 2], sound[:, 0], atol=1e-4)
    lead = np.exp(2j * np.pi * np.fft.rfftfreq(len(sound)) * 3 / 7)
    exact = np.fft.irfft(np.fft.rfft(sound[:, 0]) * lead)
    assert db((sound[:, 3] - exact)[500:-500].var() / exact.var()) < -45


def test_diffuse_noise_shares_a_clips_gusts_but_not_its_fine_structure(gusty_clip):
    noise = samples(Scene(beams=FEW, noise=Noise(clip=gusty_clip)), 9)
    gust_db = db(noise[6 * RATE : 7 * RATE].var(axis=0) / noise[2 * RATE : 4 * RATE].var(axis=0))
    np.testing.assert_allclose(gust_db, 10, atol=0.7)
    assert np.abs(np.corrcoef(noise.T) - np.eye(4)).max() < 0.04


def test_time_shifted_noise_is_the_clip_at_even_shifts(gusty_clip):
    noise = samples(Scene(beams=FEW, noise=Noise(clip=gusty_clip, recipe="time_shifted")), 11)
    np.testing.assert_array_equal(noise[:, 1], np.roll(noise[:, 0], -11 * RATE // 4))
    assert noise.std() == pytest.approx(0.02, rel=0.02)


def test_a_recording_has_its_snr_in_band(gusty_clip):
    target = Target(beam=0, recording=Recording(path=gusty_clip, snr_db=-12))
    sound, noise = split(Scene(beams=FEW, targets=[target], noise=Noise(clip=gusty_clip)), 11)
    assert db(density(sound[:, 0], 32, 1900) / density(noise, 32, 1900)) == pytest.approx(-12, abs=0.4)


def test_faults_touch_their_own_channels_from_their_start():
    kinds = ("dead", "stuck", "nan", "clipping")
    troubles = [ChannelFault(kind=kind, channels=[index], start_s=0.5) for index, kind in enumerate(kinds)]
    troubles.append(GainStep(gain_db=20, channels=[4], start_s=0.5))
    clean, troubled = (samples(Scene(beams=Beams(count=6), troubles=some), 2) for some in ([], troubles))
    np.testing.assert_array_equal(troubled[:2048], clean[:2048])
    dead, stuck, nan, clipping, stepped, untouched = troubled[2048:].T
    assert not dead.any()
    assert np.unique(stuck).size == 1
    assert np.flatnonzero(np.isnan(nan)).tolist() == [0]
    assert np.mean(clipping == clipping.max()) > 0.25
    np.testing.assert_allclose(stepped, 10 * clean[2048:, 4], rtol=1e-6)
    np.testing.assert_array_equal(untouched, clean[2048:, 5])


def test_rain_hum_shrimp_and_gain_spread_have_their_stated_levels():
    clean = samples(Scene(), 3)
    rain, hum, snaps = (
        samples(Scene(troubles=[trouble]), 3) - clean
        for trouble in (Rain(snr_db=6, rise_s=1), CommonLines(frequencies_hz=[60], snr_db=20), Shrimp())
    )
    assert db(density(rain[RATE:], 600, 1900) / density(clean, 600, 1900)) == pytest.approx(6, abs=0.2)
    np.testing.assert_allclose(db(hum.var(axis=0) / density(clean, 30, 1900)), 20, atol=0.2)
    assert np.count_nonzero(snaps) / 3 / 3 / 64 == pytest.approx(10, rel=0.1)
    gains_db = db(samples(Scene(gain_spread_db=2), 3).var(axis=0) / clean.var(axis=0))
    assert gains_db.std() == pytest.approx(2, rel=0.3)


def test_frames_are_marked_simulated_and_join_end_to_end():
    sent = list(frames(seed=4, start_time=100, duration_s=0.3))
    assert [(frame.seq, frame.time, frame.end) for frame in sent] == [
        (0, 100, False),
        (1, 100.125, False),
        (2, 100.25, True),
    ]
    assert {(frame.source, len(frame.bearings_deg)) for frame in sent} == {("simulated", 64)}
    joined = np.concatenate([frame.samples for frame in sent])
    np.testing.assert_array_equal(joined, Simulator(seed=4).read(1229))


@pytest.mark.parametrize(
    ("suffix", "read"), [(".wav", lambda path: soundfile.read(path)[0]), (".npy", np.load)]
)
def test_ground_truth_is_written_beside_the_data(tmp_path, suffix, read):
    scene = Scene(
        elements=Elements(xy_m=[(0, 0), (1, 2)]), targets=[Target(bearing_deg=359, bearing_rate_deg_s=1)]
    )
    data, truth, array = write_recording(tmp_path / f"scene{suffix}", scene, 7, 3)
    np.testing.assert_array_equal(read(data), samples(scene, 3, seed=7))
    assert json.loads(truth.read_text())["targets"][0]["bearing_deg"] == [359, 0, 1]
    assert array.read_text().split() == ["x_m,y_m", "0,0", "1,2"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[[targets]]\nbeam = 64", "beams run from 0 to 63"),
        ("[[targets]]\nbearing_deg = 3", "give beam"),
        ("[[targets]]\nbeam = 3\ntonals = [{frequency_hz = 3000, snr_db = 9}]", "half the sample rate"),
        ("[noise]\nclip = 'absent.wav'", "no file"),
        ("[[troubles]]\nkind = 'dead'\nchannels = [99]", "channels run from 0 to 63"),
        ("colour = 1", "colour"),
        ("[noise", "cannot read"),
    ],
)
def test_an_impossible_scene_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "scene.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_scene(tmp_path / "scene.toml")
