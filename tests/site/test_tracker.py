import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from halocline.packing import pack, unpack
from halocline.site.scans import Scan, Sensed, Sighted
from halocline.site.watch import SiteWatch
from tests.site.drawn import EAST, NORTH, PLANE, T0, WEST, DrawnBoat, Ear, placed, scans, watched

FERRY = DrawnBoat((-300, 700), (5, 0), (147, 294, 441))
LAUNCH = DrawnBoat((300, 450), (-4, 1), (263, 526, 789))
FIVE = [
    FERRY,
    LAUNCH,
    DrawnBoat((-700, 400), (3, -4), (91, 182, 455)),
    DrawnBoat((650, 900), (-2, -5)),
    DrawnBoat((100, -500), (-1, 5), (203, 406, 1015)),
]


def misses_m(ears, boats, seconds, seed=0, after_s=20):
    """By track, each second's distance to the boat that it began on."""
    began, misses = {}, {}
    for second, shown in watched(ears, boats, seconds, seed):
        for number, position in placed(shown).items():
            boat = began.setdefault(number, min(boats, key=lambda one: math.dist(one.at(second), position)))
            misses.setdefault(number, []).extend([math.dist(boat.at(second), position)] * (second > after_s))
    return misses


def rms(values):
    return math.sqrt(np.mean(np.square(values)))


def test_two_bearings_give_a_position_a_velocity_and_an_ellipse_that_holds_it():
    distances2, errors = [], []
    for seed, biases in enumerate(np.random.default_rng(1).normal(0, 0.3, (6, 2))):
        ears = [replace(ear, bias_deg=bias) for ear, bias in zip((WEST, EAST), biases, strict=True)]
        for second, shown in list(map(_frozen, watched(ears, [FERRY], 70, seed)))[20:]:
            ((state, covariance),) = shown
            error = state[:2] - FERRY.at(second)
            errors.append([*error, *(state[2:] - FERRY.velocity_m_s)])
            distances2.append(error @ np.linalg.solve(covariance, error))
    assert rms(np.array(errors)[:, :2]) < 7
    assert rms(np.array(errors)[:, 2:]) < 0.35
    assert np.mean(np.less(distances2, 5.99)) > 0.9
    assert np.mean(distances2) > 0.8  # an ellipse that is far too large would hold it too


def _frozen(step):
    return step[0], [(vessel.state.copy(), vessel.position_covariance) for _, vessel, _ in step[1]]


def test_a_fast_distant_vessel_is_put_where_it_is_and_not_where_its_sound_left():
    ears = [Ear("a", (-2000, 0), sd_deg=0.02), Ear("b", (2000, 0), sd_deg=0.02)]
    (misses,) = misses_m(ears, [DrawnBoat((-600, 4000), (15, 0), (200, 400))], 60, after_s=40).values()
    assert rms(misses) < 5  # it moves 45 m while its sound travels


def test_one_array_gives_no_position_however_long_it_listens():
    assert not any(placed(shown) for _, shown in watched([WEST], [FERRY, LAUNCH], 120))


def test_a_vessel_on_the_baseline_gets_no_position():
    assert not misses_m([WEST, EAST], [DrawnBoat((900, 3), (4, 0), (150, 300))], 60)


@pytest.mark.parametrize("seed", range(3))
def test_five_vessels_on_three_line_arrays_are_five_tracks_that_keep_their_numbers(seed):
    ears = [replace(ear, axis_deg=40 * seed + 55 * index) for index, ear in enumerate((WEST, EAST, NORTH))]
    misses = misses_m(ears, FIVE, 150, seed)
    assert len(misses) == 5
    assert all(len(own) > 120 and max(own) < 50 for own in misses.values())


def test_lines_tell_true_crossings_from_ghosts_on_two_arrays():
    abreast = [DrawnBoat((-100, 500), (3, 0), (147, 294)), DrawnBoat((100, 560), (3, 0), (170, 340))]
    misses = misses_m([WEST, EAST], abreast, 60)
    assert [max(own) < 25 for own in misses.values()] == [True, True]


