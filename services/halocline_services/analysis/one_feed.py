"""One feed, or one part of a long one, through the stages."""

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from halocline.errors import InputError
from halocline.files.audio_feed import AudioFeed
from halocline.files.feed import Feed
from halocline.packing import State
from halocline.wire.alarm_events import Event
from halocline.wire.feeds import Frame, SonarFrame
from halocline.wire.ingested import Beams, SensorStatus
from halocline.wire.message import Message
from halocline.wire.sonar_contact import ContactsMap
from halocline_services.analysis.bookmark import Bookmark
from halocline_services.analysis.coverage import Coverage
from halocline_services.analysis.effort import Effort
from halocline_services.analysis.em_tables import EmTables
from halocline_services.analysis.logbook import Logbook
from halocline_services.analysis.offline import ALARMS_ONLY, LONG_FRAME_S, Offline, Results
from halocline_services.analysis.parts import WHOLE, FeedPart
from halocline_services.analysis.report.collector import ReportCollector
from halocline_services.analysis.report.excerpts import DRAWING, is_drawn_in_excerpts
from halocline_services.analysis.tally import Tally
from halocline_services.pipeline.registry import STAGES, channels_heard, channels_made
from halocline_services.settings import Settings


@dataclass(frozen=True)
class Request:
    settings: Settings
    tables: Mapping[str, Path] | None = None
    """Where to write each table, by its file name."""
    report: bool = False
    bookmarks: Path | None = None
    """A folder in which to note how far each feed has got, so that an interrupted run can be resumed."""
    conditions: str = ""
    """All that the results depend on, apart from the files."""
    heard_by_site: bool = False
    ais: Sequence[Path] = ()


