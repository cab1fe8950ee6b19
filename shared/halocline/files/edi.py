"""A profile of magnetotelluric stations, one SEG EDI file each, as one snapshot."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from halocline.arrays import Complexes, Floats, Integers
from halocline.em import MU_0, Snapshot
from halocline.errors import InputError
from halocline.files.edi_text import position_deg, tidied
from halocline.files.phase_convention import in_first_quadrant

COMPONENTS = ("tm", "te", "xy", "yx")
# EDI impedances are in (mV/km)/nT.
OHM_PER_FIELD_UNIT = 1e3 * MU_0
# The format's mark for an empty value is 1e32, whether or not the header declares it.
EMPTY_FROM = 1e30
# An empty element with less than this share in the rotated impedance does not make it empty.
NEGLIGIBLE_SHARE = 0.02
# Frequencies this close are one frequency, written with different rounding.
SAME_FREQUENCY = 0.002
SAME_PLACE_M = 0.01
WGS84_RADIUS_M, WGS84_ECCENTRICITY_SQUARED = 6378137.0, 6.69437999014e-3
MAX_BYTES = 16 << 20


@dataclass(frozen=True)
class _Station:
    path: Path
    latitude_deg: float
    longitude_deg: float
    frequency_hz: Floats
    impedance_ohm: Complexes
    """(frequencies, 2, 2), NaN where empty."""
    azimuth_deg: Floats
    """Of the tensor's x axis, clockwise from north, at each frequency."""


def read_profile(paths: Sequence[Path], component: str) -> Snapshot:
    """`tm` has E along the stations' line and `te` across it; `xy` and `yx` are as the files store them."""
    if component not in COMPONENTS:
        raise InputError(f"the component must be one of {', '.join(COMPONENTS)}, not {component!r}")
    stations = [_read_station(path) for path in paths]
    _require_positions(stations)
    x_m, line_deg = _project(stations)
    order = np.argsort(x_m)
    for index in np.flatnonzero(np.diff(x_m[order]) < SAME_PLACE_M):
        one, other = (stations[station].path for station in order[index : index + 2])
        raise InputError(f"{one} and {other} lie at the same place on the line; check their LAT and LONG")

    frequency_hz, columns = _merge([station.frequency_hz for station in stations])
    resistivity, phase_deg = np.full((2, len(stations), len(frequency_hz)), np.nan)
    for row, index in enumerate(order):
        station = stations[index]
        # One station has no line: its own x axis stands in.
        rotated = component in ("tm", "te") and len(stations) > 1
        turn_deg = (line_deg - station.azimuth_deg) * rotated + (90 if component in ("te", "yx") else 0)
        impedance = _rotate(station.impedance_ohm, turn_deg)
        resistivity[row, columns[index]] = abs(impedance) ** 2 / (2 * np.pi * MU_0 * station.frequency_hz)
        phase_deg[row, columns[index]] = in_first_quadrant(np.angle(impedance, deg=True))
    if np.isnan(resistivity).all():
        raise InputError(f"{paths[0]}: the {component} impedance is empty; try another --component")
    return Snapshot(x_m[order], frequency_hz, resistivity, phase_deg, np.zeros(len(stations)))


def _rotate(tensor: Complexes, turn_deg: Floats) -> Complexes:
    """Z_xy in axes turned clockwise."""
    cosine, sine = np.cos(np.radians(turn_deg)), np.sin(np.radians(turn_deg))
    shares = np.einsum("if,jf->fij", [cosine, sine], [-sine, cosine])
    terms = np.where(np.isnan(tensor) & (abs(shares) < NEGLIGIBLE_SHARE), 0, shares * tensor)
    rotated: Complexes = terms.sum(axis=(1, 2))
    return rotated


def _require_positions(stations: list[_Station]) -> None:
    """A file with no position reads as 0°, 0°, which would swing the whole line towards it."""
    others_deg = max(np.hypot(station.latitude_deg, station.longitude_deg) for station in stations)
    for station in stations:
        if not (station.latitude_deg or station.longitude_deg) and others_deg > 1:
            raise InputError(f"{station.path} has no position; give it LAT and LONG")


def _project(stations: list[_Station]) -> tuple[Floats, float]:
    """Distances along the best-fitting line from its western (or southern) end, and the line's azimuth."""
    latitude = np.radians([station.latitude_deg for station in stations])
    longitude = np.unwrap(np.radians([station.longitude_deg for station in stations]))
    flattening = 1 - WGS84_ECCENTRICITY_SQUARED * np.sin(latitude.mean()) ** 2
    north_m = (
        (latitude - latitude.mean()) * WGS84_RADIUS_M * (1 - WGS84_ECCENTRICITY_SQUARED) / flattening**1.5
    )
    east_m = (longitude - longitude.mean()) * WGS84_RADIUS_M * np.cos(latitude) / flattening**0.5
    azimuth = np.arctan2(2 * north_m @ east_m, north_m @ north_m - east_m @ east_m) / 2
    # Within a degree of north, rounding in the positions must not decide which end comes first.
    azimuth += np.pi * (azimuth < -np.radians(1))
    x_m = north_m * np.cos(azimuth) + east_m * np.sin(azimuth)
    return x_m - x_m.min(), float(np.degrees(azimuth))


