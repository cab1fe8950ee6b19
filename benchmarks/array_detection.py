"""The detector on hydrophones, against its targets: python -m benchmarks.array_detection [PART…] [--quick]

Parts: table and cost (these two by default), and day, which counts false contacts over 24 simulated hours.
"""

import argparse
import itertools
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import array_scenes as scenes
from benchmarks.detection_trials import contacts, layout_of, seconds
from halocline.arrays import Floats
from halocline.sonar.detector import Detector
from halocline.sonar.tracking.contact import Contact
from halocline_simulators.sonar import Scene, Target

FIRST_SEED = 840_000  # the detector was tuned on seeds below 1000
Trial = Callable[[int], bool]


def error_deg(scene: Scene, target: Target, contact: Contact, time_s: float) -> float:
    """Of the nearer of its two bearings."""
    true_deg = float(scene.true_bearing_of(target, time_s))
    given_deg = [one for one in (contact.bearing_deg, contact.mirror_bearing_deg) if one is not None]
    return min(abs((one - true_deg + 180) % 360 - 180) for one in given_deg)


def numbers(history: list[list[Contact]]) -> set[int]:
    return {contact.number for found in history for contact in found}


def is_found(make: Callable[..., Scene], snr_db: float, seed: int) -> bool:
    """The first target, within 8 s of its start, and no contact that is not a target."""
    scene = make(np.random.default_rng(seed), snr_db)
    target = scene.targets[0]
    end_s = round(target.start_s) + 8
    history = list(contacts(scene, seed, end_s))
    if scene.elements:
        hit = any(error_deg(scene, target, contact, end_s) < 3 for contact in history[-1])
    else:
        hit = any(abs(contact.beam - scene.beam_of(target, end_s)) < 1.5 for contact in history[-1])
    return hit and len(numbers(history)) == len(scene.targets)


def five_are_apart(with_tonals: bool, seed: int) -> bool:
    """Five contacts that keep their vessels, and at no time another's line or blade rate."""
    scene = scenes.five_vessels(np.random.default_rng(seed), with_tonals)
    history = list(contacts(scene, seed, 90))
    if len(numbers(history)) != 5 or len(history[14]) != 5 or len(history[-1]) != 5:
        return False
    for index, first in enumerate(history[14]):
        target = min(scene.targets, key=lambda one: error_deg(scene, one, first, 15))
        assert target.broadband
        own_hz, blade_hz = (
            np.array([one.frequency_hz for one in target.tonals]),
            4 * target.broadband.shaft_rate_hz,
        )
        for contact in (found[index] for found in history[14:]):
            foreign = [hz for hz in contact.tonals_hz if np.abs(own_hz - hz).min(initial=np.inf) > 1.5]
            if foreign or abs((contact.blade_rate_hz or blade_hz) / blade_hz - 1) > 0.03:
                return False
        if error_deg(scene, target, contact, 90) > 2 or not contact.blade_rate_hz:
            return False
        if with_tonals and not contact.tonals_hz:
            return False
    return True


def pass_is_one_contact(arrays: list[Floats], seed: int) -> bool:
    scene = scenes.close_pass(np.random.default_rng(seed), arrays[seed % len(arrays)])
    return len(numbers(list(contacts(scene, seed, 80)))) == 1


def tetrahedron_places_it(seed: int) -> bool:
    scene = scenes.above_a_tetrahedron(np.random.default_rng(seed))
    history, (boat,) = list(contacts(scene, seed, 20)), scene.targets
    if len(numbers(history)) != 1 or not history[-1]:
        return False
    (contact,) = history[-1]
    off_deg = abs((contact.elevation_deg or 0) - scene.elevation_of(boat, 20))
    return bool(error_deg(scene, boat, contact, 20) < 3 and off_deg < 5)


def bearings_within_two_sd(seed: int) -> list[bool]:
    """For each contact in each second."""
    points_m = [scenes.LINE, scenes.RING, scenes.TETRAHEDRON, scenes.SQUARE, scenes.LINE[12:20]][seed % 5]
    scene = scenes.any_vessel(np.random.default_rng(seed), points_m)
    return [
        error_deg(scene, scene.targets[0], contact, time_s) <= 2 * (contact.bearing_sd_deg or 0)
        for time_s, found in enumerate(contacts(scene, seed, 25), 1)
        for contact in found
    ]


