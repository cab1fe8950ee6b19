"""An outcome as a few lines to read."""

from collections.abc import Iterator

from halocline_services.analysis.logbook import span_of, unix_s
from halocline_services.analysis.outcome import FeedOutcome


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def summary_lines(outcome: FeedOutcome) -> Iterator[str]:
    yield ": ".join(filter(None, (outcome.sensor, outcome.description, _verdict(outcome))))
    yield from _alarm_lines(outcome) if outcome.alarms else ()
    yield from (f"  {remark}" for remark in outcome.remarks)


def _alarm_lines(outcome: FeedOutcome) -> Iterator[str]:
    several_files = any(
        row.get("file_offset_s", row["offset_s"]) != row["offset_s"] for row in outcome.alarms
    )
    table = [("from", "to", "alarm", "where", "what")]
    for row in outcome.alarms:
        in_file = f" ({row['begin_file']} at {_clock(row['begin_file_offset_s'])})" if several_files else ""
        from_s, until_s = (row["offset_s"] + time - unix_s(row["raised_time"]) for time in span_of(row))
        times = _clock(from_s), _clock(until_s) if row["event"] == "cleared" else "end"
        table.append(
            (*times, row["kind"].replace("_", " "), row["summary_where"], row["summary_what"] + in_file)
        )
    widths = [max(len(cell) for cell in column) for column in zip(*table, strict=True)]
    for cells in table:
        yield "  " + "  ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True)).rstrip()


def _verdict(outcome: FeedOutcome) -> str:
    """It says "no alarms" only if everything was judged."""
    count = len(outcome.alarms)
    if outcome.error or not (outcome.judged or count):
        return "NOT JUDGED"
    parts = [counted(count, "alarm") if count or not outcome.whole else "no alarms"]
    if held_back := sum(not passage.get("id") for passage in outcome.passages):
        parts.append(f"{counted(held_back, 'contact')} held back")
    if outcome.reach and not count:
        parts.append(outcome.reach)
    if not (outcome.whole and outcome.judged):
        parts.append("PARTLY NOT JUDGED" if outcome.judged else "NOT JUDGED")
    return ", ".join([*parts, "with warnings"] if outcome.warnings else parts)


def _clock(offset_s: float) -> str:
    minutes, seconds = divmod(round(abs(offset_s)), 60)
    hours, minutes = divmod(minutes, 60)
    return "-" * (offset_s < 0) + (
        f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"
    )
