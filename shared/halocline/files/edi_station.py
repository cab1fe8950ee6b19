"""One magnetotelluric station, from its SEG EDI file."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from halocline.arrays import Complexes, Floats
from halocline.em import MU_0
from halocline.errors import InputError
from halocline.files.edi_text import EMPTY_FROM, EdiBlock, angle_deg, read_blocks
from halocline.files.em_table import NO_VALUE

# EDI impedances are in (mV/km)/nT.
OHM_PER_FIELD_UNIT = 1e3 * MU_0
FOOT_M = 0.3048
MAX_BYTES = 16 << 20
ELEMENTS = ("XX", "XY", "YX", "YY")


@dataclass(frozen=True)
class Station:
    path: Path
    latitude_deg: float
    longitude_deg: float
    depth_m: float
    frequency_hz: Floats
    impedance_ohm: Complexes
    """(frequencies, 2, 2), NaN where empty."""
    variance_ohm2: Floats
    """Of each element, NaN where none is declared."""
    azimuth_deg: Floats
    """Of the tensor's x axis, clockwise from north, at each frequency."""
    signed: bool
    """False if it was made from phases, which programs write with or without the 180° of Z_yx."""

    def with_time_factor(self, *, reverse: bool) -> Self:
        """For e^(+iωt)."""
        tensor = self.impedance_ohm.conj() if reverse else self.impedance_ohm
        if not self.signed:
            tensor = np.where(tensor.real + tensor.imag < 0, -tensor, tensor) * [[1], [-1]]
        return replace(self, impedance_ohm=tensor)


def read_station(path: Path) -> Station:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"it is over {MAX_BYTES >> 20} MiB")
        return _station(path, read_blocks(path.read_text(encoding="utf-8", errors="replace")))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except ValueError as error:
        raise InputError(
            f"{path}: it is damaged, cut short or not an EDI file ({str(error)[:120]})"
        ) from error


def _station(path: Path, blocks: list[EdiBlock]) -> Station:
    named = {block.name: block for block in reversed(blocks)}
    head, layout = (named.get(name, EdiBlock(name, {}, "")) for name in ("HEAD", "=DEFINEMEAS"))
    if "FREQ" in named:
        frequency_hz, tensor, variance, azimuth_deg = _from_tables(named, head, _sensors_deg(blocks))
    elif "SPECTRA" in named:
        frequency_hz, tensor, azimuth_deg = _from_spectra(blocks, named)
        variance = np.full(tensor.shape, np.nan)
    else:
        raise ValueError("no >FREQ or >SPECTRA block")
    if "END" not in named and not blocks[-1].data.endswith("\n"):
        raise ValueError("no >END")
    if not (known := (frequency_hz > 0) & (frequency_hz < EMPTY_FROM)).any():
        raise ValueError("no frequencies")
    header = layout.options | head.options
    heights_m = [
        block.number(name) * (FOOT_M if block.options.get("UNITS") in ("FT", "FEET") else 1)
        for block, name in ((head, "ELEV"), (head, "ELEVATION"), (layout, "REFELEV"))
        if 0 < abs(block.number(name)) < EMPTY_FROM and block.number(name) not in NO_VALUE
    ]
    return Station(
        path,
        angle_deg(header, ("LAT", "LATITUDE", "REFLAT"), 90),
        angle_deg(header, ("LONG", "LON", "LONGITUDE", "REFLONG", "REFLON"), 360),
        max(0.0, -heights_m[0]) if heights_m else 0.0,
        frequency_hz[known],
        tensor[known],
        variance[known],
        azimuth_deg[known],
        signed="FREQ" not in named or "ZXYR" in named or "ZYXR" in named,
    )


def _sensors_deg(blocks: list[EdiBlock]) -> float:
    """The azimuth of the x sensors. Programs disagree on the axes of electrodes, so the coil counts."""
    sensors = {b.options.get("CHTYPE"): b for b in reversed(blocks) if b.name in ("HMEAS", "EMEAS")}
    coil, wire = (sensors.get(kind, EdiBlock(kind, {}, "")) for kind in ("HX", "EX"))
    laid_deg = np.degrees(
        np.arctan2(wire.number("Y2") - wire.number("Y"), wire.number("X2") - wire.number("X"))
    )
    return next(
        float(each) for each in (coil.number("AZM"), wire.number("AZM"), laid_deg, 0) if np.isfinite(each)
    )


