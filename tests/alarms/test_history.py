"""Retention under wrong clocks, damaged files, and backups."""

import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

import orjson
import pytest

from halocline.errors import InputError
from halocline.wire.alarm_client import AlarmClient
from halocline.wire.findings import Evidence
from halocline_services.alarms.backup import back_up
from halocline_services.alarms.book import AlarmBook
from halocline_services.alarms.evidence import EvidenceStore
from halocline_services.alarms.history import History
from halocline_services.alarms.history_file import Seal, open_history
from halocline_services.alarms.outbox import WebhookOutbox
from halocline_services.alarms.retention import Retention
from halocline_services.host.troubles import Troubles
from tests.alarms.findings import report
from tests.gateway.site import Site
from tests.rig import HALOCLINE, wait_until

DAY_S, NOW = 86400, 1.8e9
RELEASED = Path(__file__).with_name("history-0.1.0.sql")
WITH_A_SET_CLOCK = """
import os, runpy, time
true_time = time.time
time.time = lambda: true_time() + float(os.readlink(%r))
runpy.run_module("halocline_services", run_name="__main__")
"""


def pass_by(history, key, now=NOW):
    book = AlarmBook(history)
    book.take(report(NOW, ended={key: 7.0}), now)
    return book.commit()


def sequences(history):
    return [event["sequence"] for event in history.events(0, 1000)]


def run_for(history, seconds, keep_s=3600):
    retention = Retention(history, keep_s, now=0)
    for now in range(0, seconds + 1, 12):
        history.prune(retention.expired(now), 10**9, 1e9)
    history.commit()


@contextmanager
def running(folder, notices=None):
    """As the service opens and closes it."""
    folder.mkdir(exist_ok=True)
    with closing(open_history(folder, notices)) as history:
        yield history
        Seal(folder, history).renew()


def change(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)


@pytest.mark.parametrize("clock", [NOW, 60.0, NOW + 40 * DAY_S])
def test_events_last_for_the_retention_period_whatever_the_clock_said(clock):
    history = History(":memory:")
    pass_by(history, "a", now=clock)
    run_for(history, 1800)
    pass_by(history, "b")
    run_for(history, 1790)  # after a restart
    assert sequences(history) == [1, 2, 3, 4]
    run_for(history, 120)
    assert (sequences(history), len(history.alarms(10))) == ([3, 4], 1)


def test_the_service_keeps_its_history_through_a_boot_in_1970_and_a_clock_40_days_ahead(embedded_rig):
    rig, offset = embedded_rig, embedded_rig.folder / "offset"
    offset.symlink_to(str(-time.time()))
    rig.start_broker()
    heard, beats = rig.subscribe(), rig.subscribe("halocline/state/system/services/alarms/0")
    arguments = ["run", "alarms", "--broker", rig.broker_url, "--data-dir", rig.data_dir]
    service = rig.start("alarms", [sys.executable, "-c", WITH_A_SET_CLOCK % str(offset), *arguments])
    passage = report(NOW, ended={"a": 7.0})
    wait_until(
        lambda: heard.client.publish(passage.topic, passage.encode()) and heard.events(event="cleared")
    )
    assert heard.events()[0]["logged_time"].startswith("1970")
    (ahead := rig.folder / "ahead").symlink_to(str(40 * DAY_S))
    ahead.replace(offset)
    beats.messages.clear()
    wait_until(lambda: len(beats.messages) >= 3)
    service.stop()
    with running(rig.data_dir) as history:
        assert history.events(0, 2) == heard.events()[:2]


def test_a_leap_of_the_monotonic_clock_ages_nothing():
    history = History(":memory:")
    pass_by(history, "a")
    retention = Retention(history, 30 * DAY_S, now=0)
    assert [retention.expired(now) for now in (60, 40 * DAY_S, 40 * DAY_S + 60)] == [0, 0, 0]


def test_evidence_gives_way_in_the_order_stored_after_the_clock_went_back(tmp_path):
    store = EvidenceStore(tmp_path, quota_bytes=2500)
    for number in range(3):
        store.store(f"bow-{number}", Evidence(sensor="bow", key="k", beam=number, time=0, wav=bytes(1000)))
        if number == 0:
            os.utime(tmp_path / "bow-0.msgpack", (4e9, 4e9))
    assert [store.holds(f"bow-{number}") for number in range(3)] == [False, True, True]


