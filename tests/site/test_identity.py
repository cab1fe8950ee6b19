import math
from dataclasses import replace

import pytest

from halocline.site.ais import AisReport
from halocline.site.scans import Scan, Sighted
from halocline.site.watch import SiteWatch
from halocline.site.zones import Zone
from tests.site.drawn import EAST, PLANE, T0, WEST, DrawnBoat, scans, watched

FERRY = DrawnBoat((-300, 700), (5, 0), (147, 294, 441), mmsi=257000001)
BOAT = DrawnBoat((300, 450), (-4, 1), (263, 526, 789))
ALWAYS = (0, math.inf)


def verdicts(*arguments, **options):
    """Each second's, by the boat whose contact the vessel has."""
    return [
        {int(plot.keys[0][-1]): (identity.mmsi, identity.dark) for plot, _, identity in shown if plot.keys}
        for _, shown in watched(*arguments, **options)
    ]


@pytest.mark.parametrize(
    "ears", [[WEST, EAST], [WEST], [replace(WEST, axis_deg=80)]], ids=["two", "one", "line"]
)
def test_the_ship_is_matched_and_the_other_is_dark_within_a_minute(ears):
    seen = verdicts(ears, [FERRY, BOAT], 100, ais_s=ALWAYS)
    assert all(one == {0: (FERRY.mmsi, False), 1: (None, True)} for one in seen[50:])
    assert not any(one.get(0, (0, 0))[1] for one in seen)


def test_without_ais_nothing_is_dark():
    assert verdicts([WEST, EAST], [FERRY, BOAT], 90)[-1] == {0: (None, None), 1: (None, None)}


def test_a_ship_that_comes_after_the_receiver_has_died_is_never_dark():
    late = replace(FERRY, heard_s=(55, math.inf), mmsi=None)
    seen = verdicts([WEST, EAST], [late, BOAT], 130, ais_s=(0, 52))
    assert not any(one.get(0, (0, 0))[1] for one in seen)
    assert (seen[60][1], seen[-1][1]) == ((None, True), (None, None))


def test_a_ship_that_turns_its_transponder_off_goes_dark():
    watch, slow = SiteWatch(PLANE), replace(FERRY, velocity_m_s=(2, 0))
    watch.hear_ais([slow.report(1)])
    seen = verdicts([WEST, EAST], [replace(slow, mmsi=None)], 260, ais_s=ALWAYS, watch=watch)
    assert (seen[60], seen[-1]) == ({0: (FERRY.mmsi, False)}, {0: (None, True)})


def test_a_boat_that_keeps_close_behind_a_ferry_is_still_dark():
    shadow = DrawnBoat((-420, 690), FERRY.velocity_m_s, BOAT.tonals_hz)
    assert verdicts([WEST, EAST], [FERRY, shadow], 70, ais_s=ALWAYS)[-1] == {
        0: (FERRY.mmsi, False),
        1: (None, True),
    }


def test_ships_moored_along_its_bearing_do_not_explain_a_moving_boat():
    moored = [
        DrawnBoat((600 + 40 * n, 1500 - 50 * n), (0, 0), mmsi=n + 10, heard_s=(0, 0)) for n in range(25)
    ]
    assert verdicts([WEST], [BOAT, *moored], 70, ais_s=ALWAYS)[-1] == {0: (None, True)}


def test_an_array_laid_askew_is_reported_and_makes_no_ship_dark():
    watch = SiteWatch(PLANE)
    seen = verdicts([replace(WEST, bias_deg=3), EAST], [FERRY], 130, ais_s=ALWAYS, watch=watch)
    assert all(one == {0: (FERRY.mmsi, False)} for one in seen[25:])
    west, east = watch.checks.of["west"], watch.checks.of["east"]
    assert [math.degrees(one.bias[0]) for one in (west, east)] == pytest.approx([3, 0], abs=0.3)
    assert west.hearing_range_m == pytest.approx(math.dist(FERRY.at(125), WEST.position_m), rel=0.03)


