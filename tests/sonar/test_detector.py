"""Quick, seeded versions of `benchmarks.detection`."""

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from benchmarks import detection_scenes as scenes
from benchmarks.detection_trials import false_contacts, measure, ours, tonal_limit_db
from halocline.errors import InputError
from halocline.packing import pack, unpack
from halocline.sonar.array.layout import Layout
from halocline.sonar.detector import Detector
from halocline.sonar.spectra.band import Exclusion
from halocline_simulators.sonar import (
    Broadband,
    ChannelFault,
    CommonLines,
    Elements,
    GainStep,
    Noise,
    Rain,
    Scene,
    Shrimp,
    Target,
    Tonal,
)
from tests.sonar.listening import (
    detector_for,
    lines,
    listen,
    numbers,
    push_inspected,
    seconds,
    small,
)


@pytest.mark.parametrize("case", scenes.CASES[:4], ids=lambda case: case.name)
def test_targets_at_the_required_snr_are_found_in_time(case):
    hits = measure(ours, case, scenes.Conditions(), [case.required_db], 10).hits
    assert hits.mean() >= 0.9


def test_real_ships_are_found_12_db_below_real_noise(shared_data):
    assert measure(ours, scenes.REAL_SHIP, scenes.Conditions(), [-12], 3).hits.all()


def test_all_troubles_together_cost_a_tonal_at_most_1_db():
    """Without troubles, 5.7 dB gives a detection probability of 0.9."""
    assert measure(ours, scenes.QUICK_TONAL, scenes.COMBINED, [5.7 + 1], 30).hits.mean() >= 0.75
    # So a loss of 3 dB would fail.
    assert measure(ours, scenes.QUICK_TONAL, scenes.Conditions(), [5.7 + 1 - 3], 20).hits.mean() < 0.6


def test_broadband_sound_is_found_within_a_decibel_of_the_limit():
    """A background half a deviation too high finds only half of these."""
    targets = [
        Target(beam=beam, start_s=8, broadband=Broadband(snr_db=-12.7)) for beam in np.arange(5, 60, 10.2)
    ]
    found = [listen(Scene(targets=targets), 16, seed)[-1] for seed in (101, 102, 103)]
    assert 14 <= sum(map(len, found)) <= 18


def test_the_limits_are_the_published_ones():
    limits_db = [tonal_limit_db(window_s, coherent) for window_s in (8, 30) for coherent in (False, True)]
    assert limits_db == pytest.approx([6.7, 5.5, 2.5, -0.25], abs=0.06)


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"gain_spread_db": 6},
        {"noise": Noise(slope_db_per_octave=-9), "gain_spread_db": 2},
        {"troubles": [GainStep(start_s=12.3), Rain(start_s=25, band_hz=(200, 512))]},
        {"troubles": [CommonLines(), CommonLines(frequencies_hz=[333.3], snr_db=3)]},
        {"troubles": [Shrimp(snaps_per_s=3)], "noise": Noise(slope_db_per_octave=-5)},
        {"troubles": [ChannelFault(kind="dead", channels=[5, 6], start_s=10.4, end_s=25.2)]},
    ],
    ids=["white", "gains far apart", "coloured", "gain step and rain", "mains", "shrimp", "dead for a while"],
)
def test_noise_raises_no_contact(fields):
    assert not numbers(listen(small(**fields), 45))


def test_minutes_of_dense_shrimp_raise_no_contact_and_hide_none():
    scene = Scene(
        beams={"count": 8},
        noise=Noise(slope_db_per_octave=-5),
        troubles=[Shrimp(snaps_per_s=50)],
        targets=[Target(beam=0, start_s=120, tonals=lines(1733.3, 12, 1))],
    )
    history = listen(scene, 130)
    assert not numbers(history[:120])
    assert [contact.tonals_hz for contact in history[-1]] == [pytest.approx([1733.3], abs=0.3)]


@pytest.mark.parametrize(
    ("name", "recipe"), [("humpback", "diffuse"), ("GR01", "diffuse"), ("rain", "time_shifted")]
)
def test_real_sea_noise_raises_no_contact(shared_data, name, recipe):
    (clip,) = shared_data.glob(f"ambient/*{name}*")
    assert false_contacts(Scene(noise=Noise(clip=clip, recipe=recipe)), 101, 40) == 0


