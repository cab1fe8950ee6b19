from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.locator import SEED, alarms, crowd_is_resolved, worst_speed_error
from benchmarks.locator_scenes import SeaScene
from halocline.em import PAPER_FREQUENCY_HZ, Body, Layer, Snapshot
from halocline.em.locating import Locator, locate
from halocline.packing import pack, unpack
from tests.em.locating.scenes import altered, assert_found, conductor, exact, feed, resistor

BODY = conductor(12, 30)


def last(snapshots):
    return list(locate(snapshots))[-1]


@settings(max_examples=6)
@given(
    st.sampled_from([conductor, resistor]),
    st.floats(-40, 40),
    st.floats(10, 35),
    st.floats(0.18, 0.3),
    st.none() | st.builds(Layer, st.floats(50, 200), st.floats(0.6, 20)),
)
def test_one_snapshot_gives_the_body_the_sea_and_the_seabed(kind, x_m, depth_m, sea, seabed):
    body = kind(x_m, depth_m)
    outcome = last(feed([[body]], sea=sea, layers=(seabed,) if seabed else ()))
    assert outcome.state == "locating"
    assert_found(outcome.bodies, [body], within_m=1.5)
    assert outcome.sea_resistivity_ohm_m == pytest.approx(sea, rel=0.03)
    assert outcome.water_depth_m == (seabed and pytest.approx(seabed.top_m, rel=0.03))
    assert outcome.noise == pytest.approx(1e-3, rel=0.15)


def test_error_bars_hold_the_truth_as_often_as_they_claim():
    found = [last(feed([[resistor(10, 60)]], seed=seed)).bodies[0] for seed in range(16)]
    deviations = [((b.x_m - 10) / b.x_sd_m, (b.depth_m - 60) / b.depth_sd_m) for b in found]
    assert 0.65 < np.sqrt(np.mean(np.square(deviations))) < 1.3
    assert np.sqrt(np.mean([(b.depth_m - 60) ** 2 for b in found])) < 1


@pytest.mark.parametrize(
    ("bodies", "noise"),
    [
        ([conductor(0, 20), resistor(-25, 20)], 0),
        ([resistor(0, 25), resistor(-25, 25)], 1e-3),
        ([conductor(35, 20), conductor(-25, 20)], 1e-3),
        ([Body(x_m, 20, 6, 8, 0.066) for x_m in (35, -25)], 1e-3),
    ],
    ids=["unlike", "alike", "apart", "with a gap like a resistor"],
)
def test_neighbours_are_told_apart(bodies, noise):
    assert_found(last(feed([bodies], noise)).bodies, bodies)


@pytest.mark.parametrize(
    ("layers", "seabed_m"),
    [
        ((Layer(64, 1.4), Layer(92, 5.6)), 64),
        ((Layer(21, 0.204), Layer(93, 0.5)), 93),
        ((Layer(8, 0.1),), None),
    ],
    ids=["sediment on rock", "thermocline", "halocline"],
)
@pytest.mark.parametrize("bodies", [[], [resistor(-33, 36)]])
def test_layers_neither_hide_a_body_nor_pose_as_one(layers, seabed_m, bodies):
    outcome = last(feed([bodies], layers=layers))
    assert outcome.state == "locating"
    assert outcome.water_depth_m == (seabed_m and pytest.approx(seabed_m, rel=0.03))
    assert_found(outcome.bodies, bodies)


@pytest.mark.parametrize(("noise", "run"), [(1e-3, 2), (1e-3, 10), (5e-3, 5)])
def test_two_bodies_pass_neither_for_a_rough_sea_nor_for_one_between_them(noise, run):
    bodies = (resistor(-22, 45), conductor(20, 28))
    scene = SeaScene([bodies], layers=(Layer(70, 2),))
    assert_found(last(scene.snapshots(noise, np.random.default_rng([SEED, run]))).bodies, bodies, 900 * noise)


def test_a_row_of_conductors_is_neither_a_front_nor_a_patch_of_water():
    bodies = [conductor(-34, 33), conductor(-7, 30), conductor(28, 35)]
    assert_found(last(feed([bodies], layers=(Layer(74, 10),))).bodies, bodies, within_m=3)


@pytest.mark.parametrize("run", [1, 12], ids=["false thin layers", "a false body that cancels another"])
def test_three_bodies_are_found_after_a_wrong_first_guess(run):
    assert crowd_is_resolved(3, np.random.default_rng([SEED, 3, run]))


