import csv
import re
from datetime import datetime

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

from tests.rig import wait_until


def test_active_and_past_alarms_can_be_filtered(tab):
    rows = tab.open("view=alarms&kind=sonar_contact").page.locator(".alarm-list tbody tr")
    expect(rows).to_have_count(3)
    tab.button("Past").click()
    expect(rows).to_have_text([re.compile("Cleared.*700 Hz")])
    tab.button("Active").click()
    tab.page.get_by_role("searchbox").fill("517 hz")
    expect(rows).to_have_text([re.compile("beam 2[34]")])
    tab.page.get_by_role("searchbox").fill("")
    tab.page.get_by_label("Kind").select_option("Every kind")
    tab.page.get_by_label("From sensor").select_option("line")
    expect(rows).to_have_text([re.compile("Body.*simulated")])


def test_an_operator_shelves_and_acknowledges(tab, pipeline, contacts):
    path = f"/api/alarms/{contacts[517]}"
    tab.open("view=alarms").page.locator("tr", has_text="517 Hz").click()
    tab.button("Shelve for 1 h").click()
    expect(tab.panel("Chosen alarm")).to_contain_text("Shelved until")
    expect(tab.page.locator(".verdict.sea")).to_contain_text("1 shelved")
    until = datetime.fromisoformat(pipeline.get(path)["shelved_until"]).timestamp()
    assert until - pipeline.get("/api/health")["time"] == pytest.approx(3600, abs=120)
    tab.button("Unshelve").click()
    tab.button("Acknowledge").click()
    expect(tab.panel("Chosen alarm").locator(".badge")).to_have_text("Acknowledged")
    assert pipeline.get(path)["state"] == "acknowledged"


def test_a_note_stays_text_and_survives_updates_while_it_is_typed(tab, contacts):
    text = '<img src="/x" onerror="alert(1)"> j a 1 & co'
    tab.open(f"view=alarms&alarm={contacts[110]}")
    expect(tab.page.get_by_label("Note", exact=True)).to_be_visible()
    tab.page.keyboard.press("n")
    tab.page.keyboard.type(text)
    summary = tab.panel("Chosen alarm").locator("dl")
    expect(summary).not_to_have_text(summary.text_content())
    tab.page.keyboard.press("Enter")
    expect(tab.page.locator(".notes .wraps")).to_have_text(text)
    expect(tab.page.locator("img")).to_have_count(0)


def test_the_export_is_a_csv_of_the_chosen_kind(tab, contacts):
    with tab.open("view=alarms&kind=sonar_contact").page.expect_download() as download:
        tab.page.get_by_text("Export CSV").click()
    with download.value.path().open(encoding="utf-8-sig") as file:
        assert {row["id"] for row in csv.DictReader(file)} == set(contacts.values())


def test_a_past_contact_keeps_half_a_minute_of_evidence(tab):
    tab.open("view=alarms").page.locator("tr", has_text="700 Hz").click()
    expect(tab.panel("Evidence")).to_contain_text("beam 15, unfiltered")
    assert "Frequency (Hz)" in tab.picture("Evidence").texts()
    with tab.page.expect_download() as download:
        tab.page.get_by_text("Save WAV").click()
    assert soundfile.info(download.value.path()).duration == pytest.approx(30, abs=2)
    tab.page.evaluate("sounds.length = 0")
    tab.button("► Play").click()
    sound = wait_until(lambda: tab.page.evaluate("sounds[0]"))
    last_second = sound["samples"][-round(sound["rate"]) :]
    assert np.argmax(np.abs(np.fft.rfft(last_second))) == 700


def test_the_sound_is_off_until_asked_for(tab):
    tab.open("view=overview")
    expect(tab.page.locator(".verdict.sea")).to_contain_text("unacknowledged")
    assert tab.page.evaluate("beeps") == []
    tab.button("Sound off").click()
    wait_until(lambda: tab.page.evaluate("beeps.length") >= 3)
    tab.button("Sound on").click()
    expect(tab.button("Sound off")).to_be_visible()


def test_a_refused_command_is_said_to_be(tab, contacts):
    tab.open(f"view=alarms&alarm={contacts[110]}")
    expect(tab.panel("Chosen alarm")).to_contain_text(contacts[110])
    note = tab.page.get_by_label("Note", exact=True)
    note.evaluate("field => { field.value = 'x'.repeat(2001); field.oninput(); }")
    tab.button("Add note").click()
    expect(tab.page.get_by_role("alert")).to_contain_text(re.compile("Not done.*2000"))
    assert "422" in tab.take_error()
