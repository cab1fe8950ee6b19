"""Who is blamed, and how soon, on a clock that the test turns."""

from types import SimpleNamespace

import pytest

from halocline.wire.status import ServiceStatus
from halocline_services.alarms import service_faults
from halocline_services.alarms.book import AlarmBook
from halocline_services.alarms.history import History
from halocline_services.pipeline.registry import services
from halocline_services.settings import Settings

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
