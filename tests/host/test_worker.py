import socket
import threading
import time
from contextlib import suppress

import pytest

from halocline.packing import pack, unpack
from halocline.wire import topics
from halocline.wire.connection import Packet
from halocline_services.host import link, worker
from halocline_services.host.assignment import Assignment
from halocline_services.settings import Settings
from halocline_simulators.sonar import Beams, Scene, Target, Tonal, frames

SENSORS = "abc"


@pytest.fixture(autouse=True)
def no_watchdog(monkeypatch):
    monkeypatch.setattr(worker, "Watchdog", lambda: type("Asleep", (), {"feed": int}))


def said(folder):
    """By a worker that finds six seconds of each of three hydrophones waiting."""
    scene = Scene(beams=Beams(count=1), targets=[Target(beam=0, tonals=[Tonal(frequency_hz=97, snr_db=30)])])
    feeds = [frames(scene, seed, 1.8e9, duration_s=6) for seed in range(len(SENSORS))]
    waiting = [
        link.Envelope(Packet(topics.raw("sonar", sensor), pack(frame.model_dump())), time.monotonic() + 60)
        for together in zip(*feeds, strict=True)
        for sensor, frame in zip(SENSORS, together, strict=True)
    ]
    ours, theirs = socket.socketpair()
    runner = worker.Worker(theirs, Assignment(("ingest", "detect", "views")), Settings(data_dir=folder))

    def feed():
        ours.sendall(b"".join(part for envelope in waiting for part in envelope.parts()))
        ours.shutdown(socket.SHUT_WR)

    def run():
        with theirs:
            runner.run()

    for work in (feed, run):
        threading.Thread(target=work).start()
    inflow, packets = link.Inflow(ours), []
    with ours, suppress(EOFError):
        while True:
            inflow.fill()
            packets += [envelope.packet for envelope in inflow.envelopes()]
    return [(topics.Topic.parse(one.topic), one.payload) for one in packets if "maps/" in one.topic]


def test_sensors_that_go_through_the_stages_together_get_the_same_maps_as_alone(tmp_path, monkeypatch):
    together = said(tmp_path / "together")
    monkeypatch.setattr(worker, "ABREAST_FRAME_BYTES", 0)
    alone = said(tmp_path / "alone")
    assert together != alone
    for sensor in SENSORS:
        own = [[one for one in run if one[0].sensor == sensor] for run in (together, alone)]
        assert own[0] == own[1]
        assert unpack(own[0][-1][1])["time"] == 1.8e9 + 6  # though the host hung up right after that frame
