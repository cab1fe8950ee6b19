"""A recorder's folder through `halocline analyze --out --report`.

    python -m benchmarks.deployment [speed] [cores] [month] [year] [--pypam PYTHON]

The sound is simulated: white noise, and boats with two lines and a propeller's rhythm.
"""

import argparse
import csv
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import psutil

from tests.analysis.deployments import Boat, file_name, write_deployment
from tests.console.browser import Tab, chromium
from tests.rig import HALOCLINE

HOUR_S, DAY_S = 3600, 86_400
BOAT_EVERY_S, FILE_S = 1200, 300
CORES = sorted(os.sched_getaffinity(0))

Row = tuple[str, str, str]


class MeasuredRun(NamedTuple):
    wall_s: float
    processor_s: float
    longest_path_s: float
    """The processor time of the command and of its busiest worker: its time on idle cores."""
    peak_mb: float
    passages: list[dict[str, str]]


@cache
def analyze(card: Path, cores: int = 1) -> MeasuredRun:
    out = card.with_name(f"{card.name}-on-{cores}")
    command = [*HALOCLINE, "analyze", card, "--out", out, "--report", out / "report.html"]
    began, used_s = time.perf_counter(), {}
    process = psutil.Popen(
        command, stdout=subprocess.DEVNULL, preexec_fn=lambda: os.sched_setaffinity(0, CORES[-cores:])
    )
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        with suppress(psutil.Error):
            used_s |= {child.pid: sum(child.cpu_times()[:2]) for child in process.children()}
        time.sleep(0.05)
    assert ended[1] == 0, command
    total_s = ended[2].ru_utime + ended[2].ru_stime
    longest_s = total_s - sum(used_s.values()) + max(used_s.values(), default=0)
    with (out / "passages.csv").open() as file:
        passages = list(csv.DictReader(file))
    return MeasuredRun(time.perf_counter() - began, total_s, longest_s, ended[2].ru_maxrss / 1024, passages)


def traffic(folder: Path, rate_hz: int, hours: int) -> Path:
    """Unbroken, with a boat for five minutes in every twenty."""
    card = folder / f"{rate_hz}-hz"
    starts_s = range(250, hours * HOUR_S, BOAT_EVERY_S)
    boats = [
        Boat(at, at + 300, 90 + 13 * (index % 30), 0.004, 9 + index % 20) for index, at in enumerate(starts_s)
    ]
    return (
        card
        if card.exists()
        else write_deployment(card, range(0, hours * HOUR_S, FILE_S), FILE_S, boats, rate_hz)
    )


def duty_cycle(card: Path, days: int, every_s: int, length_s: int, rate_hz: int, boat_in: int) -> Path:
    """Links to 47 files by turns, of which one in `boat_in` has a boat."""
    starts_s = range(0, 47 * every_s, every_s)
    boats = [
        Boat(at + 4, at + length_s - 2, 90 + 7 * index, 0.01, 9 + index % 20)
        for index, at in enumerate(starts_s[::boat_in])
    ]
    write_deployment(card, starts_s, length_s, boats, rate_hz, wind_db=6)
    for index in range(len(starts_s), days * DAY_S // every_s):
        (card / file_name(index * every_s)).hardlink_to(card / file_name(starts_s[index % len(starts_s)]))
    return card


def speed(folder: Path, pypam: str | None) -> Iterator[Row]:
    for rate_hz, hours, goal in (48_000, 3, "PyPAM's"), (2000, 24, "1,500 ×"):
        card = traffic(folder, rate_hz, hours)
        run = analyze(card)
        found = f"{len(run.passages)} passages of {hours * HOUR_S // BOAT_EVERY_S}"
        yield (
            f"{hours} h at {rate_hz} Hz, one core",
            goal,
            f"{hours * HOUR_S / run.processor_s:.0f} × real time; {found}",
        )
        if pypam and goal == "PyPAM's":
            script = Path(__file__).with_name("pypam_levels.py")
            said = subprocess.run([pypam, script, card], check=True, capture_output=True, text=True).stdout
            yield (
                "PyPAM's levels alone, after its imports",
                "",
                f"{hours * HOUR_S / float(said.split()[-1]):.0f} ×",
            )


def cores(folder: Path, _: str | None) -> Iterator[Row]:
    card = traffic(folder, 2000, 24)
    one, two = analyze(card), analyze(card, cores=2)
    by_clock, by_processor = one.wall_s / two.wall_s, one.processor_s / two.longest_path_s
    yield (
        "24 h at 2000 Hz on two cores",
        "1.8 × one",
        f"{by_clock:.2f} × by the clock, {by_processor:.2f} × by processor time",
    )
    keys = ("id", "first_heard_time", "peak_time", "last_heard_time", "heard_s", "level_dbfs", "sound_class")
    rows = [{tuple(map(row.get, keys)) for row in run.passages} for run in (one, two)]
    yield "its passages", "the same", f"{len(rows[0])} and {len(rows[1])}; {len(rows[0] & rows[1])} identical"


def month(folder: Path, _: str | None) -> Iterator[Row]:
    for days in 3, 30:
        run = analyze(duty_cycle(folder / f"{days}-days", days, 600, 20, 1000, boat_in=6))
        yield (
            f"{days} days, 20 s in 10 minutes",
            "flat memory",
            f"{run.peak_mb:.0f} MB; {len(run.passages)} passages",
        )


def year(folder: Path, _: str | None) -> Iterator[Row]:
    run = analyze(duty_cycle(folder / "year", 365, 8 * HOUR_S, 20, 48_000, boat_in=1))
    report = folder / "year-on-1" / "report.html"
    yield (
        "a year at 48 kHz, 20 s in 8 h",
        "30 MB",
        f"{report.stat().st_size / 1e6:.1f} MB; {len(run.passages)} passages",
    )
    with chromium() as browser:
        tab = Tab(browser.new_context(), report.as_uri())
        session = tab.page.context.new_cdp_session(tab.page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})
        began = time.perf_counter()
        tab.open().picture("Long-term spectral average").labels()
        wall_s = time.perf_counter() - began
        metrics = {
            metric["name"]: metric["value"] for metric in session.send("Performance.getMetrics")["metrics"]
        }
    yield (
        "until its first picture is drawn",
        "3 s",
        f"{wall_s:.1f} s by the clock, {metrics['ProcessTime']:.1f} s of processor",
    )


def main() -> None:
    parts = {part.__name__: part for part in (speed, cores, month, year)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--pypam", metavar="PYTHON", help="of an environment with lifewatch-pypam")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="for the recordings and the results")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in given.parts:
            for measure, goal, measured in parts[name](given.keep or Path(folder), given.pypam):
                print(f"{measure:44}{goal:14}{measured}", flush=True)


if __name__ == "__main__":
    main()