@pytest.mark.parametrize(("name", "seed", "duration_s"), [("MB02_04", 14, 10), ("CI02_04", 2, 38)])
def test_gusts_on_neighbouring_beams_are_no_moving_line(shared_data, name, seed, duration_s):
    (path,) = shared_data.glob(f"ambient/*{name}*")
    sound, rate_hz = soundfile.read(path, always_2d=True, dtype="float32")
    clip_s = min(len(sound) // rate_hz, 60)
    clip = signal.resample(sound[: clip_s * rate_hz, 0], clip_s * 4096)
    shifts = np.random.default_rng(seed).permutation(64) * len(clip) // 64
    beams = np.stack([np.roll(clip, -shift)[: duration_s * 4096] for shift in shifts])
    assert not numbers(map(Detector(4096, Layout("beams", 64)).push, np.hsplit(beams, duration_s)))


def test_overlapping_beams_with_unequal_gains_raise_no_contact():
    rng = np.random.default_rng(101)
    noise = rng.normal(size=(64, 30 * 1024))
    beams = (noise + 0.6 * (np.roll(noise, 1, 0) + np.roll(noise, -1, 0))) * 10 ** rng.normal(
        0, 0.05, (64, 1)
    )
    assert not numbers(map(Detector(1024, Layout("beams", 64)).push, np.hsplit(beams, 30)))


@pytest.mark.parametrize("ship", [0, 3])
def test_noise_from_all_around_is_no_contact_at_the_ends_of_a_line_array(ship):
    x_m, rng = 1.5 * np.arange(16), np.random.default_rng(101)
    bearings = np.radians([70, *np.arange(1, 360, 3)])
    delays_s = np.outer(x_m, np.sin(bearings)) / 1500
    sources = np.fft.rfft(rng.normal(size=(len(bearings), 13 * 1024)))
    sources[0] *= ship
    turns = 2j * np.pi * np.fft.rfftfreq(13 * 1024, 1 / 1024)
    elements = np.fft.irfft([(sources * np.exp(np.outer(row, turns))).sum(axis=0) for row in delays_s])
    layout = Layout("hydrophones", 16, element_xyz_m=tuple((x, 0, 0) for x in x_m))
    history = list(map(Detector(1024, layout).push, np.hsplit(elements, 13)))
    assert [contact.beam for contact in history[-1]] == pytest.approx([61.1] * bool(ship), abs=1.5)


@pytest.mark.parametrize("bearing_deg", [45, 65])
def test_two_ships_on_opposite_sides_of_a_line_array_are_two_contacts(bearing_deg):
    hiss = Broadband(snr_db=0, band_hz=(32, 500))
    ships = [Target(bearing_deg=bearing % 360, broadband=hiss) for bearing in (bearing_deg, -bearing_deg)]
    scene = Scene(
        sample_rate_hz=1024, elements=Elements(xy_m=[(1.5 * n, 0) for n in range(16)]), targets=ships
    )
    history = listen(scene, 16)
    beams = 31.5 * (1 + np.sin(np.radians([-bearing_deg, bearing_deg])))
    assert len(numbers(history)) == 2
    assert sorted(contact.beam for contact in history[-1]) == pytest.approx(beams, abs=1.5)


def test_gains_that_drift_do_not_hide_a_weak_moving_line():
    ships = [
        Target(beam=3 + 6 * n, beam_rate_per_s=0.2, start_s=60, tonals=lines(70.3 + 61 * n, 7, 1))
        for n in range(4)
    ]
    scene, phases = small(*ships), np.random.default_rng(101).uniform(0, 7, (32, 1))
    detector = detector_for(scene)
    for index, second in enumerate(seconds(scene, 68)):
        contacts = detector.push(second * (1 + 0.15 * np.sin(index / 30 + phases)))
    assert len(contacts) == 4


def test_the_sensitivity_setting_trades_false_contacts():
    assert len(numbers(listen(small(), 150, false_contacts_per_hour=600))) in range(1, 26)


@pytest.mark.parametrize("beams", [8, 12, 24])
@pytest.mark.parametrize("snr_db", [0, 6, 20])
def test_a_broadband_ship_on_a_good_share_of_the_beams_does_not_hide_itself(beams, snr_db):
    ship = Target(beam=3.4, start_s=20, broadband=Broadband(snr_db=snr_db, band_hz=(32, 500)))
    scene = Scene(sample_rate_hz=1024, beams={"count": beams, "width": 2}, gain_spread_db=1, targets=[ship])
    assert [contact.beam for contact in listen(scene, 29)[-1]] == [pytest.approx(3.4, abs=0.5)]


def test_lines_too_weak_alone_count_together():
    def found(count):
        tonals = [Tonal(frequency_hz=61.3 + 47.9 * n, snr_db=3.5) for n in range(count)]
        targets = [Target(beam=beam, tonals=tonals[:count]) for beam in [16]]
        return sum(bool(listen(small(*targets), 8, seed)[-1]) for seed in range(101, 109))

    assert found(1) <= 3
    assert found(8) >= 7


def test_a_target_that_is_always_there_never_fades():
    scene = Scene(
        sample_rate_hz=256,
        beams={"count": 16},
        gain_spread_db=1,
        targets=[
            Target(beam=3, tonals=lines(41.3, 8, 1)),
            Target(beam=11, start_s=40, broadband=Broadband(snr_db=-2, band_hz=(10, 125))),
        ],
    )
    history = listen(scene, 700)  # over twice the longest memory
    assert len(numbers(history)) == 2
    assert [round(contact.beam) for contact in history[-1]] == [3, 11]


@pytest.mark.parametrize("start_s", [0, 20])
@pytest.mark.parametrize("channels", [[20], [20, 21]])
def test_an_overloaded_beam_is_no_contact_and_hides_none(channels, start_s):
    scene = small(Target(beam=8, start_s=35, broadband=Broadband(snr_db=-4, band_hz=(32, 500))))
    detector, history = detector_for(scene), []
    for index, second in enumerate(seconds(scene, 60)):
        rail = 10 * second[0].std()
        second[channels] *= 30 if index >= start_s else 1
        history.append(push_inspected(detector, second.clip(-rail, rail)))
    assert numbers(history) == {1}
    assert history[43][0].beam == pytest.approx(8, abs=0.5)


def test_a_beam_that_clips_for_a_while_is_no_contact_afterwards():
    fault = ChannelFault(kind="clipping", channels=[5], start_s=12, end_s=32)
    assert not numbers(listen(small(troubles=[fault]), 60))


def test_a_ship_that_is_loud_enough_to_clip_is_a_contact():
    scene = small(Target(beam=8, start_s=10, broadband=Broadband(snr_db=20, band_hz=(32, 500))))
    blocks, detector = list(seconds(scene, 18)), detector_for(scene)
    rail = 18 * blocks[0].std()
    (contact,) = [push_inspected(detector, second.clip(-rail, rail)) for second in blocks][-1]
    assert np.mean(blocks[-1][8] > rail) > 0.01
    assert contact.beam == pytest.approx(8, abs=0.5)


def test_only_the_band_is_searched_and_it_is_reported():
    scene = small(Target(beam=8, tonals=lines(100.3, 20, 1)), Target(beam=20, tonals=lines(300.3, 20, 1)))
    assert [round(contact.beam) for contact in listen(scene, 10, band_hz=(200, 9000))[-1]] == [20]
    assert detector_for(scene, band_hz=(200, 400)).band_hz == (200, 400)
    with pytest.raises(InputError, match="holds nothing at 1024"):
        detector_for(scene, band_hz=(600, 900))


def test_an_exclusion_silences_a_generator_and_its_sidelobes_but_no_ship():
    generator = Target(beam=8, tonals=lines(60.2, 45, 1))
    scene = small(generator, Target(beam=9, start_s=20, tonals=lines(171.3, 15, 1)))
    detector = detector_for(scene)
    detector.exclude([Exclusion((55, 65), np.abs(np.arange(32) - 8) <= 1)])
    history = [detector.push(second) for second in seconds(scene, 32)]
    assert len(numbers(history)) == 1
    assert history[-1][0].tonals_hz == pytest.approx([171.3], abs=0.3)


def test_a_short_gap_keeps_the_sums():
    scene = small(Target(beam=12, tonals=lines(200.3, 9, 1)))
    detector = detector_for(scene)
    for index, second in enumerate(seconds(scene, 30)):
        if index % 3:  # no run of data is long enough by itself
            contacts = detector.push(second)
        else:
            detector.skip(1)
    (contact,) = contacts
    assert contact.beam == pytest.approx(12, abs=0.75)
    assert contact.tonals_hz == pytest.approx([200.3], abs=0.3)


def test_a_restored_detector_continues_as_the_original_and_inputs_stay_untouched():
    hiss = Broadband(snr_db=-3, band_hz=(32, 500))
    scene = small(Target(beam=12, beam_rate_per_s=0.1, tonals=lines(70.3, 15), broadband=hiss))
    blocks = list(seconds(scene, 42))
    for block in blocks:
        block.flags.writeable = False
    original, restored = detector_for(scene), detector_for(scene)
    for block in blocks[:15]:
        original.push(block)
    restored.restore(unpack(pack(original.state())))
    original.skip(15)
    restored.skip(15)
    for block in blocks[30:]:
        assert restored.push(block) == (contacts := original.push(block))
    assert [contact.number for contact in contacts] == [1]


@settings(max_examples=12)
@given(
    rate_hz=st.sampled_from([100, 333.3, 1001, 2000]),
    channels=st.sampled_from([1, 2, 6, 7, 24]),
    kind=st.sampled_from(["beams", "hydrophones"]),
    circular=st.booleans(),
    scale=st.sampled_from([1e-9, 1.0, 32768.0, 1e9]),
    offset=st.sampled_from([0, 100]),
)
def test_a_loud_line_is_one_contact_on_any_feed(rate_hz, channels, kind, circular, scale, offset):
    second = round(rate_hz)
    samples = np.random.default_rng(101).normal(offset, size=(channels, 14 * second))
    tone_hz = 0.213 * rate_hz
    samples[-1] += np.sqrt(1200 / rate_hz) * np.sin(2 * np.pi * tone_hz * np.arange(14 * second) / rate_hz)
    detector = Detector(rate_hz, Layout(kind, channels, circular=circular))
    history = [detector.push(block) for block in np.hsplit(samples * scale, 14)]
    (contact,) = history[-1]
    assert numbers(history) == {1}
    assert contact.beam == pytest.approx(channels - 1, abs=0.5)
    assert contact.tonals_hz == pytest.approx([tone_hz], abs=0.3)


def test_silence_is_never_all_clear():
    detector = Detector(1024, Layout("beams", 32))
    assert not any(detector.push(np.zeros((32, 1024))) for _ in range(12))
    assert detector.warming_up
    with pytest.raises(InputError, match="one second is 32 × 1024"):
        detector.push(np.zeros((32, 512)))


@pytest.mark.parametrize("rate_hz", [100, 250, 1000])
def test_a_line_just_under_49_percent_of_any_rate_is_found(rate_hz):
    samples = np.random.default_rng(101).normal(size=(16, 12 * rate_hz))
    samples[4] += np.sqrt(400 / rate_hz) * np.sin(2 * np.pi * 0.48 * np.arange(12 * rate_hz))
    detector = Detector(rate_hz, Layout("beams", 16))
    (contact,) = list(map(detector.push, np.hsplit(samples, 12)))[-1]
    assert detector.band_hz == (10, 0.49 * rate_hz)
    assert contact.tonals_hz == pytest.approx([0.48 * rate_hz], abs=0.3)


def test_a_contact_in_a_checkpoint_of_version_1_keeps_its_number():
    chances = np.zeros((41, 125), np.float32)
    chances[20, 4 * 9] = 1
    hiss = {"view": 0, "band": 0, "strength": 1.0, "credit": 12.0}
    track = {"chances": chances, "tonals": np.empty((0, 4)), "broadband": hiss, "number": 7, "rate": 0.0}
    tracks = [track | {"lobe_beams": 2, "age_s": 90}]
    scene = small(Target(beam=9, broadband=Broadband(snr_db=0, band_hz=(32, 500))))
    detector = detector_for(scene)
    detector.restore({"levels": {}, "tracker": {"issued": 7, "tracks": tracks, "lost": []}})
    assert [numbers([detector.push(second)]) for second in seconds(scene, 30)] == [{7}] * 30
