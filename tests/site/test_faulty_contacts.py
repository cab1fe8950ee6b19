"""An array's contacts are not one to a vessel: they merge, echo and wander."""

import math
from collections import defaultdict
from dataclasses import replace

import pytest

from halocline.site.scans import Sighted
from halocline.site.watch import SiteWatch
from tests.site.drawn import EAST, NORTH, PLANE, T0, WEST, DrawnBoat, placed, scans, watched

FERRY = DrawnBoat((-300, 300), (2, 3), (147, 294, 441), mmsi=7, shaft_hz=4.1)
LAUNCH = DrawnBoat((-150, 700), (3.5, 1), (263, 526, 789), shaft_hz=9.3)
FAR = replace(LAUNCH, start_m=(300, 500))
ALWAYS = (0, math.inf)


def misses_m(ears, boats, seconds, fault):
    """By track, each second's distance to the boat that it began on."""
    began, misses = {}, defaultdict(list)
    for second, shown in watched(ears, boats, seconds, fault=fault):
        for number, position in placed(shown).items():
            boat = began.setdefault(number, min(boats, key=lambda one: math.dist(one.at(second), position)))
            misses[number].append(math.dist(boat.at(second), position))
    return list(misses.values())


def ever_dark(ears, boats, seconds, fault):
    """The contacts of the tracks that are called dark."""
    seen = watched(ears, boats, seconds, ais_s=ALWAYS, fault=fault)
    return {key for _, shown in seen for plot, _, identity in shown if identity.dark for key in plot.keys}


def merged(sensor, from_s):
    def fault(second, scan):
        if scan.sensor != sensor or second < from_s:
            return scan.contacts
        loud, weak = scan.contacts
        return [loud._replace(tonals_hz=loud.tonals_hz + weak.tonals_hz)]

    return fault


def test_a_merged_contact_serves_both_tracks_and_drags_neither():
    """From the west they come to lie 5° apart, which is 80 m at the launch."""
    misses = misses_m([WEST, EAST], [FERRY, LAUNCH], 100, merged("west", 25))
    assert [len(own) > 85 and max(own[-60:]) < 25 for own in misses] == [True, True]


def test_a_vessel_that_is_merged_from_the_start_is_found_by_the_lines_that_are_left_over():
    boats = [replace(FERRY, shaft_hz=None), replace(LAUNCH, start_m=(-90, 650), velocity_m_s=(2, 3))]
    misses = misses_m([WEST, EAST], boats, 50, merged("west", 0))
    assert [len(own) > 25 and max(own) < 40 for own in misses] == [True, True]


def test_a_contact_that_wanders_off_with_the_lines_does_not_take_the_track_along():
    def fault(second, scan):
        drift = math.radians(0.3) * max(second - 30, 0) * (scan.sensor == "west")
        return [one._replace(bearing=one.bearing + drift) for one in scan.contacts]

    (misses,) = misses_m([WEST, EAST, NORTH], [FERRY], 90, fault)
    assert max(misses) < 15


def test_like_tonals_over_different_propellers_give_no_position():
    def fault(_, scan):
        own = scan.contacts[scan.sensor == "east"]
        return [own._replace(tonals_hz=sum((one.tonals_hz for one in scan.contacts), ()))]

    assert not misses_m([WEST, EAST], [FERRY, LAUNCH], 60, fault)


@pytest.mark.parametrize("rates", [(), (8.2, 32.8), (5.47, 16.4)], ids=["none", "double", "three blades"])
def test_a_propeller_that_one_array_misreads_costs_no_accuracy(rates):
    def fault(second, scan):
        return [
            one._replace(rhythms_hz=rates) if scan.sensor == "west" and second > 20 else one
            for one in scan.contacts
        ]

    (misses,) = misses_m([WEST, EAST], [replace(FERRY, tonals_hz=(24, 147, 294), turn=(40, 4, 0))], 90, fault)
    assert (len(misses) > 80, max(misses[-30:]) < 10) == (True, True)


def echo(lines, sensors):
    def fault(_, scan):
        stray = Sighted(f"{scan.sensor}/echo", math.copysign(2.4, -scan.position_m[0]), None, 0.005)
        heard = scan.contacts[0].tonals_hz[lines]
        return [*scan.contacts, *[stray._replace(tonals_hz=heard)] * (scan.sensor in sensors)]

    return fault


