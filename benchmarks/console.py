"""The console in headless Chromium against `halocline up`: `python -m benchmarks.console [--minutes N]`."""

import argparse
import statistics
import tempfile
import time
from typing import Any

import numpy as np
import psutil
from playwright.sync_api import Browser, Page
from rich.console import Console
from rich.table import Table

from tests.console.browser import chromium
from tests.rig import Rig, wait_until

SCREEN: Any = {"width": 1920, "height": 1080}
LIVE_VIEWS = ("overview", "sonar", "filter", "em")

# The frame after the one in which a waterfall was first drawn, counted from the start of the navigation.
FIRST_PICTURE = """
const draw = CanvasRenderingContext2D.prototype.drawImage;
window.firstPicture = new Promise((resolve) => {
  CanvasRenderingContext2D.prototype.drawImage = function (...given) {
    draw.apply(this, given);
    requestAnimationFrame(() => resolve(performance.now()));
  };
});
"""
# Every canvas is redrawn in every frame, as under a moving pointer, and the 3-D plots are turned.
FRAME_TIMES = """async (seconds) => {
  const times = [];
  while (times.length < 2 || times.at(-1) - times[0] < 1000 * seconds) {
    for (const canvas of document.querySelectorAll("canvas")) {
      canvas.dispatchEvent(new PointerEvent("pointerleave"));
      canvas.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight" }));
    }
    times.push(await new Promise(requestAnimationFrame));
  }
  return times;
}"""


def first_picture_s(browser: Browser, url: str) -> float:
    """With an empty cache."""
    with browser.new_context(viewport=SCREEN) as context:
        page = context.new_page()
        page.add_init_script(FIRST_PICTURE)
        page.goto(url)
        return float(page.evaluate("firstPicture")) / 1000


def browser_processes(browser: Browser) -> list[psutil.Process]:
    listed = browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")["processInfo"]
    return [psutil.Process(process["id"]) for process in listed]


def cpu_s(processes: list[psutil.Process]) -> float:
    return float(sum(sum(process.cpu_times()[:2]) for process in processes))


def measure_view(page: Page, processes: list[psutil.Process], seconds: float) -> dict[str, tuple[str, str]]:
    """Targets and measurements, by name."""
    before_s = cpu_s(processes)
    page.wait_for_timeout(1000 * seconds)
    rested_s = cpu_s(processes)
    intervals_ms = np.diff(page.evaluate(FRAME_TIMES, seconds))
    frame_ms = 1000 * (cpu_s(processes) - rested_s) / len(intervals_ms)
    return {
        "frames a second": ("30", f"{1000 / intervals_ms.mean():.0f}, at {frame_ms:.0f} ms of CPU each"),
        "CPU when left alone": ("", f"{(rested_s - before_s) / seconds:.0%} of a core"),
    }


def memory_samples(page: Page, url: str, processes: list[psutil.Process], minutes: float) -> np.ndarray:
    """Rows of heap MB, nodes, listeners and all processes' memory in MB, each after a tour of the views."""
    devtools = page.context.new_cdp_session(page)
    devtools.send("Performance.enable")
    samples, end = [], time.monotonic() + 60 * minutes
    while time.monotonic() < end:
        # Mostly on the heaviest view, so that a leak in its updates shows as well as one in changing views.
        for view, share in (
            ("em", 0.2),
            ("filter", 0.05),
            ("alarms", 0.05),
            ("overview", 0.1),
            ("sonar", 0.6),
        ):
            page.goto(f"{url}#view={view}")
            page.wait_for_timeout(60_000 * share * minutes / 10)
        devtools.send("HeapProfiler.collectGarbage")
        now = {one["name"]: one["value"] for one in devtools.send("Performance.getMetrics")["metrics"]}
        # Less what is mapped from files, whose share changes when another browser starts or stops.
        held = sum(one.rss - one.shared for one in (process.memory_info() for process in processes))
        samples.append([now["JSHeapUsedSize"] / 1e6, now["Nodes"], now["JSEventListeners"], held / 1e6])
    return np.array(samples)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30, help="how long memory is watched")
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    minutes, seconds = (0.25, 3) if options.quick else (options.minutes, 10)
    table = Table("console, 1920 × 1080, no GPU", "target", "measured")
    with tempfile.TemporaryDirectory() as folder, Rig(folder) as rig, chromium() as browser:
        rig.up()
        url = f"{rig.url}/"
        sonar = wait_until(lambda: [one["id"] for one in rig.get("/api/sensors") if one["kind"] == "sonar"])[
            0
        ]
        rig.get(f"/api/sensors/{sonar}/maps/neuroscale")
        first_s = statistics.median(first_picture_s(browser, url) for _ in range(3))
        table.add_row("first picture, empty cache", "1 s", f"{first_s:.2f} s")
        page = browser.new_page(viewport=SCREEN)
        page.goto(f"{url}#view=sonar")
        page.wait_for_selector(".chart svg")
        processes = browser_processes(browser)
        for view in LIVE_VIEWS:
            page.goto(f"{url}#view={view}")
            page.wait_for_timeout(1000)
            for name, cells in measure_view(page, processes, seconds).items():
                table.add_row(f"{view}: {name}", *cells)
        samples = memory_samples(page, url, processes, minutes)
    # The waterfalls fill in the first third of a half-hour run.
    settled = samples[len(samples) // 3 :]
    for name, values in zip(
        ("JavaScript heap, MB", "nodes", "listeners", "browser's own memory, MB"), settled.T, strict=True
    ):
        table.add_row(
            f"{name}: minute {minutes / 3:.3g} to {minutes:g}",
            "flat",
            " ".join(f"{one:.4g}" for one in values),
        )
    Console(width=110).print(table)


if __name__ == "__main__":
    main()
