"""Random scenes for the locator, from a finer mesh than its own, as imperfect receivers would read them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from halocline.arrays import Floats
from halocline.em import PAPER_RECEIVER_X_M, Body, Layer, Snapshot, forward

FINE_MESH = 2.0
GAIN_ERROR = 0.02
CONDUCTOR, RESISTOR = Body(0, 20, 5, 8, 0.066), Body(-25, 180, 10, 8, 10)


@dataclass(frozen=True)
class SeaScene:
    moments: Sequence[tuple[Body, ...]]
    """The bodies at each second."""
    sea_ohm_m: float = 0.196
    layers: tuple[Layer, ...] = ()
    receiver_x_m: tuple[float, ...] = PAPER_RECEIVER_X_M

    def snapshots(self, noise: float, random: np.random.Generator) -> Iterator[tuple[float, Snapshot]]:
        gains = random_gains(len(self.receiver_x_m), random)
        for second, bodies in enumerate(self.moments):
            yield (
                second,
                as_read(exact(bodies, self.sea_ohm_m, self.layers, self.receiver_x_m), gains, noise, random),
            )


@cache
def exact(
    bodies: tuple[Body, ...], sea_ohm_m: float, layers: tuple[Layer, ...], receiver_x_m: tuple[float, ...]
) -> Snapshot:
    return forward(bodies, sea_ohm_m, layers=layers, receiver_x_m=receiver_x_m, refinement=FINE_MESH)


def random_gains(receivers: int, random: np.random.Generator) -> Floats:
    return 1 + random.uniform(-GAIN_ERROR, GAIN_ERROR, (receivers, 1))


def as_read(snapshot: Snapshot, gains: Floats, noise: float, random: np.random.Generator) -> Snapshot:
    modulus, phase = noise * random.standard_normal((2, *snapshot.phase_deg.shape))
    return replace(
        snapshot,
        apparent_resistivity_ohm_m=snapshot.apparent_resistivity_ohm_m * (gains * np.exp(modulus)) ** 2,
        phase_deg=snapshot.phase_deg + np.degrees(phase),
    )


def random_sea_ohm_m(random: np.random.Generator) -> float:
    return random.uniform(0.18, 0.3)


def random_seabed(random: np.random.Generator, shallowest_m: float = 30.0) -> tuple[Layer, ...]:
    depth_m, ohm_m = np.exp(random.uniform(np.log([max(30.0, shallowest_m), 0.5]), np.log([200.0, 20.0])))
    return (Layer(depth_m, ohm_m),)


def with_more_layers(random: np.random.Generator, sea_ohm_m: float, seabed: Layer) -> tuple[Layer, ...]:
    """A thermocline at any depth, through a body too, and rock under the seabed."""
    thermocline = Layer(random.uniform(5, seabed.top_m - 5), sea_ohm_m * random.uniform(1.02, 1.3))
    rock = Layer(seabed.top_m + random.uniform(5, 80), seabed.resistivity_ohm_m * random.uniform(2, 20))
    return thermocline, seabed, rock


def random_body(random: np.random.Generator) -> Body:
    width_m, height_m = random.uniform(4, [20, 12])
    ohm_m = np.exp(random.uniform(*np.log([0.005, 0.08] if random.random() < 0.5 else [0.8, 1000])))
    return Body(0, 20, width_m, height_m, ohm_m)


def paper_scene(receiver_x_m: tuple[float, ...] = PAPER_RECEIVER_X_M, seconds: int = 121) -> SeaScene:
    moments = [
        (replace(CONDUCTOR, depth_m=20 + t), replace(RESISTOR, depth_m=180 - t)) for t in range(seconds)
    ]
    return SeaScene(moments, receiver_x_m=receiver_x_m)


def empty_sea(seconds: int, random: np.random.Generator, *, seabed: bool) -> Iterator[tuple[float, Snapshot]]:
    """At a noise level between 0.05% and 1%, while salinity swings the resistivity by 3% in an hour."""
    sea_ohm_m, layers = random_sea_ohm_m(random), random_seabed(random) if seabed else ()
    gains, noise = random_gains(len(PAPER_RECEIVER_X_M), random), 10 ** random.uniform(-3.3, -2)
    for second in range(seconds):
        drifted_ohm_m = sea_ohm_m * (1 + 0.03 * np.sin(2 * np.pi * second / 3600))
        yield second, as_read(forward([], drifted_ohm_m, layers=layers), gains, noise, random)


def rippled_sea(seconds: int, random: np.random.Generator) -> Iterator[tuple[float, Snapshot]]:
    """Each receiver's gain ripples with frequency in its own way, which no scene explains."""
    sea = forward([])
    periods = random.uniform(8, 20, (len(PAPER_RECEIVER_X_M), 1))
    gains = 1 + 0.02 * np.sin(np.arange(len(sea.frequency_hz)) / periods)
    for second in range(seconds):
        yield second, as_read(sea, gains, 1e-3, random)
