"""The site's stage."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any, Literal

import shapely

from halocline.errors import InputError
from halocline.packing import State
from halocline.site.ais import AisReport
from halocline.site.geodesy import SitePlane
from halocline.site.schedule import ScanSchedule
from halocline.site.ships import REACH_M, SILENT_AFTER_S
from halocline.site.watch import SiteWatch
from halocline.stages import Context, Details, FeedEnded, Input, Job, JobDone, Output, Query, Report, Tick
from halocline.wire.findings import Fault, Findings
from halocline.wire.ingested import FEED_ENDED, FEED_REPLACED
from halocline.wire.site import AisHeard, ChartedTrack, Placement, SiteChart, Track
from halocline.wire.topics import SYSTEM, SensorKind, Source
from halocline_services.stages.tracks import archive
from halocline_services.stages.tracks.charting import (
    charted_sensors,
    charted_ships,
    charted_tracks,
    track_features,
)
from halocline_services.stages.tracks.layers import nearby, site_layers
from halocline_services.stages.tracks.scanning import SensorPlace, scan_of

STATE_VERSION = 1
PATIENCE_S = {"live": 10.0, "simulated": 10.0, "replay": 60.0}
"""How long a second waits for a late sensor. Later bearings are still used, with less weight."""
KINDS: dict[str, SensorKind] = {"detect": "sonar", "locate": "em"}


class TracksStage:
    def __init__(self, context: Context[Any]) -> None:
        self._settings, self._folder = context.settings, context.folder
        self._schedule = ScanSchedule()
        self._watch: SiteWatch | None = None
        self._coast: list[Any] = []
        self._places: dict[str, SensorPlace] = {}
        self._kinds: dict[str, SensorKind] = {id: table.kind for id, table in self._settings.sensors.items()}
        self._arrays: set[str] = set()
        self._sources: dict[str, Source] = {}
        self._ended: set[str] = set()
        self._source: Source = "live"
        self._expects_ais: bool = self._settings.expects_ais
        self._ais_dropped = 0
        self._ais_time: float | None = None
        self._deaf_s = 0.0
        """For how long AIS has not been received."""
        self._chart: SiteChart | None = None
        self._has_layers = False
        self._kept_time = -math.inf
        self._archive_problem: str | None = None
        self._asked: dict[str, Query] = {}
        if known := self._settings.positions:
            self._begin(*known[0])

    def handle(self, message: Input) -> Iterator[Output]:
        if isinstance(message, Findings):
            yield from self._take(message)
        elif isinstance(message, AisHeard):
            self._hear_ais(message)
        elif isinstance(message, Placement):
            self._place(message.sensor, message.latitude_deg, message.longitude_deg, message.heading_deg)
        elif isinstance(message, FeedEnded):
            yield from self._end(message)
        elif isinstance(message, Tick):
            self._schedule.wait(message.elapsed_s)
            yield from self._advance()
            if self._watch and not self._schedule.present:
                yield from self._show_idle(self._watch, message.now)
        elif isinstance(message, Query):
            yield from self._answer(message)
        elif isinstance(message, JobDone):
            yield from self._finish(message)

    def state(self) -> State:
        return {
            "version": STATE_VERSION,
            "origin": self._watch and self._watch.plane.origin,
            "watch": self._watch and self._watch.state(),
            "schedule": self._schedule.state(),
            "places": {sensor: place[:3] for sensor, place in self._places.items()},
            "sensors": [self._kinds, sorted(self._arrays), self._sources, sorted(self._ended), self._source],
            "ais": [self._ais_dropped, self._ais_time, self._deaf_s],
        }

    def restore(self, state: State) -> None:
        if state["version"] != STATE_VERSION:
            raise InputError(f"its state has version {state['version']}, not {STATE_VERSION}")
        if not state["origin"] or (self._watch and self._watch.plane.origin != tuple(state["origin"])):
            return  # the site has moved
        (self._watch or self._begin(*state["origin"])).restore(state["watch"])
        self._schedule.restore(state["schedule"])
        assert self._watch
        for sensor, place in state["places"].items():
            if sensor not in self._places and sensor in self._watch.tracker.roll.scans:
                self._place(sensor, *place)
        self._kinds, arrays, self._sources, ended, self._source = state["sensors"]
        self._arrays, self._ended = set(arrays), set(ended)
        self._ais_dropped, self._ais_time, self._deaf_s = state["ais"]

    def _begin(self, latitude_deg: float, longitude_deg: float) -> SiteWatch:
        plane, settings = SitePlane(latitude_deg, longitude_deg), self._settings
        self._coast = nearby(settings.coastline, plane)
        land = [shapely.geometry.mapping(shape) for shape in self._coast if shape.geom_type == "Polygon"]
        self._watch = SiteWatch(plane, settings.zones, land, settings.ais_silent_after_s)
        for sensor in settings.sensors:
            self._place_from_settings(sensor)
        return self._watch

    def _place_from_settings(self, sensor: str) -> None:
        own = self._settings.for_sensor(sensor)
        if own.latitude_deg is not None:
            self._place(sensor, own.latitude_deg, own.longitude_deg, None)

    def _place(
        self, sensor: str, latitude_deg: float, longitude_deg: float, heading_deg: float | None
    ) -> None:
        plane, own = (
            (self._watch or self._begin(latitude_deg, longitude_deg)).plane,
            self._settings.for_sensor(sensor),
        )
        heading_deg = own.heading_deg if heading_deg is None else heading_deg
        self._places[sensor] = SensorPlace.on(
            plane, latitude_deg, longitude_deg, heading_deg, own.heading_sd_deg
        )

    def _take(self, findings: Findings) -> Iterator[Output]:
        sensor = findings.sensor
        if sensor not in self._sources and sensor not in self._places:
            self._place_from_settings(sensor)
        self._sources[sensor], self._kinds[sensor] = findings.source, KINDS[findings.service]
        if findings.repeat or sensor not in self._places or self._watch is None:
            return
        if findings.source != self._source and not findings.reason:
            others = {self._sources.get(other) for other in self._schedule.present if other != sensor}
            if "live" in others and findings.source != "live":
                return  # a replay has no place in the live picture
            if "live" in (findings.source, self._source):
                yield from self._clear(FEED_REPLACED)
            self._source = findings.source
        scan = scan_of(findings, self._places[sensor], is_array=sensor in self._arrays)
        if any(contact.bearing is not None for contact in scan.contacts):
            self._arrays.add(sensor)
        if not findings.reason:
            self._ended.discard(sensor)
        elif sensor not in self._schedule.present and sensor not in self._watch.tracker.roll.scans:
            return
        self._schedule.add(scan, is_last=bool(findings.reason))
        yield from self._advance()

    def _hear_ais(self, heard: AisHeard) -> None:
        self._ais_dropped += heard.dropped
        self._expects_ais |= self._folder is None  # a log was given, even if none of it is from this time
        if heard.reports and self._watch:
            self._ais_time = heard.reports[-1][0]
            self._watch.hear_ais([AisReport(*report) for report in heard.reports])

    def _end(self, ended: FeedEnded) -> Iterator[Output]:
        """From files the last data has come by now. Live, it has once the feed is judged."""
        if self._folder is None or ended.judged:
            self._schedule.end(None if ended.sensor == SYSTEM else ended.sensor)
            yield from self._advance()
        if ended.judged and self._watch and ended.sensor not in self._ended:
            self._ended.add(ended.sensor)
            if not self._schedule.present and self._ended >= self._watch.tracker.roll.scans.keys():
                yield from self._clear(FEED_ENDED)

    def _clear(self, reason: str) -> Iterator[Output]:
        assert self._watch
        if self._schedule.time is not None:
            yield Report(self._schedule.time, self._source, {}, reason=reason)
        self._watch.start_afresh()
        self._schedule, self._deaf_s, self._ais_time = ScanSchedule(), 0.0, None

    def _advance(self) -> Iterator[Output]:
        watch = self._watch
        for time, scans in self._schedule.due(PATIENCE_S[self._source]) if watch else ():
            assert watch
            watch.push(time, scans)
            self._deaf_s = 0.0 if watch.hears_ais else self._deaf_s + 1
            tracks = charted_tracks(watch, self._places)
            found: dict[str, Details] = {
                f"track {track.track_number}": _without_trail(track) for track in tracks
            }
            yield Report(time, self._source, found | {fault.fault: fault for fault in self._faults()})
            listening = [name for name, (taken, _) in watch.tracker.roll.scans.items() if time - taken < 30]
            yield from self._show(watch, time, tracks, listening)

    def _faults(self) -> Iterator[Fault]:
        """Silence is judged from the last sentence, or else from the start."""
        assert self._watch
        was_heard = self._watch.reception.was_heard
        wait_s = 0 if was_heard else self._settings.ais_silent_after_s or SILENT_AFTER_S[0]
        if (self._expects_ais or was_heard) and self._deaf_s > wait_s:
            cause = "No AIS is being received for this time, so no vessel can be called dark."
            yield Fault(fault="silent_ais", cause=cause)
        if late := sorted(self._schedule.out_of_step()):
            cause = (
                f"The time of {', '.join(late)} is minutes off the other sensors', so tracks leave it out."
            )
            yield Fault(fault="out_of_step", cause=cause)
        if far := sorted(name for name, one in self._places.items() if math.hypot(*one.position_m) > REACH_M):
            cause = f"{', '.join(far)} lies over {REACH_M / 1000:.0f} km from the site: check the positions."
            yield Fault(fault="far_from_site", cause=cause)
        if far := self._watch.far_zones:
            cause = f"The zone {far[0]!r} is far from every sensor: GeoJSON has the longitude first."
            yield Fault(fault="zone_out_of_reach", cause=cause)
        if self._archive_problem:
            yield Fault.of_service("chart_history", self._archive_problem)

    def _show(
        self, watch: SiteWatch, time: float, tracks: list[ChartedTrack], listening: list[str]
    ) -> Iterator[Output]:
        if not self._has_layers:
            self._has_layers = True
            yield site_layers(self._settings.zones, self._coast, time, self._source)
        is_expected = self._expects_ais or watch.reception.was_heard
        ais: Literal["off", "heard", "silent"] = (
            "heard" if watch.hears_ais else "silent" if is_expected else "off"
        )
        self._chart = SiteChart(
            time=time,
            source=self._source,
            watching=bool(listening),
            ais=ais,
            ais_dropped=self._ais_dropped,
            sensors=charted_sensors(watch, self._places, self._kinds, listening),
            tracks=tracks,
            ships=charted_ships(watch),
        )
        yield self._chart
        if self._folder and listening and abs(time - self._kept_time) >= archive.EVERY_S:
            self._kept_time = time
            yield Job(
                "keep", partial(archive.keep_chart, self._folder, self._chart, self._settings.chart_history_h)
            )

    def _show_idle(self, watch: SiteWatch, now: float) -> Iterator[Output]:
        """The tracks stay where they were, and ships that are heard now go on moving."""
        time = (
            watch.tracker.time
            if math.isfinite(watch.tracker.time)
            else self._chart.time
            if self._chart
            else now
        )
        if self._source == "live" and self._ais_time and abs(now - self._ais_time) < SILENT_AFTER_S[1]:
            watch.reckon_ships(now)
            time = time if watch.shown() else now
        yield from self._show(watch, time, charted_tracks(watch, self._places), [])

    def _answer(self, query: Query) -> Iterator[Output]:
        if query.name == "past_chart" and self._folder:
            name = f"{query.asker} {query.number}"
            self._asked[name] = query
            yield Job(name, partial(archive.past_chart, self._folder, query.parameters["time"]))
        elif query.name == "tracks" and self._chart:
            yield query.answer(track_features(self._chart))
        else:
            yield query.refuse(503, "warming up: the site has no chart yet")

    def _finish(self, done: JobDone) -> Iterator[Output]:
        problem = f"the past charts cannot be kept: {done.error}" if done.error else None
        if done.name == "keep":
            self._archive_problem = problem
        elif query := self._asked.pop(done.name, None):
            if done.result:
                yield query.answer(done.result)
            else:
                yield query.refuse(503 if problem else 404, problem or "no chart is kept from that time")


def _without_trail(track: ChartedTrack) -> Track:
    return Track.model_validate({name: value for name, value in vars(track).items() if name != "trail"})
