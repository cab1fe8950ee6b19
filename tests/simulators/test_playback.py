import signal
import threading

import msgpack
import numpy as np
import pytest

from halocline.wire.broker import Broker
from halocline.wire.feeds import SonarFrame
from halocline_simulators import playback
from tests.rig import wait_until


class Clock(threading.Event):
    """A stop event that passes time instead of waiting."""

    now = 0.0

    def monotonic(self):
        return self.now

    def wait(self, timeout=None):
        self.now += max(timeout, 0)
        return False


def test_frames_are_paced_by_their_times_and_a_long_gap_is_cut_short(embedded_rig, monkeypatch):
    embedded_rig.start_broker()
    clock, sent_at = Clock(), []
    monkeypatch.setattr(playback, "time", clock)

    def recording():
        for seq, time in enumerate([50, 51, 52, 9000, 9001]):
            yield SonarFrame.from_samples(np.zeros((100, 1)), seq=seq, time=time, sample_rate_hz=100)
            sent_at.append(clock.now)

    playback.play(recording(), "pier", Broker.from_url(embedded_rig.broker_url), 4, clock)
    assert sent_at == [0, 0.25, 0.5, 2.75, 3]


@pytest.mark.parametrize(("source", "waits"), [("replay", True), ("simulated", False)])
def test_only_a_replay_waits_for_services_that_are_behind(embedded_rig, monkeypatch, source, waits):
    embedded_rig.start_broker()
    clock = Clock()
    monkeypatch.setattr(playback, "time", clock)
    monkeypatch.setattr(playback.Publisher, "is_ahead", lambda *_: clock.now < 7)
    frame = SonarFrame.from_samples(np.zeros((100, 1)), seq=0, time=0, sample_rate_hz=100, source=source)
    playback.play([frame], "pier", Broker.from_url(embedded_rig.broker_url), 1, clock)
    assert clock.now == pytest.approx(7 * waits, abs=0.2)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_simulator_waits_for_its_broker_and_marks_its_end_when_signalled(embedded_rig, number):
    simulator = embedded_rig.halocline("simulate", "sonar")
    wait_until(lambda: "no connection" in simulator.output())
    embedded_rig.start_broker()
    feed = embedded_rig.subscribe("halocline/sonar/sonar-sim/raw")
    wait_until(lambda: feed.messages)
    simulator.signal(number)
    assert simulator.process.wait(60) == 0
    assert wait_until(lambda: msgpack.unpackb(feed.messages[-1].payload)["end"])
    assert "Traceback" not in simulator.output()