_UNDER_A_SURFACE, _IN_OPEN_WATER = (partial(scenes.lone_boat, surface=surface) for surface in (True, False))
TRIALS: dict[str, Trial] = {
    "a boat at −25 dB on a line of 32, under a surface": partial(is_found, _UNDER_A_SURFACE, -25),
    "the same with no surface": partial(is_found, _IN_OPEN_WATER, -25),
    "the same at −24 dB": partial(is_found, _IN_OPEN_WATER, -24),
    "35 dB under a merchant, 10° from it": partial(
        is_found, partial(scenes.beside_a_merchant, apart_deg=10), -15
    ),
    "40 dB under a merchant, 30° from it": partial(
        is_found, partial(scenes.beside_a_merchant, apart_deg=30), -20
    ),
    "25 dB under a merchant, on supplied beams": partial(is_found, scenes.on_supplied_beams, -5),
    "five vessels with tonals": partial(five_are_apart, True),
    "five vessels without": partial(five_are_apart, False),
    "20 knots at 50 m, past the line": partial(pass_is_one_contact, [scenes.LINE]),
    "the same past a ring or a tetrahedron": partial(pass_is_one_contact, [scenes.RING, scenes.TETRAHEDRON]),
    "a boat above a tetrahedron": tetrahedron_places_it,
}


def table(runs: int) -> Iterator[tuple[str, str]]:
    for name, trial in TRIALS.items():
        tried = range(
            FIRST_SEED, FIRST_SEED + runs * (4 if "no surface" in name else 1)
        )  # it is near the limit
        yield name, f"{sum(map(trial, tried))} of {len(tried)}"
    within = [
        one for seed in range(FIRST_SEED, FIRST_SEED + 5 * runs) for one in bearings_within_two_sd(seed)
    ]
    yield "the true bearing within two deviations", f"{np.mean(within):.1%} of {len(within)}"


def day(runs: int) -> Iterator[tuple[str, str]]:
    """Half an hour each on a line, a ring and a tetrahedron in turn, with a merchant every other time."""
    false, duration_s = [0, 0], 1800 if runs > 3 else 60
    for run in range(48 if runs > 3 else 2):
        rng, loud = np.random.default_rng(FIRST_SEED + run), run % 2
        ships = [scenes.merchant(rng.uniform(0, 360), bearing_rate_deg_s=rng.uniform(-0.1, 0.1))] * loud
        scene = scenes.at_sea([scenes.LINE, scenes.RING, scenes.TETRAHEDRON][run % 3], ships, rng)
        raised_s: dict[int, int] = {}
        for time_s, found in enumerate(contacts(scene, FIRST_SEED + run, duration_s), 1):
            raised_s = {contact.number: time_s for contact in found} | raised_s
        extra_s = sorted(raised_s.values())[loud:]
        false[loud] += len(extra_s)
        yield (
            f"false contacts after {(run + 1) * duration_s / 3600:.1f} h",
            f"{false[0]} in an empty sea, {false[1]} beside a merchant; this run's at {extra_s} s",
        )


def cost(runs: int) -> Iterator[tuple[str, str]]:
    for points_m, ships in itertools.product((scenes.LINE, scenes.LONG_LINE), (0, 2)):
        targets = [scenes.merchant(20), scenes.boat(-30, -10, 0)][:ships]
        scene = scenes.at_sea(points_m, targets, np.random.default_rng(FIRST_SEED))
        blocks = list(itertools.islice(seconds(scene, FIRST_SEED), 36))
        costs_s = np.zeros((3, len(blocks)))
        for run in costs_s:
            detector = Detector(scene.sample_rate_hz, layout_of(scene))
            for index, block in enumerate(blocks):
                started = time.thread_time()
                detector.push(block)
                run[index] = time.thread_time() - started
        yield (
            f"CPU for {len(points_m)} hydrophones and {ships} vessels",
            f"{costs_s.min(axis=0)[12:].mean() * 1e3:.1f} ms",
        )


def main() -> None:
    parts = {part.__name__: part for part in (table, cost, day)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--quick", action="store_true", help="two runs of each, in about a minute")
    parser.add_argument("--runs", type=int, default=20, help="of each row of the table")
    options = parser.parse_args()
    if set(options.parts) - set(parts):
        parser.error(f"the parts are {', '.join(parts)}")
    for part in options.parts or ["table", "cost"]:
        for name, measured in parts[part](2 if options.quick else options.runs):
            print(f"{name:50}{measured}", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
