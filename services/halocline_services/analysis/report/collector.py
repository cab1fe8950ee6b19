"""Gathers one feed's pictures while it is analysed, in memory that does not grow with its length."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from halocline.packing import State
from halocline.wire.alarm_events import Event
from halocline.wire.ingested import Beams, Sounding
from halocline.wire.message import Message, Picture, Unavailable
from halocline_services.analysis.offline import Offline
from halocline_services.analysis.report.waterfall import WholeWaterfall

POLL_S = 5.0  # a lofargram follows its contact from beam to beam this closely
BEARING_TIME_ROWS, LOFARGRAM_ROWS = 900, 240  # about one for each pixel, or two
MOST_LOFARGRAMS = 24  # for contacts; each adds up to 0.5 MB to the page at 4096 Hz
FEW_CHANNELS = 4  # up to so many, each channel has a lofargram of the whole recording
MOST_TRACK_POINTS = 400


@dataclass
class FeedReport:
    sensor: State
    """As in `/api/sensors`, with `start_time`."""
    updates: dict[str, State]
    """By path, what the gateway's WebSocket would send."""
    alarms: list[Event] = field(default_factory=list)
    """For the table. The analysis fills them in, since it knows where in the files they are."""


@dataclass
class _Trail:
    """What is kept of one contact."""

    lofargram: WholeWaterfall | None = field(default_factory=lambda: WholeWaterfall(LOFARGRAM_ROWS))
    demon: State | None = None
    """From when it was strongest."""
    snr_db: float = -math.inf
    """At that time."""
    points: list[tuple[float, float]] = field(default_factory=list)
    point_s: float = 0.0

    def mark(self, time: float, beam: float) -> None:
        if len(self.points) > 1 and self.points[-1][0] - self.points[-2][0] < self.point_s:
            self.points.pop()
        self.points.append((time, beam))
        if len(self.points) > MOST_TRACK_POINTS:
            self.point_s = 2 * (time - self.points[0][0]) / MOST_TRACK_POINTS
            self.points = self.points[::2]


