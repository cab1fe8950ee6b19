"""Simulated feeds for measuring the maps."""

import numpy as np

from halocline.arrays import Floats, Mask
from halocline.sonar.array.layout import Layout
from halocline.sonar.conditioning.fir import StreamingFir
from halocline.sonar.ica.ica_filter import FilterTraining, IcaFilter
from halocline.wire.ingested import FilteredBeams
from halocline_simulators.sonar import Scene, Simulator, load_scene

RATE_HZ = 4096
TRAINING_S = 8


def sonar_scene(beam_rate_per_s: float = 0.0, louder_db: float = 0.0) -> Scene:
    """The paper's three targets, with lines of 12 to 15 dB, all crossing beams at one rate."""
    scene = load_scene()
    targets = [
        target.model_copy(
            update={
                "beam": beam,
                "beam_rate_per_s": beam_rate_per_s,
                "tonals": [
                    line.model_copy(update={"snr_db": line.snr_db + louder_db}) for line in target.tonals
                ],
            }
        )
        for target, beam in zip(scene.targets, (3.5, 23.5, 43.5), strict=True)
    ]
    return scene.model_copy(update={"targets": targets})


def filtered_seconds(scene: Scene, seed: int, seconds: int) -> Floats:
    """(seconds, samples, beams), through a filter learned from the scene's start, as ingest does it."""
    simulator = Simulator(scene, seed)
    return _through(_learn_filter(simulator), simulator.read((seconds + 1) * RATE_HZ))


def intermittent_seconds(
    seed: int, seconds: int, steady_targets: int = 0, louder_db: float = 0.0
) -> tuple[Floats, Mask]:
    """The paper's targets, each sounding for a tenth of the time in bursts of 0.25 to 1 s, or steadily.

    Returns the filtered seconds, and for each of their samples whether a burst is on.
    """
    scene, rng = sonar_scene(louder_db=louder_db), np.random.default_rng(seed)
    learned = _learn_filter(Simulator(scene, seed + 1))
    samples = (seconds + 1) * RATE_HZ
    noise = Simulator(scene.model_copy(update={"targets": []}), seed).read(samples)
    sound, sounding = noise.copy(), np.zeros(samples, bool)
    for number, target in enumerate(scene.targets):
        alone = Simulator(scene.model_copy(update={"targets": [target]}), seed).read(samples) - noise
        on = np.full(samples, number < steady_targets)
        if number >= steady_targets:
            for start in rng.integers(samples, size=max(seconds // 6, 1)):
                on[start : start + rng.integers(RATE_HZ // 4, RATE_HZ)] = True
            sounding |= on
        sound[on] += alone[on]
    delay = len(learned.taps) // 2
    return _through(learned, sound), sounding[RATE_HZ - delay : samples - delay].reshape(seconds, RATE_HZ)


def filtered_block(index: int, second: Floats, **changes: object) -> FilteredBeams:
    """(samples, channels) as ingest would send it."""
    fields = {
        "sensor": "array",
        "index": index,
        "time": float(index),
        "source": "simulated",
        "sample_rate_hz": len(second),
        "samples": np.ascontiguousarray(second.T, np.float32),
        "layout": Layout("beams", second.shape[1]),
        "filter_version": 1,
    }
    return FilteredBeams.model_validate(fields | changes)


def _learn_filter(simulator: Simulator) -> IcaFilter:
    training = FilterTraining(RATE_HZ)
    for _ in range(TRAINING_S):
        training.add(simulator.read(RATE_HZ).T)
    return training.learn()


def _through(learned: IcaFilter, sound: Floats) -> Floats:
    """The first second only fills the filter."""
    fir = StreamingFir(learned.taps)
    return np.array([fir.process(second.T).T for second in sound.reshape(-1, RATE_HZ, sound.shape[1])][1:])
