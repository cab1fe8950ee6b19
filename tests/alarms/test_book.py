import sqlite3
from datetime import datetime
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from halocline.errors import InputError
from halocline.wire.findings import Finding
from halocline.wire.queries import Query
from halocline_services.alarms.book import MAX_NOTES, AlarmBook, NotAllowedError
from halocline_services.alarms.desk import Desk
from halocline_services.alarms.evidence import EvidenceStore
from halocline_services.alarms.history import History
from halocline_services.gateway.event_schema import AlarmEvent
from tests.alarms.findings import contact, report


@pytest.fixture
def history():
    return History(":memory:")


@pytest.fixture
def book(history):
    return AlarmBook(history)


def names(book):
    return [event["event"] for event in book.commit()]


def seconds(event, key="time"):
    return datetime.fromisoformat(event[key]).timestamp()


def test_one_finding_is_one_alarm_that_speaks_every_one_to_ten_seconds(book):
    for second in range(100, 160):
        book.take(report(second, {"a": 7.0}), second)
        book.tick(second)
    events = book.commit()
    assert [event["event"] for event in events[:2]] == ["raised", "updated"]
    assert len({event["id"] for event in events}) == 1
    assert all(1 <= seconds(later) - seconds(earlier) <= 10 for earlier, later in pairwise(events))
    assert seconds(events[-1]) >= 150
    TypeAdapter(AlarmEvent).validate_python(events[0])


def test_a_live_feed_that_comes_in_bursts_goes_stale_only_when_they_stop(book):
    for now in range(60):
        for second in range(now, now + 10) if now % 10 == 0 and now < 40 else ():
            book.take(report(second, {"a": 7.0}), now)
        book.tick(now)
    assert [seconds(event, "logged_time") for event in book.commit() if event["stale"]] == [46]


def test_a_contact_that_crosses_the_join_of_a_ring_during_a_restart_keeps_its_id(book):
    for second, (key, beam) in enumerate([("before", 63.8), ("after", 0.2)]):
        details = contact(beam).model_copy(update={"bearing_deg": beam * 360 / 64})
        findings = [Finding(key=key, since=second, details=details)]
        book.take(report(second).model_copy(update={"findings": findings}), second)
    assert [alarm.key for alarm in book.active()] == ["after"]


@pytest.mark.parametrize(("tonals_hz", "is_new"), [([302.0, 517.0], False), ([517.0], True), ([], True)])
def test_after_a_restart_another_boat_does_not_inherit_a_shelved_alarm(book, tonals_hz, is_new):
    book.take(report(0, {"pump": 0.0}), 0)
    book.shelve(book.active()[0], 600, 0)
    book.commit()
    found = Finding(key="next", since=9, details=contact(0.0).model_copy(update={"tonals_hz": tonals_hz}))
    book.take(report(9).model_copy(update={"findings": [found]}), 9)
    assert ("raised" in names(book)) == is_new


def test_a_contact_that_came_and_went_unheard_is_raised_and_cleared_once(book):
    for _ in range(3):
        assert book.take(report(100, ended={"a": 7.0}), 100) == ["a"]
    assert [(event["event"], seconds(event)) for event in book.commit()] == [("raised", 80), ("cleared", 95)]


def test_silence_makes_an_alarm_stale_and_only_data_revives_it(book):
    book.take(report(0, {"a": 7.0}), 0)
    for second in range(1, 600):
        book.take(report(0, {"a": 7.0}, repeat=True), second)
        book.tick(second)
    assert names(book) == ["raised", "updated", "stale"]
    book.take(report(600, {"a": 7.0}), 600)
    assert [(event["event"], event["stale"]) for event in book.commit()] == [("updated", False)]


def test_a_slow_feed_is_not_stale_between_its_snapshots(book):
    for second in range(300):
        if second % 60 == 0:
            book.take(report(second, {"a": 7.0}), second)
        book.tick(second)
        if second == 61:
            book.commit()
    assert set(names(book)) == {"updated"}


def test_a_detector_that_lost_its_state_continues_near_alarms_and_clears_the_rest(book):
    book.take(report(0, {"old-1": 7.0, "old-2": 40.0}), 0)
    near, far = (event["id"] for event in book.commit())
    book.take(report(5, warming_up="just started"), 5)
    for second in range(10, 70):
        book.take(report(second, {"new-1": 7.8, "new-2": 20.0}), second)
    events = book.commit()
    assert [event["beam"] for event in events if event["event"] == "raised"] == [20.0]
    assert [event["id"] for event in events if event["event"] == "cleared"] == [far]
    assert {event["id"] for event in events if event["beam"] == 7.8} == {near}


def test_a_target_found_long_after_where_an_old_one_was_is_raised_as_new(book):
    book.take(report(0, {"old": 7.0}), 0)
    book.take(report(86400, {"new": 7.5}), 86400)
    assert names(book) == ["raised", "raised"]


@pytest.mark.parametrize("speed", [1, 4, 8])
def test_two_workers_on_a_fast_feed_update_at_most_once_a_second_by_either_clock(book, speed):
    for second in range(100):
        for worker in ("old", "new"):
            book.take(report(second, {worker: 7.0}), second / speed)
    events = book.commit()
    assert len({event["id"] for event in events}) == 1
    for earlier, later in pairwise(events):
        assert 1 <= seconds(later) - seconds(earlier) <= 10
        assert seconds(later, "logged_time") - seconds(earlier, "logged_time") >= 1


