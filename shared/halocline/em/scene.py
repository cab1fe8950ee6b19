"""What the forward model is given: bodies in a layered sea."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np

from halocline.arrays import Floats
from halocline.errors import InputError

# The solver's cost grows with about the fourth power of the number of bodies.
MAX_BODIES = 32
MAX_LAYERS = 100
# Edges that differ by this share of a body's size differ by rounding: they touch.
ROUNDING = 1e-9


def require_positive(name: str, value: float) -> None:
    if not 0 < value < math.inf:
        raise InputError(f"{name} must be a finite number above zero, not {value}")


@dataclass(frozen=True)
class Body:
    """A rectangle in the (x, depth) plane, endless along y; or, with a length, the ellipsoid inside that box.

    `x_m`, `y_m` and `depth_m` are its centre.
    """

    x_m: float
    depth_m: float
    width_m: float
    height_m: float
    resistivity_ohm_m: float
    length_m: float | None = None
    y_m: float = 0.0

    def __post_init__(self) -> None:
        if not (math.isfinite(self.x_m) and math.isfinite(self.depth_m)):
            raise InputError(f"a body's x_m and depth_m must be finite, not {self.x_m} and {self.depth_m}")
        if not math.isfinite(self.y_m):
            raise InputError(f"a body's y_m must be finite, not {self.y_m}")
        if self.length_m is not None:
            require_positive("a body's length_m", self.length_m)
        for name in ("width_m", "height_m", "resistivity_ohm_m"):
            require_positive(f"a body's {name}", getattr(self, name))
        if self.depth_m < self.height_m * (0.5 - ROUNDING):
            raise InputError(
                f"a body {self.height_m:g} m tall with its centre at depth {self.depth_m:g} m "
                "reaches above the surface; depth_m must be at least half of height_m"
            )

    @property
    def left_m(self) -> float:
        return self.x_m - self.width_m / 2

    @property
    def right_m(self) -> float:
        return self.x_m + self.width_m / 2

    @property
    def top_m(self) -> float:
        return max(self.depth_m - self.height_m / 2, 0.0)

    @property
    def bottom_m(self) -> float:
        return self.depth_m + self.height_m / 2

    def gap_m(self, other: "Body") -> float:
        """The distance to another body along the axis that parts them most; negative if they overlap."""
        return max(
            abs(self.x_m - other.x_m) - (self.width_m + other.width_m) / 2,
            abs(self.depth_m - other.depth_m) - (self.height_m + other.height_m) / 2,
            abs(self.y_m - other.y_m) - ((self.length_m or math.inf) + (other.length_m or math.inf)) / 2,
        )


@dataclass(frozen=True)
class Layer:
    """Everything from `top_m` down to the next layer, or without end. A seabed is a layer."""

    top_m: float
    resistivity_ohm_m: float

    def __post_init__(self) -> None:
        require_positive("a layer's top_m", self.top_m)
        require_positive("a layer's resistivity_ohm_m", self.resistivity_ohm_m)


def stack(sea_resistivity_ohm_m: float, layers: Sequence[Layer]) -> tuple[Floats, Floats]:
    """The top and the resistivity of the sea and of each layer, from the surface down."""
    require_positive("sea_resistivity_ohm_m", sea_resistivity_ohm_m)
    if len(layers) > MAX_LAYERS:
        raise InputError(f"a scene holds at most {MAX_LAYERS} layers, not {len(layers)}")
    ordered = sorted(layers, key=lambda layer: layer.top_m)
    for upper, lower in pairwise(ordered):
        if upper.top_m == lower.top_m:
            raise InputError(f"two layers start at {upper.top_m:g} m")
    return (
        np.array([0.0, *(layer.top_m for layer in ordered)]),
        np.array([sea_resistivity_ohm_m, *(layer.resistivity_ohm_m for layer in ordered)], dtype=float),
    )


def require_apart(bodies: Sequence[Body]) -> None:
    if len(bodies) > MAX_BODIES:
        raise InputError(f"a scene holds at most {MAX_BODIES} bodies, not {len(bodies)}")
    for one, other in combinations(bodies, 2):
        if one.gap_m(other) < -ROUNDING * max(one.width_m, one.height_m, other.width_m, other.height_m):
            raise InputError(
                f"the bodies at x = {one.x_m:g} m, depth {one.depth_m:g} m and at x = {other.x_m:g} m, "
                f"depth {other.depth_m:g} m overlap; they may touch"
            )


def require_clear(first: Body, last: Body, receiver_depth_m: Floats) -> None:
    """On its way from `first` to `last`, a long body must stay above or below each submerged receiver."""
    top_m, bottom_m = min(first.top_m, last.top_m), max(first.bottom_m, last.bottom_m)
    if first.length_m is None and ((receiver_depth_m > top_m) & (receiver_depth_m < bottom_m)).any():
        raise InputError(
            f"the long body at x = {first.x_m:g} m, depth {first.depth_m:g} m comes level with a receiver; "
            "it must be wholly above or below each"
        )
