"""`halocline analyze` beside the same chain built from stock parts. `benchmarks.capacity` prints it."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import soundfile
from threadpoolctl import threadpool_limits

from tests.rig import HALOCLINE

FILE_S = 600
STOCK_S = 4
TAPS = 1023


def analyze_s(files: list[Path], cores: set[int], *options: str) -> float:
    started = time.perf_counter()
    subprocess.run(
        [*HALOCLINE, "analyze", *files, *options],
        check=True,
        capture_output=True,
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
    )
    return time.perf_counter() - started


def stock_s(samples: np.ndarray, rate_hz: int, fit: Callable) -> float:
    """Seconds of work for a second of data, once the projection is fitted and warm."""
    from scipy import signal

    taps = signal.firwin(TAPS, [90, 800], pass_zero=False, fs=rate_hz).astype(np.float32)
    memory = np.zeros((TAPS - 1, samples.shape[1]), np.float32)
    projection, times_s = None, []
    for block in samples[: (STOCK_S + 2) * rate_hz].reshape(-1, rate_hz, samples.shape[1]):
        started = time.perf_counter()
        filtered, memory = signal.lfilter(taps, np.float32(1), block, axis=0, zi=memory)
        signal.welch(block, rate_hz, nperseg=rate_hz // 2, axis=0)
        if projection is None:
            projection = fit(filtered)
        else:
            projection.transform(filtered)
        times_s.append(time.perf_counter() - started)
    return float(np.median(times_s[2:]))


def rows(folder: Path, samples: np.ndarray, rate_hz: int) -> Iterator[tuple[str, str, str]]:
    from sklearn.decomposition import PCA
    from umap import UMAP

    files = [folder / "north.wav", folder / "south.wav"]
    for path in files:
        with soundfile.SoundFile(path, "w", rate_hz, samples.shape[1], "PCM_16") as file:
            for _ in range(FILE_S * rate_hz // len(samples)):
                file.write(samples)
    cores = os.sched_getaffinity(0)
    report = ["--report", str(folder / "report.html")]
    ours_s = analyze_s(files[:1], {min(cores)}, *report) / FILE_S
    yield "analyze --report: the whole chain, one core", "40× real time", f"{1 / ours_s:.0f}×"
    yield (
        "analyze --json: alarms only, one core",
        "",
        f"{FILE_S / analyze_s(files[:1], {min(cores)}, '--json'):.0f}×",
    )
    yield (
        "analyze --report: two files, two cores",
        "",
        f"{2 * FILE_S / analyze_s(files, cores, *report):.0f}×",
    )
    with threadpool_limits(1):
        for name, goal, fit in (
            ("UMAP", "ours 10× faster", UMAP(n_components=3, n_jobs=1).fit),
            ("PCA", "", PCA(n_components=3).fit),
        ):
            theirs_s = stock_s(samples, rate_hz, fit)
            yield (
                f"lfilter + welch + {name}, no detector",
                goal,
                f"{1 / theirs_s:.1f}×; ours is {theirs_s / ours_s:.1f}× as fast",
            )
