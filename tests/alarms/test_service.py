"""The alarm service as a real process, with the test in the detector's place."""

import itertools
import json
import os
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from halocline.wire.findings import Confirmation, Evidence
from halocline.wire.status import ServiceStatus
from halocline_services.alarms.evidence import EvidenceStore
from tests.alarms.findings import report
from tests.rig import wait_until


def say_until(subscriber, message, condition):
    return wait_until(lambda: subscriber.client.publish(message.topic, message.encode()) and condition())


def test_the_webhook_gets_live_alarms_in_order_after_failures_and_a_crash(embedded_rig):
    rig, taken, refusals, refusing = embedded_rig, [], [], True

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            (refusals if refusing else taken).append((event["sensor"], event["event"]))
            self.send_response(503 if refusing else 204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        rig.start_broker()
        heard = rig.subscribe()
        service = rig.run(
            "alarms", env={"HALOCLINE_WEBHOOK": f"http://127.0.0.1:{server.server_port}/s3cret"}
        )
        rig.run("gateway")
        say_until(heard, report(100, ended={"a": 7.0}), lambda: len(refusals) >= 2)
        tape = report(50, ended={"r": 3.0}, sensor="tape", source="replay")
        say_until(heard, tape, lambda: heard.events(sensor="tape"))
        wait_until(lambda: "webhook answers 503" in rig.http.get("/healthz").text)
        assert 'halocline_service_up{service="webhook"} 0' in rig.http.get("/metrics").text
        heard.wait_for(kind="service_fault", fault="webhook", event="raised")
        service.kill()
        refusing = False
        service.start()
        wait_until(lambda: ("system", "cleared") in taken)
        server.shutdown()
    assert taken[:2] == [("bow", "raised"), ("bow", "cleared")]
    assert "tape" not in dict(taken)
    assert "webhook answers 503" in service.output()
    assert "s3cret" not in service.output()


def test_the_oldest_evidence_gives_way_to_the_quota(tmp_path):
    store = EvidenceStore(tmp_path / "evidence", quota_bytes=2500)
    for number in range(5):
        store.store(f"bow-{number}", Evidence(sensor="bow", key="k", beam=number, time=0, wav=bytes(1000)))
        os.utime(tmp_path / "evidence" / f"bow-{number}.msgpack", (number, number))
    assert [store.holds(f"bow-{number}") for number in range(5)] == [False, False, False, True, True]
    assert store.read("bow-4")["beam"] == 4


@pytest.fixture
def small_disk(embedded_rig):
    embedded_rig.data_dir.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=300m", "tmpfs", embedded_rig.data_dir]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root on Linux")
    yield embedded_rig.data_dir
    subprocess.run(["umount", "--lazy", embedded_rig.data_dir], check=True)


def test_a_full_disk_first_takes_the_reserve_then_holds_alarms_back_and_loses_none(embedded_rig, small_disk):
    rig = embedded_rig
    rig.start_broker()
    heard, receipts = rig.subscribe(), rig.subscribe("halocline/stage/bow/confirmation")
    beats = rig.subscribe("halocline/state/system/services/alarms/0")
    rig.run("alarms")
    wait_until((small_disk / "reserve").exists)

    def fill(name):
        with pytest.raises(OSError, match="No space"), (small_disk / name).open("wb") as file:
            file.writelines(itertools.repeat(bytes(2**16)))

    def problem():
        return ServiceStatus.decode(beats.messages[-1].payload).problem or ""

    fill("first")
    say_until(heard, report(100, ended={"a": 7.0}), lambda: heard.events(event="cleared", beam=7.0))
    assert not (small_disk / "reserve").exists()

    wait_until(lambda: not problem())
    fill("second")
    held = report(200, ended={"b": 30.0})
    say_until(heard, held, lambda: "cannot store alarms" in problem())
    assert not heard.events(beam=30.0)
    assert all("b" not in Confirmation.decode(receipt.payload).ended for receipt in receipts.messages)

    (small_disk / "first").unlink()
    say_until(heard, held, lambda: heard.events(event="cleared", beam=30.0))
    assert [event["sequence"] for event in heard.events()] == [1, 2, 3, 4]
