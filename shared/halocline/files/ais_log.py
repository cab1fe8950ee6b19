"""Recorded AIS: NMEA sentences with their times, or a table of positions."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, tzinfo
from functools import lru_cache
from heapq import merge
from pathlib import Path

import numpy as np

from halocline.errors import InputError
from halocline.files.stamps import parse_time
from halocline.files.table import MAX_BYTES, read_columns
from halocline.site.ais import MAX_LINE, AisDecoder, AisReport
from halocline.site.ships import LASTS_S, LASTS_SLOW_S

_SENTENCE = re.compile(r"[!$][A-Z]{2}VD[MO],[^*]*\*?\w{0,2}")
_UNIX = re.compile(r"(?<![\w.])([12]\d{9})(?:(\d{3})|(\.\d+))?(?![\d])")
_TAGGED = re.compile(r"[\\,]c:(\d{1,10})(?:(\d{3})|(\.\d+))?(?!\d)")
_DATED = re.compile(r"\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[-+]\d\d:?\d\d)?")
_SPREADSHEET_DAYS = (25569, 73051)  # 1970 and 2100
_SPELLINGS = {
    **dict.fromkeys(["base_date_time", "timestamp", "time", "datetime", "time_utc"], "basedatetime"),
    **dict.fromkeys(["latitude", "latitude_deg"], "lat"),
    **dict.fromkeys(["longitude", "longitude_deg"], "lon"),
    **dict.fromkeys(["vessel_name", "name", "shipname"], "vesselname"),
}


def time_on(line: str, timezone: tzinfo = UTC) -> float | None:
    r"""From a tag block, or a date or Unix time before or after the sentence.

    >>> time_on(r"\s:pier,c:1700000000*00\!AIVDM,1,1,,A,1,0*00")
    1700000000.0
    >>> time_on("!AIVDM,1,1,,A,1,0*00,1700000000500")
    1700000000.5
    """
    rest = _SENTENCE.sub(" ", line[:MAX_LINE])
    if found := _TAGGED.search(rest) or _UNIX.search(rest):
        return float(found[1]) + float(found[2] or 0) / 1000 + float(found[3] or 0)
    if found := _DATED.search(rest):
        with suppress(InputError):
            return parse_time(found[0].replace("/", "-"), timezone)
    return None


class AisLog:
    """Hands out the reports of some files as the sound reaches their times."""

    def __init__(self, paths: Sequence[Path]) -> None:
        """Times with no zone are UTC, as AIS keeps them."""
        self._names = ", ".join(path.name for path in paths)
        self._decoders = [AisDecoder() for _ in paths]
        self._bad_rows = self._used = 0
        self._reports = merge(*map(self._open, paths, self._decoders), key=lambda report: report.time)
        self._next = next(self._reports, None)
        if self._next is None:
            raise InputError(f"{self._names}: no AIS report can be read")

    def until(self, time: float) -> list[AisReport]:
        """Those that bear on this time, if not yet given. The next ones do, as a ship lies between two."""
        reports, names = [], {}
        while self._next and self._next.time <= time + LASTS_S:
            report, self._next = self._next, next(self._reports, None)
            if report.time >= time - LASTS_SLOW_S:
                reports.append(report)
            elif report.name:
                names[report.mmsi] = report._replace(latitude_deg=None, longitude_deg=None)
        self._used += len(reports)
        return [*names.values(), *reports]

    @property
    def notes(self) -> list[str]:
        bad = self._bad_rows + sum(decoder.bad for decoder in self._decoders)
        notes = [f"{self._names}: {bad} AIS lines could not be read, and were dropped"] * bool(bad)
        return notes + [f"{self._names} has no AIS from the time of the recordings"] * (not self._used)

    def _open(self, path: Path, decoder: AisDecoder) -> Iterator[AisReport]:
        try:
            if path.stat().st_size > MAX_BYTES:
                raise InputError(f"{path} is larger than {MAX_BYTES >> 30} GiB; split it")
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                if not _SENTENCE.search(file.read(2**16)):
                    return self._table(path)
                file.seek(0)
                lines, time = [], None
                for line in file:
                    own = time_on(line)  # the later parts of a message, and some loggers' lines, have none
                    if (time := time if own is None else own) is not None:
                        lines.append((time, line[: MAX_LINE + 1]))
                    else:
                        decoder.bad += bool(_SENTENCE.search(line[:MAX_LINE]))
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from error
        if not lines:
            raise InputError(
                f"{path}: its sentences have no times; log a tag block, a date or Unix seconds with each"
            )
        lines.sort(key=lambda entry: entry[0])
        return (report for entry in lines if (report := decoder.push(*entry)))

    def _table(self, path: Path) -> Iterator[AisReport]:
        names: dict[str, int] = {}
        optional = ["sog", "cog", "vesselname", "length"]
        columns = read_columns(
            path,
            ["mmsi", "basedatetime", "lat", "lon"],
            optional,
            may_be_empty=["mmsi", "basedatetime", "lat", "lon", *optional],
            spellings=_SPELLINGS,
            parsers={
                "basedatetime": lru_cache(4096)(_seconds),
                "vesselname": lambda name: names.setdefault(name, len(names)),
            },
        )
        empty = np.full(len(columns["mmsi"]), np.nan)
        order = ("basedatetime", "mmsi", "lat", "lon", *optional)
        table = np.column_stack([columns.get(name, empty) for name in order])
        good = np.isfinite(table[:, 0]) & (np.abs(table[:, 1:4]) <= (2**30 - 1, 90, 180)).all(axis=1)
        self._bad_rows += int((~good).sum())
        table, named = table[good], list(names)
        return (_row(row.tolist(), named) for row in table[table[:, 0].argsort(kind="stable")])


def _seconds(text: str) -> float:
    """From a date, Unix seconds or milliseconds, or the day number that a spreadsheet makes of a date."""
    if not text.replace(".", "", 1).isdecimal():
        return parse_time(text.replace("/", "-") if _DATED.match(text) else text, UTC)
    number = float(text)
    if _SPREADSHEET_DAYS[0] < number < _SPREADSHEET_DAYS[1]:
        return float(round((number - _SPREADSHEET_DAYS[0]) * 86400))
    if not 1e8 < (seconds := number / 1000 if number > 1e12 else number) < 1e10:
        raise InputError(f"the time {text!r:.40} should look like 2024-05-01T12:00:00Z, or be Unix seconds")
    return seconds


def _row(values: list[float], names: list[str]) -> AisReport:
    time, mmsi, latitude, longitude, speed, course, name, length = values
    course += 409.6 * (course < 0)  # some archives store the 12 bits of a course as signed
    return AisReport(
        time,
        abs(int(mmsi)),
        latitude,
        longitude,
        speed if 0 <= speed < 102.25 else None,
        course if 0 <= course < 360 else None,
        None if math.isnan(name) else names[int(name)].strip()[:80] or None,
        length if 0 < length < 1000 else None,
    )
