"""The detector on physical arrays: quick, seeded versions of `benchmarks.array_detection`, and more."""

import numpy as np
import pytest

from benchmarks import array_detection as trials
from benchmarks import array_scenes as scenes
from benchmarks.detection_trials import contacts
from halocline.packing import pack, unpack
from halocline.sonar.array.beamformer import Beamformer
from halocline.sonar.array.geometry import towards
from halocline.sonar.detector import Detector
from halocline_simulators.sonar import Broadband, Elements, Noise, Scene, Sea, Target, Turn
from tests.sonar.listening import detector_for, lines, listen, numbers, seconds

SLOW_LINE = 4 * scenes.LINE[8:24]  # half a wavelength apart at 500 Hz


def quick(points_m, *targets, **fields):
    """A quarter of the usual samples, on arrays that are four times as large."""
    elements = Elements(xyz_m=np.asarray(points_m).tolist(), position_error_m=0.03, depth_m=30)
    noise = Noise(isotropic_share=0.5)
    return Scene(sample_rate_hz=1024, elements=elements, noise=noise, targets=list(targets), **fields)


def hiss(snr_db, band_hz=(32, 500), **fields):
    return Broadband(snr_db=snr_db, band_hz=band_hz, **fields)


@pytest.mark.parametrize(
    "name",
    [
        "a boat at −25 dB on a line of 32, under a surface",
        "the same at −24 dB",
        "35 dB under a merchant, 10° from it",
        "40 dB under a merchant, 30° from it",
        "25 dB under a merchant, on supplied beams",
        "a boat above a tetrahedron",
    ],
)
def test_a_row_of_the_table_is_met(name):
    assert all(map(trials.TRIALS[name], (101, 102)))


def test_a_boat_halfway_between_two_beams_with_unequal_gains_keeps_its_track():
    assert trials.TRIALS["25 dB under a merchant, on supplied beams"](107)


def test_five_vessels_keep_their_own_lines_and_propellers_through_a_crossing():
    assert trials.five_are_apart(True, 101)


def test_twenty_knots_at_fifty_metres_is_one_contact():
    assert trials.pass_is_one_contact([scenes.LINE], 102)


def test_the_true_bearing_is_within_two_deviations_and_they_are_no_wider_than_they_need_be():
    ratios = []
    for seed, (points_m, bearing_deg, fields) in enumerate(
        [
            (SLOW_LINE, 20, {"broadband": hiss(-5)}),
            (SLOW_LINE, 83, {"broadband": hiss(5)}),
            (SLOW_LINE, 320, {"tonals": lines(31.3, 12, 1)}),
            (scenes.RING, 135, {"tonals": lines(40.3, 25, 1)}),
            (scenes.SQUARE, 250, {"tonals": lines(90.3, 20, 2)}),
            (4 * scenes.TETRAHEDRON, 10, {"broadband": hiss(5)}),
        ]
    ):
        scene = quick(points_m, Target(bearing_deg=bearing_deg, bearing_rate_deg_s=0.2, **fields))
        history = listen(scene, 16, seed)
        assert len(numbers(history)) == 1
        ratios += [
            trials.error_deg(scene, scene.targets[0], contact, time_s) / contact.bearing_sd_deg
            for time_s, found in enumerate(history, 1)
            for contact in found
        ]
    assert np.mean(np.array(ratios) < 2) >= 0.9
    assert np.median(ratios) > 0.1


@pytest.mark.parametrize(("bearing_deg", "rate_deg_s"), [(30, 1.5), (150, 1.5), (200, -1)])
def test_a_turn_keeps_the_true_bearing_and_tells_left_from_right(bearing_deg, rate_deg_s):
    ship = Target(bearing_deg=bearing_deg, tonals=lines(101.3, 15), broadband=hiss(-5))
    turn = Turn(start_s=12, end_s=28, rate_deg_s=rate_deg_s)
    history = list(contacts(quick(SLOW_LINE, ship, heading_deg=70, turns=[turn]), 101, 34))
    (before,), (after,), true_deg = history[10], history[-1], (bearing_deg + 70) % 360
    assert numbers(history) == {1}
    assert true_deg in (
        pytest.approx(before.bearing_deg, abs=2),
        pytest.approx(before.mirror_bearing_deg, abs=2),
    )
    assert (after.bearing_deg, after.mirror_bearing_deg) == (pytest.approx(true_deg, abs=2), None)
    assert history[25][0].bearing_rate_deg_s == pytest.approx(0, abs=0.3)


