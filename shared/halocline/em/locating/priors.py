"""What the locator expects before it has seen any data. Scenes are chosen by their evidence under these."""

from math import inf, log
from typing import NamedTuple


class Prior(NamedTuple):
    """A Gaussian, cut off at the ends."""

    mean: float
    deviation: float
    wander: float
    """How far the number drifts in a second, as a random walk."""
    lowest: float = -inf
    highest: float = inf


FIXED = 1e-5  # the deviation of a number that is not fitted

# Under a true model, evidence of K to 1 for something that is absent comes less than once in K trials.
BODY_LOG_ODDS = -log(10_000)  # that one comes in a given snapshot
STAYING_LOG_ODDS = log(20)  # that one which was surely there still is
FAULTY_RECEIVER_LOG_ODDS = -log(1_000)
INTERFACE_LOG_ODDS = -log(20)
MOORED_LOG_ODDS = -log(20)  # that what reads like mud under submerged receivers is brackish water
MOST_FROM_LAYERS = 10.0  # in log odds: what the receivers share may speak for a body, but never alone
SHAPES = {"long": 0.6, "hull": 0.15, "sphere": 0.25}
MOST_BODIES, MOST_INTERFACES = 8, 4

# Layers, in natural logarithms of Ωm and m.
RESISTIVITY = Prior(-1.4, 2.0, 1e-3, -7.0, 7.0)
SEAWATER = Prior(-1.4, 0.4, 0.0)
INTERFACE_DEPTH = Prior(4.0, 1.2, 1e-3, 0.0, 8.0)
RISE = Prior(0.5, 1.5, 3e-4, -5.0, 8.0)
TIDE_M = 2.0

# A body. It may be anywhere along the receivers, and its place changes only through its speed.
DEPTH_M = Prior(0.0, 50.0, 0.0, 0.5, 3000.0)
OFFSET_UNIT_M = 30.0
OFFSET = Prior(3.0, 10.0, 0.0, 0.0)
"""y² over `OFFSET_UNIT_M`, for a line cannot tell the sign of y: up to about 25 m to either side."""
STRENGTH = Prior(4.4, 1.5, 2e-3, -3.0, 7.5)
"""ln |polarisability| for each metre of length, in m². An insulating cylinder has 2πr²."""
ASPECT = Prior(0.0, 0.6, 5e-3, -2.5, 2.5)
"""ln (width / height)"""
CONTRAST = Prior(0.7, 0.7, 5e-3, -3.5, 2.3)
"""ln |ln (its resistivity / its surroundings')|"""
METAL_CONTRAST, WATER_CONTRAST = 1.9, -1.6  # 800 times as conductive; and 20%, as between two waters
LENGTH = Prior(3.6, 0.7, 2e-3, 1.0, 5.7)
WIDTH = Prior(1.4, 0.8, 2e-3, -1.0, 4.8)
INDUCTION = Prior(0.0, 0.06, 2e-4, -0.5, 0.5)
"""How much a finite body's bulk shows at high frequencies: 0 for a point, 0.13 for an insulator."""
SPEED_M_S = Prior(0.0, 2.0, 0.01)


class Variation(NamedTuple):
    """Something that the background may have. Its deviation is one of `levels`."""

    levels: tuple[float, ...]
    odds: float
    """That it is not the first. The others are equally likely."""
    lifetime_s: float

    @property
    def log_odds(self) -> float:
        return log(self.odds / (len(self.levels) - 1))


USUAL, RARE = 0.3, 0.1
MONTH_S, DAY_S, QUARTER_HOUR_S = 3e6, 1e5, 1e3
VARIATIONS = {
    "gain": Variation((0.012, 0.04), RARE, MONTH_S),  # in ln |Z|; the first is errors spread evenly over ±2%
    "phase": Variation((0.0, 0.002, 0.008), RARE, MONTH_S),  # in radians
    "slope": Variation((0.0, 2.0, 8.0, 30.0, 120.0), USUAL, DAY_S),  # the seabed's depth, in metres
    "ridges": Variation((0.0, 0.3, 1.0, 3.0), USUAL, DAY_S),
    "ground": Variation((0.0, 0.01, 0.04, 0.16, 0.6, 2.5), USUAL, DAY_S),  # ln resistivity
    "water": Variation((0.0, 0.004, 0.016, 0.06), RARE, QUARTER_HOUR_S),  # ln resistivity at the surface
    "front": Variation((0.0, 0.003, 0.01, 0.03, 0.1), RARE, QUARTER_HOUR_S),
    "stratification": Variation((0.0, 1e-3, 5e-3, 0.025), RARE, QUARTER_HOUR_S),  # ln Z at all receivers
    "shape": Variation((0.002, 0.01, 0.04, 0.16), RARE, 0.0),  # a body's departure from its model
}
# The distances over which each changes: its spectrum is e^(−k·shortest)/(1 + (k·longest)²).
WAVELENGTHS_M = {
    "slope": (40.0, 400.0),
    "ridges": (2.0, 30.0),
    "ground": (10.0, 150.0),
    "water": (100.0, 200.0),
    "front": (25.0, 60.0),
}
STEEPEST_TILT = 0.05  # how much a slope of 10° changes a body's anomaly
LEAST_UNLAYERED = 3e-4  # in ln Z: no sea is so exactly layered that less could speak for a body
STEEPEST_UNLAYERED = 5e-3  # in ln Z: what it adds at all receivers, beyond first order
STEEPEST_ERROR = 1e-3  # and what that order leaves wrong at each
ANY_CURVE = 0.1  # in ln Z: wide enough to stand for any layering, or any fault in one receiver
