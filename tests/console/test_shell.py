import re
from contextlib import suppress

import pytest
from playwright.sync_api import expect

from halocline_services.pipeline.registry import services
from halocline_services.settings import Settings
from tests.console.browser import Tab
from tests.console.conftest import TOKENS
from tests.rig import wait_until

VIEWS = ("overview", "sonar", "filter", "em", "alarms", "health", "sounds", "levels")


def test_the_first_page_says_what_where_since_when_and_whether_all_works(tab):
    page = tab.open().page
    expect(page.locator(".verdict.sea")).to_contain_text("2 contacts · 1 body")
    expect(page.locator(".verdict.system")).to_contain_text("System healthy")
    expect(page.locator(".origins")).to_have_text("Simulated data")
    contact = page.locator(".card", has_text="110, 220, 330 Hz")
    expect(contact).to_contain_text(
        re.compile(r"simulated.*\d{3}° · beam [78]\.\d.*since \d\d:\d\d:\d\d · [1-5]\d min")
    )
    expect(page.locator(".card", has_text="Body")).to_contain_text(
        re.compile(r"x (19|20|21) m · (29|30|31) m deep")
    )
    expect(page.locator(".cleared", has_text=re.compile(r"array.*\d{3}° · beam"))).to_be_visible()
    tab.picture("Cross-section").label("Depth (m)")
    tab.picture("Bearing-time record").canvas.click()
    assert (tab.route["view"], tab.route["sensor"]) == ("sonar", "array")
    page.go_back()
    expect(page.locator(".sensor-card")).to_have_count(2)


def test_health_lists_every_sensor_and_service_and_a_rejected_frame(tab, pipeline):
    pipeline.subscribe().client.publish("halocline/em/line/raw", b"<b>not msgpack</b>")
    sensors = tab.open("view=health").panel("Sensors")
    expect(sensors.locator("tr", has_text="array")).to_contain_text(re.compile("Live32 beams · 2048 Hz"))
    expect(sensors.locator("tr", has_text="EM receivers").locator(".mishap")).to_have_text("1")
    expect(sensors).to_contain_text("Last rejected")
    names = ["broker", *services(Settings())]
    expect(tab.panel("Services").locator("tbody tr")).to_have_text(
        [re.compile(f"^{n}Working") for n in names]
    )
    headings = tab.panel("Services").locator("th").all_text_contents()
    expect(tab.panel("Services").locator("tr", has_text="ingest").locator("td")).to_have_count(len(headings))
    locate = tab.panel("Services").locator("tr", has_text="locate").locator("td")
    expect(locate.nth(headings.index("Inputs lost"))).to_have_text("0")


def test_the_keyboard_reaches_views_beams_and_alarms(tab, pipeline, contacts):
    keys = tab.open("view=overview").page.keyboard
    expect(tab.page.locator(".card")).to_have_count(3)
    keys.press("2")
    expect(tab.panel("Lofargram")).to_contain_text("beam 8")
    keys.press("ArrowRight")
    expect(tab.panel("Lofargram")).to_contain_text("beam 9")
    wait_until(lambda: keys.press("j") or tab.route.get("alarm") == contacts[110])
    keys.press("a")
    wait_until(lambda: pipeline.get(f"/api/alarms/{contacts[110]}")["acknowledged"])
    keys.press("?")
    expect(tab.page.get_by_role("dialog")).to_contain_text("Acknowledge")
    keys.press("Escape")
    expect(tab.page.get_by_role("dialog")).to_have_count(0)


