import re
from contextlib import suppress

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.rig import wait_until

REM = 13
TOP = 2.1 * REM  # of a waterfall within its canvas


def beam_scale(record):
    ticks = [(int(text.split()[0]), text) for text in record.texts() if text.endswith("°")]
    return record.x_scale(*ticks[:2])


def seconds_shown(picture):
    """The span of a waterfall, by its time labels."""
    labels = [label for label in picture.labels() if re.fullmatch(r"\d\d:\d\d(:\d\d)?", label["text"])]
    first, second = (
        np.dot([*map(int, f"{one['text']}:0".split(":"))][:3], [3600, 60, 1]) for one in labels[:2]
    )
    pixels_per_s = (labels[0]["y"] - labels[1]["y"]) / ((second - first) % 86400)
    return (bottom(picture) - TOP) / pixels_per_s


def bottom(picture):
    return max(label["y"] for label in picture.labels()) - 2.1 * REM


def test_a_new_page_shows_ten_minutes_of_the_record_and_two_of_any_beam(tab):
    tab.open("view=sonar&sensor=array&beam=9").page.reload()
    record, lofargram = tab.picture("Bearing-time record"), tab.picture("Lofargram")
    assert seconds_shown(record) == pytest.approx(600, rel=0.02)
    assert seconds_shown(lofargram) == pytest.approx(120, rel=0.02)
    x, oldest = beam_scale(record), bottom(record) - 14
    # The noise that is on show depends on the moment, so each comparison may take another look.
    wait_until(lambda: record.colour(x(8.5), oldest, 10).sum() > 3 * record.colour(x(3), oldest, 10).sum())
    wait_until(
        lambda: record.colour(x(24.4), TOP + 4, 10).sum() > 3 * record.colour(x(24.4), oldest, 10).sum()
    )
    hz, oldest = lofargram.x_scale((200, "200"), (400, "400")), bottom(lofargram) - 34
    line = max(lofargram.colour(hz(220) + off, oldest, 30).sum() for off in (-1, 0, 1))
    assert line > 2 * lofargram.colour(hz(270), oldest, 30).sum()


def test_the_record_scrolls_and_carries_the_tracks(tab):
    record = tab.open("view=sonar&span=120").picture("Bearing-time record")
    x = beam_scale(record)
    wait_until(
        lambda: max(np.subtract(*record.colour(x(24) + off, 150)[::2]) for off in range(-4, 5)) > 60,
        what="an amber track",
    )
    newest = min((label for label in record.labels() if ":" in label["text"]), key=lambda label: label["y"])
    wait_until(lambda: record.label(newest["text"])["y"] > newest["y"] + 3)


def test_a_contact_chosen_on_the_record_is_chosen_everywhere(tab, contacts):
    record = tab.open("view=sonar").picture("Bearing-time record")
    record.click(beam_scale(record)(24), 60)
    assert tab.route["alarm"] == contacts[517]
    for title in ("Lofargram", "DEMON spectrum", "Beam dissimilarity"):
        expect(tab.panel(title)).to_contain_text("beam 24")
    expect(tab.page.locator(".card.selected")).to_contain_text("517")
    tab.page.get_by_role("link", name="Filter").click()
    expect(tab.page.locator("tr.selected")).to_contain_text("517 Hz")


def test_a_bare_beam_or_a_card_can_be_chosen_too(tab):
    record = tab.open("view=sonar").picture("Bearing-time record")
    record.click(beam_scale(record)(19), 60)
    expect(tab.panel("Lofargram")).to_contain_text("beam 19")
    expect(tab.page.locator(".card.selected")).to_have_count(0)
    tab.page.locator(".card", has_text="110, 220, 330 Hz").locator(".summary").click()
    expect(tab.panel("Lofargram")).to_contain_text("beam 8")


