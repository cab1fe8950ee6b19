"""History and commands, against a real gateway and alarm service. The tests speak for the detector."""

import re
import signal
import time

import pytest
from playwright.sync_api import expect

from halocline.wire.findings import Fault, Finding, Findings
from tests.gateway.site import Site, contact
from tests.rig import Rig, wait_until


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("history")) as rig:
        yield Site(rig)


def rows_of(tab):
    return tab.page.locator(".alarm-list tbody tr")


def test_older_rows_stay_live_and_the_search_reaches_past_them(new_tab, site):
    old = contact()
    old = old.model_copy(
        update={"details": old.details.model_copy(update={"tonals_hz": [516.8], "beam": 30})}
    )
    site.raise_alarm("retired", old)
    site.pass_by("retired", 130)
    tab = new_tab(f"{site.rig.url}/").open("view=alarms")
    expect(tab.page.get_by_label("From sensor")).to_contain_text("retired (gone)")
    tab.page.get_by_label("From sensor").select_option("retired")
    expect(rows_of(tab)).to_have_count(100)
    tab.page.get_by_role("searchbox").fill("517 Hz")
    expect(rows_of(tab)).to_have_text([re.compile("Contact 1retired.*517 Hz")])
    tab.page.get_by_role("searchbox").fill("")
    tab.button("Load older").click()
    expect(rows_of(tab)).to_have_count(131)
    expect(tab.button("Load older")).to_have_count(0)
    site.report("retired", old.model_copy(update={"ended": time.time()}))
    expect(rows_of(tab).last).to_contain_text("Cleared, unacknowledged")
    tab.page.get_by_label("to").and_(tab.page.locator("input")).fill("2020-01-01T00:00")
    expect(rows_of(tab)).to_have_count(0)

    tab.open("view=overview")
    expect(tab.page.locator(".cleared").first).to_be_visible()
    expect(tab.page.locator(".missed")).to_contain_text("131 came and went unacknowledged")
    tab.button("Acknowledge all").click()
    expect(tab.page.locator(".missed")).to_have_count(0)
    assert site.rig.get("/api/alarms/history?state=missed") == []


def test_a_command_outlasts_a_stalled_alarm_service_and_is_obeyed_once(new_tab, site):
    alarm = site.raise_alarm("stalled")["id"]
    tab = new_tab(f"{site.rig.url}/").open(f"view=alarms&alarm={alarm}")
    shelve = tab.button("Shelve for 24 h")
    expect(shelve).to_be_enabled()
    site.alarms.signal(signal.SIGSTOP)
    try:
        shelve.click()
        expect(tab.page.get_by_role("alert")).to_contain_text("Not confirmed yet")
    finally:
        site.alarms.signal(signal.SIGCONT)
    expect(tab.page.get_by_role("alert")).to_have_text("Done.")
    expect(tab.panel("Chosen alarm")).to_contain_text(re.compile(r"Shelved until \d{4}-\d\d-\d\d \d\d:\d\d"))
    events = site.rig.get("/api/alarms/events?sensor=stalled")
    assert [event["event"] for event in events].count("shelved") == 1
    tab.errors[:] = [error for error in tab.errors if "503" not in error]


def test_a_note_stays_with_its_alarm_and_is_stored_once(new_tab, site):
    first, second = (site.raise_alarm(sensor)["id"] for sensor in ("noted", "other"))
    tab = new_tab(f"{site.rig.url}/").open(f"view=alarms&alarm={first}")
    field = tab.page.get_by_label("Note", exact=True)
    field.fill("half typed")
    tab.page.locator(f"#row-{second}").click()
    expect(tab.panel("Chosen alarm")).to_contain_text(second)
    expect(field).to_have_value("")
    expect(tab.panel("Evidence").locator("button")).to_be_disabled()
    tab.page.locator(f"#row-{first}").click()
    expect(field).to_have_value("half typed")
    field.evaluate("({ form }) => { form.requestSubmit(); form.requestSubmit(); }")
    expect(field).to_have_value("")
    assert site.ask("POST", f"/api/alarms/{first}/note", json={"text": " \n"}).status_code == 422
    notes = [
        [note["text"] for note in site.rig.get(f"/api/alarms/{one}")["notes"]] for one in (first, second)
    ]
    assert notes == [["half typed"], []]


def test_one_outage_is_one_item_that_is_acknowledged_at_once(new_tab, site):
    names = ["north", "south", "east"]
    since = time.time() - 3600  # long before this rig's own services are missed
    faults = [Finding(key=name, since=since, details=Fault.of_service(name, "stopped")) for name in names]
    site.publish(Findings(sensor="system", service="test", time=since, source="live", findings=faults))
    tab = new_tab(f"{site.rig.url}/").open("view=overview")
    card = tab.page.locator(".card", has_text=re.compile("north|south|east", re.IGNORECASE))
    expect(card).to_have_count(1)
    expect(card.locator(".members button")).to_have_count(2)
    card.get_by_text("Ack").click()

    def acknowledged():
        return {one["fault"] for one in site.rig.get("/api/alarms?sensor=system") if one["acknowledged"]}

    wait_until(lambda: acknowledged() == set(names))
