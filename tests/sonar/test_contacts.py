import numpy as np
import pytest
import soundfile
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import signal

from halocline_simulators.sonar import Beams, Broadband, Elements, Scene, Target, load_scene
from tests.sonar.listening import (
    detector_for,
    lines,
    listen,
    numbers,
    seconds,
    small,
)

LINE = [(0.375 * n, 0) for n in range(16)]
RING = [(0.955 * np.sin(n * np.pi / 8), 0.955 * np.cos(n * np.pi / 8)) for n in range(16)]


def hiss(snr_db):
    return Broadband(snr_db=snr_db, band_hz=(32, 500))


def test_the_default_scene_gives_three_fully_described_contacts():
    scene = load_scene()
    history = listen(scene, 28)
    assert len(numbers(history)) == len(history[7]) == 3
    for target, contact in zip(scene.targets, sorted(history[-1], key=lambda one: one.beam), strict=True):
        tonals_hz = [tonal.frequency_hz for tonal in target.tonals]
        assert contact.beam == pytest.approx(scene.beam_of(target, 28), abs=0.5)
        assert contact.tonals_hz == pytest.approx(tonals_hz, abs=0.4)
        assert contact.harmonic_families == [(pytest.approx(tonals_hz[0], abs=0.2), contact.tonals_hz)]
        assert contact.snr_db == pytest.approx(max(tonal.snr_db for tonal in target.tonals), abs=3)
        if target.broadband.snr_db > -9:
            shaft_rate_hz = target.broadband.shaft_rate_hz
            assert contact.blade_rate_hz == pytest.approx(target.broadband.blades * shaft_rate_hz, abs=0.1)


def test_a_very_loud_ship_is_one_contact_through_sidelobes_and_motion():
    ship = Target(beam=6.3, beam_rate_per_s=0.3, start_s=5.5, tonals=lines(101.3, 55), broadband=hiss(15))
    scene = Scene(sample_rate_hz=1024, beams=Beams(count=32, width=0.886, sidelobe_db=-13.26), targets=[ship])
    history = listen(scene, 50)
    (contact,) = history[-1]
    assert numbers(history) == {1}
    assert contact.beam == pytest.approx(scene.beam_of(ship, 50), abs=0.2)
    assert contact.beam_rate_per_s == pytest.approx(0.3, abs=0.04)


@settings(max_examples=40)
@given(
    snr_db=st.integers(10, 60),
    beam=st.floats(5, 58),
    width=st.sampled_from([1, 1.5, 3, 6]),
    tilt=st.sampled_from([-0.9, 0, 0.9]),
    gain_spread_db=st.sampled_from([0, 1]),
    start_s=st.sampled_from([0, 8]),
    seed=st.just(102),
)
@example(snr_db=20, beam=24.9, width=1.5, tilt=-0.9, gain_spread_db=1, start_s=8, seed=101)
@example(snr_db=50, beam=5.145, width=1.5, tilt=0.9, gain_spread_db=1, start_s=0, seed=3)
@example(snr_db=39, beam=27.015, width=6, tilt=0.9, gain_spread_db=1, start_s=0, seed=42)
def test_a_loud_ship_with_no_lines_is_one_contact_however_its_sidelobes_fill_the_beams(
    snr_db, beam, width, tilt, gain_spread_db, start_s, seed
):
    rng = np.random.default_rng(seed)
    ship = signal.lfilter([1], [1, tilt], rng.normal(size=18 * 1024)) * 10 ** (snr_db / 20)
    ship[: start_s * 1024] = 0
    beams = rng.normal(size=(64, len(ship))) + np.outer(np.sinc((np.arange(64) - beam) / width), ship)
    beams *= 10 ** rng.normal(0, gain_spread_db / 20, (64, 1))
    history = list(map(detector_for(Scene(sample_rate_hz=1024)).push, np.hsplit(beams, 18)))
    assert numbers(history) == {1}
    assert history[-1][0].beam == pytest.approx(beam, abs=max(0.5, width / 6))


