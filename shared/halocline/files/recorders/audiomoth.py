"""An AudioMoth's comment, and the silences that a triggered recording codes in place of sound.

While nothing triggers it, the recorder writes one block of 256 samples: 32 of ±1, which are the bits of how
many such blocks went unrecorded, and then zeros. Shorter silences, and expanded files, have plain zeros.
"""

import mmap
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from pathlib import Path

import numpy as np

from halocline.files.recorders.timing import SampleRun, Timing
from halocline.files.recorders.wave_chunks import Chunks

_RECORDED_AT = re.compile(
    r"Recorded at (?P<clock>\d\d:\d\d:\d\d(?:\.\d+)?) (?P<day>\d\d)/(?P<month>\d\d)/(?P<year>\d{4}) "
    r"\(UTC(?:(?P<sign>[-+])(?P<hours>\d\d?)(?::(?P<minutes>\d\d))?)?\)"
)
_TRIGGERED_NAME = re.compile(r"\d{6}T$", re.IGNORECASE)
_TRIGGERED_COMMENT = re.compile(r"threshold|trigger", re.IGNORECASE)
_BLOCK, _BITS = 256, 32
_SAMPLE = np.dtype("<i2")
_ZEROS = bytes((_BLOCK - _BITS) * _SAMPLE.itemsize)
_NOT_ZERO = re.compile(rb"[^\0]")


def timing(path: Path, chunks: Chunks, comment: str, samples: int, sample_rate_hz: float) -> Timing | None:
    start, stretches = _start(comment), None
    is_triggered = _TRIGGERED_NAME.search(path.stem) or (start and _TRIGGERED_COMMENT.search(comment))
    if is_triggered and path.suffix.lower() == ".wav" and b"data" in chunks:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            stretches = tuple(_recorded(content, chunks[b"data"].start, samples, sample_rate_hz))
    elif is_triggered:
        doubt = "it was triggered, and its coded silences are read only from WAV, so later times may be early"
        return Timing(start, "AudioMoth header", doubt=doubt)
    return Timing(start, "AudioMoth header", stretches=stretches) if start or is_triggered else None


def _start(comment: str) -> datetime | None:
    if said := _RECORDED_AT.search(comment):
        offset = timedelta(hours=int(said["hours"] or 0), minutes=int(said["minutes"] or 0))
        with suppress(ValueError):
            start = datetime.fromisoformat(said.expand(r"\g<year>-\g<month>-\g<day>T\g<clock>"))
            return start.replace(tzinfo=timezone(-offset if said["sign"] == "-" else offset))
    return None


def _recorded(content: mmap.mmap, start: int, samples: int, sample_rate_hz: float) -> Iterator[SampleRun]:
    width = _SAMPLE.itemsize
    position, end, unwritten = start, start + samples * width, 0
    while position < end:
        zeros = content.find(_ZEROS, position, end)
        zeros = end if zeros < 0 else zeros + (zeros - start) % width
        bits = np.frombuffer(content[max(position, zeros - _BITS * width) : zeros], _SAMPLE)
        is_code = zeros < end and len(bits) == _BITS and np.isin(bits, (-1, 1)).all() and (bits > 0).any()
        sound_end = zeros - _BITS * width if is_code else zeros
        if _NOT_ZERO.search(content, position, sound_end):
            first = (position - start) // width
            yield SampleRun(first, (sound_end - position) // width, (first + unwritten) / sample_rate_hz)
        if is_code:
            unwritten += _BLOCK * (int((bits > 0) @ 2 ** np.arange(_BITS)) - 1)
        resumes = _NOT_ZERO.search(content, zeros, end)
        position = resumes.start() - (resumes.start() - start) % width if resumes else end
