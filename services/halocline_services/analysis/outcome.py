"""What the analysis of one feed found, in memory that does not grow with its length."""

import math
from dataclasses import dataclass, field
from datetime import datetime

from halocline.files.feed import Feed
from halocline.wire.alarm_events import Event
from halocline.wire.details import details_of
from halocline.wire.topics import SensorKind
from halocline_services.analysis.report import FeedReport

# Of the events this near an alarm's peak the latest counts as its clearest, as it has heard the most.
_AS_CLEAR_DB = 3.0


@dataclass
class Alarm:
    """One alarm's life."""

    first: Event
    clearest: Event
    last: Event
    peak_db: float = -math.inf

    def take(self, event: Event) -> None:
        self.last = event
        clarity_db = details_of(event).clarity_db()
        self.peak_db = max(self.peak_db, clarity_db)
        if clarity_db >= self.peak_db - _AS_CLEAR_DB:
            self.clearest = event

    @property
    def duration_s(self) -> float:
        return float(round(self.last["offset_s"] - self.first["offset_s"], 3))

    def row(self, feed: Feed, *, beams_are_channels: bool) -> Event:
        """Its values when it was clearest, with when and where in the files it was raised."""
        channel = round(self.clearest.get("beam") or 0) if beams_are_channels else 0
        begin, end = (
            feed.place(datetime.fromisoformat(event["time"]).timestamp(), channel)
            for event in (self.first, self.last)
        )
        return self.clearest | {
            **{key: self.last[key] for key in ("sequence", "event", "time", "state", "reason")},
            "offset_s": self.first["offset_s"],
            "duration_s": self.duration_s,
            "file": begin.path.name,
            "path": str(begin.path.absolute()),
            "file_offset_s": round(begin.offset_s, 3),
            "begin_s": round(begin.running_s, 3),
            "end_s": round(end.running_s, 3),
            "channel": channel,
        }


@dataclass
class Outcome:
    sensor: str
    kind: SensorKind
    description: str = ""
    """What was analysed, in a few words."""
    channel_name: str = "beam"
    judged: bool = False
    """If not, having no alarm does not mean all clear."""
    warnings: list[str] = field(default_factory=list)
    error: str | None = None
    """Why none of it could be analysed."""
    alarms: list[Alarm] = field(default_factory=list)
    rows: list[Event] = field(default_factory=list)
    """Each alarm's `row`."""
    report: FeedReport | None = None