def test_what_the_webhook_is_owed_outlives_restarts_and_holds_up_no_pruning():
    history = History(":memory:")
    pass_by(history, "before the webhook")
    outbox = WebhookOutbox(history, in_use=True)
    owed = pass_by(history, "a")
    outbox.collect()
    history.prune(0, outbox.collected, quota_bytes=0)
    assert sequences(history) == []
    WebhookOutbox(history, in_use=False).collect()
    assert WebhookOutbox(history, in_use=True).owed(10) == owed


def two_sensors_for(history, seconds):
    book, events = AlarmBook(history), []
    for second in range(0, seconds, 4):
        for sensor in "bow", "stern":
            visit = {f"{sensor} {second // 100}": 20 + second / 1000}
            book.take(report(NOW + second, {sensor: 7 + second / 999} | visit, sensor=sensor), NOW + second)
        events += book.commit()
    return events


def pack_all(history):
    for _ in range(3):
        history.pack(history.mark("sequence"))
    history.commit()


def test_packed_updates_read_back_unchanged_from_any_place_and_prune_without_a_hole():
    history = History(":memory:")
    events = two_sensors_for(history, 400)
    pack_all(history)
    events += two_sensors_for(history, 100)
    assert history.mark("packed") > 256
    assert orjson.dumps(history.events(0, 10_000)) == orjson.dumps(events)
    for after in (1, 255, history.mark("packed") - 3, len(events) - 5):
        assert history.events(after, 50) == events[after : after + 50]
        assert history.events(after, 50, "bow") == [e for e in events[after:] if e["sensor"] == "bow"][:50]
    history.prune(100, 10**9, 1e9)
    assert history.events(0, 10_000) == events[100:]


def test_a_damaged_pack_costs_only_some_updates_of_one_sensor(tmp_path):
    with closing(History(path := tmp_path / "alarms.sqlite")) as history:
        events = two_sensors_for(history, 400)
        pack_all(history)
    change(path, "UPDATE packed_updates SET updates = substr(updates, 1, 99) WHERE sensor = 'bow'")
    with closing(History(path)) as history:
        assert history.events(0, 1000) == [
            e for e in events if (e["sensor"], e["event"]) != ("bow", "updated")
        ]
        assert history.damaged


def test_a_history_of_format_1_is_packed_in_place_into_a_fraction_of_its_room(tmp_path):
    change(path := tmp_path / "alarms.sqlite", RELEASED.read_text())
    with closing(sqlite3.connect(path)) as released, released:
        first = orjson.loads(released.execute("SELECT event FROM events").fetchone()[0])
        updates = [first | {"sequence": at, "event": "updated", "beam": at / 100} for at in range(5, 5000)]
        rows = [(event["sequence"], "bow", NOW, orjson.dumps(event)) for event in updates]
        released.executemany("INSERT INTO events VALUES (?, ?, ?, ?)", rows)
        released.execute("UPDATE marks SET value = 4999 WHERE name = 'sequence'")
        assert released.execute("PRAGMA user_version").fetchone() == (1,)
    size = path.stat().st_size
    with running(tmp_path) as history:
        pack_all(history)
        assert history.events(4, 2500) + history.events(2504, 2500) == updates
    change(path, "VACUUM")
    assert path.stat().st_size < size / 15


def test_a_history_of_the_first_release_opens_whole_and_its_webhook_is_still_owed(tmp_path):
    change(tmp_path / "alarms.sqlite", RELEASED.read_text())
    with running(tmp_path) as history:
        run_for(history, 600, keep_s=30 * DAY_S)
        events = history.events(0, 100)
        assert [event["event"] for event in events] == ["raised", "raised", "cleared", "noted"]
        assert {event["log_id"] for event in events} == {history.log_id}
        assert [(alarm.id, alarm.notes[0].text) for alarm in history.active_alarms()] == [
            ("bow-1-0a1b", "tug")
        ]
        assert (len(history.alarms(10)), history.damaged) == (2, {})
        outbox = WebhookOutbox(history, in_use=True)
        outbox.collect()
        assert outbox.owed(10) == events


