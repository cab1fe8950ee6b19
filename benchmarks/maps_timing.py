"""Timing for the maps' benchmarks."""

import contextlib
import importlib
import io
import time
from collections.abc import Callable
from types import ModuleType

Row = tuple[str, str, str, str]
"""Measure, target, measured, peers."""

SEED = 5000


def cpu_s(work: Callable[..., object], *arguments: object, repeats: int = 1) -> float:
    """The best of some runs. Whatever they print is dropped."""
    times = []
    for _ in range(repeats):
        with contextlib.redirect_stdout(io.StringIO()):
            start = time.process_time()
            work(*arguments)
            times.append(time.process_time() - start)
    return min(times)


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def peer(module: str) -> ModuleType | None:
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            return importlib.import_module(module)
    except ImportError:
        return None
