"""What the live path costs apart from the stages, and what a contact adds to the history.

python -m benchmarks.live_path [--arrays 96] [--seconds 20] [--only alarms watched frames history]
"""

import argparse
import heapq
import json
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import paho.mqtt.client as mqtt
import psutil
from rich.console import Console
from rich.table import Table
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from benchmarks import load
from benchmarks.capacity import cpu_s, scene
from halocline.packing import pack, unpack
from halocline.wire.findings import Findings
from halocline.wire.ingested import SensorStatus
from halocline.wire.message import Message
from halocline_services.alarms.book import AlarmBook
from halocline_services.alarms.history import History
from halocline_services.analysis.offline import Offline
from halocline_services.pipeline.health import HEARTBEATS
from halocline_services.settings import Settings
from halocline_simulators.sonar import Simulator, Target, Tonal, frames
from tests.rig import Rig, wait_until, working
from tests.system.feeds import small_scene

Row = tuple[str, str]

SETTLED_AFTER_S = 25  # by then an array has its contacts, its filter and its map
DAY_S = 86400
_INGEST_ALONE = """
from halocline_services.host.assignment import Assignment
from halocline_services.host.children import preload
from halocline_services.host.process import run_services
from halocline_services.host.router import host_of, worker_modules
from halocline_services.settings import load_settings
import json
import sys
import threading
preload(worker_modules([alone := Assignment(("ingest",))]))
run_services(load_settings(None, broker=sys.argv[1], data_dir=sys.argv[2]), [host_of(alone)])
"""


def seconds_said(seconds: int) -> list[list[Message]]:
    """What one array's stages publish, second by second."""
    offline, said = Offline("array", Settings()), [[] for _ in range(SETTLED_AFTER_S + seconds)]
    for frame in frames(scene(), 2027, 1.8e9, duration_s=len(said)):
        messages = offline.feed(frame).messages
        said[int(frame.time - 1.8e9)] += [
            one for one in messages if one.RETAINED or isinstance(one, Findings)
        ]
    status = offline.ask("ingest", "status").data
    return [[*second, SensorStatus(**status)] for second in said[SETTLED_AFTER_S:]]


def follow_maps(rig: Rig, sensors: list[str], received: list[int]) -> None:
    paths = [f"/api/sensors/{sensor}/maps/neuroscale" for sensor in sensors]
    address = f"ws://127.0.0.1:{rig.http_port}/ws?format=msgpack"
    with suppress(ConnectionClosed), connect(address, compression=None, proxy=None) as socket:
        socket.send(json.dumps({"subscribe": paths}))
        for message in socket:
            received.append(len(message))


def alarm_rows(folder: Path, arrays: int, seconds: int, *, watched: bool) -> Iterator[Row]:
    """One array's messages go out under every array's name, each at its own phase."""
    said = [[(one, unpack(one.encode())) for one in second] for second in seconds_said(seconds + 4)]
    with Rig(folder, "mosquitto") as rig:
        rig.start_broker()
        beats, programs = rig.subscribe(HEARTBEATS), {name: rig.run(name) for name in ("alarms", "gateway")}
        wait_until(lambda: working(beats) >= programs.keys())
        client, before = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2), {}
        client.connect("127.0.0.1", rig.mqtt_port, keepalive=0)
        client.loop_start()
        processes = {name: psutil.Process(program.process.pid) for name, program in programs.items()}
        due = [(start, sensor, 0) for sensor, start in load.start_times(arrays, time.time()).items()]
        heapq.heapify(due)
        maps: list[int] = []
        if watched:
            threading.Thread(
                target=follow_maps, args=(rig, [one[1] for one in due], maps), daemon=True
            ).start()
        while due:
            at, sensor, second = heapq.heappop(due)
            if second == 4 and not before:
                before = {name: sum(one.cpu_times()[:2]) for name, one in processes.items()}
            time.sleep(max(at - time.time(), 0))
            for message, fields in said[second]:
                own = {"findings": [one | {"key": sensor + one["key"]} for one in fields.get("findings", ())]}
                payload = pack(fields | {"sensor": sensor} | (own if "findings" in fields else {}))
                client.publish(message.topic.replace("array", sensor, 1), payload, retain=message.RETAINED)
            if second + 1 < len(said):
                heapq.heappush(due, (at + 1, sensor, second + 1))
        for name, process in processes.items():
            spent_s = sum(process.cpu_times()[:2]) - before[name]
            yield f"{name}, for an array-second", f"{1e3 * spent_s / arrays / seconds:.2f} ms"
        contacts = [alarm for alarm in rig.get("/api/alarms") if alarm["kind"] == "sonar_contact"]
        yield "  active contacts", str(sum(not alarm["stale"] for alarm in contacts))
        yield "  maps sent over the WebSocket", str(len(maps))
        client.disconnect()