@pytest.mark.parametrize(
    ("ears", "lines", "sensors"),
    [
        ([WEST], slice(1), {"west"}),
        ([WEST, EAST], slice(2), {"west", "east"}),
        ([WEST, EAST], slice(0), {"west"}),
    ],
    ids=["one array", "two echoes that cross", "no line"],
)
def test_a_ships_sound_from_a_wrong_direction_is_no_dark_vessel(ears, lines, sensors):
    assert not ever_dark(ears, [FERRY], 70, echo(lines, sensors))


def test_a_boat_with_a_sound_of_its_own_is_dark_though_one_array_of_two_hears_it():
    def fault(_, scan):
        return scan.contacts[: 1 + (scan.sensor == "east")]

    assert ever_dark([WEST, EAST], [FERRY, LAUNCH], 60, fault) == {"east/1"}


def test_a_ship_whose_bearing_is_pulled_aside_is_not_dark():
    def fault(_, scan):
        return [one._replace(bearing=one.bearing + math.radians(8)) for one in scan.contacts]

    assert not ever_dark([WEST], [replace(FERRY, start_m=(0, 1200))], 70, fault)


def test_a_sister_ship_with_the_same_lines_gets_a_track_of_its_own_and_is_dark():
    sister = replace(FERRY, start_m=(300, 800), velocity_m_s=(-3, 2), mmsi=None, heard_s=(20, math.inf))
    *_, (second, shown) = watched([WEST, EAST], [FERRY, sister], 75, ais_s=ALWAYS)
    assert [identity.dark for _, _, identity in shown] == [False, True]
    assert math.dist(placed(shown)[2], sister.at(second)) < 20


def test_a_track_holds_while_its_engine_changes_pitch():
    def fault(second, scan):
        (one,), pitch = scan.contacts, 1 + 0.01 * min(max(second - 30, 0), 15)
        return [
            one._replace(
                tonals_hz=[pitch * hz for hz in one.tonals_hz],
                rhythms_hz=[pitch * hz for hz in one.rhythms_hz],
            )
        ]

    (misses,) = misses_m([WEST, EAST], [FERRY], 80, fault)
    assert (len(misses) > 70, max(misses) < 15) == (True, True)


def test_a_vessel_that_was_lost_for_a_while_gets_its_number_back_by_its_signature():
    def fault(second, scan):
        renamed = [one._replace(key=f"{one.key} {second > 60}") for one in scan.contacts]
        return renamed[30 < second < 70 :]

    numbers = [sorted(placed(shown)) for _, shown in watched([WEST, EAST], [FERRY, FAR], 90, fault=fault)]
    assert (len(numbers[60]), numbers[-1]) == (1, [1, 2])


@pytest.mark.parametrize("lingers", [None, "west"])
def test_a_ship_that_stops_its_engine_is_not_dark_while_its_contacts_coast_on(lingers):
    watch, berthing, seen = SiteWatch(PLANE), replace(FERRY, turn=(40, 0, 0)), set()
    for second, arrived in scans([WEST, EAST], [FERRY], 110):
        watch.hear_ais([berthing.report(second)] * (second % 10 == 1))
        coasting = [
            scan._replace(
                contacts=tuple(
                    one._replace(is_heard=second < 44 or scan.sensor == lingers) for one in scan.contacts
                )
            )
            for scan in arrived
        ]
        shown = watch.push(T0 + second, coasting)
        seen |= {identity.dark for _, _, identity in shown}
    assert (True in seen, placed(shown)) == (False, {})


@pytest.mark.parametrize(("snr_db", "dark"), [(-8, set()), (12, {"west/1"})])
def test_on_one_array_a_sound_with_no_line_is_dark_unless_it_is_faint_beside_a_loud_ship(snr_db, dark):
    def fault(_, scan):
        return [one._replace(snr_db=db) for one, db in zip(scan.contacts, (35, snr_db), strict=True)]

    assert ever_dark([WEST], [FERRY, replace(FAR, tonals_hz=(), shaft_hz=None)], 60, fault) == dark


def test_lines_that_do_not_shift_with_the_vessel_do_not_bend_its_track():
    def fault(_, scan):
        return [one._replace(tonals_hz=(400, 800, 1200), rhythms_hz=()) for one in scan.contacts]

    (misses,) = misses_m([WEST, EAST], [replace(FERRY, start_m=(-300, 500), velocity_m_s=(7, 0))], 70, fault)
    assert (len(misses) > 60, max(misses) < 15) == (True, True)
