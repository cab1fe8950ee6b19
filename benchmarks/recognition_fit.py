"""Fits the sound classifier, and writes its numbers into the library: python -m benchmarks.recognition_fit

Each clip counts once, however long it is. Each vessel also counts once more under weather and animals,
so that a ship need not be the loudest thing in the sea. Then the kinds are given their `SHARES`.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.recognition_clips import RATE_HZ, LabelledClip, clips, mixed
from halocline.arrays import Floats
from halocline.sonar.signatures import fitted
from halocline.sonar.signatures.classifier import SOURCES, SoundModel
from halocline.sonar.signatures.stretch import STRETCH_S, TRAITS, Stretch

MIXTURES, MIXTURE_SNR_DB = 6, (0, 10)
SHARES = (0.3, 0.3, 0.3, 0.1)  # of vessels, animals, weather and other sounds: the probabilities' prior
SHORT_S = 5  # a loud contact is raised after about this long, and many clips are no longer


class Example(NamedTuple):
    clip: LabelledClip
    sites: frozenset[str]
    traits: Floats
    weight: float


@cache
def examples() -> list[Example]:
    rng, found = np.random.default_rng(0), []
    noises = [clip for clip in clips() if clip.label in ("animal", "weather") and clip.rate_hz == RATE_HZ]
    for clip in (clip for clip in clips() if clip.label in SOURCES):
        rate = clip.rate_hz
        starts = range(0, max(clip.seconds - STRETCH_S, 0) + 1, STRETCH_S)
        parts = [
            clip.samples[at * rate :][: length * rate] for at in starts for length in (SHORT_S, STRETCH_S)
        ]
        found += [
            Example(clip, frozenset({clip.site}), _traits(part, rate), 1 / len(parts)) for part in parts
        ]
        for _ in range(MIXTURES * (clip.label == "vessel")):
            noise, part = noises[rng.integers(len(noises))], parts[rng.integers(len(parts))]
            sound = mixed(part[: len(noise.samples)], noise.samples, rng.uniform(*MIXTURE_SNR_DB))
            found.append(
                Example(clip, frozenset({clip.site, noise.site}), _traits(sound, rate), 1 / MIXTURES)
            )
    return found


@cache
def fit(*left_out: str) -> SoundModel:
    """From the examples that hold no sound of these sites."""
    kept = [example for example in examples() if example.sites.isdisjoint(left_out)]
    traits, weights = np.array([one.traits for one in kept]), np.array([one.weight for one in kept])
    mean = np.average(traits, axis=0, weights=weights)
    scale = np.sqrt(np.average((traits - mean) ** 2, axis=0, weights=weights))
    by_clip: dict[str, list[Floats]] = {}
    for example in kept:
        if len(example.sites) == 1 and example.clip.seconds >= 2 * STRETCH_S:
            by_clip.setdefault(example.clip.name, []).append(example.traits)
    scatter = np.sqrt(np.mean([np.var(rows, axis=0, ddof=1) for rows in by_clip.values()], axis=0))
    labels = [SOURCES.index(example.clip.label) for example in kept]
    standardised = np.clip((traits - mean) / scale, -3, 3)
    weights *= (weights.sum() * np.array(SHARES) / np.bincount(labels, weights))[labels]
    regression = LogisticRegression().fit(standardised, labels, sample_weight=weights)
    return SoundModel(mean, scale, scatter, regression.coef_.T, regression.intercept_)


def source_of(model: SoundModel) -> str:
    rows = zip(model.weights.round(2).tolist(), TRAITS, strict=True)
    lines = [
        '"""The classifier\'s numbers. `python -m benchmarks.recognition_fit` writes this file."""\n',
        *(
            f"{name.upper()} = {getattr(model, name).round(3).tolist()}"
            for name in ("mean", "scale", "scatter")
        ),
        f"WEIGHTS = [  # for {', '.join(SOURCES)}",
        *(f"    {row},  # {trait}" for row, trait in rows),
        "]",
        f"BIAS = {model.bias.round(2).tolist()}\n",
    ]
    return "\n".join(lines)


def _traits(samples: Floats, rate_hz: int) -> Floats:
    return Stretch.of(samples, rate_hz).traits


if __name__ == "__main__":
    Path(fitted.__file__).write_text(source_of(fit()))
    print(f"wrote {fitted.__file__}, from {len({example.clip.name for example in examples()})} clips")
