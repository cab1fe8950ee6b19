from halocline.site.scans import Scan
from halocline.site.schedule import ScanSchedule


def run(arrivals, patience_s=10, schedule=None):
    """Each second that is given out, with its scans' sensors and times. None stands for a second's wait."""
    schedule, given = schedule or ScanSchedule(), []
    for arrival in arrivals:
        schedule.add(Scan(*arrival, (0, 0))) if arrival else schedule.wait(1.0)
        given += [(second, [scan[:2] for scan in scans]) for second, scans in schedule.due(patience_s)]
    return given


def test_a_sensor_that_is_a_little_late_is_waited_for():
    arrivals = [
        ("a", 1),
        ("b", 1),
        *(one for t in range(2, 30) for one in (("a", t), ("b", max(t - 6, 1)), None)),
    ]
    assert run(arrivals)[-15:] == [(t, [("a", t), ("b", t)]) for t in range(9, 24)]


def test_a_sensor_that_is_later_than_the_patience_is_used_as_it_comes():
    arrivals = [one for t in range(100, 140) for one in (("a", t), ("b", t - 30), None)]
    assert run(arrivals)[-1] == (129, [("a", 129), ("b", 108)])


def test_a_sensor_that_drops_out_holds_the_rest_up_for_five_seconds_at_most():
    arrivals = [("b", 1), *(one for t in range(1, 8) for one in (("a", t), None))]
    assert run(arrivals, patience_s=60)[-1] == (7, [("a", 7)])


def test_a_clock_that_is_a_year_ahead_is_left_out_and_named():
    schedule = ScanSchedule()
    given = run(
        [one for t in range(1, 20) for one in (("a", t), ("wrong", t + 3e7), None)], schedule=schedule
    )
    assert given == [(t, [("a", t)]) for t in range(1, 20)]
    assert list(schedule.out_of_step()) == ["wrong"]


def test_files_go_on_after_a_gap_in_all_and_after_one_has_ended():
    both = [(sensor, t) for t in (*range(1, 10), *range(5000, 5010)) for sensor in "ab"]
    seconds = [second for second, _ in run([*both, *(("a", t) for t in range(9000, 9020))])]
    assert seconds == [*range(1, 10), *range(5000, 5010), *range(9000, 9020)]


def test_a_second_replay_of_the_same_time_is_followed():
    once = [one for t in range(1, 40) for one in (("a", t), ("b", t), None)]
    assert run([*once, *[None] * 6, *once])[-30:] == run(once)[-30:]