@pytest.mark.parametrize(("peak_s", "expected"), [(200, (FERRY.mmsi, False)), (15, (None, True))])
def test_a_passage_is_the_ship_whose_closest_approach_it_peaked_at(peak_s, expected):
    watch, ship = SiteWatch(PLANE), DrawnBoat((-1000, 300), (5, 0), mmsi=FERRY.mmsi)
    for second in range(1, 280):
        watch.hear_ais([ship.report(second)] * (second % 10 == 1))
        passage = Sighted("buoy/0", peak_time=T0 + min(second, peak_s))
        shown = watch.push(T0 + second, [Scan("buoy", T0 + second, (0, 0), (passage,))])
    ((_, vessel, identity),) = shown
    assert (identity.mmsi, identity.dark, vessel.state) == (*expected, None)
    assert identity.closest_range_m == (pytest.approx(300, abs=2) if identity.mmsi else None)


def test_a_ship_is_placed_between_reports_a_minute_apart_that_give_no_speed():
    watch = SiteWatch(PLANE)
    watch.hear_ais([AisReport(*FERRY.report(second)[:4]) for second in (0, 60, 120)])
    assert watch.ships.at(T0 + 20).states[0] == pytest.approx([*FERRY.at(20), 5, 0], abs=0.1)


def test_each_rule_of_a_zone_is_broken_when_it_should_be():
    corners = PLANE.to_degrees([(-100, 300), (200, 300), (200, 900), (-100, 900), (-100, 300)])
    box = {"type": "Polygon", "coordinates": [corners[:, ::-1].tolist()]}
    rules = {"entering": True, "dark": True, "max_speed_kn": 9, "loiter_s": 68}
    watch = SiteWatch(PLANE, [Zone(name, box, **{name: value}) for name, value in rules.items()])
    first = {}
    for second, shown in watched([WEST, EAST], [FERRY, BOAT], 130, ais_s=ALWAYS, watch=watch):
        for plot, _, identity in shown:
            for _, rule in plot.broken:
                first.setdefault(("ferry" if identity.mmsi else "boat", rule), second)
    # The ferry is inside from 40 to 100 s at 9.7 kn, and the boat from 25 to 100 s at 8 kn.
    expected = {("boat", "entering"): 25, ("boat", "dark"): 36, ("boat", "loitering"): 93}
    assert first == pytest.approx(expected | {("ferry", "entering"): 40, ("ferry", "speed"): 52}, abs=4)
    assert not any(plot.stays for plot, _, _ in shown)


def with_reports_at(seconds, ears, ship, until_s):
    """The ship's verdicts when only these of its reports arrive, and a base station's all along."""
    watch, seen = SiteWatch(PLANE), []
    for second, arrived in scans(ears, [ship], until_s):
        watch.hear_ais([AisReport(T0 + second, 1), *[ship.report(second)] * (second in seconds)])
        seen += [(identity.mmsi, identity.dark) for _, _, identity in watch.push(T0 + second, arrived)]
    return seen


@pytest.mark.parametrize("ears", [[WEST, EAST], [WEST]], ids=["two", "one"])
def test_a_yacht_that_turns_between_two_reports_is_not_dark(ears):
    yacht = DrawnBoat((-300, 500), (8, 0), BOAT.tonals_hz, FERRY.mmsi, turn=(62, -4, 7))
    seen = with_reports_at((1, 31, 61, 121, 151), ears, yacht, 140)
    assert not any(dark for _, dark in seen)
    assert seen[-1] == (FERRY.mmsi, False)


def test_a_slow_boat_that_reports_every_three_minutes_is_not_dark_after_a_lost_report():
    creeping = DrawnBoat((0, 500), (0.8, 0), BOAT.tonals_hz, FERRY.mmsi)
    seen = with_reports_at((1,), [WEST, EAST], creeping, 260)
    assert not any(dark for _, dark in seen)
    assert seen[-1] == (FERRY.mmsi, False)


def test_a_ferry_that_berths_beside_a_hydrophone_still_explains_its_passage():
    watch, seen = SiteWatch(PLANE), set()
    ship = DrawnBoat((-1000, 300), (5, 0), mmsi=FERRY.mmsi, turn=(200, 0, 0))
    for second in range(1, 280):
        watch.hear_ais([ship.report(second)] * (second % 10 == 1))
        passage = Sighted("buoy/0", peak_time=T0 + min(second, 200))
        shown = watch.push(T0 + second, [Scan("buoy", T0 + second, (0, 0), (passage,))])
        seen |= {(identity.mmsi, identity.dark) for _, _, identity in shown}
    assert seen == {(FERRY.mmsi, False)}
