"""What the parts of the growth benchmark share."""

import resource
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.growth_library import BODY
from halocline.em import forward
from halocline.wire.feeds import EmFrame
from halocline_simulators.sonar import Beams, Scene
from tests.rig import HALOCLINE
from tests.system.feeds import vessel

Timings = Iterator[tuple[str, float]]


def scene(beams: int, rate_hz: int) -> Scene:
    return Scene(sample_rate_hz=rate_hz, beams=Beams(count=beams), targets=[vessel(9)])


def soundings(scale: int) -> list[EmFrame]:
    snapshot = forward([BODY], receiver_x_m=np.linspace(-50, 50, 11 * scale))
    return [EmFrame.from_snapshot(snapshot, seq=second, time=second, source="replay") for second in range(20)]


def command_s(command: str, folder: Path, **options) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([*HALOCLINE, *command.split()], cwd=folder, check=True, capture_output=True, **options)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])
