"""One account of a feed from those of its parts. Where two overlap, the earlier counts: it had a past."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

from halocline.wire.alarm_events import Event
from halocline.wire.details import details_of
from halocline_services.analysis.effort import Effort
from halocline_services.analysis.logbook import Rows, prominence, span_of
from halocline_services.analysis.offline import Offline
from halocline_services.analysis.report.sound_samples import joined_sound_map, with_earlier_contacts
from halocline_services.analysis.tally import Tally
from halocline_services.settings import Settings
from halocline_services.stages.recognise.memory import ContactMemory

_SAME_START_S = 8.0
_MOST_LIKENESSES = 3
_OF_ITS_START = (
    *("id", "contact_id", "raised_time", "offset_s", "first_heard_time", "file", "file_offset_s"),
    *("path", "begin_file", "begin_file_offset_s", "begin_s", "similar"),
)
_OF_ITS_END = ("event", "time", "state", "reason", "last_heard_time", "end_s")


def join(tallies: Iterator[Tally], sensor: str, settings: Settings) -> Tally:
    """The first tally takes in the others."""
    whole = next(tallies)
    if not whole.states:
        return whole
    remembered_contacts = settings.for_sensor(sensor).remembered_contacts
    memory = _memory_of(whole, remembered_contacts)
    continued: dict[str, str] = {}
    sound_map = whole.states["sound_map"]
    for later in tallies:
        sound_map = with_earlier_contacts(later.states["sound_map"], sound_map)
        own = _memory_of(later, remembered_contacts)
        for rows, more in (whole.alarms, later.alarms), (whole.passages, later.passages):
            continued |= _take_rows(whole, rows, more, later, (memory, own))
        for key in own.contacts.keys() & later.passages.packed.keys() & whole.passages.packed.keys():
            memory.keep(own.contacts[key], own.catalogue[key])
        whole.still_open = {continued.get(key, key) for key in later.still_open}
        _take_the_rest(whole, later)
    ids = {key: f"{sensor}-{number}-offl" for number, (key, _) in enumerate(whole.alarms.items(), 1)}
    ids |= {key: ids[earlier] for key, earlier in continued.items() if earlier in ids}
    for rows in whole.alarms, whole.passages:
        _rename(rows, ids, known=whole.passages.packed.keys() | ids.keys())
    if whole.pictures and sound_map:
        alarm_ids = {key: row.get("id") for key, row in whole.passages.items()}
        whole.pictures.updates |= joined_sound_map(
            Offline(sensor, settings, ["sound_map"]), sound_map, alarm_ids
        )
    return whole


def _take_rows(
    whole: Tally, rows: Rows, more: Rows, later: Tally, memories: tuple[ContactMemory, ContactMemory]
) -> dict[str, str]:
    """Returns the keys of the later rows that continue earlier ones, each with the earlier one's."""
    left_open = {key: row for key, row in rows.items() if key in whole.still_open}
    ongoing = {key: row for key, row in more.items() if span_of(row)[0] < whole.until < span_of(row)[1]}
    continued = dict(_pairs(left_open, ongoing))
    for key, row in left_open.items():
        if key in continued.values():
            continue
        if row.get("event"):  # it had fallen silent, and would soon have cleared
            rows.put(key, rows.packed[key][0], row | {"event": "cleared", "state": "returned_unacknowledged"})
    after = max((order for order, _ in rows.packed.values()), default=0) if rows is whole.alarms else 0
    for key, row in more.items():
        if earlier := continued.get(key):
            rows.put(
                earlier, rows.packed[earlier][0], _merged(left_open[earlier], row, later.coverage.effort)
            )
        elif span_of(row)[1] > whole.until:
            rows.put(key, after + more.packed[key][0], _with_earlier_likenesses(row, *memories))
    return continued


def _pairs(earlier: Mapping[str, Event], later: Mapping[str, Event]) -> Iterator[tuple[str, str]]:
    """Both parts heard the same sea, so each thing is paired with the likest of its kind."""
    costs = sorted(
        (cost, after_key, before_key)
        for before_key, before in earlier.items()
        for after_key, after in later.items()
        if (cost := _unlikeness(before, after))
    )
    taken_before, taken_after = set(), set()
    for _, after_key, before_key in costs:
        if before_key not in taken_before and after_key not in taken_after:
            taken_before.add(before_key)
            taken_after.add(after_key)
            yield after_key, before_key


