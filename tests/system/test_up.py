import signal
import socket
import subprocess

import numpy as np
import psutil
import pytest

from halocline_services.analysis.offline import Offline
from halocline_services.pipeline import registry
from halocline_services.settings import Settings
from halocline_simulators.sonar import frames
from tests.rig import HALOCLINE, wait_until
from tests.system.feeds import playing, small_scene, vessel


def test_the_demo_alarms_on_the_true_beams_moves_its_maps_and_stops_on_ctrl_c(rig):
    up = rig.up()
    heard = rig.subscribe()
    assert f"http://localhost:{rig.http_port}" in up.output()
    wait_until(lambda: len({event["id"] for event in heard.events(kind="sonar_contact")}) == 3)
    contacts = {event["id"]: event for event in heard.events(kind="sonar_contact")}.values()
    assert sorted(event["beam"] for event in contacts) == pytest.approx([0.5, 31.5, 53.5], abs=0.7)
    assert heard.wait_for(kind="em_body", contrast="conductive")["x_m"] == pytest.approx(0, abs=2)
    assert {event["source"] for event in heard.events() if event["sensor"] != "system"} == {"simulated"}
    for path, key in [
        ("em-sim/maps/som", "units"),
        ("sonar-sim/maps/dissimilarity", "points"),
        ("sonar-sim/maps/neuroscale", "points"),
    ]:
        first = rig.get(f"/api/sensors/{path}")[key]
        assert np.isfinite(first).all()
        wait_until(lambda: rig.get(f"/api/sensors/{path}")[key] != first)  # noqa: B023

    family = up.family()
    up.signal(signal.SIGINT)
    assert up.process.wait(30) == 0
    wait_until(lambda: not any(one.is_running() and one.status() != psutil.STATUS_ZOMBIE for one in family))
    assert "Traceback" not in up.output()

    rig.up("--no-simulators")
    wait_until(lambda: rig.get("/api/alarms") == [], what="the demo's alarms to be retired")


def test_ctrl_c_during_the_start_is_quiet(embedded_rig):
    up = embedded_rig.halocline("up")
    wait_until(lambda: "Ctrl-C" in up.output())
    up.signal(signal.SIGINT)
    assert up.process.wait(30) in (0, 130)
    assert "Traceback" not in up.output()


def test_junk_ids_give_up_their_places_and_a_sensor_past_the_limit_is_alarmed(embedded_rig):
    rig = embedded_rig
    rig.up("--no-simulators", env={"HALOCLINE_MAX_SENSORS": "1"})
    heard = rig.subscribe()
    heard.client.publish("halocline/sonar/junk/raw", b"x")
    assert rig.get("/api/sensors/junk")["frames_rejected"] == 1
    with playing(rig, small_scene(vessel(9))):
        heard.wait_for(sensor="bow", kind="sonar_contact")
        with playing(rig, small_scene(), "stern"):
            cause = "stern is past max_sensors"
            wait_until(lambda: any(cause in event["cause"] for event in heard.events(kind="service_fault")))


@pytest.mark.parametrize("option", ["--http-port", "--mqtt-port"])
def test_a_port_in_use_is_named_with_its_remedy(embedded_rig, option):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        up = embedded_rig.halocline("up", option, port)
        assert up.process.wait(30) == 2
    [line] = up.output().splitlines()
    assert all(str(part) in line for part in (port, "in use", option))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "SERVICE"),
        (["detect", "--http-port", "x"], "--http-port"),
        (["sonar"], "no service 'sonar'"),
        (["detect", "--shard", "3/3"], "I/N"),
        (["detect", "--shard", "0/2"], "sensors"),
    ],
)
def test_run_refuses_bad_arguments_in_one_line(arguments, cause):
    done = subprocess.run([*HALOCLINE, "run", *arguments], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert cause in done.stderr


def decisions(events):
    keys = ("event", "time", "beam", "tonals_hz", "snr_db")
    contacts = [event for event in events if event["kind"] == "sonar_contact"]
    decided = [event for event in contacts if event["event"] in ("raised", "cleared") and not event["reason"]]
    return [[event[key] for key in keys] for event in decided]


@pytest.mark.parametrize("one_process_each", [False, True])
def test_live_services_decide_what_analyze_decides_despite_junk(embedded_rig, one_process_each):
    rig, recording = (
        embedded_rig,
        list(frames(small_scene(vessel(9, end_s=12), vessel(22, start_s=20)), 1, 1e9, duration_s=70)),
    )
    offline = Offline("bow", Settings())
    expected = decisions([event for frame in recording for event in offline.feed(frame).events])
    assert [event for event, *_ in expected].count("raised") == 2

    if one_process_each:
        for services in (
            ["gateway", "alarms"],
            ["detect"],
            ["views", "neuroscale", "som", "locate"],
            ["ingest"],
        ):
            rig.run(*services)
        rig.start_broker()
        wait_until(rig.healthy)
    else:
        rig.up("--no-simulators")
    heard = rig.subscribe()
    with playing(rig, iter(recording), speed=30) as player:
        for topic in ("sonar/bow", "em/bow", "sonar/other", "sonar/no good", "sonar/system"):
            heard.client.publish(f"halocline/{topic}/raw", b"\x81\xa3seq\x01")
        player.join()
    wait_until(lambda: rig.get("/api/sensors/bow")["frames_received"] >= len(recording))
    wait_until(lambda: len(decisions(heard.events(sensor="bow"))) >= len(expected))
    assert decisions(heard.events(sensor="bow")) == expected
    bow = wait_until(lambda: (bow := rig.get("/api/sensors/bow"))["frames_rejected"] >= 2 and bow)
    assert (bow["frames_rejected"], bow["frames_lost"]) == (2, 0)
    assert [service["name"] for service in rig.get("/api/health")["services"]] == registry.services(
        Settings()
    )
    wait_until(rig.healthy)
