"""Stores raw feeds under a quota, deleting the oldest files first."""

import logging
import time
from dataclasses import dataclass
from pathlib import Path

from halocline.errors import InputError
from halocline.files import capture
from halocline.files.disk import make_room
from halocline.wire.connection import Packet
from halocline.wire.feeds import MAX_MESSAGE_BYTES
from halocline.wire.topics import SensorKind, Topic, check_sensor_id

log = logging.getLogger(__name__)

# Files are deleted whole, so one is a small share of the quota and a short stretch of time.
_FILES_IN_QUOTA = 16
_LARGEST_FILE_BYTES = 64 * 2**20
_LONGEST_FILE_S = 3600.0
_NUMBER_DIGITS = 8
_OWN_FILES = f"*/{'[0-9]' * _NUMBER_DIGITS}_*Z{capture.SUFFIX}"


@dataclass
class _OpenFile:
    path: Path
    started: float
    size: int = 0


class Recorder:
    """Writes `<folder>/<sensor>/<number>_<UTC time>.feed`. Numbers keep their order if clocks jump."""

    def __init__(self, folder: Path, quota_bytes: float, max_sensors: int) -> None:
        self.stored = 0
        self.dropped = 0
        self._folder, self._quota_bytes, self._max_sensors = folder, quota_bytes, max_sensors
        self._file_bytes = int(min(_LARGEST_FILE_BYTES, quota_bytes / _FILES_IN_QUOTA))
        self._room_bytes = 0
        self._number = max((int(path.name[:_NUMBER_DIGITS]) for path in folder.glob(_OWN_FILES)), default=0)
        self._files: dict[tuple[SensorKind, str], _OpenFile] = {}
        self._problem: str | None = None

    def take(self, packet: Packet) -> None:
        topic = Topic.parse(packet.topic)
        try:
            self._store("sonar" if topic.area == "sonar" else "em", topic.sensor, packet.payload)
        except (InputError, OSError) as error:
            if str(error) != self._problem:
                log.warning("frames are not being recorded: %s", error)
            self._problem = str(error)
            self.dropped += 1
        else:
            self.stored += 1

    def _store(self, kind: SensorKind, sensor: str, payload: bytes) -> None:
        header = capture.encode_header(kind, check_sensor_id(sensor))
        if len(payload) > min(MAX_MESSAGE_BYTES, self._quota_bytes):
            raise InputError(f"{sensor} sends messages larger than the size limit or the quota")
        if (kind, sensor) not in self._files and len(self._files) >= self._max_sensors:
            raise InputError(f"there are more than max_sensors = {self._max_sensors} feeds")
        content = capture.encode_payload(payload)
        self._reserve(len(header) + len(content))
        # Taken out while it is written, so that nothing is ever appended to half a frame.
        file = self._files.pop((kind, sensor), None)
        if file is None or self._is_finished(file):
            file, content = self._new_file(sensor), header + content
        with file.path.open("ab") as stream:
            stream.write(content)
        file.size += len(content)
        self._files[kind, sensor] = file

    def _reserve(self, size: int) -> None:
        if size > self._room_bytes:
            wanted = max(size, self._file_bytes)
            oldest_first = sorted(self._folder.glob(_OWN_FILES), key=lambda path: path.name)
            if not make_room(oldest_first, self._folder, self._quota_bytes, wanted):
                raise InputError(f"the disk of {self._folder} is nearly full, and alarms come first")
            self._room_bytes, self._problem = wanted, None
        self._room_bytes -= size

    def _is_finished(self, file: _OpenFile) -> bool:
        is_old = time.monotonic() - file.started > _LONGEST_FILE_S
        return file.size >= self._file_bytes or is_old or not file.path.exists()

    def _new_file(self, sensor: str) -> _OpenFile:
        self._number += 1
        stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        path = self._folder / sensor / f"{self._number:0{_NUMBER_DIGITS}}_{stamp}{capture.SUFFIX}"
        path.parent.mkdir(exist_ok=True)
        return _OpenFile(path, time.monotonic())
