"""`halocline analyze` as a whole process, and the sonar simulator: python -m benchmarks.analyze [--quick]"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from halocline_simulators.sonar import Simulator, load_scene
from halocline_simulators.sonar.recording import write_recording

SEED = 90210


class Cost(NamedTuple):
    cpu_s: float
    wall_s: float
    peak_mb: float


def analyze(*arguments: object) -> Cost:
    command = [sys.executable, "-m", "halocline_services", "analyze", *map(str, arguments)]
    started = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Cost(usage.ru_utime + usage.ru_stime, time.monotonic() - started, usage.ru_maxrss / 1024)


def simulator_ms() -> float:
    simulator, started = Simulator(seed=SEED), time.thread_time()
    for _ in range(200):
        simulator.read(4096)
    return (time.thread_time() - started) / 200 * 1000


def main() -> None:
    length_s = 240 if "--quick" in sys.argv else 1200
    with tempfile.TemporaryDirectory() as name:
        short, long, twin, report = (Path(name, file) for file in ("a.wav", "b.wav", "c.wav", "report.html"))
        write_recording(short, load_scene(), SEED, length_s / 10)
        write_recording(long, load_scene(), SEED, length_s)
        twin.hardlink_to(long)
        brief, alarms, whole, both = (
            analyze(short),
            analyze(long),
            analyze(long, "--report", report),
            analyze(long, twin),
        )
    rows = [
        ("measure, on 64 beams at 4096 Hz, start-up included", "target", "measured"),
        (f"alarms of {length_s} s, times real time on one core", "", f"{length_s / alarms.cpu_s:.0f}"),
        ("the whole chain (--report), times real time on one core", "40", f"{length_s / whole.cpu_s:.0f}"),
        ("two files, speed-up over one after the other", "2", f"{2 * alarms.wall_s / both.wall_s:.2f}"),
        (
            "peak MB, a tenth of the length and all of it",
            "flat",
            f"{brief.peak_mb:.0f}, {alarms.peak_mb:.0f}",
        ),
        ("the simulator's default scene, ms of CPU a second", "", f"{simulator_ms():.1f}"),
    ]
    for measure, target, measured in rows:
        print(f"{measure:58}{target:>8}{measured:>12}")


if __name__ == "__main__":
    main()
