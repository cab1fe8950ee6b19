"""Locates and tracks bodies in an EM feed."""

import logging
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import asdict

import numpy as np

from halocline.arrays import Floats
from halocline.em.locating import Interpretation, LocatedBody, Locator
from halocline.packing import State
from halocline.stages import Context, Input, Job, JobDone, Output, Report
from halocline.wire.details import Details
from halocline.wire.em_body import BodiesMap, EmBody, TrackedBody
from halocline.wire.findings import Fault
from halocline.wire.ingested import Sounding
from halocline.wire.topics import Source
from halocline_services.settings import SensorSettings

log = logging.getLogger(__name__)

SEARCH = "search"
SEARCHING = "searching the newest snapshots for bodies"
MOST_WAITING = 200  # snapshots: a search's worth of a feed at twenty a second; beyond that the oldest go
CAUGHT_UP_IN_LINE = 3  # snapshots after each job, as other sensors' jobs may come before the next
TRACK_POINTS = 200
FAULTS = {"unexplained": "unexplained_data", "refused": "locating_refused"}
FAULT_LINGERS_S = 5.0  # so that data on the edge of being explained raises one alarm and not many


class LocateStage:
    """Tracks in line. A search is a job, and later snapshots wait their turn."""

    def __init__(self, context: Context[SensorSettings]) -> None:
        self._sensor = context.sensor
        self._locator = Locator()
        self._tracks: dict[str, Floats] = {}
        self._reported: tuple[float, Source, list[LocatedBody]] | None = None
        self._fault: Fault | None = None
        self._fault_time = 0.0
        self._searched: Sounding | None = None
        self._waiting: deque[Sounding] = deque(maxlen=MOST_WAITING)

    def handle(self, message: Input) -> Iterator[Output]:
        if isinstance(message, Sounding):
            yield from self._take(message)
        elif isinstance(message, JobDone) and self._searched:
            yield from self._take_search(self._searched, message)

    def state(self) -> State:
        return {
            "locator": self._locator.state(),
            "tracks": self._tracks,
            "reported": self._reported
            and [*self._reported[:2], [asdict(each) for each in self._reported[2]]],
            "fault": self._fault and self._fault.model_dump(),
            "fault_time": self._fault_time,
        }

    def restore(self, state: State) -> None:
        self._locator.restore(state["locator"])
        self._tracks, self._fault_time = state["tracks"], state.get("fault_time", 0.0)
        self._fault = state["fault"] and Fault.model_validate(state["fault"])
        if reported := state.get("reported"):
            self._reported = reported[0], reported[1], [LocatedBody(**each) for each in reported[2]]

    def _take(self, sounding: Sounding) -> Iterator[Output]:
        if self._searched:
            if len(self._waiting) == MOST_WAITING:
                log.warning("%s: the locator is too far behind, and skips a snapshot", self._sensor)
            self._waiting.append(sounding)
            yield self._report_searching(self._searched)
        elif (found := self._locator.track(sounding.time, sounding.snapshot)).state != "searching":
            yield from self._report(sounding, found)
        else:
            yield self._job(sounding, Locator.search)
            if not (found.bodies or self._fault):  # an alarm is no all clear, and must not flicker
                yield self._report_searching(sounding)

    def _job(self, sounding: Sounding, work: Callable[[Locator], Interpretation]) -> Job:
        self._searched, locator = sounding, self._locator.copy()
        return Job(SEARCH, lambda: (locator, work(locator)))

    def _take_search(self, sounding: Sounding, done: JobDone) -> Iterator[Output]:
        self._searched = None
        if not done.error:
            self._locator, found = done.result
            yield from self._report(sounding, found)
        for _ in range(CAUGHT_UP_IN_LINE):
            if self._waiting and not self._searched:
                yield from self._take(self._waiting.popleft())
        if self._waiting and not self._searched:
            late = self._waiting.popleft()
            yield self._job(late, lambda locator: locator.update(late.time, late.snapshot))
        if done.error:
            raise done.error

    def _findings(self, bodies: list[LocatedBody]) -> dict[str, Details]:
        found = {body.name: EmBody.model_validate(asdict(body)) for body in bodies}
        return {**found, self._fault.fault: self._fault} if self._fault else {**found}

    def _report_searching(self, searched: Sounding) -> Report:
        """Keeps the alarms alive, at the time for which their positions hold."""
        time, source, bodies = self._reported or (searched.time, searched.source, self._locator.bodies())
        return Report(time, source, self._findings(bodies), SEARCHING)

    def _report(self, sounding: Sounding, found: Interpretation) -> Iterator[Output]:
        time, snapshot = sounding.time, sounding.snapshot
        if found.reason:
            self._fault, self._fault_time = Fault(fault=FAULTS[found.state], cause=found.reason), time
        elif not 0 < time - self._fault_time < FAULT_LINGERS_S:
            self._fault = None
        self._reported = time, sounding.source, found.bodies
        self._tracks = {body.name: self._extended_track(body, time) for body in found.bodies}
        yield Report(
            time, sounding.source, self._findings(found.bodies), SEARCHING if self._waiting else None
        )
        bodies = [TrackedBody(**asdict(body), track=self._tracks[body.name]) for body in found.bodies]
        yield BodiesMap(
            sensor=self._sensor,
            time=time,
            source=sounding.source,
            receiver_x_m=snapshot.receiver_x_m,
            receiver_y_m=snapshot.receiver_y_m,
            receiver_depth_m=snapshot.receiver_depth_m,
            frequency_hz=snapshot.frequency_hz,
            depth_of_sight_m=found.depth_of_sight_m,
            reach=found.reach,
            **vars(found) | {"bodies": bodies},
        )

    def _extended_track(self, body: LocatedBody, time: float) -> Floats:
        track = self._tracks.get(body.name, np.empty((0, 3)))
        return np.vstack([track[track[:, 0] < time][1 - TRACK_POINTS :], [time, body.x_m, body.depth_m]])
