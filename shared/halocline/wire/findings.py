"""State that detectors publish, and the alarm service's receipts for it."""

import math
from typing import Literal, Self

from halocline.wire.details import AnyDetails, Details
from halocline.wire.message import Message, Model
from halocline.wire.topics import Source


class Fault(Details):
    """A sensor or a service that does not work."""

    UPDATE_EVERY_S = 5.0
    STANDING = True
    COLUMNS = ("fault", "cause")

    kind: Literal["sensor_fault", "service_fault"] = "sensor_fault"
    fault: str
    """A short fixed name, such as `silent_feed` or `dead_channels`."""
    cause: str
    """One sentence for the operator."""
    channels: list[int] = []

    @classmethod
    def of_service(cls, name: str, problem: str) -> Self:
        return cls(kind="service_fault", fault=name, cause=f"{name}: {problem}")

    def separation(self, other: Self) -> float:
        return 0.0 if other.fault == self.fault else math.inf

    def what(self) -> str:
        return self.cause


class Finding(Model):
    key: str
    """Never used again for anything else."""
    since: float
    ended: float | None = None
    reason: str | None = None
    """Why it ended, if that is not because the data says so."""
    details: AnyDetails


class Findings(Message):
    """All that one service now finds on one sensor, with what has ended and is not yet confirmed."""

    CHANNEL = "findings"

    service: str
    time: float
    """By the data's clock. It stands still while no data arrives."""
    source: Source
    findings: list[Finding]
    warming_up: str | None = None
    """Why an empty list does not yet mean all clear."""
    repeat: bool = False
    """Said again, with no new data behind it."""
    reason: str | None = None
    """Why all else that the service once found is over too."""

    @property
    def channel(self) -> str:
        return f"{self.CHANNEL}/{self.service}"


class Evidence(Message):
    """The unfiltered sound of a contact's beam, up to the moment when it was found."""

    CHANNEL = "evidence"
    BULK = True

    key: str
    """The finding's."""
    beam: int
    time: float
    """Unix seconds of the first sample."""
    wav: bytes


class Confirmation(Message):
    """What the alarm service has on disk, so that its senders may forget it."""

    CHANNEL = "confirmation"

    ended: list[str] = []
    evidence: list[str] = []
    alarm_ids: dict[str, str] = {}
    """Of new findings, by key. A stage that reports gets them by its own names."""


class Retirement(Message):
    """An operator has taken the sensor out of service, so its stages and checkpoints may go."""

    CHANNEL = "retirement"
