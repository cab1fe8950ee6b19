"""Drives `halocline up` through Mosquitto with many live arrays, and prints what it sustains.

python -m benchmarks.capacity [--arrays 48] [--minutes 10] [--only load|single|demo|offline]
"""

import argparse
import math
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgpack
import numpy as np
import orjson
from rich.console import Console
from rich.table import Table
from websockets.sync.client import connect

from benchmarks import load, offline_chain
from halocline_simulators.sonar import Broadband, Scene, Simulator, Target, Tonal
from tests.rig import HALOCLINE, Program, Rig, wait_until

Row = tuple[str, str, str]

TARGET_BEAMS = (11.4, 29.0, 47.6)
LOOP_S = 120
SETTLED_AFTER_S = 30  # by then every array has learned its filter and fitted its first map
BUFFERS_FULL_S = 135  # two minutes of lofargram


def scene() -> Scene:
    """Three weak vessels. Each line fits the loop a whole number of times, so the seam is silent."""
    return Scene(
        targets=[
            Target(
                beam=beam,
                tonals=[Tonal(frequency_hz=base_hz * n, snr_db=14 - n) for n in (1, 2, 3)],
                broadband=Broadband(snr_db=-15),
            )
            for beam, base_hz in zip(TARGET_BEAMS, (97.35, 171.7, 263.45), strict=True)
        ]
    )


@dataclass
class Run:
    frames_sent: int
    frames_received: int
    alarmed: int
    other_contacts: int
    maps_skipped: int
    map_latency_s: list[float]
    rest_s: list[float]
    pss_mb: float
    cpu_s: dict[str, float]


def pss_mb(program: Program) -> float:
    return sum(process.memory_full_info().pss for process in program.family()) / 1e6


def cpu_s(program: Program) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in program.family())


def drive(folder: Path, recording: Path, arrays: int, seconds: float) -> Run:
    folder.mkdir()
    with Rig(folder, "mosquitto") as rig:
        up, start = rig.up("--no-simulators"), time.time() + 1
        starts, idle_cpu_s = load.start_times(arrays, start), cpu_s(up)
        sender = rig.start(
            "load",
            [sys.executable, "-m", "benchmarks.load", rig.mqtt_port, arrays, start, seconds, recording],
        )
        latency_s, rest_s, end = [], [], start + seconds - 1
        time.sleep(start + SETTLED_AFTER_S - time.time())
        watcher = threading.Thread(target=lambda: latency_s.extend(map_latencies(rig, starts, end)))
        watcher.start()
        chance = np.random.default_rng(0)
        while time.time() < end:
            asked = time.perf_counter()
            rig.http.get(f"/api/sensors/{chance.choice(list(starts))}/maps/neuroscale").raise_for_status()
            rest_s.append(time.perf_counter() - asked)
            time.sleep(chance.uniform(0, 0.4))
        active, services = rig.get("/api/alarms"), rig.get("/api/health")["services"]
        spent = {
            "halocline up": cpu_s(up) - idle_cpu_s,
            "Mosquitto": cpu_s(rig.broker),
            "load": cpu_s(sender),
        }
        memory_mb = pss_mb(up)
        watcher.join()
        sender.process.wait()
        wait_until(lambda: all(sensor["state"] != "live" for sensor in rig.get("/api/sensors")))
        contacts = {event["id"] for event in rig.history() if event["kind"] == "sonar_contact"}
        alarmed = {
            (alarm["sensor"], beam)
            for alarm in active
            for beam in TARGET_BEAMS
            if abs(alarm.get("beam", math.inf) - beam) <= 0.5 and not alarm["stale"]
        }
        return Run(
            frames_sent=arrays * round(seconds / load.FRAME_S),
            frames_received=sum(sensor["frames_received"] for sensor in rig.get("/api/sensors")),
            alarmed=len(alarmed),
            other_contacts=len(contacts) - len(alarmed),
            maps_skipped=sum(service["updates_skipped"] for service in services),
            map_latency_s=latency_s,
            rest_s=rest_s,
            pss_mb=memory_mb,
            cpu_s=spent | {f"  of it {one['name']}": one["cpu_s"] for one in services if one["cpu_s"] > 0.2},
        )


