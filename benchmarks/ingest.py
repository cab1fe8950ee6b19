"""The ICA filter's gain, and what each part of ingest costs: `python -m benchmarks.ingest [--quick]`."""

import argparse
import time
from collections.abc import Callable

import numpy as np
from rich.console import Console
from rich.table import Table
from scipy import signal
from threadpoolctl import threadpool_limits

from halocline.arrays import Floats
from halocline.sonar.array.beamformer import Beamformer
from halocline.sonar.conditioning.concealment import FADE_S, conceal, past_wanted
from halocline.sonar.conditioning.fir import StreamingFir
from halocline.sonar.ica.ica_filter import FilterTraining, IcaFilter
from halocline.stages import Arrival, Context, Job, JobDone
from halocline.wire.feeds import SonarFrame
from halocline_services.settings import SensorSettings
from halocline_services.stages.ingest import IngestStage
from halocline_services.stages.ingest.filtering import TRAINING_S
from halocline_simulators.sonar import Noise, Scene, Simulator, Target, Tonal, frames

RATE_HZ = 4096
SEA_SLOPE_DB = -5.0
FIRST_SEED = 9000

Row = tuple[str, str, str, str]


def best_ms(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return 1000 * min(times)


def nine_tonals(seed: int, slope_db: float) -> Scene:
    """Three targets with three harmonics each, on random beams and fundamentals."""
    random = np.random.default_rng(seed)
    targets = [
        Target(beam=beam, tonals=[Tonal(frequency_hz=hz * order, snr_db=15) for order in (1, 2, 3)])
        for beam, hz in zip(random.choice(64, 3, replace=False), random.uniform(50, 300, 3), strict=True)
    ]
    return Scene(noise=Noise(slope_db_per_octave=slope_db), targets=targets)


def train(scene: Scene, seed: int) -> FilterTraining:
    simulator, training = Simulator(scene, seed), FilterTraining(RATE_HZ)
    for _ in range(TRAINING_S):
        training.add(simulator.read(RATE_HZ).T)
    return training


def power_gain(learned: IcaFilter, frequency_hz: Floats) -> Floats:
    return np.abs(signal.freqz(learned.taps, worN=frequency_hz, fs=RATE_HZ)[1]) ** 2


def gain_db(scene: Scene, seed: int) -> tuple[float, int]:
    """Tonal power over noise power, after the filter against before; and the tonals kept within 3 dB."""
    learned = train(scene, seed).learn()
    noise = Simulator(scene.model_copy(update={"targets": []}), seed + 1).read(4 * RATE_HZ)[:, :16]
    frequency_hz, density = signal.welch(noise.T, RATE_HZ, nperseg=RATE_HZ)
    density = density.mean(axis=0)
    lines_hz = np.array([tonal.frequency_hz for target in scene.targets for tonal in target.tonals])
    passed = power_gain(learned, lines_hz)
    tonal_gain = np.average(passed, weights=np.interp(lines_hz, frequency_hz, density))
    noise_gain = np.average(power_gain(learned, frequency_hz), weights=density)
    return 10 * np.log10(tonal_gain / noise_gain), int((passed > 0.5).sum())


def gain_rows(scenes: int) -> list[Row]:
    rows = []
    for name, slope_db, target in ("white", 0.0, "15"), (f"{SEA_SLOPE_DB:g} dB/octave", SEA_SLOPE_DB, "11"):
        seeds = range(FIRST_SEED, FIRST_SEED + scenes)
        gains, kept = zip(*(gain_db(nine_tonals(seed, slope_db), seed) for seed in seeds), strict=True)
        measured = f"{np.median(gains):.1f} dB, least {min(gains):.1f}; {sum(kept)} of {9 * scenes} kept"
        rows.append((f"filter gain, {name} noise", f"≥ {target} dB", measured, ""))
    return rows


def filter_rows(repeats: int) -> list[Row]:
    training = train(nine_tonals(FIRST_SEED, 0.0), FIRST_SEED)
    taps = training.learn().taps
    second = np.random.default_rng(FIRST_SEED).standard_normal((64, RATE_HZ), np.float32)
    fir = StreamingFir(taps)
    ours = best_ms(lambda: fir.process(second), repeats)
    peer = best_ms(lambda: signal.lfilter(taps, 1, second), 3)
    return [
        ("learning a filter", "", f"{best_ms(training.learn, 3):.0f} ms", ""),
        ("filtering 1 s of 64 beams", "", f"{ours:.2f} ms", f"lfilter {peer:.1f} ms"),
    ]


def beamformer_row(name: str, element_xy_m: Floats, repeats: int) -> Row:
    former = Beamformer(element_xy_m, RATE_HZ)
    shape = len(element_xy_m), RATE_HZ + 2 * former.margin
    window = np.random.default_rng(FIRST_SEED).standard_normal(shape, np.float32)
    ours = best_ms(lambda: former.form(window), repeats)
    try:
        from arlpy import bf
    except ImportError:
        peer = "arlpy is not installed"
    else:
        directions = np.column_stack([np.radians(90 - np.array(former.layout.bearings_deg)), np.zeros(64)])
        delays_s = bf.steering_plane_wave(np.pad(element_xy_m, ((0, 0), (0, 1))), 1500, directions)
        peer_ms = best_ms(lambda: bf.delay_and_sum(window, RATE_HZ, delays_s, "hamming"), 5)
        peer = f"arlpy {peer_ms:.1f} ms ({peer_ms / ours:.1f}×)"
    return f"beamforming 1 s, {name}", "≤ 10 ms, 2× arlpy", f"{ours:.2f} ms", peer


def stage_rows(repeats: int) -> list[Row]:
    payloads = [frame.encode() for frame in frames(seed=FIRST_SEED, duration_s=TRAINING_S + 12)]
    arrivals = iter([Arrival("sonar", payload, 0.0) for payload in payloads])
    stage = IngestStage(Context("benchmark", SensorSettings(), "run"))

    def run(seconds: int) -> None:
        for _ in range(8 * seconds):
            for job in [output for output in stage.handle(next(arrivals)) if isinstance(output, Job)]:
                list(stage.handle(JobDone.of(job)))

    run(TRAINING_S)
    decode_ms = best_ms(lambda: [SonarFrame.decode(payloads[0]) for _ in range(100)], repeats) / 100
    lost, fade = 512, round(FADE_S * RATE_HZ)
    past = np.random.default_rng(FIRST_SEED).standard_normal(
        (64, past_wanted(lost, fade, RATE_HZ)), np.float32
    )
    bridging_ms = best_ms(lambda: conceal(past, lost, past, fade, seed=0), repeats)
    return [
        ("bridging a lost 512 × 64 frame", "", f"{bridging_ms:.1f} ms", ""),
        ("decoding a 512 × 64 frame", "", f"{1000 * decode_ms:.0f} µs", ""),
        ("all of ingest, 1 s of 64 beams", "", f"{best_ms(lambda: run(4), 3) / 4:.2f} ms", ""),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="fewer scenes and repeats")
    scenes, repeats = (4, 10) if parser.parse_args().quick else (30, 50)
    line = np.column_stack([0.375 * np.arange(64), np.zeros(64)])
    angles = 2 * np.pi * np.arange(64) / 64
    ring = 0.375 * 64 / (2 * np.pi) * np.column_stack([np.sin(angles), np.cos(angles)])
    table = Table("measure (CPU time, one thread)", "target", "measured", "peer")
    with threadpool_limits(1):
        for row in [
            *gain_rows(scenes),
            *filter_rows(repeats),
            beamformer_row("64 in a line", line, repeats),
            beamformer_row("64 in a ring", ring, repeats),
            *stage_rows(repeats),
        ]:
            table.add_row(*row)
    Console(width=130).print(table)


if __name__ == "__main__":
    main()
