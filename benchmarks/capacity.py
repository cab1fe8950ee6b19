"""Drives `halocline up` through Mosquitto with many live sonars, and prints what it sustains.

python -m benchmarks.capacity [--only PART …] [--sensors N] [--minutes 10] [--no-umap]

The parts `beams`, `hydrophones` and `lone` are loads, by default of as many sensors as their goals name.
`single` is one array of beams, `demo` the start and the demo's memory, and `offline` is `analyze`.
A short run can lose no frame and yet fall behind, so read its lag and the cores in use too.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import msgpack
import numpy as np
import orjson
from rich.console import Console
from rich.table import Table
from websockets.sync.client import connect

from benchmarks import load, offline_chain
from benchmarks.array_scenes import LINE
from halocline_simulators.sonar import Beams, Broadband, Elements, Scene, Simulator, Target, Tonal
from tests.rig import HALOCLINE, Program, Rig, wait_until

Row = tuple[str, str, str]

BASES_HZ = (97.35, 171.7, 263.45)  # each fits the loop a whole number of times, so the seam is silent
TARGET_BEAMS = (11.4, 29.0, 47.6)
TARGET_BEARINGS_DEG = (320.0, 5.0, 35.0)
LOOP_S = 120
SETTLED_AFTER_S = 30  # by then every array has learned its filter and fitted its first map
BUFFERS_FULL_S = 135  # two minutes of lofargram


def weak_vessel(base_hz: float, gain_db: float = 0, **place: float) -> Target:
    """`gain_db` is what the array will add."""
    tonals = [Tonal(frequency_hz=base_hz * n, snr_db=14 - n - gain_db) for n in (1, 2, 3)]
    return Target(tonals=tonals, broadband=Broadband(snr_db=-15 - gain_db), **place)


def scene() -> Scene:
    return Scene(targets=[weak_vessel(hz, beam=at) for at, hz in zip(TARGET_BEAMS, BASES_HZ, strict=True)])


def line_scene() -> Scene:
    places = zip(TARGET_BEARINGS_DEG, BASES_HZ, strict=True)
    targets = [weak_vessel(hz, gain_db=10, bearing_deg=at) for at, hz in places]
    return Scene(elements=Elements(xyz_m=LINE.tolist()), targets=targets)


def is_on_bearing(alarm: dict, bearing_deg: float) -> bool:
    either = (alarm["bearing_deg"], alarm["mirror_bearing_deg"])
    return any(abs((one - bearing_deg + 180) % 360 - 180) <= 3 for one in either if one is not None)


@dataclass(frozen=True, eq=False)
class LoadKind:
    name: str
    goal: int
    scene: Scene
    is_of: Callable[[dict, Target], bool]
    """Whether a contact's alarm is of this target."""
    fields: dict = field(default_factory=dict)
    as_int16: bool = False

    @property
    def maps_are_watched(self) -> bool:
        """Nobody would follow the 320 kB a second of each of 200 hydrophones."""
        return self.scene.channels > 1


KINDS = {
    "beams": LoadKind("64-beam arrays", 96, scene(), lambda alarm, it: abs(alarm["beam"] - it.beam) <= 0.5),
    "hydrophones": LoadKind(
        "arrays of 32 hydrophones",
        48,
        line_scene(),
        lambda alarm, it: is_on_bearing(alarm, it.bearing_deg),
        {"channels": "hydrophones", "element_xyz_m": LINE.tolist()},
    ),
    "lone": LoadKind(
        "lone 48 kHz hydrophones",
        200,
        Scene(sample_rate_hz=48_000, beams=Beams(count=1), targets=[weak_vessel(BASES_HZ[0], beam=0)]),
        lambda alarm, it: any(abs(hz - it.tonals[0].frequency_hz) < 1 for hz in alarm["tonals_hz"]),
        {"sample_rate_hz": 48_000},
        as_int16=True,
    ),
}


@dataclass
class Run:
    frames_sent: int
    frames_received: int
    alarmed: int
    other_contacts: int
    maps_skipped: int
    lag_s: float
    sender_late_s: float
    map_latency_s: list[float]
    rest_s: list[float]
    refused: int
    pss_mb: float
    cores: dict[str, float]
    """CPU seconds for each second, once the sensors have settled."""


def pss_mb(program: Program) -> float:
    return sum(process.memory_full_info().pss for process in program.family()) / 1e6


