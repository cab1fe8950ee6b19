"""A day or more of the bearing-time record and the lofargrams, in SQLite under a quota.

A chunk is about a minute of one format. Its lofargrams are stored by beam, so that one can be read alone.
"""

import math
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from halocline.arrays import Floats
from halocline.packing import State, pack, unpack
from halocline.wire.spectra import Spectra
from halocline.wire.views import BearingTime, ContactTrack, Lofargram
from halocline_services.stages.views import bearing_time, lofargram
from halocline_services.stages.views.lofargram import Bytes

VERSION = 1
MOST_ROWS = 720  # in an answer: about one for each pixel
_BEAMS = 2**16  # a lofargram's id is its chunk's times this, plus its beam
_OVERLAPS = "format = ? AND end > ? AND start < ?"
_SCHEMA = """
CREATE TABLE IF NOT EXISTS chunks (id INTEGER PRIMARY KEY, format TEXT, start REAL, end REAL, body BLOB);
CREATE INDEX IF NOT EXISTS by_time ON chunks (format, end);
CREATE TABLE IF NOT EXISTS lofargrams (id INTEGER PRIMARY KEY, body BLOB);
"""


class NotKeptError(Exception):
    """The archive has nothing from the time that was asked for."""


@dataclass(frozen=True)
class ArchiveChunk:
    body: State
    """The seconds' `times` and `levels`, `tracks`, `heading_deg`, and the rows' `ends` and `lengths_s`."""
    lofargrams: list[Bytes]
    """Rows of (beams, packed bins)."""