def test_a_plain_body_lying_on_the_seabed_is_still_a_body():
    assert_found(last(feed([[resistor(-10, 42)]], layers=(Layer(46, 2),))).bodies, [resistor(-10, 42)])


@pytest.mark.parametrize("frequencies", [21, 101])
def test_spikes_are_skipped_at_the_ends_of_the_list_and_side_by_side(frequencies):
    spikes = np.ones((11, frequencies))
    spikes[2, 0], spikes[8, -1], spikes[5, 9:11] = 1.08, 0.92, (1.1, 1.15)
    outcome = last(altered(feed([[BODY]], frequency_hz=tuple(np.geomspace(1, 1e4, frequencies))), spikes))
    assert outcome.state == "locating"
    assert_found(outcome.bodies, [BODY])


def test_a_lopsided_body_is_one_body():
    assert len(last(feed([[Body(0, 25, 16, 4, 10), Body(-6, 19, 4, 8, 10)]])).bodies) == 1


def test_a_metal_body_is_found():
    metal = Body(5, 30, 8, 8, 1e-4)
    assert_found(last(feed([[metal]])).bodies, [metal], within_m=2.5)


def test_ten_snapshots_find_a_body_that_one_cannot():
    outcomes = list(locate(feed([[conductor(0, 48)]] * 10, noise=0.012)))
    assert not outcomes[0].bodies
    assert_found(outcomes[-1].bodies, [conductor(0, 48)], within_m=10)


def test_the_papers_bodies_keep_their_names_and_speeds_through_their_crossing():
    outcomes = list(locate(feed([conductor(0, 20 + t), resistor(-25, 180 - t)] for t in range(121))))
    assert len(alarms(outcomes)) == 2
    assert worst_speed_error([outcome.bodies for outcome in outcomes]) < 0.1


@pytest.mark.parametrize("seed", [10, 11])
def test_at_one_snapshot_in_20_s_the_papers_resistor_is_not_taken_for_a_turn_of_the_conductor(seed):
    moments = [[conductor(0, 20 + t), resistor(-25, 180 - t)] for t in range(0, 101, 20)]
    outcomes = list(locate((20 * t, snapshot) for t, snapshot in feed(moments, seed=seed)))
    assert len(alarms(outcomes)) == 2
    for outcome, bodies, within_m in zip(outcomes[3:], moments[3:], (30, 12, 12), strict=True):
        assert_found(outcome.bodies, bodies, within_m)


def test_a_body_that_turns_round_keeps_its_name():
    path = [[conductor(2 * abs(t - 8), 30)] for t in range(16)]
    outcomes = list(locate(feed(path)))
    assert len(alarms(outcomes)) == 1
    assert_found(outcomes[-1].bodies, path[-1])
    assert outcomes[-1].bodies[0].x_speed_m_s == pytest.approx(2, abs=0.3)


@pytest.mark.parametrize(("times_s", "names"), [((0, 1, 200), 1), ((0, 1, 400), 2), ((0, 3600, 7200), 1)])
def test_a_long_gap_ends_a_track_but_a_slow_feed_does_not(times_s, names):
    outcomes = list(locate(zip(times_s, (snapshot for _, snapshot in feed([[BODY]] * 3)), strict=True)))
    assert len(alarms(outcomes)) == names
    assert_found(outcomes[-1].bodies, [BODY])


def test_a_body_that_vanishes_ends_at_once():
    assert [len(outcome.bodies) for outcome in locate(feed([[], [BODY], [BODY], [BODY], []]))] == [
        0,
        1,
        1,
        1,
        0,
    ]


@pytest.mark.parametrize("layers", [(), (Layer(45, 3),)])
@pytest.mark.parametrize("frequencies", [5, 13, 101])
def test_an_empty_sea_with_gain_errors_and_drift_raises_nothing(layers, frequencies):
    scene = {"layers": layers, "frequency_hz": tuple(np.geomspace(1, 1e4, frequencies))}
    seconds = [(t, feed([[]] * 30, sea=0.2 + 1e-4 * t, **scene)[t][1]) for t in range(30)]
    assert not alarms(locate(seconds))


@pytest.mark.parametrize(
    "scene",
    [
        {"frequency_hz": (10.0, 100.0, 1000.0)},
        {"frequency_hz": tuple(np.linspace(5, 1000, 60))},
        {"x_m": (-30.0, -5.0, 20.0, 33.0)},
        {"x_m": tuple(np.arange(-545.0, 550, 10))},
    ],
    ids=["three frequencies", "even frequencies", "four receivers", "110 receivers"],
)
def test_any_line_and_frequency_list_will_do(scene):
    assert_found(last(feed([[resistor(12, 30)]], **scene)).bodies, [resistor(12, 30)], within_m=2)


