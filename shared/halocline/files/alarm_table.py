"""Alarms as CSV and as Raven selection tables."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

from halocline.wire.alarm_events import Event

ALARM_COLUMNS = (
    *("id", "sequence", "event", "kind", "sensor", "source", "raised_time", "time", "state"),
    *("beam", "bearing_deg", "mirror_bearing_deg", "tonals_hz", "snr_db", "shaft_rate_hz", "blade_rate_hz"),
    *("x_m", "depth_m", "x_sd_m", "depth_sd_m", "contrast", "fault", "cause", "reason", "notes"),
)
PLACE_COLUMNS = ("file", "file_offset_s", "offset_s", "duration_s")
RAVEN_COLUMNS = (
    *("Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)", "High Freq (Hz)"),
    *(
        "Begin File",
        "Begin Path",
        "File Offset (s)",
        "Alarm",
        "Beam",
        "Bearing (deg)",
        "Tonals (Hz)",
        "SNR (dB)",
    ),
)
_FORMULA_STARTS = ("=", "+", "-", "@")
_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
_TONAL_MARGIN_HZ = 5.0  # so that a selection around one line has a height


def alarms_csv(events: Iterable[Event], columns: Sequence[str] = ALARM_COLUMNS) -> str:
    """A row for each event. No cell runs as a formula in a spreadsheet."""
    return table_text([columns, *([event.get(name) for name in columns] for event in events)])


def raven_table(alarms: Iterable[Event]) -> str:
    """Sonar contacts that have the keys of `PLACE_COLUMNS`, `path`, `channel`, `begin_s` and `end_s`.

    The last two count through the feed's files without their gaps, as Raven does with a file sequence.
    """
    rows: list[Sequence[Any]] = [RAVEN_COLUMNS]
    for number, alarm in enumerate(alarms, 1):
        tonals_hz, (low_hz, high_hz) = alarm["tonals_hz"], alarm["band_hz"]
        if tonals_hz:
            low_hz, high_hz = max(0.0, min(tonals_hz) - _TONAL_MARGIN_HZ), max(tonals_hz) + _TONAL_MARGIN_HZ
        box = (alarm["channel"] + 1, alarm["begin_s"], alarm["end_s"], low_hz, high_hz)
        place = (alarm["file"], alarm["path"], alarm["file_offset_s"])
        contact = (alarm["id"], alarm["beam"], alarm["bearing_deg"], tonals_hz, alarm["snr_db"])
        rows.append((number, "Spectrogram 1", *box, *place, *contact))
    return table_text(rows, separator="\t")


def table_text(rows: Iterable[Iterable[Any]], separator: str = ",") -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([_cell(value) for value in row] for row in rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return "" if value != value else round(value, 6)
    if isinstance(value, list | tuple):
        value = " | ".join(item["text"] if isinstance(item, dict) else f"{item:g}" for item in value)
    if isinstance(value, str):
        # Where a spreadsheet splits at semicolons or line ends, what follows one starts a cell too.
        pieces = _BLANKS.sub(" ", value).strip().split(";")
        return ";".join(
            f"'{piece}" if piece.lstrip(' "').startswith(_FORMULA_STARTS) else piece for piece in pieces
        )
    return value