class ReportCollector:
    """Call `collect` with the results of every `Offline.feed`, then `finish`.

    Waterfalls cover the whole recording. Maps are those of the last moment with the most targets.
    """

    def __init__(self, offline: Offline) -> None:
        self._offline = offline
        self._sensor: State = {
            "id": offline.sensor,
            "kind": None,
            "source": None,
            "time": None,
            "state": "ended",
        }
        self._targets: dict[str, Event] = {}
        """The active contacts and bodies, by id."""
        self._trails: dict[str, _Trail] = {}
        self._pictures: dict[str, tuple[int, Picture | State]] = {}
        """By path, each with the number of targets at its time."""
        self._reasons: dict[str, str] = {}
        self._bearing_time = WholeWaterfall(BEARING_TIME_ROWS)
        self._lofargrams: list[WholeWaterfall] = []
        self._polled_time = -math.inf

    def collect(self, events: Iterable[Event], messages: Sequence[Message] = ()) -> None:
        for message in messages:
            self._hear(message)
        for event in events:
            self._hear_event(event)
        # After the events, so that a picture counts the targets that were found in its own data.
        for message in messages:
            if isinstance(message, Picture):
                self._keep(message.channel, message)
        if self._sensor["kind"] == "sonar" and abs(self._sensor["time"] - self._polled_time) >= POLL_S:
            self._poll()

    def finish(self, last_events: Iterable[Event]) -> FeedReport:
        self.collect(last_events)
        pictures = self._sonar_views() if self._sensor["kind"] == "sonar" else {}
        for path, (_, picture) in self._pictures.items():
            pictures[path] = picture.model_dump() if isinstance(picture, Picture) else picture
        prefix = f"/api/sensors/{self._offline.sensor}"
        updates: dict[str, State] = {
            f"{prefix}/{path}": {"data": None, "detail": reason} for path, reason in self._reasons.items()
        }
        updates |= {f"{prefix}/{path}": {"data": data} for path, data in pictures.items() if data}
        for alarm_id, trail in self._trails.items():
            kept = {"lofargram": trail.lofargram and trail.lofargram.view(), "demon": trail.demon}
            updates |= {
                f"/api/alarms/{alarm_id}/evidence/{name}": {"data": v} for name, v in kept.items() if v
            }
        return FeedReport(self._sensor, updates)

    def _hear_event(self, event: Event) -> None:
        alarm_id = event["id"]
        if event["kind"] == "sonar_contact":
            trail = self._trails.setdefault(alarm_id, _Trail())
            trail.mark(datetime.fromisoformat(event["time"]).timestamp(), event["beam"])
            if event["event"] in ("raised", "cleared"):
                self._follow(event)
        if event["active"] and event["kind"] in ("sonar_contact", "em_body"):
            self._targets[alarm_id] = event
        elif self._targets.pop(alarm_id, None):
            self._drop_weakest_lofargram()

    def _hear(self, message: Message) -> None:
        if isinstance(message, Unavailable):
            self._reasons[message.channel] = message.unavailable
        elif isinstance(message, Beams):
            self._sensor.setdefault("start_time", message.time)
            self._sensor.update(kind="sonar", source=message.source, time=message.end_time)
            self._sensor.update(channels=message.layout.channels, channel_kind=message.layout.kind)
            self._sensor.update(sample_rate_hz=message.sample_rate_hz)
        elif isinstance(message, Sounding):
            self._sensor.setdefault("start_time", message.time)
            self._sensor.update(kind="em", source=message.source, time=message.time)
            self._sensor.update(channels=len(message.snapshot.receiver_x_m), channel_kind="receivers")

    def _keep(self, path: str, picture: Picture | State) -> None:
        if path not in self._pictures or len(self._targets) >= self._pictures[path][0]:
            self._pictures[path] = len(self._targets), picture

    def _poll(self) -> None:
        self._polled_time = self._sensor["time"]
        self._extend(self._bearing_time, "bearing_time")
        channels = self._sensor["channels"]
        if channels <= FEW_CHANNELS:
            self._lofargrams += [
                WholeWaterfall(2 * LOFARGRAM_ROWS) for _ in range(channels - len(self._lofargrams))
            ]
            for beam, lofargram in enumerate(self._lofargrams):
                self._extend(lofargram, "lofargram", beam=beam)
        for contact in self._targets.values():
            self._follow(contact)
        if spectrum := self._ask("spectrum"):
            self._keep("spectrum", spectrum)

    def _follow(self, alarm: Event) -> None:
        trail = self._trails[alarm["id"]]
        if trail.lofargram is None:
            return
        beam = round(alarm["beam"]) % self._sensor["channels"]
        self._extend(trail.lofargram, "lofargram", beam=beam)
        if alarm["snr_db"] > trail.snr_db and (demon := self._ask("demon", beam=beam)):
            trail.snr_db, trail.demon = alarm["snr_db"], demon

    def _drop_weakest_lofargram(self) -> None:
        ended = [
            trail for name, trail in self._trails.items() if trail.lofargram and name not in self._targets
        ]
        if len(ended) > MOST_LOFARGRAMS:
            weakest = min(ended, key=lambda trail: trail.snr_db)
            weakest.lofargram = weakest.demon = None

    def _sonar_views(self) -> dict[str, State | None]:
        self._poll()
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
        for beam, lofargram in enumerate(self._lofargrams):
            views[f"beams/{beam}/lofargram"] = lofargram.view()
            views[f"beams/{beam}/demon"] = self._ask("demon", beam=beam)
        return views

    def _extend(self, waterfall: WholeWaterfall, name: str, **parameters: int) -> None:
        if increment := self._ask(name, after=waterfall.time, **parameters):
            waterfall.add(increment)

    def _ask(self, name: str, **parameters: float) -> State | None:
        answer = self._offline.ask("views", name, **parameters)
        return answer.data if answer.status == 200 else None
