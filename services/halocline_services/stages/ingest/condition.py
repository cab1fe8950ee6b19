"""How a feed is doing, whatever its kind."""

from dataclasses import dataclass, field

from halocline.stages import Report
from halocline.wire.findings import Fault
from halocline.wire.topics import SensorKind, Source
from halocline_services.stages.ingest.counters import Counters
from halocline_services.stages.ingest.faults import Faults
from halocline_services.stages.ingest.silence import RefusalWatch, SilenceWatch


@dataclass
class Description:
    """The fields of `SensorStatus` that describe the feed as it last was."""

    kind: SensorKind | None = None
    source: Source = "live"
    time: float | None = None
    last_rejection: str | None = None
    lag_s: float = 0.0
    channels: int | None = None
    channel_kind: str | None = None
    channel_kind_assumed: bool = False
    sample_rate_hz: float | None = None


@dataclass
class FeedCondition:
    description: Description = field(default_factory=Description)
    counters: Counters = field(default_factory=Counters)
    silence: SilenceWatch = field(default_factory=SilenceWatch)
    refusals: RefusalWatch = field(default_factory=RefusalWatch)
    faults: Faults = field(default_factory=Faults)
    passing: dict[str, Fault] = field(default_factory=dict)
    """The faults that are judged on each tick, and not from the data."""

    def report(self, time: float) -> Report:
        return Report(time, self.description.source, self.faults.current() | self.passing)
