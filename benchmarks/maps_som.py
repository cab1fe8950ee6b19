"""The SOM's rows of `python -m benchmarks.maps`."""

import itertools
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from benchmarks.maps_timing import SEED, Row, cpu_s, duration, peer
from halocline.arrays import Floats
from halocline.em import Layer
from halocline.maps import SelfOrganizingMap
from halocline.maps.grid import Grid
from halocline.maps.kohonen import Kohonen
from halocline.maps.sounding_features import SoundingFeatures
from halocline_simulators.em import Scene, load_scene, snapshots

# A map matches the full schedule's once its quantisation error is within this factor.
MATCHED = 1.01
MOST_STEPS = 256_000


def rows(quick: bool) -> Iterator[Row]:
    paper = em_points(load_scene(), 161)
    yield from fit_rows(paper[140], side=10, epochs=46, repeats=20, sequential_peers=not quick)
    points = clusters(10_000 if quick else 100_000, 64)
    yield from fit_rows(points, side=30, epochs=10, repeats=1 if quick else 2, sequential_peers=not quick)
    yield memory_row(100_000 if quick else 1_000_000)
    yield from online_rows(paper, 2000 if quick else 100_000)


def em_points(scene: Scene, seconds: int) -> list[Floats]:
    return [SoundingFeatures.of(snapshot).points for _, snapshot in snapshots(scene, SEED, seconds)]


def clusters(count: int, features: int) -> Floats:
    """Twenty overlapping clusters near a subspace of eight dimensions."""
    rng = np.random.default_rng(SEED)
    latent = 2 * rng.normal(size=(20, 8))[rng.integers(20, size=count)] + rng.normal(size=(count, 8))
    points = latent @ rng.normal(size=(8, features)) / 8 + 0.1 * rng.normal(size=(count, features))
    return points.astype(np.float32)


def fit_rows(points: Floats, side: int, epochs: int, repeats: int, sequential_peers: bool) -> Iterator[Row]:
    name = f"{len(points):,} × {points.shape[1]} on {side} × {side}, {epochs} epochs"
    som = SelfOrganizingMap(side, side, epochs=epochs)
    ours_s = cpu_s(som.fit, points, repeats=repeats)

    def errors(weights: Floats) -> tuple[float, float]:
        match = Kohonen(Grid(side, side)).match(weights.reshape(side**2, -1), points)
        return match.quantisation_error, match.topographic_error

    def describe(peer_name: str, seconds: float, weights: Floats) -> str:
        quantisation, topographic = errors(weights)
        return f"{peer_name} {duration(seconds)}, QE {quantisation:.4f}, TE {topographic:.3f}"

    quantisation = errors(som.weights_)[0]
    peers = []
    if xpysom := peer("xpysom"):
        # Its schedule stops one step short of `sigmaN`, so this makes its last epoch's σ 1, like ours.
        beyond = (side / 2) ** (-1 / (epochs - 1))
        runs = []
        for _ in range(repeats):
            other = xpysom.XPySom(
                side, side, points.shape[1], sigma=side / 2, sigmaN=beyond, std_coeff=1, random_seed=SEED
            )
            runs.append(cpu_s(other.train, points, epochs))
        peers.append(describe("XPySom", min(runs), other.get_weights()))
        peers[-1] += f" ({min(runs) / ours_s:.1f}×)"
    yield f"fit {name}", "3× XPySom, QE within 1%", describe("ours", ours_s, som.weights_), "".join(peers)

    def race(racer: str, train: Callable[[Floats, int, int], Floats]) -> str:
        trained = partial(train, points.astype(float), side)
        return describe(racer, *until_matched(trained, lambda each: errors(each)[0] / quantisation))

    racers = {"MiniSom": _minisom, "numbasom": _numbasom} if sequential_peers else {}
    peers = [race(racer, train) for racer, train in racers.items() if peer(racer.lower())]
    yield "  the least work that reaches that QE", "", race("ours", _short_schedule), "\n".join(peers)


def until_matched(train: Callable[[int], Floats], ratio: Callable[[Floats], float]) -> tuple[float, Floats]:
    """Double the steps until the map fits well enough, or up to the limit."""
    cpu_s(train, 10)  # compiles it
    steps, trained = 1000, []
    while True:
        seconds = cpu_s(lambda count: trained.append(train(count)), steps, repeats=max(40_000 // steps, 3))
        if ratio(trained[-1]) <= MATCHED or steps >= MOST_STEPS:
            return seconds, trained[-1]
        steps *= 2


def _short_schedule(points: Floats, side: int, steps: int) -> Floats:
    """Five epochs on a sample, so that it sees as many points as a sequential peer does in `steps`."""
    sample = points[np.random.default_rng(SEED).permutation(len(points))[: steps // 5]]
    return SelfOrganizingMap(side, side, epochs=5, sigma_start=side / 4, sigma_end=0.8).fit(sample).weights_


def _minisom(points: Floats, side: int, steps: int) -> Floats:
    from minisom import MiniSom

    som = MiniSom(
        side,
        side,
        points.shape[1],
        sigma=side / 2,
        decay_function="linear_decay_to_zero",
        sigma_decay_function="inverse_decay_to_one",
        random_seed=SEED,
    )
    som.train(points, steps, random_order=True)
    return som.get_weights()


def _numbasom(points: Floats, side: int, steps: int) -> Floats:
    from numbasom import SOM

    return SOM((side, side)).train(points, steps)


def memory_row(count: int) -> Row:
    points = clusters(count, 16)
    tracemalloc.start()
    SelfOrganizingMap(30, 30, epochs=2).fit(points).quantisation_error(points)
    peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    measured = f"{peak_mb:.0f} MB, for {points.nbytes / 1e6:.0f} MB of points"
    return f"peak memory, {count:,} × 16 on 30 × 30", "bounded", measured, ""


def online_rows(paper: list[Floats], updates: int) -> Iterator[Row]:
    som = SelfOrganizingMap().fit(paper[0])
    yield quality_row("the paper's moving bodies", som, paper)
    to_and_fro = itertools.islice(itertools.cycle(paper[::-1] + paper), updates)
    times = np.array([cpu_s(som.partial_fit, points) for points in to_and_fro])
    measured = f"mean {duration(times.mean())}, p99 {duration(np.percentile(times, 99))}"
    yield "partial_fit, one snapshot", "1 ms", measured, ""
    yield quality_row(f"after {updates:,} updates", som, paper)
    seabed = Scene(layers=(Layer(50.0, 1.0),), receiver_x_m=tuple(range(0, 300, 20)))
    yield quality_row("from a sudden change on", som, em_points(seabed, 5) + paper[:5] + paper[150:])


def quality_row(name: str, som: SelfOrganizingMap, feed: list[Floats]) -> Row:
    ratios, topographic = [], []
    for points in feed:
        som.partial_fit(points)
        cold = SelfOrganizingMap().fit(points)
        ratios.append(som.quantisation_error(points) / cold.quantisation_error(points))
        topographic.append(som.topographic_error(points))
    measured = f"QE {np.mean(ratios):.3f} (worst {max(ratios):.3f}), worst TE {max(topographic):.3f}"
    return f"online, {name}", "QE 1.10 of a cold fit, TE 0.05", measured, ""
