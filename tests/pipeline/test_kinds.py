"""Kinds of alarm as plug-ins declare them, on their way into the history."""

import asyncio
from typing import Literal

import numpy as np
import pytest

from halocline.stages import Beams, Context, Declaration, Details, Report
from halocline.wire.details import OtherDetails
from halocline.wire.findings import Finding, Findings
from halocline.wire.message import Array
from halocline.wire.status import Condition
from halocline_services.alarms import service
from halocline_services.alarms.book import AlarmBook
from halocline_services.alarms.history import History
from halocline_services.host.troubles import Troubles
from halocline_services.pipeline import registry
from halocline_services.pipeline.ledger import Ledger
from halocline_services.settings import Settings
from tests.rig import free_port


class Whistle(Details):
    kind: Literal["whistle"] = "whistle"
    peak_hz: float
    contour: Array | None = None

    def what(self):
        return f"{round(self.peak_hz)} Hz"


def found(details, time=1.0, sensor="bow"):
    findings = [Finding(key=sensor, since=1.0, details=details)]
    return Findings(sensor=sensor, service="whistles", time=time, source="live", findings=findings)


def test_an_alarm_with_a_value_that_is_no_number_and_no_description_is_stored_whole(tmp_path):
    book = AlarmBook(History(tmp_path / "alarms.sqlite"))
    book.take(found(Whistle(peak_hz=np.nan)), 1.0)
    (raised,) = book.commit()
    history = History(tmp_path / "alarms.sqlite")
    assert [alarm.id for alarm in history.active_alarms()] == [raised["id"]]
    assert [event["peak_hz"] for event in history.events(0, 9)] == [None]
    assert not history.damaged


def test_an_alarm_keeps_its_id_when_its_plug_in_gets_other_keys():
    book = AlarmBook(history := History(":memory:"))
    book.take(found(OtherDetails(kind="whistle", khz=9)), 1.0)
    (raised,) = book.commit()
    book.reload()
    book.take(found(Whistle(peak_hz=9000), time=9.0), 9.0)
    assert [(event["id"], event["peak_hz"]) for event in book.commit()] == [(raised["id"], 9000)]
    assert not history.damaged


def test_a_value_that_no_event_can_carry_fails_in_the_stage_that_found_it():
    ledger = Ledger(Context("bow", None, "run"), "whistles", None)
    with pytest.raises(Exception, match="ndarray"):
        ledger.report(Report(1.0, "live", {"one": Whistle(peak_hz=1, contour=np.zeros(2))}))


@pytest.mark.filterwarnings("ignore:Field name")
def test_a_field_cannot_hide_a_method():
    with pytest.raises(TypeError, match="'where', which is a method"):

        class Bump(Details):
            kind: Literal["bump"] = "bump"
            where: str


async def test_a_stage_that_is_off_for_a_sensor_clears_its_alarms_and_a_failing_link_stops_none(
    tmp_path, monkeypatch
):
    class FailingLink:
        condition, tries, tried_again = Condition(), 0, asyncio.Event()

        async def run(self):
            self.tries += 1
            if self.tries > 1:
                self.tried_again.set()
            raise AssertionError

    calibrated = Declaration(
        name="whistles", stage="", starts_on=(Beams,), enabled=lambda own: own.full_scale_db is not None
    )
    monkeypatch.setitem(registry.STAGES, "whistles", calibrated)
    monkeypatch.setattr(service, "open_links", lambda *given: {"nmea": FailingLink()})
    book = AlarmBook(history := History(tmp_path / "alarms.sqlite"))
    for sensor in "bow", "stern":
        book.take(found(Whistle(peak_hz=9000), sensor=sensor), 1.0)
    book.commit()
    settings = Settings(
        data_dir=tmp_path, broker=f"mqtt://127.0.0.1:{free_port()}", sensors={"bow": {"full_scale_db": 170}}
    )
    alarms = service.AlarmService(settings, history, tmp_path / "alive", Troubles(keep_s=1))
    await alarms.serve(FailingLink.tried_again)
    assert [alarm.sensor for alarm in history.active_alarms()] == ["bow"]
