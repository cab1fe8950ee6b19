"""A scene's snapshots, as a real line of receivers would read them."""

import itertools
import math
import time
import uuid
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from halocline.arrays import Floats
from halocline.em import Snapshot
from halocline.wire.feeds import EmFrame
from halocline_simulators.em.scene import EmScene, load_scene

# Enough for one round of the paper's scene, after which it costs nothing to repeat.
_REMEMBERED_SNAPSHOTS = 256


def receiver_gains(scene: EmScene, seed: int) -> Floats:
    spread = np.random.default_rng([seed, 0]).uniform(-1, 1, len(scene.receiver_x_m))
    return 1 + scene.gain_error * spread


def snapshot_times_s(scene: EmScene, duration_s: float | None) -> Iterator[float]:
    """From zero to just before `duration_s`."""
    count = None if duration_s is None else max(math.ceil(round(duration_s / scene.interval_s, 6)), 1)
    return (index * scene.interval_s for index in itertools.islice(itertools.count(), count))


def snapshots(
    scene: EmScene, seed: int = 0, duration_s: float | None = None
) -> Iterator[tuple[float, Snapshot]]:
    """(time_s, snapshot), endless unless there is a duration."""
    exact = lru_cache(_REMEMBERED_SNAPSHOTS)(scene.response)
    gains, random = receiver_gains(scene, seed)[:, None], np.random.default_rng([seed, 1])
    for time_s in snapshot_times_s(scene, duration_s):
        clean = exact(scene.bodies_at(time_s), scene.sea_resistivity_at(time_s))
        size, angle = random.normal(0, scene.noise, (2, *clean.phase_deg.shape))
        resistivity = clean.apparent_resistivity_ohm_m * (gains * np.exp(size)) ** 2
        phase_deg = clean.phase_deg + np.degrees(angle)
        yield time_s, replace(clean, apparent_resistivity_ohm_m=resistivity, phase_deg=phase_deg)


def frames(
    scene: EmScene | None = None,
    seed: int = 0,
    start_time: float | None = None,
    *,
    duration_s: float | None = None,
) -> Iterator[EmFrame]:
    """A feed, endless unless it has a duration. It holds nothing that a real sensor would not know."""
    start_time = time.time() if start_time is None else start_time
    stream_id = uuid.uuid4().hex
    for seq, (time_s, snapshot) in enumerate(snapshots(scene or load_scene(), seed, duration_s)):
        yield EmFrame.from_snapshot(
            snapshot, seq=seq, time=start_time + time_s, stream_id=stream_id, source="simulated"
        )
