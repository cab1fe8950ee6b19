"""What the stages found in a feed or a part of one, before it is put into words."""

from dataclasses import dataclass
from pathlib import Path

from halocline.files.feed import Feed
from halocline.packing import State
from halocline.wire.ingested import SensorStatus
from halocline_services.analysis.coverage import Coverage, note_service_faults
from halocline_services.analysis.logbook import Rows
from halocline_services.analysis.outcome import FeedOutcome
from halocline_services.analysis.report.collector import FeedPictures


@dataclass
class Tally:
    alarms: Rows
    passages: Rows
    until: float
    """Where a part stopped."""
    still_open: set[str]
    """The keys of the rows that had not ended by then."""
    coverage: Coverage
    status: SensorStatus | None
    """None if no frame could be read."""
    error: str | None
    notes: list[str]
    left_out: dict[Path, str]
    resumed_time: float | None
    pictures: FeedPictures | None
    states: dict[str, State]
    """Of a part, the stages that remember contacts."""

    def outcome(self, feed: Feed) -> FeedOutcome:
        outcome = FeedOutcome(
            feed.sensor,
            feed.kind,
            warnings=list(dict.fromkeys(feed.notes + self.notes)),
            error=self.error,
            alarms=self.alarms,
            passages=self.passages,
            resumed_time=self.resumed_time,
            pictures=self.pictures,
        )
        if self.status:
            self.coverage.conclude(outcome, feed, self.status)
        else:
            outcome.error = outcome.error or "it holds no frame that can be read"
        note_service_faults(outcome)
        unjudged = outcome.error or (None if outcome.judged else outcome.warnings[-1])
        left_out = feed.left_out | self.left_out
        outcome.inputs = dict.fromkeys(feed.paths, unjudged) | outcome.inputs | left_out
        outcome.whole &= not left_out and not unjudged
        return outcome
