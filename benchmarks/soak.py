"""Runs `halocline up` through a simulated week as fast as it takes it, and prints its memory and its stores.

    python -m benchmarks.soak [--hours 168] [--every-s 10800]

The harbour demo's four sensors and its AIS play two minutes, every so often. `--every-s 120` leaves no gap.
"""

import argparse
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import count, cycle
from pathlib import Path

from benchmarks.capacity import pss_mb
from halocline.site.ais import ais_sentences
from halocline.wire import topics
from halocline.wire.feeds import Frame
from halocline.wire.findings import Findings
from halocline_simulators.harbour import DEMO, Transponders, feeds, load_harbour
from tests.rig import Rig, Subscriber, wait_until

VISIT_S, SEEDS = 120, 3
AHEAD_S = 20  # the feeds wait for their detectors, so that no queue grows
ROWS = 14
# So small that each store fills.
QUOTAS = {"pictures_quota_mb": 2, "levels_quota_mb": 0.1, "history_quota_mb": 2, "evidence_quota_mb": 3}
QUOTAS |= {"chart_history_h": 0.5}
STORES = {
    "history": "alarms.sqlite",
    "evidence": "evidence/*",
    "pictures": "stages/views/west-ring/*",
    "levels": "stages/levels/buoy/*",
    "charts": "stages/tracks/*/*",
    "checkpoints": "checkpoints/*/*",
}

Second = tuple[list[tuple[str, Frame]], list[str]]
"""Frames with their sensors, and AIS sentences."""


def simulated(seed: int) -> list[Second]:
    harbour, frames = load_harbour(), defaultdict(list)
    for sensor, feed in feeds(harbour, seed, 0, duration_s=VISIT_S, frame_samples=4096).items():
        for frame in feed:
            frames[int(frame.time)].append((sensor, frame))
    ais = Transponders(harbour, seed, 0)
    return [
        (frames[second], [line for report in ais.until(second) for line in ais_sentences(report)])
        for second in range(VISIT_S)
    ]


def play(visit: list[Second], began: float, seqs: dict[str, Iterator[int]], heard: Subscriber) -> None:
    newest: dict[str, float] = {}

    def has_judged(until: float) -> bool:
        while heard.messages:
            findings = Findings.decode(heard.messages.pop(0).payload)
            newest[findings.sensor] = findings.time
        return all(newest.get(sensor, 0) >= until for sensor in seqs)

    for second, (frames, sentences) in enumerate(visit):
        for sensor, frame in frames:
            placed = {
                "time": began + frame.time,
                "seq": next(seqs[sensor]),
                "stream_id": "soak",
                "end": False,
            }
            heard.client.publish(topics.raw(frame.kind, sensor), frame.model_copy(update=placed).encode())
        if sentences:
            heard.client.publish(topics.ais("shore"), "\r\n".join(sentences))
        if second > AHEAD_S:
            wait_until(lambda second=second: has_judged(began + second - AHEAD_S), what="the detectors")


def size_mb(folder: Path, pattern: str) -> float:
    return sum(path.stat().st_size for path in folder.glob(pattern) if path.suffix != ".tmp") / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=int, default=168)
    parser.add_argument("--every-s", type=int, default=3 * 3600)
    given = parser.parse_args()
    visits = given.hours * 3600 // given.every_s
    seqs: dict[str, Iterator[int]] = defaultdict(count)
    with tempfile.TemporaryDirectory() as folder, Rig(folder, "mosquitto") as rig:
        quotas = {f"HALOCLINE_{name.upper()}": str(value) for name, value in QUOTAS.items()}
        up = rig.up("--no-simulators", "--config", DEMO / "halocline.toml", env=quotas)
        heard = rig.subscribe(*(topics.stage("+", f"findings/{name}") for name in ("detect", "locate")))
        start_time = round(time.time())
        print(f"{QUOTAS}\nIn MB:\nhour  events  memory", *(f"{name:>11}" for name in STORES))
        for number, visit in zip(range(1, visits + 1), cycle(map(simulated, range(SEEDS))), strict=False):
            play(visit, start_time + (number - 1) * given.every_s, seqs, heard)
            if number % max(visits // ROWS, 1) == 0:
                events = rig.get("/api/alarms/log")["newest_sequence"]
                sizes = (f"{size_mb(rig.data_dir, pattern):11.1f}" for pattern in STORES.values())
                print(
                    f"{number * given.every_s // 3600:4}  {events:6}  {pss_mb(up):6.0f}", *sizes, flush=True
                )
        print(up.output())


if __name__ == "__main__":
    main()
