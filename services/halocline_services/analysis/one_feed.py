"""One feed through the stages."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

from halocline.errors import InputError
from halocline.files.feed import Feed
from halocline.wire.alarm_events import Event
from halocline.wire.em_body import BodiesMap
from halocline.wire.feeds import SonarFrame
from halocline.wire.findings import Findings
from halocline.wire.ingested import Beams, SensorStatus
from halocline.wire.message import Message
from halocline.wire.sonar_contact import ContactsMap
from halocline_services.analysis.em_tables import EmTables
from halocline_services.analysis.offline import ALARMS_ONLY, Offline
from halocline_services.analysis.outcome import Alarm, Outcome
from halocline_services.analysis.report import FeedReport, ReportCollector
from halocline_services.analysis.summary import counted
from halocline_services.pipeline.registry import STAGES
from halocline_services.settings import Settings


@dataclass(frozen=True)
class Request:
    settings: Settings
    tables: Mapping[str, Path] | None = None
    """Where to write each table, by its file name."""
    report: bool = False
    given: tuple[Path, ...] = ()
    """The files and folders as the user named them."""


class Analysis:
    def __init__(self, feed: Feed, request: Request, emit: Callable[[Event], object]) -> None:
        self._feed, self._emit, self._given = feed, emit, request.given
        self._tables = EmTables(request.tables, feed.sensor) if request.tables and feed.kind == "em" else None
        services = (*ALARMS_ONLY, "som") if self._tables else ALARMS_ONLY
        self._offline = Offline(feed.sensor, request.settings, STAGES if request.report else services)
        self._collector = ReportCollector(self._offline) if request.report else None
        self._outcome = Outcome(feed.sensor, feed.kind)
        self._alarms: dict[str, Alarm] = {}
        self._frames, self._sound_s = 0, 0.0
        self._not_ready = "no whole second was analysed" if feed.kind == "sonar" else "nothing was located"
        self._unexplained: dict[float, str] = {}
        self._band_hz: tuple[float, float] | None = None
        self._beams_are_channels = True

    def run(self, on_progress: Callable[[float], object]) -> Outcome:
        start_time = None
        try:
            for frame in self._feed.frames():
                start_time = frame.time if start_time is None else start_time
                events, messages = self._offline.feed(frame)
                self._frames += 1
                self._sound_s += frame.duration_s if isinstance(frame, SonarFrame) else 0.0
                self._take_events(events)
                self._take_messages(messages)
                if self._collector:
                    self._collector.collect(events, messages)
                if self._tables:
                    self._tables.take(frame.time - start_time, messages)
                on_progress(self._feed.progress)
        except InputError as error:
            self._outcome.error = str(error)
        events, messages = self._offline.finish()
        self._take_events(events)
        self._take_messages(messages)
        outcome = self._conclude()
        if self._collector:
            outcome.report = _annotated(self._collector.finish(events), outcome, self._given)
        return outcome

    def _take_events(self, events: Iterable[Event]) -> None:
        for event in events:
            self._alarms.setdefault(event["id"], Alarm(event, event, event)).take(event)
            self._emit(event)

    def _take_messages(self, messages: Iterable[Message]) -> None:
        for message in messages:
            if isinstance(message, Findings) and STAGES[message.service].judges:
                self._outcome.judged |= message.warming_up is None
                self._not_ready = message.warming_up or self._not_ready
            elif isinstance(message, ContactsMap):
                self._band_hz = message.band_hz
            elif isinstance(message, Beams):
                self._beams_are_channels = message.layout.element_xyz_m is None
            elif (
                isinstance(message, BodiesMap)
                and message.state != "locating"
                and not message.sea_resistivity_ohm_m
            ):
                self._unexplained[message.time] = message.reason or message.state
            elif isinstance(message, BodiesMap):
                self._unexplained.pop(message.time, None)

    def _conclude(self) -> Outcome:
        outcome, feed = self._outcome, self._feed
        outcome.alarms = list(self._alarms.values())
        outcome.rows = [
            alarm.row(feed, beams_are_channels=self._beams_are_channels) for alarm in outcome.alarms
        ]
        outcome.warnings += feed.notes
        if not self._frames:
            outcome.error = outcome.error or "it holds no frame that can be read"
            return outcome
        status = SensorStatus.model_validate(self._offline.ask("ingest", "status").data)
        outcome.channel_name = (status.channel_kind or "channel").removesuffix("s")
        outcome.description = self._describe(status)
        rejected = f"{status.frames_rejected} of {self._frames} frames were rejected: {status.last_rejection}"
        if status.frames_rejected >= self._frames:
            outcome.error = rejected
        elif status.frames_rejected:
            outcome.warnings.append(rejected)
        if status.channel_kind_assumed:
            outcome.warnings.append(
                f"its {status.channels} channels were assumed to be {status.channel_kind}, by their number; "
                "say what they are with --channels, or give hydrophones' positions with --array"
            )
        if status.frames_lost:
            outcome.warnings.append(f"{counted(status.frames_lost, 'frame')} never arrived")
        if self._unexplained:
            reason = self._unexplained[max(self._unexplained)]
            outcome.warnings.append(
                f"no locating in {len(self._unexplained)} of {self._frames} snapshots: {reason}"
            )
            outcome.judged &= len(self._unexplained) < self._frames
        if not (outcome.judged or outcome.error or len(self._unexplained) >= self._frames):
            faulty = any(row["kind"] == "sensor_fault" for row in outcome.rows)
            cause = "too faulty" if faulty else "too short"
            outcome.warnings.append(f"{cause} to judge, so not all clear ({self._not_ready})")
        return outcome

    def _describe(self, status: SensorStatus) -> str:
        channels = f" of {counted(status.channels, self._outcome.channel_name)}" if status.channels else ""
        if self._feed.kind == "em":
            return f"{counted(self._frames, 'snapshot')}{channels}"
        length = f"{self._sound_s:.3g} s" if self._sound_s < 600 else timedelta(seconds=round(self._sound_s))
        band = f", searched from {self._band_hz[0]:.0f} to {self._band_hz[1]:.0f} Hz" if self._band_hz else ""
        return f"{length}{channels}{band}"


def _annotated(report: FeedReport, outcome: Outcome, given: Iterable[Path]) -> FeedReport:
    """With each alarm's place in the files, and all that keeps the page from meaning all clear."""
    # A report is passed around, so it names what was analysed but not the folders above that.
    above = sorted({f"{path.parent}{os.sep}" for path in given}, key=len, reverse=True)
    folders = re.compile(rf"(?<![\w./])(?:{'|'.join(map(re.escape, above))})")

    def public(text: str) -> str:
        return folders.sub("", text).encode(errors="replace").decode()  # a file's name need not be UTF-8

    alarms = [
        row | {"active": row["event"] != "cleared", "file": public(row["file"]), "path": None}
        for row in outcome.rows
    ]
    warnings = [public(text) for text in (outcome.error, *outcome.warnings) if text]
    sensor = report.sensor | {"kind": outcome.kind, "warnings": warnings}
    if outcome.error or not outcome.judged:
        sensor |= {"state": "warming_up", "reason": warnings[0 if outcome.error else -1]}
    return replace(report, sensor=sensor, alarms=alarms)
