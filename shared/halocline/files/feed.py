"""Files as the feed of one sensor."""

import uuid
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from halocline.em.snapshot import Snapshot
from halocline.files.heading_log import HeadingLog
from halocline.wire.feeds import EmFrame, Frame
from halocline.wire.topics import SensorKind

_NAMED_IN_A_NOTE = 3


def some_of(paths: Sequence[Path]) -> str:
    """For a note that holds for any number of files."""
    named = ", ".join(map(str, paths[:_NAMED_IN_A_NOTE]))
    return f"{named} and {len(paths) - _NAMED_IN_A_NOTE} more" if len(paths) > _NAMED_IN_A_NOTE else named


def new_stream_id() -> str:
    return uuid.uuid4().hex[:16]


@dataclass(frozen=True)
class Place:
    """Where in a feed's files a moment lies."""

    path: Path
    offset_s: float
    """From the start of that file."""
    running_s: float
    """From the start of the first file, leaving out the gaps."""
    channel: int = 0
    """As the files count them, which differs if channels were chosen."""


class Feed(ABC):
    kind: SensorKind

    def __init__(self, sensor: str, paths: Sequence[Path]) -> None:
        self.sensor, self.paths = sensor, paths
        self.left_out: dict[Path, str] = {}
        """Its own and nearby files that are not in its frames, or not whole, each with the cause."""
        self.notes: list[str] = []
        """What a user should know of how the files were read. Reading may add to it."""
        self.heading_log: HeadingLog | None = None
        self.progress = 0.0
        """From 0 to 1, as `frames` goes on."""

    def leave_out(self, causes: Mapping[Path, str]) -> None:
        self.left_out |= causes
        by_cause: dict[str, list[Path]] = defaultdict(list)
        for path, cause in causes.items():
            by_cause[cause].append(path)
        self.notes += (f"not judged: {some_of(paths)}: {cause}" for cause, paths in by_cause.items())

    def frames(self) -> Iterator[Frame]:
        """Marked as a replay, with `end` on the last. Memory does not grow with the files' length."""
        return self._marked(self._frames(new_stream_id()))

    def _marked(self, frames: Iterator[Frame], start_time: float | None = None) -> Iterator[Frame]:
        held = None
        for frame in self.heading_log.steer(frames, self.notes, start_time) if self.heading_log else frames:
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

    def __init__(
        self, sensor: str, paths: Sequence[Path], soundings: Sequence[tuple[float, Snapshot]]
    ) -> None:
        super().__init__(sensor, paths)
        self._path = paths[0] if len(paths) == 1 else paths[0].absolute().parent
        self._soundings = soundings

    def place(self, time: float, channel: int = 0) -> Place:
        offset_s = time - self._soundings[0][0]
        return Place(self._path, offset_s, offset_s)

    def _frames(self, stream_id: str) -> Iterator[Frame]:
        for seq, (time, snapshot) in enumerate(self._soundings):
            self.progress = seq / len(self._soundings)
            # The sign of time was decided for the whole survey, as it was read.
            header = {
                "seq": seq,
                "time": time,
                "stream_id": stream_id,
                "source": "replay",
                "time_factor": "+",
            }
            yield EmFrame.from_snapshot(snapshot, **header)