def test_setting_the_clock_makes_nothing_stale(book):
    book.take(report(0, {"a": 7.0}), 0)
    book.step_clock(3600)
    book.tick(3601)
    assert names(book) == ["raised"]


def test_findings_that_outlive_a_retirement_are_recognised(book):
    book.take(report(0, {"a": 7.0}), 0)
    assert not book.is_retired(report(1, {"a": 7.0}))
    book.retire("bow", 1)
    assert book.is_retired(report(2, {"a": 7.0}))
    assert not book.is_retired(report(2, {"b": 7.0}))


def test_pages_of_large_events_end_early_and_the_quota_spares_the_alarms(book, history):
    book.take(report(100, ended={"a": 7.0}), 100)
    book.take(report(100, {"b": 30.0}), 100)
    for _ in range(MAX_NOTES):
        book.note(book.active()[0], "x" * 2000, 100)
    for second in range(104, 1000, 4):
        book.take(report(second, {"b": 30.0}), second)
    stored = len(book.commit())
    assert 0 < len(history.events(0, 1000)) < stored
    history.prune(expired=0, up_to_sequence=stored - 1, quota_bytes=1e6)
    assert (len(history.events(0, 1000)), len(history.alarms(10))) == (1, 2)


def test_a_shelving_runs_out_and_hides_no_event(book):
    book.take(report(0, {"a": 7.0}), 0)
    book.shelve(book.active()[0], 10, 0)
    for second in range(1, 12):
        book.take(report(second, {"a": 7.0}), second)
        book.tick(second)
    assert [(event["event"], event["state"]) for event in book.commit()][1:] == [
        ("shelved", "shelved"),
        ("updated", "shelved"),
        ("updated", "shelved"),
        ("unshelved", "unacknowledged"),
    ]


def test_an_alarm_that_cleared_unseen_waits_for_its_acknowledgement(book):
    book.take(report(100, ended={"a": 7.0}), 100)
    cleared = book.commit()[-1]
    alarm = book.find(cleared["id"])
    with pytest.raises(NotAllowedError, match="cleared"):
        book.shelve(alarm, 10, 101)
    book.acknowledge(alarm, 101)
    assert (cleared["state"], book.commit()[0]["state"]) == ("returned_unacknowledged", "normal")


def test_notes_stay_text_and_are_limited(book, history):
    book.take(report(0, {"a": 7.0}), 0)
    alarm, text = book.active()[0], "'); DROP TABLE events; -- <b>"
    for _ in range(MAX_NOTES):
        book.note(alarm, text, 1)
    with pytest.raises(NotAllowedError, match="at most"):
        book.note(alarm, text, 1)
    assert history.events(0, 100)[-1]["notes"][0]["text"] == text


@given(
    st.lists(st.tuples(st.sampled_from(["bow", "stern"]), st.sampled_from(["come", "go", "crash", "commit"])))
)
def test_crashes_between_commits_leave_one_gapless_life_for_each_finding(steps):
    history = History(":memory:")
    book, current, ended, confirmed, made = AlarmBook(history), {}, {}, [], 0
    for second, (sensor, step) in enumerate([*steps, ("bow", "commit"), ("stern", "commit")], start=100):
        now, gone = current.setdefault(sensor, {}), ended.setdefault(sensor, {})
        if step == "come":
            made += 1
            now[f"key-{made}"] = 10.0 * made
        elif step == "go" and now:
            gone.update([now.popitem()])
        confirmed += book.take(report(second, now, gone, sensor=sensor), second)
        if step == "crash":
            book.reload()
            confirmed = []
        elif step == "commit":
            book.commit()
            ended = {
                name: {k: v for k, v in keys.items() if k not in confirmed} for name, keys in ended.items()
            }
    events = history.events(0, 10_000)
    assert [event["sequence"] for event in events] == list(range(1, len(events) + 1))
    for sensor in current:
        own = [event["sensor_sequence"] for event in events if event["sensor"] == sensor]
        assert own == list(range(1, len(own) + 1))
    assert sum(event["event"] == "raised" for event in events) == made
    assert len(book.active()) == sum(map(len, current.values()))


def test_retention_forgets_old_events_but_no_active_alarm_and_no_unsent_event(book, history, tmp_path):
    book.take(report(100, {"stays": 7.0}, ended={"went": 30.0}), 100)
    book.take(report(200, {"stays": 7.0}), 200)
    stays, went = (event["id"] for event in book.commit() if event["event"] == "raised")
    desk = Desk(book, history, EvidenceStore(tmp_path / "evidence", 1e6))

    def events_after(sequence):
        query = Query(sensor="system", service="alarms", name="events", parameters={"after": sequence})
        return desk.answer(query, 300)

    history.prune(expired=3, up_to_sequence=1, quota_bytes=1e9)
    assert events_after(0).data["events"][0]["sequence"] == 2
    history.prune(expired=3, up_to_sequence=99, quota_bytes=1e9)
    assert events_after(1).status == 410
    assert [event["sequence"] for event in events_after(3).data["events"]] == [4]
    assert (book.find(stays).active, book.find(went)) == (True, None)


def test_a_history_from_a_newer_release_is_refused_untouched(tmp_path):
    History(tmp_path / "alarms.sqlite").close()
    newer = sqlite3.connect(tmp_path / "alarms.sqlite")
    newer.execute("PRAGMA user_version = 99")
    newer.close()
    with pytest.raises(InputError, match="format 99"):
        History(tmp_path / "alarms.sqlite")
