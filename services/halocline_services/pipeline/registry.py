"""The services, and the channels that join them. Nothing here imports a stage."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StageService:
    stage: str
    """The class, as `pkgutil.resolve_name` takes it."""
    starts_on: tuple[str, ...]
    """The channels whose first message creates a sensor's stage."""
    also_hears: tuple[str, ...] = ()
    gives_way: bool = False
    """Under overload its input is skipped, so that detection keeps up."""

    @property
    def hears(self) -> tuple[str, ...]:
        return self.starts_on + self.also_hears


_PACKAGE = "halocline_services.stages"

# A message reaches its stages in this order.
STAGES = {
    "ingest": StageService(f"{_PACKAGE}.ingest:IngestStage", ("raw",), ("confirmation", "query/ingest")),
    "detect": StageService(f"{_PACKAGE}.detect:DetectStage", ("beams",), ("confirmation",)),
    "locate": StageService(f"{_PACKAGE}.locate:LocateStage", ("sounding",), ("confirmation",)),
    "views": StageService(
        f"{_PACKAGE}.views:ViewsStage",
        ("beams", "filter"),
        ("findings/detect", "confirmation", "query/views"),
    ),
    "neuroscale": StageService(f"{_PACKAGE}.neuroscale:NeuroScaleStage", ("filtered",), gives_way=True),
    "som": StageService(f"{_PACKAGE}.som:SomStage", ("sounding",), gives_way=True),
}
SINGLETONS = {
    "alarms": "halocline_services.alarms.service:serve",
    "gateway": "halocline_services.gateway.service:serve",
}
"""One of each covers every sensor and shard."""
SERVICES = (*STAGES, *SINGLETONS)

PRODUCERS = {
    "beams": "ingest",
    "filtered": "ingest",
    "sounding": "ingest",
    "filter": "ingest",
    "findings/detect": "detect",
}
"""Channels from one stage to another. They stay in memory where both ends share a process."""
