"""`halocline analyze` beside the same chain of stock parts, in CPU time. `benchmarks.capacity` prints it."""

import resource
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import soundfile
from threadpoolctl import threadpool_limits

from tests.rig import HALOCLINE

STOCK_S = 10
TAPS = 1023


def analyze_s(path: Path, *options: str) -> float:
    """The whole command, with its start."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([*HALOCLINE, "analyze", path, *options], check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])


def stock_s(samples: np.ndarray, rate_hz: int, fit: Callable) -> float:
    """Seconds of work for a second of data, once the projection is fitted and warm."""
    from scipy import signal

    taps = signal.firwin(TAPS, [90, 800], pass_zero=False, fs=rate_hz).astype(np.float32)
    memory = np.zeros((TAPS - 1, samples.shape[1]), np.float32)
    projection, times_s = None, []
    for block in samples[: (STOCK_S + 2) * rate_hz].reshape(-1, rate_hz, samples.shape[1]):
        started = time.process_time()
        filtered, memory = signal.lfilter(taps, np.float32(1), block, axis=0, zi=memory)
        signal.welch(block, rate_hz, nperseg=rate_hz // 2, axis=0)
        if projection is None:
            projection = fit(filtered)
        else:
            projection.transform(filtered)
        times_s.append(time.process_time() - started)
    return float(np.median(times_s[2:]))


def rows(
    folder: Path, samples: np.ndarray, rate_hz: int, seconds: float, with_umap: bool
) -> Iterator[tuple[str, str, str]]:
    from sklearn.decomposition import PCA

    peers = [("PCA", "2×", PCA(n_components=3).fit)]
    if with_umap:
        from umap import UMAP

        peers.append(("UMAP", "10×", UMAP(n_components=3, n_jobs=1).fit))
    path, total = folder / "north.wav", round(seconds * rate_hz)
    with soundfile.SoundFile(path, "w", rate_hz, samples.shape[1], "PCM_16") as file:
        for first in range(0, total, len(samples)):
            file.write(samples[: total - first])
    ours_s = analyze_s(path, "--report", str(folder / "report.html")) / seconds
    yield (
        f"analyze --report on {seconds:.0f} s: the whole chain, for a core",
        "",
        f"{1 / ours_s:.0f}× real time",
    )
    yield "analyze --json: alarms only", "", f"{seconds / analyze_s(path, '--json'):.0f}× real time"
    with threadpool_limits(1):
        for name, goal, fit in peers:
            theirs_s = stock_s(samples, rate_hz, fit)
            yield f"lfilter + welch + {name}, no detector", "", f"{1 / theirs_s:.1f}× real time"
            yield "  the whole chain against it", goal, f"{theirs_s / ours_s:.1f}×"