def _unlikeness(before: Event, after: Event) -> tuple[bool, bool, int, float] | None:
    """None if they cannot be one thing."""
    if any(before.get(key) != after.get(key) for key in ("kind", "fault")):
        return None
    is_apart = details_of(before).separation(details_of(after)) > 1
    lines_hz = after.get("tonals_hz", ())
    shared = sum(
        any(math.isclose(hz, other, rel_tol=0.02) for other in lines_hz) for hz in before.get("tonals_hz", ())
    )
    apart_s = abs(span_of(before)[0] - span_of(after)[0])
    if apart_s > _SAME_START_S and lines_hz and before.get("tonals_hz") and not shared:
        return None
    return apart_s > _SAME_START_S, is_apart, -shared, apart_s


def _merged(before: Event, after: Event, effort: Effort) -> Event:
    (began, handed_over), (resumed, ended) = span_of(before), span_of(after)
    row, heard_s = after, after["duration_s"]
    if resumed > began + _SAME_START_S:  # the later part did not hear all of it
        new_s, all_s = (
            sum(b - a for a, b in effort.within([(time, ended)])) for time in (handed_over, resumed)
        )
        row = max(before, after, key=prominence)
        heard_s = round(before["duration_s"] + after["duration_s"] * min(new_s / (all_s or 1), 1), 3)
    row = row | {key: heard_s for key in ("duration_s", "heard_s") if key in row}
    row |= {key: before[key] for key in _OF_ITS_START if before.get(key) is not None}
    return row | {key: after[key] for key in _OF_ITS_END if key in after}


def _memory_of(tally: Tally, capacity: int) -> ContactMemory:
    memory = ContactMemory(capacity)
    if recognition := tally.states["detect"].get("recognition"):
        memory.restore(recognition["memory"])
    return memory


def _with_earlier_likenesses(row: Event, earlier: ContactMemory, own: ContactMemory) -> Event:
    if (key := row.get("contact_id", "")) not in own.catalogue:
        return row
    found = [likeness.model_dump() for likeness in earlier.similar(own.catalogue[key], but=[key])]
    best_first = sorted(row["similar"] + found, key=lambda likeness: -likeness["similarity"])
    return row | {"similar": best_first}


def _rename(rows: Rows, ids: Mapping[str, str], known: set[str]) -> None:
    """Alarms are numbered through the feed, and no likeness names what an overlap repeated."""
    for key, row in rows.items():
        if row.get("id"):
            row["id"] = ids.get(row["id"])
        if "similar" in row:
            kept = {ids.get(one["id"], one["id"]): one for one in row["similar"] if one["id"] in known}
            row["similar"] = [one | {"id": id} for id, one in kept.items()][:_MOST_LIKENESSES]
        rows.put(key, rows.packed[key][0], row)


def _take_the_rest(whole: Tally, later: Tally) -> None:
    whole.coverage.hand_over(whole.until, later.coverage)
    if whole.status and later.status:
        counts = {
            name: getattr(whole.status, name) + getattr(later.status, name)
            for name in ("frames_rejected", "frames_lost", "frames_ignored")
        }
        rejection = later.status.last_rejection or whole.status.last_rejection
        whole.status = later.status.model_copy(update=counts | {"last_rejection": rejection})
    whole.status, whole.until = whole.status or later.status, later.until
    whole.error, whole.resumed_time = whole.error or later.error, whole.resumed_time or later.resumed_time
    whole.notes, whole.left_out = whole.notes + later.notes, later.left_out | whole.left_out
    if whole.pictures and later.pictures and later.pictures.sensor["kind"]:
        later.pictures.long_term.include(whole.pictures.long_term)
        start = {key: time for key, time in whole.pictures.sensor.items() if key == "start_time"}
        whole.pictures = replace(later.pictures, sensor=later.pictures.sensor | start)
