"""Gathers what the archive keeps, and turns writing and reading it into jobs."""

import logging
import math
import sqlite3
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from halocline.arrays import Floats
from halocline.stages import Job, JobDone, Output
from halocline.wire.queries import Answer, Query
from halocline.wire.spectra import Spectra, power_levels
from halocline_services.stages.views import lofargram
from halocline_services.stages.views.archive import Archive, ArchiveChunk, NotKeptError
from halocline_services.stages.views.pictures import CACHED_BINS, Pictures
from halocline_services.stages.views.tracks import ContactPaths

log = logging.getLogger(__name__)

KEPT_S = 25 * 3600  # a day and a change of watch
CHUNK_S = 60
LONGEST_ROW_S = 540  # a chunk's seconds must still be in the bearing-time record when it is written
PACKING = 0.75  # the share of SQLite's pages that is sure to hold data
TRACK_BYTES_PER_S = 160  # ten contacts at all times
MAX_WAITING_JOBS = 64


def row_length_s(beams: int, bins: int, quota_bytes: float) -> int:
    """The shortest lofargram rows with which the quota holds a day."""
    spare_bytes_per_s = PACKING * quota_bytes / KEPT_S - (beams + 8 + TRACK_BYTES_PER_S)
    return min(math.ceil(beams * (bins + 1) / 2 / max(spare_bytes_per_s, 1)), LONGEST_ROW_S)


class Archivist:
    """Lasts as long as its `Pictures`, and passes each second on to them."""

    def __init__(self, folder: Path, quota_bytes: float, pictures: Pictures, paths: ContactPaths) -> None:
        self._folder, self._quota_bytes, self._pictures, self._paths = folder, quota_bytes, pictures, paths
        self.written_until = -math.inf
        self._total_power: Floats = np.zeros(pictures.newest.levels.shape, np.float32)
        self._row_s = row_length_s(pictures.beams, pictures.newest.levels.shape[1], quota_bytes)
        self._summed_s = 0
        self._rows: list[tuple[float, int, lofargram.Bytes]] = []

    def add(self, spectra: Spectra) -> Iterator[Job]:
        if (
            spectra.time - self._pictures.time > 1.5
        ):  # no row spans a gap, and a long one would empty the record
            self._end_row()
            if spectra.time - self.written_until > CHUNK_S:
                yield from self.write()
        self._pictures.add(spectra, self._total_power)
        self._summed_s += 1
        if self._summed_s == self._row_s:
            self._end_row()
            if len(self._rows) * self._row_s >= CHUNK_S:
                yield from self.write()

    def write(self) -> Iterator[Job]:
        """All that is new, with a short last row if need be."""
        self._end_row()
        if chunk := self._unwritten():
            self.written_until, self._rows = self._pictures.time, []
            yield Job(
                "keep", partial(Archive(self._folder, self._pictures.newest).keep, chunk, self._quota_bytes)
            )

    def look_back(self, query: Query) -> Iterator[Job]:
        archive = Archive(self._folder, self._pictures.newest, self._unwritten())
        yield Job("look_back", partial(_answer, query, archive))

    def _unwritten(self) -> ArchiveChunk | None:
        pictures, slots = self._pictures, self._pictures.bearings.slots(self.written_until)
        if not slots.size:
            return None
        # A second's findings may come after its spectra, so tracks overlap the last chunk.
        tracks = self._paths.tracks(self.written_until - 1.5, pictures.time)
        body = {
            "times": pictures.bearings.times[slots],
            "levels": pictures.bearings.rows[slots],
            "tracks": [(track.key, np.array(track.times), np.array(track.beams)) for track in tracks],
            "heading_deg": pictures.newest.heading_deg,
            "ends": np.array([end for end, _, _ in self._rows]),
            "lengths_s": np.array([length_s for _, length_s, _ in self._rows]),
        }
        return ArchiveChunk(body, [row for _, _, row in self._rows])

    def _end_row(self) -> None:
        if self._summed_s:
            power = self._total_power
            power *= np.float32(1 / self._summed_s)
            parts = np.array_split(power, min(power.size // CACHED_BINS + 1, len(power)))
            row = np.vstack([lofargram.packed(power_levels(part) * (part[:, :1] > 0)) for part in parts])
            self._rows.append((self._pictures.time, self._summed_s, row))
            power[:], self._summed_s = 0, 0


class ArchiveJobs:
    """Counts the jobs that wait, so that a slow disk cannot fill the memory, and remembers a failure."""

    def __init__(self, sensor: str) -> None:
        self._sensor, self._waiting = sensor, 0
        self.failure: str | None = None

    def start(self, jobs: Iterator[Job]) -> Iterator[Job]:
        for job in jobs:
            if job.name == "keep" and self.busy:
                self._fail("the disk is too slow")
            else:
                self._waiting += 1
                yield job

    def finish(self, done: JobDone) -> Iterator[Output]:
        self._waiting -= 1
        if done.name == "keep" and done.error:
            self._fail(str(done.error))
        elif done.name == "keep":
            self.failure = None
        elif done.error:
            raise done.error
        else:
            yield done.result

    @property
    def busy(self) -> bool:
        return self._waiting >= MAX_WAITING_JOBS

    def _fail(self, cause: str) -> None:
        if not self.failure:
            log.error("the pictures of %s cannot be kept: %s", self._sensor, cause)
        self.failure = cause


def _answer(query: Query, archive: Archive) -> Answer:
    given = query.parameters
    span = given.get("end") or archive.newest.time, given["span_s"]
    try:
        view = archive.lofargram(given["beam"], *span) if "beam" in given else archive.bearing_time(*span)
    except NotKeptError as error:
        return query.refuse(404, str(error))
    except (OSError, sqlite3.Error) as error:
        return query.refuse(503, f"the archive cannot be read: {error}")
    return query.answer(view.model_dump())