@pytest.mark.parametrize("way", ["command", "folder", "folder in place", "file"])
def test_a_restored_history_reuses_no_id_and_no_sequence_of_its_log(tmp_path, way):
    data, copy = tmp_path / "data", tmp_path / "copy"
    with running(data) as history:
        kept = pass_by(history, "a")
    back_up(data, copy) if way == "command" else shutil.copytree(data, copy)
    with running(data) as history:
        lost = pass_by(history, "b")
    assert lost[0]["log_id"] == kept[0]["log_id"]
    if way == "file":
        shutil.copy2(copy / "alarms.sqlite", data)
    else:
        if way != "folder in place":
            shutil.rmtree(data)
        shutil.copytree(copy, data, dirs_exist_ok=True)

    with running(data, notices := Troubles(60)) as history:
        new = pass_by(history, "c")
        assert history.events(0, 10) == kept + new
        assert history.log().resume(lost[-1]["log_id"], lost[-1]["sequence"])[0] == 2
    assert new[0]["log_id"] != lost[0]["log_id"]
    assert new[0]["id"] != lost[0]["id"]
    assert "restored" in notices.recent()[0]
    with running(data.rename(tmp_path / "moved")) as history:
        assert history.log_id == new[0]["log_id"]


def test_an_empty_history_is_refused_and_a_missing_one_is_announced(tmp_path):
    with running(tmp_path) as history:
        pass_by(history, "a")
    (tmp_path / "alarms.sqlite").write_bytes(b"")
    with pytest.raises(InputError, match="is empty"):
        open_history(tmp_path)
    (tmp_path / "alarms.sqlite").unlink()
    with running(tmp_path, notices := Troubles(60)) as history:
        assert (sequences(history), history.log().earlier_logs) == ([], {})
    assert "new alarm history" in notices.recent()[0]


@pytest.mark.parametrize("junk", ["'{\"id'", "NULL", "'[1]'", "'{}'", "CAST(x'ff00' AS TEXT)", "7"])
def test_a_damaged_row_costs_only_itself(tmp_path, junk):
    path = tmp_path / "alarms.sqlite"
    with closing(History(path)) as history:
        book = AlarmBook(history)
        book.take(report(NOW, {"a": 7.0, "b": 20.0, "c": 40.0}), NOW)
        _, b, c = book.commit()
    change(
        path,
        f"UPDATE events SET event = {junk} WHERE sequence = 1;"
        f"UPDATE alarms SET alarm = {junk} WHERE raised_sequence = 1;"
        f"UPDATE alarms SET event = {junk} WHERE raised_sequence = 2;",
    )
    with closing(History(path)) as history:
        assert history.events(0, limit=1) == [b]
        assert [history.newest_event(alarm)["id"] for alarm in history.active_alarms()] == [b["id"], c["id"]]
        assert [alarm["id"] for alarm in history.alarms(10)] == [c["id"]]
        assert "event 1" in history.damaged
        book = AlarmBook(history)
        book.take(report(NOW, {"a": 7.0, "b": 20.0, "c": 40.0}), NOW)
        assert [(event["event"], event["beam"]) for event in book.commit()] == [("raised", 7.0)]
        history.prune(99, 99, 1e9)


def test_a_backup_replaces_nothing_and_leaves_nothing_if_it_fails(tmp_path):
    data = tmp_path / "data"
    with running(data) as history:
        pass_by(history, "a")
    for target, cause in ((tmp_path, "exists already"), (data / "copy", "inside")):
        with pytest.raises(InputError, match=cause):
            back_up(data, target)
    (data / "alarms.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(InputError, match="not a database"):
        back_up(data, tmp_path / "copy")
    assert list(tmp_path.iterdir()) == [data]


def test_a_follower_reads_on_across_a_backup_taken_live_and_past_a_damaged_row(embedded_rig, caplog):
    rig, copy = embedded_rig, embedded_rig.folder / "copy"
    site = Site(rig)
    site.pass_by("kept", 2)
    subprocess.run([*HALOCLINE, "backup", copy, "--data-dir", rig.data_dir], check=True)
    site.pass_by("lost", 2)
    with AlarmClient(rig.url) as client:
        last = list(client.events())[-1]
        site.alarms.kill()
        shutil.rmtree(rig.data_dir)
        copy.rename(rig.data_dir)
        change(rig.data_dir / "alarms.sqlite", "UPDATE events SET event = '{' WHERE sequence = 2")
        site.alarms.start()
        site.pass_by("new", 3)
        resumed = [event["sensor"] for event in client.events(last["sequence"], last["log_id"])]
        assert [sensor for sensor in resumed if sensor != "system"] == ["new"] * 6
        assert "restored from a backup" in caplog.text
        assert [event["sensor"] for event in client.events()].count("kept") == 3
    wait_until(lambda: "event 2" in rig.http.get("/healthz").text)