def test_the_sea_in_the_nulls_of_a_very_loud_real_ship_holds_no_line(shared_data):
    sound, rate_hz = soundfile.read(next(shared_data.glob("ships/*CI05*")))
    ship = signal.resample(sound[: 10 * rate_hz] - sound.mean(), 10 * 4096)
    beams = np.outer(np.sinc((np.arange(64) - 48.9) / 3), 120 * ship / ship.std())
    for seed in range(101, 104):
        sea = np.random.default_rng(seed).normal(size=beams.shape)
        assert numbers(map(detector_for(Scene()).push, np.hsplit(beams + sea, 10))) == {1}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"tonals": lines(101.3, 12)}, {"tonals": lines(77.7, 12)}),
        ({"broadband": hiss(0)}, {"broadband": hiss(2)}),
        ({"tonals": lines(101.3, 10)}, {"tonals": lines(77.7, 35), "broadband": hiss(8)}),
    ],
    ids=["lines", "broadband", "behind a loud ship"],
)
def test_crossing_ships_keep_their_numbers(first, second):
    ships = Target(beam=10, beam_rate_per_s=0.15, **first), Target(beam=22, beam_rate_per_s=-0.15, **second)
    history = listen(small(*ships), 80)
    before, after = ({contact.number: contact.beam for contact in history[index]} for index in (15, -1))
    assert len(numbers(history)) == 2
    assert [after[number] for number in sorted(before, key=before.get)] == pytest.approx([22, 10], abs=0.5)


def test_ships_that_start_together_become_two_contacts_as_they_part():
    ships = [Target(beam=16, beam_rate_per_s=way * 0.1, tonals=lines(90 + way * 12.3, 18)) for way in (-1, 1)]
    history = listen(small(*ships), 50)
    assert len(numbers(history)) == 2
    assert sorted(contact.beam for contact in history[-1]) == pytest.approx([11, 21], abs=0.5)


def test_ten_vessels_are_ten_contacts():
    ships = [
        Target(beam=3 + 6.2 * n, tonals=lines(61.3 + 9.1 * n, 10 + 3 * n), broadband=hiss(n - 6))
        for n in range(10)
    ]
    history = listen(Scene(sample_rate_hz=1024, targets=ships), 25)
    assert len(numbers(history)) == 10
    assert sorted(contact.beam for contact in history[-1]) == pytest.approx(
        [ship.beam for ship in ships], abs=0.5
    )


@pytest.mark.parametrize(
    "snrs_db", [{10: 20, 25: 14, 40: 25, 55: 12}, {4.3 + 6 * n: 18 + 3 * (n % 3) for n in range(10)}]
)
def test_vessels_with_the_same_lines_are_one_contact_each(snrs_db):
    ships = [Target(beam=beam, tonals=lines(50.4, snr_db)) for beam, snr_db in snrs_db.items()]
    history = listen(Scene(sample_rate_hz=1024, targets=ships), 25)
    assert len(numbers(history)) == len(ships)
    assert sorted(contact.beam for contact in history[-1]) == pytest.approx(list(snrs_db), abs=0.5)


@pytest.mark.parametrize(
    ("width", "sidelobe_db"), [(0.886, -13.26), (1.8, -13.26), (3.5, -13.26), (1.5, -18)]
)
def test_the_sidelobes_of_a_loud_line_are_no_second_vessel(width, sidelobe_db):
    ships = [Target(beam=30.4, tonals=lines(101.3, 45)), Target(beam=2.5, tonals=lines(77.7, 25))]
    scene = Scene(sample_rate_hz=1024, beams=Beams(width=width, sidelobe_db=sidelobe_db), targets=ships)
    assert len(numbers(listen(scene, 20))) == 2


