"""Raw little-endian PCM from a pipe."""

import logging
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from halocline.errors import InputError
from halocline.files.audio import Samples
from halocline.files.audio_feed import frame_samples

log = logging.getLogger(__name__)

_SAMPLE_BYTES = {"int16": 2, "int24": 3, "int32": 4, "float32": 4}
_CONTAINERS = (b"RIFF", b"RF64", b"fLaC")


def read_pcm(stream: BinaryIO, encoding: str, channels: int, sample_rate_hz: float) -> Iterator[Samples]:
    """Blocks of (samples, channels). int24 and int32 become float32, with full scale at 1."""
    width = _SAMPLE_BYTES[encoding]
    row_bytes = width * channels
    block_bytes = row_bytes * frame_samples(sample_rate_hz, channels)
    raw = stream.read(block_bytes)
    if len(raw) < row_bytes:
        raise InputError("the input ended before its first sample")
    if raw.startswith(_CONTAINERS):
        raise InputError("the input has a file header; send raw PCM (`-t raw`), or use `halocline replay`")
    while raw:
        rows, spare = divmod(len(raw), row_bytes)
        if spare:
            log.warning("the input ended inside a sample; are the channel count and the type right?")
        if rows:
            yield _decode(raw[: rows * row_bytes], encoding).reshape(rows, channels)
        raw = stream.read(block_bytes)


def _decode(raw: bytes, encoding: str) -> Samples:
    if encoding in ("int16", "float32"):
        return np.frombuffer(raw, np.dtype(encoding).newbyteorder("<"))
    if encoding == "int24":
        raw = np.pad(np.frombuffer(raw, np.uint8).reshape(-1, 3), [(0, 0), (1, 0)]).tobytes()
    return np.frombuffer(raw, "<i4").astype(np.float32) / np.float32(2**31)
