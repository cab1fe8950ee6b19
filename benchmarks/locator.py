"""The locator's accuracy, error bars, false alarms, tracking and cost: `python -m benchmarks.locator`."""

import argparse
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from rich.console import Console
from rich.table import Table
from threadpoolctl import threadpool_limits

from benchmarks import locator_scenes as scenes
from benchmarks.locator_scenes import CONDUCTOR, RESISTOR, SeaScene
from halocline.arrays import Floats
from halocline.em import Body, Snapshot
from halocline.em.locating import Interpretation, LocatedBody, Locator, locate

SEED = 90210  # tuning used seeds below 100


@dataclass(frozen=True)
class AccuracyCase:
    name: str
    target_m: float | None
    noise: float
    snapshots: int
    within_x_m: float
    bodies: tuple[tuple[Body | None, float, float], ...]
    """One is drawn, with its least and greatest depth. None is a body of random size and resistivity."""
    speed_m_s: float = 0.0
    seabed: bool = False
    layered: bool = False

    def draw(self, random: np.random.Generator) -> SeaScene:
        kind, shallowest_m, deepest_m = self.bodies[random.integers(len(self.bodies))]
        x_m, depth_m = random.uniform([-self.within_x_m, shallowest_m], [self.within_x_m, deepest_m])
        last = replace(kind or scenes.random_body(random), x_m=x_m, depth_m=depth_m)
        # It rises into place, so that it is never shallower than the case allows.
        heading = random.uniform(0, np.pi)
        ago_m = self.speed_m_s * np.arange(self.snapshots)[::-1]
        path = [
            replace(last, x_m=x_m + d * np.cos(heading), depth_m=depth_m + d * np.sin(heading)) for d in ago_m
        ]
        layers = scenes.random_seabed(random, path[0].bottom_m + 10) if self.seabed else ()
        sea_ohm_m = scenes.random_sea_ohm_m(random)
        layers = scenes.with_more_layers(random, sea_ohm_m, *layers) if self.layered else layers
        return SeaScene([(body,) for body in path], sea_ohm_m, layers)


_BOTH = ((CONDUCTOR, 10, 40), (RESISTOR, 10, 40))
_REQUIRED = [
    AccuracyCase("0.1%, 10–40 m deep, ±40 m, one snapshot", 1, 1e-3, 1, 40, _BOTH),
    AccuracyCase("0.1%, 10–40 m deep, ±50 m, ten snapshots", 1, 1e-3, 10, 50, _BOTH),
    AccuracyCase("0.1%, resistor at 60 m, one snapshot", 1, 1e-3, 1, 40, ((RESISTOR, 60, 60),)),
    AccuracyCase(
        "0.5%, conductor to 40 m, resistor to 60 m, ten", 3, 5e-3, 10, 50, (_BOTH[0], (RESISTOR, 10, 60))
    ),
]
CASES = [
    *_REQUIRED,
    *(
        replace(case, name=f"{case.name}, seabed", target_m=2 * case.target_m, seabed=True)
        for case in _REQUIRED
    ),
    AccuracyCase("hardest: 0.1%, conductor at 40 m, one snapshot", 1, 1e-3, 1, 40, ((CONDUCTOR, 40, 40),)),
    AccuracyCase("hardest: 0.5%, conductor at 40 m, ten", 3, 5e-3, 10, 50, ((CONDUCTOR, 40, 40),)),
    AccuracyCase("hardest: 0.5%, resistor at 60 m, ten", 3, 5e-3, 10, 50, ((RESISTOR, 60, 60),)),
    AccuracyCase("0.1%, 10–40 m deep, moving at 1 m/s, ten", 1, 1e-3, 10, 50, _BOTH, speed_m_s=1),
    AccuracyCase("0.1%, any size and contrast, one snapshot", None, 1e-3, 1, 40, ((None, 10, 40),)),
    AccuracyCase(
        "0.1%, thermocline and layered seabed, one snapshot", None, 1e-3, 1, 40, _BOTH, 0, True, True
    ),
]


