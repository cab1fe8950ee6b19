import re
import subprocess

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from halocline_services.analysis.report.waterfall import WholeWaterfall
from halocline_simulators.em.recording import write_recording
from halocline_simulators.sonar import Simulator
from tests.analysis.deployments import Boat, write_deployment
from tests.console import feeds
from tests.pipeline.test_plug_ins import analyze, installed
from tests.rig import HALOCLINE


def report_of(*files):
    path = files[0].with_name("report.html")
    subprocess.run([*HALOCLINE, "analyze", *files, "--report", path], check=True, capture_output=True)
    return path.as_uri()


def test_a_report_holds_the_alarms_and_pictures_of_a_long_recording_and_an_em_table(new_tab, tmp_path):
    sound = tmp_path / "<i>array & co_20240501T120000Z.wav"
    soundfile.write(sound, Simulator(feeds.SONAR, seed=1).read(240 * feeds.RATE_HZ), feeds.RATE_HZ)
    write_recording(tmp_path / "line.csv", feeds.EM, seed=0, duration_s=8)
    tab = new_tab(report_of(sound, tmp_path / "line.csv")).open()
    rows = tab.panel("Alarms").locator("tbody tr")
    expect(rows).to_have_count(3)
    expect(rows.filter(has_text="Body")).to_contain_text("Conductive")
    passer = rows.filter(has_text="700 Hz")
    expect(passer).to_contain_text(re.compile(r"12:01:[34]\d1 min [34]\d s into <i>array & co.*Cleared"))
    assert {"12:01:00", "12:03:00"} <= set(tab.picture("Bearing-time record").texts())

    passer.click()
    expect(tab.panel("Lofargram")).to_contain_text("following contact 2")
    lofargram = tab.picture("Lofargram")
    y, hz = lofargram.label("12:02:30")["y"], lofargram.x_scale((200, "200"), (400, "400"))
    line = max(lofargram.colour(hz(700) + off, y, 30).sum() for off in (-1, 0, 1))
    assert line > 2 * lofargram.colour(hz(600), y, 30).sum()
    for title in ("NeuroScale", "Beam dissimilarity"):
        assert tab.picture(title).texts()
        assert "12:01:40" < tab.panel(title).locator("time").inner_text() < "12:02:40"
    for title in ("DEMON spectrum", "Filter response and spectrum"):
        assert tab.traces(title)[-1]["y"]
    expect(tab.panel("Cross-section")).to_be_hidden()

    tab.page.evaluate("dispatchEvent(new Event('beforeprint'))")
    on_screen = tab.panel("DEMON spectrum").locator(".chart").bounding_box()
    tab.page.emulate_media(media="print")
    on_paper = tab.panel("DEMON spectrum").locator(".chart").bounding_box()
    assert on_paper["width"] / on_paper["height"] == pytest.approx(
        on_screen["width"] / on_screen["height"], rel=0.03
    )
    tab.page.emulate_media(media="screen")

    rows.filter(has_text="Body 1 on line").click()
    expect(tab.panel("Lofargram")).to_be_hidden()
    for title in ("Cross-section", "Phase", "U-matrix", "Phase and depth"):
        assert tab.picture(title).texts()


def test_a_blip_and_a_profile_at_one_frequency_are_drawn_but_not_reported_as_empty(new_tab, tmp_path):
    soundfile.write(tmp_path / "blip.wav", np.random.default_rng(0).normal(0, 0.1, 4096), 4096)
    rows = "".join(f"{1000 * site},0.033,{10 + site},{40 + site}\n" for site in range(5))
    (tmp_path / "land.csv").write_text(f"x_m,frequency_hz,apparent_resistivity_ohm_m,phase_deg\n{rows}")
    tab = new_tab(report_of(tmp_path / "blip.wav", tmp_path / "land.csv")).open()
    expect(tab.page.locator(".verdict.sea")).to_have_text("No resultNot judged: blip, land")
    expect(tab.page.get_by_label("Warnings")).to_contain_text("too short")
    assert [text for text in tab.picture("Phase").texts() if text.startswith("0.")] == ["0.033"]


def test_a_recording_with_a_fault_is_not_reported_as_empty(new_tab, tmp_path):
    sound = np.random.default_rng(0).normal(0, 0.1, (20 * 1024, 32))
    sound[:, 5] = 0
    soundfile.write(tmp_path / "dead-beam.wav", sound, 1024)
    tab = new_tab(report_of(tmp_path / "dead-beam.wav")).open()
    expect(tab.page.locator(".verdict.sea")).to_contain_text("Result incomplete")
    expect(tab.panel("Alarms").locator("tbody tr")).to_contain_text(["Sensor fault"])


