"""Raw little-endian PCM from a pipe."""

import logging
from collections.abc import Iterator
from typing import BinaryIO

from halocline.errors import InputError
from halocline.files.audio import SAMPLE_BYTES, Samples, decode_pcm
from halocline.files.audio_feed import frame_samples

log = logging.getLogger(__name__)

_ENCODINGS = {"int16": "PCM_16", "int24": "PCM_24", "int32": "PCM_32", "float32": "FLOAT"}
_CONTAINERS = (b"RIFF", b"RF64", b"fLaC")


def read_pcm(stream: BinaryIO, encoding: str, channels: int, sample_rate_hz: float) -> Iterator[Samples]:
    """Blocks of (samples, channels). int24 and int32 become float32, with full scale at 1."""
    subtype, dtype = _ENCODINGS[encoding], "int16" if encoding == "int16" else "float32"
    row_bytes = SAMPLE_BYTES[subtype] * channels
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
            yield decode_pcm(raw, subtype, channels, dtype)
        raw = stream.read(block_bytes)
