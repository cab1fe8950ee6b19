import json
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from halocline.errors import InputError
from halocline.wire.site import Track
from halocline.wire.submissions import Submission
from halocline_services.alarms import submissions
from halocline_services.alarms.book import AlarmBook
from halocline_services.alarms.history import History
from halocline_services.alarms.submissions import MAX_EACH_SECOND, MAX_HELD, OverLimitError, Submissions
from tests.rig import wait_until


class SubmissionService:
    """The alarm service's loop, on a clock of its own."""

    def __init__(self, monkeypatch):
        self.now, self.book = 1e9, AlarmBook(History(":memory:"))
        monkeypatch.setattr(submissions, "time", SimpleNamespace(monotonic=lambda: self.now))
        self.restart()

    def restart(self):
        self.held = Submissions(self.book, max_sensors=2)

    def submit(self, sensor="pier", **keys):
        self.held.take(sensor, Submission(**{"kind": "diver"} | keys), self.now)
        return self.commit()

    def wait(self, seconds):
        events = []
        for _ in range(seconds):
            self.now += 1
            self.held.tick(self.now)
            events += self.commit()
        return [event for event in events if event["event"] != "updated"]

    def commit(self):
        events = self.book.commit()
        self.held.stored()
        return events


@pytest.fixture
def service(monkeypatch):
    return SubmissionService(monkeypatch)


def test_an_alarm_lasts_while_it_is_submitted_again_and_then_for_its_hold(service):
    (raised,) = service.submit(hold_s=10, details={"range_m": 40})
    assert service.wait(8) == []
    service.submit(hold_s=10, details={"range_m": 25})
    assert service.wait(9) == []
    (cleared,) = service.wait(1)
    assert (cleared["id"], cleared["event"], cleared["range_m"]) == (raised["id"], "cleared", 25)
    assert service.submit()[0]["id"] != raised["id"]


def test_keys_tell_alarms_apart_and_a_repeated_clearing_raises_nothing(service):
    first, second = service.submit(key="a") + service.submit(key="b")
    assert [(event["id"], event["event"]) for event in service.submit(key="a", hold_s=0)] == [
        (first["id"], "cleared")
    ]
    assert service.submit(key="a", hold_s=0) == []
    assert [alarm.id for alarm in service.book.active()] == [second["id"]]


def test_an_alarm_keeps_its_id_over_a_restart_and_survives_a_failed_write(service):
    service.held.take("pier", Submission(kind="diver"), service.now)
    service.book.reload()
    service.commit()
    (raised,) = service.wait(1)
    service.restart()
    service.submit(hold_s=3)
    assert [(event["id"], event["event"]) for event in service.wait(5)] == [(raised["id"], "cleared")]


def test_a_long_hold_outlasts_a_restart(service):
    service.submit(hold_s=300)
    service.wait(100)
    service.book.reload()
    service.restart()
    assert service.wait(195) == []
    assert [event["event"] for event in service.wait(10)] == ["cleared"]


def test_a_retired_sensors_alarm_does_not_return_even_before_the_commit(service):
    service.submit(hold_s=3600)
    service.book.retire("pier", service.now)
    assert [event["event"] for event in service.wait(3)] == ["cleared"]


def test_a_submission_of_one_of_our_kinds_is_an_alarm_of_that_kind(service):
    service.submit(kind="track", details={"track_number": 1, "latitude_deg": 5, "longitude_deg": -3})
    assert [alarm.details for alarm in service.book.active()] == [
        Track(track_number=1, latitude_deg=5, longitude_deg=-3)
    ]


def test_floods_are_refused_with_the_limit(service):
    for key in range(MAX_HELD):
        service.submit(key=str(key))
    with pytest.raises(OverLimitError, match=f"{MAX_EACH_SECOND} detections a second"):
        service.submit(key="0")
    service.wait(1)
    with pytest.raises(OverLimitError, match="at once"):
        service.submit(key="one more")
    service.submit("second")
    with pytest.raises(OverLimitError, match="max_sensors"):
        service.submit("third")


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"kind": "Diver!"}, "kind"),
        ({"kind": "service_fault"}, "only Halocline"),
        ({"kind": "sensor_fault"}, "details of a sensor_fault"),
        ({"kind": "track", "details": {"track_number": 1, "latitude_deg": 5}}, "both latitude_deg and"),
        ({"kind": "track", "details": {"track_number": 1, "latitude_deg": 1e308, "longitude_deg": 0}}, "90"),
        ({"kind": "track", "details": {"track_number": 1, "contacts": ["bow-1-ab12"]}}, "other alarms"),
        ({"details": {"acknowledged": True}}, "every event has the key"),
        ({"details": {"text": "x" * 17_000}}, "over the limit"),
        ({"details": {"nested": [[1]]}}, "details"),
        ({"time": 1.8e12}, "time"),
        ({"holds": 5}, "holds"),
    ],
)
def test_a_bad_submission_is_refused_with_its_cause(keys, cause):
    with pytest.raises(InputError, match=cause):
        Submission.decode(json.dumps({"kind": "diver"} | keys).encode())


@given(
    st.binary(max_size=40) | st.text(max_size=40).map(lambda text: json.dumps({"kind": "!" + text}).encode())
)
def test_over_mqtt_a_refusal_is_a_fault(payload):
    book = AlarmBook(History(":memory:"))
    Submissions(book, 1).take_packet("pier", payload, 1e9)
    assert [event["fault"] for event in book.commit()] == ["rejected_detections"]


def test_detections_come_over_mqtt_and_rest_under_the_logins(embedded_rig):
    rig, tokens = (
        embedded_rig,
        {"viewer": "a-viewer-token-for-tests", "operator": "an-operator-token-for-tests"},
    )
    rig.start_broker()
    rig.run(
        "alarms", "gateway", env={f"HALOCLINE_{role.upper()}_TOKEN": token for role, token in tokens.items()}
    )
    alarms, diver = rig.subscribe(), {"kind": "diver", "time": 1.7e9, "details": {"summary": "two divers"}}

    def post(role):
        headers = {"Authorization": f"Bearer {tokens.get(role)}"}
        return rig.http.post("/api/sensors/pier/detections", json=diver, headers=headers)

    wait_until(lambda: post("operator").status_code == 200)
    assert [post(role).status_code for role in ("stranger", "viewer")] == [401, 403]
    stored = post("operator").json()
    assert (stored["summary"], stored["raised_time"]) == ("two divers", "2023-11-14T22:13:20.000000Z")
    alarms.client.publish("halocline/detections/pier", json.dumps(diver | {"hold_s": 0}), qos=1)
    assert alarms.wait_for(kind="diver", event="cleared")["id"] == stored["id"]
    rig.http.headers["Authorization"] = f"Bearer {tokens['viewer']}"
    assert [alarm["id"] for alarm in rig.get("/api/alarms/history?kind=diver")] == [stored["id"]]
