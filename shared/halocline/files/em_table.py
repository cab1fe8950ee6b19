"""EM snapshots as a table with a row for each time, receiver and frequency."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from halocline.arrays import Floats, Integers
from halocline.em.snapshot import Snapshot
from halocline.errors import InputError
from halocline.files.phase_convention import folded, time_is_reversed
from halocline.files.table import read_columns

READINGS = ("apparent_resistivity_ohm_m", "phase_deg")
PLACE = ("x_m", "y_m", "receiver_depth_m")
COLUMNS = ("time_s", *PLACE, "frequency_hz", *READINGS, "relative_error", "water_depth_m")
REQUIRED = ("x_m", "frequency_hz")
MAY_BE_EMPTY = (*READINGS, "relative_error", "water_depth_m")
SPELLINGS = {"receiver_x_m": "x_m", "receiver_y_m": "y_m"}
# What survey software writes for "no value".
NO_VALUE = (-999.0, -999.25, -9999.0, -99999.0, 1e32)
# Snapshots share one grid unless it would be this many times larger than their rows, as on a towed line.
SPARSEST = 4
MAX_CELLS = 1_000_000


def read_tables(paths: Sequence[Path], notes: list[str]) -> list[tuple[float, Snapshot]]:
    files, phase = {path: _read_rows(path) for path in paths}, COLUMNS.index("phase_deg")
    rows = np.hstack(list(files.values()))
    reverse = time_is_reversed({path: own[phase] for path, own in files.items()}, notes)
    rows[phase] = folded(-rows[phase] if reverse else rows[phase])
    notes += (
        f"{paths[0]} has no {name}, so that section is empty and no body can be located"
        for name in READINGS
        if np.isnan(rows[COLUMNS.index(name)]).all()
    )
    rows = rows[:, np.argsort(rows[0], kind="stable")]
    times_s, starts = np.unique(rows[0], return_index=True)
    places_m, receiver = _places(rows)
    frequency_hz = np.unique(rows[4])
    shared = len(times_s) * len(places_m) * len(frequency_hz) <= SPARSEST * rows.shape[1]
    snapshots = []
    for time_s, part, own in zip(
        times_s.tolist(), np.split(rows, starts[1:], 1), np.split(receiver, starts[1:]), strict=True
    ):
        try:
            axes = (places_m, own, frequency_hz) if shared else (*_places(part), np.unique(part[4]))
            snapshots.append((time_s, _snapshot(part, *axes)))
        except InputError as error:
            raise InputError(f"{paths[0]}{' and others' if len(paths) > 1 else ''}: {error}") from error
    return snapshots


def write_table(path: Path, snapshots: Iterable[tuple[float, Snapshot]]) -> None:
    """With the optional columns that the first snapshot needs."""
    names: list[str] = []
    with path.open("w", encoding="utf-8") as file:
        for time_s, snapshot in snapshots:
            x_m, y_m, depth_m = snapshot.receivers_m.T[..., None]
            chart_m = (
                snapshot.water_depth_m if snapshot.water_depth_m is None else snapshot.water_depth_m[:, None]
            )
            values = (time_s, x_m, y_m, depth_m, snapshot.frequency_hz, snapshot.apparent_resistivity_ohm_m)
            columns = dict(
                zip(COLUMNS, (*values, snapshot.phase_deg, snapshot.relative_error, chart_m), strict=True)
            )
            if not names:
                idle = {"y_m": not y_m.any(), "receiver_depth_m": not depth_m.any()}
                names = [name for name in COLUMNS if columns[name] is not None and not idle.get(name)]
                print(*names, sep=",", file=file)
            table = np.reshape(
                np.broadcast_arrays(*(np.asarray(columns[name]) for name in names)), (len(names), -1)
            ).T
            formats = ["%.15g", *("%.8g" if name in MAY_BE_EMPTY else "%.10g" for name in names[1:])]
            np.savetxt(file, table, formats, ",")


def _read_rows(path: Path) -> Floats:
    """(`COLUMNS`, rows)"""
    optional = [name for name in COLUMNS if name not in REQUIRED]
    given = read_columns(path, REQUIRED, optional, may_be_empty=MAY_BE_EMPTY, spellings=SPELLINGS)
    x_m = given["x_m"]
    table = {
        name: given.get(name, np.full_like(x_m, np.nan if name in MAY_BE_EMPTY else 0)) for name in COLUMNS
    }
    resistivity, phase_deg = (table[name] for name in READINGS)
    phase_deg[(resistivity == 0) & (phase_deg == 0)] = np.nan
    for name in MAY_BE_EMPTY:
        table[name][np.isin(table[name], NO_VALUE if name == "phase_deg" else (0.0, *NO_VALUE))] = np.nan
    for name, wrong, rule in (
        ("frequency_hz", table["frequency_hz"] <= 0, "above zero"),
        ("apparent_resistivity_ohm_m", resistivity < 0, "above zero, or empty"),
        ("phase_deg", abs(phase_deg) > 360, "within ±360, or empty"),
        ("receiver_depth_m", table["receiver_depth_m"] < 0, "zero or more, counted downwards"),
        ("relative_error", table["relative_error"] < 0, "above zero, or empty"),
        ("water_depth_m", table["water_depth_m"] < 0, "above zero, counted downwards, or empty"),
    ):
        if wrong.any():
            row = wrong.argmax()
            raise InputError(
                f"{path}: {name} is {table[name][row]:g} at x = {x_m[row]:g} m; it must be {rule}"
            )
    if np.isnan(resistivity).all() and np.isnan(phase_deg).all():
        raise InputError(f"{path}: every reading is empty, or there is no column {' and no '.join(READINGS)}")
    return np.array(list(table.values()))


def _places(rows: Floats) -> tuple[Floats, Integers]:
    """The receivers in order of x, y and depth, and which of them each row is."""
    order = np.lexsort(rows[3:0:-1])
    is_new = np.append(True, np.diff(rows[1:4, order]).any(axis=0))
    receiver = np.empty(len(order), int)
    receiver[order] = is_new.cumsum() - 1
    return rows[1:4, order[is_new]].T, receiver


def _snapshot(rows: Floats, places_m: Floats, receiver: Integers, frequencies: Floats) -> Snapshot:
    if len(places_m) * len(frequencies) > MAX_CELLS:
        raise InputError(
            f"{len(places_m)} receivers × {len(frequencies)} frequencies "
            f"is over {MAX_CELLS:,} cells a snapshot"
        )
    tables, cells = (
        np.full((4, len(places_m), len(frequencies)), np.nan),
        (receiver, np.searchsorted(frequencies, rows[4])),
    )
    for table, values in zip(tables, rows[5:], strict=True):
        np.fmax.at(table, cells, values)
    if (differs := (rows[5:7] < tables[:2, *cells]).any(axis=0)).any():
        time_s, x_m, _, _, frequency_hz = rows[:5, differs.argmax()]
        raise InputError(
            f"two different readings for x = {x_m:g} m, {frequency_hz:g} Hz at time {time_s:.15g} s; "
            "remove one, or tell them apart in a time_s or y_m column"
        )
    x_m, y_m, depth_m = places_m.T.copy()
    error, chart_m = (
        None if np.isnan(each).all() else each for each in (tables[2], np.fmax.reduce(tables[3], 1))
    )
    return Snapshot(
        x_m, frequencies.copy(), tables[0], tables[1], depth_m, y_m if y_m.any() else None, error, chart_m
    )
