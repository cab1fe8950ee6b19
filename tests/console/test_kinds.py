from playwright.sync_api import expect

from tests.rig import wait_until


def test_a_kind_that_the_console_has_never_met_is_shown_and_is_no_all_clear(embedded_rig, new_tab):
    rig = embedded_rig
    rig.up("--no-simulators")
    details = {"summary": "<b>two</b> divers", "range_m": 41.5, "band_hz": [2000, 9000]}
    submission = {"kind": "diver_signal", "details": details, "hold_s": 600}
    wait_until(lambda: rig.http.post("/api/sensors/pier/detections", json=submission).is_success)
    tab = new_tab(f"{rig.url}/").open("view=alarms")
    expect(tab.page.locator(".verdict.sea")).to_contain_text("1 diver signal")
    tab.page.locator("tr", has_text="Diver signal 1").click()
    for text in "<b>two</b> divers", "41.5 m", "2000, 9000 Hz":
        expect(tab.panel("Chosen alarm")).to_contain_text(text)