def test_weak_still_targets_are_first_reported_within_half_a_beam():
    ships = [Target(beam=3 + 7.13 * n, start_s=10, tonals=lines(61.3 + 53.1 * n, 8, 1)) for n in range(8)]
    errors = []
    for seed in range(101, 107):
        history = listen(Scene(sample_rate_hz=1024, beams=Beams(width=1.8), targets=ships), 18, seed)
        first = {contact.number: contact.beam for contacts in history[::-1] for contact in contacts}
        errors += [min(abs(beam - ship.beam) for ship in ships) for beam in first.values()]
    assert len(errors) >= 44
    assert np.mean(np.array(errors) > 0.5) < 0.07


def test_a_fade_of_ten_seconds_keeps_the_contact():
    sound = {"beam_rate_per_s": 0.2, "tonals": lines(101.3, 12)}
    history = listen(small(Target(beam=5, end_s=25, **sound), Target(beam=12, start_s=35, **sound)), 50)
    assert numbers(history) == {1}
    assert all(history[10:])
    assert history[-1][0].beam == pytest.approx(15, abs=0.5)


@pytest.mark.parametrize("snr_db", [12, 20, 45])
def test_a_ship_that_stops_ends_as_it_was_last_heard_and_leaves_no_ghost(snr_db):
    history = listen(small(Target(beam=9, start_s=5, end_s=30, tonals=lines(150.3, snr_db))), 80)
    (last,) = [contacts for contacts in history if contacts][-1]
    assert (numbers(history), history[70]) == ({1}, [])
    assert (last.beam, last.snr_db) == (pytest.approx(9, abs=0.5), pytest.approx(snr_db, abs=3))


@pytest.mark.parametrize("seed", range(101, 107))
def test_the_last_seconds_of_lines_that_stopped_are_no_new_contact_as_they_leave_the_window(seed):
    ship = Target(beam=9.3, end_s=14 + seed % 4, tonals=lines(61.3 + seed / 10, 18, 6))
    assert numbers(listen(small(ship), 48, seed)) == {1}


@pytest.mark.parametrize(("snr_db", "beam"), [(-8, 10), (-8, 30), (15, 32)])
def test_on_shaded_beams_that_share_their_noise_a_boat_is_one_contact_that_ends(snr_db, beam):
    rng, seconds_, rate_hz = np.random.default_rng(101), 56, 1024
    sound = signal.lfilter([1], [1, -0.6], rng.normal(size=seconds_ * rate_hz)) * 0.8 * 10 ** (snr_db / 20)
    sound[20 * rate_hz :] = 0
    turns = 2j * np.pi * np.outer(1.4 * np.arange(24) / 1500, np.fft.rfftfreq(len(sound), 1 / rate_hz))
    sines = np.linspace(-1, 1, 48)
    heard = np.fft.rfft(rng.normal(size=(24, len(sound)))) + np.fft.rfft(sound) * np.exp(turns * sines[beam])
    heard *= np.hanning(26)[1:-1, None] * np.exp(-turns * sines[0])
    step, beams = np.exp(-turns * (sines[1] - sines[0])), []
    for _ in sines:
        beams.append(np.fft.irfft(heard.sum(axis=0)))
        heard *= step
    detector = detector_for(Scene(sample_rate_hz=rate_hz, beams=Beams(count=48)))
    history = list(map(detector.push, np.hsplit(np.array(beams), seconds_)))
    assert [contact.beam for contact in history[18]] == pytest.approx([beam], abs=1)
    assert (numbers(history), history[-1]) == ({1}, [])


@pytest.mark.parametrize(("fundamental_hz", "expected"), [(101.3, [1]), (77.7, [2])])
def test_after_a_long_gap_only_the_same_lines_keep_a_contact(fundamental_hz, expected):
    before, after = (small(Target(beam=9, tonals=lines(hz, 15))) for hz in (101.3, fundamental_hz))
    detector = detector_for(before)
    for second in seconds(before, 10):
        detector.push(second)
    detector.skip(3600)
    history = [detector.push(second) for second in seconds(after, 35)]
    assert [contact.number for contact in history[-1]] == expected


