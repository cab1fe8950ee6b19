"""Hydrophone positions on disk: the columns `x_m` and `y_m`, a row a channel."""

from pathlib import Path

from halocline.errors import InputError
from halocline.files.table import read_columns
from halocline.wire.feeds import MAX_CHANNELS

MAX_FILE_BYTES = 2**20


def read_array_file(path: Path) -> tuple[tuple[float, float], ...]:
    """Positions in metres, in the order of the channels."""
    if path.is_file() and path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: an array file may hold {MAX_FILE_BYTES} bytes at most")
    columns = read_columns(path, ["x_m", "y_m"])
    positions = tuple(zip(columns["x_m"].tolist(), columns["y_m"].tolist(), strict=True))
    if len(positions) > MAX_CHANNELS:
        raise InputError(f"{path}: {len(positions)} hydrophones are more than the limit of {MAX_CHANNELS}")
    return positions
