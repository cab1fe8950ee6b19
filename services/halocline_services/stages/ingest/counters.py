"""What has happened to a feed."""

from dataclasses import dataclass


@dataclass
class Counters:
    """The fields of `SensorStatus` that only ever count."""

    frames_received: int = 0
    frames_lost: int = 0
    frames_rejected: int = 0
    frames_repeated: int = 0
    frames_reordered: int = 0
    frames_ignored: int = 0
    restarts: int = 0
    clock_jumps: int = 0
    format_changes: int = 0