def frame_rows(folder: Path, arrays: int, seconds: int) -> Iterator[Row]:
    recording = folder / "recording.npy"
    np.save(recording, np.ascontiguousarray(Simulator(scene(), seed=2027).read(10 * load.RATE_HZ)))
    with Rig(folder, "mosquitto") as rig:
        rig.start_broker()
        beats = rig.subscribe(HEARTBEATS)
        host = rig.start("ingest", [sys.executable, "-c", _INGEST_ALONE, rig.broker_url, rig.data_dir])
        wait_until(lambda: working(beats))
        start = time.time() + 1
        arguments = rig.mqtt_port, arrays, start, seconds + 5, recording
        sender = rig.start("load", [sys.executable, "-m", "benchmarks.load", *arguments])

        def spent() -> np.ndarray:
            router_s = sum(psutil.Process(host.process.pid).cpu_times()[:2])
            return np.array([router_s, cpu_s(host) - router_s, cpu_s(rig.broker), cpu_s(sender)])

        time.sleep(start + 4 - time.time())
        before = spent()
        time.sleep(seconds)
        names = "router", "worker with ingest alone", "Mosquitto", "the load's publisher"
        for name, spent_s in zip(names, spent() - before, strict=True):
            yield f"{name}, for an array-second", f"{1e3 * spent_s / arrays / seconds:.2f} ms"


def history_rows(folder: Path) -> Iterator[Row]:
    """The detector's findings on a moving vessel over twenty minutes, again and again for a day."""
    lines = [Tonal(frequency_hz=47.3 * harmonic, snr_db=16) for harmonic in range(2, 8)]
    vessel = Target(beam=4, beam_rate_per_s=0.02, tonals=lines)
    offline = Offline("bow", Settings(), ("ingest", "detect"))
    heard = [
        one
        for frame in frames(small_scene(vessel), 1, 1.8e9, duration_s=1200)
        for one in offline.feed(frame).messages
    ]
    reports = [one for one in heard if isinstance(one, Findings) and len(one.findings) == 1]
    chance, path = np.random.default_rng(0), folder / "alarms.sqlite"
    with closing(History(path)) as history:
        book = AlarmBook(history)
        for second in range(DAY_S):
            report = reports[second % len(reports)].model_copy(update={"time": 1.8e9 + second})
            book.take(report, report.time + chance.uniform(0.01, 0.05))
            history.pack(history.mark("sequence"))
            if second % 100 == 0:
                book.commit()
        book.commit()
        events = history.mark("sequence")
    yield f"history for a day of one active contact ({events} events)", f"{path.stat().st_size / 1e6:.2f} MB"


def main() -> None:
    parts = ["alarms", "watched", "frames", "history"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arrays", type=int, default=96)
    parser.add_argument("--seconds", type=int, default=20)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options, table = parser.parse_args(), Table("measure", "measured")
    for part in options.only:
        with tempfile.TemporaryDirectory() as name:
            load_ = Path(name), options.arrays, options.seconds
            rows = {
                "alarms": alarm_rows(*load_, watched=False),
                "watched": alarm_rows(*load_, watched=True),
                "frames": frame_rows(*load_),
                "history": history_rows(Path(name)),
            }
            for row in rows[part]:
                table.add_row(*row)
            table.add_section()
    Console().print(table)


if __name__ == "__main__":
    main()
