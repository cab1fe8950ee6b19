"""State that detectors publish, and the alarm service's receipts for it."""

import math
from typing import Annotated, Literal

from pydantic import Field

from halocline.wire.em_body import EmBody
from halocline.wire.message import Message, Model
from halocline.wire.sonar_contact import SonarContact
from halocline.wire.topics import Source


class Fault(Model):
    kind: Literal["sensor_fault", "service_fault"] = "sensor_fault"
    fault: str
    """A short fixed name, such as `silent_feed` or `dead_channels`."""
    cause: str
    """One sentence for the operator."""
    channels: list[int] = []

    def separation(self, other: "Fault") -> float:
        return 0.0 if other.fault == self.fault else math.inf


Details = Annotated[SonarContact | EmBody | Fault, Field(discriminator="kind")]


class Finding(Model):
    key: str
    """Never used again for anything else."""
    since: float
    ended: float | None = None
    details: Details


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


class Retirement(Message):
    """An operator has taken the sensor out of service, so its stages and checkpoints may go."""

    CHANNEL = "retirement"
