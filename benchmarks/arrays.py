"""The array's self-check and the propeller's rates: python -m benchmarks.arrays [--quick]"""

import sys
import time
from collections import Counter

import numpy as np
from rich.console import Console
from rich.table import Table
from threadpoolctl import threadpool_limits

from halocline.arrays import Floats
from halocline.sonar.array.geometry import Geometry, towards
from halocline.sonar.array.self_check import SelfCheck
from halocline.sonar.propeller.rates import PropellerRates
from halocline_simulators import sonar

RATE_HZ, FIRST_SEED = 4096, 5000  # earlier seeds served for tuning
STEPS = np.arange(16)[:, None]
SHAPES = [
    STEPS * [0.375, 0, 0],
    STEPS[:6] * [10.0, 0, 0],
    STEPS[:12] * [0, 0, 2.0] - [0, 0, 12],
    1.5 * towards(30 * np.arange(12)),
    np.array([(0, 0, 0), (1, 0, 0), (0.5, 0.87, 0), (0.5, 0.29, 0.82)]),
    np.random.default_rng(FIRST_SEED).uniform(-3, 3, (8, 3)),
]


def random_vessel(random: np.random.Generator) -> sonar.Target:
    low_hz, line_hz = random.choice([32, 32, 150, 600]), random.uniform(8, 120)
    band_hz = low_hz, min(low_hz * random.choice([1.15, 2, 4, 60, 60]), 1900)
    return sonar.Target(
        position_m=tuple(towards(random.uniform(0, 360))[:2] * 15 * 200 ** random.random()),
        course_deg=random.uniform(0, 360),
        speed_m_s=random.choice([0, 3, 10]),
        depth_m=random.choice([1, 5, 25]),
        broadband=sonar.Broadband(snr_db=random.uniform(-15, 25), band_hz=band_hz),
        tonals=[
            sonar.Tonal(frequency_hz=line_hz * n, snr_db=random.uniform(15, 45))
            for n in range(1, random.integers(1, 14))
        ],
    )


def random_sea(points_m: Floats, random: np.random.Generator) -> sonar.Scene:
    share = random.choice([0, 0.3, 0.65])
    lobe = sonar.NoiseLobe(share=share / 2, bearing_deg=random.uniform(0, 360))
    return sonar.Scene(
        elements=sonar.Elements(
            xyz_m=points_m.tolist(),
            depth_m=random.uniform(14, 26),
            position_error_m=0.02,
            phase_error_deg=5,
            sound_speed_m_s=random.uniform(1450, 1540),
        ),
        gain_spread_db=1,
        sea=sonar.Sea(depth_m=40, bounces=random.integers(4), bottom_reflection=random.uniform(0.3, 0.9)),
        noise=sonar.Noise(slope_db_per_octave=-5, isotropic_share=share, lobes=[lobe]),
        targets=[random_vessel(random) for _ in range(random.integers(4))],
        troubles=[[], [], [sonar.CommonLines()], [sonar.Shrimp(together=True)]][random.integers(4)],
    )


def verdicts(seconds: Floats, points_m: Floats) -> list[tuple[list[int], bool]]:
    check, found = SelfCheck(Geometry(points_m), RATE_HZ, 1500), []
    for second in seconds:
        check.push(second)
        found.append((np.flatnonzero(check.reversed).tolist(), check.mismatch))
    return found


def self_check_rows(scenes: int) -> list[tuple[str, str]]:
    count: Counter[str] = Counter()
    for seed in range(FIRST_SEED, FIRST_SEED + scenes):
        random, points_m = np.random.default_rng(seed), SHAPES[seed % len(SHAPES)]
        scene = random_sea(points_m, random)
        sound = sonar.Simulator(scene, seed).read(16 * RATE_HZ)
        seconds = sound.reshape(16, RATE_HZ, -1).transpose(0, 2, 1).copy()
        count["blamed"] += any(names or mismatch for names, mismatch in verdicts(seconds, points_m))
        if len(points_m) > 4 and any(one.broadband and one.broadband.snr_db > 0 for one in scene.targets):
            count["shuffled"] += 1
            count["noticed"] += verdicts(seconds, random.permutation(points_m))[-1][1]
        backwards = int(random.integers(len(points_m)))
        seconds[:, backwards] *= -1
        named = verdicts(seconds, points_m)[-1][0]
        count["right" if named == [backwards] else "wrong" if named else "none"] += 1
    noise = np.random.default_rng(FIRST_SEED).standard_normal((32, 32, RATE_HZ), np.float32)
    start = time.process_time()
    verdicts(noise, np.arange(32)[:, None] * [0.375, 0, 0])
    return [
        ("a good array blamed at any time", f"{count['blamed']} of {scenes}"),
        ("a reversed hydrophone named", f"{count['right']} of {scenes}; another named in {count['wrong']}"),
        (
            "shuffled channels noticed, with a vessel over the noise",
            f"{count['noticed']} of {count['shuffled']}",
        ),
        ("CPU for a second of 32 hydrophones", f"{(time.process_time() - start) / 32 * 1000:.2f} ms"),
    ]


def propeller_row(snr_db: float, runs: int) -> tuple[str, str]:
    count: Counter[str] = Counter()
    for seed in range(FIRST_SEED, FIRST_SEED + runs):
        random = np.random.default_rng(seed)
        shaft_hz, blades = 1.2 * 13 ** random.random(), int(random.integers(3, 7))
        vessel = sonar.Target(
            beam=0, broadband=sonar.Broadband(snr_db=snr_db, shaft_rate_hz=shaft_hz, blades=blades)
        )
        simulator = sonar.Simulator(sonar.Scene(beams=sonar.Beams(count=1), targets=[vessel]), seed)
        propeller, wrong = PropellerRates(RATE_HZ), False
        for _ in range(60):
            propeller.push(simulator.read(RATE_HZ)[:, 0])
            given = zip(propeller.rates(), (shaft_hz, shaft_hz * blades), strict=True)
            wrong |= any(rate_hz and abs(rate_hz / true_hz - 1) > 0.03 for rate_hz, true_hz in given)
        count.update(
            shaft=int(bool(propeller.rates()[0])), blade=int(bool(propeller.rates()[1])), wrong=int(wrong)
        )
    summary = f"blade {count['blade']}, shaft {count['shaft']}, ever wrong {count['wrong']}, of {runs}"
    return f"rates given after a minute at {snr_db:+g} dB", summary


def main() -> None:
    quick = "--quick" in sys.argv
    table = Table("simulated", "measured")
    for row in self_check_rows(12 if quick else 300):
        table.add_row(*row)
    for snr_db in (-9, -3, 10):
        table.add_row(*propeller_row(snr_db, 4 if quick else 50))
    Console(width=120).print(table)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
