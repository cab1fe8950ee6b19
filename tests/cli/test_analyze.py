import base64
import csv
import gzip
import json
import os
import re
from importlib.metadata import version

import msgpack
import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

from halocline.errors import InputError
from halocline.files.capture import encode_header, encode_payload
from halocline.files.opening import open_feeds
from halocline_services.analysis.report.waterfall import WholeWaterfall
from halocline_services.cli.commands import analyze as _registers_the_command  # noqa: F401
from halocline_services.cli.options import app
from halocline_simulators.sonar import Beams, Elements, Scene, Simulator, Target, Tonal
from halocline_simulators.sonar.recording import write_recording
from tests.stages.ingest.driver import noise, sonar_frames

LINES = [Tonal(frequency_hz=hz, snr_db=20) for hz in (301.3, 602.6)]


def analyze(*arguments):
    result = CliRunner().invoke(app, ["analyze", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def events(*arguments):
    return [json.loads(line) for line in analyze(*arguments, "--json").stdout.splitlines()]


def rows(path, separator=","):
    with path.open(newline="") as file:
        return list(csv.DictReader(file, delimiter=separator))


def test_a_duty_cycled_folder_gives_its_alarm_with_file_and_offset_and_no_fault(tmp_path):
    simulator = Simulator(Scene(beams=Beams(count=32), targets=[Target(beam=9, start_s=18, tonals=LINES)]))
    for clock in ("120000", "121000"):
        soundfile.write(tmp_path / f"7001.240501{clock}.wav", simulator.read(15 * 4096), 4096)
    table = analyze(tmp_path, "--timezone", "+02:00", "--out", tmp_path / "out").stdout
    (alarm,) = rows(tmp_path / "out" / "alarms.csv")
    assert (alarm["sensor"], alarm["source"], alarm["file"]) == ("7001", "replay", "7001.240501121000.wav")
    assert alarm["raised_time"].startswith("2024-05-01T10:10:")
    offset_s = float(alarm["file_offset_s"])
    assert 3 < offset_s <= 11
    assert float(alarm["offset_s"]) == pytest.approx(600 + offset_s)
    (selection,) = rows(tmp_path / "out" / "7001.selections.txt", "\t")
    assert (selection["Begin File"], selection["Channel"]) == (alarm["file"], "10")
    assert 15 + 2 <= float(selection["Begin Time (s)"]) <= 15 + offset_s
    assert float(selection["Low Freq (Hz)"]) < 301 < 603 < float(selection["High Freq (Hz)"])
    assert "30 s of 32 beams" in table
    assert "7001.240501121000.wav at 0:" in table


def test_several_files_give_the_same_events_on_one_core_as_on_two(tmp_path, monkeypatch):
    paths = [tmp_path / "north.wav", tmp_path / "south.npy"]
    for beam, path in zip((5, 20), paths, strict=True):
        write_recording(path, Scene(beams=Beams(count=32), targets=[Target(beam=beam, tonals=LINES)]), 0, 10)
    results = []
    for workers in "12":
        monkeypatch.setenv("HALOCLINE_WORKERS", workers)
        results.append(events(*paths, "--sample-rate", 4096))
    assert results[0] == results[1]
    assert [event["sequence"] for event in results[1]] == list(range(1, len(results[1]) + 1))
    raised = [(event["sensor"], round(event["beam"])) for event in results[1] if event["event"] == "raised"]
    assert raised == [("north", 5), ("south", 20)]


def test_elements_with_an_array_file_give_the_true_bearing_and_a_report(tmp_path):
    ring = [(3 * np.sin(angle), 3 * np.cos(angle)) for angle in np.arange(16) * np.pi / 8]
    scene = Scene(elements=Elements(xy_m=ring), targets=[Target(bearing_deg=70, tonals=LINES)])
    data, _, array = write_recording(tmp_path / "ring.wav", scene, 0, 12)
    found = events(data, "--array", array, "--report", tmp_path / "new" / "report.html")
    assert len({event["id"] for event in found}) == 1
    assert found[-1]["bearing_deg"] == pytest.approx(70, abs=3)
    assert "<title>ring.wav" in (tmp_path / "new" / "report.html").read_text()


def test_only_a_file_that_was_judged_reads_as_clear(tmp_path):
    for name, seconds in ("long", 12), ("short", 1.5):
        write_recording(tmp_path / f"{name}.wav", Scene(beams=Beams(count=24)), 0, seconds)
    assert analyze(tmp_path / "long.wav", "--channels", "beams").stdout.endswith("no alarms\n")
    assert analyze(tmp_path / "short.wav").stdout.endswith("NOT JUDGED\n")
    soundfile.write(tmp_path / "blink.wav", np.zeros((400, 2)), 8000)
    assert analyze(tmp_path / "blink.wav").stdout == "blink: 0.05 s of 2 hydrophones: NOT JUDGED\n"
    quiet = analyze(tmp_path / "short.wav", "--json")
    assert (quiet.stdout, "too short to judge" in quiet.stderr) == ("", True)


def test_a_second_stream_in_a_recorded_feed_does_not_read_as_clear(tmp_path):
    ours, theirs = sonar_frames(noise(14), stream_id="a"), sonar_frames(noise(14, seed=1), stream_id="b")
    mixed = [*ours[:16], *(frame for pair in zip(ours[16:], theirs, strict=False) for frame in pair)]
    payloads = [encode_payload(msgpack.packb(frame)) for frame in mixed]
    (tmp_path / "pier.feed").write_bytes(b"".join([encode_header("sonar", "pier"), *payloads]))
    result = analyze(tmp_path / "pier.feed")
    assert "a second stream under the same id was left out" in result.stderr
    assert not result.stdout.endswith(": no alarms\n")


def test_a_feed_past_the_limits_is_an_error_with_its_cause(tmp_path):
    np.save(tmp_path / "wide.npy", np.zeros((600, 300)))
    with pytest.raises(InputError, match=r"wide\.npy has 300 channels"):
        analyze(tmp_path / "wide.npy", "--sample-rate", 4096)
    soundfile.write(tmp_path / "slow.wav", np.zeros(600), 10)
    with pytest.raises(InputError, match="slow: sample_rate_hz"):
        analyze(tmp_path / "slow.wav")


def test_an_em_table_gives_units_tracks_and_residuals(tmp_path, shared_data):
    table = [row for row in rows(shared_data / "em" / "paper-scene.csv") if float(row["time_s"]) >= 140]
    with (tmp_path / "line.csv").open("w", newline="") as file:
        csv.writer(file).writerows([table[0].keys(), *(row.values() for row in table)])
    analyze(tmp_path / "line.csv", "--out", tmp_path)
    units, tracks, residuals = (
        [row for row in rows(tmp_path / f"line.{name}.csv") if float(row["offset_s"]) == 20]
        for name in ("som-units", "tracks", "residuals")
    )
    assert (len(units), len(residuals)) == (100, 11 * 101)
    (resistor,) = (row for row in tracks if row["contrast"] == "resistive")
    assert (float(resistor["x_m"]), float(resistor["depth_m"])) == pytest.approx((-25, 20), abs=2)
    assert [feed.sensor for feed in open_feeds([tmp_path])] == ["line"]


def test_a_report_names_files_but_not_the_folders_above_them(tmp_path):
    card = tmp_path / "private client" / "card"
    card.mkdir(parents=True)
    sound = Simulator(Scene(beams=Beams(count=24), targets=[Target(beam=9, tonals=LINES)])).read(9 * 4096)
    soundfile.write(card / "a.wav", sound, 4096)
    (card / os.fsdecode(b"bj\xf8rn.wav")).write_bytes((card / "a.wav").read_bytes()[:-999])
    (card / "a.wav").write_bytes(b"")
    analyze(card, "--report", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    stored = gzip.decompress(base64.b64decode(re.search(r'id="stored"[^>]*>([^<]*)', page)[1]))
    assert b"card/a.wav: the file is empty" in stored
    assert b"card/bj?rn.wav is cut off" in stored
    assert b"private client" not in stored


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [("--report", "a.wav", "overwritten"), ("--report", ".", "a folder"), ("--sample-rate", "inf", "hertz")],
)
def test_a_slip_on_the_command_line_is_refused_before_any_work(tmp_path, monkeypatch, option, value, cause):
    monkeypatch.chdir(tmp_path)
    soundfile.write("a.wav", np.zeros(400), 8000)
    with pytest.raises(InputError, match=cause):
        analyze(option, value, "a.wav")


def test_the_version_is_that_of_the_distribution():
    assert CliRunner().invoke(app, ["--version"]).stdout == f"halocline {version('halocline')}\n"


def test_a_duty_cycle_is_drawn_in_rows_thick_enough_to_read():
    def picture(starts, seconds):
        waterfall = WholeWaterfall(most_rows=480)
        for start in starts:
            times = start + np.arange(1.0, seconds + 1)
            waterfall.add({"time": times[-1], "times": times, "levels": np.full((seconds, 1), 7, np.uint8)})
        return waterfall.view()

    hourly = picture(range(0, 8 * 3600, 3600), 30)
    assert 7 * 3600 / 40 < hourly["row_s"] < 3600
    assert hourly["levels"].tolist() == [[7]] * 8
    assert picture([0, 1000], 200)["row_s"] == 1
