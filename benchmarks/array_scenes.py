"""The scenes of hydrophones that the detector is measured on. Levels are over the noise at one hydrophone."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from halocline.arrays import Floats
from halocline.sonar.array.geometry import towards
from halocline_simulators.sonar import (
    Beams,
    Broadband,
    Elements,
    Noise,
    NoiseLobe,
    Scene,
    Sea,
    Target,
    Tonal,
)

LINE = (np.arange(32)[:, None] - 15.5) * [0.375, 0, 0]
LONG_LINE = (np.arange(64)[:, None] - 31.5) * [0.375, 0, 0]
TETRAHEDRON = np.array([(0, 0, 0), (1, 0, 0), (0.5, 0.866, 0), (0.5, 0.289, 0.816)])
RING = 0.75 * towards(30 * np.arange(12))
SQUARE = 0.5 * np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)])
SURFACE = Sea(depth_m=200, bottom_reflection=0)
SHALLOW = Sea(depth_m=40)
MERCHANT_DB = 20


def at_sea(
    points_m: Floats,
    targets: Sequence[Target],
    rng: np.random.Generator,
    surface: bool | None = None,
    **fields: Any,
) -> Scene:
    """Half the noise comes from all around, and a fifth each from the surface and from one bearing.

    Half the scenes have a surface and white noise, and the rest red noise. With both, the surface would move
    a vessel's sound to where there is little noise, and make it easier to hear than its level says.
    """
    by_chance = rng.random() < 0.5
    surface = by_chance if surface is None else surface
    lobes = [NoiseLobe(share=0.2, elevation_deg=90), NoiseLobe(share=0.2, bearing_deg=rng.uniform(0, 360))]
    usual = {
        "elements": Elements(xyz_m=points_m.tolist(), position_error_m=0.01, phase_error_deg=2),
        "gain_spread_db": 0.5,
        "noise": Noise(slope_db_per_octave=0 if surface else -5, isotropic_share=0.5, lobes=lobes),
        "sea": SURFACE if surface else None,
    }
    return Scene(targets=list(targets), **usual | fields)


def sound(snr_db: float, shaft_rate_hz: float = 0, tonals_hz: Sequence[float] = ()) -> dict[str, Any]:
    return {
        "broadband": Broadband(snr_db=snr_db, shaft_rate_hz=shaft_rate_hz),
        "tonals": [Tonal(frequency_hz=hz, snr_db=snr_db + 18, wander_hz=0.1) for hz in tonals_hz],
    }


def boat(bearing_deg: float, snr_db: float, start_s: float) -> Target:
    return Target(
        bearing_deg=bearing_deg % 360, range_m=600, depth_m=1, start_s=start_s, **sound(snr_db, 9.7)
    )


def merchant(bearing_deg: float, **fields: Any) -> Target:
    tonals_hz = [35.0, 49.3, 98.6, 147.9, 411.0]
    return Target(
        bearing_deg=bearing_deg % 360,
        range_m=2000,
        depth_m=6,
        **sound(MERCHANT_DB, 1.75, tonals_hz),
        **fields,
    )


def lone_boat(rng: np.random.Generator, snr_db: float, **fields: Any) -> Scene:
    return at_sea(LINE, [boat(rng.uniform(-55, 55), snr_db, rng.choice([0, 10]))], rng, **fields)


def beside_a_merchant(rng: np.random.Generator, snr_db: float, apart_deg: float) -> Scene:
    middle_deg, way = rng.uniform(-25, 25), rng.choice([-0.5, 0.5])
    loud = merchant(middle_deg - way * apart_deg, bearing_rate_deg_s=rng.uniform(-0.05, 0.05))
    return at_sea(LINE, [boat(middle_deg + way * apart_deg, snr_db, 10), loud], rng)


def on_supplied_beams(rng: np.random.Generator, snr_db: float) -> Scene:
    """Levels are over the noise in one beam. The beams are unshaded."""
    beam = rng.uniform(22, 42)
    weak = Target(beam=beam + rng.choice([-1, 1]) * rng.uniform(5, 20), start_s=10, **sound(snr_db, 9.7))
    loud = Target(beam=beam, beam_rate_per_s=rng.uniform(-0.02, 0.02), **sound(MERCHANT_DB, 1.75))
    return Scene(beams=Beams(sidelobe_db=-13.26), targets=[weak, loud], gain_spread_db=0.5)


def five_vessels(rng: np.random.Generator, with_tonals: bool) -> Scene:
    """The second and third cross after 45 s."""
    targets = []
    for bearing_deg, rate_deg_s, shaft_hz, line_hz in zip(
        [-48, -22, 5, 24, 50],
        [0.02, 0.3, -0.3, 0.05, -0.03],
        rng.permutation([1.9, 3.1, 5.3, 8.3, 11.9]),
        rng.permutation([61.3, 83.9, 109.7, 139.1, 173.3]),
        strict=True,
    ):
        fields = sound(rng.uniform(-12, 0), shaft_hz, line_hz * np.array([1, 2, 4]) if with_tonals else ())
        start_deg = (bearing_deg + rng.uniform(-2, 2)) % 360
        targets.append(Target(bearing_deg=start_deg, bearing_rate_deg_s=rate_deg_s, range_m=1000, **fields))
    return at_sea(LINE, targets, rng)


def close_pass(rng: np.random.Generator, points_m: Floats) -> Scene:
    """At 20 knots and 50 m, after 40 s, over a reflecting seabed."""
    course_deg = rng.uniform(60, 120)
    start_m = 50 * towards(course_deg - 90) - 40 * 10.3 * towards(course_deg)
    fields = sound(rng.uniform(10, 25), 12, [73.0, 146, 438] if rng.random() < 0.5 else ())
    passing = Target(
        position_m=tuple(start_m[:2]), course_deg=course_deg, speed_m_s=10.3, depth_m=1, snr_at_s=40, **fields
    )
    return at_sea(points_m, [passing], rng, sea=SHALLOW)


def above_a_tetrahedron(rng: np.random.Generator) -> Scene:
    fields = sound(rng.uniform(-5, 20), 9.7, [73.0, 146, 438] if rng.random() < 0.5 else ())
    range_m = 19 / np.tan(np.radians(rng.uniform(3, 60)))
    return at_sea(
        TETRAHEDRON, [Target(bearing_deg=rng.uniform(0, 360), range_m=range_m, depth_m=1, **fields)], rng
    )


def any_vessel(rng: np.random.Generator, points_m: Floats) -> Scene:
    """On any bearing, a line's ends too. A third have nothing but one low line."""
    fields = [
        sound(rng.uniform(-10, 15)),
        sound(rng.uniform(-10, 15), 5, rng.uniform(30, 200) * np.arange(1, 4)),
        {"tonals": [Tonal(frequency_hz=rng.uniform(20, 150), snr_db=rng.uniform(10, 30))]},
    ][rng.integers(3)]
    bearing_deg = rng.choice([rng.uniform(0, 360), rng.uniform(70, 110)])
    moving = Target(bearing_deg=bearing_deg, bearing_rate_deg_s=rng.normal(0, 0.3), range_m=800, **fields)
    return at_sea(points_m, [moving], rng)