@given(seconds=st.integers(1, 300), increment_s=st.integers(1, 50))
def test_a_long_waterfall_keeps_each_level_at_its_time_in_few_rows(seconds, increment_s):
    times = 1e9 + np.arange(1, seconds + 1)
    levels = (np.arange(seconds) // 2 + 1).astype(np.uint8)[:, None]
    waterfall = WholeWaterfall(most_rows=20)
    for start in range(0, seconds, increment_s):
        part = slice(start, start + increment_s)
        waterfall.add({"time": times[part][-1], "times": times[part], "levels": levels[part]})
    view = waterfall.view()
    assert min(seconds, 10) <= len(view["times"]) <= 20
    for end, (level,) in zip(view["times"], view["levels"], strict=True):
        assert level == pytest.approx(levels[(times > end - view["row_s"]) & (times <= end)].mean(), abs=0.5)


def test_a_deployment_opens_with_its_levels_and_calendar_and_can_be_heard_and_printed(new_tab, tmp_path):
    starts_s = [86_400 * day + 3600 * hour for day in (0, 1, 3) for hour in (6, 18)]
    card = write_deployment(tmp_path / "card", starts_s, 30, [Boat(21_605, 21_620, 110)])
    tab = new_tab(report_of(card)).open()
    expect(tab.page.locator("main .panel").first).to_have_attribute(
        "aria-label", "Long-term spectral average"
    )
    expect(tab.panel("Long-term spectral average")).to_contain_text("1 vessel passage")
    assert "dB full scale in 1 Hz" in tab.picture("Level percentiles").texts()

    calendar = tab.picture("Calendar")
    days = [calendar.label(f"05-0{day}")["x"] for day in (1, 2, 3)]
    hour_px = (calendar.label("12")["y"] - calendar.label("06")["y"]) / 6
    top = calendar.label("06")["y"]
    with_vessel, recorded, unrecorded = (calendar.colour(x, top + 1, int(hour_px - 2)) for x in days)
    assert with_vessel[0] > 1.5 * recorded[0]
    assert recorded[2] > 2 * unrecorded[2]
    average = tab.picture("Long-term spectral average")
    assert average.colour(average.label("05-03")["x"] + 50, 100, 100).max() < 35
    calendar.click(days[2], top)
    expect(tab.panel("Passages of the day")).to_contain_text("nothing was recorded")
    calendar.click(days[0], top)
    expect(tab.panel("Passages of the day")).to_contain_text("into 7001.240501060000.wav")

    tab.button("Play Contact 1").click()
    tab.page.wait_for_function("document.querySelector('audio').currentTime > 0")
    assert tab.page.evaluate("document.querySelector('audio').duration") == pytest.approx(20, abs=0.3)

    tab.page.set_viewport_size({"width": 718, "height": 1000})  # A4 within its margins
    tab.page.emulate_media(media="print")
    last_column = tab.panel("Alarms").get_by_role("columnheader", name="End").bounding_box()
    assert last_column["x"] + last_column["width"] <= 718

    tab.page.emulate_media(media="screen")
    for width, height in (390, 844), (844, 390):
        tab.page.set_viewport_size({"width": width, "height": height})
        assert tab.page.evaluate("document.documentElement.scrollWidth") <= width
        for title in ("Long-term spectral average", "Calendar", "Lofargram"):
            box = tab.picture(title).canvas.bounding_box()
            assert (box["width"] > 350, box["height"] > 200) == (True, True)
    assert tab.serious_faults() == []


def test_a_kind_that_the_page_has_never_met_gets_a_row_with_its_values(new_tab, tmp_path):
    for name, hz in ("bow", 110), ("stern", 170):
        write_deployment(tmp_path / "sea" / name, [0], 24, [Boat(2, 24, hz)])
    (tmp_path / "site.toml").write_text("chorus_of = 2\n")
    options = "--config", tmp_path / "site.toml", "--report", tmp_path / "report.html"
    analyze(installed(tmp_path, "chorus"), tmp_path / "sea", *options)
    tab = new_tab((tmp_path / "report.html").as_uri()).open()
    rows = tab.panel("Alarms").locator("tbody tr")
    expect(rows).to_have_count(3)
    assert {"Contact 1 on 7001", "Contact 1 on 7001-2"} < set(rows.locator(".name").all_inner_texts())
    rows.filter(has_text="Chorus").click()
    expect(rows.filter(has_text="Chorus")).to_contain_text("7001-2")
    assert tab.serious_faults() == []
