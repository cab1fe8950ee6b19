"""The table of docs/passages.md: python -m benchmarks.passages [--quick] [traffic] [tonals] [cost]"""

import argparse
import os
import time
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.passages_scoring import CYCLE_S, RECORDED_S, PassageListener
from benchmarks.passages_traffic import SimulatedTraffic
from halocline.sonar.passages.detector import PassageDetector
from halocline.sonar.passages.upper_band import upper_power
from tests.sonar.passages.scenes import Listening, sea, tone

DATA = Path(os.environ.get("HALOCLINE_TEST_DATA", Path(__file__).parents[2] / "shared/data"))
FIRST_SEED = 8000  # the detector was tuned on lower seeds
CLEAR_DB, ON_TIME_S = 6, 15


def traffic(quick: bool) -> None:
    """Each ambient clip carries an eighth of the time."""
    hours, counts, errors = 1 if quick else 3, Counter(), []
    clips = sorted((DATA / "ambient").iterdir())
    for seed, clip in enumerate(clips, FIRST_SEED):
        scene = SimulatedTraffic(clip, 3600 * hours, seed)
        whole, cycled = (
            PassageListener(scene.rate_hz, scene.vessels, scene.snrs_db, duty) for duty in (False, True)
        )
        for now, sound in enumerate(scene.seconds()):
            whole.hear(now, sound)
            cycled.hear(now, sound)
        for index, (vessel, contacts) in enumerate(zip(scene.vessels, whole.matched(), strict=True)):
            others = np.delete(scene.snrs_db[:, int(vessel.closest_s)], index)
            clear = (10 ** (others / 10)).sum() < 10 ** ((vessel.snr_db - CLEAR_DB) / 10)
            on_time = bool(contacts) and abs(contacts[0].passage.peak - vessel.closest_s) <= ON_TIME_S
            outcome = ("missed", "once", "more than once")[min(len(contacts), 2)]
            for group in ("all", "clear" if clear else "masked", "tonals" if vessel.tonals_hz else "none"):
                counts.update([(group, "vessels"), (group, outcome), *[(group, "on time")] * int(on_time)])
            if contacts and (closest := contacts[0].passage.closest):
                slant_m = np.hypot(vessel.range_m, scene.hydrophone_m - vessel.depth_m)
                speed, range_ = closest.speed_m_s - vessel.speed_m_s, closest.range_m - slant_m
                errors.append(
                    [
                        speed / vessel.speed_m_s,
                        range_ / slant_m,
                        speed / closest.speed_sd_m_s,
                        range_ / closest.range_sd_m,
                    ]
                )
        counts["other"] += sum(one.vessel < 0 for one in whole.listed.values())
        counts["cycled"] += len(cycled.listed)
        counts["merged"] += len(cycled.merged())
        counts["overheard"] += sum(_overheard(one.passage) for one in cycled.listed.values())
    print(f"{len(clips) * hours} simulated hours over {len(clips)} real ambient clips")
    columns = ("vessels", "once", "missed", "more than once", "on time")
    print(f"{'':34}" + "".join(f"{name:>16}" for name in columns))
    for group, label in {
        "all": "6 dB or more over the sea",
        "tonals": "  with tonals",
        "none": "  without",
        "clear": "  also 6 dB over other vessels",
        "masked": "  not so",
    }.items():
        total = max(counts[group, "vessels"], 1)
        print(
            f"{label:34}" + "".join(f"{counts[group, c]:9} {counts[group, c] / total:6.1%}" for c in columns)
        )
    print(f"must reach: 95% exactly once, 90% within {ON_TIME_S} s")
    print(f"other contacts (the clips' own lines and calls): {counts['other']}")
    print(
        f"1 minute in 10: {counts['cycled']} contacts, {counts['overheard']} with unrecorded time, "
        f"{counts['merged']} with two vessels merged"
    )
    off = np.abs(errors)
    print(
        f"Doppler: {len(off)} of {counts['tonals', 'vessels']} vessels with tonals; median error of speed "
        f"{np.median(off[:, 0]):.1%}, of range {np.median(off[:, 1]):.1%}; "
        f"within two stated deviations {np.mean(off[:, 2] < 2):.0%} and {np.mean(off[:, 3] < 2):.0%}"
    )


def _overheard(passage) -> bool:
    def recorded_s(until: float) -> float:
        return until // CYCLE_S * RECORDED_S + min(until % CYCLE_S, RECORDED_S)

    unrecorded = any(
        at % CYCLE_S > RECORDED_S for at in (passage.first_heard, passage.peak, passage.last_heard)
    )
    return (
        unrecorded
        or passage.heard_s > recorded_s(passage.last_heard) - recorded_s(passage.first_heard) + 1e-6
    )


def tonals(quick: bool) -> None:
    trials, rng = 20 if quick else 100, np.random.default_rng(FIRST_SEED)
    for within_s, snrs_db in ((8, (6, 8, 10)), (30, (0, 1, 2))):
        for snr_db in snrs_db:
            found = 0
            for _ in range(trials):
                hz, length_s = rng.uniform(50, 950), int(rng.integers(40, 44))  # so at any phase of a step
                sound = sea(length_s, rng.integers(2**31)) + tone(length_s, hz, snr_db, length_s - within_s)
                found += any(abs(line - hz) < 1 for one in Listening(sound).now for line in one.tonals_hz)
            print(f"a stable tonal of {snr_db:2} dB, within {within_s:2} s: {found} of {trials}")
    hours = 1 if quick else 6
    noise = Listening(sea(60))
    for seed in range(6 * hours):
        noise.hear(sea(600, FIRST_SEED + seed))
    print(f"contacts in {hours} h of white noise: {len(noise.passages)}, against a ceiling of {hours}")


def cost(quick: bool) -> None:
    """Of the detector alone, in an empty sea with one line."""
    for rate_hz, full_rate_hz in ((2000, None), (16_000, 48_000)):
        detector, count = PassageDetector(rate_hz, full_rate_hz=full_rate_hz), 100 if quick else 400
        sound = sea(count, 1, rate_hz).reshape(count, 1, -1) + np.sin(
            np.arange(rate_hz, dtype="f4") * np.pi / 10
        )
        full = sea(count, 2, full_rate_hz or 1).reshape(count, 1, -1)
        began = time.process_time()
        for second, whole in zip(sound, full, strict=True):
            detector.push(second, upper=upper_power(whole, full_rate_hz) if full_rate_hz else None)
        print(f"{full_rate_hz or rate_hz} Hz: {1000 * (time.process_time() - began) / count:.2f} ms a second")


def main() -> None:
    parts = {part.__name__: part for part in (traffic, tonals, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options.quick)


if __name__ == "__main__":
    main()
