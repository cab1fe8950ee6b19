"""What the analysis of one feed, or of the site, found."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from halocline.wire.topics import SensorKind
from halocline_services.analysis.effort import Effort
from halocline_services.analysis.logbook import Rows

if TYPE_CHECKING:
    from halocline_services.analysis.report.collector import FeedPictures


@dataclass
class FeedOutcome:
    sensor: str
    kind: SensorKind | Literal["site"]
    description: str = ""
    """What was analysed, in a few words."""
    judged: bool = False
    """Any of it. If not, having no alarm does not mean all clear."""
    whole: bool = True
    """No part of its input went unjudged."""
    reach: str = ""
    """How far having no alarm can be trusted, such as the depth of sight."""
    warnings: list[str] = field(default_factory=list)
    error: str | None = None
    """Why it could not be analysed."""
    inputs: dict[Path, str | None] = field(default_factory=dict)
    """Each file, with why it was not judged whole."""
    alarms: Rows = field(default_factory=Rows)
    passages: Rows = field(default_factory=Rows)
    effort: Effort = field(default_factory=Effort)
    resumed_time: float | None = None
    """Where in the data an interrupted run was taken up."""
    pictures: "FeedPictures | None" = None
    remarks: list[str] = field(default_factory=list)
    """Results that are no alarms, printed after them."""

    def falls_short(self, warning: str) -> None:
        self.whole = False
        self.warnings.append(warning)
