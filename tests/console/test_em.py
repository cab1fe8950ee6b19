import numpy as np
import pytest
from playwright.sync_api import expect


def test_the_cross_section_shows_the_body_where_it_is_and_a_click_chooses_it(tab):
    section = tab.open("view=em").picture("Cross-section")
    x = section.x_scale((20, "20"), (40, "40"))(20)
    surface, fifty = (
        min(one["y"] for one in section.labels() if one["text"] == text) for text in ("0", "50")
    )
    y = surface + (fifty - surface) * 30 / 50
    assert max(np.subtract(*section.colour(x, y + off)[::2]) for off in range(-8, 9, 2)) > 100  # orange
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


def test_the_three_panels_hold_every_datum_and_every_virtual_sensor(tab):
    tab.open("view=em")
    # A sea of 0.196 Ωm has a skin depth of 223 m at 1 Hz.
    for name, largest in {"resistivity": 0.196, "position": 50, "depth": 223}.items():
        data, units = tab.traces(f"Phase and {name}")
        assert (len(data["x"]), len(units["x"])) == (11 * 101, 10 * 10)
        assert max(data["x"]) == pytest.approx(largest, rel=0.05)
        assert np.median(units["y"]) == pytest.approx(45, abs=0.5)


def test_the_u_matrix_reads_a_unit_in_physical_units(tab):
    matrix = tab.open("view=em").picture("U-matrix")
    matrix.label("Distance to neighbours")
    matrix.canvas.hover()
    matrix.wait_for_paints(1)
    assert any("m deep" in text and "Ωm" in text for text in matrix.texts())
