"""Alarms as CSV and as Raven selection tables."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

from halocline.wire.alarm_events import Event
from halocline.wire.details import EVENT_KEYS, class_of, details_of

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
ROW_KEYS = (
    *PLACE_COLUMNS,
    *("path", "channel", "feed_channel", "begin_s", "end_s", "begin_file", "begin_file_offset_s"),
    *("peak_file", "peak_file_offset_s", "clearest_time", "summary_where", "summary_what"),
)
"""What an analysis adds to an event."""
_FORMULA_STARTS = ("=", "+", "-", "@")
_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")


def alarm_columns(events: Iterable[Event]) -> list[str]:
    """The fixed columns, then what else these events' kinds export."""
    columns = dict.fromkeys(ALARM_COLUMNS)
    for event in events:
        columns |= dict.fromkeys(class_of(event.get("kind")).COLUMNS or _own_keys(event))
    return list(columns)


def alarms_csv(events: Sequence[Event], columns: Sequence[str] | None = None) -> str:
    """A row for each event. No cell runs as a formula in a spreadsheet."""
    columns = columns or alarm_columns(events)
    return table_text([columns, *([event.get(name) for name in columns] for event in events)])


def raven_table(alarms: Iterable[Event]) -> str:
    """The sounds among alarms, which need `PLACE_COLUMNS`, `path`, `channel`, `begin_s` and `end_s`.

    The last two count through the feed's files without their gaps, as Raven does with a file sequence.
    """
    rows: list[Sequence[Any]] = [RAVEN_COLUMNS]
    for alarm in alarms:
        if band_hz := details_of(alarm).selection_hz():
            box = (alarm["channel"] + 1, alarm["begin_s"], alarm["end_s"], *band_hz)
            place = (alarm["file"], alarm["path"], alarm["file_offset_s"])
            values = (alarm.get(key) for key in ("id", "beam", "bearing_deg", "tonals_hz", "snr_db"))
            rows.append((len(rows), "Spectrogram 1", *box, *place, *values))
    return table_text(rows, separator="\t")


def table_text(rows: Iterable[Iterable[Any]], separator: str = ",") -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([_cell(value) for value in row] for row in rows)
    return text.getvalue()


def _own_keys(event: Event) -> list[str]:
    return [key for key in event if key not in EVENT_KEYS and key not in ROW_KEYS]


def _item(item: Any) -> str:
    if isinstance(item, dict):
        return str(item.get("text") or " ".join(f"{key}={_item(part)}" for key, part in item.items()))
    return f"{item:g}" if isinstance(item, float) else str(item)


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return "" if value != value else round(value, 6)
    if isinstance(value, list | tuple):
        value = " | ".join(map(_item, value))
    if isinstance(value, dict):
        value = _item(value)
    if isinstance(value, str):
        # Where a spreadsheet splits at semicolons or line ends, what follows one starts a cell too.
        pieces = _BLANKS.sub(" ", value).strip().split(";")
        return ";".join(
            f"'{piece}" if piece.lstrip(' "').startswith(_FORMULA_STARTS) else piece for piece in pieces
        )
    return value