class Analysis:
    """Give each of `frames` to `step`, then call `end` and `tally`; or let `run` do it all."""

    def __init__(
        self, feed: Feed, request: Request, emit: Callable[[Event], object], part: FeedPart = WHOLE
    ) -> None:
        self._feed, self._emit, self._part = feed, emit, part
        self._tables = EmTables(request.tables, feed.sensor) if request.tables and feed.kind == "em" else None
        self._logbook, self._coverage = Logbook(feed), Coverage()
        self._collector = self._bookmark = start_time = None
        if isinstance(feed, AudioFeed):
            start_time = feed.start_time
            if not feed.heading_log:  # a frame has one heading
                feed.frame_s = 1.0 if request.heard_by_site else LONG_FRAME_S
            if request.bookmarks:
                self._bookmark = Bookmark(
                    request.bookmarks, feed, part.number, f"{request.conditions} {part}"
                )
        self._offline = Offline(
            feed.sensor, request.settings, self._services(request), log_id=part.log_id, start_time=start_time
        )
        if request.report:
            can_excerpt = isinstance(feed, AudioFeed)
            self._collector = ReportCollector(
                self._offline, self._logbook.is_clearest, can_excerpt=can_excerpt
            )
            self._collector.levels_between = part.minutes
        self._latest_time = -math.inf
        self._error: str | None = None
        self._resumed_time: float | None = None

    def run(self, on_progress: Callable[[float], object]) -> Tally:
        for frame in self.frames():
            if self._part.can_hand_over(frame, self._logbook):
                if self._bookmark:  # so that a resumed run does none of this part again
                    self._bookmark.write(self._state(frame))
                return self.tally(until=frame.time)
            self.step(frame)
            on_progress(self._feed.progress)
        self.end()
        return self.tally(until=self._latest_time)

    def alarm_id(self, key: str) -> str | None:
        return self._offline.alarm_id(key)

    def frames(self) -> Iterator[Frame]:
        try:
            if self._bookmark and isinstance(self._feed, AudioFeed) and (saved := self._bookmark.read()):
                self._restore(saved)
                yield from self._feed.frames_from(**saved["next"])
            else:
                yield from self._feed.frames()
        except InputError as error:
            self._error = str(error)

    def step(self, frame: Frame) -> list[Message]:
        effort = self._coverage.effort
        # Where files overlap, a time does not say which one to resume in.
        if (
            self._bookmark
            and self._bookmark.is_due(at_gap=effort.is_gap_before(frame.time))
            and frame.time > self._latest_time
        ):
            self._bookmark.write(self._state(frame))
        self._latest_time = max(self._latest_time, frame.time)
        self._coverage.frames += 1
        if isinstance(frame, SonarFrame):
            effort.record(frame.time, frame.duration_s)
        messages = [said for results in self._offline.steps(frame) for said in self._take(results)]
        if self._tables:
            self._tables.take(self._offline.offset_s(frame.time), messages)
        return messages

    def end(self) -> list[Message]:
        return self._take(self._offline.finish())

    def tally(self, until: float = math.inf) -> Tally:
        still_open = set(self._logbook.open_since())
        self._logbook.close()
        status = self._offline.ask("ingest", "status").data if self._coverage.frames else None
        return Tally(
            alarms=self._logbook.alarms,
            passages=self._logbook.passages,
            until=until,
            still_open=still_open,
            coverage=self._coverage,
            status=SensorStatus.model_validate(status) if status else None,
            error=self._error,
            notes=self._feed.notes,
            left_out=self._feed.left_out,
            resumed_time=self._resumed_time,
            pictures=self._collector.finish(with_samples=self._part == WHOLE) if self._collector else None,
            states={
                name: self._offline.state_of(name) for name in ("detect", "sound_map") if self._part != WHOLE
            },
        )

    def _services(self, request: Request) -> set[str]:
        """No stage runs whose output nobody would see."""
        services = {*ALARMS_ONLY, "som"} if self._tables else {*ALARMS_ONLY}
        if request.report:
            is_long = self._part != WHOLE or is_drawn_in_excerpts(self._feed, request.settings)
            services |= STAGES.keys() - (DRAWING if is_long else set())
        if request.heard_by_site:
            site = [name for name, stage in STAGES.items() if stage.scope == "site"]
            services |= {*site, *(name for name in STAGES if channels_made([name]) & channels_heard(site))}
        return services

    def _take(self, results: Results) -> list[Message]:
        events, messages = results
        effort, ahead_s = self._coverage.effort, 0.0
        for message in messages:
            self._coverage.hear(message)
            if isinstance(message, Beams):
                ahead_s = max(effort.stretches[-1][1] - message.end_time, 0.0) // 1
                self._logbook.channel_name = message.layout.kind.removesuffix("s")
                self._logbook.beams_are_channels = message.layout.element_xyz_m is None
        self._logbook.take_events(events, effort.sound_s - ahead_s)
        for message in messages:
            if isinstance(message, ContactsMap):
                self._logbook.take_contacts(message)
        if self._collector:
            self._collector.collect(events, messages)
        for event in events:
            self._emit(event)
        return messages

    def _state(self, following: Frame) -> State:
        return {
            "next": {"time": following.time, "stream_id": following.stream_id, "seq": following.seq},
            "offline": self._offline.state(),
            "logbook": self._logbook.state(),
            "coverage": asdict(self._coverage),
            "collector": self._collector and self._collector.state(),
            # A file's name need not be UTF-8.
            "left_out": [(os.fsencode(path), os.fsencode(why)) for path, why in self._feed.left_out.items()],
        }

    def _restore(self, saved: State) -> None:
        self._offline.restore(saved["offline"])
        self._logbook.restore(saved["logbook"])
        self._coverage = Coverage(**saved["coverage"] | {"effort": Effort(**saved["coverage"]["effort"])})
        if self._collector:
            self._collector.restore(saved["collector"])
        left_out = {Path(os.fsdecode(path)): os.fsdecode(cause) for path, cause in saved["left_out"]}
        self._feed.leave_out(
            {path: cause for path, cause in left_out.items() if path not in self._feed.left_out}
        )
        self._resumed_time = saved["next"]["time"]