def test_a_compass_that_jitters_does_not_choose_a_side():
    scene = quick(SLOW_LINE, Target(bearing_deg=30, bearing_rate_deg_s=0.3, broadband=hiss(5)))
    detector, rng = detector_for(scene), np.random.default_rng(101)
    history = [detector.push(second, heading_deg=rng.normal(0, 1) % 360) for second in seconds(scene, 40)]
    assert numbers(history) == {1}
    assert all(contact.mirror_bearing_deg for found in history for contact in found)


def test_a_vertical_line_gives_an_elevation_and_no_bearing():
    boat = Target(bearing_deg=0, elevation_deg=50, broadband=hiss(0))
    (contact,) = listen(quick(SLOW_LINE[:, ::-1], boat), 10)[-1]
    assert (contact.bearing_deg, contact.elevation_deg) == (None, pytest.approx(50, abs=2))


@pytest.mark.parametrize(
    "points_m", [SLOW_LINE, SLOW_LINE[:, ::-1], 4 * scenes.TETRAHEDRON], ids=["line", "vertical", "3-D"]
)
def test_the_echoes_of_a_near_boat_are_one_contact(points_m):
    boat = Target(bearing_deg=55, range_m=90, broadband=hiss(10), tonals=lines(110.3, 25))
    assert len(numbers(listen(quick(points_m, boat, sea=Sea(depth_m=70, bounces=2)), 25))) == 1


@pytest.mark.parametrize("points_m", [scenes.SQUARE, scenes.LINE[8:24]], ids=["0.5 m square", "6 m line"])
def test_a_small_array_hears_a_loud_sound_that_has_nothing_above_300_hz(points_m):
    scene = quick(points_m, Target(bearing_deg=40, broadband=hiss(20, (32, 300))))
    scene = scene.model_copy(update={"elements": Elements(xyz_m=points_m.tolist(), position_error_m=0.005)})
    (contact,) = listen(scene, 12)[-1]
    assert trials.error_deg(scene, scene.targets[0], contact, 12) < 2 * contact.bearing_sd_deg < 40


def test_the_band_of_a_broadband_sound_is_reported_and_outlasts_a_burst():
    ship = Target(bearing_deg=20, broadband=hiss(5, (260, 350)))
    burst = Target(bearing_deg=20, start_s=12, end_s=13, broadband=hiss(20, (100, 160)))
    for (contact,) in listen(quick(SLOW_LINE, ship, burst), 16)[11:]:
        assert contact.broadband_hz == pytest.approx((260, 350), abs=32)


def test_a_faint_boat_keeps_its_contact_while_a_loud_one_crosses_it_in_shallow_water():
    faint = Target(bearing_deg=10, bearing_rate_deg_s=0.1, range_m=1500, broadband=hiss(-3))
    loud = Target(bearing_deg=30, bearing_rate_deg_s=-0.6, range_m=600, broadband=hiss(15))
    scene = quick(SLOW_LINE, faint, loud, sea=Sea(depth_m=70))
    history = listen(scene, 55)
    assert numbers(history) == {1, 2}
    own = min(history[9], key=lambda one: trials.error_deg(scene, faint, one, 10)).number - 1
    for time_s, found in enumerate(history[9:], 10):
        assert trials.error_deg(scene, faint, found[own], time_s) < 3 * found[own].bearing_sd_deg
    assert history[-1][own].bearing_sd_deg < 1.5


