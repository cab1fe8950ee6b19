"""The locator on scenes from other solvers: `python -m benchmarks.real_seas`.

Solving a scene takes seconds, so each stored one is read many times, with new gain errors and noise.
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle, islice

import numpy as np
from rich.console import Console
from rich.table import Table
from threadpoolctl import threadpool_limits

from benchmarks.em_reference import ReferenceScene, table
from benchmarks.locator import SEED, alarms, costs_ms
from benchmarks.locator_scenes import as_read, random_gains
from halocline.em import Body, forward
from halocline.em.locating import Locator

Row = tuple[str, str, str]
NOISE = 1e-3


class Trials:
    def __init__(self, seed: int, share: float) -> None:
        self.random, self.share, self.searches_s = np.random.default_rng(seed), share, []

    def runs(self, scenes, count, snapshots, noise=NOISE):
        """(scene, its interpretations). A noise of None is drawn from 0.1% to 3%."""
        for scene in islice(cycle(scenes), max(round(count * self.share), 1)):
            level = noise or np.exp(self.random.uniform(np.log(1e-3), np.log(0.03)))
            locator, found = Locator(), []
            for moment in scene.feed(level, snapshots, self.random):
                found.append(locator.track(*moment))
                if found[-1].state == "searching":
                    start = time.process_time()
                    found[-1] = locator.search()
                    self.searches_s.append(time.process_time() - start)
            yield scene, found


def empty_seas(trials: Trials) -> Iterator[Row]:
    for name, count, snapshots in (("empty", 1000, 1), ("empty", 100, 100), ("grid", 40, 16)):
        raised = [alarms(found) for _, found in trials.runs(table(name), count, snapshots, None)]
        bodies = sum(name.startswith("body") for names in raised for name in names)
        faults = sum("unexplained" in names for names in raised)
        under = "a grid" if name == "grid" else "a line"
        measure = f"empty seas under {under}, 0.1–3% noise: {len(raised):,} feeds of {snapshots}"
        yield (
            measure,
            f"1 in {1000 if snapshots == 1 else 10_000:,}; no fault",
            f"{bodies} bodies, {faults} faults",
        )


def placed(trials: Trials, measure: str, scenes: list[ReferenceScene]) -> Row:
    runs = list(trials.runs(scenes, 2 * len(scenes), 10))
    single = [(scene, found[-1].bodies) for scene, found in runs if len(alarms(found)) == 1]
    errors_m = np.array([scene.error_m(bodies[0]) for scene, bodies in single if bodies])
    spread = f"RMS {np.sqrt(np.mean(errors_m**2)):.2f} m, worst {errors_m.max():.2f} m"
    return measure, "one alarm, within 2 m", f"{(errors_m < 2).sum()} of {len(runs)}; {spread}"


def one_body(trials: Trials) -> Iterator[Row]:
    yield placed(trials, "one body over such a seabed", table("body"))


def seabed_receivers(trials: Trials) -> Iterator[Row]:
    for kind in ("above", "buried", "resting"):
        scenes = [scene for scene in table("seabed")[3:] if scene.truth["kind"] == kind]
        yield placed(trials, f"seabed receivers, a body {kind}", scenes)


def under_a_line(trials: Trials) -> Iterator[Row]:
    scenes = [scene for scene in table("finite") if scene.truth["kind"] != "grid"]
    runs, within = list(trials.runs(scenes, 2 * len(scenes), 1)), []
    for scene, (found,) in runs:
        if len(found.bodies) == 1:
            (said,), (truth,) = found.bodies, scene.truth["bodies"]
            errors = (
                (said.x_m - truth["x_m"]) / said.x_sd_m,
                (said.depth_m - truth["depth_m"]) / said.depth_sd_m,
            )
            within.append(np.abs(errors) < 2)
    yield "spheres and hulls under a line: one body", "95%", f"{len(within)} of {len(runs)}"
    yield (
        "the truth within two deviations, in x / depth",
        "90%",
        "{:.0%} / {:.0%}".format(*np.mean(within, axis=0)),
    )


def modelled(scene: ReferenceScene, layers=(), body=None):
    """ln Z from Halocline's forward model."""
    x_m, y_m, depth_m = scene.receivers_m.T
    receivers = {"receiver_x_m": x_m, "receiver_y_m": y_m, "receiver_depth_m": depth_m}
    bodies, sea_ohm_m = (
        [body or Body(**scene.truth["bodies"][0])],
        scene.truth.get("sea") or _sea_ohm_m(scene),
    )
    snapshot = forward(bodies, sea_ohm_m, layers=layers, frequency_hz=scene.frequency_hz, **receivers)
    return np.log(snapshot.apparent_resistivity_ohm_m) / 2 + 1j * np.radians(snapshot.phase_deg - 45)


