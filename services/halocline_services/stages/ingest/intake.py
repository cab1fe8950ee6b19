"""The part of ingest that belongs to one kind of feed."""

from collections.abc import Iterable
from typing import Protocol, TypeVar

from halocline.packing import State
from halocline.stages import Context, Input, Output
from halocline.wire.feeds import FeedFrame
from halocline.wire.ingested import SensorStatus
from halocline_services.settings.ingest import IngestSettings
from halocline_services.stages.ingest.condition import FeedCondition
from halocline_services.stages.ingest.sequencer import Join

FrameT = TypeVar("FrameT", bound=FeedFrame)


class Intake(Protocol[FrameT]):
    def __init__(self, context: Context[IngestSettings], condition: FeedCondition) -> None: ...

    def read(self, payload: bytes | FrameT) -> FrameT:
        """Raises InputError if the frame cannot be used."""

    def notice(self, frame: FrameT) -> None:
        """A new frame has come, though it may have to wait for a missing one."""

    def accept(self, frame: FrameT, join: Join) -> Iterable[Output]:
        """Takes the frames in order."""

    def handle(self, message: Input, status: SensorStatus) -> Iterable[Output]:
        """Takes every input that is no frame."""

    def state(self) -> State: ...

    def restore(self, state: State) -> None: ...