def test_missing_receivers_frequencies_and_cells_do_not_end_a_track():
    first, second, (time_s, third) = feed([[BODY]] * 3)
    holes = np.where(np.random.default_rng(0).random((11, 101)) < 0.3, np.nan, 1.0)
    holes[3] = holes[:, 40:50] = np.nan
    fewer = Snapshot(
        third.receiver_x_m[2:],
        third.frequency_hz[::2],
        third.apparent_resistivity_ohm_m[2:, ::2],
        third.phase_deg[2:, ::2],
        third.receiver_depth_m[2:],
    )
    outcomes = list(locate([*altered([first], holes, holes - 1), second, (time_s, fewer)]))
    assert len(alarms(outcomes)) == 1
    assert outcomes[-1].residual.shape == (9, 51, 2)
    for outcome in outcomes:
        assert_found(outcome.bodies, [BODY])


@pytest.mark.parametrize("bodies", [[], [BODY]])
def test_noise_that_all_receivers_share_is_still_noise(bodies):
    modulus, phase = np.random.default_rng(0).normal(0, 1e-3, (2, 101))
    outcome = last(altered(feed([bodies]), np.exp(2 * modulus), np.degrees(phase)))
    assert outcome.state == "locating"
    assert_found(outcome.bodies, bodies, within_m=3)


@pytest.mark.parametrize("bodies", [[], [BODY]])
def test_rounding_to_few_decimals_is_neither_a_fault_nor_a_body(bodies):
    ((_, snapshot),) = feed([bodies], noise=0, layers=(Layer(70, 1),))
    rounded = replace(
        snapshot,
        apparent_resistivity_ohm_m=snapshot.apparent_resistivity_ohm_m.round(3),
        phase_deg=snapshot.phase_deg.round(1),
    )
    outcome = last(enumerate([rounded] * 12))
    assert outcome.state == "locating"
    assert_found(outcome.bodies, bodies, within_m=3)


def test_receivers_phase_errors_are_allowed_for():
    errors_deg = np.random.default_rng(0).uniform(-0.5, 0.5, (11, 1))
    outcome = last(altered(feed([[BODY]]), phase_plus_deg=errors_deg))
    assert outcome.state == "locating"
    assert_found(outcome.bodies, [BODY])


def test_a_faulty_receiver_is_named_and_left_out_until_it_recovers():
    snapshots, fault = feed([[BODY]] * 5), np.ones((11, 101))
    fault[2] = np.exp(0.1 * np.sin(np.arange(101) / 9))
    outcomes = list(locate([snapshots[0], *altered(snapshots[1:3], fault), *snapshots[3:]]))
    assert "-30 m" in outcomes[2].reason
    assert_found(outcomes[2].bodies, [BODY])
    assert outcomes[-1].state == "locating"


def test_a_receiver_with_its_phases_reversed_does_not_deafen_the_others():
    ((_, snapshot),) = snapshots = feed([[resistor(12, 20)]], layers=(Layer(60, 2),))
    reversal_deg = np.where(np.arange(11)[:, None] == 3, 2 * (45 - snapshot.phase_deg), 0)
    outcome = last(altered(snapshots, phase_plus_deg=reversal_deg))
    assert "at -20 m" in outcome.reason
    assert outcome.bodies[0].depth_sd_m < 0.2


def test_one_receivers_timing_error_is_a_fault_and_no_body_under_it():
    error_deg = np.zeros((11, 101))
    error_deg[7] = 3e-4 * np.array(PAPER_FREQUENCY_HZ)
    outcome = last(altered(feed([[]], seed=3), phase_plus_deg=error_deg))
    assert outcome.bodies == []
    assert "at 20 m" in outcome.reason


def test_a_small_body_right_under_one_receiver_is_still_a_body():
    small = Body(10, 3, 2, 2, 10)
    assert_found(last(feed([[small]])).bodies, [small])


