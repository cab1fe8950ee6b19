"""Times each public function, command and endpoint on an input, and on one ten times as large.

python -m benchmarks.growth [library] [chain] [commands] [endpoints]

Endpoints are timed by the clock and all else in processor time. By default every part runs.
"""

import sys
import tempfile
import time
import timeit
from pathlib import Path

from rich.console import Console
from rich.table import Table
from threadpoolctl import threadpool_limits

from benchmarks.capacity import cpu_s
from benchmarks.growth_endpoints import endpoints
from benchmarks.growth_inputs import Timings, command_s, scene, soundings
from benchmarks.growth_library import functions
from halocline.wire.ingested import SensorStatus
from halocline_services.analysis.offline import Offline
from halocline_services.settings import Settings
from halocline_simulators.sonar import frames
from tests.rig import Rig, wait_until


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
        "paper-figure": "it takes no input",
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
