"""Times each public function, command and endpoint on an input, and on one ten times as large.

python -m benchmarks.growth [library] [chain] [commands] [endpoints]

Endpoints are timed by the clock and all else in processor time. By default every part runs.
"""

import resource
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table
from threadpoolctl import threadpool_limits

from benchmarks.capacity import cpu_s
from benchmarks.growth_library import BODY, functions
from halocline.em import forward
from halocline.wire.feeds import EmFrame
from halocline.wire.ingested import SensorStatus
from halocline_services.alarms.book import AlarmBook
from halocline_services.alarms.history_file import open_history
from halocline_services.analysis.offline import Offline
from halocline_services.settings import Settings
from halocline_simulators.sonar import Beams, Scene, frames
from tests.alarms.findings import report
from tests.rig import HALOCLINE, Rig, wait_until
from tests.system.feeds import playing, vessel

Timings = Iterator[tuple[str, float]]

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
    *(f"/api/site/{path}" for path in ("tracks", "chart", "layers")),
)
SITE = "[sensors.bow]\nlatitude_deg = 50\nlongitude_deg = 0\nheading_deg = 0\n"
EVIDENCE_PATHS = ("/evidence.wav", "/evidence/lofargram")
DETECTION = {"kind": "click", "hold_s": 600}
ACTIONS = {"/acknowledge": None, "/shelve": {"seconds": 60}, "/unshelve": None, "/note": {"text": "seen"}}


def scene(beams: int, rate_hz: int) -> Scene:
    return Scene(sample_rate_hz=rate_hz, beams=Beams(count=beams), targets=[vessel(9)])


def soundings(scale: int) -> list[EmFrame]:
    snapshot = forward([BODY], receiver_x_m=np.linspace(-50, 50, 11 * scale))
    return [EmFrame.from_snapshot(snapshot, seq=second, time=second, source="replay") for second in range(20)]


def library(folder: Path, scale: int) -> Timings:
    for name, call in functions(folder, scale):
        yield name, min(timeit.repeat(call, timer=time.process_time, number=1, repeat=3))


def chain(folder: Path, scale: int) -> Timings:
    def per_second(feed: list, settled: int, seconds: int) -> float:
        offline = Offline("feed", Settings())
        for frame in feed[:settled]:
            offline.feed(frame)
        started = time.process_time()
        for frame in feed[settled:]:
            offline.feed(frame)
        return (time.process_time() - started) / seconds

    sizes = {"25 and 250 beams": (25 * scale, 4096), "1.6 and 16 kHz": (64, 1600 * scale)}
    for name, (beams, rate_hz) in sizes.items():
        feed = list(frames(scene(beams, rate_hz), duration_s=40, frame_samples=rate_hz))
        yield f"the sonar chain, a second: {name}", per_second(feed, 30, 10)
    yield "the EM chain, a snapshot: 11 and 110 receivers", per_second(soundings(scale), 10, 10)


def command_s(command: str, folder: Path, **options) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([*HALOCLINE, *command.split()], cwd=folder, check=True, capture_output=True, **options)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])


def commands(folder: Path, scale: int) -> Timings:
    sound, snapshots = "20 and 200 s", "10 and 100 snapshots"
    for command, sizes in {
        f"simulate sonar --out sea.wav --duration {20 * scale}": sound,
        "analyze sea.wav": sound,
        "analyze sea.wav --report sea.html --out tables": sound,
        "fit-filter sea.wav": sound,
        "levels sea.wav --out levels": sound,
        f"simulate harbour --out harbour --duration {5 * scale}": "5 and 50 s",
        f"simulate em --out line.csv --duration {10 * scale}": snapshots,
        "analyze line.csv": snapshots,
        "analyze line.csv --report line.html --out tables": snapshots,
        "secure --host localhost"
        + "".join(f" --sensor s{number}" for number in range(10 * scale)): "10 and 100 sensors",
    }.items():
        name = command.partition(" --")[0] + " --report --out" * ("--report" in command)
        yield f"halocline {name}: {sizes}", command_s(command, folder)
    with Rig(folder) as rig:
        rig.start_broker()
        broker = f"--broker {rig.broker_url}"
        statuses = rig.subscribe("halocline/state/sea/status")
        recorder = rig.halocline("record", "--out", folder / "kept")
        services = rig.run("ingest", "detect", "views", "neuroscale")
        wait_until(lambda: "recording from" in recorder.output() and "started" in services.output())
        yield f"halocline replay: {sound}", command_s(f"replay sea.wav --speed 40 {broker}", folder)
        wait_until(lambda: any(SensorStatus.decode(said.payload).ended for said in statuses.messages[-1:]))
        yield f"halocline record: {sound}", cpu_s(recorder)
        yield f"halocline run: {sound}", cpu_s(services)
        publish, pcm = f"publish --sample-rate 48000 {broker}", bytes(2 * 48000 * 20 * scale)
        yield f"halocline publish: {sound} of one hydrophone", command_s(publish, folder, input=pcm)


