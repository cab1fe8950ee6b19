"""Ingest, the detector and the alarm book, joined in memory as a worker joins them."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from itertools import islice

import pytest

from halocline.stages import Arrival, Checkpoint, Tick
from halocline.wire.findings import Confirmation, Findings
from halocline.wire.ingested import FEED_ENDED, FEED_REPLACED
from halocline.wire.queries import Answer, Query
from halocline_services.alarms.book import AlarmBook
from halocline_services.alarms.history import History
from halocline_services.host import session_chain
from halocline_services.host.assignment import Assignment
from halocline_services.host.checkpoints import stored_sensors
from halocline_services.host.live_chain import ServiceCounters
from halocline_services.host.session_chain import SessionChain
from halocline_services.settings import Settings
from halocline_simulators.sonar import frames
from tests.system.feeds import small_scene, vessel

START, SERVICES = 1.8e9, ("ingest", "detect")


class Installation:
    def __init__(self, folder):
        self.folder, self.book, self.events, self.now = folder, AlarmBook(History(":memory:")), [], START
        self.restart()

    def restart(self):
        self.counters = {service: ServiceCounters() for service in SERVICES}
        settings = Settings(data_dir=self.folder)
        self.chain = SessionChain(
            "pier", Assignment(SERVICES), settings, self.counters, ThreadPoolExecutor(1)
        )

    def play(self, seconds, *targets, source="live", start=START, end=False, seed=5):
        changes = {"source": source, "stream_id": f"{source} {self.now}"}
        feed = list(islice(frames(small_scene(*targets), seed, start), 2 * seconds))
        for frame in [*feed, *[feed[-1].model_copy(update={"end": True})] * end]:
            self._hear(
                self.chain.deliver("raw", Arrival("sonar", frame.model_copy(update=changes), self.now))
            )
            self.wait(int(frame.seq % 2 == 1))

    def wait(self, seconds):
        for _ in range(seconds):
            self.now += 1
            started = filter(self.chain.has_started, SERVICES)
            self._hear(self.chain.deliver_to(started, Tick(1.0, self.now)))
            self.book.tick(self.now)
            self.events += self.book.commit()
        assert not any(counters.errors for counters in self.counters.values())

    def ask(self, name, /, **parameters):
        query = Query(sensor="pier", service="detect", name=name, parameters=parameters)
        return next(
            said.data for _, said in self.chain.deliver(query.channel, query) if isinstance(said, Answer)
        )

    def lives(self, kind="sonar_contact"):
        told = [one for one in self.events if one["kind"] == kind and one["event"] in ("raised", "cleared")]
        return [(one["event"], one["source"], one["reason"]) for one in told]

    def _hear(self, outputs):
        for service, output in outputs:
            if isinstance(output, Checkpoint):
                self.chain.checkpoint(service)
            elif isinstance(output, Findings) and (ended := self.book.take(output, self.now)):
                list(self.chain.deliver("confirmation", Confirmation(sensor="pier", ended=ended)))


@pytest.fixture
def site(tmp_path):
    return Installation(tmp_path)


@pytest.mark.parametrize("restarted", [False, True])
def test_a_live_ship_does_not_inherit_the_acknowledged_alarm_of_a_replay(site, restarted):
    site.play(16, vessel(9), source="replay", start=START - 86400)
    site.book.acknowledge(*site.book.active(), site.now)
    if restarted:
        site.restart()
    site.play(16, vessel(9))
    assert site.lives() == [
        ("raised", "replay", None),
        ("cleared", "replay", FEED_REPLACED),
        ("raised", "live", None),
    ]
    assert [alarm.state for alarm in site.book.active()] == ["unacknowledged"]


def test_a_feed_that_ends_clears_its_alarms_and_leaves_memory_but_keeps_its_pictures(site, monkeypatch):
    monkeypatch.setattr(session_chain, "REST_AFTER_S", 0.0)
    site.play(16, vessel(9), source="replay", end=True)
    site.wait(15)
    assert site.lives() == [("raised", "replay", None), ("cleared", "replay", FEED_ENDED)]
    assert "detect" not in site.chain.stages
    site.restart()
    assert "detect" not in site.chain.stages
    assert "halocline/state/pier/maps/contacts" in [picture.topic for picture in site.chain.kept_pictures()]
    site.play(16, vessel(9), source="replay")
    assert site.lives()[2:] == [("raised", "replay", None)]


@pytest.mark.parametrize("source", ["replay", "live"])
def test_an_operators_names_outlast_the_stream_on_which_they_were_given(site, source):
    site.play(25, vessel(9), source="replay")
    [alarm] = site.book.active()
    site.ask("name", contact=alarm.details.contact_id, name="tug")
    site.wait(10)
    site.play(2, source=source)
    assert [named["name"] for named in site.ask("names")["names"]] == ["tug"]


def test_a_dead_sensor_keeps_its_alarms_and_writes_nothing_more(site):
    site.play(16, vessel(9))
    site.wait(20)
    written = len(site.events)
    site.wait(600)
    assert len(site.events) == written
    assert {alarm.details.kind for alarm in site.book.active()} == {"sonar_contact", "sensor_fault"}


@pytest.mark.parametrize("restarts", [1, 2])
def test_a_sensor_whose_checkpoints_are_corrupt_is_still_watched(site, tmp_path, restarts):
    site.play(16, vessel(9))
    site.chain.checkpoint("ingest")
    for file in tmp_path.glob("checkpoints/pier/*"):
        file.write_bytes(b"spoiled")
    for _ in range(restarts):
        assert stored_sensors(tmp_path, SERVICES) == ["pier"]
        site.restart()
    site.wait(10)
    assert [one["fault"] for one in site.events if one["kind"] == "sensor_fault"] == ["silent_feed"]
    site.play(16, vessel(9), start=site.now)
    assert site.lives() == [("raised", "live", None)]
    assert [alarm.details.kind for alarm in site.book.active()] == ["sonar_contact"]


def test_no_alarm_is_told_before_it_was_raised_when_the_sensors_clock_steps_back(site):
    site.play(16, vessel(9))
    site.wait(10)
    site.play(10, vessel(9), start=START - 3600, seed=6)  # noise that repeats is a sound of its own
    site.play(90, start=START - 3590, seed=7)
    assert not site.book.active()
    for event in site.events:
        assert (event.get("last_heard_time") or "") >= (event.get("first_heard_time") or "")
        age = datetime.fromisoformat(event["time"]) - datetime.fromisoformat(event["raised_time"])
        assert age.total_seconds() > 0 if event["event"] == "cleared" else age.total_seconds() >= 0
