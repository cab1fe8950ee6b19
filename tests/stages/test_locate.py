from dataclasses import replace

import numpy as np
import pytest

from halocline.em import Snapshot
from halocline.packing import pack, unpack
from halocline.wire.em_body import BodiesMap
from halocline.wire.findings import Findings
from halocline.wire.ingested import Sounding
from halocline_services.settings import SensorSettings
from halocline_services.stage import Context, Job, JobDone
from halocline_services.stages.locate import LocateStage
from tests.em.locating.scenes import assert_found, conductor, feed, resistor

BODY = conductor(12, 30)


def new_stage(run_id="first"):
    return LocateStage(Context("line", SensorSettings(), run_id))


def send(stage, time, snapshot):
    return list(stage.handle(Sounding(sensor="line", time=time, source="simulated", snapshot=snapshot)))


def only(kind, outputs):
    (output,) = [output for output in outputs if isinstance(output, kind)]
    return output


def active(outputs):
    return {found.key: found.details for found in only(Findings, outputs).findings if found.ended is None}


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
        for job in [output for output in outputs if isinstance(output, Job)]:
            outputs = list(stage.handle(JobDone.of(job)))
        found = active(outputs)
        assert_found(found.values(), [conductor(0, 20 + time), resistor(-25, 180 - time)], within_m=3)
        keys |= found.keys()
    assert len(keys) == 2


def test_a_late_refinement_neither_holds_snapshots_up_nor_queues_more():
    stage, (first, *later) = new_stage(), feed([[conductor(2 * t, 20)] for t in range(7)])
    outputs = send(stage, *first)
    job, keys = only(Job, outputs), active(outputs).keys()
    for moment in later:
        outputs = send(stage, *moment)
        assert not any(isinstance(output, Job) for output in outputs)
    outputs = list(stage.handle(JobDone.of(job)))
    assert active(outputs).keys() == keys
    assert_found(active(outputs).values(), [conductor(12, 20)])
    section = BodiesMap.decode(only(BodiesMap, outputs).encode())
    np.testing.assert_allclose(section.bodies[0].track, [[t, 2 * t, 20] for t in range(7)], atol=1)


def test_a_failed_refinement_leaves_the_body_reported():
    stage, (first, second) = new_stage(), feed([[BODY]] * 2)
    job = only(Job, send(stage, *first))
    assert not list(stage.handle(JobDone(job.name, error=MemoryError())))
    assert_found(active(send(stage, *second)).values(), [BODY])


def test_a_body_keeps_its_key_across_a_restart():
    (first, (_, second)), before, after = feed([[BODY]] * 2), new_stage(), new_stage("second")
    keys = active(send(before, *first)).keys()
    after.restore(unpack(pack(before.state())))
    assert active(send(after, 30.0, second)).keys() == keys


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"receiver_depth_m": np.full(11, 5.0)}, "locating_refused"),
        ({"phase_deg": np.full((11, 101), 60.0)}, "unexplained_data"),
    ],
)
def test_bad_data_is_a_fault_that_ends_with_it_and_never_all_clear(changes, fault):
    stage, ((_, snapshot),) = new_stage(), feed([[]])
    outputs = send(stage, 0.0, replace(snapshot, **changes))
    (details,) = active(outputs).values()
    assert (details.fault, details.cause) == (fault, only(BodiesMap, outputs).reason)
    assert not active(send(stage, 10.0, snapshot))
