"""What goes into a report: what is needed to read it rightly, then details while there is room."""

import os
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from heapq import nlargest
from itertools import chain, islice, takewhile, zip_longest
from pathlib import Path

import numpy as np

from halocline.files.alarm_table import ROW_KEYS
from halocline.packing import State, pack
from halocline.wire.alarm_events import Event
from halocline.wire.details import class_of
from halocline.wire.findings import Fault
from halocline.wire.times import iso
from halocline_services.analysis.effort import HOUR_S, seconds_in
from halocline_services.analysis.logbook import is_vessel, prominence, span_of, unix_s
from halocline_services.analysis.outcome import FeedOutcome
from halocline_services.analysis.report.collector import FeedPictures
from halocline_services.analysis.report.excerpts import Excerpts
from halocline_services.analysis.report.sonar_views import MOST_LISTED
from halocline_services.analysis.tables import vessel_spans

ROOM_BYTES = 18 * 10**6  # compressed; as base64 and with the page's own code, under 30 MB
_SOUNDS_SHARE = 0.55  # of the room
_SHORTEST_DEPLOYMENT_S = 180.0  # with fewer than three minutes, a long-term average shows nothing
_MOST_WARNINGS = 200
_MOST_PASSAGES = 200  # of all feeds together


def report_contents(outcomes: Sequence[FeedOutcome], given: Iterable[Path], excerpts: Excerpts) -> State:
    """By path, what the console's modules would get from a gateway."""
    public = _without_folders(given)
    pictured = [(outcome, outcome.pictures) for outcome in outcomes if outcome.pictures]
    updates: State = {"/api/sensors": {"data": [_sensor(*pair, public) for pair in pictured]}}
    room = _Room(updates)
    for outcome, pictures in pictured:
        if deployment := _deployment(outcome, pictures):
            room.offer({f"/api/sensors/{outcome.sensor}/deployment": {"data": deployment}})
    listed = [row for outcome, _ in pictured for row in _other_alarms(outcome)]
    passages = list(islice(_in_turn(_passages(outcome) for outcome, _ in pictured), _MOST_PASSAGES))
    kept = {key: sound for _, pictures in pictured for key, sound in pictures.sounds.items()}
    sounds = excerpts.sounds([row for row in passages if row["id"] not in kept])
    sounds_until = room.used_bytes + _SOUNDS_SHARE * room.left_bytes
    for row in takewhile(lambda _: room.used_bytes <= sounds_until, passages):
        listed.append(row)
        if sound := kept.get(row["id"]) or next(sounds):
            room.offer({f"/api/alarms/{row['id']}/sound": {"data": sound}})
    undrawn = {outcome.sensor for outcome, pictures in pictured if not pictures.are_whole}
    by_alarm = excerpts.pictures([row for row in listed if row["sensor"] in undrawn and "passage" in row])
    for sensor in updates["/api/sensors"]["data"]:
        drawn = (row["id"] for row in listed if row["sensor"] == sensor["id"] and row["id"] in by_alarm)
        sensor["most_prominent"] = next(drawn, None)
    rows = sorted(map(_for_the_table, listed), key=lambda row: row["began_time"])
    room.offer({"/api/alarms": {"data": rows}}, always=True)
    for _, pictures in pictured:
        for path, update in pictures.updates.items():
            room.offer({path: update})
    by_alarm |= {key: own for _, pictures in pictured for key, own in pictures.by_alarm.items()}
    for row in listed:
        if row["id"] in by_alarm:
            room.offer({f"/api/alarms/{row['id']}/pictures": {"data": by_alarm[row["id"]]}})
    return updates


class _Room:
    def __init__(self, updates: State) -> None:
        self._updates, self.used_bytes = updates, 0

    @property
    def left_bytes(self) -> int:
        return ROOM_BYTES - self.used_bytes

    def offer(self, updates: Mapping[str, State], *, always: bool = False) -> None:
        size = len(zlib.compress(pack(dict(updates)), level=1))
        if always or size <= self.left_bytes:
            self._updates |= updates
            self.used_bytes += size


def _in_turn(each: Iterable[Iterator[Event]]) -> Iterator[Event]:
    """So that one feed does not take all the room."""
    return filter(None, chain.from_iterable(zip_longest(*each)))


