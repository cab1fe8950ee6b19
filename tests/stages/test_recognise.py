"""Recognition between the real detector and the real alarm rules, on a lone hydrophone."""

import io
from functools import cache

import numpy as np
import pytest
import soundfile
from pydantic import ValidationError

from halocline.packing import pack, unpack
from halocline.sonar.signatures import listener
from halocline.wire.feeds import SonarFrame
from halocline.wire.sonar_contact import ContactsMap
from halocline.wire.sounds import Names, SoundMapPicture
from halocline.wire.times import iso
from halocline_services.analysis.offline import Offline
from halocline_services.settings import Settings
from tests.sonar.signatures.sounds import FERRY, RATE_HZ, TUG, sea, ship, tones

DAY_S = 86_400
HUM_HZ = (60.0, 180.0, 300.0)


class Pier:
    def __init__(self, saved=None, **settings):
        self.offline = Offline("pier", Settings(**settings), ("ingest", "detect", "sound_map"))
        self.contacts, self.points, self.faults = [], [], []
        if saved:
            self.offline.restore(unpack(saved))

    def hear(self, day, sound, quiet_s=20):
        """The alarms that a recording raises. `contacts` and `points` are then as they were at its end."""
        samples = 0.01 * (sea(quiet_s + len(sound) // RATE_HZ, day) + np.pad(sound, (quiet_s * RATE_HZ, 0)))
        seconds, raised = samples.reshape(-1, RATE_HZ, 1), []
        for seq, second in enumerate(seconds):
            place = {"seq": seq, "time": 1e9 + day * DAY_S + seq, "end": seq == len(seconds) - 1}
            frame = SonarFrame.from_samples(second, sample_rate_hz=RATE_HZ, stream_id=f"{day}", **place)
            events, messages = self.offline.feed(frame)
            raised += [one for one in events if (one["kind"], one["event"]) == ("sonar_contact", "raised")]
            self.faults += [one["fault"] for one in events if "fault" in one]
            self._note(messages)
        self._note(self.offline.finish().messages)
        return raised

    def name(self, contact, **naming):
        return self.offline.ask("detect", "name", contact=contact, **naming)

    def _note(self, messages):
        for said in messages:
            if isinstance(said, ContactsMap):
                self.contacts = said.contacts
            elif isinstance(said, SoundMapPicture):
                self.points = [point for point in said.points if not point.background]


@cache
def after_the_ferry():
    pier = Pier()
    (alarm,) = pier.hear(0, ship(FERRY, 30))
    return pack(pier.offline.state()), alarm


def knowing_the_ferry(**naming):
    saved, alarm = after_the_ferry()
    pier = Pier(saved)
    assert pier.name(alarm["contact_id"], name="morning ferry", **naming).status == 200
    return Pier(pack(pier.offline.state()))


def test_a_named_ship_is_named_on_its_next_pass_after_a_restart_and_a_stranger_is_not():
    pier = knowing_the_ferry()
    assert [alarm["name"] for alarm in pier.hear(1, ship(TUG, 30))] == [None]
    pier.hear(2, ship(FERRY, 30, seed=2, speed=1.004))
    (ferry,) = pier.contacts
    assert (ferry.name, ferry.name_match, ferry.sound_class) == ("morning ferry", "sure", "vessel")
    assert (ferry.similar[0].id, ferry.similar[0].match) == (after_the_ferry()[1]["id"], "sure")
    assert ferry.similar[0].similarity > 0.9 > ferry.similar[1].similarity
    assert [point.name for point in pier.points] == ["morning ferry", None, "morning ferry"]


def test_a_silenced_name_holds_back_only_a_sure_match_with_nothing_else_in_it():
    pier = knowing_the_ferry(alarm=False)
    pier.hear(1, ship(FERRY, 30, seed=1))
    assert [contact.held_back for contact in pier.contacts] == [True]
    for day, sound in enumerate(
        [ship(FERRY, 30, speed=1.1), ship(TUG, 30), ship(FERRY, 30) + tones([555.5], 30, 22)], 2
    ):
        assert pier.hear(day, sound)
        assert not all(contact.held_back for contact in pier.contacts)


def test_a_silenced_contact_alarms_when_a_louder_sound_drowns_it():
    pier = knowing_the_ferry(alarm=False)
    pier.hear(1, np.concatenate([ship(FERRY, 24, seed=1), 30 * sea(24, 7)]))
    assert not all(contact.held_back for contact in pier.contacts)


def test_a_boat_with_no_lines_cannot_hide_in_a_silenced_contact():
    pier = knowing_the_ferry(alarm=False)
    pier.hear(1, ship(FERRY, 30, seed=1) + 8 * sea(30, 7), quiet_s=24)
    assert [(one.name_match, one.held_back) for one in pier.contacts] == [("sure", False)]
    pier.hear(2, 4 * ship(FERRY, 30, seed=2))
    assert [one.held_back for one in pier.contacts] == [True], "the ferry alone, only nearer"


def test_the_map_dates_a_contact_by_its_sound_and_not_by_its_alarm():
    pier = Pier()
    (alarm,) = pier.hear(0, ship(FERRY, 16))
    assert [iso(point.time) for point in pier.points] == [alarm["first_heard_time"]] != [alarm["time"]]


def test_a_corrected_class_is_carried_and_a_deleted_name_is_not():
    pier = knowing_the_ferry(sound_class="animal")
    pier.hear(1, ship(FERRY, 30, seed=1))
    assert [(one.sound_class, one.held_back) for one in pier.contacts] == [("animal", True)]
    assert pier.offline.ask("detect", "unname", contact=after_the_ferry()[1]["id"]).data["names"] == []
    assert {alarm["name"] for alarm in pier.hear(2, ship(FERRY, 30, seed=2))} == {None}
    assert pier.name("nobody", name="x").status == 404


def test_exported_names_serve_another_sensor(tmp_path):
    exported = Names(**knowing_the_ferry().offline.ask("detect", "names").data)
    (tmp_path / "names.json").write_text(exported.model_dump_json(), "utf-8-sig")
    pier = Pier(names=tmp_path / "names.json")
    pier.hear(5, ship(FERRY, 30, seed=5))
    assert [contact.name for contact in pier.contacts] == ["morning ferry"]
    assert "morning ferry" in [one["name"] for one in pier.offline.ask("detect", "names").data["names"]]


@pytest.mark.parametrize(
    "damage", [{"signature": "AAAA"}, {"signature": "?"}, {"name": "a\nb"}, {"id": "a/b"}]
)
def test_damaged_names_are_refused(damage):
    (one,) = knowing_the_ferry().offline.ask("detect", "names").data["names"]
    with pytest.raises(ValidationError, match=next(iter(damage))):
        Names(names=[one | damage])


def test_hum_is_listed_and_held_back_unless_it_is_asked_for_and_a_ship_under_it_alarms():
    pier, hum = Pier(), tones(HUM_HZ, 70, 25)
    assert pier.hear(0, hum, quiet_s=0) == []
    assert [(point.sound_class, point.held_back) for point in pier.points] == [("hum", True)]
    assert Pier(alarm_on="Vessel, hum").hear(0, hum[: 30 * RATE_HZ], quiet_s=0)
    assert Pier().hear(0, hum + np.pad(ship(FERRY, 30), (40 * RATE_HZ, 0)), quiet_s=0)


def test_a_weak_tonal_alarms_as_unknown_as_soon_as_it_is_found():
    everything = Pier(alarm_on=("vessel", "unknown", "hum", "animal", "weather"))
    (alarm,), (soonest,) = (pier.hear(0, tones([317.4], 60, 7)) for pier in (Pier(), everything))
    assert (alarm["sound_class"], alarm["time"]) == ("unknown", soonest["time"])
    assert "317" in alarm["class_evidence"]


def test_if_recognition_fails_everything_alarms_and_a_fault_says_why(monkeypatch):
    monkeypatch.setattr(listener, "judge", lambda *_: 1 / 0)
    pier = Pier()
    assert [alarm["vessel_probability"] for alarm in pier.hear(0, tones(HUM_HZ, 30, 25), quiet_s=0)] == [None]
    assert "recognition_failed" in pier.faults


@pytest.mark.parametrize("clips", [1, 0])
def test_a_point_plays_its_recording_or_says_that_it_imitates_it(clips):
    pier = Pier(sound_map_clips=clips)
    (alarm,) = pier.hear(0, ship(FERRY, 16))
    pier.hear(1, ship(TUG, 16)[: 16 * RATE_HZ * (clips == 0)])
    assert pier.offline.ask("sound_map", "sample", sound=alarm["id"]).data["recorded"] == bool(clips)
    sound, rate_hz = soundfile.read(
        io.BytesIO(pier.offline.ask("sound_map", "wav", sound=alarm["id"]).data["file"])
    )
    assert np.abs(np.abs(np.fft.rfft(sound)).argmax() * rate_hz / len(sound) - np.array(FERRY)).min() < 0.3


@pytest.mark.parametrize(
    ("delay_s", "from_s", "alarms"),
    [(0, 0, False), (4e-4, 0, True), (0, 12, True)],
    ids=["pickup", "a generator off to one side", "a generator that arrives at broadside"],
)
def test_hum_in_an_arrays_cables_is_held_back(delay_s, from_s, alarms):
    time_s = np.arange(26 * RATE_HZ)[:, None] / RATE_HZ - delay_s * np.arange(8)
    hum = sum(0.4 * np.sin(2 * np.pi * hz * time_s) for hz in HUM_HZ) * (time_s >= from_s)
    samples = 0.01 * (hum + sea(26 * 8).reshape(-1, 8)).astype(np.float32)
    line = {"channel_kind": "hydrophones", "element_xyz_m": [(0.75 * at, 0, 0) for at in range(8)]}
    offline, raised, held_back = Offline("line", Settings(), ("ingest", "detect")), False, []
    for seq, second in enumerate(samples.reshape(-1, RATE_HZ, 8)):
        frame = SonarFrame.from_samples(second, seq=seq, time=1e9 + seq, sample_rate_hz=RATE_HZ, **line)
        events, messages = offline.feed(frame)
        raised |= any(60 in map(round, event.get("tonals_hz", ())) for event in events)
        held_back += [
            one.held_back for said in messages if isinstance(said, ContactsMap) for one in said.contacts
        ]
    assert (raised, held_back[-1]) == (alarms, not alarms)
