"""The chunks of a WAV file, and the start times in two common ones: GUANO and broadcast WAV."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import BinaryIO, NamedTuple

from halocline.files.recorders.timing import Timing

_WANTED = (b"fmt ", b"harp", b"guan", b"bext")
_MOST_CHUNKS = 256
_LARGEST_BYTES = 2**22  # a HARP's table of 65,535 duty cycles is half of this
_FLAC_APPLICATION = 2
_BEXT_DATE_AND_TIME = slice(320, 338)  # EBU Tech 3285
_GUANO_TIMESTAMP = re.compile(rb"^[ \t]*Timestamp[ \t]*:[ \t]*([^\r\n\0]+)", re.MULTILINE)


class Chunk(NamedTuple):
    start: int
    """The byte at which its content begins."""
    content: bytes
    """Empty unless it is one that times are read from."""


Chunks = dict[bytes, Chunk]


def read_chunks(path: Path) -> Chunks:
    """By name. A FLAC file has them too if it was made with `--keep-foreign-metadata`."""
    chunks: Chunks = {}
    with path.open("rb") as file:
        magic = file.read(4)
        headers = (
            _in_flac(file) if magic == b"fLaC" else _in_wave(file) if magic in (b"RIFF", b"RF64") else ()
        )
        for _, (name, size) in zip(range(_MOST_CHUNKS), headers, strict=False):
            chunks[name] = Chunk(file.tell(), file.read(min(size, _LARGEST_BYTES) if name in _WANTED else 0))
    return chunks


def _in_wave(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    file.seek(12)
    while len(header := file.read(8)) == 8:
        name, size = struct.unpack("<4sI", header)
        end = file.tell() + size + size % 2
        yield name, size
        file.seek(end)


def _in_flac(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    is_last = False
    while not is_last and len(header := file.read(4)) == 4:
        is_last, kind = header[0] >= 0x80, header[0] & 0x7F
        end = file.tell() + int.from_bytes(header[1:])
        if kind == _FLAC_APPLICATION and (riff := file.read(12)).startswith(b"riff"):
            yield riff[4:8], int.from_bytes(riff[8:], "little")
        file.seek(end)


def guano_timing(chunks: Chunks) -> Timing | None:
    if b"guan" in chunks and (found := _GUANO_TIMESTAMP.search(chunks[b"guan"].content)):
        with suppress(ValueError):
            return Timing(datetime.fromisoformat(found[1].decode().strip()), "GUANO header")
    return None


def broadcast_timing(chunks: Chunks) -> Timing | None:
    """The origination time, which names no zone. Any mark may stand between its numbers."""
    if b"bext" in chunks:
        digits = re.sub(rb"\D", b"", chunks[b"bext"].content[_BEXT_DATE_AND_TIME]).decode()
        if len(digits) == len("yyyymmddhhmmss"):
            with suppress(ValueError):
                return Timing(datetime.fromisoformat(f"{digits[:8]}T{digits[8:]}"), "broadcast WAV header")
    return None
