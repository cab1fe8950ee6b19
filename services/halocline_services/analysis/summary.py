"""Outcomes as a table to read, and as files for other programs."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from halocline.files.alarm_table import ALARM_COLUMNS, PLACE_COLUMNS, alarms_csv, raven_table
from halocline.wire.alarm_events import Event
from halocline_services.analysis.outcome import Alarm, Outcome

_TONALS_SHOWN = 6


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
        where, what = _describe(alarm, outcome.channel_name)
        in_file = f" ({row['file']} at {_clock(row['file_offset_s'])})" if several_files else ""
        until = _clock(alarm.last["offset_s"]) if alarm.last["event"] == "cleared" else "end"
        table.append((_clock(row["offset_s"]), until, row["kind"].replace("_", " "), where, what + in_file))
    widths = [max(len(cell) for cell in column) for column in zip(*table, strict=True)]
    for cells in table:
        yield "  " + "  ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True)).rstrip()


def write_alarm_tables(folder: Path, outcomes: Sequence[Outcome]) -> None:
    rows = [row for outcome in outcomes for row in outcome.rows]
    columns = [name for name in (*PLACE_COLUMNS, *ALARM_COLUMNS) if name not in ("sequence", "notes")]
    texts = {"alarms.csv": alarms_csv(rows, columns)}
    for outcome in outcomes:
        if outcome.kind == "sonar":
            contacts = (row for row in outcome.rows if row["kind"] == "sonar_contact")
            texts[f"{outcome.sensor}.selections.txt"] = raven_table(contacts)
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8", errors="replace", newline="")


def _describe(alarm: Alarm, channel_name: str) -> tuple[str, str]:
    def course(key: str) -> str:
        first, last = (f"{event[key]:z.1f}" for event in (alarm.first, alarm.last))
        return first if first == last else f"{first} to {last}"

    best = alarm.clearest
    if best["kind"] == "em_body":
        error = f"at best ±{best['x_sd_m']:.2g} m in x and ±{best['depth_sd_m']:.2g} m in depth"
        return f"x {course('x_m')} m, depth {course('depth_m')} m", f"{best['contrast']}, {error}"
    if best["kind"] != "sonar_contact":
        return "", best["cause"]
    where = f"beam {course('beam')}" if channel_name == "beam" else f"{channel_name} {best['beam']:.0f}"
    if None not in (alarm.first["bearing_deg"], alarm.last["bearing_deg"]):
        where += f", bearing {course('bearing_deg')}"
        if alarm.last["mirror_bearing_deg"] is not None:
            where += f" or {alarm.last['mirror_bearing_deg']:.1f}"
    return where, _sound(best)


def _sound(contact: Event) -> str:
    tonals_hz = contact["tonals_hz"]
    lines = ", ".join(f"{hz:.1f}" for hz in tonals_hz[:_TONALS_SHOWN])
    more = f" and {len(tonals_hz) - _TONALS_SHOWN} more" if len(tonals_hz) > _TONALS_SHOWN else ""
    rates = [f"{name} {hz:.1f} Hz" for name in ("shaft", "blade") if (hz := contact[f"{name}_rate_hz"])]
    return "; ".join([f"{contact['snr_db']:.0f} dB", f"{lines} Hz{more}" if lines else "broadband", *rates])


def _clock(offset_s: float) -> str:
    minutes, seconds = divmod(round(abs(offset_s)), 60)
    hours, minutes = divmod(minutes, 60)
    return "-" * (offset_s < 0) + (
        f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"
    )
