"""A row for each alarm and each passage. Only those still open are kept whole; the rest take 2 kB each."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from datetime import datetime

import orjson

from halocline.files.feed import Feed
from halocline.packing import State
from halocline.wire.alarm_events import Event
from halocline.wire.details import details_of
from halocline.wire.sonar_contact import ContactsMap
from halocline.wire.times import iso

# Of the events this near an alarm's peak the latest counts as its clearest, as it has heard the most.
_AS_CLEAR_DB = 3.0
_STILL_HEARD_S = 2.0  # a contact outlives its sound by longer than this
_OF_A_MOMENT = (
    *("beam", "beams", "bearing_deg", "bearing_sd_deg", "mirror_bearing_deg", "elevation_deg"),
    *("beam_rate_per_s", "bearing_rate_deg_s", "snr_db", "tonals_hz", "harmonic_families", "broadband_hz"),
    *("shaft_rate_hz", "blade_rate_hz"),
)
"""A contact's other keys describe its whole life, so their newest values count."""


def unix_s(time: str) -> float:
    return datetime.fromisoformat(time).timestamp()


def span_of(row: Event) -> tuple[float, float]:
    """When it was first and last heard; for other kinds, when its alarm was raised and last told."""
    return unix_s(row.get("first_heard_time") or row["raised_time"]), unix_s(
        row.get("last_heard_time") or row["time"]
    )


def is_vessel(passage: Event) -> bool:
    """What is not known to be something else counts, as it does for alarms."""
    return passage.get("sound_class") in (None, "vessel", "unknown")


def prominence(row: Event) -> tuple[bool, float]:
    """A sort key: a report has room for the details of only the most prominent."""
    level_db = row.get("level_dbfs")
    return not row.get("held_back"), details_of(row).clarity_db() if level_db is None else level_db


@dataclass
class Rows:
    """In order of time. Each is held as JSON, which is a fifth the size of its dict."""

    packed: dict[str, tuple[float, bytes]] = field(default_factory=dict)

    def put(self, key: str, time: float, row: Event) -> None:
        self.packed[key] = time, bytes(memoryview(orjson.dumps(row)))  # orjson's own bytes keep spare room

    def __len__(self) -> int:
        return len(self.packed)

    def __iter__(self) -> Iterator[Event]:
        return (row for _, row in self.items())

    def items(self) -> Iterator[tuple[str, Event]]:
        in_order = sorted(self.packed.items(), key=lambda entry: entry[1][0])
        return ((key, orjson.loads(row)) for key, (_, row) in in_order)


@dataclass
class Life:
    """Of one alarm or contact."""

    first: Event
    clearest: Event
    last: Event
    sound_before_s: float
    """How much of the feed had been recorded when it began."""
    peak_db: float = -math.inf

    def take(self, event: Event, clarity_db: float) -> None:
        self.last, self.peak_db = event, max(self.peak_db, clarity_db)
        heard = event.get("last_heard_time")
        is_heard = not heard or unix_s(event["time"]) - unix_s(heard) <= _STILL_HEARD_S
        if clarity_db >= self.peak_db - _AS_CLEAR_DB and is_heard and event.get("event") != "cleared":
            self.clearest = event


