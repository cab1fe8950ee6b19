import sqlite3
from contextlib import closing

import pytest

from halocline.wire.alarm_search import AlarmSearch
from halocline.wire.findings import Fault, Finding, Findings
from halocline.wire.queries import Query
from halocline.wire.site import Track
from halocline_services.alarms.book import AlarmBook
from halocline_services.alarms.desk import Desk
from halocline_services.alarms.evidence import EvidenceStore
from halocline_services.alarms.history import History
from tests.alarms.findings import contact

NOON = 1_800_014_400.0  # 2027-01-15 12:00 UTC


class Office:
    def __init__(self, folder):
        self.history = History(folder / "alarms.sqlite")
        self.book = AlarmBook(self.history)
        self.desk = Desk(self.book, self.history, EvidenceStore(folder / "evidence", 1e6))

    def hear(self, sensor, details, since, ended=None):
        finding = Finding(key=sensor, since=since, ended=ended, details=details)
        report = Findings(sensor=sensor, service="detect", time=since, source="live", findings=[finding])
        self.book.take(report, NOON)
        return self.book.commit()[0]["id"]

    def ask(self, question, **parameters):
        query = Query(sensor="system", service="alarms", name=question, parameters=parameters)
        answer = self.desk.answer(query, NOON)
        self.book.commit()
        return answer

    def found(self, **search):
        return [alarm["sensor"] for alarm in self.history.alarms(10, AlarmSearch(**search))]


def sound(**fields):
    return contact(7.0).model_copy(update=fields)


@pytest.fixture
def office(tmp_path):
    office = Office(tmp_path)
    ferry = sound(tonals_hz=[50.0, 100.0, 150.0, 516.6], sound_class="vessel", name="Fähre Öland")
    office.ferry = office.hear("pier", ferry, NOON - 3600, NOON - 3000)
    office.pump = office.hear("quay", sound(tonals_hz=[1517.0, 517.6]), NOON - 7200)
    office.hear("mole", Fault(kind="sensor_fault", fault="silent_feed", cause="no frame"), NOON, NOON + 5)
    office.ask("note", id=office.pump, text="100% the DREDGER's pump")
    with closing(office.history):
        yield office


@pytest.mark.parametrize(
    ("search", "sensors"),
    [
        ({}, ["mole", "quay", "pier"]),
        ({"sensor": "pier"}, ["pier"]),
        ({"kind": "sensor_fault"}, ["mole"]),
        ({"state": "active"}, ["quay"]),
        ({"state": "past"}, ["mole", "pier"]),
        ({"state": "missed"}, ["pier"]),
        ({"since": "2027-01-15T11:05", "until": "2027-01-15T11:06"}, ["quay", "pier"]),
        ({"since": "2027-01-15T12:15+01:00", "until": "2027-01-15T11:30Z"}, ["quay"]),
        ({"sound_class": "Vessel"}, ["pier"]),
        ({"name": "öland"}, ["pier"]),
        ({"frequency_hz": 517}, ["pier"]),
        ({"frequency_hz": 518}, ["quay"]),
        ({"frequency_hz": 17}, []),
        ({"note": "dredger's"}, ["quay"]),
        ({"note": "1_0"}, []),
        ({"find": "517 Hz"}, ["pier"]),
        ({"find": "516,6 hz"}, ["pier"]),
        ({"find": "%"}, ["quay"]),
        ({"find": " Silent  feed"}, ["mole"]),
        ({"find": "FÄHRE"}, ["pier"]),
        ({"find": "2027-01-15 10:00"}, ["quay"]),
        ({"find": "contact 1", "state": "active"}, ["quay"]),
    ],
)
def test_the_history_is_searched_by_what_an_operator_remembers(office, search, sensors):
    assert office.found(**search) == sensors


def test_a_history_with_no_index_gets_one(office, tmp_path):
    office.history.close()
    with closing(sqlite3.connect(tmp_path / "alarms.sqlite")) as db:
        db.execute("DROP TABLE search")
    reopened = Office(tmp_path)
    assert (reopened.found(note="dredger"), reopened.found(frequency_hz=50)) == (["quay"], ["pier"])
    reopened.history.close()


def test_the_summary_lists_alarms_as_they_cleared_and_counts_the_targets_that_nobody_saw(office):
    office.hear("quay", sound(), NOON - 7200, NOON + 9)
    office.ask("note", id=office.ferry, text="which does not make it the last to clear")
    summary = office.ask("summary").data
    assert [alarm["sensor"] for alarm in summary["last_cleared"]] == ["quay", "mole", "pier"]
    assert (summary["missed"], summary["sensors"]) == (2, ["mole", "pier", "quay"])
    answer = office.ask("acknowledge_many", ids=[office.ferry, office.pump, "gone-1-abcd"])
    assert answer.data == {"acknowledged": [office.ferry, office.pump]}
    assert office.ask("summary").data["missed"] == 0


def test_a_vessel_that_nobody_saw_is_missed_once_however_many_sensors_heard_it(office):
    buoy = office.hear("buoy", sound(), NOON - 60, NOON - 30)
    vessel = Track(track_number=1, contacts=[office.ferry, buoy])
    track = office.hear("system", vessel, NOON - 60, NOON - 20)
    assert (office.ask("summary").data["missed"], office.found(state="missed")) == (1, ["system"])
    office.ask("acknowledge", id=track)
    assert office.ask("summary").data["missed"] == 0


def test_a_repeated_command_is_obeyed_once_even_over_a_restart(office, tmp_path):
    office.ask("shelve", id=office.pump, seconds=600, key="first")
    office.ask("unshelve", id=office.pump, key="second")
    office.ask("note", id=office.pump, text="once", key="third")
    office.history.close()
    restarted = Office(tmp_path)
    restarted.ask("shelve", id=office.pump, seconds=600, key="first")
    alarm = restarted.ask("note", id=office.pump, text="once", key="third").data
    assert (alarm["shelved_until"], [note["text"] for note in alarm["notes"]][1:]) == (None, ["once"])
    restarted.history.close()


def test_a_refused_command_is_refused_again(office):
    assert [office.ask("shelve", id=office.ferry, seconds=9, key="k").status for _ in range(2)] == [409, 409]


@pytest.mark.parametrize("command", ["acknowledge", "acknowledge_many"])
def test_a_late_repeat_does_not_acknowledge_what_has_since_got_worse(office, command):
    given = {"id": office.pump, "ids": [office.pump], "key": "first"}
    office.ask(command, **given)
    pump = office.book.find(office.pump)
    assert pump.acknowledged
    pump.acknowledged = False  # as an escalation leaves it
    office.ask(command, **given)
    assert not pump.acknowledged


def test_a_vessel_that_has_faded_is_found_by_the_tonals_that_it_had_at_its_clearest(office):
    for at, (snr_db, tonals_hz) in enumerate([(5, [88.0]), (30, [88.0, 731.0]), (3, [87.0])]):
        details, ended = sound(snr_db=snr_db, tonals_hz=tonals_hz), NOON + 20 if at == 2 else None
        finding = Finding(key="tug", since=NOON, ended=ended, details=details)
        report = Findings(
            sensor="bar", service="detect", time=NOON + 10 * at, source="live", findings=[finding]
        )
        office.book.take(report, NOON + 10 * at)
    office.ask("note", id=office.book.commit()[0]["id"], text="a later event")
    assert [office.found(frequency_hz=hz) for hz in (731, 87, 600)] == [["bar"], ["bar"], []]