def test_a_large_ring_tells_apart_vessels_seven_degrees_apart_and_gives_each_only_its_own_lines():
    ring = 24 * towards(np.arange(24) * 15)
    ships = [
        Target(bearing_deg=bearing_deg, broadband=hiss(0), tonals=lines(hz, 20, 2))
        for bearing_deg, hz in ((47, 190.3), (54, 223.7))
    ]
    history = listen(quick(ring, *ships), 16)
    assert len(numbers(history)) == 2
    for contact, ship in zip(sorted(history[-1], key=lambda one: one.bearing_deg), ships, strict=True):
        assert contact.bearing_deg == pytest.approx(ship.bearing_deg, abs=0.5)
        own_hz = np.array([one.frequency_hz for one in ship.tonals])
        assert max(np.abs(own_hz - hz).min() for hz in contact.tonals_hz) < 0.3


def test_the_beams_beside_a_loud_ship_have_no_comb_at_the_edges_of_the_cells():
    scene = quick(SLOW_LINE, Target(bearing_deg=30, broadband=hiss(20)))
    detector, power = detector_for(scene), 0
    for index, second in enumerate(seconds(scene, 16)):
        detector.push(second)
        power += detector.display.power[40:55, 128:480] * (index >= 6)
    by_offset = power.reshape(15, -1, 32).mean(axis=1)
    edges = np.maximum(by_offset[:, :4].mean(axis=1), by_offset[:, -4:].mean(axis=1))
    assert (edges / by_offset[:, 12:20].mean(axis=1)).max() < 1.5


@pytest.mark.parametrize(
    "sounds",
    [
        [{"broadband": hiss(-8)}, {"broadband": hiss(8, (10, 130))}],
        [{"broadband": hiss(-10), "tonals": lines(101.3, 3)}],
    ],
    ids=["falling spectrum", "faint lines"],
)
def test_a_contact_ends_soon_after_its_source_stops(sounds):
    parts = [Target(bearing_deg=320, end_s=15, **fields) for fields in sounds]
    history = listen(quick(4 * scenes.RING, *parts), 42)
    assert (numbers(history), len(history[14]), history[-1]) == ({1}, 1, [])


@pytest.mark.parametrize("points_m", [SLOW_LINE, 4 * scenes.RING], ids=["line", "ring"])
def test_hum_on_one_hydrophone_is_no_contact_and_no_ships_line(points_m):
    scene = quick(points_m, Target(bearing_deg=20, start_s=8, broadband=hiss(5)))
    detector, history = detector_for(scene), []
    for second in seconds(scene, 16):
        second[5] += 3 * scene.noise.rms * np.sin(2 * np.pi * 50 * np.arange(1024) / 1024)
        history.append(detector.push(second))
    assert (numbers(history), history[7], history[-1][0].tonals_hz) == ({1}, [], [])


def test_at_100_samples_a_second_a_ships_line_and_its_broadband_sound_are_one_contact():
    ship = Target(bearing_deg=300, broadband=hiss(-3, (20, 45)), tonals=lines(42, 15, 1))
    scene = quick(40 * scenes.LINE[12:20], ship).model_copy(update={"sample_rate_hz": 100})
    history = listen(scene, 30)
    (contact,) = history[-1]
    assert numbers(history) == {1}
    assert trials.error_deg(scene, ship, contact, 30) < min(2 * contact.bearing_sd_deg, 5)


def test_the_bearing_time_record_of_a_small_array_is_dark_away_from_a_loud_boat():
    boat = Target(bearing_deg=90, elevation_deg=30, broadband=hiss(15), tonals=lines(60.3, 35))
    scene = quick(4 * scenes.TETRAHEDRON, boat)
    detector = detector_for(scene)
    for second in seconds(scene, 12):
        detector.push(second)
    statistic = detector.display.statistic
    assert (statistic.argmax(), statistic.max() > 5) == (16, True)
    assert np.delete(statistic, np.s_[6:27]).max() < 1


def test_a_boat_in_a_ships_main_lobe_keeps_one_contact_and_its_grating_lobe_makes_none():
    ship = Target(bearing_deg=345, broadband=hiss(8))
    boat = Target(bearing_deg=3, broadband=hiss(-7), tonals=lines(151, 20))
    history = listen(quick(4 * towards(30 * np.arange(12)), ship, boat), 60)
    assert (numbers(history), len(history[-1])) == ({1, 2}, 2)


