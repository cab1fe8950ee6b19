from tests.analysis.deployments import Boat, write_deployment
from tests.analysis.test_deployment import stored
from tests.cli.test_analyze import rows
from tests.pipeline.test_plug_ins import analyze, events_of, installed


def test_a_site_stage_hears_all_feeds_in_time_order_and_its_alarms_join_theirs(tmp_path):
    write_deployment(tmp_path / "sea" / "bow", [0], 50, [Boat(5, 50, 110)])
    write_deployment(tmp_path / "sea" / "stern", [10], 50, [Boat(30, 60, 170)])
    (tmp_path / "site.toml").write_text("chorus_of = 2\n")
    options = "--config", tmp_path / "site.toml", "--out", tmp_path, "--report", tmp_path / "report.html"
    events = events_of(analyze(installed(tmp_path, "chorus"), tmp_path / "sea", "--json", *options))
    assert [event["sequence"] for event in events] == list(range(1, len(events) + 1))
    assert [event["sensor"] for event in events if event["event"] == "raised"] == ["7001", "7001-2", "system"]
    (chorus,) = (row for row in rows(tmp_path / "alarms.csv") if row["kind"] == "chorus")
    assert (chorus["sensors"], 30 < float(chorus["offset_s"]) < 42) == ("7001 | 7001-2", True)
    page = stored(tmp_path / "report.html")
    assert page["/api/site/roll"]["steps_back_s"] < 1
    assert chorus["id"] in [alarm["id"] for alarm in page["/api/alarms"]]


def test_a_plug_in_that_failed_keeps_the_verdict_from_reading_as_whole(tmp_path):
    card = write_deployment(tmp_path / "card", [0], 12)
    assert "PARTLY NOT JUDGED" in analyze(installed(tmp_path, "raises"), card)
