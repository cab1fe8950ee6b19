"""Raw feeds as `halocline record` stores them.

A capture is a stream of msgpack values: a header map (`format`, `version`, `kind`, `sensor`), then each
payload as it arrived, as bytes. Nothing points forward, so a file that was cut off reads up to the cut.
"""

import zlib
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Literal

import msgpack
from pydantic import BaseModel, ValidationError

from halocline.errors import InputError, first_problem
from halocline.files.feed import Feed, Place
from halocline.wire.feeds import FRAME_TYPES, MAX_MESSAGE_BYTES, Frame
from halocline.wire.resending import Inbox
from halocline.wire.topics import SensorKind

SUFFIX = ".feed"


class Header(BaseModel):
    format: Literal["halocline-feed"]
    version: Literal[1]
    kind: SensorKind
    sensor: str


def encode_header(kind: SensorKind, sensor: str) -> bytes:
    header = Header(format="halocline-feed", version=1, kind=kind, sensor=sensor)
    packed: bytes = msgpack.packb(header.model_dump())
    return packed


def encode_payload(payload: bytes) -> bytes:
    packed: bytes = msgpack.packb(payload)
    return packed


def read_header(path: Path) -> Header:
    with closing(_values(path)) as values:
        try:
            return Header.model_validate(next(values, (None, 0))[0])
        except ValidationError as error:
            raise InputError(
                f"{path}: not a feed that this version can read ({first_problem(error)})"
            ) from error


def _values(path: Path) -> Generator[tuple[Any, int], None, None]:
    """Each value, with the offset of its end."""
    try:
        with path.open("rb") as file:
            unpacker = msgpack.Unpacker(
                file, max_buffer_size=2 * MAX_MESSAGE_BYTES, max_array_len=0, max_map_len=64
            )
            for value in unpacker:
                yield value, unpacker.tell()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (ValueError, msgpack.UnpackException) as error:
        raise InputError(f"{path}: damaged, or not written by `halocline record`") from error


class CaptureFeed(Feed):
    """Frames keep their `seq` and `time`, so losses, repeats and restarts happen again as they did."""

    def __init__(self, sensor: str, kind: SensorKind, paths: Sequence[Path], fields: Mapping[str, object]):
        super().__init__(sensor, paths)
        self.kind, self._fields = kind, fields
        self._starts: list[tuple[float, Path]] = []

    def place(self, time: float, channel: int = 0) -> Place:
        start_time, path = max((start for start in self._starts if start[0] < time), default=self._starts[0])
        return Place(path, time - start_time, time - self._starts[0][0], channel)

    def _frames(self, stream_id: str) -> Iterator[Frame]:
        for frame in self._in_order():
            # With its old id, a system that heard the feed live would take each frame for a repeat.
            new_id = f"{stream_id}-{zlib.crc32(repr((frame.stream_id, frame.source)).encode()):x}"
            changes = {"stream_id": new_id, "source": "replay", "slip": None}
            yield frame.model_copy(update=changes | dict(self._fields))

    def _in_order(self) -> Iterator[Frame]:
        """A frame that its publisher sent again takes its own place, as it did live."""
        inbox: Inbox[Frame] = Inbox()
        malformed, last_cause, self._starts = 0, "", []
        for path, payload in self._payloads():
            try:
                frame = FRAME_TYPES[self.kind].decode(payload)
            except InputError as error:
                malformed, last_cause = malformed + 1, str(error)
                continue
            if not self._starts or self._starts[-1][1] != path:
                self._starts.append((frame.time, path))
            yield from inbox.take(frame, frame.slip, frame.size_bytes) if frame.slip else [frame]
        yield from inbox.flush()
        if malformed:
            self.notes.append(f"{malformed} malformed frames were left out; the last: {last_cause}")

    def _payloads(self) -> Iterator[tuple[Path, bytes]]:
        for index, path in enumerate(self.paths):
            try:
                size, end = path.stat().st_size, 0
                values = _values(path)
                _, end = next(values, (None, 0))
                for payload, end in values:
                    if not isinstance(payload, bytes):
                        raise InputError(f"{path}: damaged at byte {end}")
                    self.progress = (index + min(1.0, end / size)) / len(self.paths)
                    yield path, payload
                if end < size:
                    self.notes.append(f"{path} is cut off; its last frame is left out")
            except (InputError, OSError) as error:
                cause = str(error).removeprefix(f"{path}: ")
                self.leave_out({path: f"{cause}; the rest of that file is left out"})
