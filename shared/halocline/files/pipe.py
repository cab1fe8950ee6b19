"""Times for the sound of a live pipe, which may come steadily, stall, or come in bursts."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from halocline.files.audio import Samples
from halocline.wire.live_clock import LiveClock

OPENING_S = 2.0  # a source empties its buffer within this, and only then shows how old its sound is
BACKLOG_S = 60.0  # more sound at once than this is no buffer, but a recording
BACKLOG_BYTES = 64 * 2**20
BURST_WITHIN_S = 2.0
LONGEST_BURST_S = 20.0


class PipedBlock(NamedTuple):
    samples: Samples
    time: float
    burst_s: float | None
    """The pause to expect, after so much sound at once."""


class _Read(NamedTuple):
    samples: Samples
    wall: float
    monotonic: float


def timed(blocks: Iterable[Samples], sample_rate_hz: float) -> Iterator[PipedBlock]:
    reads = (_Read(block, time.time(), time.monotonic()) for block in blocks)
    opening, start_time = _opening(reads, sample_rate_hz)
    clock, recent, recent_s = LiveClock(start_time), deque[_Read](), 0.0
    for read in chain(opening, reads):
        recent.append(read)
        recent_s += len(read.samples) / sample_rate_hz
        while read.monotonic - recent[0].monotonic > BURST_WITHIN_S:
            recent_s -= len(recent.popleft().samples) / sample_rate_hz
        burst_s = min(round(recent_s), LONGEST_BURST_S) if recent_s > 1.5 * BURST_WITHIN_S else None
        stamp = clock.stamp(len(read.samples) / sample_rate_hz, read.wall, read.monotonic)
        yield PipedBlock(read.samples, stamp, burst_s)


def _opening(reads: Iterator[_Read], sample_rate_hz: float) -> tuple[list[_Read], float]:
    """The first blocks, and the latest time at which their sound can have begun."""
    opening: list[_Read] = []
    starts, sound_s, size = [], 0.0, 0
    for read in reads:
        opening.append(read)
        sound_s, size = sound_s + len(read.samples) / sample_rate_hz, size + read.samples.nbytes
        starts.append(read.wall - sound_s)
        if read.monotonic - opening[0].monotonic >= OPENING_S:
            return opening, min(starts)
        if sound_s > BACKLOG_S or size > BACKLOG_BYTES:
            break
    return opening, starts[0] if starts else 0.0
