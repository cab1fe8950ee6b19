from dataclasses import replace

import numpy as np
import pytest

from halocline.em import Snapshot
from halocline.packing import pack, unpack
from halocline.stages import Context, Job, JobDone
from halocline.wire.em_body import BodiesMap
from halocline.wire.findings import Findings
from halocline.wire.ingested import Sounding
from halocline_services.pipeline.chain import create_stage
from halocline_services.settings import SensorSettings
from halocline_services.stages.locate import MOST_WAITING
from tests.em.locating.scenes import assert_found, conductor, feed, resistor

BODY = conductor(12, 30)
CROWD = [resistor(-35, 25), conductor(30, 25)]


def new_stage(run_id="first"):
    return create_stage("locate", Context("line", SensorSettings(), run_id))


def arrive(stage, time, snapshot):
    return list(stage.handle(Sounding(sensor="line", time=time, source="simulated", snapshot=snapshot)))


def finish(stage, outputs):
    """The outputs that follow from their jobs, and from the jobs of those."""
    jobs = [output for output in outputs if isinstance(output, Job)]
    later = [output for job in jobs for output in stage.handle(JobDone.of(job))]
    return later and later + finish(stage, later)


def send(stage, time, snapshot):
    outputs = arrive(stage, time, snapshot)
    return outputs + finish(stage, outputs)


def reports(outputs):
    return [output for output in outputs if isinstance(output, Findings)]


def only(kind, outputs):
    (output,) = [output for output in outputs if isinstance(output, kind)]
    return output


def active(outputs):
    return {found.key: found.details for found in reports(outputs)[-1].findings if found.ended is None}


def test_the_papers_noise_free_table_gives_two_lasting_findings(shared_data):
    table = np.loadtxt(shared_data / "em" / "paper-scene.csv", delimiter=",", skiprows=1).reshape(
        9, 11, 101, 5
    )
    stage, keys = new_stage(), set()
    for rows in table:
        time = rows[0, 0, 0]
        outputs = send(
            stage, time, Snapshot(rows[:, 0, 1], rows[0, :, 2], rows[..., 3], rows[..., 4], np.zeros(11))
        )
        found = active(outputs)
        assert_found(found.values(), [conductor(0, 20 + time), resistor(-25, 180 - time)], within_m=3)
        keys |= found.keys()
    assert len(keys) == 2


def test_a_known_body_is_tracked_without_a_job_and_leaves_a_track():
    stage, (first, *later) = new_stage(), feed([[conductor(2 * t, 20)] for t in range(7)])
    keys = active(send(stage, *first)).keys()
    for moment in later:
        outputs = arrive(stage, *moment)
        assert not any(isinstance(output, Job) for output in outputs)
    assert active(outputs).keys() == keys
    section = BodiesMap.decode(only(BodiesMap, outputs).encode())
    np.testing.assert_allclose(section.bodies[0].track, [[t, 2 * t, 20] for t in range(7)], atol=1)
    assert "8 m across would have been seen to" in section.reach


def test_a_long_search_is_a_job_and_never_reads_as_all_clear():
    stage, (first, *later) = new_stage(), feed([CROWD] * 7)
    searching = arrive(stage, *first)
    meanwhile = [output for moment in later for output in arrive(stage, *moment)]
    assert meanwhile == reports(meanwhile)
    assert [bool(report.warming_up) for report in reports(searching + meanwhile)] == [True] * 7

    outputs = finish(stage, searching)
    times = [report.time for report in reports(outputs)]
    assert times == sorted(times)
    assert set(times) == set(range(7))
    assert reports(outputs)[-1].warming_up is None
    assert_found(active(outputs).values(), CROWD)


def test_a_known_body_stays_reported_while_others_are_searched_for():
    stage, (first, second, third) = new_stage(), feed([CROWD[:1], CROWD, CROWD])
    known = active(send(stage, *first))
    searching = arrive(stage, *second) + arrive(stage, *third)
    assert [bool(report.warming_up) for report in reports(searching)] == [True]
    assert active(searching) == known
    assert active(finish(stage, searching)).keys() > known.keys()


def test_a_failed_search_is_an_error_and_the_feed_goes_on():
    stage, (first, second) = new_stage(), feed([CROWD, [BODY]])
    job, outputs = only(Job, arrive(stage, *first)), arrive(stage, *second)
    with pytest.raises(MemoryError):
        outputs.extend(stage.handle(JobDone(job.name, error=MemoryError())))
    assert_found(active(outputs + finish(stage, outputs)).values(), [BODY])


def test_a_feed_that_outruns_a_search_loses_its_oldest_snapshots():
    stage, (first, (_, empty)) = new_stage(), feed([CROWD, []])
    searching = arrive(stage, *first)
    for time in range(1, MOST_WAITING + 3):
        arrive(stage, time, replace(empty, receiver_depth_m=np.full(11, -5.0)))
    times = {report.time for report in reports(finish(stage, searching))}
    assert times == {0, *range(3, MOST_WAITING + 3)}


def test_a_fault_lasts_through_a_restart_and_the_search_that_follows():
    before, after, ((_, snapshot),) = new_stage(), new_stage("second"), feed([CROWD])
    fault = active(send(before, 0.0, replace(snapshot, receiver_depth_m=np.full(11, -5.0))))
    after.restore(unpack(pack(before.state())))
    assert active(arrive(after, 10.0, snapshot) + arrive(after, 11.0, snapshot)) == fault


def test_a_body_keeps_its_key_across_a_restart():
    (first, (_, second)), before, after = feed([[BODY]] * 2), new_stage(), new_stage("second")
    keys = active(send(before, *first)).keys()
    after.restore(unpack(pack(before.state())))
    assert active(send(after, 30.0, second)).keys() == keys


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"receiver_depth_m": np.full(11, -5.0)}, "locating_refused"),
        ({"phase_deg": np.full((11, 101), 60.0)}, "unexplained_data"),
    ],
)
def test_bad_data_is_a_fault_that_ends_with_it_and_never_all_clear(changes, fault):
    stage, ((_, snapshot),) = new_stage(), feed([[]])
    outputs = send(stage, 0.0, replace(snapshot, **changes))
    (details,) = active(outputs).values()
    assert (details.fault, details.cause) == (fault, only(BodiesMap, outputs).reason)
    assert not active(send(stage, 10.0, snapshot))
