"""The library's public functions for `benchmarks.growth`, each ready to call on an input of some scale."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

from halocline.em import Body, Layer, forward, layered_impedance, skin_depth_m
from halocline.em.locating import locate
from halocline.files.alarm_table import alarms_csv
from halocline.files.em_table import read_tables, write_table
from halocline.files.opening import open_feeds
from halocline.maps import NeuroScale, Novelty, SelfOrganizingMap, movement, stress
from halocline.sonar.array.beamformer import Beamformer
from halocline.wire.feeds import SonarFrame
from halocline_simulators.sonar import Beams, Elements, Scene, Simulator, Target, Tonal

Calls = Iterator[tuple[str, Callable[[], object]]]

BODY = Body(x_m=5, depth_m=25, width_m=5, height_m=8, resistivity_ohm_m=0.066)


def functions(folder: Path, scale: int) -> Calls:
    yield from maps(folder, "4,000 and 40,000 points", (4000 * scale, 16))
    yield from maps(folder, "16 and 160 features", (4000, 16 * scale))
    yield from em(folder, scale)
    yield from sonar(folder, scale)


def maps(folder: Path, sizes: str, shape: tuple[int, int]) -> Calls:
    points = np.random.default_rng(0).normal(size=shape) / np.arange(1, shape[1] + 1)
    som, network = SelfOrganizingMap(random_state=0), NeuroScale(random_state=0)
    scores = ("predict", "hits", "quantisation_error", "topographic_error")
    for model, more in (som, scores), (network, ()):
        name, path = type(model).__name__, folder / "map"
        for method in ("fit", "partial_fit", "transform", *more):
            yield f"{name}.{method}: {sizes}", partial(getattr(model, method), points)
        yield f"{name}.save: {sizes}", partial(model.save, path)
        yield f"{name}.load: {sizes}", partial(model.load, path)
    latent = network.transform(points)
    yield f"stress: {sizes}", lambda: stress(points, latent)
    yield f"movement: {sizes}", lambda: movement(latent, latent + 1)
    yield f"Novelty.update: {sizes}", lambda: Novelty().update(points)


def em(folder: Path, scale: int) -> Calls:
    x_m, hz = np.linspace(-50, 50, 11 * scale), np.logspace(0, 4, 101 * scale)
    yield "forward: 11 and 110 receivers", lambda: forward([BODY], receiver_x_m=x_m)
    yield "forward: 101 and 1,010 frequencies", lambda: forward([BODY], frequency_hz=hz)
    layers = [Layer(top_m=50, resistivity_ohm_m=1)]
    yield "layered_impedance: the same", lambda: layered_impedance(hz, 0.2, layers)
    yield "skin_depth_m: the same", lambda: skin_depth_m(0.2, hz)
    snapshots, table = list(enumerate([forward([BODY])] * 10 * scale)), folder / "table.csv"
    yield "locate: 10 and 100 snapshots", lambda: list(locate(snapshots))
    yield "write_table: the same", lambda: write_table(table, snapshots)
    yield "read_tables: the same", lambda: read_tables([table])


def sonar(folder: Path, scale: int) -> Calls:
    tonals, count = [Tonal(frequency_hz=151.3, snr_db=10)], 25 * scale
    ring = [(5 * np.sin(angle), 5 * np.cos(angle)) for angle in np.linspace(0, 6, count)]
    beams = Simulator(Scene(beams=Beams(count=count), targets=[Target(beam=9, tonals=tonals)]))
    elements = Simulator(Scene(elements=Elements(xy_m=ring), targets=[Target(bearing_deg=9, tonals=tonals)]))
    yield "Simulator.read, 10 s: 25 and 250 beams", lambda: beams.read(40960)
    yield "Simulator.read, 10 s: 25 and 250 elements", lambda: elements.read(40960)
    second, former = elements.read(4096), Beamformer(ring, 4096)
    yield "Beamformer.form, 1 s: the same", lambda: former.form(second.T)
    frame = SonarFrame.from_samples(second, seq=0, time=0, sample_rate_hz=4096)
    yield "SonarFrame.encode, decode, 1 s: the same", lambda: SonarFrame.decode(frame.encode())

    (card := folder / "card").mkdir()
    for minute in range(100 * scale):
        soundfile.write(card / f"7001.240501{minute // 60:02}{minute % 60:02}00.wav", second[:, 0], 4096)
    yield "open_feeds: 100 and 1,000 files", lambda: open_feeds([card])
    (feed,) = open_feeds([card])
    yield "Feed.frames and place: the same", lambda: [feed.place(frame.time) for frame in feed.frames()]
    events = [{"id": "bow-1", "beam": 9.1, "tonals_hz": [151.3, 302.6]}] * 1000 * scale
    yield "alarms_csv: 1,000 and 10,000 alarms", lambda: alarms_csv(events)
