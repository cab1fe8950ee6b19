import json

import numpy as np
import soundfile
from playwright.sync_api import expect

from tests.console.test_report import report_of
from tests.rig import wait_until
from tests.sonar.signatures.sounds import FERRY, RATE_HZ, sea, ship, tones


def loudest_hz(tab):
    """Of the newest sound that the page has played."""
    played = wait_until(lambda: tab.page.evaluate("sounds.at(-1)"), what="a sound")
    return np.abs(np.fft.rfft(played["samples"])).argmax() * played["rate"] / len(played["samples"])


def test_an_operator_hears_a_contact_names_it_and_exports_and_imports_the_name(
    tab, pipeline, contacts, tmp_path
):
    name, names = "<b>pump</b>", tab.panel("Names")
    tab.open("view=sounds&sensor=array").page.evaluate("sounds.length = 0")
    tab.panel("Contacts heard").locator("tbody tr").first.click()
    assert abs(loudest_hz(tab) - 517) < 1
    expect(tab.panel("What it is")).to_contain_text(contacts[517])
    tab.page.get_by_label("Name", exact=True).fill(name)
    tab.button("Save").click()
    wait_until(lambda: pipeline.get(f"/api/alarms/{contacts[517]}")["name"] == name)
    expect(names).to_contain_text(name)
    assert tab.serious_faults() == []

    with tab.page.expect_download() as download:
        names.get_by_role("link", name="Export").click()
    download.value.save_as(tmp_path / "names.json")
    assert [one["name"] for one in json.loads((tmp_path / "names.json").read_text())["names"]] == [name]
    tab.button(f"Delete {name}").click()
    expect(names).not_to_contain_text(name)
    names.locator("input[type=file]").set_input_files(tmp_path / "names.json")
    tab.button(f"Delete {name}").click()
    wait_until(lambda: pipeline.get(f"/api/alarms/{contacts[517]}")["name"] is None)


def test_a_click_on_a_reports_map_shows_and_plays_that_point(new_tab, tmp_path):
    for day, sound in enumerate((tones((60, 180, 300), 30, 25), ship(FERRY, 30)), 1):
        soundfile.write(tmp_path / f"pier_2024050{day}T120000Z.wav", 0.01 * (sea(30, day) + sound), RATE_HZ)
    tab = new_tab(report_of(*sorted(tmp_path.glob("*.wav")))).open()
    expect(tab.panel("Contacts heard").locator("tr", has_text="hum")).to_contain_text("Held back")
    sound_map = tab.picture("Sound map")
    sound_map.canvas.scroll_into_view_if_needed()
    sound_map.click(*wait_until(sound_map.highest_amber))
    expect(tab.panel("What it is")).to_contain_text("vessel (")
    assert np.abs(loudest_hz(tab) - np.array(FERRY)).min() < 1
    assert "400" in tab.picture("Chosen sound").texts()
