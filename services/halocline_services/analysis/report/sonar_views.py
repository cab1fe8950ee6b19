"""Waterfalls of a whole sonar recording and of its most prominent contacts, joined from the views stage's."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from halocline.packing import State
from halocline.wire.alarm_events import Event
from halocline_services.analysis.logbook import prominence, span_of, unix_s
from halocline_services.analysis.offline import Offline
from halocline_services.analysis.report.clips import CLIP_S, to_mp3
from halocline_services.analysis.report.waterfall import WholeWaterfall

POLL_S = 5.0  # a lofargram follows its contact from beam to beam this closely
BEARING_TIME_ROWS, LOFARGRAM_ROWS = 900, 240  # about one for each pixel, or two
FEW_CHANNELS = 4  # up to so many, each channel has a lofargram of the whole recording
MOST_TRACK_POINTS = 400
_RISE_DB = 1.5
MOST_LISTED = 100  # passages of one feed that a report lists in detail, each with its sound


def is_worth_a_look(contact: Event, best_db: float) -> bool:
    """While it is new or growing. A contact outlives its sound, so a later look might show nothing."""
    time, (first_heard, last_heard) = unix_s(contact["time"]), span_of(contact)
    is_new = time - first_heard <= CLIP_S and time - last_heard <= POLL_S
    return bool(contact["snr_db"] > best_db + (-_RISE_DB if is_new else _RISE_DB))


@dataclass
class _Trail:
    """What is kept of one contact."""

    lofargram: WholeWaterfall | None = field(default_factory=lambda: WholeWaterfall(LOFARGRAM_ROWS))
    demon: State | None = None
    sound: State | None = None
    """These two are from when it was strongest."""
    snr_db: float = -math.inf
    mp3: bytes | None = None
    """Takes the place of `sound` when it has ended."""
    prominence: Sequence[float] = ()
    active: bool = True
    points: list[tuple[float, float]] = field(default_factory=list)
    point_s: float = 0.0

    def mark(self, time: float, beam: float) -> None:
        if len(self.points) > 1 and self.points[-1][0] - self.points[-2][0] < self.point_s:
            self.points.pop()
        self.points.append((time, beam))
        if len(self.points) > MOST_TRACK_POINTS:
            self.point_s = 2 * (time - self.points[0][0]) / MOST_TRACK_POINTS
            self.points = self.points[::2]

    def end(self) -> None:
        if self.sound:
            self.mp3 = to_mp3(self.sound["samples"], self.sound["sample_rate_hz"])
        self.active, self.sound = False, None


class SonarViews:
    def __init__(self, offline: Offline) -> None:
        self.keeps_sound = False
        self._offline = offline
        self._trails: dict[str, _Trail] = {}
        self._bearing_time = WholeWaterfall(BEARING_TIME_ROWS)
        self._lofargrams: list[WholeWaterfall] = []
        self._polled_time = -math.inf

    def is_due(self, time: float) -> bool:
        return abs(time - self._polled_time) >= POLL_S

    def poll(self, time: float, channels: int, contacts: Iterable[Event]) -> None:
        self._polled_time = time
        self._extend(self._bearing_time, "bearing_time")
        if channels <= FEW_CHANNELS:
            self._lofargrams += [
                WholeWaterfall(2 * LOFARGRAM_ROWS) for _ in range(channels - len(self._lofargrams))
            ]
            for beam, lofargram in enumerate(self._lofargrams):
                self._extend(lofargram, "lofargram", beam=beam)
        for contact in contacts:
            self._look_at(contact, channels)

    def spectrum(self) -> dict[str, State]:
        return {"spectrum": view} if (view := self._offline.view("spectrum")) else {}

    def follow(self, event: Event, channels: int) -> None:
        trail = self._trails.setdefault(event["id"], _Trail())
        trail.prominence = max(tuple(trail.prominence), prominence(event))
        trail.mark(unix_s(event["time"]), event["beam"])
        if event["event"] in ("raised", "cleared"):
            self._look_at(event, channels)
        if not event["active"]:
            trail.end()
            ended = [key for key, other in self._trails.items() if not other.active]
            if len(ended) > MOST_LISTED:
                del self._trails[min(ended, key=lambda key: tuple(self._trails[key].prominence))]

    def drop_pictures(self, alarm_id: str) -> None:
        if trail := self._trails.get(alarm_id):
            trail.lofargram = trail.demon = None

    def of_contact(self, alarm_id: str) -> dict[str, State]:
        trail = self._trails.get(alarm_id)
        kept = (
            {"lofargram": trail.lofargram.view(), "demon": trail.demon} if trail and trail.lofargram else {}
        )
        return {name: view for name, view in kept.items() if view}

    def of_feed(self, channels: int) -> dict[str, State]:
        tracks = [
            {
                "key": name,
                "times": [time for time, _ in trail.points],
                "beams": [beam for _, beam in trail.points],
            }
            for name, trail in self._trails.items()
        ]
        record = self._bearing_time.view()
        views = {"bearing-time": record and record | {"tracks": tracks}}
        if not self._lofargrams:
            self._lofargrams = [WholeWaterfall(LOFARGRAM_ROWS)]
            self._extend(self._lofargrams[0], "lofargram", beam=0)
        for beam, lofargram in enumerate(self._lofargrams[:channels]):
            views[f"beams/{beam}/lofargram"] = lofargram.view()
            views[f"beams/{beam}/demon"] = self._offline.view("demon", beam=beam)
        return {path: view for path, view in views.items() if view}

    def sounds(self) -> dict[str, bytes]:
        for trail in self._trails.values():
            trail.end()
        return {key: trail.mp3 for key, trail in self._trails.items() if trail.mp3}

    def state(self) -> State:
        return {
            "waterfalls": [one.state() for one in (self._bearing_time, *self._lofargrams)],
            "trails": {
                key: vars(trail) | {"lofargram": trail.lofargram and trail.lofargram.state()}
                for key, trail in self._trails.items()
            },
        }

    def restore(self, state: State) -> None:
        self._bearing_time, *self._lofargrams = map(WholeWaterfall.restored, state["waterfalls"])
        for key, saved in state["trails"].items():
            lofargram = saved["lofargram"] and WholeWaterfall.restored(saved["lofargram"])
            self._trails[key] = _Trail(**saved | {"lofargram": lofargram})

    def _look_at(self, contact: Event, channels: int) -> None:
        trail, beam = self._trails[contact["id"]], round(contact["beam"]) % channels
        if trail.lofargram:
            self._extend(trail.lofargram, "lofargram", beam=beam)
        if is_worth_a_look(contact, trail.snr_db):
            if demon := self._offline.view("demon", beam=beam, aimed=True):
                trail.snr_db, trail.demon = contact["snr_db"], demon
            sound = self.keeps_sound and self._offline.view(
                "audio", beam=beam, aimed=True, after=unix_s(contact["time"]) - CLIP_S
            )
            if sound and len(sound["samples"]):
                trail.sound = sound

    def _extend(self, waterfall: WholeWaterfall, name: str, **parameters: int) -> None:
        if increment := self._offline.view(name, after=waterfall.time, **parameters):
            waterfall.add(increment)