def test_bearings_of_unlike_vessels_that_each_array_hears_alone_make_no_track():
    watch = SiteWatch(PLANE)
    for (second, west), (_, east) in zip(
        scans([WEST], [FERRY], 60), scans([EAST], [LAUNCH], 60), strict=True
    ):
        assert not watch.push(T0 + second, west + east)


def test_crossings_that_nothing_tells_apart_make_no_ghost():
    moored = [DrawnBoat((-100, 500), (0, 0)), DrawnBoat((100, 560), (0, 0))]
    assert all(max(own) < 30 for own in misses_m([WEST, EAST], moored, 100).values())


def test_doppler_picks_the_true_side_of_a_line_array():
    boat = DrawnBoat((100, 700), (5, -2), (400, 800, 1200))
    (misses,) = misses_m([WEST, replace(EAST, axis_deg=310)], [boat], 60).values()
    assert max(misses) < 30


def test_mirrors_that_cannot_be_told_apart_give_two_possible_places_until_one_is_on_land():
    ears = [replace(ear, axis_deg=90) for ear in (WEST, EAST)]
    *_, (_, [(_, vessel, _)]) = watched(ears, [FERRY], 60)
    assert vessel.state is None
    assert sorted(north for _, north in vessel.places_m) == pytest.approx([-700, 700], abs=30)

    corners = PLANE.to_degrees([(-3e3, -50), (3e3, -50), (3e3, -3e3), (-3e3, -3e3), (-3e3, -50)])
    shore = SiteWatch(PLANE, land=[{"type": "Polygon", "coordinates": [corners[:, ::-1].tolist()]}])
    *_, (second, shown) = watched(ears, [FERRY], 30, watch=shore)
    assert placed(shown)[1] == pytest.approx(FERRY.at(second), abs=20)


def test_vague_mirror_images_near_a_lines_end_are_not_taken_for_one_place():
    line, boat = replace(WEST, axis_deg=30, sd_deg=3), DrawnBoat((27, 735), (0, 0), (147, 294))
    assert all(max(own, default=0) < 90 for own in misses_m([line, EAST], [boat], 40).values())


def test_bearings_that_come_twenty_seconds_late_still_give_the_present_position():
    (misses,) = misses_m([WEST, replace(EAST, late_s=20)], [FERRY], 100, after_s=50).values()
    assert rms(misses) < 20  # it moves 100 m in that time


def test_a_track_outlasts_a_short_dropout_and_gives_up_its_range_in_a_long_one():
    (misses,) = misses_m([WEST, replace(EAST, away_s=(40, 65))], [FERRY], 100).values()
    assert (len(misses), max(misses) < 40) == (80, True)
    history = [
        (list(placed(shown)), [plot.number for plot, _, _ in shown])
        for _, shown in watched([WEST, replace(EAST, away_s=(30, 110))], [FERRY], 130)
    ]
    assert (history[105], history[-1]) == (([], [1]), ([1], [1]))


@pytest.mark.parametrize("after", [(0, -5), (-5, 0)], ids=["right angle", "about turn"])
def test_a_track_follows_a_sudden_turn(after):
    (misses,) = misses_m([WEST, EAST], [replace(FERRY, turn=(50, *after))], 100).values()
    assert max(misses) < 45
    assert rms(misses[-20:]) < 10


