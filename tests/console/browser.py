"""Chromium, and a tab that notices errors and foreign requests."""

import shutil
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from tests.rig import wait_until

CHROMIUM = shutil.which("chromium")
PATIENCE_MS = 40_000
AXE = Path(__file__).parents[2] / "node_modules/axe-core/axe.min.js"

# Canvas and Web Audio leave nothing in the page to read, so what they are given is noted on the way.
_NOTE_TAKER = """
const note = (prototype, name, take) => {
  const original = prototype[name];
  prototype[name] = function (...given) { take(this, ...given); return original.apply(this, given); };
};
const drawing = CanvasRenderingContext2D.prototype;
note(drawing, "reset", ({ canvas }) => { canvas.labels = []; canvas.paints = (canvas.paints ?? 0) + 1; });
note(drawing, "fillText", ({ canvas }, text, x, y) => canvas.labels.push({ text, x, y }));
window.sounds = [];
window.beeps = [];
note(AudioBufferSourceNode.prototype, "start", ({ buffer, playbackRate }) =>
  sounds.push({ rate: buffer.sampleRate * playbackRate.value, samples: [...buffer.getChannelData(0)] }));
note(AudioScheduledSourceNode.prototype, "start", (node) => beeps.push(node.frequency.value));
"""


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        yield browser
        browser.close()


class PanelCanvas:
    """A panel's canvas."""

    def __init__(self, panel):
        self.canvas = panel.locator("canvas")

    def labels(self):
        return wait_until(lambda: self.canvas.evaluate("canvas => canvas.labels"), what="a picture")

    def texts(self):
        return [label["text"] for label in self.labels()]

    def label(self, text):
        """The lowest with this text, which for a number is the one on the x axis."""
        found = wait_until(lambda: [one for one in self.labels() if one["text"] == text], what=f"{text!r}")
        return max(found, key=lambda one: one["y"])

    def x_scale(self, *ticks):
        """From values to pixels, given two ticks, each as its value and its text."""
        return np.poly1d(
            np.polyfit([value for value, _ in ticks], [self.label(text)["x"] for _, text in ticks], 1)
        )

    def colour(self, x, y, height=1):
        """The mean red, green and blue of a strip one pixel wide."""
        read = """(canvas, [x, y, height]) => {
          const copy = new OffscreenCanvas(1, height).getContext("2d");
          copy.drawImage(canvas, -x, -y);
          return [...copy.getImageData(0, 0, 1, height).data];
        }"""
        return np.reshape(self.canvas.evaluate(read, [int(x), int(y), height]), (-1, 4)).mean(axis=0)[:3]

    def highest_amber(self):
        """The x and y of the topmost pixel in the colour of contacts and virtual sensors."""
        return self.canvas.evaluate("""(canvas) => {
          const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
          copy.drawImage(canvas, 0, 0);
          const pixels = new Uint32Array(copy.getImageData(0, 0, canvas.width, canvas.height).data.buffer);
          const at = pixels.indexOf(0xff40b8f5);
          return at < 0 ? null : [at % canvas.width, at / canvas.width];
        }""")

    def click(self, x, y):
        self.canvas.click(position={"x": float(x), "y": float(y)})

    def wait_for_paints(self, count):
        before = self.canvas.evaluate("canvas => canvas.paints")
        wait_until(lambda: self.canvas.evaluate("canvas => canvas.paints") >= before + count)


class Tab:
    def __init__(self, context, url):
        self.url, self.errors = url, []
        self.page = page = context.new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.add_init_script(_NOTE_TAKER)
        page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        page.on("pageerror", lambda error: self.errors.append(error.stack))
        page.on("request", lambda request: self._check(request.url))
        page.on("websocket", lambda socket: self._check(socket.url.replace("ws", "http", 1)))

    def _check(self, url):
        if not url.startswith((self.url, "data:", "blob:")):
            self.errors.append(f"a request to {url}")

    def take_error(self):
        """One that was provoked. Asking the page anything lets its events through."""
        wait_until(lambda: self.page.evaluate("true") and self.errors, what="an error")
        return self.errors.pop()

    def open(self, route=""):
        self.page.goto(f"{self.url}#{route}")
        return self

    @property
    def route(self):
        return dict(parse_qsl(urlsplit(self.page.evaluate("location.href")).fragment))

    def panel(self, title):
        return self.page.locator(f'.panel[aria-label="{title}"]')

    def picture(self, title):
        return PanelCanvas(self.panel(title))

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def serious_faults(self):
        """What axe-core finds in the page as it stands."""
        if not AXE.exists():
            pytest.skip("axe-core is not installed: run npm install")
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(AXE.read_text("utf-8"))
        found = self.page.evaluate("axe.run({resultTypes: ['violations'], preload: false})")["violations"]
        serious = [fault for fault in found if fault["impact"] in ("serious", "critical")]
        return [(fault["id"], node["html"][:120]) for fault in serious for node in fault["nodes"][:3]]

    def traces(self, title):
        """What plotly has drawn in a panel."""
        read = "chart => chart.data?.map(({x, y}) => ({x: [...(x ?? [])], y: [...y]}))"
        return wait_until(lambda: self.panel(title).locator(".chart").evaluate(read), what=title)