@pytest.mark.parametrize("on_s", [10, 20, 30])
def test_a_ship_that_leaves_between_a_recorders_files_ends_and_its_return_is_new(on_s):
    ship = small(Target(beam=9, tonals=lines(101.3, 15)))
    detector, found = detector_for(ship), []
    for seed, scene in enumerate([ship, ship, small(), small(), ship]):
        found.append(numbers([[detector.push(second) for second in seconds(scene, on_s, seed)][-1]]))
        detector.skip(3600)
    assert (found[:2], found[3:]) == ([{1}, {1}], [set(), {2}])


@pytest.mark.parametrize("snr_db", [15, 45])
@pytest.mark.parametrize("xy_m", [LINE, RING], ids=["line", "ring"])
def test_low_lines_on_a_short_array_are_one_contact_through_north(xy_m, snr_db):
    ship = Target(bearing_deg=345, bearing_rate_deg_s=0.75, tonals=lines(47.3, snr_db, 4))
    scene = Scene(sample_rate_hz=1024, elements=Elements(xy_m=xy_m), targets=[ship])
    history = listen(scene, 40)
    (contact,) = history[-1]
    assert numbers(history) == {1}
    assert contact.bearing_deg == pytest.approx(15, abs=3)
    assert contact.bearing_rate_deg_s == pytest.approx(0.75, abs=0.3)
    assert contact.mirror_bearing_deg == (pytest.approx(165, abs=3) if xy_m is LINE else None)


@pytest.mark.parametrize("xy_m", [LINE, RING], ids=["line", "ring"])
@pytest.mark.parametrize("later_s", [0, 10])
def test_a_line_too_low_to_place_is_no_second_contact(xy_m, later_s):
    ships = [
        Target(bearing_deg=340, tonals=lines(17.3, 2, 1)),
        Target(bearing_deg=340, start_s=later_s, tonals=lines(470.3, 15, 1)),
    ]
    for seed in range(101, 105):
        scene = Scene(sample_rate_hz=1024, elements=Elements(xy_m=xy_m), targets=ships)
        history = listen(scene, 22, seed)
        assert len(numbers(history)) == 1
        assert history[-1][0].bearing_deg == pytest.approx(340, abs=5)


@pytest.mark.parametrize("bearing_deg", [75, 85, 275])
def test_a_short_line_array_places_a_ship_near_its_end(bearing_deg):
    ship = Target(bearing_deg=bearing_deg, tonals=lines(60.3, 25))
    scene = Scene(sample_rate_hz=1024, elements=Elements(xy_m=LINE), targets=[ship])
    history = listen(scene, 15)
    (contact,) = history[-1]
    assert contact.beam == pytest.approx(31.5 * (1 + np.sin(np.radians(bearing_deg))), abs=0.4)
    assert contact.bearing_deg == pytest.approx(bearing_deg, abs=5)


@pytest.mark.parametrize("beam", [0, 31])
def test_a_still_target_on_the_edge_of_a_sector_does_not_move(beam):
    (contact,) = listen(small(Target(beam=beam, tonals=lines(101.3, 15))), 30)[-1]
    assert (contact.beam, contact.beam_rate_per_s) == (
        pytest.approx(beam, abs=0.5),
        pytest.approx(0, abs=0.05),
    )


def test_faint_moving_ships_are_never_taken_for_each_others_echoes():
    ships = [
        Target(beam=4 + 7 * n, beam_rate_per_s=0.1, tonals=lines(70.3 + 23 * n, 14, 1), broadband=hiss(-9))
        for n in range(4)
    ]
    assert [len(listen(small(*ships), 7, seed)[-1]) for seed in range(101, 105)] == [4] * 4
