"""What receivers read over bodies in a layered sea."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from halocline.arrays import Complexes, Floats
from halocline.em.forward.dipoles import ellipsoid_anomaly
from halocline.em.forward.finite_elements import surface_anomaly
from halocline.em.forward.green import by_depth
from halocline.em.forward.layered import LayeredModel
from halocline.em.forward.rectangle import Rectangle, Scatterer
from halocline.em.scene import Body, Layer, require_apart, require_clear
from halocline.em.snapshot import Snapshot
from halocline.errors import InputError

PAPER_RECEIVER_X_M = tuple(float(x_m) for x_m in range(-50, 51, 10))
PAPER_FREQUENCY_HZ = tuple(np.logspace(0, 4, 101).tolist())

MAX_CELLS = 10_000_000
# At the top of this range displacement currents, which the model leaves out, matter even in sea water.
FREQUENCIES_HZ = (1e-7, 1e8)
REFINEMENTS = (0.25, 4.0)


def forward(
    bodies: Sequence[Body],
    sea_resistivity_ohm_m: float = 0.196,
    *,
    layers: Sequence[Layer] = (),
    receiver_x_m: ArrayLike = PAPER_RECEIVER_X_M,
    receiver_y_m: ArrayLike | None = None,
    receiver_depth_m: ArrayLike = 0.0,
    frequency_hz: ArrayLike = PAPER_FREQUENCY_HZ,
    refinement: float = 1.0,
) -> Snapshot:
    """What the receivers read. Receivers and frequencies may come in any order.

    A body replaces the sea or layer that it lies in. Bodies may touch each other and the surface, but not
    overlap. Long bodies under surface receivers are solved together, within 0.1% and 0.03°; `refinement`
    above 1 gives them a finer mesh. Bodies with a length, and all that submerged receivers see, are solved
    one at a time, within a few percent of the anomaly.

    >>> conductor = Body(x_m=0, depth_m=20, width_m=5, height_m=8, resistivity_ohm_m=0.066)
    >>> forward([conductor]).apparent_resistivity_ohm_m.shape
    (11, 101)
    """
    bodies = list(bodies)
    require_apart(bodies)
    model = LayeredModel.of(sea_resistivity_ohm_m, layers)
    x_m, frequencies = _axis("receiver_x_m", receiver_x_m), _axis("frequency_hz", frequency_hz)
    y_m = _for_each(x_m, "receiver_y_m", 0.0 if receiver_y_m is None else receiver_y_m)
    depth_m = _for_each(x_m, "receiver_depth_m", receiver_depth_m)
    if depth_m.min() < 0:
        raise InputError(f"receiver_depth_m must be zero or more, counted downwards, not {depth_m.min():g}")
    for extreme_hz in (frequencies.min(), frequencies.max()):
        if not FREQUENCIES_HZ[0] <= extreme_hz <= FREQUENCIES_HZ[1]:
            limits = "from {:g} to {:g}".format(*FREQUENCIES_HZ)
            raise InputError(f"frequency_hz must be {limits}, not {extreme_hz:g}")
    if x_m.size * frequencies.size > MAX_CELLS:
        raise InputError(f"a snapshot holds at most {MAX_CELLS:,} receivers × frequencies")
    if not REFINEMENTS[0] <= refinement <= REFINEMENTS[1]:
        raise InputError(f"refinement must be from {REFINEMENTS[0]} to {REFINEMENTS[1]}, not {refinement}")

    receivers_m = np.column_stack([x_m, y_m, depth_m])
    log_impedance = np.empty((len(x_m), len(frequencies)), complex)
    for level_m, rows in by_depth(receivers_m):
        log_impedance[rows] = model.log_impedance(frequencies, level_m)
    long, afloat = [body for body in bodies if body.length_m is None], depth_m == 0
    if long and afloat.any():
        log_impedance[afloat] += surface_anomaly(long, model, x_m[afloat], frequencies, refinement)
    for body in bodies:
        if body.length_m is not None:
            log_impedance += ellipsoid_anomaly(body, model, receivers_m, frequencies)
        elif not afloat.all():
            log_impedance[~afloat] += _submerged_anomaly(body, model, receivers_m[~afloat], frequencies)
    resistivity, phase_deg = np.exp(2 * log_impedance.real), 45 + np.degrees(log_impedance.imag)
    return Snapshot(x_m, frequencies, resistivity, phase_deg, depth_m, None if receiver_y_m is None else y_m)


def _submerged_anomaly(
    body: Body, model: LayeredModel, receivers_m: Floats, frequency_hz: Floats
) -> Complexes:
    require_clear(body, body, receivers_m[:, 2])
    ratio = body.resistivity_ohm_m / model.mixed(body.top_m, body.bottom_m).resistivity_at(body.depth_m)
    rectangle = Rectangle(body.x_m, body.depth_m, body.width_m / 2, body.height_m / 2, ratio)
    return Scatterer(rectangle, receivers_m, frequency_hz).anomaly(rectangle, model)


def _axis(name: str, values: ArrayLike) -> Floats:
    axis = np.array(values, dtype=float, ndmin=1)
    if axis.ndim != 1 or not axis.size or not np.isfinite(axis).all():
        raise InputError(f"{name} must be a list of one or more finite numbers")
    return axis


def _for_each(x_m: Floats, name: str, values: ArrayLike) -> Floats:
    axis = _axis(name, values)
    if len(axis) not in (1, len(x_m)):
        raise InputError(f"{name} must be one number, or one for each of the {len(x_m)} receivers")
    return axis + np.zeros_like(x_m)
