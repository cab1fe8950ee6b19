"""When a file's samples were recorded, by its recorder's own account."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple


class SampleRun(NamedTuple):
    """Samples of a file that were recorded without a break."""

    first: int
    samples: int
    offset_s: float
    """From the file's start time."""


@dataclass(frozen=True, slots=True)
class Timing:
    start: datetime | None = None
    """Naive if the recorder names no zone."""
    source: str = ""
    """Where that stands, for messages."""
    outranks_name: bool = False
    stretches: tuple[SampleRun, ...] | None = None
    """None if the whole file is one."""
    sample_rate_hz: float | None = None
    """If the WAV header's is only nominal."""
    doubt: str | None = None
    """Why times within the file may be wrong."""
