"""Gathers one feed's pictures while it is analysed, in memory that does not grow with its length."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from halocline.packing import State
from halocline.wire.alarm_events import Event
from halocline.wire.details import class_of
from halocline.wire.em_body import BodiesMap
from halocline.wire.findings import Fault
from halocline.wire.ingested import Beams, Sounding
from halocline.wire.levels import MinuteLevels
from halocline.wire.message import Message, Picture, Unavailable
from halocline.wire.sonar_contact import ContactsMap
from halocline.wire.sounds import AtlasPicture, SoundMapPicture
from halocline.wire.topics import SYSTEM
from halocline_services.analysis.logbook import prominence
from halocline_services.analysis.offline import Offline
from halocline_services.analysis.report.sonar_views import SonarViews, is_worth_a_look
from halocline_services.analysis.report.sound_samples import sound_samples
from halocline_services.analysis.report.spectral_summary import SpectralSummary

MOST_PICTURED = 24  # targets of one feed that keep pictures of their own
_NOT_THEN: State = {"data": None, "detail": "It was not drawn while this target was there."}


@dataclass
class FeedPictures:
    sensor: State
    """As in `/api/sensors`, with `start_time`."""
    updates: dict[str, State]
    """By path, what the gateway's WebSocket would send."""
    by_alarm: dict[str, dict[str, State]]
    """The same for the time of each of the most prominent alarms."""
    sounds: dict[str, bytes]
    """By alarm, the MP3 of its beam, where the files do not hold that."""
    long_term: SpectralSummary
    are_whole: bool
    """If not, nothing was drawn during the analysis, and passages are drawn from the files afterwards."""


@dataclass
class _Moment:
    """The maps of the time at which a target was clearest."""

    prominence: Sequence[float] = ()
    snr_db: float = -math.inf
    targets: int = 0
    maps: dict[str, Picture | State] = field(default_factory=dict)


