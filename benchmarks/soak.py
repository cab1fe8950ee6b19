"""Runs `halocline up` through a simulated day as fast as it takes it, and prints memory and disk by the hour.

python -m benchmarks.soak [--hours 24]
"""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Iterator
from itertools import count

from benchmarks.capacity import pss_mb
from halocline.wire import topics
from halocline.wire.feeds import Frame
from halocline.wire.findings import Findings
from halocline_simulators import em, sonar
from tests.rig import Rig, wait_until
from tests.system.feeds import small_scene, vessel

VISIT_EVERY_S = 300
SNAPSHOT_EVERY_S = 20
AHEAD_S = 30  # the feed waits for ingest, so that no queue grows


def seconds_of_sea(start_time: float) -> Iterator[list[Frame]]:
    """One vessel stays, and others come and go. The EM line sees the paper's scene."""
    visit = vessel(20, start_s=60, end_s=180, beam_rate_per_s=0.02)
    snapshots = em.frames(start_time=start_time)
    for period in count():
        began = period * VISIT_EVERY_S
        scene = small_scene(vessel(6), visit)
        sound = sonar.frames(scene, period, start_time + began, frame_samples=round(scene.sample_rate_hz))
        for second in range(began, began + VISIT_EVERY_S):
            frames: list[Frame] = [next(sound).model_copy(update={"seq": second, "stream_id": "soak"})]
            yield frames + ([next(snapshots)] if second % SNAPSHOT_EVERY_S == 0 else [])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=int, default=24)
    hours = parser.parse_args().hours
    with tempfile.TemporaryDirectory() as folder, Rig(folder) as rig:
        up = rig.up("--no-simulators")
        client = rig.subscribe("nothing").client
        heard = rig.subscribe(topics.stage("sonar", "findings/detect"))
        print("hour  memory (PSS), MB  data folder, MB  alarm events")
        for second, frames in zip(range(1, 3600 * hours + 1), seconds_of_sea(time.time()), strict=False):
            for frame in frames:
                client.publish(topics.raw(frame.kind, frame.kind), frame.encode())
            if second % AHEAD_S == 0:
                due = frames[0].time - AHEAD_S
                wait_until(
                    lambda due=due: heard.messages and Findings.decode(heard.messages[-1].payload).time >= due
                )
                del heard.messages[:-1]
            if second % 3600 == 0:
                events = rig.get("/api/alarms/log")["newest_sequence"]
                usage = subprocess.run(["du", "-sm", rig.data_dir], capture_output=True, text=True)
                disk_mb = int(usage.stdout.split()[0])
                print(f"{second // 3600:4}  {pss_mb(up):16.0f}  {disk_mb:15}  {events:12}", flush=True)


if __name__ == "__main__":
    main()
