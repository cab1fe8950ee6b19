"""Times the commands, the endpoints and the whole chain on an input and on one ten times as large.

python -m benchmarks.growth
"""

import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table
from threadpoolctl import threadpool_limits

from halocline.em import Body, forward
from halocline.wire.feeds import EmFrame
from halocline_services.alarms.book import AlarmBook
from halocline_services.alarms.history import open_history
from halocline_services.offline import Offline
from halocline_services.settings import Settings
from halocline_simulators.sonar import Beams, Scene, frames
from tests.alarms.findings import report
from tests.rig import HALOCLINE, Rig, wait_until
from tests.system.feeds import playing, vessel

Timings = Iterator[tuple[str, float]]

SENSOR_PATHS = (
    *("maps/neuroscale", "maps/dissimilarity", "maps/contacts", "filter", "bearing-time", "spectrum"),
    *("beams/9/lofargram", "beams/9/demon", "beams/9/audio.wav"),
)
OTHER_PATHS = (
    *("/healthz", "/metrics", "/api/sensors", "/api/alarms", "/api/alarms/events?after=500"),
    *("/api/alarms/history", "/api/alarms/history.csv"),
)


def scene(beams: int, rate_hz: int) -> Scene:
    return Scene(sample_rate_hz=rate_hz, beams=Beams(count=beams), targets=[vessel(9)])


def chain(scale: int) -> Timings:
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
    body = Body(x_m=5, depth_m=25, width_m=5, height_m=8, resistivity_ohm_m=0.066)
    snapshot = forward([body], receiver_x_m=np.linspace(-50, 50, 11 * scale))
    feed = [EmFrame.from_snapshot(snapshot, seq=second, time=second) for second in range(20)]
    yield "the EM chain, a snapshot: 11 and 110 receivers", per_second(feed, 10, 10)


def commands(folder: Path, scale: int) -> Timings:
    for command in (
        f"simulate sonar --out sea.wav --duration {20 * scale}",
        "analyze sea.wav",
        "fit-filter sea.wav",
        f"simulate em --out line.csv --duration {10 * scale}",
        "analyze line.csv",
    ):
        started = time.perf_counter()
        subprocess.run([*HALOCLINE, *command.split()], cwd=folder, check=True, capture_output=True)
        yield f"halocline {command.partition(' --')[0]}", time.perf_counter() - started


def endpoints(folder: Path, scale: int) -> Timings:
    """With 25 or 250 beams, and 1,000 or 10,000 past alarms."""
    with Rig(folder) as rig:
        rig.data_dir.mkdir()
        with closing(open_history(rig.data_dir)) as history:
            book, now = AlarmBook(history), time.time()
            for number in range(1000 * scale):
                book.take(report(now, ended={str(number): 7.0}, sensor="past"), now)
            history.set_mark("published", len(book.commit()))
            history.commit()
        rig.up("--no-simulators")
        with playing(rig, frames(scene(25 * scale, 4096), duration_s=40), speed=8) as player:
            player.join()
        wait_until(lambda: rig.get("/api/sensors/bow")["state"] == "ended")
        for path in (*OTHER_PATHS, *(f"/api/sensors/bow/{path}" for path in SENSOR_PATHS)):
            answers = [rig.http.get(path).raise_for_status() for _ in range(5)]
            yield f"GET {path}", statistics.median(answer.elapsed.total_seconds() for answer in answers)


def timings(scale: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        return dict((*chain(scale), *commands(Path(folder), scale), *endpoints(Path(folder), scale)))


def main() -> None:
    small, large = timings(1), timings(10)
    table = Table("measure", "small, ms", "ten times as large, ms", "ratio")
    for name in small:
        table.add_row(
            name, f"{1e3 * small[name]:.1f}", f"{1e3 * large[name]:.1f}", f"{large[name] / small[name]:.1f}"
        )
    Console(width=120).print(table)


if __name__ == "__main__":
    main()
