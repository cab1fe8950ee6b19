"""Who is blamed, and how soon, on a clock that the test turns."""

from types import SimpleNamespace

import pytest

from halocline.wire.status import ServiceStatus
from halocline_services.alarms import service_faults
from halocline_services.alarms.book import AlarmBook
from halocline_services.alarms.history import History
from halocline_services.pipeline.registry import services
from halocline_services.settings import Settings
from tests.alarms.findings import report

SERVICES = services(Settings())

TROUBLE_FROM_S = 20


def blamed(monkeypatch, *, silent=(), problems=None, trouble_s=15):
    """By name, the seconds from the start of the trouble to its alarm."""
    clock = SimpleNamespace(monotonic=lambda: second, time=lambda: second)
    monkeypatch.setattr(service_faults, "time", clock)
    second, book, raised = 0, AlarmBook(History(":memory:")), {}
    watch = service_faults.ServiceWatch(book, SERVICES, None)
    for second in range(60):
        troubled = 0 < second - TROUBLE_FROM_S <= trouble_s
        for service in set(SERVICES) - set(silent if troubled else ()):
            problem = (problems or {}).get(service) if troubled else None
            watch.hear(ServiceStatus(service=service, time=second, problem=problem), retained=False)
        book.take(watch.check(None), second)
        raised |= {one["fault"]: second - TROUBLE_FROM_S for one in book.commit() if one["event"] == "raised"}
    assert book.active() == []
    return raised


@pytest.mark.parametrize(
    ("trouble", "expected"),
    [
        ({"silent": ["som", "gateway"]}, {"som": 7, "gateway": 7}),
        ({"silent": ["som"], "trouble_s": 5}, {}),
        ({"silent": SERVICES}, {"broker": 7}),
        ({"problems": {"detect": "no room"}}, {"detect": 3}),
        ({"problems": {"detect": "reconnecting"}, "trouble_s": 2}, {}),
    ],
)
def test_only_what_stays_out_of_order_is_blamed_and_within_ten_seconds(monkeypatch, trouble, expected):
    assert blamed(monkeypatch, **trouble) == expected


@pytest.mark.parametrize(
    ("heard", "left"),
    [
        (SERVICES, ["detect"]),
        ([*SERVICES, "clicks"], ["clicks", "detect"]),
        (set(SERVICES) - {"ingest"}, ["clicks", "detect"]),
    ],
)
def test_the_alarm_of_a_removed_plug_in_clears_once_no_host_can_have_it(monkeypatch, heard, left):
    monkeypatch.setattr(
        service_faults, "time", SimpleNamespace(monotonic=lambda: second, time=lambda: second)
    )
    second, book = 0, AlarmBook(History(":memory:"))
    for service in "clicks", "detect":
        book.take(report(0, {service: 7.0}).model_copy(update={"service": service}), 0)
    watch = service_faults.ServiceWatch(book, SERVICES, None)
    for second in range(70):
        for service in heard:
            watch.hear(ServiceStatus(service=service, time=second), retained=False)
        watch.check(None)
        watch.clear_orphans(second)
        book.tick(second, listening=watch.listening)
    assert [alarm.service for alarm in book.active()] == left
