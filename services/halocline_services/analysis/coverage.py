"""How much of a feed was really judged. What was not must never read as all clear."""

from dataclasses import dataclass, field
from datetime import timedelta

from halocline.files.feed import Feed, some_of
from halocline.wire.em_body import BodiesMap
from halocline.wire.findings import Findings
from halocline.wire.ingested import SensorStatus
from halocline.wire.message import Message
from halocline.wire.sonar_contact import ContactsMap
from halocline_services.analysis.effort import Effort
from halocline_services.analysis.outcome import FeedOutcome
from halocline_services.analysis.summary import counted
from halocline_services.pipeline.registry import STAGES


@dataclass
class Coverage:
    effort: Effort = field(default_factory=Effort)
    frames: int = 0
    has_verdict: bool = False
    not_ready: str | None = None
    """The newest reason that was given for having no verdict."""
    band_hz: tuple[float, float] | None = None
    unexplained: dict[float, str] = field(default_factory=dict)
    """By its time, why nothing could be located in an EM snapshot."""
    blindest: BodiesMap | None = None
    """The EM snapshot with the least depth of sight."""

    def hear(self, message: Message) -> None:
        if isinstance(message, Findings) and STAGES[message.service].judges:
            self.not_ready = message.warming_up or self.not_ready
            if message.warming_up is None:
                self.has_verdict = True
                self.effort.judge(message.time)
        elif isinstance(message, ContactsMap):
            self.band_hz = message.band_hz
        elif isinstance(message, BodiesMap):
            if message.state != "locating" and not message.sea_resistivity_ohm_m:
                self.unexplained[message.time] = message.reason or message.state
            else:
                self.unexplained.pop(message.time, None)
                pictures = (self.blindest or message, message)
                self.blindest = min(pictures, key=lambda each: each.depth_of_sight_m or 0)

    def hand_over(self, time: float, later: "Coverage") -> None:
        """From `time` on, the account is that of another analysis of the same feed."""
        self.effort.hand_over(time, later.effort)
        self.frames += later.frames
        self.has_verdict |= later.has_verdict
        self.not_ready, self.band_hz = later.not_ready or self.not_ready, later.band_hz or self.band_hz

    def conclude(self, outcome: FeedOutcome, feed: Feed, status: SensorStatus) -> None:
        outcome.description, outcome.effort = self._describe(feed, status), self.effort
        outcome.judged = self.has_verdict and len(self.unexplained) < self.frames
        outcome.reach = self.blindest.reach if self.blindest else outcome.reach
        rejected = f"{status.frames_rejected} of {self.frames} frames were rejected: {status.last_rejection}"
        if status.frames_rejected >= self.frames:
            outcome.error = rejected
        elif status.frames_rejected:
            outcome.falls_short(rejected)
        if status.channel_kind_assumed:
            outcome.warnings.append(
                f"its {status.channels} channels were assumed to be {status.channel_kind}, by their number; "
                "say what they are with --channels, or give hydrophones' positions with --array"
            )
        if status.frames_lost:
            outcome.falls_short(f"{counted(status.frames_lost, 'frame')} never arrived")
        if status.frames_ignored:
            ignored = counted(status.frames_ignored, "frame")
            outcome.falls_short(f"a second stream under the same id was left out ({ignored})")
        if self.unexplained:
            reason = self.unexplained[max(self.unexplained)]
            outcome.falls_short(
                f"no locating in {len(self.unexplained)} of {self.frames} snapshots: {reason}"
            )
        if outcome.judged:
            self._note_short_stretches(outcome, feed)
        elif not outcome.error and len(self.unexplained) < self.frames:
            cause = (
                "too faulty" if any(row["kind"] == "sensor_fault" for row in outcome.alarms) else "too short"
            )
            nothing = "no whole second was analysed" if feed.kind == "sonar" else "nothing was located"
            outcome.falls_short(f"{cause} to judge, so not all clear ({self.not_ready or nothing})")

    def _note_short_stretches(self, outcome: FeedOutcome, feed: Feed) -> None:
        if spans := self.effort.spans(judged=False):
            paths = list(dict.fromkeys(feed.place((start + end) / 2).path for start, end in spans))
            cause = "too short, or too faulty, between gaps in the recording"
            outcome.inputs |= dict.fromkeys(paths, cause)
            lost = _length(sum(end - start for start, end in spans))
            outcome.falls_short(f"not judged: {lost} of sound in {some_of(paths)}: {cause}")

    def _describe(self, feed: Feed, status: SensorStatus) -> str:
        channel_name = (status.channel_kind or "channel").removesuffix("s")
        channels = f" of {counted(status.channels, channel_name)}" if status.channels else ""
        if feed.kind == "em":
            return f"{counted(self.frames, 'snapshot')}{channels}"
        band = f", searched from {self.band_hz[0]:.0f} to {self.band_hz[1]:.0f} Hz" if self.band_hz else ""
        return f"{_length(self.effort.sound_s)}{channels}{band}"


def note_service_faults(outcome: FeedOutcome) -> None:
    """A stage that failed, such as a plug-in, judged nothing after that."""
    outcome.whole &= all(row["kind"] != "service_fault" for row in outcome.alarms)


def _length(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds < 600 else str(timedelta(seconds=round(seconds)))