def test_tracks_keep_their_vessels_when_an_array_swaps_its_contacts_at_a_crossing():
    boats = [DrawnBoat((-200, 500), (3, 0), (147, 294, 441)), DrawnBoat((250, 800), (-2, 1), (263, 526, 789))]
    watch, began = SiteWatch(PLANE), {}
    for second, (west, east) in scans([WEST, EAST], boats, 110):
        first, other = west.contacts
        if first.bearing > other.bearing:
            west = west._replace(contacts=(first._replace(key=other.key), other._replace(key=first.key)))
        for number, position in placed(watch.push(T0 + second, [west, east])).items():
            boat = began.setdefault(number, min(boats, key=lambda one: math.dist(one.at(second), position)))
            assert math.dist(boat.at(second), position) < 40
    assert len(began) == 2
    assert first.bearing > other.bearing


def test_a_track_ends_after_its_contacts():
    shown = [len(one) for _, one in watched([WEST, EAST], [replace(FERRY, heard_s=(0, 40))], 70)]
    assert (shown[38], shown[-1]) == (1, 0)


def test_a_body_joins_the_track_above_it_and_one_with_no_sound_is_its_own():
    watch, vague = SiteWatch(PLANE), ((9.0, 0.0), (0.0, 400.0))
    for second, heard in scans([WEST, EAST], [FERRY], 30):
        bodies = (
            Sensed("em/hull", tuple(FERRY.at(second) + 8), vague, 6.0, 1.0),
            Sensed("em/silent", (0.0, 100.0), vague, 30.0, 1.0),
        )
        shown = watch.push(T0 + second, [*heard, Scan("em", T0 + second, (0, 400), bodies=bodies)])
    assert sorted(sorted(plot.keys) for plot, _, _ in shown) == [
        ["east/0", "em/hull", "west/0"],
        ["em/silent"],
    ]
    assert [0, 100] in [position.tolist() for position in placed(shown).values()]


def test_a_lone_hydrophones_contact_goes_under_the_track_that_has_its_lines():
    watch = SiteWatch(PLANE)
    for second, heard in scans([WEST, EAST], [FERRY, LAUNCH], 30):
        buoy = Scan("buoy", T0 + second, (0, 900), (Sighted("buoy/0", tonals_hz=(263.3, 526.6)),))
        shown = watch.push(T0 + second, [*heard, buoy])
    assert {frozenset(plot.keys) for plot, _, _ in shown} == {
        frozenset({"west/0", "east/0"}),
        frozenset({"west/1", "east/1", "buoy/0"}),
    }


def test_a_restored_watch_continues_identically():
    boats = [replace(FERRY, mmsi=7), *FIVE[1:]]
    whole, resumed = SiteWatch(PLANE), SiteWatch(PLANE)
    for second, heard in scans([WEST, replace(EAST, axis_deg=20), NORTH], boats, 50):
        for watch in whole, resumed:
            watch.hear_ais([boats[0].report(second)] * (second % 10 == 1))
            watch.push(T0 + second, heard)
        state, resumed = unpack(pack(resumed.state())), SiteWatch(PLANE)
        resumed.restore(state)
    assert pack(resumed.state()) == pack(whole.state())


angles = st.floats(-7, 7)
contacts = st.tuples(
    st.none() | angles, st.none() | angles, st.floats(0, 2), st.lists(st.floats(1, 4e3), max_size=3)
)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(st.sampled_from([(0, 0), (0, 0), (900, 0), (0, 40)]), st.lists(contacts, max_size=3)),
        max_size=4,
    )
)
def test_any_bearings_leave_every_contact_with_one_vessel_and_every_number_finite(sensors):
    watch = SiteWatch(PLANE)
    for second in range(14):
        heard = [
            Scan(
                str(n),
                T0 + second,
                place,
                tuple(Sighted(f"{n}/{k}", *one) for k, one in enumerate(own)),
                (),
                True,
                0.005,
            )
            for n, (place, own) in enumerate(sensors)
        ]
        watch.push(T0 + second, heard)
    vessels = watch.tracker.roll.vessels
    assert sorted(key for one in vessels for key in one.members) == sorted(
        one.key for scan in heard for one in scan.contacts
    )
    assert all(np.isfinite([*one.state, one.sd_m]).all() for one in vessels if one.state is not None)
