"""The views service's cost: `python -m benchmarks.views [--quick]`."""

import argparse
import time
import tracemalloc
from collections.abc import Iterator

import numpy as np
from rich.console import Console
from rich.table import Table
from threadpoolctl import threadpool_limits

from halocline.sonar.array.layout import Layout
from halocline.stages import Context, Input
from halocline.wire.ingested import Beams, FilterInUse
from halocline.wire.queries import Query
from halocline_services.settings import SensorSettings
from halocline_services.stages.views import ViewsStage

STAMP = {"sensor": "array", "source": "simulated"}
QUERIES = {
    "ten minutes of the bearing-time record": ("bearing_time", {}),
    "two minutes of a lofargram": ("lofargram", {"beam": 0}),
    "the spectrum": ("spectrum", {}),
    "a DEMON spectrum": ("demon", {"beam": 0}),
    "a second of filtered audio": ("audio", {"beam": 0, "filtered": True}),
}


def feed(beams: int, rate: int, seconds: int) -> Iterator[Input]:
    yield FilterInUse(**STAMP, time=0, version=1, sample_rate_hz=rate, taps=np.hanning(1023), lines_hz=[])
    sound = np.random.default_rng(901).standard_normal((7, beams, rate), np.float32)
    layout = Layout("beams", beams)
    for index in range(seconds):
        yield Beams(
            **STAMP, index=index, time=index, sample_rate_hz=rate, samples=sound[index % 7], layout=layout
        )


def cost_ms(stage: ViewsStage, message: Input) -> float:
    start = time.thread_time()
    list(stage.handle(message))
    return 1000 * (time.thread_time() - start)


def memory_mb(messages: list[Input]) -> float:
    tracemalloc.start()
    stage = ViewsStage(Context("array", SensorSettings(), "run"))
    for message in messages:
        cost_ms(stage, message)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return held / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    sizes = [(1, 4096, 600), (64, 4096, 600), *([] if parser.parse_args().quick else [(256, 16000, 72)])]
    table = Table("views service", "target", "measured")
    for beams, rate, seconds in sizes:
        messages, usual = list(feed(beams, rate, seconds)), beams == 64
        held_mb = memory_mb(messages[:10])
        stage = ViewsStage(Context("array", SensorSettings(), "run"))
        second_ms = np.mean([cost_ms(stage, message) for message in messages][9:])
        table.add_row(f"{beams} × {rate} Hz: CPU a second", "2.5 ms" * usual, f"{second_ms:.2f} ms")
        table.add_row(f"{beams} × {rate} Hz: memory", "38 MB" * usual, f"{held_mb:.1f} MB")
        for label, (name, parameters) in QUERIES.items() if usual else ():
            query = Query(sensor="array", service="views", name=name, parameters=parameters)
            table.add_row(f"  {label}", "", f"{min(cost_ms(stage, query) for _ in range(5)):.2f} ms")
    Console().print(table)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
