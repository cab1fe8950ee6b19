"""EM snapshots as a table with a row for each time, receiver and frequency."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from halocline.arrays import Complexes, Floats
from halocline.em.snapshot import Snapshot
from halocline.errors import InputError
from halocline.files.phase_convention import in_first_quadrant
from halocline.files.table import read_columns

READINGS = ("apparent_resistivity_ohm_m", "phase_deg")
REQUIRED = ("x_m", "frequency_hz", *READINGS)
# What survey software writes for "no value".
NO_VALUE = (-999.0, -999.25, -9999.0, -99999.0, 1e32)
# Snapshots share one grid unless it would be this many times larger than their rows, as on a towed line.
SPARSEST = 4
MAX_CELLS = 1_000_000


def read_tables(paths: Sequence[Path]) -> list[tuple[float, Snapshot]]:
    rows = np.hstack([_read_rows(path) for path in paths])
    rows = rows[:, np.argsort(rows[0], kind="stable")]
    times_s, starts = np.unique(rows[0], return_index=True)
    axes = np.unique(rows[1] + 1j * rows[2]), np.unique(rows[3])
    shared = len(times_s) * len(axes[0]) * len(axes[1]) <= SPARSEST * rows.shape[1]
    snapshots = []
    for time_s, part in zip(times_s.tolist(), np.split(rows, starts[1:], axis=1), strict=True):
        try:
            snapshots.append((time_s, _snapshot(part, axes if shared else None)))
        except InputError as error:
            raise InputError(f"{paths[0]}{' and others' if len(paths) > 1 else ''}: {error}") from error
    return snapshots


def write_table(path: Path, snapshots: Iterable[tuple[float, Snapshot]]) -> None:
    """For receivers on the surface."""
    with path.open("w", encoding="utf-8") as file:
        print("time_s", *REQUIRED, sep=",", file=file)
        for time_s, snapshot in snapshots:
            columns = np.broadcast_arrays(
                time_s,
                snapshot.receiver_x_m[:, None],
                snapshot.frequency_hz,
                snapshot.apparent_resistivity_ohm_m,
                snapshot.phase_deg,
            )
            np.savetxt(file, np.reshape(columns, (5, -1)).T, "%.15g,%.10g,%.10g,%.8g,%.8g")


def _read_rows(path: Path) -> Floats:
    """Time, x, receiver depth, frequency, apparent resistivity and phase: (6, rows)."""
    table = read_columns(path, REQUIRED, ("time_s", "receiver_depth_m"), may_be_empty=READINGS)
    x_m, frequency_hz, resistivity, phase_deg = (table[name] for name in REQUIRED)
    phase_deg[np.isin(phase_deg, NO_VALUE) | ((resistivity == 0) & (phase_deg == 0))] = np.nan
    resistivity[np.isin(resistivity, (0.0, *NO_VALUE))] = np.nan
    time_s, depth_m = (table.get(name, np.zeros_like(x_m)) for name in ("time_s", "receiver_depth_m"))
    for name, wrong, rule in (
        ("frequency_hz", frequency_hz <= 0, "above zero"),
        ("apparent_resistivity_ohm_m", resistivity < 0, "above zero, or empty"),
        ("phase_deg", abs(phase_deg) > 360, "within ±360, or empty"),
        ("receiver_depth_m", depth_m < 0, "zero or more, counted downwards"),
    ):
        if wrong.any():
            row = wrong.argmax()
            raise InputError(
                f"{path}: {name} is {table[name][row]:g} at x = {x_m[row]:g} m; it must be {rule}"
            )
    if np.isnan(resistivity).all() and np.isnan(phase_deg).all():
        raise InputError(f"{path}: every reading is empty")
    return np.array([time_s, x_m, depth_m, frequency_hz, resistivity, in_first_quadrant(phase_deg)])


def _snapshot(rows: Floats, axes: tuple[Complexes, Floats] | None) -> Snapshot:
    """A receiver is x + i·depth, so that one sort orders both."""
    place, frequency, readings = rows[1] + 1j * rows[2], rows[3], rows[4:]
    places, frequencies = axes or (np.unique(place), np.unique(frequency))
    if len(places) * len(frequencies) > MAX_CELLS:
        raise InputError(
            f"{len(places)} receivers × {len(frequencies)} frequencies is over {MAX_CELLS:,} cells a snapshot"
        )
    tables = np.full((2, len(places), len(frequencies)), np.nan)
    receiver, column = np.searchsorted(places, place), np.searchsorted(frequencies, frequency)
    for table, values in zip(tables, readings, strict=True):
        np.fmax.at(table, (receiver, column), values)
        if (differs := values < table[receiver, column]).any():
            time_s, x_m, _, frequency_hz = rows[:4, differs.argmax()]
            raise InputError(
                f"two different readings for x = {x_m:g} m, {frequency_hz:g} Hz at time {time_s:.15g} s; "
                "remove one, or tell them apart in a time_s column"
            )
    return Snapshot(places.real.copy(), frequencies.copy(), tables[0], tables[1], places.imag.copy())
