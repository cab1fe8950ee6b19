"""The SOM's and NeuroScale's pictures."""

from typing import Literal

from halocline.wire.message import Array, Picture


class SomMap(Picture):
    """A self-organising map of the newest EM snapshot; its units are virtual sensors."""

    CHANNEL = "maps/som"

    rows: int
    columns: int
    features: tuple[str, ...] = ("x_m", "depth_m", "apparent_resistivity_ohm_m", "phase_deg")
    units: Array
    """(rows × columns, features), row by row, in physical units."""
    u_matrix: Array
    """(rows, columns): each unit's mean distance to its neighbours."""
    hits: Array
    """(rows, columns)."""
    quantisation_error: float
    """The mean distance from a cell to its unit. Like the U-matrix, it is in scaled features."""
    topographic_error: float
    """The share of cells whose two nearest units do not touch."""


class EmSections(Picture):
    """The newest EM snapshot. Tables are (receivers, frequencies), NaN (null in JSON) where missing."""

    CHANNEL = "maps/sections"

    receiver_x_m: Array
    frequency_hz: Array
    apparent_resistivity_ohm_m: Array
    phase_deg: Array
    depth_m: Array
    """The skin depth of each cell, plus its receiver's depth."""
    receiver_y_m: Array | None = None


class NeuroScaleMap(Picture):
    """Every filtered sample of the last second, in three dimensions."""

    CHANNEL = "maps/neuroscale"

    dissimilarity: Literal["euclidean", "kl"]
    points: Array
    """(samples, 3), in the feed's own units."""
    variance: Array
    """(samples,): each point's uncertainty, in the map's units squared."""
    novelty: Array
    """(samples,): how far the most unusual beam stands above its recent level. Near 0 when all is usual."""
    novelty_threshold: float
    """Samples above it are flagged."""
