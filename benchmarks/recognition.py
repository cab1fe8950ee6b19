"""The table of recognition, on real clips with their sites left out of fitting.

python -m benchmarks.recognition [alarms] [onsets] [likeness] [map] [cost] [--seed N] [--no-umap]
"""

import argparse
from collections.abc import Iterable

import numpy as np
from scipy.stats import binomtest
from threadpoolctl import threadpool_limits

from benchmarks import recognition_alarms as chain
from benchmarks import recognition_likeness as likeness
from benchmarks.recognition_clips import clips
from benchmarks.recognition_cost import search_ms, stages_ms
from benchmarks.recognition_fit import examples, fit
from halocline.sonar.array.layout import Layout
from halocline.sonar.signatures import Signature


def rate(outcomes: Iterable[bool]) -> str:
    """With its exact 95% interval."""
    outcomes = list(outcomes)
    if not outcomes:
        return "none to count"
    count = int(sum(outcomes))
    low, high = binomtest(count, len(outcomes)).proportion_ci()
    return f"{count} of {len(outcomes)}: {count / len(outcomes):.1%} ({low:.1%} to {high:.1%})"


def row(measure: str, goal: str, measured: str, listed: Iterable[str] = ()) -> None:
    names = ", ".join(dict.fromkeys(listed))
    print(f"| {measure} | {goal} | {measured} | {names} |", flush=True)


def alarm_rows(listen, suffix: str) -> None:
    heard = [(clip, listen(clip)) for clip in clips()]
    ships = [one for clip, one in heard if clip.label == "vessel" and clip.seconds >= 10]
    others = [one for clip, one in heard if clip.label != "vessel"]
    ship_row(f"vessel recordings of 10 s or more that alarm{suffix}", "95%", ships)
    called = [one.called_vessel for one in ships]
    row(f"those that are called `vessel`{suffix}", "", rate(called))
    called = [one.called_vessel for one in others]
    listed = (one.name for one in others if one.called_vessel)
    row(f"other recordings that are called `vessel`{suffix}", "at most 10%", rate(called), listed)
    for labels, words, goal in (
        (("hum", "weather"), "hum, rain or wind", "at most 10%"),
        (("animal",), "animals", ""),
    ):
        alone = [one for clip, one in heard if clip.label in labels]
        contacts = sum(bool(one.contacts) for one in alone)
        measured = f"{rate(one.alarmed for one in alone)}; {contacts} hold a contact"
        listed = (one.name for one in alone if one.alarmed and goal)
        row(f"recordings of {words} that alarm{suffix}", goal, measured, listed)


def ship_row(measure: str, goal: str, ships: list[chain.ClipResult]) -> None:
    lost = sum(not one.alarmed and any(last.sound_class != "hum" for last in one.last) for one in ships)
    late = sum(bool(one.late_s) for one in ships)
    measured = f"{rate(one.alarmed for one in ships)}; {lost} held back, {late} delayed"
    row(measure, goal, measured, (one.name for one in ships if not one.alarmed or one.late_s))


def alarms(_: argparse.Namespace) -> None:
    alarm_rows(chain.as_recorded, "")
    stretches = examples()
    chances = np.array([fit(*sorted(one.sites)).probabilities(one.traits)[0] for one in stretches])
    is_vessel = np.array([one.clip.label == "vessel" for one in stretches])
    weights = np.array([one.weight for one in stretches])
    for low, high in (0, 0.15), (0.15, 0.5), (0.5, 0.85), (0.85, 1):
        within = (chances >= low) & (chances < high)
        said, true = (np.average(part[within], weights=weights[within]) for part in (chances, is_vessel))
        measured = f"{true:.0%}, of {weights[within].sum():.0f} clips' worth"
        row(
            f"vessels among stretches with a `vessel_probability` of {low} to {high}", f"{said:.0%}", measured
        )


def onsets(_: argparse.Namespace) -> None:
    alarm_rows(chain.after_quiet, ", after a quiet sea")
    for words, pattern in ("whale song", "OC02_02_humpback"), ("rain", "CI02_04_rain"), ("hum", "pibuoy"):
        ships = list(chain.under(pattern))
        ship_row(f"vessels that alarm under {words}", "", ships)
        row(f"those that are called `vessel` under {words}", "", rate(one.called_vessel for one in ships))


def likeness_rows(options: argparse.Namespace) -> None:
    seeds = range(options.seed, options.seed + likeness.ROUNDS)
    for snr_db, goal in (10, "90%"), (0, "80%"):
        found = list(likeness.found_again(snr_db, seeds))
        missed = (name for name, right in found if not right)
        row(
            f"second halves likest to their first, at {snr_db} dB",
            goal,
            rate(hit for _, hit in found),
            missed,
        )
    taken = list(likeness.names_taken(10, seeds, own=False))
    listed = (name for name, hit in taken if hit)
    row("strangers that surely match a name", "under 1%", rate(hit for _, hit in taken), listed)
    row(
        "vessels that surely match their own",
        "",
        rate(hit for _, hit in likeness.names_taken(10, seeds, own=True)),
    )


def map_rows(options: argparse.Namespace) -> None:
    for name, right in likeness.neighbours_right(umap=not options.no_umap).items():
        row(f"five neighbours give the class: {name}", "the most" * (name == "ours"), rate(right))


def cost(_: argparse.Namespace) -> None:
    for rate_hz, layout, contacts in (
        (4096, Layout("beams", 64), 3),
        (16_000, Layout("hydrophones", 1), 3),
        (16_000, Layout("hydrophones", 1), 0),
        (2000, Layout("hydrophones", 1), 3),
        (2000, Layout("hydrophones", 1), 0),
    ):
        recognition_ms, maps_ms = stages_ms(rate_hz, layout, contacts)
        measure = f"a second of {layout.channels} {layout.kind} at {rate_hz} Hz, with {contacts} contacts"
        row(measure, "1 ms" * (contacts == 3), f"{recognition_ms:.2f} ms, and {maps_ms:.2f} ms for the maps")
    spent_ms, found = search_ms([Signature.of(clip.samples, clip.rate_hz) for clip in likeness.vessels()])
    row("a search of 100,000 signatures", "50 ms", f"{spent_ms:.0f} ms; {found:.0%} found")


PARTS = {"alarms": alarms, "onsets": onsets, "likeness": likeness_rows, "map": map_rows, "cost": cost}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--no-umap", action="store_true")
    options = parser.parse_args()
    print("| measure | goal | measured, with its 95% interval | clips at fault |\n| --- | --- | --- | --- |")
    with threadpool_limits(1):
        for part in options.parts or PARTS:
            PARTS[part](options)
