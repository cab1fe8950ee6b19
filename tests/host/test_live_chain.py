from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from halocline.em import Body, forward
from halocline.packing import pack
from halocline.stages import Arrival, Job, JobDone, Tick
from halocline.wire.ingested import FilteredBeams, Sounding
from halocline.wire.maps import SomMap
from halocline.wire.topics import RAW
from halocline_services.host.assignment import Assignment
from halocline_services.host.live_chain import LiveChain, ServiceCounters
from halocline_services.settings import Settings
from tests.stages.ingest.driver import noise, sonar_frames

BODY = Body(x_m=0, depth_m=20, width_m=5, height_m=8, resistivity_ohm_m=0.066)


@pytest.fixture(scope="module")
def sounding():
    return Sounding(sensor="line", time=0, source="live", snapshot=forward([BODY]))


def start(folder, services=("som",)):
    counters = {service: ServiceCounters() for service in services}
    chain = LiveChain(
        "line", Assignment(services), Settings(data_dir=folder), counters, ThreadPoolExecutor(1)
    )
    return chain, counters


def som_maps(outputs):
    return [output for _, output in outputs if isinstance(output, SomMap)]


def test_a_restarted_stage_shows_the_same_map(tmp_path, sounding):
    chain, _ = start(tmp_path)
    [before] = som_maps(chain.deliver("sounding", sounding))
    chain.checkpoint("som")
    restarted, _ = start(tmp_path)
    [after] = som_maps(restarted.deliver_to(["som"], Tick(1.0)))
    np.testing.assert_array_equal(after.units, before.units)


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: whole[:100],
        lambda _: b"",
        lambda whole: whole[:-50] + bytes([whole[-50] ^ 1]) + whole[-49:],
    ],
)
def test_a_corrupt_checkpoint_is_set_aside_and_reported(tmp_path, sounding, damage):
    chain, _ = start(tmp_path)
    list(chain.deliver("sounding", sounding))
    chain.checkpoint("som")
    file = tmp_path / "checkpoints" / "line" / "som.msgpack"
    file.write_bytes(damaged := damage(file.read_bytes()))
    restarted, counters = start(tmp_path)
    assert file.with_suffix(".corrupt").read_bytes() == damaged
    assert "som.corrupt" in counters["som"].status("som", 0).notices[0]
    assert som_maps(restarted.deliver("sounding", sounding))


def test_under_overload_maps_give_way_and_detection_does_not(tmp_path, sounding):
    chain, counters = start(tmp_path, ("locate", "som"))
    chain.map_interval_s = 60
    for second in range(4):
        list(chain.deliver("sounding", sounding.model_copy(update={"time": second})))
    assert (counters["locate"].messages, counters["locate"].updates_skipped) == (4, 0)
    assert (counters["som"].messages, counters["som"].updates_skipped) == (1, 3)


def test_under_overload_nothing_is_made_for_a_map_that_would_skip_it(tmp_path):
    chain, counters = start(tmp_path, ("ingest", "neuroscale"))
    chain.map_interval_s, made = 60, 0
    for frame in sonar_frames(noise(14)):
        for service, output in list(chain.deliver(RAW, Arrival("sonar", pack(frame), frame["time"]))):
            made += isinstance(output, FilteredBeams)
            if isinstance(output, Job):
                list(chain.deliver_to([service], JobDone.of(output)))
    assert (made, counters["neuroscale"].updates_skipped) == (1, 5)


def test_data_lost_between_processes_is_counted_for_the_stages_that_hear_it(tmp_path):
    chain, counters = start(tmp_path, ("som", "detect"))
    chain.count_losses("sounding", 3)
    assert (counters["som"].inputs_lost, counters["detect"].inputs_lost) == (3, 0)


def test_a_failing_stage_is_reported_and_carries_on(tmp_path, sounding):
    chain, counters = start(tmp_path)
    assert not list(chain.deliver("sounding", sounding.model_copy(update={"snapshot": None})))
    assert "fails on line" in counters["som"].status("som", 0).problem
    assert som_maps(chain.deliver("sounding", sounding))
