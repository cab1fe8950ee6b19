"""The sonar detector against its targets: python -m benchmarks.detection [PART…] [--quick]

Parts: sensitivity, troubles, ambient, cost (these four by default), then day and troubled_day, which count
false contacts over 24 simulated hours and take 20 and 35 minutes.
"""

import argparse
import itertools
import time
import tracemalloc
from pathlib import Path

import numpy as np

from benchmarks import detection_scenes as scenes
from benchmarks.detection_scenes import FIRST_SEED, Conditions, DetectionCase, background
from benchmarks.detection_trials import (
    Curve,
    energy_limit_db,
    false_contacts,
    measure,
    ours,
    papers,
    seconds,
    tonal_limit_db,
)
from halocline.sonar.array.layout import Layout
from halocline.sonar.detector import Detector
from halocline_simulators.sonar import Beams, Noise, Scene, load_scene

LIMITS_DB = {
    scenes.QUICK_TONAL: tonal_limit_db(8, coherent=True),
    scenes.WANDERING: tonal_limit_db(30, coherent=False),
    scenes.STABLE: tonal_limit_db(30, coherent=True),
    scenes.BROADBAND: energy_limit_db(8),
    scenes.REAL_SHIP: energy_limit_db(30),
}
TROUBLE_LADDERS_DB = {scenes.QUICK_TONAL: 7.5, scenes.STABLE: 2.5, scenes.BROADBAND: -11.0}
"""The top of each, so that its trials lie on both sides of the threshold."""


def row(name: str, *cells: object) -> None:
    print(
        f"{name:38}"
        + "".join(f"{cell:>13.1f}" if isinstance(cell, float) else f"{cell:>13}" for cell in cells),
        flush=True,
    )


def ladder(case: DetectionCase, top_db: float, steps: int = 5) -> list[float]:
    """Ships differ so much that their curve is three times as wide."""
    return [top_db - step * (3 if case.real_noise else 1) for step in range(steps)]


