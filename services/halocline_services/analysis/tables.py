"""The tables that `analyze --out` writes."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from halocline.files.alarm_table import PLACE_COLUMNS, alarm_columns, raven_table, table_text
from halocline.files.feed import Feed
from halocline.wire.alarm_events import Event
from halocline.wire.sonar_contact import SonarContact
from halocline.wire.times import iso
from halocline_services.analysis import site_log
from halocline_services.analysis.effort import DAY_S, HOUR_S, Span, seconds_in
from halocline_services.analysis.em_tables import EmTables
from halocline_services.analysis.logbook import is_vessel, unix_s
from halocline_services.analysis.outcome import FeedOutcome
from halocline_services.settings import Settings

_PASSAGE_COLUMNS = (
    *("sensor", "id", "first_heard_time", "peak_time", "last_heard_time", "heard_s", "level_db_re_1upa"),
    *("level_dbfs", "broadband_hz", "speed_m_s", "speed_sd_m_s", "closest_range_m", "closest_range_sd_m"),
    *("sound_class", "held_back", *(SonarContact.COLUMNS or ())),
    *("file", "file_offset_s", "peak_file", "peak_file_offset_s"),
)
_TRACK_COLUMNS = {
    **{key: key for key in ("track_number", "mmsi", "dark")},
    **{"ais_name": "name", "track_closest_range_m": "closest_range_m"},
}
_DAY_COLUMNS = (
    "sensor",
    "date",
    "hours_recorded",
    "hours_judged",
    "passages",
    "vessel_passages",
    "hours_with_vessel",
)

Table = Iterator[Sequence[Any]]


def table_names(feeds: Sequence[Feed], settings: Settings) -> Iterator[str]:
    yield from ("alarms.csv", "inputs.csv")
    if any(feed.kind == "sonar" for feed in feeds):
        yield from ("passages.csv", "days.csv")
    yield from [site_log.FILE] * settings.has_positions
    for feed in feeds:
        yield from EmTables.file_names(feed.sensor) if feed.kind == "em" else [_raven_name(feed.sensor)]


def write_tables(
    paths: Mapping[str, Path], outcomes: Sequence[FeedOutcome], sidecars: Iterable[Path]
) -> None:
    """`paths` says where to write each of `table_names`. EM tables were written during the analysis."""

    def write(name: str, text: str) -> None:
        paths[name].write_text(text, encoding="utf-8", errors="replace", newline="")

    write("alarms.csv", table_text(_alarms(outcomes)))
    if "passages.csv" in paths:
        write("passages.csv", table_text(_passages(outcomes)))
        write("days.csv", table_text(_days(outcomes)))
    write("inputs.csv", table_text(_inputs(outcomes, sidecars)))
    for outcome in outcomes:
        if outcome.kind == "sonar":
            others = (row for row in outcome.alarms if row["kind"] != "sonar_contact")
            write(
                _raven_name(outcome.sensor),
                raven_table(map(_from_its_start, chain(outcome.passages, others))),
            )


def vessel_spans(outcome: FeedOutcome) -> list[Span]:
    """When a vessel was heard. A passage that runs over a gap is not counted in it."""
    vessels = filter(is_vessel, outcome.passages)
    return outcome.effort.within(
        (unix_s(row["first_heard_time"]), unix_s(row["last_heard_time"])) for row in vessels
    )


def _raven_name(sensor: str) -> str:
    return f"{sensor}.selections.txt"


def _from_its_start(row: Event) -> Event:
    """Placed where its sound begins, and not where it was raised."""
    return row | {"file": row["begin_file"], "file_offset_s": row["begin_file_offset_s"]}


def _alarms(outcomes: Sequence[FeedOutcome]) -> Table:
    columns = alarm_columns(row for outcome in outcomes for row in outcome.alarms)
    yield (names := [name for name in (*PLACE_COLUMNS, *columns) if name not in ("sequence", "notes")])
    for outcome in outcomes:
        yield from ([row.get(name) for name in names] for row in outcome.alarms)


def _passages(outcomes: Sequence[FeedOutcome]) -> Table:
    """On a site, each has the verdict on its track."""
    sites = [outcome for outcome in outcomes if outcome.kind == "site"]
    verdicts = {
        contact: {column: track[key] for column, key in _TRACK_COLUMNS.items()}
        for site in sites
        for track in site.alarms
        for contact in (track["contacts"] if track["kind"] == "track" else ())
    }
    yield (names := list(dict.fromkeys([*_PASSAGE_COLUMNS, *(_TRACK_COLUMNS if sites else ())])))
    for outcome in outcomes:
        rows = (_from_its_start(row) | verdicts.get(row.get("id"), {}) for row in outcome.passages)
        yield from ([row.get(name) for name in names] for row in rows)


def _days(outcomes: Sequence[FeedOutcome]) -> Table:
    yield _DAY_COLUMNS
    for outcome in outcomes:
        effort, days = outcome.effort, outcome.effort.periods(DAY_S)
        all_spans = effort.recorded, effort.spans(judged=True), vessel_spans(outcome)
        hours = [(seconds_in(spans, days, DAY_S) / HOUR_S).tolist() for spans in all_spans]
        # A peak is stamped at the end of its second, so one at midnight belongs to the day before.
        peaks = Counter(
            ((unix_s(row["peak_time"]) - 1e-3) // DAY_S * DAY_S, is_vessel(row)) for row in outcome.passages
        )
        for day, recorded, judged, with_vessel in zip(days.tolist(), *hours, strict=True):
            found = peaks[day, True] + peaks[day, False], peaks[day, True], with_vessel
            yield (
                outcome.sensor,
                iso(day)[:10],
                recorded,
                judged,
                *(found if judged or found[0] else [None] * 3),
            )


def _inputs(outcomes: Sequence[FeedOutcome], sidecars: Iterable[Path]) -> Table:
    yield "path", "sensor", "status", "cause"
    for outcome in outcomes:
        for path, cause in outcome.inputs.items():
            yield str(path), outcome.sensor, "not judged" if cause else "judged", cause
    yield from ((str(path), None, "sidecar", None) for path in sidecars)
