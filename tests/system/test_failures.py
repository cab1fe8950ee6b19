"""Real processes, killed and stalled."""

import re
import signal

import psutil

from benchmarks.chaos.run import TROUBLES, run_chaos
from halocline.wire.findings import Findings
from halocline.wire.status import ServiceStatus
from halocline_simulators.sonar import frames
from tests.rig import free_port, wait_until
from tests.system.feeds import playing, small_scene, vessel

MAPS = ("views", "neuroscale", "som", "locate")


def child(up, name):
    return psutil.Process(int(re.findall(rf"started {name} .*pid=(\d+)", up.output())[-1]))


def test_chaos_loses_no_event_and_no_sound(rig):
    audit = run_chaos(rig, kills=20, layout="up" if rig.broker_kind == "embedded" else "services")
    assert audit.failures == dict.fromkeys(audit.failures, 0)
    assert all(audit.counts[trouble] for trouble in TROUBLES)
    assert audit.counts["events stored"] > 10


def test_a_contact_that_came_and_went_with_alarms_down_and_the_detector_killed_arrives(embedded_rig):
    rig = embedded_rig
    rig.start_broker()
    heard, findings = rig.subscribe(), rig.subscribe("halocline/stage/bow/findings/detect")
    beats = rig.subscribe("halocline/state/system/services/detect/0")
    chain = rig.run("ingest", "detect")
    wait_until(lambda: beats.messages and not ServiceStatus.decode(beats.messages[-1].payload).problem)
    with playing(rig, small_scene(vessel(9, start_s=20, end_s=35)), speed=30):
        wait_until(
            lambda: (
                findings.messages
                and any(finding.ended for finding in Findings.decode(findings.messages[-1].payload).findings)
            )
        )
    chain.kill()
    chain.start()
    rig.run("alarms")
    cleared = heard.wait_for(kind="sonar_contact", event="cleared")
    assert [event["id"] for event in heard.events(kind="sonar_contact", event="raised")] == [cleared["id"]]
    assert round(cleared["beam"]) == 9


def test_a_frozen_service_is_alarmed_while_other_alarms_get_through(rig):
    rig.start_broker()
    heard = rig.subscribe()
    rig.run("alarms", "gateway")
    rig.run("ingest", "detect")
    maps = rig.run(*MAPS)
    wait_until(rig.healthy)
    maps.signal(signal.SIGSTOP)  # its frames now pile up in the broker
    with playing(rig, small_scene(vessel(9)), speed=20):
        heard.wait_for(kind="sonar_contact", event="raised")
        faults = [heard.wait_for(kind="service_fault", event="raised", fault=name) for name in MAPS]
        assert {fault["sensor"] for fault in faults} == {"system"}
        assert not rig.healthy()
        maps.signal(signal.SIGCONT)
        for fault in faults:
            heard.wait_for(id=fault["id"], event="cleared")


def test_a_frozen_broker_is_blamed_alone_and_a_worker_that_keeps_dying_is_alarmed(embedded_rig):
    rig = embedded_rig
    rig.start_broker()
    up, heard = rig.up("--no-simulators", env={"HALOCLINE_WORKERS": "1"}), rig.subscribe()
    live = (frame.model_copy(update={"source": "live"}) for frame in frames(small_scene(vessel(9))))
    with playing(rig, live):
        heard.wait_for(kind="sonar_contact")
        wait_until(lambda: rig.healthy() and not rig.get("/api/alarms?sensor=system"))
        events, logged = len(rig.history()), len(up.output())
        rig.broker.signal(signal.SIGSTOP)
        wait_until(lambda: "no connection" in up.output()[logged:])
        rig.broker.signal(signal.SIGCONT)
        wait_until(lambda: [event for event in rig.history()[events:] if event["event"] == "cleared"])
        assert {event["fault"] for event in rig.history()[events:] if "fault" in event} == {"broker"}

        for starts in (2, 3):
            child(up, "worker-0").kill()
            wait_until(lambda: up.output().count("started worker-0") == starts)  # noqa: B023
        wait_until(lambda: any("keeps dying" in event["cause"] for event in heard.events(fault="detect")))


def test_up_restarts_its_children_guards_its_folder_and_retires_a_sensor(embedded_rig):
    rig = embedded_rig
    up = rig.up("--no-simulators", env={"HALOCLINE_WORKERS": "1"})
    heard = rig.subscribe()
    second = rig.halocline("up", "--http-port", free_port(), "--mqtt-port", free_port())
    with playing(rig, small_scene(vessel(9))):
        alarm = heard.wait_for(kind="sonar_contact", event="raised")["id"]
        assert second.process.wait(60) == 2
        assert "another alarms service" in second.output()
        child(up, "alarms").suspend()
        assert "dead or frozen" in heard.wait_for(kind="service_fault", fault="alarms")["cause"]
        for name in ("worker-0", "broker", "alarms", "gateway"):
            child(up, name).kill()
        wait_until(lambda: up.output().count("started gateway") == 2 and rig.healthy())
        before = len(rig.history())
        wait_until(
            lambda: [event for event in rig.history()[before:] if event["id"] == alarm and not event["stale"]]
        )
    assert {event["id"] for event in rig.history() if event["kind"] == "sonar_contact"} == {alarm}

    wait_until(lambda: rig.get("/api/sensors/bow")["state"] in ("ended", "silent"))
    (rig.data_dir / "checkpoints" / "bow" / "locate.msgpack.partial").touch()  # as a kill can leave it
    wait_until(lambda: rig.http.delete("/api/sensors/bow").is_success)
    wait_until(lambda: rig.get("/api/sensors") == [] and not (rig.data_dir / "checkpoints" / "bow").exists())
    wait_until(lambda: rig.get("/api/alarms") == [])

    family = up.family()
    up.process.kill()
    wait_until(lambda: not any(one.is_running() and one.status() != psutil.STATUS_ZOMBIE for one in family))
