"""The sound behind each sonar alarm: `evidence/<alarm id>.msgpack`, the oldest giving way first."""

import os
from pathlib import Path

from halocline.files.disk import make_room, write_atomically
from halocline.packing import State, pack, unpack
from halocline.wire.findings import Evidence

FORMAT = 1
_DATE_STEP_NS = 2 * 10**9  # the coarsest that a file system keeps


class EvidenceStore:
    def __init__(self, folder: Path, quota_bytes: float) -> None:
        folder.mkdir(exist_ok=True)
        self._folder = folder
        self._quota_bytes = quota_bytes

    def holds(self, alarm_id: str) -> bool:
        return self._path(alarm_id).exists()

    def read(self, alarm_id: str) -> State:
        stored = unpack(self._path(alarm_id).read_bytes())
        return {name: stored[name] for name in ("wav", "beam", "time")}

    def store(self, alarm_id: str, evidence: Evidence) -> None:
        """An alarm keeps its first clip. With no room, it gets none."""
        content = pack({"format": FORMAT, **evidence.model_dump(include={"wav", "beam", "time"})})
        if not self.holds(alarm_id) and self.give_way(len(content)):
            newest_ns = max((file.stat().st_mtime_ns for file in self._folder.iterdir()), default=0)
            write_atomically(path := self._path(alarm_id), content)
            # Clips give way in the order of their dates, which must rise even if the clock went back.
            if path.stat().st_mtime_ns <= newest_ns:
                os.utime(path, ns=(newest_ns + _DATE_STEP_NS,) * 2)

    def give_way(self, incoming_bytes: int = 0) -> bool:
        oldest_first = sorted(self._folder.glob("*.msgpack*"), key=lambda file: file.stat().st_mtime)
        return make_room(oldest_first, self._folder, self._quota_bytes, incoming_bytes)

    def _path(self, alarm_id: str) -> Path:
        return self._folder / f"{alarm_id}.msgpack"