@dataclass(frozen=True)
class Archive:
    """For the format of `newest`. Each source has its own file, so a replay never pushes out live history."""

    folder: Path
    newest: Spectra
    unwritten: ArchiveChunk | None = None

    def keep(self, chunk: ArchiveChunk, quota_bytes: float) -> None:
        """It replaces what covers its time. Those written longest ago make room, whatever their date."""
        start, end = chunk.body["times"][0] - 1, chunk.body["times"][-1]
        with self._opened() as db:
            replaced = db.execute(
                f"SELECT id FROM chunks WHERE {_OVERLAPS}", (self._format, start + 0.5, end - 0.5)
            )
            for (old,) in replaced.fetchall():
                _delete(db, old)
            added = "INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?)"
            id = db.execute(added, (self._format, start, end, pack(chunk.body))).lastrowid or 0
            by_beam = np.stack(chunk.lofargrams, axis=1) if chunk.lofargrams else np.zeros((0, 0))
            rows = ((id * _BEAMS + beam, one.tobytes()) for beam, one in enumerate(by_beam))
            db.executemany("INSERT INTO lofargrams VALUES (?, ?)", rows)
            while _used_bytes(db) > quota_bytes and (
                old := db.execute("SELECT min(id) FROM chunks").fetchone()[0]
            ):
                _delete(db, old)
            db.executescript("PRAGMA incremental_vacuum")

    def bearing_time(self, end: float, span_s: float) -> BearingTime:
        """A row of several seconds has the highest of each beam, so that nothing brief is lost."""
        chunks = sorted(
            (chunk for chunk, _ in self._within(end, span_s)), key=lambda chunk: chunk["times"][0]
        )
        chunks = [chunk for chunk in chunks if chunk["times"][-1] > end - span_s and chunk["times"][0] <= end]
        if not chunks:
            raise NotKeptError("nothing is kept from that time")
        row_s = math.ceil(span_s / MOST_ROWS)
        times, levels = (np.concatenate([chunk[name] for chunk in chunks]) for name in ("times", "levels"))
        rows = _row_of(times, end, row_s)
        inside = (rows >= 0) & (rows < span_s / row_s)
        filled, firsts = np.unique(-rows[inside], return_index=True)
        if not filled.size:
            raise NotKeptError("nothing is kept from that time")
        tracks: dict[str, dict[int, tuple[float, float]]] = {}
        for key, times, beams in (track for chunk in chunks for track in chunk["tracks"]):
            shown = (times > end - span_s) & (times <= end)
            points = zip(times[shown].tolist(), beams[shown].tolist(), strict=True)
            tracks.setdefault(key, {}).update(
                zip(_row_of(times[shown], end, row_s).tolist(), points, strict=True)
            )
        return BearingTime(
            **self._stamp(end, row_s),
            **bearing_time.axes(self.newest.layout, chunks[len(chunks) // 2]["heading_deg"]),
            times=end + filled * float(row_s),
            levels=np.maximum.reduceat(levels[inside], firsts),
            tracks=[
                ContactTrack(
                    key=key, times=[at for at, _ in points.values()], beams=[on for _, on in points.values()]
                )
                for key, points in tracks.items()
                if points
            ],
        )

    def lofargram(self, beam: int, end: float, span_s: float) -> Lofargram:
        """A stored row fills each row of the answer that it covers, and rows that share one are averaged."""
        newest, row_s = self.newest, math.ceil(span_s / MOST_ROWS)
        sums = np.zeros((math.ceil(span_s / row_s), newest.first_bin + newest.levels.shape[1]), np.float32)
        counts, averaged_s = np.zeros(len(sums), int), row_s
        for chunk, stored in self._within(end, span_s, beam):
            if not stored:
                continue
            rows = np.frombuffer(stored, np.uint8).reshape(len(chunk["ends"]), -1)
            levels = lofargram.unpacked(rows, newest.first_bin, newest.levels.shape[1])
            averaged_s = max(averaged_s, int(chunk["lengths_s"].max()))
            lasts = _row_of(chunk["ends"], end, row_s)
            firsts = _row_of(chunk["ends"] - chunk["lengths_s"] + 1, end, row_s)
            for row, first, last in zip(levels, firsts.tolist(), lasts.tolist(), strict=True):
                covered = slice(max(last, 0), max(first + 1, 0))
                sums[covered] += row
                counts[covered] += 1
        filled = np.flatnonzero(counts)[::-1]
        if not filled.size:
            raise NotKeptError("no lofargram is kept from that time")
        return Lofargram(
            **self._stamp(end, row_s),
            **lofargram.axes(beam, newest.bin_hz),
            averaged_s=averaged_s,
            times=end - filled * float(row_s),
            levels=np.rint(sums[filled] / counts[filled, None]).astype(np.uint8),
        )

    @property
    def _format(self) -> str:
        newest = self.newest
        return f"{newest.layout.kind} {newest.levels.shape} {newest.first_bin} {newest.bin_hz}"

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / f"v{VERSION}_{self.newest.source}.sqlite"
        try:
            with closing(sqlite3.connect(path)) as db:
                db.executescript(f"PRAGMA auto_vacuum = INCREMENTAL; {_SCHEMA}")
                with db:
                    yield db
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                path.replace(path.with_suffix(".corrupt"))  # so that the next minute can be kept
            raise

    def _within(
        self, end: float, span_s: float, beam: int | None = None
    ) -> Iterator[tuple[State, bytes | None]]:
        """Each chunk's body, with the beam's lofargram. Some reach outside the span."""
        wanted = f"""SELECT chunks.body, lofargrams.body FROM chunks
            LEFT JOIN lofargrams ON lofargrams.id = chunks.id * {_BEAMS} + ? WHERE {_OVERLAPS}"""
        newer = self.unwritten
        first, last = newer.body["times"][[0, -1]] if newer else (math.inf, math.inf)
        with self._opened() as db:
            for body, stored in db.execute(wanted, (beam, self._format, end - span_s, end)):
                chunk = unpack(body)
                # A replay that is played again has not yet replaced these.
                if chunk["times"][-1] < first or chunk["times"][0] > last:
                    yield chunk, stored
        if newer:
            yield (
                newer.body,
                None if beam is None else b"".join(row[beam].tobytes() for row in newer.lofargrams),
            )

    def _stamp(self, end: float, row_s: int) -> dict[str, Any]:
        return {"time": end, "source": self.newest.source, "record": f"past-{end}", "row_s": row_s}


def _row_of(times: Floats, end: float, row_s: int) -> Any:
    """Counted back from the row that ends at `end`, for the seconds that end at `times`."""
    return np.floor((end - times + 0.5) / row_s).astype(int)


def _delete(db: sqlite3.Connection, id: int) -> None:
    db.execute("DELETE FROM chunks WHERE id = ?", (id,))
    db.execute("DELETE FROM lofargrams WHERE id >= ? AND id < ?", (id * _BEAMS, (id + 1) * _BEAMS))


def _used_bytes(db: sqlite3.Connection) -> int:
    pages, free, size = (
        db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
    )
    return int((pages - free) * size)
