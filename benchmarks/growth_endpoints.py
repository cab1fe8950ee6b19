"""Every operation of the gateway, and the commands that need a running Halocline."""

import json
import re
import statistics
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
from websockets.sync.client import connect

from benchmarks.capacity import cpu_s
from benchmarks.growth_inputs import Timings, command_s, scene, soundings
from halocline_services.alarms.book import AlarmBook
from halocline_services.alarms.history_file import open_history
from halocline_simulators.sonar import frames
from tests.alarms.findings import report
from tests.rig import Rig, wait_until
from tests.system.feeds import playing

SENSOR_PATHS = (
    *("maps/neuroscale", "maps/dissimilarity", "maps/contacts", "filter", "bearing-time", "spectrum"),
    *("beams/9/spectrum", "beams/9/lofargram", "beams/9/demon", "beams/9/audio", "beams/9/audio.wav"),
    *("bearing-time/past", "beams/9/lofargram/past", "levels", "levels/long-term", "names"),
    *("maps/sounds", "maps/atlas"),
)
OTHER_PATHS = (
    *("/healthz", "/metrics", "/api/sensors", "/api/alarms", "/api/alarms/events?after=500"),
    *("/api/alarms/history", "/api/alarms/history.csv", "/api/alarms/log", "/api/health", "/api/sensors/bow"),
    *("/api/sensors/line/maps/som", "/api/sensors/line/maps/bodies", "/api/alarms/summary"),
    *(f"/api/alarms/history?{search}" for search in ("find=nowhere", "frequency_hz=517", "state=missed")),
    *("/api/sensors/line/maps/sections", "/livez", "/api/session"),
    *(f"/api/site/{path}" for path in ("tracks", "chart", "layers")),
)
SITE = "[sensors.bow]\nlatitude_deg = 50\nlongitude_deg = 0\nheading_deg = 0\n"
TOKEN = "for-the-growth-benchmark-only"
EVIDENCE_PATHS = ("/evidence.wav", "/evidence/lofargram")
DETECTION = {"kind": "click", "hold_s": 600}
ACTIONS = {"/acknowledge": None, "/shelve": {"seconds": 60}, "/unshelve": None, "/note": {"text": "seen"}}


class Taker(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response_only(204)
        self.end_headers()


@contextmanager
def webhook() -> Iterator[str]:
    with HTTPServer(("127.0.0.1", 0), Taker) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def first_values_s(rig: Rig, paths: list[str]) -> float:
    address, login = f"ws://127.0.0.1:{rig.http_port}/ws", {"Authorization": f"Bearer {TOKEN}"}
    with connect(address, additional_headers=login, max_size=None, proxy=None) as socket:
        started, missing = time.perf_counter(), set(paths)
        socket.send(json.dumps({"subscribe": paths}))
        while missing:
            missing.discard(json.loads(socket.recv(60))["path"])
        return time.perf_counter() - started


def check_complete(rig: Rig, answers: list[httpx.Response]) -> None:
    made = {f"{answer.request.method.lower()} {answer.url.path}" for answer in answers}
    for path, methods in rig.get("/openapi.json")["paths"].items():
        for method in methods:
            pattern = re.sub(r"\{\w+\}", "[^/]+", f"{method} {path}")
            assert any(re.fullmatch(pattern, one) for one in made), f"{method} {path} was not timed"


def endpoints(folder: Path, scale: int) -> Timings:
    """With 25 or 250 beams, 11 or 110 receivers, 10 or 100 names, and 1,000 or 10,000 past alarms."""
    with Rig(folder / "up") as rig, webhook() as hook:
        rig.http.headers["Authorization"], answers = f"Bearer {TOKEN}", []

        def timed(method: str, path: str, body: object = None, times: int = 5) -> tuple[str, float]:
            answers.extend(rig.http.request(method, path, json=body).raise_for_status() for _ in range(times))
            name = re.sub(r"bow-\d+-\w+|(?<=time=).*", "…", f"{method} {path}")
            return name, statistics.median(answer.elapsed.total_seconds() for answer in answers[-times:])

        rig.data_dir.mkdir(parents=True)
        with closing(open_history(rig.data_dir)) as history:
            book, now = AlarmBook(history), time.time()
            for number in range(1000 * scale):
                book.take(report(now, ended={str(number): 7.0}, sensor="past"), now)
            history.set_mark("published", len(book.commit()))
            history.commit()
        (config := rig.folder / "site.toml").write_text(
            f'webhook = "{hook}"\noperator_token = "{TOKEN}"\n{SITE}'
        )
        program = rig.up("--no-simulators", "--config", config)
        yield "halocline up, until healthy: 1,000 and 10,000 alarms", cpu_s(program)
        for command in "alarms --after 0", "test-alarm":
            yield (
                f"halocline {command}: the same",
                command_s(f"{command} --url {rig.url} --config {config}", folder),
            )
        yield "halocline backup: the same", command_s(f"backup copy --data-dir {rig.data_dir}", folder)
        with playing(rig, soundings(scale), "line") as player:
            player.join()
        with playing(rig, frames(scene(25 * scale, 4096), duration_s=70), speed=8) as player:
            wait_until(lambda: rig.get("/api/sensors/bow")["state"] == "live")
            yield timed("POST", "/api/sensors/bow/filter/learn")
            player.join()
        wait_until(lambda: rig.get("/api/sensors/bow")["state"] == "ended")
        contact = rig.get("/api/alarms/history?sensor=bow&kind=sonar_contact")[0]["id"]
        alarm = f"/api/alarms/{contact}"
        reads = (*OTHER_PATHS, *(f"/api/sensors/bow/{path}" for path in SENSOR_PATHS))
        clip, now = f"/api/sensors/bow/sounds/{contact}", rig.get("/api/sensors/bow")["time"]
        for path in (*reads, alarm, *(alarm + path for path in EVIDENCE_PATHS), clip, f"{clip}/audio.wav"):
            yield timed("GET", path)
        yield timed("GET", f"/api/site/chart/past?time={now - 10}")
        followed = [
            path for path in reads if path.startswith("/api/") and not re.search("wav|csv|session", path)
        ]
        yield "the WebSocket: the first values of all those paths", first_values_s(rig, followed)
        # The contact ended with its feed, and only an active alarm can be shelved.
        yield timed("POST", "/api/sensors/bow/detections", DETECTION)
        active = answers[-1].json()["id"]
        for path, body in ACTIONS.items():
            yield timed("POST", f"/api/alarms/{active}{path}", body)
        yield timed("POST", "/api/alarms/acknowledge", {"ids": [contact]})
        yield timed("PUT", f"/api/sensors/bow/names/{contact}", {"name": "ferry"})
        [named] = answers[-1].json()["names"]
        names = [named | {"id": str(number), "name": f"boat {number}"} for number in range(10 * scale)]
        yield timed("POST", "/api/sensors/bow/names", {"names": names})
        yield timed("DELETE", "/api/sensors/bow/names/0", times=1)
        yield timed("POST", "/api/session", {"token": TOKEN})
        yield timed("DELETE", "/api/session", times=1)
        yield timed("DELETE", "/api/sensors/bow", times=1)
        check_complete(rig, answers)
