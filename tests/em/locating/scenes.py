"""Snapshots from the finite-element model, as imperfect receivers read them."""

from dataclasses import replace
from functools import cache

import numpy as np

from benchmarks.locator_scenes import CONDUCTOR, RESISTOR, as_read, random_gains
from halocline.em import PAPER_FREQUENCY_HZ, PAPER_RECEIVER_X_M, forward


def conductor(x_m, depth_m):
    return replace(CONDUCTOR, x_m=x_m, depth_m=depth_m)


def resistor(x_m, depth_m):
    return replace(RESISTOR, x_m=x_m, depth_m=depth_m)


@cache
def exact(bodies, sea=0.196, layers=(), x_m=PAPER_RECEIVER_X_M, frequency_hz=PAPER_FREQUENCY_HZ):
    return forward(bodies, sea, layers=layers, receiver_x_m=x_m, frequency_hz=frequency_hz)


def feed(moments, noise=1e-3, seed=0, **scene):
    """One snapshot a second, for each tuple of bodies."""
    random = np.random.default_rng(seed)
    clean = [exact(tuple(bodies), **scene) for bodies in moments]
    gains = random_gains(len(clean[0].receiver_x_m), random)
    return [(float(second), as_read(snapshot, gains, noise, random)) for second, snapshot in enumerate(clean)]


def altered(snapshots, resistivity_times=1.0, phase_plus_deg=0.0):
    return [
        (
            time_s,
            replace(
                snapshot,
                apparent_resistivity_ohm_m=snapshot.apparent_resistivity_ohm_m * resistivity_times,
                phase_deg=snapshot.phase_deg + phase_plus_deg,
            ),
        )
        for time_s, snapshot in snapshots
    ]


def assert_found(found, bodies, within_m=1.0):
    assert len(found) == len(bodies)
    for said, body in zip(
        sorted(found, key=lambda b: b.x_m), sorted(bodies, key=lambda b: b.x_m), strict=True
    ):
        assert said.contrast == ("resistive" if body.resistivity_ohm_m > 0.5 else "conductive")
        assert abs(said.x_m - body.x_m) < within_m
        assert abs(said.depth_m - body.depth_m) < within_m