@dataclass
class Accuracy:
    errors_m: Floats
    """(scenes found, 2): in x and in depth, at the last snapshot."""
    claimed_m: Floats
    missed: int
    extra_alarms: int


def contrast(body: Body, sea_ohm_m: float) -> str:
    return "resistive" if body.resistivity_ohm_m > sea_ohm_m else "conductive"


def alarms(outcomes: Iterable[Interpretation]) -> set[str]:
    """The bodies' names, and the states other than `locating`."""
    return {name for said in outcomes for name in (said.state, *(b.name for b in said.bodies))} - {"locating"}


def accuracy(case: AccuracyCase, count: int, seed: int) -> Accuracy:
    rows, missed, extra = [], 0, 0
    for index in range(count):
        random = np.random.default_rng([seed, CASES.index(case), index])
        scene = case.draw(random)
        outcomes = list(locate(scene.snapshots(case.noise, random)))
        (truth,) = scene.moments[-1]
        found = [body for body in outcomes[-1].bodies if body.contrast == contrast(truth, scene.sea_ohm_m)][
            :1
        ]
        rows += [(b.x_m - truth.x_m, b.depth_m - truth.depth_m, b.x_sd_m, b.depth_sd_m) for b in found]
        missed += not found
        extra += len(alarms(outcomes)) - len(found)
    return Accuracy(*np.hsplit(np.array(rows), 2), missed, extra)


def crowd_is_resolved(bodies: int, random: np.random.Generator) -> bool:
    """One snapshot at 0.1% of the paper's bodies, 10–40 m deep and 25 m or more apart, half over a seabed."""
    places_m = np.sort(random.uniform(-40, 40 - 25 * (bodies - 1), bodies)) + 25 * np.arange(bodies)
    truths = [
        replace((CONDUCTOR, RESISTOR)[random.integers(2)], x_m=x_m, depth_m=random.uniform(10, 40))
        for x_m in places_m
    ]
    layers = scenes.random_seabed(random, 54) if random.random() < 0.5 else ()
    (outcome,) = locate(SeaScene([tuple(truths)], layers=layers).snapshots(1e-3, random))
    return len(outcome.bodies) == bodies and all(
        said.contrast == contrast(truth, 0.196)
        and np.hypot(said.x_m - truth.x_m, said.depth_m - truth.depth_m) < 3
        for said, truth in zip(sorted(outcome.bodies, key=lambda body: body.x_m), truths, strict=True)
    )


def false_alarms(runs: int, seconds: int, seed: int) -> int:
    feeds = (
        scenes.empty_sea(seconds, np.random.default_rng([seed, run]), seabed=run % 2 == 1)
        for run in range(runs)
    )
    return sum(len(alarms(locate(feed))) for feed in feeds)


def paper_tracks(seed: int, run: int) -> list[list[LocatedBody]]:
    feed = scenes.paper_scene().snapshots(1e-3, np.random.default_rng([seed, run]))
    return [outcome.bodies for outcome in locate(feed)]


def worst_speed_error(seconds: list[list[LocatedBody]]) -> float:
    """From 40 to 120 s, by the slope of depth and by its ends. Infinite unless two names last throughout."""
    span = seconds[40:121]
    if len({body.name for bodies in span for body in bodies}) != 2 or any(
        len(bodies) != 2 for bodies in span
    ):
        return np.inf
    depths_m = np.array(
        [[body.depth_m for body in sorted(bodies, key=lambda b: b.contrast)] for bodies in span]
    )
    speeds_m_s = [np.polyfit(np.arange(81), depths_m, 1)[0], (depths_m[-1] - depths_m[0]) / 80]
    return float(np.abs(np.array(speeds_m_s) - [1, -1]).max())


