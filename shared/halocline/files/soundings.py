"""Users' EM data: tables, and profiles of EDI files."""

from collections.abc import Sequence
from pathlib import Path

from halocline.em.snapshot import Snapshot
from halocline.errors import InputError
from halocline.files.edi import read_profile
from halocline.files.em_table import read_tables


def is_sounding(path: Path) -> bool:
    return path.suffix.lower() in {".csv", ".tsv", ".txt", ".edi"}


def read_soundings(
    paths: Sequence[Path], *, component: str = "tm", notes: list[str] | None = None
) -> list[tuple[float, Snapshot]]:
    """(time_s, snapshot) in order of time, with receivers and frequencies in rising order.

    Tables are read as one. EDI files are the stations of one profile, which is a snapshot at time zero;
    `component` chooses their impedance. What is doubtful about the files is added to `notes`.
    """
    notes = [] if notes is None else notes
    stations = [path for path in paths if path.suffix.lower() == ".edi"]
    if not stations:
        return read_tables(paths, notes)
    if len(stations) < len(paths):
        raise InputError("EDI files and EM tables cannot be read together; give one kind at a time")
    return [(0.0, read_profile(stations, component, notes))]