def cpu_s(program: Program) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in program.family())


@cache
def recording_of(kind: LoadKind, folder: Path) -> Path:
    samples = Simulator(kind.scene, seed=2027).read(round(LOOP_S * kind.scene.sample_rate_hz))
    path = folder / f"{kind.name}.npy"
    np.save(path, np.ascontiguousarray((samples * 2**15).astype(np.int16) if kind.as_int16 else samples))
    return path


def drive(folder: Path, kind: LoadKind, sensors: int, seconds: float) -> Run:
    recording = recording_of(kind, folder)
    with Rig(tempfile.mkdtemp(dir=folder), "mosquitto") as rig, ThreadPoolExecutor(1) as watcher:
        up, start = rig.up("--no-simulators"), time.time() + 1
        starts, end = load.start_times(sensors, start), start + seconds - 1
        arguments = rig.mqtt_port, sensors, start, seconds, recording, json.dumps(kind.fields)
        sender = rig.start("load", [sys.executable, "-m", "benchmarks.load", *arguments])

        def spent() -> dict[str, float]:
            programs = {"halocline up": up, "Mosquitto": rig.broker, "load": sender}
            return {"clock": time.time(), **{name: cpu_s(one) for name, one in programs.items()}} | {
                f"  of it {one['name']}": one["cpu_s"] for one in rig.get("/api/health")["services"]
            }

        time.sleep(start + SETTLED_AFTER_S - time.time())
        before, answers, chance = spent(), [], np.random.default_rng(0)
        latency_s = watcher.submit(list, map_latencies(rig, starts, end) if kind.maps_are_watched else [])
        view = "maps/neuroscale" if kind.maps_are_watched else "spectrum"
        while time.time() < end:
            answers.append(rig.http.get(f"/api/sensors/{chance.choice(list(starts))}/{view}"))
            time.sleep(chance.uniform(0, 0.4))
        used = {name: total - before.get(name, 0) for name, total in spent().items()}
        span_s = used.pop("clock")
        active, services = rig.get("/api/alarms"), rig.get("/api/health")["services"]
        memory_mb = pss_mb(up)
        assert sender.process.wait() == 0, sender.output()
        wait_until(lambda: all(sensor["state"] != "live" for sensor in rig.get("/api/sensors")))
        contacts = {event["id"] for event in rig.history() if event["kind"] == "sonar_contact"}
        alarmed = {
            (alarm["sensor"], number)
            for alarm in active
            for number, target in enumerate(kind.scene.targets)
            if alarm["kind"] == "sonar_contact" and not alarm["stale"] and kind.is_of(alarm, target)
        }
        return Run(
            frames_sent=sensors * round(seconds / load.FRAME_S),
            frames_received=sum(sensor["frames_received"] for sensor in rig.get("/api/sensors")),
            alarmed=len(alarmed),
            other_contacts=len(contacts) - len(alarmed),
            maps_skipped=sum(service["updates_skipped"] for service in services),
            lag_s=max(service["lag_s"] for service in services),
            sender_late_s=float(sender.output()),
            map_latency_s=latency_s.result(),
            rest_s=[answer.elapsed.total_seconds() for answer in answers if answer.is_success],
            refused=sum(not answer.is_success for answer in answers),
            pss_mb=memory_mb,
            cores={name: used_s / span_s for name, used_s in used.items() if used_s > 0},
        )


def map_latencies(rig: Rig, starts: dict[str, float], end: float) -> Iterator[float]:
    """From when the frame that completes a map was due to be published, until this client has the map."""
    seen: dict[str, int] = defaultdict(int)
    with connect(f"ws://127.0.0.1:{rig.http_port}/ws?format=msgpack", compression=None, proxy=None) as socket:
        socket.send(
            orjson.dumps({"subscribe": [f"/api/sensors/{one}/maps/neuroscale" for one in starts]}).decode()
        )
        with suppress(TimeoutError):
            while time.time() < end:
                message = msgpack.unpackb(socket.recv(timeout=max(end - time.time(), 0)))
                sensor = message["path"].split("/")[3]
                seen[sensor] += 1
                if seen[sensor] > 1 and message["data"]:  # the first is the current value, not a new one
                    yield (
                        time.time()
                        - starts[sensor]
                        - math.ceil(message["data"]["time"] - starts[sensor] - 1e-3)
                    )


