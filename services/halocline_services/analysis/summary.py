"""Outcomes as a table to read, and as files for other programs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from halocline.files.alarm_table import PLACE_COLUMNS, alarm_columns, alarms_csv, raven_table
from halocline.files.feed import Feed
from halocline.wire.details import details_of
from halocline_services.analysis.em_tables import EmTables
from halocline_services.analysis.outcome import Outcome


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def summary_lines(outcome: Outcome) -> Iterator[str]:
    count = len(outcome.alarms)
    verdict = counted(count, "alarm") if count else "no alarms"
    if outcome.error or not (outcome.judged or count):
        verdict = "NOT JUDGED"
    elif outcome.warnings:
        verdict += ", with warnings"
    yield ": ".join(filter(None, (outcome.sensor, outcome.description, verdict)))
    if not count:
        return
    several_files = any(row["file_offset_s"] != row["offset_s"] for row in outcome.rows)
    table = [("from", "to", "alarm", "where", "what")]
    for alarm, row in zip(outcome.alarms, outcome.rows, strict=True):
        where = details_of(alarm.first).where(details_of(alarm.last), outcome.channel_name)
        what = details_of(alarm.clearest).what()
        in_file = f" ({row['file']} at {_clock(row['file_offset_s'])})" if several_files else ""
        until = _clock(alarm.last["offset_s"]) if alarm.last["event"] == "cleared" else "end"
        table.append((_clock(row["offset_s"]), until, row["kind"].replace("_", " "), where, what + in_file))
    widths = [max(len(cell) for cell in column) for column in zip(*table, strict=True)]
    for cells in table:
        yield "  " + "  ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True)).rstrip()


def table_names(feeds: Iterable[Feed]) -> Iterator[str]:
    yield "alarms.csv"
    for feed in feeds:
        yield from (
            EmTables.file_names(feed.sensor) if feed.kind == "em" else [f"{feed.sensor}.selections.txt"]
        )


def write_alarm_tables(paths: Mapping[str, Path], outcomes: Sequence[Outcome]) -> None:
    rows = [row for outcome in outcomes for row in outcome.rows]
    columns = [name for name in (*PLACE_COLUMNS, *alarm_columns(rows)) if name not in ("sequence", "notes")]
    texts = {"alarms.csv": alarms_csv(rows, columns)}
    for outcome in outcomes:
        if outcome.kind == "sonar":
            texts[f"{outcome.sensor}.selections.txt"] = raven_table(outcome.rows)
    for name, text in texts.items():
        paths[name].write_text(text, encoding="utf-8", errors="replace", newline="")


def _clock(offset_s: float) -> str:
    minutes, seconds = divmod(round(abs(offset_s)), 60)
    hours, minutes = divmod(minutes, 60)
    return "-" * (offset_s < 0) + (
        f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"
    )
