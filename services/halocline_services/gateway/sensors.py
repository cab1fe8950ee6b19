"""What has been heard of each sensor, and what that says about it."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from halocline.packing import State, unpack
from halocline.wire.alarm_events import ActiveAlarms, Event
from halocline.wire.connection import Packet
from halocline.wire.findings import Findings
from halocline.wire.ingested import SensorStatus
from halocline.wire.message import Model
from halocline.wire.topics import SensorKind, Source
from halocline_services.gateway.value import Value
from halocline_services.pipeline.health import SILENT_AFTER_S
from halocline_services.pipeline.registry import PLUG_INS, STAGES

JUDGES = {stage.feed: name for name, stage in STAGES.items() if stage.judges and name not in PLUG_INS}
"""The service whose silence about a sensor means all clear."""
NEVER_HEARD = "no frame has come: is its publisher running, and does the broker let it publish?"
JUDGED_WITHIN_S = 3.0  # of data: a block, and what a detector looks ahead
SensorState = Literal["live", "warming_up", "silent", "ended", "stale", "never_heard"]


class Sensor(Model):
    id: str
    kind: SensorKind
    """Until it is heard, what the settings say."""
    source: Source | None = None
    state: SensorState
    """Only `live` means that no alarm is all clear."""
    reason: str | None
    warming_up: str | None = None
    reach: str | None = None
    """How far having no alarm can be trusted, such as an EM sensor's depth of sight."""
    time: float | None = None
    """Unix seconds, by the data's clock, of the newest accepted sample."""
    lag_s: float = 0.0
    idle_s: float | None = None
    frames_received: int = 0
    frames_lost: int = 0
    frames_rejected: int = 0
    frames_repeated: int = 0
    frames_reordered: int = 0
    frames_ignored: int = 0
    """From other streams under the same id."""
    frames_dropped: int = 0
    """Turned away by a full queue."""
    restarts: int = 0
    clock_jumps: int = 0
    format_changes: int = 0
    last_rejection: str | None = None
    channels: int | None = None
    channel_kind: str | None = None
    channel_kind_assumed: bool = False
    """Nothing said what the channels are, so their kind was taken from their number."""
    sample_rate_hz: float | None = None


class NewestMessage:
    """The newest message on a topic. Most are replaced before anybody asks, so it is decoded only then."""

    def __init__(self, packet: Packet, now: float) -> None:
        self._payload = packet.payload
        # What the broker had retained may be of any age.
        self._at = -math.inf if packet.retain else now

    def is_recent(self, now: float) -> bool:
        return now - self._at <= SILENT_AFTER_S

    @cached_property
    def fields(self) -> State:
        return unpack(self._payload)

    @cached_property
    def picture(self) -> Value:
        value = Value.from_packed(self._payload)
        return Value.refusal(503, value.data["unavailable"]) if "unavailable" in value.data else value


@dataclass
class SensorNews:
    id: str
    channels: dict[str, NewestMessage] = field(default_factory=dict)

    @property
    def kind(self) -> SensorKind | None:
        status = self.channels.get(SensorStatus.CHANNEL)
        return status.fields["kind"] if status else None

    @property
    def exists(self) -> bool:
        """A retired sensor leaves an empty list of alarms behind."""
        return bool(self.channels.keys() - {ActiveAlarms.CHANNEL} or self.alarms)

    @property
    def alarms(self) -> list[Event]:
        heard = self.channels.get(ActiveAlarms.CHANNEL)
        return heard.fields["alarms"] if heard else []

    def describe(
        self, now: float, failing_services: set[str], frames_dropped: int, expected: SensorKind
    ) -> Sensor:
        heard = self.channels.get(SensorStatus.CHANNEL)
        if heard is None or self.kind is None:
            if "ingest" in failing_services:
                return Sensor(
                    id=self.id, kind=expected, state="stale", reason="the ingest service is not working"
                )
            return Sensor(id=self.id, kind=expected, state="never_heard", reason=NEVER_HEARD)
        status, judge = heard.fields, JUDGES[self.kind]
        findings = self.channels.get(f"{Findings.CHANNEL}/{judge}")
        warming_up = (
            findings.fields["warming_up"] if findings else f"the {judge} service has not yet reported"
        )
        state: SensorState
        if not heard.is_recent(now):
            state, cause = "stale", "ingest has stopped reporting on this feed"
        elif not status["frames_received"] and not status["frames_rejected"]:
            state, cause = "never_heard", NEVER_HEARD
        elif status["time"] is None and status["last_rejection"]:
            state, cause = "silent", f"every frame has been rejected: {status['last_rejection']}"
        elif status["ended"]:
            warming_up = warming_up if findings else self._pictured(judge, "warming_up")
            too_short = f"too short to judge: the stream ended while {warming_up}"
            state, cause = "ended", too_short if warming_up else "the stream has ended"
        elif status["silent"]:
            state, cause = "silent", f"no frame has been accepted for {status['idle_s']:.0f} s"
        elif judge in failing_services and not (findings and findings.is_recent(now)):
            state, cause = "stale", f"the {judge} service is not working"
        elif findings and _predates_return(findings, status["time"], now):
            state, cause = "warming_up", "the feed is back, and its new data has not yet been judged"
        else:
            state, cause = "warming_up" if warming_up else "live", warming_up
        verdict = {
            "state": state,
            "reason": cause,
            "warming_up": warming_up,
            "reach": self._pictured(judge, "reach"),
            "frames_dropped": frames_dropped,
        }
        return Sensor.model_validate({"id": self.id, **status, **verdict})

    def _pictured(self, judge: str, field: str) -> str | None:
        """An ended feed's findings are not said again after a restart, but its pictures are kept."""
        pictures = (self.channels.get(message.CHANNEL) for message in STAGES[judge].publishes)
        return next((said for one in pictures if one and (said := one.fields.get(field))), None)


def _predates_return(findings: NewestMessage, newest_time: float | None, now: float) -> bool:
    """Whether the judge's last word is from before a pause in the feed."""
    paused = findings.fields["repeat"] or not findings.is_recent(now)
    return bool(paused and (newest_time or 0.0) > findings.fields["time"] + JUDGED_WITHIN_S)