def _from_tables(
    named: dict[str, EdiBlock], head: EdiBlock, sensors_deg: float
) -> tuple[Floats, Complexes, Floats, Floats]:
    frequency_hz = named["FREQ"].numbers()

    def column(name: str) -> Floats:
        values = named[name].numbers() if name in named else np.full(len(frequency_hz), np.nan)
        if len(values) != len(frequency_hz):
            raise ValueError(f">{name} has {len(values)} values for {len(frequency_hz)} frequencies")
        return np.where((abs(values) >= EMPTY_FROM) | (values == head.number("EMPTY")), np.nan, values)

    first = next(
        (name for name in ("ZXYR", "ZYXR", "RHOXY", "RHOYX", "PHSXY", "PHSYX") if name in named), None
    )
    if first is None:
        raise InputError("it is cut short, or has no impedances (>ZXYR) and no resistivities (>RHOXY)")
    pairs = [
        (f"Z{each}R", f"Z{each}I") if first[0] == "Z" else (f"RHO{each}", f"PHS{each}") for each in ELEMENTS
    ]
    for pair in pairs:
        if len(lacking := set(pair) - named.keys()) == 1:
            raise InputError(
                f"it has no >{lacking.pop()}, or is cut short; both >{pair[0]} and >{pair[1]} are needed"
            )
    one, other = np.array([[column(name) for name in pair] for pair in pairs]).transpose(1, 2, 0)
    if first[0] == "Z":
        unit_ohm = 1.0 if "OHM" in head.options.get("UNITS", "") else OHM_PER_FIELD_UNIT
        tensor = (one + 1j * other) * unit_ohm
        variance = np.transpose([column(f"Z{each}.VAR") for each in ELEMENTS]) * unit_ohm**2
    else:
        one[:, [0, 3]] = np.nan
        one[one <= 0] = np.nan
        tensor = np.sqrt(2 * np.pi * MU_0 * frequency_hz[:, None].clip(0) * one) * np.exp(
            1j * np.radians(other)
        )
        of_size, of_phase = (
            np.transpose([column(f"{name}{e}.ERR") for e in ELEMENTS]) for name in ("RHO", "PHS")
        )
        variance = (np.where(of_phase > 0, np.radians(of_phase), of_size / one / 2) * abs(tensor)) ** 2
    tensor[tensor == 0] = variance[~(variance > 0)] = np.nan
    # A file with no diagonal at all describes ground that is two-dimensional in its axes.
    for diagonal in (0, 3):
        if np.isnan(tensor[:, diagonal]).all():
            tensor[:, diagonal] = variance[:, diagonal] = 0
    angles = named[first].options.get("ROT") or ("ZROT" if first[0] == "Z" else "RHOROT")
    azimuth_deg = np.full(len(frequency_hz), 0.0 if angles == "NORTH" else sensors_deg)
    if angles in named:
        azimuth_deg = np.nan_to_num(column(angles))
    return frequency_hz, tensor.reshape(-1, 2, 2), variance.reshape(-1, 2, 2), azimuth_deg


def _from_spectra(blocks: list[EdiBlock], named: dict[str, EdiBlock]) -> tuple[Floats, Complexes, Floats]:
    """Z = ⟨E R*⟩⟨H R*⟩⁻¹, where R is the remote reference, or else H."""
    kinds = {b.number("ID"): b.options.get("CHTYPE", "") for b in blocks if b.name in ("HMEAS", "EMEAS")}
    listed = named["=SPECTRASECT"].numbers() if "=SPECTRASECT" in named else np.empty(0)
    channels = [kinds.get(each, "") for each in listed]
    if lacking := [kind for kind in ("EX", "EY", "HX", "HY") if kind not in channels]:
        raise InputError(f"its >=SPECTRASECT lists no {' or '.join(lacking)} channel of its >=DEFINEMEAS")
    electric, magnetic = ([channels.index(field + axis) for axis in "XY"] for field in "EH")
    remote = [
        max(
            i
            for i, kind in enumerate(channels)
            if kind in (f"H{axis}", f"RH{axis}", f"RRH{axis}", f"R{axis}")
        )
        for axis in "XY"
    ]
    spectra = [block for block in blocks if block.name == "SPECTRA"]
    tables = [block.numbers() for block in spectra]
    if any(len(table) != len(channels) ** 2 for table in tables):
        raise ValueError(f"a >SPECTRA block does not hold {len(channels)} × {len(channels)} values")
    packed = np.reshape(tables, (-1, len(channels), len(channels)))
    packed[abs(packed) >= EMPTY_FROM] = np.nan
    # Real parts lie below the diagonal, and imaginary parts above it.
    upper = np.triu(packed.mT - 1j * packed, 1)
    power = (upper + upper.conj().mT + np.triu(np.tril(packed)))[..., remote]
    usable = np.isfinite(power[:, magnetic]).all(axis=(1, 2))
    usable[usable] = np.linalg.det(power[usable][:, magnetic]) != 0
    tensor = np.full((len(spectra), 2, 2), np.nan, complex)
    tensor[usable] = (
        power[usable][:, electric] @ np.linalg.inv(power[usable][:, magnetic]) * OHM_PER_FIELD_UNIT
    )
    frequency_hz, angle = np.array(
        [[block.number(name) for block in spectra] for name in ("FREQ", "ROTSPEC")]
    )
    return frequency_hz, tensor, np.where(np.isnan(angle), _sensors_deg(blocks), angle)