def costs_ms(feed: Iterable[tuple[float, Snapshot]]) -> tuple[list[float], list[float]]:
    """CPU time of each call of `track`, and of each search."""
    locator, tracks, searches = Locator(), [], []
    for moment in feed:
        start = time.process_time()
        state = locator.track(*moment).state
        tracks.append(1e3 * (time.process_time() - start))
        if state == "searching":
            start = time.process_time()
            locator.search()
            searches.append(1e3 * (time.process_time() - start))
    return tracks, searches


def accuracy_table(count: int, seed: int) -> Table:
    table = Table(
        f"{count} scenes each", "target", "RMS x / depth", "within 1 / 2 sd", "missed", "extra alarms"
    )
    deviations = []
    for case in CASES:
        result = accuracy(case, count, seed)
        x_m, depth_m = np.sqrt(np.mean(result.errors_m**2, axis=0))
        deviations.append(np.abs(result.errors_m / result.claimed_m))
        target = f"{case.target_m:g} m" if case.target_m else ""
        counts = str(result.missed), str(result.extra_alarms)
        table.add_row(case.name, target, f"{x_m:.2f} / {depth_m:.2f} m", _coverage(deviations[-1]), *counts)
    table.add_row("all; a Gaussian holds 68% / 95%", "", "", _coverage(np.vstack(deviations)))
    return table


def other_rows(count: int, seed: int) -> Iterator[tuple[str, str, str]]:
    runs, seconds = max(count // 5, 2), 250
    yield (
        f"alarms in {runs * seconds:,} empty snapshots",
        "1 in 10,000",
        str(false_alarms(runs, seconds, seed)),
    )
    yield f"alarms in {10 * count:,} empty first snapshots", "", str(false_alarms(10 * count, 1, seed + 1))
    errors = np.array([worst_speed_error(paper_tracks(seed, run)) for run in range(runs)])
    kept = f"{(errors <= 0.1).sum()} of {len(errors)}; median error {np.median(errors):.1%}"
    yield "paper's scene: both ids kept, speeds within 10%", "19 of 20", kept

    random = np.random.default_rng(seed)
    for bodies in (2, 3):
        resolved = [crowd_is_resolved(bodies, random) for _ in range(max(count // 2, 2))]
        yield f"{bodies} bodies in one snapshot, all within 3 m", "", f"{sum(resolved)} of {len(resolved)}"
    tracks, searches = costs_ms(scenes.paper_scene().snapshots(1e-3, random))
    both = tracks[40:]
    yield "tracking two bodies: median, mean", "25 ms", f"{np.median(both):.0f}, {np.mean(both):.0f} ms"
    yield f"slowest of that run's {len(searches)} searches", "2 s", f"{max(searches):.0f} ms"
    yield "empty sea: mean", "", f"{np.mean(costs_ms(scenes.empty_sea(100, random, seabed=True))[0]):.0f} ms"
    for name, half_length_m in (("as long", 50), ("ten times as long", 545)):
        line = scenes.paper_scene(tuple(np.linspace(-half_length_m, half_length_m, 110)), seconds=12)
        ratio = np.median(costs_ms(line.snapshots(1e-3, random))[0]) / np.median(tracks[:12])
        yield f"110 receivers, on a line {name}", "10 × the cost", f"{ratio:.1f} ×"
    tracks, searches = costs_ms(scenes.rippled_sea(2, random))
    yield "a search of data that nothing explains", "2 s", f"{max(searches):.0f} ms"


def _coverage(deviations: Floats) -> str:
    return f"{np.mean(deviations <= 1):.0%} / {np.mean(deviations <= 2):.0%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=50, help="of each case; the other rows scale with it")
    parser.add_argument("--seed", type=int, default=SEED)
    arguments = parser.parse_args()
    console = Console(width=140)
    with threadpool_limits(1):
        console.print(accuracy_table(arguments.scenes, arguments.seed))
        table = Table("measure", "target", "measured")
        for row in other_rows(arguments.scenes, arguments.seed):
            table.add_row(*row)
        console.print(table)


if __name__ == "__main__":
    main()