def sensitivity(options: argparse.Namespace) -> None:
    row("SNR in dB for Pd 0.9", "must reach", "found there", "ours", "in one beam", "paper's", "limit")
    curves = {}
    for case in scenes.CASES:
        if case.real_noise and not scenes.SHIPS:
            row(case.name, "no recordings")
            continue
        trials = 5 * case.targets if options.quick else max(30 * case.targets, 80)
        own = measure(ours, case, Conditions(), ladder(case, case.required_db), trials)
        cells: list[object] = ["", ""]
        if not options.quick:
            alone = measure(
                ours, case, Conditions(one_beam=True), ladder(case, case.required_db), trials * 2 // 3
            )
            paper = measure(papers, case, Conditions(), ladder(case, case.paper_db + 4, 9), trials // 2)
            cells, curves[case] = [alone.needed_db, paper.needed_db], (own, paper)
        row(case.name, case.required_db, own.at(case.required_db), own.needed_db, *cells, LIMITS_DB[case])
    if not options.quick:
        paper = measure(papers, scenes.QUICK_TONAL, scenes.GAIN_SPREAD, list(range(20, 34, 2)), 100)
        row("the first, gains differing by 1 dB", "", "", "", "", paper.needed_db)
    if options.picture:
        draw(curves, options.picture)


def troubles(options: argparse.Namespace) -> None:
    cases = (scenes.QUICK_TONAL,) if options.quick else tuple(TROUBLE_LADDERS_DB)
    quiet_s = 20 if options.quick else 300
    row(
        "SNR in dB for Pd 0.9, with trouble",
        *("tonal, 8 s", "stable, 30 s", "broadband")[: len(cases)],
        f"false/{quiet_s} s",
    )
    for conditions in (Conditions(), *scenes.TROUBLES):
        needed_db = [
            measure(
                ours,
                case,
                conditions,
                ladder(case, TROUBLE_LADDERS_DB[case], 4),
                (3 if options.quick else 40) * case.targets,
            ).needed_db
            for case in cases
        ]
        row(conditions.name, *needed_db, false_contacts(background(conditions), FIRST_SEED, quiet_s))


def ambient(options: argparse.Namespace) -> None:
    duration_s = 20 if options.quick else 120
    row(f"contacts in {duration_s} s of sea noise", "diffuse", "time-shifted")
    for clip in scenes.AMBIENT:
        recipes = ("diffuse", "time_shifted") if clip in scenes.STEADY else ("diffuse",)
        counts = [
            false_contacts(Scene(noise=Noise(clip=clip, recipe=recipe)), FIRST_SEED, duration_s)
            for recipe in recipes
        ]
        row(" ".join(clip.name.split("_")[1:4]), *counts)


def day(options: argparse.Namespace) -> None:
    count_false_contacts("in white noise", Scene(), options)


def troubled_day(options: argparse.Namespace) -> None:
    count_false_contacts("under all troubles", background(scenes.COMBINED), options)


def count_false_contacts(name: str, scene: Scene, options: argparse.Namespace) -> None:
    row(f"false contacts {name}", "must reach", "ours")
    total = 0
    for hour in range(1, options.hours + 1):
        total += false_contacts(scene, FIRST_SEED + hour, 60 if options.quick else 3600)
        row(f"after {hour} {'minutes' if options.quick else 'hours'}", "" if options.quick else hour, total)


def cost(options: argparse.Namespace) -> None:
    row("the detector alone", "ms a second", "MB")
    loads = {"64 beams, three ships": load_scene(), "64 beams, empty sea": Scene()}
    if not options.quick:
        loads |= {
            "64 beams, snapping shrimp": background(scenes.TROUBLES[4]),
            "256 beams": Scene(beams=Beams(count=256)),
            "64 beams at 16 kHz": Scene(sample_rate_hz=16000),
        }
    for name, scene in loads.items():
        blocks = list(itertools.islice(seconds(scene, FIRST_SEED), 48))
        costs_s = np.zeros((3, len(blocks)))
        for run in costs_s:
            detector = Detector(scene.sample_rate_hz, Layout("beams", scene.channels))
            for index, block in enumerate(blocks):
                started = time.thread_time()
                detector.push(block)
                run[index] = time.thread_time() - started
        tracemalloc.start()
        detector = Detector(scene.sample_rate_hz, Layout("beams", scene.channels))
        for block in blocks[:12]:
            detector.push(block)
        kept_mb = tracemalloc.get_traced_memory()[0] / 1e6
        tracemalloc.stop()
        row(name, float(costs_s.min(axis=0)[12:].mean() * 1000), kept_mb)


def draw(curves: dict[DetectionCase, tuple[Curve, Curve]], path: Path) -> None:
    from matplotlib.figure import Figure
    from scipy.special import ndtr

    figure = Figure(figsize=(13, 3.1), layout="constrained")
    for axes, (case, pair) in zip(figure.subplots(1, len(curves), sharey=True), curves.items(), strict=True):
        span_db = np.linspace(pair[0].snr_db.min() - 1, pair[1].snr_db.max() + 1, 200)
        for curve, label, colour in zip(
            pair, ("Halocline", "the paper's alarm"), ("#0072B2", "#D55E00"), strict=True
        ):
            middle, width = curve.fit()
            steps_db = np.unique(curve.snr_db)
            axes.plot(span_db, ndtr((span_db - middle) / width), color=colour, label=label)
            axes.plot(
                steps_db, [curve.hits[curve.snr_db == step].mean() for step in steps_db], ".", color=colour
            )
        axes.plot(LIMITS_DB[case], 0.9, "k|", markersize=12, label="limit")
        axes.plot(case.required_db, 0.9, "kx", label="must reach")
        axes.axhline(0.9, color="0.8", linewidth=0.8, zorder=0)
        axes.set(xlabel="SNR (dB)")
        axes.set_title(case.name, fontsize=10)
    figure.axes[0].set_ylabel("detection probability")
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False
    )
    figure.savefig(path, dpi=90)


def main() -> None:
    parts = {part.__name__: part for part in (sensitivity, troubles, ambient, cost, day, troubled_day)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--quick", action="store_true", help="a few trials of each, in under a minute")
    parser.add_argument("--hours", type=int, default=24, help="of day and troubled_day")
    parser.add_argument("--picture", type=Path, help="draw the detection curves here; not with --quick")
    options = parser.parse_args()
    if set(options.parts) - set(parts) or (options.quick and options.picture):
        parser.error(f"the parts are {', '.join(parts)}, and a picture needs the full run")
    for name in options.parts or list(parts)[:-2]:
        parts[name](options)
        print()


if __name__ == "__main__":
    main()
