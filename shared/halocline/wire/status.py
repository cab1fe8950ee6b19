"""Heartbeats."""

from halocline.wire.message import Message, Model
from halocline.wire.topics import SYSTEM

HEARTBEAT_S = 1.0
ECHO_WITHIN_S = 2.5
"""A service that has not heard its own heartbeat for this long is cut off; a keepalive takes longer."""


class WorkDone(Model):
    """A service's totals since it started."""

    cpu_s: float = 0.0
    """Spent in its stages."""
    messages: int = 0
    errors: int = 0
    updates_skipped: int = 0
    """Map updates that gave way under overload."""
    inputs_lost: int = 0
    """Seconds of sound, or snapshots, that ingest sent from another process and that never came."""


class Condition(WorkDone):
    problem: str | None = None
    """Why the service does not work; null if it does."""
    notices: list[str] = []
    """Recent troubles that it got over, such as a corrupt checkpoint."""
    lag_s: float = 0.0
    """How long its newest input waited."""


class ServiceStatus(Message, Condition):
    """Sent each second by the loop that does a service's work, so that a frozen service falls silent."""

    CHANNEL = "services"
    RETAINED = True

    sensor: str = SYSTEM
    service: str
    shard: int = 0
    shards: int = 1
    time: float
    """Unix seconds, by the service's own clock."""
    frames_dropped: dict[str, int] = {}
    """By sensor: input that a full queue turned away."""
    parts: dict[str, Condition] = {}
    """Work that can fail while the service goes on, such as the webhook. Health lists each by its name."""

    @property
    def channel(self) -> str:
        return f"{self.CHANNEL}/{self.service}/{self.shard}"
