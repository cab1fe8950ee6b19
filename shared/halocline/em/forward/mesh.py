"""The mesh of a scene: lines along every edge of a body or layer, graded towards the bodies' corners."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from halocline.arrays import Floats
from halocline.em.forward.elements import ElementRow, Grading
from halocline.em.forward.layered import skin_depth_m
from halocline.em.scene import Body

# Receivers are interpolated along x, which takes higher orders than the surface flux needs along depth.
ACROSS = Grading(ratio=3.5, orders=(2, 3, 4, 5))
DOWN = Grading(ratio=4.0, orders=(2, 3))
# A body this many times longer than its top is deep has so strong an anomaly that it takes one more order.
STRONG = (0.65, 4.0)
# The mesh ends where the lowest frequency has faded: by e⁻⁸ sideways, and by e⁻¹⁰ down and back.
SIDE_SKIN_DEPTHS = 8.0
BOTTOM_SKIN_DEPTHS = 5.0
# The element at a corner, as a share of the size of a body that fills the receivers' view.
CORNER = 0.01
# Edges closer than this share of their first element are one edge; parting them would only add rounding.
SAME_EDGE = 0.004
# Beyond these contrasts a material is a perfect conductor or insulator, and only rounding would grow.
CONTRASTS = (1e-10, 1e6)


@dataclass(frozen=True)
class Mesh:
    """Vertical strips side by side, cut into the same horizontal slabs. Each cell is of one material."""

    strips: list[ElementRow]
    slabs: list[ElementRow]
    resistivity_ohm_m: Floats
    """(strips, slabs)"""


def build_mesh(
    bodies: Sequence[Body],
    tops_m: Floats,
    layer_ohm_m: Floats,
    band_hz: tuple[float, float],
    refinement: float,
) -> Mesh:
    lowest_hz, highest_hz = band_hz
    layer_ohm_m = np.clip(layer_ohm_m, *np.multiply(CONTRASTS, layer_ohm_m[0]))

    def around_ohm_m(body: Body) -> Floats:
        beside = (tops_m <= body.bottom_m) & (np.append(tops_m[1:], np.inf) >= body.top_m)
        return np.asarray(layer_ohm_m[beside])

    def limited(body: Body) -> Body:
        limits_ohm_m = np.multiply(CONTRASTS, around_ohm_m(body).max())
        return replace(body, resistivity_ohm_m=np.clip(body.resistivity_ohm_m, *limits_ohm_m))

    bodies = [limited(body) for body in bodies]
    bottom_m = _faded_depth_m(bodies, tops_m, layer_ohm_m, lowest_hz, BOTTOM_SKIN_DEPTHS * max(refinement, 1))
    reach_m = float(skin_depth_m(layer_ohm_m[tops_m < bottom_m].max(), lowest_hz))
    reach_m *= SIDE_SKIN_DEPTHS * max(refinement, 1)

    def resolving_m(depth_m: float, resistivity_ohm_m: float) -> float:
        """A first element for the shortest skin depth of the frequencies that get down to `depth_m`."""
        cover_ohm_m = layer_ohm_m[tops_m <= depth_m].max()
        arriving_m = depth_m / 2 * math.sqrt(resistivity_ohm_m / cover_ohm_m)
        return 0.5 * max(float(skin_depth_m(resistivity_ohm_m, highest_hz)), arriving_m, 1e-3 * depth_m)

    x_edges = []
    z_edges = [
        (top_m, resolving_m(top_m, layer_ohm_m[max(index - 1, 0) : index + 1].min()))
        for index, top_m in enumerate(tops_m)
    ]
    for body in bodies:
        skin_m = resolving_m(body.top_m, min(body.resistivity_ohm_m, around_ohm_m(body).min()))
        upper_m = min(_corner_m(body, body.top_m, bodies), skin_m)
        lower_m = min(_corner_m(body, body.bottom_m, bodies), skin_m + body.height_m / 4)
        if body.top_m < skin_m:  # Receivers may sit right beside the corner.
            upper_m = min(upper_m, skin_m * 0.1)
        x_edges += [(body.left_m, upper_m), (body.right_m, upper_m)]
        z_edges += [(body.top_m, upper_m), (body.bottom_m, lower_m)]
    x_edges += [(min(x_edges)[0] - reach_m, math.inf), (max(x_edges)[0] + reach_m, math.inf)]
    z_edges = [edge for edge in z_edges if edge[0] < 0.99 * bottom_m] + [(bottom_m, math.inf)]

    added = round(2 * math.log2(refinement))
    if refinement >= 1:
        added += sum(
            any(max(body.width_m, body.height_m) > ratio * body.top_m for body in bodies) for ratio in STRONG
        )
    strips, x_m = _lines(x_edges, ACROSS.raised(added), refinement)
    slabs, z_m = _lines(z_edges, DOWN.raised(added), refinement)
    resistivity = np.tile(layer_ohm_m[np.searchsorted(tops_m, z_m) - 1], (len(x_m), 1))
    for body in bodies:
        inside = np.outer(abs(x_m - body.x_m) < body.width_m / 2, abs(z_m - body.depth_m) < body.height_m / 2)
        resistivity[inside] = body.resistivity_ohm_m
    return Mesh(strips, slabs, resistivity)


def _corner_m(body: Body, depth_m: float, bodies: Sequence[Body]) -> float:
    """The first element at a body's corners at `depth_m`.

    The field there goes as r^(2/3) at worst, so an element h costs (h/size)^(4/3) of the anomaly, which
    itself falls as (size/depth)².
    """
    longest_m, size_m = max(body.width_m, body.height_m), min(body.width_m, body.height_m)
    faintness = (1 + depth_m / longest_m) ** 1.5
    # Current squeezes through the gap to the surface or to a neighbour.
    gaps_m = [2 * depth_m, *(2 * body.gap_m(other) for other in bodies if other is not body)]
    scale_m = max(min(size_m, *gaps_m), 0.02 * size_m)
    return scale_m * min(CORNER * faintness, 0.5)


def _faded_depth_m(
    bodies: Sequence[Body], tops_m: Floats, layer_ohm_m: Floats, frequency_hz: float, skin_depths: float
) -> float:
    """The depth that is `skin_depths` down even through the most resistive material at every level."""
    levels_m = np.unique([*tops_m, *(edge for body in bodies for edge in (body.top_m, body.bottom_m))])
    resistivity = layer_ohm_m[np.searchsorted(tops_m, levels_m, side="right") - 1]
    for body in bodies:
        beside = (levels_m >= body.top_m) & (levels_m < body.bottom_m)
        resistivity[beside] = np.maximum(resistivity[beside], body.resistivity_ohm_m)
    skin_m = skin_depth_m(resistivity, frequency_hz)
    passed = np.concatenate([[0.0], np.cumsum(np.diff(levels_m) / skin_m[:-1])])
    last = np.searchsorted(passed, skin_depths) - 1
    return float(levels_m[last] + (skin_depths - passed[last]) * skin_m[last])


def _lines(
    edges: list[tuple[float, float]], grading: Grading, refinement: float
) -> tuple[list[ElementRow], Floats]:
    """The lines between (position, first element) edges, and their middles."""
    at_m, wanted_m = np.array(sorted(edges)).T
    # An edge beside a rougher one needs small elements too.
    first_m = (wanted_m / refinement**2 + abs(at_m[:, None] - at_m)).min(axis=1)
    first_m[np.isinf(wanted_m)] = np.inf
    distinct = np.append(True, np.diff(at_m) > SAME_EDGE * np.minimum(first_m[1:], first_m[:-1]))
    at_m, first_m = at_m[distinct], first_m[distinct]
    lines = [
        ElementRow(start_m, grading.between(end_m - start_m, start_first_m, end_first_m))
        for (start_m, start_first_m), (end_m, end_first_m) in pairwise(
            zip(at_m.tolist(), first_m.tolist(), strict=True)
        )
    ]
    return lines, (at_m[1:] + at_m[:-1]) / 2
