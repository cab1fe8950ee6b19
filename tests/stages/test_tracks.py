import json
import math

import pytest

from halocline.errors import InputError
from halocline.stages import Context, FeedEnded, Tick
from halocline.wire.em_body import EmBody
from halocline.wire.findings import Finding, Findings
from halocline.wire.site import AisHeard, Placement, SiteChart
from halocline_services.alarms.book import AlarmBook
from halocline_services.alarms.history import History
from halocline_services.pipeline.chain import create_stage
from halocline_services.pipeline.registry import enabled
from halocline_services.settings import Settings, load_settings
from tests.site.drawn import EAST, PLANE, T0, WEST, DrawnBoat, as_findings, box, scans, site_toml

FERRY = DrawnBoat((-300, 700), (5, 0), (147, 294, 441), mmsi=257000001)
BOAT = DrawnBoat((300, 450), (-4, 1), (263, 526, 789))


class Harbourmaster:
    """The stage and the alarm book, joined as they are live."""

    def __init__(self, folder, top="", tables=site_toml(WEST, EAST)):  # noqa: B008
        (folder / "zones.json").write_text(json.dumps(box(-100, 300, 100, 600, name="pier", entering=True)))
        (folder / "site.toml").write_text(f'zones = "zones.json"\n{top}\n{tables}')
        self.stage = create_stage(
            "tracks", Context("system", load_settings(folder / "site.toml"), "run", folder=folder)
        )
        self.book, self.events, self.chart = AlarmBook(History(":memory:")), [], None

    def hear(self, message):
        said = list(self.stage.handle(message))
        for one in [message, *said]:
            if isinstance(one, Findings):
                self.book.take(one, one.time)
            self.chart = one if isinstance(one, SiteChart) else self.chart
        self.events += self.book.commit()

    def play(self, steps, ais_until_s=0, source="live"):
        for second, heard in steps:
            if second % 10 == 1 and second < ais_until_s:
                self.hear(AisHeard(reports=[FERRY.report(second)]))
            for message in (*(as_findings(scan, source) for scan in heard), Tick(1.0)):
                self.hear(message)

    def active(self, kind="track"):
        return [alarm for alarm in self.book.active() if alarm.details.kind == kind]


def test_the_stage_runs_only_with_positions():
    assert "tracks" not in enabled(Settings())
    assert "tracks" in enabled(Settings(sensors={"a": {"latitude_deg": 0, "longitude_deg": 0}}))


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"sensors": {"a": {"latitude_deg": 59}}}, "together"),
        ({"nmea_tcp": "tcp://x"}, "a port, or host:port"),
    ],
)
def test_a_bad_setting_names_the_cause(given, cause):
    with pytest.raises(InputError, match=cause):
        load_settings(**given)


def test_acknowledging_a_track_reaches_its_contacts_and_getting_worse_calls_for_it_again(tmp_path):
    site, steps = Harbourmaster(tmp_path), list(scans([WEST, EAST], [FERRY, BOAT], 60))
    site.play(steps[:20], ais_until_s=99)
    ferry, boat = sorted(site.active(), key=lambda alarm: not alarm.details.mmsi)
    for track in ferry, boat:
        contacts = [site.book.find(one) for one in track.details.contacts]
        assert sorted(one.sensor for one in contacts) == ["east", "west"]
        assert not any(one.acknowledged for one in contacts)
        site.book.acknowledge(track, T0)
        assert all(one.acknowledged for one in contacts)
    site.play(steps[20:], ais_until_s=99)
    worse = [
        (one["id"], one["dark"], one["rules_broken"]) for one in site.events if one["event"] == "escalated"
    ]
    assert worse == [(boat.id, True, []), (boat.id, True, ["pier: entering"])]
    assert (ferry.acknowledged, boat.acknowledged, boat.details.zones) == (True, False, ["pier"])
    assert (ferry.details.name, ferry.details.dark) == ("SHIP 257000001", False)
    assert (ferry.details.course_deg, ferry.details.speed_m_s) == (
        pytest.approx(90, abs=5),
        pytest.approx(5, abs=0.4),
    )


@pytest.mark.parametrize(
    ("top", "ais_until_s", "faults"), [("", 0, 0), ("ais_udp = 10110", 0, 1), ("", 15, 1)]
)
def test_a_silent_receiver_is_a_fault_if_there_is_one(tmp_path, top, ais_until_s, faults):
    site = Harbourmaster(tmp_path, top)
    site.play(scans([WEST, EAST], [BOAT], 80), ais_until_s)
    assert [alarm.details.fault for alarm in site.active("sensor_fault")] == ["silent_ais"] * faults
    assert [alarm.details.dark for alarm in site.active()] == [None]


def test_a_body_is_placed_by_its_lines_position_and_heading_from_the_frames(tmp_path):
    site = Harbourmaster(tmp_path, "positions_in_frames = true", "")
    site.hear(Placement(sensor="gate", latitude_deg=59, longitude_deg=3, heading_deg=90))
    body = EmBody(x_m=40, depth_m=25, x_sd_m=1, depth_sd_m=0.5, contrast="resistive")
    found = [Finding(key="body", since=T0, details=body)]
    site.hear(Findings(sensor="gate", service="locate", time=T0, source="live", findings=found))
    (track,) = (alarm.details for alarm in site.active())
    assert PLANE.to_metres(track.latitude_deg, track.longitude_deg) == pytest.approx([0, -40], abs=0.2)
    assert (track.depth_m, track.ellipse_direction_deg, len(track.contacts)) == (25, 90, 1)


def test_tracks_outlast_the_end_of_one_feed_and_clear_with_the_last(tmp_path):
    site = Harbourmaster(tmp_path)
    site.play(scans([WEST, EAST], [BOAT], 20), source="replay")
    for sensor, left in ("west", 1), ("east", 0):
        site.hear(FeedEnded(sensor=sensor, time=T0 + 20, source="replay", judged=True))
        assert len(site.active()) == left
    assert site.events[-1]["reason"] == "its feed ended"


def test_a_replay_never_enters_the_live_picture(tmp_path):
    site = Harbourmaster(tmp_path)
    for _, (west, east) in scans([WEST, EAST], [BOAT], 30):
        site.hear(as_findings(west))
        site.hear(as_findings(east, "replay"))
    assert (site.active(), site.chart.source) == ([], "live")


def test_the_chart_says_when_no_sensor_is_heard(tmp_path):
    site = Harbourmaster(tmp_path)
    site.play(scans([WEST, EAST], [BOAT], 20))
    assert site.chart.watching
    for _ in range(6):
        site.hear(Tick(1.0))
    assert (site.chart.watching, site.chart.time, len(site.chart.tracks)) == (False, T0 + 20, 1)
    assert math.isfinite(site.chart.tracks[0].latitude_deg)