class ReportCollector:
    """Call `collect` with the results of every step, then `finish`.

    Waterfalls cover the whole recording. Until an alarm is chosen, maps are from the busiest target's moment.
    """

    def __init__(self, offline: Offline, is_clearest: Callable[[Event], bool], *, can_excerpt: bool) -> None:
        self.levels_between = -math.inf, math.inf
        """The minutes outside are another part's."""
        self._is_clearest, self._can_excerpt = is_clearest, can_excerpt
        self._draws = offline.runs("views") or offline.sensor == SYSTEM
        self._sensor: State = {
            "id": offline.sensor,
            "kind": None,
            "source": None,
            "time": None,
            "state": "ended",
        }
        self._targets: dict[str, Event] = {}
        """The newest event of each active alarm that is no fault."""
        self._moments: dict[str, _Moment] = {}
        self._newest: dict[str, Picture | State] = {}
        self._reasons: dict[str, str] = {}
        self._offline, self._views = offline, SonarViews(offline)
        self._long_term = SpectralSummary()

    def collect(self, events: Iterable[Event], messages: Sequence[Message]) -> None:
        targets = [event for event in events if self._draws and class_of(event["kind"]) is not Fault]
        for event in targets:
            self._targets[event["id"]] = event
        for message in messages:
            self._hear(message)
        for event in targets:
            self._follow(event)
        if self._draws and self._sensor["kind"] == "sonar" and self._views.is_due(self._sensor["time"]):
            self._poll()

    def finish(self, *, with_samples: bool = True) -> FeedPictures:
        is_sonar = self._draws and self._sensor["kind"] == "sonar"
        if is_sonar:
            self._poll()
            self._newest |= self._views.spectrum()
        sensor = self._sensor["id"]
        prefix = "/api/site" if sensor == SYSTEM else f"/api/sensors/{sensor}"
        shared: dict[str, State] = {
            path: {"data": None, "detail": reason} for path, reason in self._reasons.items()
        }
        newest = _dumped(self._newest) | (self._views.of_feed(self._sensor["channels"]) if is_sonar else {})
        sound_map = self._newest.get(SoundMapPicture.CHANNEL)
        if with_samples and isinstance(sound_map, SoundMapPicture):
            newest |= sound_samples(self._offline, sound_map)
        shared |= {path: {"data": data} for path, data in newest.items() if data}
        by_alarm = {}
        for alarm_id, moment in self._moments.items():
            maps = dict.fromkeys(filter(is_of_a_moment, self._newest), _NOT_THEN)
            maps |= {path: {"data": data} for path, data in _dumped(moment.maps).items()}
            by_alarm[alarm_id] = {f"{prefix}/{path}": update for path, update in maps.items()} | {
                f"/api/alarms/{alarm_id}/evidence/{name}": {"data": view}
                for name, view in self._views.of_contact(alarm_id).items()
            }
        updates = {f"{prefix}/{path}": update for path, update in shared.items()}
        if not self._draws:
            updates.pop(f"{prefix}/{ContactsMap.CHANNEL}", None)
        if busiest := max(
            self._moments.items(), key=lambda one: (one[1].targets, *one[1].prominence), default=None
        ):
            updates |= {path: update for path, update in by_alarm[busiest[0]].items() if path in updates}
        return FeedPictures(
            self._sensor, updates, by_alarm, self._views.sounds(), self._long_term, self._draws
        )

    def state(self) -> State:
        return {
            "sensor": self._sensor,
            "targets": self._targets,
            "moments": {key: vars(one) | {"maps": _dumped(one.maps)} for key, one in self._moments.items()},
            "newest": _dumped(self._newest),
            "reasons": self._reasons,
            "views": self._views.state(),
            "long_term": vars(self._long_term),
        }

    def restore(self, state: State) -> None:
        self._sensor, self._targets = state["sensor"], state["targets"]
        self._newest, self._reasons = state["newest"], state["reasons"]
        self._moments = {key: _Moment(**one) for key, one in state["moments"].items()}
        self._views.restore(state["views"])
        self._long_term = SpectralSummary(**state["long_term"])

    def _hear(self, message: Message) -> None:
        if isinstance(message, Unavailable):
            self._reasons[message.channel] = message.unavailable
        elif isinstance(message, Beams):
            self._sensor.setdefault("start_time", message.time)
            self._sensor.update(kind="sonar", source=message.source, time=message.end_time)
            self._sensor.update(channels=message.layout.channels, channel_kind=message.layout.kind)
            self._sensor.update(sample_rate_hz=message.sample_rate_hz)
            self._views.keeps_sound = not self._can_excerpt or message.layout.element_xyz_m is not None
        elif isinstance(message, Sounding):
            self._sensor.setdefault("start_time", message.time)
            self._sensor.update(kind="em", source=message.source, time=message.time)
            self._sensor.update(channels=len(message.snapshot.receiver_x_m), channel_kind="receivers")
        elif isinstance(message, MinuteLevels):
            if self.levels_between[0] <= message.start < self.levels_between[1]:
                self._long_term.add(message)
        elif isinstance(message, BodiesMap):
            self._newest[message.channel] = self._with_alarm_ids(message)
        elif isinstance(message, Picture):
            self._newest[message.channel] = message
            if message.sensor == SYSTEM:
                self._sensor.setdefault("start_time", message.time)
                self._sensor.update(source=message.source, time=message.time)

    def _with_alarm_ids(self, found: BodiesMap) -> State:
        """The alarms are where their bodies are just now; in the report they are where they were clearest."""
        picture = found.model_dump()
        alarms = [event for event in self._targets.values() if event["kind"] == "em_body" and event["active"]]
        for body in picture["bodies"]:
            apart_m = {
                alarm["id"]: math.hypot(alarm["x_m"] - body["x_m"], alarm["depth_m"] - body["depth_m"])
                for alarm in alarms
                if alarm["contrast"] == body["contrast"]
            }
            body["alarm_id"] = min(apart_m, key=apart_m.__getitem__, default=None)
        return picture

    def _follow(self, event: Event) -> None:
        alarm_id = event["id"]
        moment = self._moments.setdefault(alarm_id, _Moment())
        moment.prominence = max(tuple(moment.prominence), prominence(event))
        if is_contact := event["kind"] == "sonar_contact":
            self._views.follow(event, self._sensor["channels"])
        if is_worth_a_look(event, moment.snr_db) if is_contact else self._is_clearest(event):
            if is_contact:
                moment.snr_db = event["snr_db"]
                self._newest |= self._views.spectrum()
            moment.targets = sum(target["active"] for target in self._targets.values())
            moment.maps = {path: picture for path, picture in self._newest.items() if is_of_a_moment(path)}
        if not event["active"]:
            self._targets.pop(alarm_id, None)
            ended = self._moments.keys() - self._targets.keys()
            if len(ended) > MOST_PICTURED:
                least = min(sorted(ended), key=lambda key: tuple(self._moments[key].prominence))
                del self._moments[least]
                self._views.drop_pictures(least)

    def _poll(self) -> None:
        contacts = [event for event in self._targets.values() if event["kind"] == "sonar_contact"]
        self._views.poll(self._sensor["time"], self._sensor["channels"], contacts)


def is_of_a_moment(path: str) -> bool:
    """Whether it shows one moment. The others, such as the filter, hold for the whole recording."""
    of_all_time = SoundMapPicture.CHANNEL, AtlasPicture.CHANNEL
    return (path.startswith("maps/") and path not in of_all_time) or path == "spectrum"


def _dumped(pictures: dict[str, Picture | State]) -> dict[str, State]:
    return {path: one.model_dump() if isinstance(one, Picture) else one for path, one in pictures.items()}
