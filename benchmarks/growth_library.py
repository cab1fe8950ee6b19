"""The library's public functions for `benchmarks.growth`, each ready to call on an input of some scale."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

from halocline.em import Body, Layer, forward, layered_impedance, skin_depth_m
from halocline.em.locating import locate
from halocline.files.alarm_table import alarms_csv
from halocline.files.edi import read_profile
from halocline.files.em_table import read_tables, write_table
from halocline.files.opening import open_feeds
from halocline.maps import NeuroScale, Novelty, SelfOrganizingMap, movement, stress
from halocline.site.geodesy import SitePlane
from halocline.site.scans import Scan, Sighted
from halocline.site.watch import SiteWatch
from halocline.sonar.array.beamformer import Beamformer
from halocline.sonar.levels import LevelMeter
from halocline.sonar.signatures import Catalogue, Signature, classify
from halocline.wire.feeds import SonarFrame
from halocline_simulators.sonar import Beams, Elements, Scene, Simulator, Target, Tonal
from tests.files.edi_files import impedance_blocks, write_edi

Calls = Iterator[tuple[str, Callable[[], object]]]

BODY = Body(x_m=5, depth_m=25, width_m=5, height_m=8, resistivity_ohm_m=0.066)


def functions(folder: Path, scale: int) -> Calls:
    yield from maps(folder, "4,000 and 40,000 points", (4000 * scale, 16))
    yield from maps(folder, "16 and 160 features", (4000, 16 * scale))
    yield from em(folder, scale)
    yield from edi(folder, scale)
    yield from sonar(folder, scale)
    yield from sounds(scale)
    yield "SiteWatch.push, 3 vessels: 20 and 200 s", partial(watch, 3, 20 * scale)
    yield "SiteWatch.push, 20 s: 2 and 20 vessels", partial(watch, 2 * scale, 20)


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
    yield "read_tables: the same", lambda: read_tables([table], [])


def edi(folder: Path, scale: int) -> Calls:
    sizes = {"10 and 100 stations": (10 * scale, 40), "40 and 400 frequencies": (10, 40 * scale)}
    for name, (stations, frequencies) in sizes.items():
        blocks = impedance_blocks(50, frequency_hz=np.logspace(3, -2, frequencies))
        paths = [write_edi(folder / f"{name} {n}.edi", 0.1, 20 + n / 1000, blocks) for n in range(stations)]
        yield f"read_profile of EDI files: {name}", partial(read_profile, paths, "tm", [])


def engine(seconds: int, rate_hz: int, seed: int = 0) -> np.ndarray:
    rng, time_s = np.random.default_rng(seed), np.arange(seconds * rate_hz) / rate_hz
    tones = sum(np.sin(2 * np.pi * hz * time_s) for hz in rng.uniform(40, 700, 4))
    return (0.01 * tones + 0.03 * rng.normal(size=time_s.size)).astype(np.float32)


def sounds(scale: int) -> Calls:
    sizes = {"60 and 600 s": (60 * scale, 4800), "4.8 and 48 kHz": (60, 4800 * scale)}
    for name, (seconds, rate_hz) in sizes.items():
        sound = engine(seconds, rate_hz)
        yield f"LevelMeter.push: {name}", lambda sound=sound, hz=rate_hz: LevelMeter(hz).push(sound, time=0)
        yield f"Signature.of: {name}", partial(Signature.of, sound, rate_hz)
        yield f"classify: {name}", partial(classify, Signature.of(sound, rate_hz))
    heard, catalogue = [Signature.of(engine(8, 2000, seed), 2000) for seed in range(20)], Catalogue()

    def fill(catalogue: Catalogue) -> None:
        for number in range(1000 * scale):
            catalogue.put(str(number), heard[number % len(heard)])

    yield "Catalogue.put: 1,000 and 10,000 signatures", lambda: fill(Catalogue())
    fill(catalogue)
    yield "Catalogue.search: the same", lambda: catalogue.search(heard[0])


def watch(vessels: int, seconds: int) -> None:
    """Three arrays hear every vessel, each of which has a tonal of its own."""
    site, rng = SiteWatch(SitePlane(50, 0)), np.random.default_rng(0)
    starts_m, velocities_m_s = rng.uniform(-1000, 1000, (vessels, 2)), rng.normal(0, 2, (vessels, 2))
    for second in range(1, seconds + 1):
        scans = []
        for name, place_m in {"west": (-1500, -900), "east": (1500, -900), "north": (0, 1700)}.items():
            bearings = np.arctan2(*(starts_m + second * velocities_m_s - place_m).T)
            contacts = tuple(
                Sighted(f"{name}-{number}", bearing, sd=0.01, tonals_hz=(60 * 1.13**number,))
                for number, bearing in enumerate(bearings + rng.normal(0, 0.01, vessels))
            )
            scans.append(Scan(name, second, place_m, contacts, takes_bearings=True))
        site.push(second, scans)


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
