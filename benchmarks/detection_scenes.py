"""The scenes that the detector is measured on."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from halocline_simulators.sonar import (
    Beams,
    Broadband,
    ChannelFault,
    CommonLines,
    GainStep,
    Noise,
    Rain,
    Recording,
    Scene,
    Shrimp,
    Target,
    Tonal,
)

DATA = Path(os.environ.get("HALOCLINE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
SHIPS = sorted(DATA.glob("ships/*"))
AMBIENT = sorted(DATA.glob("ambient/*"))
STEADY = [clip for clip in AMBIENT if "rain" in clip.name or "wind" in clip.name]
FIRST_SEED = 910_000  # no threshold was set on these
ONE_BEAM = Beams(width=0.886, sidelobe_db=-13.26)  # its nulls fall on the other beams

Sound = Callable[[float, np.random.Generator], dict[str, Any]]


def tonal(**variation: float) -> Sound:
    return lambda snr_db, rng: {
        "tonals": [Tonal(frequency_hz=rng.uniform(60, 1900), snr_db=snr_db, **variation)]
    }


def broadband(snr_db: float, rng: np.random.Generator) -> dict[str, Any]:
    return {"broadband": Broadband(snr_db=snr_db)}


def ship(snr_db: float, rng: np.random.Generator) -> dict[str, Any]:
    return {"recording": Recording(path=rng.choice(SHIPS), snr_db=snr_db, offset_s=rng.uniform(0, 240))}


@dataclass(frozen=True)
class DetectionCase:
    name: str
    sound: Sound
    within_s: int
    required_db: float
    paper_db: float
    """About where the paper's alarm starts to hear it, so that its trials are spent there."""
    targets: int = 5
    """In one scene, far apart."""
    onset_s: int = 10
    real_noise: bool = False


@dataclass(frozen=True)
class Conditions:
    name: str = "none"
    scene: dict[str, Any] = field(default_factory=dict)
    beam_rate_per_s: float = 0.0
    loud_ship: bool = False
    one_beam: bool = False


QUICK_TONAL = DetectionCase("one tonal, within 8 s", tonal(), 8, 8, paper_db=11)
WANDERING = DetectionCase(
    "one that wanders and fades, 30 s", tonal(wander_hz=0.25, fade_db=1), 30, 4, paper_db=8
)
STABLE = DetectionCase("one stable tonal, 30 s", tonal(), 30, 2, paper_db=8)
BROADBAND = DetectionCase("broadband only, 8 s", broadband, 8, -12, paper_db=-8, targets=2, onset_s=30)
REAL_SHIP = DetectionCase(
    "real ships in real noise, 30 s", ship, 30, -12, paper_db=-6, targets=1, real_noise=True
)
CASES = (QUICK_TONAL, WANDERING, STABLE, BROADBAND, REAL_SHIP)

_COLOUR = {"noise": Noise(slope_db_per_octave=-5)}
# The rain is over before the targets start, or their SNR would not be the one that is stated.
_STEPS = [Rain(start_s=2, end_s=9.5), GainStep(start_s=13.4), GainStep(start_s=33.4)]
_DEAD = [ChannelFault(kind="dead", channels=[0]), ChannelFault(kind="nan", channels=[1], start_s=5.3)]
GAIN_SPREAD = Conditions("beam gains that differ by 1 dB", {"gain_spread_db": 1})
COMBINED = Conditions(
    "all of them",
    {**_COLOUR, "gain_spread_db": 1, "troubles": [*_STEPS, CommonLines(), Shrimp(), *_DEAD]},
    beam_rate_per_s=0.3,
    loud_ship=True,
)
TROUBLES = (
    Conditions("coloured noise", _COLOUR),
    GAIN_SPREAD,
    Conditions("a 6 dB gain step, rain setting in", {"troubles": _STEPS}),
    Conditions("mains on all beams", {"troubles": [CommonLines()]}),
    Conditions("snapping shrimp", {"troubles": [Shrimp()]}),
    Conditions("a dead beam, one NaN", {"troubles": _DEAD}),
    Conditions("a 45 dB target's sidelobes", loud_ship=True),
    Conditions("0.3 beam/s of drift", beam_rate_per_s=0.3),
    COMBINED,
)


def background(conditions: Conditions, targets: Sequence[Target] = (), clip: Path | None = None) -> Scene:
    """The loud ship, if any, comes after the given targets."""
    loud = [Target(beam=62.3, tonals=[Tonal(frequency_hz=1950.4, snr_db=45)])] * conditions.loud_ship
    fields = conditions.scene | ({"noise": Noise(clip=clip)} if clip else {})
    return Scene(targets=[*targets, *loud], beams=ONE_BEAM if conditions.one_beam else Beams(), **fields)


def trial_scene(case: DetectionCase, conditions: Conditions, snrs_db: list[float], seed: int) -> Scene:
    rng = np.random.default_rng(seed)
    spacing = 50 / len(snrs_db)
    targets = []
    for index, snr_db in enumerate(snrs_db):
        beam = 4 + index * spacing + rng.uniform(0, spacing - 7)
        targets.append(
            Target(
                beam=round(beam) if conditions.one_beam else beam,
                beam_rate_per_s=conditions.beam_rate_per_s,
                start_s=case.onset_s,
                **case.sound(snr_db, rng),
            )
        )
    return background(conditions, targets, AMBIENT[seed % len(AMBIENT)] if case.real_noise else None)
