"""A HARP's x.wav: many timed "raw files" end to end, listed in a `harp` chunk."""

import struct
from datetime import datetime, timedelta
from pathlib import Path

from halocline.errors import InputError
from halocline.files.recorders.timing import SampleRun, Timing
from halocline.files.recorders.wave_chunks import Chunks

_HEAD = struct.Struct("<B35xH18x")  # version and the count of raw files
# Year from 2000, month, day, hour, minute, second, millisecond, first byte, bytes, sample rate.
_RAW_FILE = struct.Struct("<6BHII4xI8x")
_ROW_BYTES = struct.Struct("<12xH")  # in the `fmt ` chunk


def timing(path: Path, chunks: Chunks, samples: int, channels: int) -> Timing | None:
    if b"harp" not in chunks:
        lost = "it has lost its HARP header, so any duty cycles in it are joined"
        return Timing(doubt=lost) if path.stem.lower().endswith(".x") else None
    try:
        return _read_table(chunks, samples, channels)
    except (struct.error, ValueError, LookupError, ZeroDivisionError) as error:
        raise InputError(f"{path}: its HARP table of times is damaged ({error})") from error


def _read_table(chunks: Chunks, samples: int, channels: int) -> Timing:
    table = chunks[b"harp"].content
    (row_bytes,), (version, count) = _ROW_BYTES.unpack_from(chunks[b"fmt "].content), _HEAD.unpack_from(table)
    # Version 2, which some write as a letter, adds a number for each channel to the head and to each row.
    extra = 4 * channels * (version in (2, ord("2")))
    rows = [
        _RAW_FILE.unpack_from(table, _HEAD.size + extra + index * (_RAW_FILE.size + extra))
        for index in range(count)
    ]
    starts = [datetime(2000 + row[0], *row[1:6]) + timedelta(milliseconds=row[6]) for row in rows]  # noqa: DTZ001
    *_, first_byte, _, rate_hz = rows[0]
    stretches = []
    for start, (*_, byte, length, _) in zip(starts, rows, strict=True):
        first = (byte - first_byte) // row_bytes
        if 0 <= first < samples:
            offset_s = (start - starts[0]).total_seconds()
            stretches.append(SampleRun(first, min(length // row_bytes, samples - first), offset_s))
    untimed = samples - sum(stretch.samples for stretch in stretches)
    if untimed / rate_hz >= 1:
        raise ValueError(f"{untimed / rate_hz:.0f} s of sound are in none of its rows")
    return Timing(starts[0], "HARP header", True, tuple(stretches), float(rate_hz))