@pytest.mark.parametrize(
    "snapshots",
    [
        lambda: feed([[Body(10, 30, 40, 20, 0.21)]]),
        lambda: altered(feed([[]]), phase_plus_deg=5),
        lambda: feed([[]], noise=0.3),
        lambda: altered(feed([[]]), np.exp(0.05 * np.sin(np.arange(101) / np.arange(8, 19)[:, None]))),
    ],
    ids=["fresher water", "phase shift", "noise", "ripples"],
)
def test_data_that_the_model_cannot_explain_is_never_a_body(snapshots):
    outcome = last(snapshots())
    assert (outcome.state, outcome.bodies) == ("unexplained", [])


@pytest.mark.parametrize(
    ("snapshot", "cause"),
    [
        (lambda: replace(exact(()), phase_deg=np.full((11, 101), np.nan)), "needs phases"),
        (lambda: replace(exact(()), receiver_y_m=np.arange(0.0, 110, 10)), "not along x"),
        (lambda: exact((Body(0, 30, 20, 10, 1),), sea=100), "land"),
        (lambda: exact((), x_m=(0.0, 10.0)), "3 receivers"),
        (lambda: exact((), x_m=(0.0, 2000.0, 4000.0)), "2000 m apart"),
        (lambda: exact((), x_m=tuple(np.arange(501.0))), "limit"),
    ],
)
def test_locating_is_refused_with_its_cause(snapshot, cause):
    outcome = last([(0, snapshot())])
    assert (outcome.state, outcome.bodies) == ("refused", [])
    assert cause in outcome.reason


@given(st.integers(1, 6), st.integers(1, 8), st.floats(0, 1), st.integers(0, 1000))
def test_any_pattern_of_missing_cells_in_an_empty_sea_gives_no_body(receivers, frequencies, missing, seed):
    scene = {"x_m": tuple(10.0 * np.arange(receivers)), "frequency_hz": tuple(3.0 ** np.arange(frequencies))}
    holes = np.where(np.random.default_rng(seed).random((2, receivers, frequencies)) < missing, np.nan, 1.0)
    assert not last(altered(feed([[]], seed=seed, **scene), *holes)).bodies


def test_tracking_leaves_a_new_body_to_a_search_on_a_copy():
    first, second, crowded, fourth = feed([[BODY], [BODY], [BODY, resistor(-35, 15)], [BODY]])
    locator = Locator()
    locator.update(*first)
    assert locator.track(*second).state == "locating"
    assert locator.track(*crowded).state == "searching"
    assert_found(locator.copy().search().bodies, [BODY, resistor(-35, 15)])
    assert_found(locator.track(*fourth).bodies, [BODY])
    with pytest.raises(RuntimeError, match="searching"):
        locator.search()


def test_a_restored_locator_continues_identically_and_inputs_stay_untouched():
    snapshots = feed([[conductor(t, 30)] for t in range(3)] + [[]] * 3, layers=(Layer(60, 2),))
    untouched, original = snapshots[-1][1].phase_deg.copy(), Locator()
    for moment in snapshots:
        restored = Locator()
        restored.restore(unpack(pack(original.state())))
        expected, found = original.update(*moment), restored.update(*moment)
        np.testing.assert_equal(vars(found), vars(expected))
    np.testing.assert_array_equal(snapshots[-1][1].phase_deg, untouched)


def test_a_turn_widens_the_speeds_errors_at_once():
    path = [[conductor(2 * abs(t - 8), 30)] for t in range(10)]
    *_, (before,), (after,) = (outcome.bodies for outcome in locate(feed(path)))
    assert after.x_speed_sd_m_s > 10 * before.x_speed_sd_m_s
    assert abs(before.x_speed_m_s + 2) < 3 * before.x_speed_sd_m_s
    assert abs(after.x_speed_m_s - 2) < 3 * after.x_speed_sd_m_s


def test_the_reference_body_is_seen_to_the_depth_of_sight_and_not_far_below():
    sight_m = last(feed([[]], noise=0.01)).depth_of_sight_m
    # This square has the polarisability of a circle 8 m across.
    seen = [
        [
            len(last(feed([[Body(50, share * sight_m, 6.8, 6.8, 1e3)]], 0.01, seed)).bodies)
            for seed in range(5)
        ]
        for share in (0.95, 1.6)
    ]
    assert sum(seen[0]) >= 4
    assert sum(seen[1]) <= 1


def test_declared_errors_are_believed_even_where_the_data_is_smooth():
    ((_, snapshot),) = feed([[conductor(12, 40)]])
    doubted = last([(0, replace(snapshot, relative_error=np.full((11, 101), 0.05)))])
    assert (doubted.bodies, doubted.noise) == ([], 0.05)
    assert doubted.depth_of_sight_m < 30
