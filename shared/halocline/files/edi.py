"""A profile of magnetotelluric stations, one SEG EDI file each, as one snapshot."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from halocline.arrays import Complexes, Floats, Integers
from halocline.em import MU_0, Snapshot
from halocline.errors import InputError
from halocline.files.edi_station import Station, read_station
from halocline.files.phase_convention import folded, time_is_reversed

COMPONENTS = ("tm", "te", "xy", "yx")
# An empty element with less than this share in the rotated impedance does not make it empty.
NEGLIGIBLE_SHARE = 0.02
# Frequencies this close are one frequency, written with different rounding.
SAME_FREQUENCY = 0.002
SAME_PLACE_M = 0.01
WGS84_RADIUS_M, WGS84_ECCENTRICITY_SQUARED = 6378137.0, 6.69437999014e-3


def read_profile(paths: Sequence[Path], component: str, notes: list[str]) -> Snapshot:
    """`tm` has E along the stations' line and `te` across it; `xy` and `yx` are as the files store them."""
    if component not in COMPONENTS:
        raise InputError(f"the component must be one of {', '.join(COMPONENTS)}, not {component!r}")
    stations = [read_station(path) for path in paths]
    _require_positions(stations)
    x_m, y_m, line_deg = _project(stations)
    plan_m = x_m + 1j * (0 if y_m is None else y_m)
    for one, other in np.argwhere(np.triu(abs(plan_m[:, None] - plan_m) < SAME_PLACE_M, 1))[:1]:
        raise InputError(
            f"{paths[one]} and {paths[other]} lie at the same place on the line; check their LAT and LONG"
        )
    phases_deg = {each.path: np.angle(each.impedance_ohm[:, [0, 1], [1, 0]], deg=True) for each in stations}
    reverse = time_is_reversed(phases_deg, notes)

    order = np.argsort(plan_m)
    frequency_hz, columns = _merge([station.frequency_hz for station in stations])
    resistivity, phase_deg, error = np.full((3, len(stations), len(frequency_hz)), np.nan)
    for row, index in enumerate(order):
        station, cells = stations[index].with_time_factor(reverse=reverse), (row, columns[index])
        # One station has no line: its own x axis stands in.
        rotated = component in ("tm", "te") and len(stations) > 1
        turn_deg = (line_deg - station.azimuth_deg) * rotated + (90 if component in ("te", "yx") else 0)
        impedance, variance = _rotate(station, turn_deg)
        impedance[impedance == 0] = np.nan
        resistivity[cells] = abs(impedance) ** 2 / (2 * np.pi * MU_0 * station.frequency_hz)
        phase_deg[cells], error[cells] = (
            folded(np.angle(impedance, deg=True)),
            np.sqrt(variance) / abs(impedance),
        )
    if np.isnan(resistivity).all():
        raise InputError(f"{paths[0]}: the {component} impedance is empty; try another --component")
    return Snapshot(
        x_m[order],
        frequency_hz,
        resistivity,
        phase_deg,
        np.array([station.depth_m for station in stations])[order],
        receiver_y_m=None if y_m is None else y_m[order],
        relative_error=error if (error > 0).any() else None,
    )


def _rotate(station: Station, turn_deg: Floats) -> tuple[Complexes, Floats]:
    """Z_xy in axes turned clockwise, and its variance."""
    cosine, sine = np.cos(np.radians(turn_deg)), np.sin(np.radians(turn_deg))
    shares = np.einsum("if,jf->fij", [cosine, sine], [-sine, cosine])
    impedance, variance = (
        np.where(np.isnan(terms) & (abs(shares) < NEGLIGIBLE_SHARE), 0, terms).sum(axis=(1, 2))
        for terms in (shares * station.impedance_ohm, shares**2 * station.variance_ohm2)
    )
    return impedance, variance


def _require_positions(stations: list[Station]) -> None:
    """A file with no position reads as 0°, 0°, which would swing the whole line towards it."""
    others_deg = max(np.hypot(station.latitude_deg, station.longitude_deg) for station in stations)
    for station in stations:
        if not (station.latitude_deg or station.longitude_deg) and others_deg > 1:
            raise InputError(f"{station.path} has no position; give it LAT and LONG")


def _project(stations: list[Station]) -> tuple[Floats, Floats | None, float]:
    """x along the best-fitting line from its western (or southern) end, y to its left, and its azimuth."""
    latitude = np.radians([station.latitude_deg for station in stations])
    longitude = np.unwrap(np.radians([station.longitude_deg for station in stations]))
    flattening = 1 - WGS84_ECCENTRICITY_SQUARED * np.sin(latitude.mean()) ** 2
    north_m = (
        (latitude - latitude.mean()) * WGS84_RADIUS_M * (1 - WGS84_ECCENTRICITY_SQUARED) / flattening**1.5
    )
    east_m = (longitude - longitude.mean()) * WGS84_RADIUS_M * np.cos(latitude) / flattening**0.5
    plan_m = north_m + 1j * east_m
    azimuth = np.angle(np.square(plan_m).sum()) / 2
    apart_m = abs(plan_m[:, None] - plan_m) + np.diag(np.full(len(plan_m), np.inf))
    along = plan_m * np.exp(-1j * azimuth)
    # Under a grid, the stations spread across their line by as much as they lie apart.
    is_grid = len(stations) > 5 and np.ptp(along.imag) > max(
        0.9 * np.median(apart_m.min(1)), np.ptp(along.real) / 7
    )
    if is_grid and along.real.std() < 1.1 * along.imag.std():
        azimuth = np.pi / 2
    # Within a degree of north, rounding in the positions must not decide which end comes first.
    azimuth += np.pi * (azimuth < -np.radians(1))
    along = plan_m * np.exp(-1j * azimuth)
    y_m = along.imag.max() - along.imag if is_grid else None
    return along.real - along.real.min(), y_m, float(np.degrees(azimuth))


def _merge(lists_hz: list[Floats]) -> tuple[Floats, list[Integers]]:
    """One rising list of frequencies, and where each list's entries fall in it."""
    merged_hz: list[float] = []
    for frequency_hz in np.unique(np.concatenate(lists_hz)):
        if not merged_hz or frequency_hz > merged_hz[-1] * (1 + SAME_FREQUENCY):
            merged_hz.append(frequency_hz)
    return np.array(merged_hz), [np.searchsorted(merged_hz, own_hz, side="right") - 1 for own_hz in lists_hz]