class Logbook:
    def __init__(self, feed: Feed | None) -> None:
        """The site has no feed."""
        self.alarms, self.passages = Rows(), Rows()
        self.channel_name = "beam"
        self.beams_are_channels = True
        self._feed = feed
        self._open_alarms: dict[str, Life] = {}
        self._open_contacts: dict[str, Life] = {}
        self._sound_s = 0.0

    def is_clearest(self, event: Event) -> bool:
        """Whether its alarm's row has this event's values, so far."""
        return event["id"] in self._open_alarms and self._open_alarms[event["id"]].clearest is event

    def take_events(self, events: Iterable[Event], sound_s: float) -> None:
        self._sound_s = sound_s
        for event in events:
            clarity_db = details_of(event).clarity_db()
            self._life(self._open_alarms, event["id"], event).take(event, clarity_db)
            if event["kind"] == "sonar_contact":
                self._hear_contact(event.get("contact_id") or event["id"], event, clarity_db)
            if event["event"] == "cleared":
                self._close_alarm(event["id"])

    def take_contacts(self, heard: ContactsMap) -> None:
        """Those that are held back from alarming have no events."""
        listed = set()
        for contact in heard.contacts:
            listed.add(contact.contact_id)
            if contact.held_back and contact.contact_id:
                values = contact.model_dump(mode="json") | {"sensor": heard.sensor, "time": iso(heard.time)}
                self._hear_contact(contact.contact_id, values, contact.clarity_db())
        for key in self._open_contacts.keys() - listed - self._open_alarms.keys():
            self._close_passage(key)

    def open_since(self) -> dict[str, float]:
        """By the key that its row will have, when each alarm and contact that is still open was found."""
        lives = self._open_alarms | self._open_contacts
        return {key: unix_s(life.first["time"]) for key, life in lives.items()}

    def close(self) -> None:
        for alarm_id in list(self._open_alarms):
            self._close_alarm(alarm_id)
        for key in list(self._open_contacts):
            self._close_passage(key)

    def state(self) -> State:
        return {
            "rows": [self.alarms.packed, self.passages.packed],
            "open": [
                {key: asdict(life) for key, life in lives.items()}
                for lives in (self._open_alarms, self._open_contacts)
            ],
        }

    def restore(self, state: State) -> None:
        self.alarms, self.passages = map(Rows, state["rows"])
        self._open_alarms, self._open_contacts = (
            {key: Life(**life) for key, life in lives.items()} for lives in state["open"]
        )

    def _life(self, lives: dict[str, Life], key: str, event: Event) -> Life:
        return lives.setdefault(key, Life(event, event, event, self._sound_s))

    def _hear_contact(self, key: str, values: Event, clarity_db: float) -> None:
        life = self._life(self._open_contacts, key, values)
        life.take(values if "id" in values else {"id": life.last.get("id")} | values, clarity_db)

    def _close_alarm(self, alarm_id: str) -> None:
        """Its values when it was clearest, with when and where in the files it was raised."""
        life = self._open_alarms.pop(alarm_id)
        row = self._row(life) | {
            key: life.last[key] for key in ("sequence", "event", "time", "state", "reason")
        }
        self.alarms.put(alarm_id, life.first["sequence"], row | {"offset_s": life.first["offset_s"]})

    def _close_passage(self, key: str) -> None:
        life = self._open_contacts.pop(key)
        row = self._row(life)
        self.passages.put(key, unix_s(row["first_heard_time"]), row)

    def _row(self, life: Life) -> Event:
        first, last = life.first["time"], life.last["time"]
        is_sound = self._feed is not None and self._feed.kind == "sonar"
        duration_s = self._sound_s - life.sound_before_s if is_sound else unix_s(last) - unix_s(first)
        row = life.clearest | {"duration_s": round(duration_s, 3)}
        if row["kind"] == "sonar_contact":
            row |= {key: value for key, value in life.last.items() if key not in _OF_A_MOMENT}
            unless_known = {
                "first_heard_time": first,
                "peak_time": life.clearest["time"],
                "last_heard_time": last,
            }
            row |= {key: row.get(key) or time for key, time in unless_known.items()}
            row["duration_s"] = row["heard_s"] = row.get("heard_s") or row["duration_s"]
        row |= {
            "clearest_time": life.clearest["time"],
            "summary_where": details_of(life.first).where(details_of(life.last), self.channel_name),
            "summary_what": details_of(row if row["kind"] == "sonar_contact" else life.clearest).what(),
        }
        return row | self._places(row, self._feed, first, last) if self._feed else row

    def _places(self, row: Event, feed: Feed, first: str, last: str) -> Event:
        channel = round(row.get("beam") or 0) if self.beams_are_channels else 0
        times = (first, row.get("first_heard_time", first), row.get("peak_time", first))
        raised, begin, peak, end = (
            feed.place(unix_s(time), channel) for time in (*times, row.get("last_heard_time", last))
        )
        places: Event = {
            "path": str(begin.path.absolute()),
            "channel": begin.channel,
            "feed_channel": channel,
        }
        for prefix, place in ("", raised), ("begin_", begin), ("peak_", peak):
            places |= {f"{prefix}file": place.path.name, f"{prefix}file_offset_s": round(place.offset_s, 3)}
        places |= {"begin_s": round(begin.running_s, 3), "end_s": round(end.running_s, 3)}
        # A file's name need not be UTF-8.
        return {
            key: value.encode(errors="replace").decode() if isinstance(value, str) else value
            for key, value in places.items()
        }