def _for_the_table(row: Event) -> Event:
    """Placed where it began, and with no path."""
    place = {"file": row.get("begin_file"), "file_offset_s": row.get("begin_file_offset_s")}
    times = {"began_time": iso(span_of(row)[0])}
    times |= {key: row[key] for key in ("clearest_time", "duration_s")}
    return {key: value for key, value in row.items() if key not in ROW_KEYS} | place | times


def _without_folders(given: Iterable[Path]) -> Callable[[str], str]:
    """A report is passed around, so it names what was analysed but not the folders above that."""
    above = sorted({f"{path.parent}{os.sep}" for path in given}, key=len, reverse=True)
    folders = re.compile(rf"(?<![\w./])(?:{'|'.join(map(re.escape, above))})")
    return lambda text: folders.sub("", text).encode(errors="replace").decode()  # a name need not be UTF-8


def _sensor(outcome: FeedOutcome, pictures: FeedPictures, public: Callable[[str], str]) -> State:
    """With all that keeps the page from meaning all clear."""
    warnings = [public(text) for text in (outcome.error, *outcome.warnings) if text]
    if len(warnings) > _MOST_WARNINGS:
        warnings[_MOST_WARNINGS - 1 : -1] = [f"and {len(warnings) - _MOST_WARNINGS} more"]
    sensor = pictures.sensor | {
        "kind": outcome.kind,
        "warnings": warnings,
        "whole": outcome.whole,
        "reach": outcome.reach,
        "in_excerpts": not pictures.are_whole,
        "recorded_s": outcome.effort.sound_s,
        "alarm_counts": dict(Counter(row["kind"] for row in outcome.alarms)),
        "held_back": sum(not row.get("id") for row in outcome.passages),
    }
    if outcome.error or not outcome.judged:
        reason = warnings[0 if outcome.error else -1] if warnings else "no feed was judged"
        sensor |= {"state": "warming_up", "reason": reason}
    return sensor


def _other_alarms(outcome: FeedOutcome) -> Iterator[Event]:
    """The first faults, and the most prominent targets that are no passages."""
    others = (row for row in outcome.alarms if row["kind"] != "sonar_contact")
    targets = nlargest(MOST_LISTED, (row for row in others if class_of(row["kind"]) is not Fault), prominence)
    faults = islice((row for row in outcome.alarms if class_of(row["kind"]) is Fault), MOST_LISTED)
    return (row | {"active": row["event"] != "cleared"} for row in (*targets, *faults))


def _passages(outcome: FeedOutcome) -> Iterator[Event]:
    """The most prominent first, each as an alarm."""
    loudest = nlargest(MOST_LISTED, enumerate(outcome.passages), lambda pair: prominence(pair[1]))
    wanted = {passage.get("id") for _, passage in loudest}
    alarms = {row["id"]: row for row in outcome.alarms if row["id"] in wanted}
    for index, passage in loudest:
        alarm = alarms.get(passage.get("id") or "")
        held_back = {"id": f"{outcome.sensor}-h{index + 1}-0", "raised_time": passage["first_heard_time"]}
        state = (
            {"active": alarm["event"] != "cleared"}
            if alarm
            else held_back | {"active": False, "no_alarm": True}
        )
        yield (alarm or {"notes": [], "source": "replay"}) | passage | state | {"passage": index}


def _deployment(outcome: FeedOutcome, pictures: FeedPictures) -> State | None:
    effort = outcome.effort
    recorded = np.array(sorted(effort.recorded)).reshape(-1, 2)
    if not len(recorded) or np.ptp(recorded) < _SHORTEST_DEPLOYMENT_S:
        return None
    hours = effort.periods(HOUR_S)
    spans = {
        "recorded_s": effort.recorded,
        "judged_s": effort.spans(judged=True),
        "vessel_s": vessel_spans(outcome),
    }
    brief = [
        (
            unix_s(row["peak_time"]),
            row["heard_s"],
            row.get("level_db_re_1upa"),
            row["snr_db"],
            is_vessel(row),
            row.get("name") or row.get("sound_class") or "",
            row["peak_file"],
            row["peak_file_offset_s"],
        )
        for row in outcome.passages
    ]
    return {
        "recorded": recorded,
        "long_term": pictures.long_term.view(),
        "hours": {"starts": hours} | {name: seconds_in(part, hours, HOUR_S) for name, part in spans.items()},
        "passages": brief,
    }
