"""What the pictures of one sonar feed cost: `python -m benchmarks.views [--quick]`.

It covers the views and neuroscale stages and the ICA filter, which all serve only the pictures.
"""

import argparse
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.table import Table
from scipy import signal
from threadpoolctl import threadpool_limits

from halocline.sonar.array.layout import Layout
from halocline.sonar.conditioning.fir import StreamingFir
from halocline.sonar.spectra.display import Display
from halocline.stages import Context, Input, Job, JobDone, Stage
from halocline.wire.ingested import Beams, FilteredBeams, FilterInUse
from halocline.wire.queries import Query
from halocline_services.settings import SensorSettings
from halocline_services.stages.detect_outputs import spectra_of
from halocline_services.stages.neuroscale import NeuroScaleStage
from halocline_services.stages.views import ViewsStage

STAMP = {"sensor": "array", "source": "simulated"}
QUERIES = {
    "ten minutes of the bearing-time record": ("bearing_time", {}),
    "two minutes of a lofargram": ("lofargram", {"beam": 0}),
    "ten minutes of a lofargram, from the disk": ("look_back", {"beam": 0, "span_s": 600}),
    "the spectrum": ("spectrum", {}),
    "a DEMON spectrum": ("demon", {"beam": 0}),
    "a second of filtered audio": ("audio", {"beam": 0, "filtered": True}),
}
TARGETS = {256: "200 MB"}
Step = Callable[[int], object]


class NoiseFeed:
    """Three seconds of noise, over and over, and a filter that passes three lines."""

    def __init__(self, beams: int, rate: int) -> None:
        rng, self.rate = np.random.default_rng(901), rate
        self.sound = rng.standard_normal((3, beams, rate), np.float32)
        self.power = rng.standard_exponential((3, beams, rate // 2), np.float32)
        edges_hz = [hz + side for hz in (110, 220, 517) for side in (-3, 3)]
        self.taps = signal.firwin(2 * min(rate // 5, 1024) - 1, edges_hz, pass_zero=False, fs=rate)

    def fields(self, index: int) -> dict[str, Any]:
        sound = self.sound[index % 3]
        place = {"index": index, "time": index, "layout": Layout("beams", len(sound))}
        return STAMP | place | {"sample_rate_hz": self.rate, "samples": sound}

    def for_views(self, index: int) -> Iterator[Input]:
        if not index:
            yield FilterInUse(
                **STAMP, time=0, version=1, sample_rate_hz=self.rate, taps=self.taps, lines_hz=[]
            )
        yield (block := Beams(**self.fields(index)))
        beams = len(block.samples)
        yield spectra_of(
            block, Display(self.power[index % 3], np.ones(beams), np.ones(beams, bool), 0, 1), []
        )


def run(stage: Stage, messages: Iterable[Input]) -> None:
    for message in messages:
        run(stage, [JobDone.of(job) for job in stage.handle(message) if isinstance(job, Job)])


def parts(feed: NoiseFeed, folder: Path) -> tuple[ViewsStage, dict[str, Step]]:
    context = Context("array", SensorSettings(), "run", folder=folder)
    views, neuroscale, fir = ViewsStage(context), NeuroScaleStage(context), StreamingFir(feed.taps)
    return views, {
        "views, with encoding the spectra": lambda index: run(views, feed.for_views(index)),
        "ICA filter": lambda index: fir.process(feed.sound[index % 3]),
        "neuroscale": lambda index: run(neuroscale, [FilteredBeams(**feed.fields(index), filter_version=1)]),
    }


def cost_ms(step: Step, indices: Sequence[int]) -> float:
    start = time.thread_time()
    for index in indices:
        step(index)
    return 1000 * (time.thread_time() - start) / len(indices)


def memory_mb(make: Callable[[], Step], seconds: int) -> tuple[float, float]:
    """Held, and at the peak."""
    tracemalloc.start()
    cost_ms(step := make(), range(seconds))
    held, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    del step
    return held / 1e6, peak / 1e6


def measure(table: Table, beams: int, rate: int, seconds: int, folder: Path) -> None:
    feed = NoiseFeed(beams, rate)
    views, steps = parts(feed, folder)
    for name, step in steps.items():
        cost_ms(step, range(10))
        second_ms = cost_ms(step, range(10, seconds))
        held, peak = memory_mb(lambda name=name: parts(feed, folder / "again")[1][name], 24)  # type: ignore[misc]
        target = TARGETS.get(beams, "") if name.startswith("views") else ""
        table.add_row(
            f"{beams} × {rate} Hz: {name}", f"{second_ms:.2f}", f"{held:.1f}", f"{peak:.1f}", target
        )
    for label, (name, parameters) in QUERIES.items() if beams == 64 else ():
        query = Query(sensor="array", service="views", name=name, parameters=parameters)
        table.add_row(f"  {label}", f"{cost_ms(lambda _, query=query: run(views, [query]), range(5)):.2f}")  # type: ignore[misc]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    sizes = [(1, 4096, 600), (64, 4096, 600), *([] if parser.parse_args().quick else [(256, 16000, 30)])]
    table = Table("part", "ms of CPU", "MB held", "MB at the peak", "target")
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            measure(table, *size, Path(folder))
    Console(width=120).print(table)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