def p99_ms(seconds: list[float]) -> str:
    if not seconds:
        return "none came"
    return f"{1e3 * np.percentile(seconds, 99):.0f} ms (median {1e3 * np.median(seconds):.0f})"


def load_rows(run: Run, kind: LoadKind, sensors: int, seconds: float) -> Iterator[Row]:
    """The goals for delay are release 0.1.0's figures, and a quarter more."""
    lost = f"{run.frames_sent - run.frames_received} of {run.frames_sent}"
    yield f"{sensors} {kind.name} for {seconds:.0f} s: frames lost", f"0 with {kind.goal}", lost
    yield "  targets alarmed at the end", "all", f"{run.alarmed} of {sensors * len(kind.scene.targets)}"
    yield "  other contacts (one in the loop recurs on many sensors)", "", str(run.other_contacts)
    yield (
        "  lag at the end: Halocline; the load",
        "under 1 s",
        f"{run.lag_s:.1f} s; {run.sender_late_s:.1f} s",
    )
    busy = sum(cores for name, cores in run.cores.items() if not name.startswith(" "))
    yield "  cores in use, with broker and load", "under 2", f"{busy:.2f}"
    if kind.maps_are_watched:
        yield "  map updates that gave way", "", str(run.maps_skipped)
        yield (
            "  frame to WebSocket map, p99",
            "50 ms" if sensors == 1 else "260 ms",
            p99_ms(run.map_latency_s),
        )
    yield (
        f"  {'map' if kind.maps_are_watched else 'spectrum'} over REST as JSON, p99",
        "14 ms",
        p99_ms(run.rest_s),
    )
    yield "  requests that failed", "0", str(run.refused)
    yield "  memory (PSS)", "", f"{run.pss_mb:.0f} MB"
    for name, cores in run.cores.items():
        yield f"  CPU for a sensor's second: {name}", "", f"{1e3 * cores / sensors:.1f} ms"


def demo_rows(folder: Path) -> Iterator[Row]:
    times_s = []
    for _ in range(5):
        started = time.perf_counter()
        subprocess.run([*HALOCLINE, "--help"], check=True, capture_output=True)
        times_s.append(time.perf_counter() - started)
    yield "halocline --help", "0.11 s", f"{np.median(times_s):.2f} s"
    with Rig(folder) as rig:
        started = time.perf_counter()
        up = rig.up()
        yield "halocline up to healthy", "3.3 s", f"{time.perf_counter() - started:.1f} s"
        time.sleep(BUFFERS_FULL_S)
        yield "halocline up with both simulators (PSS)", "468 MB", f"{pss_mb(up):.0f} MB"


def rows(folder: Path, options: argparse.Namespace) -> Iterator[Row]:
    seconds, beams, memory_mb = 60 * options.minutes, KINDS["beams"], {}
    loads = [
        (kind, options.sensors or kind.goal, seconds) for part, kind in KINDS.items() if part in options.only
    ]
    if "single" in options.only:
        loads.append((beams, 1, min(seconds, BUFFERS_FULL_S)))
    for kind, sensors, span_s in loads:
        run = drive(folder, kind, sensors, span_s)
        yield from load_rows(run, kind, sensors, span_s)
        if kind is beams:
            memory_mb[sensors] = run.pss_mb
    if len(memory_mb) == 2:
        most = max(memory_mb)
        yield (
            "memory for each further array",
            "40 MB",
            f"{(memory_mb[most] - memory_mb[1]) / (most - 1):.0f} MB",
        )
    if "demo" in options.only:
        yield from demo_rows(folder)
    if "offline" in options.only:
        samples = np.load(recording_of(beams, folder))
        yield from offline_chain.rows(folder, samples, load.RATE_HZ, seconds, not options.no_umap)


def main() -> None:
    parts = [*KINDS, "single", "demo", "offline"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sensors", type=int)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--no-umap", action="store_true")
    options = parser.parse_args()
    if 60 * options.minutes < SETTLED_AFTER_S + 5:
        parser.error(f"the first {SETTLED_AFTER_S} s are not measured, so a run must be longer")
    table = Table("measure", "goal", "measured")
    try:
        with tempfile.TemporaryDirectory() as folder:
            for row in rows(Path(folder), options):
                table.add_row(*row)
    finally:
        Console(width=110).print(table)


if __name__ == "__main__":
    main()