def endpoints(folder: Path, scale: int) -> Timings:
    """With 25 or 250 beams, 11 or 110 receivers, and 1,000 or 10,000 past alarms."""
    with Rig(folder / "up") as rig:
        rig.data_dir.mkdir(parents=True)
        with closing(open_history(rig.data_dir)) as history:
            book, now = AlarmBook(history), time.time()
            for number in range(1000 * scale):
                book.take(report(now, ended={str(number): 7.0}, sensor="past"), now)
            history.set_mark("published", len(book.commit()))
            history.commit()
        (config := rig.folder / "site.toml").write_text(SITE)
        program = rig.up("--no-simulators", "--config", config)
        yield "halocline up, until healthy: 1,000 and 10,000 alarms", cpu_s(program)
        yield "halocline alarms --after 0: the same", command_s(f"alarms --after 0 --url {rig.url}", folder)
        yield "halocline backup: the same", command_s(f"backup copy --data-dir {rig.data_dir}", folder)
        with playing(rig, soundings(scale), "line") as player:
            player.join()
        with playing(rig, frames(scene(25 * scale, 4096), duration_s=70), speed=8) as player:
            player.join()
        wait_until(lambda: rig.get("/api/sensors/bow")["state"] == "ended")
        contact = rig.get("/api/alarms/history?sensor=bow&kind=sonar_contact")[0]["id"]
        alarm = f"/api/alarms/{contact}"
        reads = (*OTHER_PATHS, *(f"/api/sensors/bow/{path}" for path in SENSOR_PATHS))
        requests = [
            ("GET", path, None) for path in (*reads, alarm, *(alarm + path for path in EVIDENCE_PATHS))
        ]
        # The contact ended with its feed, and only an active alarm can be shelved.
        active = rig.http.post("/api/sensors/bow/detections", json=DETECTION).raise_for_status().json()["id"]
        requests += [("POST", f"/api/alarms/{active}{path}", body) for path, body in ACTIONS.items()]
        requests += [
            ("PUT", f"/api/sensors/bow/names/{contact}", {"name": "ferry"}),
            ("POST", "/api/alarms/acknowledge", {"ids": [contact]}),
            ("POST", "/api/sensors/bow/detections", DETECTION),
        ]
        for method, path, body in requests:
            answers = [rig.http.request(method, path, json=body).raise_for_status() for _ in range(5)]
            name = f"{method} {path.replace(contact, 'ID').replace(active, 'ID')}"
            yield name, statistics.median(answer.elapsed.total_seconds() for answer in answers)


def timings(scale: int) -> dict[str, float]:
    named = {part.__name__: part for part in (library, chain, commands, endpoints)}
    parts = [named[name] for name in sys.argv[1:] or named]
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        return {name: seconds for part in parts for name, seconds in part(Path(folder), scale)}


def main() -> None:
    small, large = timings(1), timings(10)
    table = Table("measure", "small, ms", "ten times as large, ms", "ratio; linear is 10")
    for name in small:
        table.add_row(
            name, f"{1e3 * small[name]:.1f}", f"{1e3 * large[name]:.1f}", f"{large[name] / small[name]:.1f}"
        )
    Console(width=140).print(table)


if __name__ == "__main__":
    main()