@pytest.mark.parametrize(("width", "height"), [(390, 844), (844, 390), (1180, 820), (2560, 1440)])
def test_every_view_fits_the_screen(tab, width, height):
    tab.page.set_viewport_size({"width": width, "height": height})
    misfits = """() => [...document.querySelectorAll(".panel,.verdict,.clock,canvas,.controls > *,nav a")]
      .filter((element) => {
        const { left, right, width, height } = element.getBoundingClientRect();
        const room = element.parentElement.closest(".panel, body").getBoundingClientRect();
        const pictured = element.matches(".panel:not(.empty) canvas") && element.checkVisibility();
        const cramped = pictured && Math.min(width, height) < 150;
        const headline = element.matches(".verdict") && element.firstChild;
        const cut = headline && headline.scrollWidth > headline.clientWidth;
        return cramped || cut || (width && (left < room.left || right > room.right));
      }).map((element) => element.outerHTML.slice(0, 100))"""
    for view in VIEWS:
        expect(tab.open(f"view={view}").page.locator(f".view.{view}")).to_be_visible()
        with suppress(TimeoutError):  # canvases take their size a frame later
            wait_until(lambda: not tab.page.evaluate(misfits), 20)
        assert tab.page.evaluate(misfits) == []
        expect(tab.page.locator(".situation")).to_be_in_viewport(ratio=0.99)


def test_axe_finds_no_serious_fault_in_any_view(tab, contacts):
    for view in VIEWS:
        expect(tab.open(f"view={view}&alarm={contacts[110]}").page.locator(f".view.{view}")).to_be_visible()
        assert tab.serious_faults() == []


def test_a_picture_answers_a_tap(browser, pipeline):
    context = browser.new_context(viewport={"width": 390, "height": 844}, has_touch=True, is_mobile=True)
    context.request.post(f"{pipeline.url}/api/session", data={"token": TOKENS["viewer"]})
    picture = Tab(context, f"{pipeline.url}/").open("view=sonar").picture("Lofargram")
    picture.label("Frequency (Hz)")
    picture.canvas.tap()
    wait_until(
        lambda: any(re.match(r"[\d.]+ Hz · \d\d:", text) for text in picture.texts()), what="a readout"
    )
    context.close()


def test_keys_work_after_a_field_is_used_and_links_keep_the_place(tab, contacts):
    page = tab.open(f"view=sonar&sensor=array&alarm={contacts[517]}").page
    page.get_by_label("Harmonic cursor").fill("110")
    page.keyboard.press("j")
    wait_until(lambda: tab.route["alarm"] != contacts[517])
    tab.open(f"view=sonar&sensor=array&alarm={contacts[517]}")
    page.get_by_role("combobox", name="Sensor").focus()
    page.keyboard.press("3")
    expect(page.locator(".view.filter")).to_be_visible()
    page.locator(".verdict.system").click()
    assert tab.route == {"view": "health", "sensor": "array", "alarm": contacts[517]}
    tab.open("view=sonar&sensor=nobody")
    expect(page.locator(".view")).to_contain_text("There is no sensor “nobody”")


def test_a_mangled_url_still_gives_a_working_page(tab):
    tab.open("view=sonar&sensor=array&beam=999&alarm=../x&band=9-1&cursor=abc&span=-1")
    expect(tab.panel("Lofargram")).to_contain_text("beam 31")
    tab.picture("Lofargram").label("1000")
    tab.open("view=constructor&sensor=<b>")
    expect(tab.page.locator(".view.overview")).to_be_visible()


def test_a_viewer_logs_in_reads_and_cannot_command(new_tab, pipeline, contacts):
    tab = new_tab(f"{pipeline.url}/").open(f"view=alarms&alarm={contacts[700]}")
    token = tab.page.get_by_label("Access token")
    token.fill("not-the-right-token-at-all")
    token.press("Enter")
    expect(tab.page.get_by_role("alert")).to_contain_text("refused")
    assert "401" in tab.take_error()
    token.fill(TOKENS["viewer"])
    token.press("Enter")
    expect(tab.panel("Chosen alarm")).to_contain_text("700")
    expect(tab.button("Acknowledge")).to_be_disabled()
    expect(tab.button("Add note")).to_be_disabled()
    assert TOKENS["viewer"] not in tab.page.evaluate("location.href + document.cookie")
    tab.button("Log out viewer").click()
    expect(token).to_be_visible()