def _sea_ohm_m(scene: ReferenceScene) -> float:
    return float(np.exp(2 * np.median(scene.log_impedance[0, :, -1].real)))


def cramer_rao_m(scene: ReferenceScene):
    """In x, y and depth, for a sphere of unknown size, with free gains and nothing else unknown."""
    sphere = Body(**scene.truth["bodies"][0] | {"width_m": 10, "height_m": 10})
    step, base = 0.01, modelled(scene, body=sphere)
    moved = [replace(sphere, **{name: getattr(sphere, name) + step}) for name in ("x_m", "y_m", "depth_m")]
    columns = [(modelled(scene, body=body) - base) / step for body in moved] + [
        base - np.log(_sea_ohm_m(scene)) / 2
    ]
    jacobian = np.reshape(
        [[each.real - each.real.mean(1, keepdims=True), each.imag] for each in columns], (4, -1)
    )
    return NOISE * np.sqrt(np.linalg.inv(jacobian @ jacobian.T).diagonal()[:3])


def under_a_grid(trials: Trials) -> Iterator[Row]:
    scenes = [scene for scene in table("finite") if scene.truth["kind"] == "grid"]
    bounds_m, ratios = {id(scene): cramer_rao_m(scene) for scene in scenes}, []
    for scene, (found,) in (runs := list(trials.runs(scenes, 3 * len(scenes), 1))):
        if len(found.bodies) == 1 and found.bodies[0].y_m is not None:
            (said,), (truth,) = found.bodies, scene.truth["bodies"]
            ratios.append(
                [getattr(said, name) - truth[name] for name in ("x_m", "y_m", "depth_m")]
                / bounds_m[id(scene)]
            )
    measured = "{:.2f} / {:.2f} / {:.2f}".format(*np.sqrt(np.mean(np.square(ratios), axis=0)))
    yield (
        "a sphere under a grid: RMS over the bound in x / y / depth",
        "1.5",
        f"{measured} ({len(ratios)} of {len(runs)})",
    )


def solid_error(scene: ReferenceScene) -> float:
    """The norm of the difference over that of the anomaly."""
    expected = scene.log_impedance[0]
    anomaly = expected - np.log(scene.truth["sea"]) / 2
    return float(np.linalg.norm(modelled(scene) - expected) / np.linalg.norm(anomaly))


def three_dimensions(_: Trials) -> Iterator[Row]:
    for scene in table("solid"):
        start = time.process_time()
        error = solid_error(scene)
        faster = scene.truth["cpu_s"] / (time.process_time() - start)
        measure = (
            f"a {scene.truth['kind']} of {scene.truth['bodies'][0]['resistivity_ohm_m']:g} Ωm against emg3d"
        )
        yield measure, "5%, 100 × as fast", f"{error:.1%}, {faster:.0f} ×"


def costs(trials: Trials) -> Iterator[Row]:
    x_m, y_m = np.mgrid[-40:41:20, -40:41:20].reshape(2, -1)
    layouts = {
        "line": ({}, None, "25 ms"),
        "grid": ({"receiver_x_m": x_m, "receiver_y_m": y_m}, 10, "100 ms"),
    }
    for name, (receivers, length_m, target) in layouts.items():
        moments = [
            [Body(t / 2 - 25, 20, 10, 10, 10, length_m), Body(22, 20 + t / 4, 10, 10, 0.05, length_m, 9)]
            for t in range(24)
        ]
        clean = [forward(bodies, **receivers) for bodies in moments]
        gains = random_gains(len(clean[0].receiver_x_m), trials.random)
        tracks, searches = costs_ms(
            (t, as_read(each, gains, NOISE, trials.random)) for t, each in enumerate(clean)
        )
        trials.searches_s += [each / 1e3 for each in searches]
        measured = f"{np.median(tracks[1:]):.0f}, {np.mean(tracks[1:]):.0f} ms"
        yield f"tracking two bodies on a {name}: median, mean", target, measured
    measured = "{:.2f}, {:.2f}, {:.2f} s".format(*np.quantile(trials.searches_s, [0.5, 0.99, 1]))
    yield f"the {len(trials.searches_s):,} searches above: median, 99%, longest", "2 s", measured


PARTS = [empty_seas, one_body, under_a_line, under_a_grid, seabed_receivers, three_dimensions, costs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=1.0, help="of the full number of runs")
    parser.add_argument("--only", nargs="+", choices=[part.__name__ for part in PARTS])
    parser.add_argument("--seed", type=int, default=SEED)
    arguments = parser.parse_args()
    trials, results = Trials(arguments.seed, arguments.share), Table("measure", "target", "measured")
    with threadpool_limits(1):
        for part in PARTS:
            for row in part(trials) if part.__name__ in (arguments.only or [part.__name__]) else ():
                results.add_row(*row)
    Console(width=150).print(results)


if __name__ == "__main__":
    main()
