"""An array's heading over time, from a table with `heading_deg` and either `time` or `time_s`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, tzinfo
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from halocline.arrays import Floats
from halocline.errors import InputError
from halocline.files.stamps import parse_time
from halocline.files.table import read_columns
from halocline.wire.feeds import Frame, SonarFrame

EARLIEST_UNIX_S = 1e8  # early in 1973; smaller times count from the feed's first sample
MAX_GAP_S = 60.0  # a vessel can turn right round in more
REACH_S = 2.0  # that the first and last rows, and those beside a gap, hold for
_SPELLINGS = {"heading": "heading_deg", "timestamp": "time", "datetime": "time"}


@dataclass(frozen=True, eq=False)
class HeadingLog:
    path: Path
    times_s: Floats
    unwrapped_deg: Floats

    @classmethod
    def read(cls, path: Path, timezone: tzinfo = UTC) -> Self:
        """Rows may come in any order, and those with no heading are left out."""
        parsers = {"time": partial(_seconds, timezone), "time_utc": partial(_seconds, UTC)}
        names = ["time_s", *parsers]
        columns = read_columns(
            path, ["heading_deg"], names, may_be_empty=["heading_deg"], spellings=_SPELLINGS, parsers=parsers
        )
        times_s = next((columns[name] for name in names if name in columns), None)
        if times_s is None:
            raise InputError(f"{path}: a heading log needs the column time (ISO) or time_s")
        headings_deg = columns["heading_deg"]
        known = np.flatnonzero(~np.isnan(headings_deg))
        if not known.size or np.abs(headings_deg[known]).max() > 360:
            raise InputError(f"{path}: heading_deg must hold degrees from -360 to 360")
        rows = known[times_s[known].argsort(kind="stable")]
        return cls(path, times_s[rows], np.unwrap(headings_deg[rows], period=360))

    def at(self, time: float, feed_start_time: float) -> float | None:
        """Between rows the array turns steadily, the shorter way round. None where the log says nothing."""
        time -= feed_start_time if self.times_s[-1] < EARLIEST_UNIX_S else 0
        after = int(self.times_s.searchsorted(time))
        near = slice(max(after - 1, 0), after + 1)
        times_s = self.times_s[near]
        if np.abs(times_s - time).min() > REACH_S and not (
            len(times_s) == 2 and np.ptp(times_s) <= MAX_GAP_S
        ):
            return None
        return float(np.interp(time, times_s, self.unwrapped_deg[near]) % 360)

    def steer(
        self, frames: Iterable[Frame], notes: list[str], start_time: float | None = None
    ) -> Iterator[Frame]:
        """The frames, each with the heading at its middle. Sound that the log does not cover gets a note.

        `start_time` is the feed's, if the frames begin later.
        """
        uncovered_s = 0.0
        for frame in frames:
            start_time = frame.time if start_time is None else start_time
            if not isinstance(frame, SonarFrame):
                yield frame
            elif (heading_deg := self.at(frame.time + frame.duration_s / 2, start_time)) is None:
                uncovered_s += frame.duration_s
                yield frame
            else:
                yield frame.model_copy(update={"heading_deg": heading_deg})
        if uncovered_s:
            notes.append(
                f"{self.path} has no heading for {uncovered_s:.0f} s of the sound: bearings there use the "
                "last heading before, or are relative to the array"
            )


def _seconds(timezone: tzinfo, text: str) -> float:
    return float(text) if text.replace(".", "", 1).isdecimal() else parse_time(text, timezone)
