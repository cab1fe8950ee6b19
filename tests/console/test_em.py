import re

import numpy as np
import pytest
from playwright.sync_api import expect

from benchmarks.em_reference import table
from halocline.em import Body, Layer, forward
from halocline.files.em_table import write_table
from tests.console.test_report import report_of
from tests.rig import wait_until


def test_the_cross_section_shows_the_body_where_it_is_and_a_click_chooses_it(tab):
    section = tab.open("view=em").picture("Cross-section")
    x = section.x_scale((20, "20"), (40, "40"))(20)
    surface, fifty = (
        min(one["y"] for one in section.labels() if one["text"] == text) for text in ("0", "50")
    )
    y = surface + (fifty - surface) * 30 / 50
    wait_until(
        lambda: max(np.subtract(*section.colour(x, y + off)[::2]) for off in range(-8, 9, 2)) > 100,
        what="an orange body",
    )
    section.click(x, y)
    expect(tab.page.locator(".card.selected")).to_contain_text("Conductive")


def test_the_sections_show_a_conductor_as_warm_under_its_own_receiver(tab):
    tab.open("view=em")
    for title in ("Apparent resistivity", "Phase"):
        picture = tab.picture(title)
        x, low_frequencies = picture.x_scale((20, "20"), (40, "40")), picture.label("100")["y"]
        over, far = (picture.colour(x(x_m), low_frequencies, 60) for x_m in (20, -50))
        assert over[0] > far[0] + 20
        assert "Frequency (Hz)" in picture.texts()


def test_the_three_panels_put_the_largest_phase_at_the_conductor(tab):
    tab.open("view=em")
    for name, axis in {"resistivity": "Apparent resistivity (Ωm)", "depth": "Skin depth (m)"}.items():
        assert {axis, "Phase (degrees)", "45"} <= set(tab.picture(f"Phase and {name}").texts())
    expect(tab.panel("Phase and position")).to_contain_text("100 virtual sensors")
    panel = tab.picture("Phase and position")
    conductor = panel.x_scale((-50, "−50"), (50, "50"))(20)
    wait_until(lambda: wait_until(panel.highest_amber)[0] == pytest.approx(conductor, abs=50))


def test_the_u_matrix_reads_a_unit_in_physical_units(tab):
    matrix = tab.open("view=em").picture("U-matrix")
    matrix.label("Distance to neighbours")
    matrix.canvas.hover()
    wait_until(lambda: any("m deep" in text and "Ωm" in text for text in matrix.texts()))


def test_a_report_shows_a_grid_from_above_and_no_error_as_zero(new_tab, tmp_path):
    x_m, y_m = np.mgrid[-40:41:20, -40:41:20].reshape(2, -1)
    grid = {"receiver_x_m": x_m, "receiver_y_m": y_m, "frequency_hz": np.geomspace(1, 1e4, 13)}
    snapshot = forward([Body(8, 18, 10, 10, 10, 10, y_m=15)], layers=[Layer(60, 2)], **grid)
    write_table(tmp_path / "grid.csv", [(0, snapshot)])
    tab = new_tab(report_of(tmp_path / "grid.csv")).open()
    tab.panel("Alarms").locator("tbody tr").click()
    expect(tab.page.locator("main")).to_contain_text(re.compile(r"Across1[45]\.\d+ ± 0\.\d*[1-9]\d* m"))
    assert any("18 m deep" in text for text in tab.picture("Plan view").texts())
    expect(tab.panel("Phase")).to_contain_text("along y = 20 m")


def test_a_report_of_nothing_shows_the_slope_and_the_depth_of_sight(new_tab, tmp_path):
    write_table(tmp_path / "line.csv", table("empty")[0].feed(1e-3, 1, np.random.default_rng(0)))
    tab = new_tab(report_of(tmp_path / "line.csv")).open()
    expect(tab.page.locator("body")).to_contain_text(re.compile(r"8 m across would have been seen to \d+ m"))
    texts = " ".join(tab.picture("Cross-section").texts())
    assert re.search(r"Seabed at \d+–\d+ m.*Depth of sight \d+ m", texts)
    expect(tab.page.locator(".plan-view")).to_be_hidden()
