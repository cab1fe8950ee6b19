"""Files as the feed of one sensor."""

import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from halocline.em.snapshot import Snapshot
from halocline.wire.feeds import EmFrame, Frame
from halocline.wire.topics import SensorKind


@dataclass(frozen=True)
class Place:
    """Where in a feed's files a moment lies."""

    path: Path
    offset_s: float
    """From the start of that file."""
    running_s: float
    """From the start of the first file, leaving out the gaps."""


class Feed(ABC):
    kind: SensorKind

    def __init__(self, sensor: str) -> None:
        self.sensor = sensor
        self.notes: list[str] = []
        """What a user should know of how the files were read. Reading may add to it."""
        self.progress = 0.0
        """From 0 to 1, as `frames` goes on."""

    def frames(self) -> Iterator[Frame]:
        """Marked as a replay, with `end` on the last. Memory does not grow with the files' length."""
        held = None
        for frame in self._frames(uuid.uuid4().hex[:16]):
            if held:
                yield held
            held = frame
        self.progress = 1.0
        if held:
            yield held.model_copy(update={"end": True})

    @abstractmethod
    def place(self, time: float, channel: int = 0) -> Place:
        """Of a moment that `frames` has passed. The end of a file belongs to that file."""

    @abstractmethod
    def _frames(self, stream_id: str) -> Iterator[Frame]: ...


class SoundingFeed(Feed):
    kind = "em"

    def __init__(self, sensor: str, path: Path, soundings: Sequence[tuple[float, Snapshot]]) -> None:
        super().__init__(sensor)
        self._path, self._soundings = path, soundings

    def place(self, time: float, channel: int = 0) -> Place:
        offset_s = time - self._soundings[0][0]
        return Place(self._path, offset_s, offset_s)

    def _frames(self, stream_id: str) -> Iterator[Frame]:
        for seq, (time, snapshot) in enumerate(self._soundings):
            self.progress = seq / len(self._soundings)
            yield EmFrame.from_snapshot(snapshot, seq=seq, time=time, stream_id=stream_id, source="replay")