def _merge(lists_hz: list[Floats]) -> tuple[Floats, list[Integers]]:
    """One rising list of frequencies, and where each list's entries fall in it."""
    merged_hz: list[float] = []
    for frequency_hz in np.unique(np.concatenate(lists_hz)):
        if not merged_hz or frequency_hz > merged_hz[-1] * (1 + SAME_FREQUENCY):
            merged_hz.append(frequency_hz)
    return np.array(merged_hz), [np.searchsorted(merged_hz, own_hz, side="right") - 1 for own_hz in lists_hz]


def _read_station(path: Path) -> _Station:
    try:
        from loguru import logger
        from mt_metadata.transfer_functions.io.edi import EDI
    except ImportError as error:
        raise InputError("reading EDI files needs mt_metadata: pip install mt_metadata") from error
    # It logs to standard output, where `analyze --json` prints events.
    logger.disable("mt_metadata")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"over {MAX_BYTES >> 20} MiB")
        text = path.read_text(encoding="utf-8", errors="replace")
        if not re.search(r">\s*(FREQ|SPECTRA)", text, re.IGNORECASE):
            raise ValueError("no >FREQ or >SPECTRA block")
        place = position_deg(text)
        with np.errstate(all="ignore"), TemporaryDirectory() as folder:
            (copy := Path(folder, "station.edi")).write_text(tidied(text), encoding="utf-8")
            edi = EDI(copy)
            frequency_hz, tensor, azimuth_deg = (
                _from_blocks(edi.data_dict, edi.Header.units)
                if hasattr(edi, "data_dict")
                else _from_spectra(edi, text)
            )
        known = (frequency_hz > 0) & (frequency_hz < EMPTY_FROM)
        if not known.any():
            raise ValueError("no frequencies")
        return _Station(path, *place, frequency_hz[known], tensor[known], azimuth_deg[known])
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except Exception as error:  # mt_metadata has no error of its own for a damaged file.
        cause = " ".join(str(error).split())[:120]
        raise InputError(f"{path}: it is damaged, cut short or not an EDI file ({cause})") from error


def _from_blocks(blocks: dict[str, Floats], units: str | None) -> tuple[Floats, Complexes, Floats]:
    """From the blocks as parsed, in which an empty value is zero.

    mt_metadata's own tensor will not do: it reverses rising frequencies but not their angles, and drops a
    Z_yx whose phase is given in the third quadrant.
    """
    frequency_hz = blocks["freq"]
    for name, values in blocks.items():
        if len(values) != len(frequency_hz) and name.startswith(("z", "rho", "phs")):
            raise ValueError(f">{name.upper()} has {len(values)} values for {len(frequency_hz)} frequencies")
    known = {name: np.where((v == 0) | (abs(v) >= EMPTY_FROM), np.nan, v) for name, v in blocks.items()}
    has_impedance = "zxyr" in known or "zyxr" in known
    ohm_per_unit = 1.0 if "ohm" in str(units).lower() else OHM_PER_FIELD_UNIT
    tensor = np.full((4, len(frequency_hz)), np.nan, dtype=complex)
    for index, name in enumerate(("xx", "xy", "yx", "yy")):
        if has_impedance and f"z{name}r" in known:
            tensor[index] = (known[f"z{name}r"] + 1j * known[f"z{name}i"]) * ohm_per_unit
        elif not has_impedance and name in ("xy", "yx") and f"rho{name}" in known:
            size = np.sqrt(2 * np.pi * MU_0 * frequency_hz * known[f"rho{name}"]) * (
                1 if name == "xy" else -1
            )
            tensor[index] = size * np.exp(1j * np.radians(in_first_quadrant(known[f"phs{name}"])))
        # A file with no diagonal at all describes ground that is two-dimensional in its axes.
        if name in ("xx", "yy") and np.isnan(tensor[index]).all():
            tensor[index] = 0
    azimuth_deg = known.get("zrot" if has_impedance else "rhorot", np.zeros(len(frequency_hz)))
    return frequency_hz, tensor.T.reshape(-1, 2, 2), np.nan_to_num(azimuth_deg)


def _from_spectra(edi: Any, text: str) -> tuple[Floats, Complexes, Floats]:
    """mt_metadata turns cross-spectra into impedances, but leaves out the angle that they were rotated by."""
    angle = re.search(r"ROTSPEC\s*=\s*([-+.\dE]+)", text, re.IGNORECASE)
    azimuth_deg = np.full(len(edi.frequency), float(angle[1]) if angle else 0.0)
    return edi.frequency, np.where(edi.z == 0, np.nan, edi.z * OHM_PER_FIELD_UNIT), azimuth_deg
