"""Hydrophone positions on disk: `x_m`, `y_m`, and optionally `depth_m` or `z_m`, and `channel`."""

import logging
import re
from pathlib import Path

import numpy as np

from halocline.arrays import Floats
from halocline.errors import InputError
from halocline.files.table import read_columns, read_header
from halocline.sonar.array.geometry import Positions, as_positions
from halocline.wire.feeds import MAX_CHANNELS

MAX_FILE_BYTES = 2**20
_SPELLINGS = {"x": "x_m", "y": "y_m", "z": "z_m", "depth": "depth_m", "ch": "channel", "chan": "channel"}
_READ = ("x_m", "y_m", "z_m", "depth_m", "channel")
# Columns that would move, turn, renumber or switch off a hydrophone.
_MEANINGFUL = re.compile(
    r"(^|_)(d?[xyz]|depth|height|elev\w*|alt\w*|up|down|vertical|offset|units?|ch|chan\w*|polarity|sign|invert\w*"
    r"|revers\w*|delay|enabled?|disabled?|active|used?)(_|$)"
)
_LABEL = re.compile(
    r"name|label|notes?|comments?|remarks?|serial\w*|model|id|index|no|number|hydrophone|element|"
)

log = logging.getLogger(__name__)


def read_array_file(path: Path) -> Positions:
    """In the order of the channels, which is that of the rows unless a `channel` column says otherwise."""
    if path.is_file() and path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: an array file may hold {MAX_FILE_BYTES} bytes at most")
    columns = read_columns(path, _READ[:2], _READ[2:], spellings=_SPELLINGS)
    count = len(columns["x_m"])
    if count > MAX_CHANNELS:
        raise InputError(f"{path}: {count} hydrophones are more than the limit of {MAX_CHANNELS}")
    for name in read_header(path, _READ[:2], _READ[2:], spellings=_SPELLINGS):
        if name not in _READ:
            _account_for(path, name, numbered="channel" in columns)
    up_m = columns.get("z_m", 0 - columns.get("depth_m", np.zeros(count)))
    if "depth_m" in columns and np.ptp(up_m + columns["depth_m"]) > 0.01:
        raise InputError(f"{path}: depth_m (down) and z_m (up) disagree; keep one of them")
    channels = columns.get("channel", np.arange(float(count)))
    if not _counts_channels(channels):
        raise InputError(f"{path}: channel must name each of the {count} channels once, counting from 0 or 1")
    return as_positions(np.column_stack([columns["x_m"], columns["y_m"], up_m])[channels.argsort()])


def _counts_channels(numbers: Floats) -> bool:
    return numbers.min() in (0, 1) and bool(
        (np.sort(numbers) - numbers.min() == np.arange(len(numbers))).all()
    )


def _account_for(path: Path, name: str, *, numbered: bool) -> None:
    """A column that is not read is refused if it may change the meaning, and named unless it is a label."""
    if _MEANINGFUL.search(name):
        raise InputError(
            f"{path}: the column {name} would be ignored; an array file takes {', '.join(_READ)}, in metres. "
            "Rename or remove it"
        )
    try:
        numbers = read_columns(path, _READ[:2], [name], spellings=_SPELLINGS).get(name)
    except InputError:
        numbers = None
    if not numbered and numbers is not None and _counts_channels(numbers) and (np.diff(numbers) < 0).any():
        raise InputError(
            f"{path}: the column {name or 'with no name'} numbers the rows in another order; "
            "name it channel if it gives the channels, or remove it"
        )
    if not _LABEL.fullmatch(name):
        log.warning("%s: the column %s is not used", path, name)
