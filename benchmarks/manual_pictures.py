"""Takes the manual's screenshots by following its guides: `python -m benchmarks.manual_pictures [NAME…]`."""

import io
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import Browser, Page

from tests.console.browser import chromium
from tests.manual.pages import DOCS
from tests.manual.reader import follow
from tests.rig import Rig, wait_until

DRAWN_WITHIN_MS = 4000


def follow_until(command: str, guide: str, rig: Rig) -> None:
    for ran, printed in follow(guide, rig, Path(sys.executable).parent):
        print(f"$ {ran}\n{printed}")
        if ran.startswith(command):
            return


def opened(browser: Browser, url: str, height: int = 800) -> Page:
    page = browser.new_page(viewport={"width": 1400, "height": height})
    page.goto(url)
    return page


def save(page: Page, name: str, first_panel: str | None = None, last_panel: str | None = None) -> None:
    """The window, or the strip of the page that these panels span, with a palette to keep it small."""
    page.wait_for_timeout(DRAWN_WITHIN_MS)
    page.wait_for_function("() => !document.body.innerText.includes('Loading…')")
    picture = Image.open(io.BytesIO(page.screenshot(full_page=bool(last_panel)))).convert("RGB")

    def edge(panel: str, side: str) -> int:
        found = page.locator(f'.panel[aria-label="{panel}"]').first
        return round(found.evaluate(f"panel => panel.getBoundingClientRect().{side} + scrollY"))

    top = edge(first_panel, "top") - 4 if first_panel else 0
    bottom = edge(last_panel, "bottom") + 4 if last_panel else picture.height
    strip = picture.crop((0, top, picture.width, bottom))
    palette = strip.quantize(128, Image.Quantize.MAXCOVERAGE, kmeans=2, dither=Image.Dither.NONE)
    palette.save(DOCS / "images" / f"{name}.png", optimize=True)


def recorder(browser: Browser, rig: Rig) -> None:
    follow_until("halocline analyze", "recorder", rig)
    page = opened(browser, (rig.folder / "results" / "report.html").as_uri())
    save(page, "guide-recorder-levels", last_panel="Long-term spectral average")
    save(page, "guide-recorder-passage", "Alarms", "Lofargram")


def harbour(browser: Browser, rig: Rig) -> None:
    follow_until("halocline up", "harbour", rig)
    chart = opened(browser, f"{rig.url}/#view=chart")
    sonar = opened(browser, f"{rig.url}/#view=sonar&sensor=west-ring")
    files = rig.folder / "harbour"
    rig.halocline("replay", files, "--config", files / "halocline.toml", "--ais", files / "ais.nmea")
    wait_until(lambda: len(rig.get("/api/sensors/west-ring/bearing-time", 200)["times"]) > 70, 200)
    save(sonar, "guide-harbour-sonar")
    wait_until(lambda: any(alarm.get("rules_broken") for alarm in rig.get("/api/alarms")), 200)
    save(chart, "guide-harbour-chart")


def em_line(browser: Browser, rig: Rig) -> None:
    follow_until("halocline analyze", "em-line", rig)
    save(opened(browser, (rig.folder / "results" / "report.html").as_uri()), "guide-em", last_panel="Phase")


def console(browser: Browser, rig: Rig) -> None:
    rig.up()
    page = opened(browser, f"{rig.url}/#view=sonar", height=860)
    wait_until(lambda: len(rig.get("/api/sensors/sonar-sim/bearing-time")["times"]) > 105, 300)
    save(page, "console")


if __name__ == "__main__":
    with chromium() as browser:
        for take in (recorder, harbour, em_line, console):
            if take.__name__ in (sys.argv[1:] or [take.__name__]):
                with tempfile.TemporaryDirectory() as folder, Rig(folder) as rig:
                    take(browser, rig)
                for context in browser.contexts:
                    context.close()