def test_the_harmonic_cursor_marks_multiples_and_the_url_keeps_it(tab):
    lofargram = tab.open("view=sonar").picture("Lofargram")
    hz = lofargram.x_scale((200, "200"), (400, "400"))
    lofargram.click(hz(111), 100)
    assert float(tab.route["cursor"]) == pytest.approx(110, abs=0.3)
    assert lofargram.label("×3")["x"] == pytest.approx(hz(330), abs=1)
    tab.button("Zoom in").click()
    tab.page.reload()
    closer = lofargram.x_scale((200, "200"), (400, "400"))
    assert closer[1] == pytest.approx(2 * hz[1], rel=0.01)
    assert lofargram.label("×3")["x"] == pytest.approx(closer(330), abs=2)


def test_demon_peaks_at_the_blade_rate(tab):
    def peak_hz():
        (trace,) = tab.traces("DEMON spectrum")
        return trace["x"][np.argmax(trace["y"])]

    tab.open("view=sonar&sensor=array&beam=8")
    wait_until(lambda: peak_hz() == pytest.approx(3 * 4, abs=0.3))


def test_listening_is_unfiltered_until_the_filter_is_chosen(tab):
    def share_in_the_lines():
        tab.page.evaluate("sounds.length = 0")
        sound = wait_until(lambda: tab.page.evaluate("sounds[1]"))
        assert sound["rate"] == pytest.approx(2048)
        power = np.abs(np.fft.rfft(sound["samples"][:2048] * np.hanning(2048))) ** 2
        return sum(power[hz - 2 : hz + 3].sum() for hz in (110, 220, 330)) / power.sum()

    tab.open("view=sonar&sensor=array&beam=8").button("► Listen").click()
    assert 0.05 < share_in_the_lines() < 0.3
    tab.page.get_by_role("group", name="Sound").get_by_text("ICA").click()
    assert share_in_the_lines() > 0.6


def test_the_cloud_keeps_its_viewpoint_while_it_updates(tab):
    cloud = tab.open("view=sonar").picture("NeuroScale")
    expect(tab.panel("NeuroScale")).to_contain_text(re.compile(r"\d+ of 2048 flagged"))
    assert any(text.startswith("Uncertainty") for text in cloud.texts())
    home = cloud.label("y₁")
    cloud.canvas.drag_to(
        cloud.canvas, source_position={"x": 100, "y": 100}, target_position={"x": 140, "y": 110}
    )
    cloud.wait_for_paints(1)
    turned = cloud.label("y₁")
    cloud.wait_for_paints(2)
    assert cloud.label("y₁") == turned != home
    cloud.canvas.dblclick()
    wait_until(lambda: cloud.label("y₁") == home)


def test_the_dissimilarity_plot_names_alarm_beams_and_a_click_chooses_one(tab):
    plot = tab.open("view=sonar&sensor=array&beam=2").picture("Beam dissimilarity")
    expect(tab.panel("Beam dissimilarity").locator(".run")).to_have_count(2)
    wait_until(lambda: sum(text.startswith("dB from") for text in plot.texts()) == 3)
    # The points may move between the look and the click.
    wait_until(
        lambda: plot.click(*wait_until(plot.highest_amber)) or int(tab.route["beam"]) in (7, 8, 9, 23, 24, 25)
    )
    tab.page.get_by_role("group", name="Spectra").get_by_text("ICA").click()
    assert tab.route["filtered"] == "yes"
    expect(tab.panel("Beam dissimilarity").locator(".notice")).to_be_hidden()


def test_the_filter_says_what_it_hides_and_learns_on_request(tab):
    _, _, gain = tab.open("view=filter").traces("Filter response and spectrum")
    assert gain["y"][220] > -3 > -30 > gain["y"][517]
    rows = tab.panel("Contacts through the filter").get_by_role("row")
    expect(rows.filter(has_text="220 Hz")).to_contain_text("Shown")
    expect(rows.filter(has_text="517 Hz")).to_contain_text("Hidden")
    for version in (2, 3, 4):  # what is learned depends on the moment of the click
        tab.button("Learn from recent data").click()
        expect(tab.panel("Filter in use")).to_contain_text(f"Version{version}")
        with suppress(AssertionError):
            expect(rows.filter(has_text="517 Hz")).to_contain_text("Shown", timeout=5000)
            break
    expect(rows.filter(has_text="517 Hz")).to_contain_text("Shown")
