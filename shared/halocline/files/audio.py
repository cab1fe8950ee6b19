"""One file of samples, read in blocks: whatever libsndfile reads, and NPY."""

import io
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import soundfile
from numpy.typing import NDArray

from halocline.errors import InputError
from halocline.files.recorders import SampleRun, Timing, read_timing

SUFFIXES = {
    *(".wav", ".wave", ".w64", ".rf64", ".bwf", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".npy"),
    *(".aif", ".aiff", ".aifc", ".caf", ".au", ".snd"),
}
_UNCOUNTED = 2**62  # libsndfile's count for a stream whose header was never finished
_MOST_CHANNELS = 1024  # libsndfile's limit; an array with longer rows is (channels, samples)
_CUT_OFF = re.compile(r"^ ?(?:data|SSND) : \d+ \(should be", re.MULTILINE)
_CHUNK = re.compile(rb"\0?(?:[A-Za-z_][A-Za-z0-9_]{2}[A-Za-z0-9 ]|ID3)")
_PADDING_BYTES = 2**16  # a memory card's cluster
SAMPLE_BYTES = {"PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4}
_UNTIMED = Timing()

Samples = NDArray[np.float32 | np.int16]


class _ForwardOnly(soundfile.SoundFile):  # type: ignore[misc]
    """soundfile seeks after each read, which puts a click into an MP3 and slows FLAC down."""

    def seekable(self) -> bool:
        return False


@dataclass(frozen=True, slots=True)
class AudioFile:
    path: Path
    sample_rate_hz: float
    channels: int
    samples: int
    dtype: str
    note: str | None = None
    """Something that a user should know of how it was read."""
    bare: tuple[int, str] | None = None
    """The first sample's byte and the encoding, if the header counts too few samples."""
    timing: Timing = _UNTIMED

    @property
    def stretches(self) -> tuple[SampleRun, ...]:
        known = self.timing.stretches
        return (SampleRun(0, self.samples, 0.0),) if known is None else known

    def blocks(self, size: int, first: int, end: int) -> Iterator[Samples]:
        """(size, channels) each, but for the last. Damage raises InputError where it begins."""
        sizes = (min(size, end - start) for start in range(first, end, size))
        try:
            if self.path.suffix.lower() == ".npy":
                for start in range(first, end, size):
                    # A new map for each block, so that the pages already read leave this process.
                    yield _map_npy(self.path)[start : min(start + size, end)].astype(self.dtype, order="C")
            elif self.bare:
                yield from self._bare_blocks(first, sizes, *self.bare)
            else:
                with self.path.open("rb") as raw, _ForwardOnly(raw.fileno(), closefd=False) as file:
                    if first:
                        file.seek(first)
                    yield from takewhile(len, (file.read(n, self.dtype, always_2d=True) for n in sizes))
        except (OSError, soundfile.LibsndfileError) as error:
            raise InputError(f"{self.path}: {_cause(error)}") from error

    def _bare_blocks(self, first: int, sizes: Iterable[int], start: int, encoding: str) -> Iterator[Samples]:
        row_bytes = self.channels * SAMPLE_BYTES[encoding]
        with self.path.open("rb") as raw:
            raw.seek(start + first * row_bytes)
            for size in sizes:
                yield decode_pcm(raw.read(size * row_bytes), encoding, self.channels, self.dtype)


def decode_pcm(pcm: bytes, encoding: str, channels: int, dtype: str) -> Samples:
    """Its whole rows of little-endian samples. `encoding` is a key of `SAMPLE_BYTES`."""
    with soundfile.SoundFile(io.BytesIO(pcm), "r", 1, channels, encoding, "LITTLE", "RAW") as file:
        samples: Samples = file.read(dtype=dtype, always_2d=True)
    return samples


def probe(path: Path, npy_rate_hz: float | None = None) -> AudioFile:
    """Reads the header alone."""
    try:
        if not path.stat().st_size:
            raise InputError(f"{path}: the file is empty")
        found = _probe_npy(path, npy_rate_hz) if path.suffix.lower() == ".npy" else _probe_sound(path)
    except (OSError, soundfile.LibsndfileError) as error:
        raise InputError(f"{path}: {_cause(error)}") from error
    if not found.samples or not found.channels:
        raise InputError(f"{path}: it has a header but no samples")
    return found


def _probe_sound(path: Path) -> AudioFile:
    with path.open("rb", buffering=0) as raw, _ForwardOnly(raw.fileno(), closefd=False) as file:
        samples, note, bare = file.frames, None, None
        if samples > _UNCOUNTED:
            samples = _count_samples(file)
        elif _CUT_OFF.search(file.extra_info):
            note = f"{path} is cut off; the {samples / file.samplerate:.6g} s that it holds are read"
        elif file.format in ("WAV", "WAVEX") and file.subtype in SAMPLE_BYTES and file.endian != "BIG":
            start = raw.tell()  # where libsndfile has left it
            row_bytes = file.channels * SAMPLE_BYTES[file.subtype]
            if _sound_goes_on(raw, start + samples * row_bytes):
                samples, bare = (raw.seek(0, os.SEEK_END) - start) // row_bytes, (start, file.subtype)
                note = (
                    f"{path} holds more than its header says; all {samples / file.samplerate:.6g} s are read"
                )
        dtype = "int16" if file.subtype == "PCM_16" else "float32"
        timing = read_timing(path, samples, file.samplerate, file.channels, file.comment)
        rate_hz = timing.sample_rate_hz or float(file.samplerate)
        return AudioFile(path, rate_hz, file.channels, samples, dtype, note, bare, timing)


def _count_samples(file: _ForwardOnly) -> int:
    samples = 0
    with suppress(soundfile.LibsndfileError):  # such a file ends in the middle of a block
        while read := len(file.read(2**12, "int16")):
            samples += read
    return samples


def _sound_goes_on(raw: BinaryIO, counted_end: int) -> bool:
    """As it does if the recorder lost power, or if the file passed WAV's 4 GiB."""
    raw.seek(counted_end)
    rest = raw.read(_PADDING_BYTES)
    return len(rest) == _PADDING_BYTES and any(rest) and not _CHUNK.match(rest)


def _probe_npy(path: Path, rate_hz: float | None) -> AudioFile:
    array = _map_npy(path)
    if not rate_hz:
        raise InputError(f"{path}: NPY holds no sample rate; give --sample-rate")
    dtype = "int16" if array.dtype.name == "int16" else "float32"
    return AudioFile(path, rate_hz, array.shape[1], len(array), dtype)


def _map_npy(path: Path) -> NDArray[Any]:
    try:
        array: NDArray[Any] = np.lib.format.open_memmap(path, "r")
    except ValueError as error:
        raise InputError(f"{path}: not a whole NPY array of numbers ({error})") from error
    if array.dtype.kind not in "fiu" or array.ndim not in (1, 2):
        raise InputError(
            f"{path}: expected real numbers as (samples, channels), not {array.dtype}{array.shape}"
        )
    if array.ndim == 1:
        return array[:, None]
    return array.T if array.shape[1] > _MOST_CHANNELS else array


def _cause(error: Any) -> str:
    if isinstance(error, OSError):
        return str(error.strerror)
    return f"not readable as WAV, FLAC or MP3 ({error.error_string.rstrip('.')})"
