"""What surrounds an installation: its sensor, intruders on that id, its clock and its webhook."""

import json
import os
import sys
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from pathlib import Path

from halocline.wire.publisher import Publisher
from halocline_simulators.sonar import Simulator
from tests.system.feeds import small_scene, vessel

SENSOR, RATE_HZ, FRAME_SAMPLES = "bow", 1024, 256
FRAME_S = FRAME_SAMPLES / RATE_HZ
STAYING_BEAMS, VISITED_BEAM, INTRUDERS_BEAM = (6, 16), 26, 11
VISITS_S, VISIT_S = range(30, 6000, 120), 30
HEAD_START_S = 12  # sent at once, so that the targets are found without a wait


class World:
    def __init__(self, folder: Path, broker_url: str) -> None:
        self.sent: list[int] = []
        """Each frame's checksum."""
        self.posted: list[dict] = []
        self.publisher: Publisher | None = None
        self._folder, self._broker_url = folder, broker_url
        self._stray_s = self._stalled_until = 0.0
        self._stop = threading.Event()
        self._threads: list[threading.Thread] = []
        self._judged: set[int] = set()
        self._judged_bytes = 0
        self._webhook = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        (folder / "judged").touch()
        self.set_clock(0)

    @property
    def environment(self) -> dict[str, str]:
        return {
            "PYTHONPATH": os.pathsep.join([str(Path(__file__).with_name("hooks")), *sys.path]),
            "CHAOS_FOLDER": str(self._folder),
            "CHAOS_FRAME_SAMPLES": str(FRAME_SAMPLES),
            "HALOCLINE_WEBHOOK": f"http://127.0.0.1:{self._webhook.server_port}/",
            "HALOCLINE_WORKERS": "1",
        }

    @contextmanager
    def running(self) -> Iterator[None]:
        self._spawn(self._webhook.serve_forever)
        self._spawn(self._sense)
        try:
            yield
        finally:
            self._stop.set()
            self._webhook.shutdown()
            self._webhook.server_close()
            for thread in self._threads:
                thread.join()

    def judged(self) -> set[int]:
        with (self._folder / "judged").open("rb") as file:
            file.seek(self._judged_bytes)
            lines = file.read().rpartition(b"\n")[0]
        self._judged_bytes += len(lines)
        self._judged.update(map(int, lines.split()))
        return self._judged

    def set_clock(self, error_s: float) -> None:
        """Only as Halocline's processes see it."""
        (new := self._folder / "new clock").symlink_to(str(error_s))
        new.replace(self._folder / "clock")

    def stamp_wrongly(self, error_s: float) -> None:
        self._stray_s = error_s

    def stall_webhook(self, seconds: float) -> None:
        self._stalled_until = time.monotonic() + seconds

    def intrude(self, source: str, seconds: float) -> None:
        def publish() -> None:
            with Publisher(SENSOR, self._broker_url, source=source) as publisher:
                blocks = self._paced(Simulator(small_scene(vessel(INTRUDERS_BEAM)), seed=1), time.time())
                for block, stamp in islice(blocks, round(seconds / FRAME_S)):
                    publisher.send_samples(block, RATE_HZ, time=stamp)

        self._spawn(publish)

    def _sense(self) -> None:
        visits = [vessel(VISITED_BEAM, start_s=start, end_s=start + VISIT_S) for start in VISITS_S]
        simulator = Simulator(small_scene(*map(vessel, STAYING_BEAMS), *visits), seed=5)
        with Publisher(SENSOR, self._broker_url) as self.publisher:
            for block, stamp in self._paced(simulator, time.time() - HEAD_START_S):
                stray_s, self._stray_s = self._stray_s, 0.0
                self.publisher.send_samples(block, RATE_HZ, time=stamp + stray_s)
                self.sent.append(zlib.crc32(block.tobytes()))

    def _paced(self, simulator: Simulator, stamp: float) -> Iterator[tuple]:
        while not self._stop.wait(max(stamp + FRAME_S - time.time(), 0)):
            yield simulator.read(FRAME_SAMPLES).astype("<f4"), stamp
            stamp += FRAME_S

    def _spawn(self, work) -> None:
        self._threads.append(threading.Thread(target=work))
        self._threads[-1].start()

    def _handler(self) -> type[BaseHTTPRequestHandler]:
        world = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                with suppress(OSError, ValueError):  # its sender was killed
                    event = json.loads(self.rfile.read(int(self.headers["content-length"] or 0)))
                    if (stalled_s := world._stalled_until - time.monotonic()) > 0:
                        world._stop.wait(stalled_s)
                        return
                    world.posted.append(event)
                    self.send_response(204)
                    self.end_headers()

            def log_message(self, *_) -> None:
                pass

        return Handler
