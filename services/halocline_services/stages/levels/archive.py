"""Minutes of levels on disk, under a quota, and their long-term spectral average.

A file holds one UTC day of fixed-size records, and is only ever appended to. Its name gives the format's
version, the day, the number of bands and whether the levels are calibrated.
"""

import math
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from halocline.arrays import Floats
from halocline.errors import InputError
from halocline.sonar.levels.bands import hybrid_millidecades
from halocline.sonar.levels.meter import MINUTE_S
from halocline.wire.levels import LevelSpan, LongTermAverage, MinuteLevels

DAY_S = 86_400
MAX_COLUMNS, MAX_ROWS = 720, 320
STEP_DB = 0.02  # so that 16 bits reach from −655 to 655 dB
_NAME = re.compile(r"v1_(-?\d+)_(\d+)_(upa|fs)\.levels")


class _Day(NamedTuple):
    number: int
    """Days since 1970."""
    bands: int
    calibrated: bool
    path: Path


def keep(folder: Path, minute: MinuteLevels, quota_bytes: float) -> None:
    """The days that were written longest ago make room. A wrong clock cannot push out the present."""
    steps = np.rint(minute.psd_db / STEP_DB)
    record = np.array((minute.start, minute.recorded_s, minute.broadband_db, steps), _record(len(steps)))
    unit = "upa" if minute.calibrated else "fs"
    path = folder / f"v1_{int(minute.start // DAY_S)}_{len(steps)}_{unit}.levels"
    folder.mkdir(parents=True, exist_ok=True)
    sizes = {day.path: day.path.stat() for day in _days(folder)}
    total = sum(stat.st_size for stat in sizes.values()) + record.nbytes
    for old in sorted(sizes, key=lambda one: (one == path, sizes[one].st_mtime, one)):
        if total > quota_bytes:
            total -= sizes[old].st_size
            old.unlink()
    with path.open("ab") as file:
        file.truncate(file.tell() - file.tell() % record.nbytes)  # a power cut may have left half a record
        file.write(record.tobytes())


def long_term_average(folder: Path, span: LevelSpan, newest: MinuteLevels) -> LongTermAverage:
    """In the bands and the unit of `newest`. Minutes in the other unit are left out."""
    edges_hz = hybrid_millidecades(newest.sample_rate_hz / 2).edges_hz
    rows = _rows(edges_hz, span)
    column_s = MINUTE_S * math.ceil(span.span_s / MINUTE_S / MAX_COLUMNS)
    columns = math.ceil(span.span_s / column_s)
    end = math.ceil((newest.start + MINUTE_S if span.end is None else span.end) / column_s) * column_s
    start = end - columns * column_s
    # Column 0 is the broadband level. Sums are weighted by the seconds that each minute holds.
    energy, seconds = np.zeros((2, columns, len(rows)))
    for day in _days(folder):
        if day.calibrated != newest.calibrated or not start - DAY_S < day.number * DAY_S < end:
            continue
        minutes = _read(day)
        minutes = minutes[(minutes["start"] >= start) & (minutes["start"] < end)]
        held = rows[rows <= day.bands]  # a lower sample rate has only the first bands
        if len(held) < 2:
            continue
        widths_hz = np.diff(edges_hz[held[0] : held[-1] + 1]).astype(np.float32)
        power = _power(minutes["psd"][:, held[0] : held[-1]] * np.float32(STEP_DB)) * widths_hz
        density = np.add.reduceat(power, held[:-1] - held[0], axis=1) / np.diff(edges_hz[held])
        place, weight = ((minutes["start"] - start) // column_s).astype(int), minutes["recorded_s"][:, None]
        np.add.at(energy[:, : len(held)], place, weight * np.c_[_power(minutes["broadband_db"]), density])
        np.add.at(seconds[:, : len(held)], place, weight)
    with np.errstate(invalid="ignore"):
        levels_db = (10 * np.log10(energy / seconds)).astype(np.float32)
    return LongTermAverage(
        start=start,
        column_s=column_s,
        calibrated=newest.calibrated,
        recorded_s=seconds[:, 0].astype(np.float32),
        broadband_db=levels_db[:, 0],
        edges_hz=edges_hz[rows].astype(np.float32),
        psd_db=levels_db[:, 1:],
    )


def _rows(edges_hz: Floats, span: LevelSpan) -> Any:
    """Indices of the edges between rows, as evenly spaced in log frequency as the bands allow."""
    inside = np.flatnonzero((edges_hz >= span.low_hz - 0.5) & (edges_hz <= span.high_hz) & (edges_hz > 0))
    if len(inside) < 2:
        raise InputError(f"no band lies between {span.low_hz:g} and {span.high_hz:g} Hz")
    if len(inside) <= MAX_ROWS + 1:
        return inside
    wanted_hz = np.geomspace(edges_hz[inside[0]], edges_hz[inside[-1]], MAX_ROWS + 1)
    return np.unique(np.searchsorted(edges_hz, wanted_hz))


def _days(folder: Path) -> list[_Day]:
    names = ((path, _NAME.fullmatch(path.name)) for path in folder.glob("*.levels"))
    return [_Day(int(name[1]), int(name[2]), name[3] == "upa", path) for path, name in names if name]


def _read(day: _Day) -> Any:
    """A minute that was sent twice, as in a replay, counts once."""
    minutes = np.fromfile(day.path, _record(day.bands))[::-1]
    return minutes[np.unique(minutes["start"], return_index=True)[1]]


def _record(bands: int) -> np.dtype[np.void]:
    return np.dtype([("start", "<f8"), ("recorded_s", "<f4"), ("broadband_db", "<f4"), ("psd", "<i2", bands)])


def _power(level_db: Floats) -> Floats:
    return np.asarray(np.exp(level_db * np.float32(math.log(10) / 10)))
