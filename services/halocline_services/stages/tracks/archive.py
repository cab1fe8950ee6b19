"""The charts of the past, for scrolling back. These run as the stage's jobs."""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from halocline.packing import State, pack, unpack
from halocline.wire.site import SiteChart

EVERY_S = 5.0
SHOWN_FOR_S = 3 * EVERY_S  # a later time has no chart, rather than an old one
FILE = "charts-1.sqlite"  # the number is the format's version


def keep_chart(folder: Path, chart: SiteChart, hours: float) -> None:
    """Charts are pruned in the order of their writing, so a replay of old data cannot wipe the rest."""
    with _opened(folder) as db:
        packed = zlib.compress(pack(chart.model_dump()), 1)
        newest = db.execute("REPLACE INTO charts VALUES (?, ?)", [chart.time, packed]).lastrowid or 0
        db.execute("DELETE FROM charts WHERE rowid <= ?", [newest - hours * 3600 / EVERY_S])


def past_chart(folder: Path, time: float) -> State | None:
    """As a `PastChart`."""
    with _opened(folder) as db:
        query = "SELECT chart FROM charts WHERE time BETWEEN ? AND ? ORDER BY time DESC"
        found = db.execute(query, [time - SHOWN_FOR_S, time]).fetchone()
        (oldest,) = db.execute("SELECT min(time) FROM charts").fetchone()
    return {"oldest_time": oldest, "chart": unpack(zlib.decompress(found[0]))} if found else None


@contextmanager
def _opened(folder: Path) -> Iterator[sqlite3.Connection]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(folder / FILE)) as db, db:
            db.execute("CREATE TABLE IF NOT EXISTS charts (time REAL UNIQUE, chart BLOB)")
            yield db
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            (folder / FILE).replace(folder / f"{FILE}.corrupt")
        raise