def test_a_silent_contact_grows_less_sure_of_its_bearing():
    ship = Target(bearing_deg=340, bearing_rate_deg_s=0.5, end_s=15, broadband=hiss(0))
    history = listen(quick(SLOW_LINE, ship), 27)
    (last,), (silent,) = history[14], history[-1]
    assert not silent.heard
    assert silent.bearing_sd_deg > 4 > 4 * last.bearing_sd_deg


@pytest.mark.parametrize("points_m", [SLOW_LINE, 4 * scenes.RING], ids=["line", "ring"])
@pytest.mark.parametrize(("lasts_s", "expected"), [(1, {1}), (99, {1, 2})], ids=["knock", "engine"])
def test_a_sudden_loud_sound_leaves_a_faint_boat_its_contact_and_makes_no_third(points_m, lasts_s, expected):
    boat = Target(bearing_deg=330, broadband=hiss(-10))
    for seed, snr_db in ((1, 50), (2, 40)):
        scene = quick(
            points_m, boat, Target(bearing_deg=50, start_s=12, end_s=12 + lasts_s, broadband=hiss(snr_db))
        )
        history = list(contacts(scene, seed, 22))
        assert trials.numbers(history) == expected
        assert max(trials.error_deg(scene, boat, found[0], 0) for found in history[10:]) < 5


def test_results_do_not_depend_on_the_scale_of_the_samples():
    scene = quick(SLOW_LINE, Target(bearing_deg=20, tonals=lines(101.3, 15, 1), broadband=hiss(-5)))
    blocks = list(seconds(scene, 10))
    (usual,), *others = (
        list(map(detector_for(scene).push, np.multiply(blocks, scale)))[-1] for scale in (1, 1e-9, 1e9)
    )
    for (contact,), scale in zip(others, (1e-9, 1e9), strict=True):
        assert (contact.bearing_deg, contact.snr_db) == pytest.approx(
            (usual.bearing_deg, usual.snr_db), abs=0.05
        )
        assert contact.power == pytest.approx(usual.power * scale**2, rel=0.01)


def test_a_contact_has_the_power_and_the_sound_that_one_hydrophone_hears_of_it():
    scene = quick(SLOW_LINE, Target(bearing_deg=20, broadband=hiss(15)))
    (contact,) = listen(scene, 10)[-1]
    power = next(seconds(scene, 1)).var()
    assert (contact.power, contact.sound.var()) == pytest.approx((power, power), rel=0.25)


def test_a_dead_hydrophone_costs_no_contact_and_makes_none():
    scene = quick(
        SLOW_LINE, Target(bearing_deg=20, broadband=hiss(15)), Target(bearing_deg=320, broadband=hiss(-8))
    )
    detector, history = detector_for(scene), []
    for index, second in enumerate(seconds(scene, 30)):
        second[5] *= not 12 <= index < 22
        history.append(detector.push(second))
    assert (numbers(history), len(history[-1])) == ({1, 2}, 2)


def test_a_restored_detector_continues_identically_and_keeps_its_contacts_without_its_spectra():
    scene = quick(
        SLOW_LINE, Target(bearing_deg=20, tonals=lines(101.3, 15), broadband=hiss(0, shaft_rate_hz=3))
    )
    blocks, (original, whole, brief) = list(seconds(scene, 22)), (detector_for(scene) for _ in range(3))
    for block in blocks[:11]:
        original.push(block)
    state = unpack(pack(original.state()))
    whole.restore(state)
    del state["recent"]
    brief.restore(state)
    assert len(pack(state)) < 100_000
    assert [whole.push(block) for block in blocks[11:]] == [original.push(block) for block in blocks[11:]]
    assert [[contact.number for contact in brief.push(block)] for block in blocks[11:]] == [[1]] * 11


def test_beams_that_were_formed_beforehand_are_still_taken():
    scene = quick(SLOW_LINE, Target(bearing_deg=20, tonals=lines(101.3, 20)))
    beamformer = Beamformer(SLOW_LINE, 1024)
    beams = beamformer.form(np.hstack(list(seconds(scene, 11))))[:, : 10 * 1024]
    (contact,) = list(map(Detector(1024, beamformer.layout).push, np.hsplit(beams, 10)))[-1]
    assert contact.bearing_deg == pytest.approx(20, abs=3)
