"""Playwright drives only its own build of Firefox, so this speaks WebDriver BiDi to the installed one."""

import itertools
import json
import shutil
import subprocess

import pytest
from websockets.sync.client import connect

from tests.console.conftest import TOKENS
from tests.rig import wait_until

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
HAS_A_TRACK = """(() => {
  const canvas = document.querySelector(".bearing-time canvas");
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  return new Uint32Array(data.buffer).includes(0xff40b8f5);
})()"""


class Firefox:
    def __init__(self, socket):
        self.errors = []
        self._socket, self._ids = socket, itertools.count()
        self._call("session.new", capabilities={})
        self._call("session.subscribe", events=["log.entryAdded"])
        self._tab = self._call("browsingContext.getTree")["contexts"][0]["context"]

    def open(self, url):
        self._call("browsingContext.navigate", context=self._tab, url=url, wait="complete")

    def evaluate(self, expression):
        """None if it raises."""
        target = {"context": self._tab}
        outcome = self._call("script.evaluate", expression=expression, target=target, awaitPromise=True)
        return outcome.get("result", {}).get("value")

    def text(self, selector):
        return self.evaluate(f"document.querySelector({selector!r}).textContent") or ""

    def type(self, text):
        strokes = [{"type": stroke, "value": key} for key in text for stroke in ("keyDown", "keyUp")]
        keyboard = {"type": "key", "id": "keys", "actions": strokes}
        self._call("input.performActions", context=self._tab, actions=[keyboard])

    def _call(self, method, **parameters):
        self._socket.send(json.dumps({"id": next(self._ids), "method": method, "params": parameters}))
        while (message := json.loads(self._socket.recv(timeout=120)))["type"] == "event":
            if message["params"]["level"] == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]


@pytest.fixture
def firefox(tmp_path):
    if FIREFOX is None:
        pytest.skip("Firefox is not installed")
    (tmp_path / "user.js").write_text('user_pref("network.dns.disabled", true);')  # so that it calls nobody
    command = [FIREFOX, "--headless", "--no-remote", "--profile", tmp_path, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            server = tmp_path / "WebDriverBiDiServer.json"
            port = wait_until(
                lambda: server.exists() and json.loads(server.read_text() or "{}").get("ws_port")
            )
            with connect(f"ws://127.0.0.1:{port}/session", proxy=None, open_timeout=60) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()


def test_firefox_logs_in_draws_the_sonar_view_and_searches(pipeline, firefox):
    firefox.open(f"{pipeline.url}/#view=sonar")
    wait_until(lambda: firefox.evaluate("document.querySelector('.login input').focus() ?? true"))
    firefox.type(TOKENS["viewer"] + "\ue006")
    wait_until(lambda: "2 contacts · 1 body" in firefox.text(".verdict.sea"))
    wait_until(lambda: firefox.evaluate(HAS_A_TRACK))
    firefox.type("5")
    wait_until(lambda: "517 Hz" in firefox.text(".alarm-list tbody"))
    firefox.type("/700 Hz")
    wait_until(lambda: firefox.evaluate("document.querySelectorAll('.alarm-list tbody tr').length === 1"))
    assert "700 Hz" in firefox.text(".alarm-list tbody")
    assert firefox.errors == []