def map_latencies(rig: Rig, starts: dict[str, float], end: float) -> Iterator[float]:
    """From when the frame that completes a map was due to be published, until this client has the map."""
    seen: dict[str, int] = defaultdict(int)
    with connect(f"ws://127.0.0.1:{rig.http_port}/ws?format=msgpack", compression=None, proxy=None) as socket:
        socket.send(
            orjson.dumps({"subscribe": [f"/api/sensors/{one}/maps/neuroscale" for one in starts]}).decode()
        )
        while time.time() < end:
            message = msgpack.unpackb(socket.recv())
            sensor = message["path"].split("/")[3]
            seen[sensor] += 1
            if seen[sensor] > 1:  # the first is the current value, not a new one
                yield (
                    time.time() - starts[sensor] - math.ceil(message["data"]["time"] - starts[sensor] - 1e-3)
                )


def p99_ms(seconds: list[float]) -> str:
    return f"{1e3 * np.percentile(seconds, 99):.0f} ms (median {1e3 * np.median(seconds):.0f})"


def load_rows(run: Run, arrays: int, seconds: float) -> Iterator[Row]:
    yield (
        f"{arrays} arrays for {seconds:.0f} s: frames lost",
        "0",
        f"{run.frames_sent - run.frames_received} of {run.frames_sent}",
    )
    yield "  targets alarmed at the end", "all", f"{run.alarmed} of {arrays * len(TARGET_BEAMS)}"
    yield "  other contacts (one in the loop recurs on many arrays)", "", str(run.other_contacts)
    yield "  map updates that gave way", "", str(run.maps_skipped)
    yield "  frame to WebSocket map, p99", "50 ms" if arrays == 1 else "250 ms", p99_ms(run.map_latency_s)
    yield "  map over REST as JSON, p99", "20 ms", p99_ms(run.rest_s)
    yield "  memory (PSS)", "", f"{run.pss_mb:.0f} MB"
    for name, spent_s in run.cpu_s.items():
        yield f"  CPU per array-second: {name}", "", f"{1e3 * spent_s / arrays / seconds:.1f} ms"


def demo_rows(folder: Path) -> Iterator[Row]:
    times_s = []
    for _ in range(5):
        started = time.perf_counter()
        subprocess.run([*HALOCLINE, "--help"], check=True, capture_output=True)
        times_s.append(time.perf_counter() - started)
    yield "halocline --help", "0.5 s", f"{np.median(times_s):.2f} s"
    with Rig(folder) as rig:
        started = time.perf_counter()
        up = rig.up()
        yield "halocline up to healthy", "5 s", f"{time.perf_counter() - started:.1f} s"
        time.sleep(BUFFERS_FULL_S)
        yield "halocline up with both simulators (PSS)", "400 MB", f"{pss_mb(up):.0f} MB"


def rows(folder: Path, arrays: int, seconds: float, parts: list[str]) -> Iterator[Row]:
    recording = folder / "recording.npy"
    np.save(recording, np.ascontiguousarray(Simulator(scene(), seed=2027).read(LOOP_S * load.RATE_HZ)))
    runs = {}
    for part, count, span_s in (("load", arrays, seconds), ("single", 1, min(seconds, BUFFERS_FULL_S))):
        if part in parts:
            runs[part] = drive(folder / part, recording, count, span_s)
            yield from load_rows(runs[part], count, span_s)
    if len(runs) == 2 and arrays > 1:
        each_mb = (runs["load"].pss_mb - runs["single"].pss_mb) / (arrays - 1)
        yield "memory for each further array", "80 MB", f"{each_mb:.0f} MB"
    if "demo" in parts:
        yield from demo_rows(folder)
    if "offline" in parts:
        yield from offline_chain.rows(folder, np.load(recording), load.RATE_HZ)


def main() -> None:
    parts = ["load", "single", "demo", "offline"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arrays", type=int, default=48)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    table = Table("measure", "goal", "measured")
    with tempfile.TemporaryDirectory() as folder:
        for row in rows(Path(folder), options.arrays, 60 * options.minutes, options.only):
            table.add_row(*row)
    Console(width=110).print(table)


if __name__ == "__main__":
    main()
