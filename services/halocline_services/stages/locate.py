"""Locates and tracks bodies in an EM feed."""

import logging
from collections import deque
from collections.abc import Iterator
from dataclasses import asdict

import numpy as np

from halocline.arrays import Floats
from halocline.em.locating import LocatedBody, Locator, Outcome
from halocline.packing import State
from halocline.stages import Context, Input, Job, JobDone, Output, Report
from halocline.wire.details import Details
from halocline.wire.em_body import BodiesMap, EmBody, TrackedBody
from halocline.wire.findings import Fault
from halocline.wire.ingested import Sounding
from halocline_services.settings import SensorSettings

log = logging.getLogger(__name__)

SEARCH, REFINE = "search", "refine"
SEARCHING = "searching the newest snapshots for bodies"
MOST_WAITING = 200  # snapshots: a search's worth of a feed at twenty a second; beyond that the oldest go
CAUGHT_UP_IN_LINE = 3  # snapshots after each job, as other sensors' jobs may come before the next
TRACK_POINTS = 200
FAULTS = {"unexplained": "unexplained_data", "refused": "locating_refused"}
FAULT_LINGERS_S = 5.0  # so that data on the edge of being explained raises one alarm and not many


class LocateStage:
    """Follows known bodies in line. A snapshot that takes longer is a job, and later ones wait their turn."""

    def __init__(self, context: Context[SensorSettings]) -> None:
        self._sensor = context.sensor
        self._locator = Locator()
        self._tracks: dict[str, Floats] = {}
        self._newest: tuple[Sounding, Outcome] | None = None
        self._fault: Fault | None = None
        self._fault_time = 0.0
        self._refining = False
        self._searched: Sounding | None = None
        self._waiting: deque[Sounding] = deque(maxlen=MOST_WAITING)

    def handle(self, message: Input) -> Iterator[Output]:
        if isinstance(message, Sounding):
            yield from self._take(message)
        elif isinstance(message, JobDone) and message.name == SEARCH and self._searched:
            yield from self._take_search(self._searched, message)
        elif isinstance(message, JobDone) and message.name == REFINE:
            yield from self._take_refinement(message)

    def state(self) -> State:
        return {
            "locator": self._locator.state(),
            "tracks": self._tracks,
            "fault": self._fault and self._fault.model_dump(),
        }

    def restore(self, state: State) -> None:
        self._locator.restore(state["locator"])
        self._tracks = state["tracks"]
        self._fault = state["fault"] and Fault.model_validate(state["fault"])

    def _take(self, sounding: Sounding) -> Iterator[Output]:
        if self._searched:
            if len(self._waiting) == MOST_WAITING:
                log.warning("%s: the locator is too far behind, and skips a snapshot", self._sensor)
            self._waiting.append(sounding)
            yield self._report_searching(self._searched)
        elif outcome := self._locator.update_promptly(sounding.time, sounding.snapshot):
            yield from self._conclude(sounding, outcome)
            if not self._refining and (work := self._locator.refinement()):
                self._refining = True
                yield Job(REFINE, work)
        else:
            yield self._search(sounding)
            if not self._found():  # an alarm is no all clear, and a costly track must not flicker
                yield self._report_searching(sounding)

    def _search(self, sounding: Sounding) -> Job:
        self._searched, locator = sounding, self._locator.copy()
        return Job(SEARCH, lambda: (locator, locator.update_and_refine(sounding.time, sounding.snapshot)))

    def _take_search(self, sounding: Sounding, done: JobDone) -> Iterator[Output]:
        self._searched = None
        if not done.error:
            self._locator, outcome = done.result
            yield from self._conclude(sounding, outcome)
        for _ in range(CAUGHT_UP_IN_LINE):
            if self._waiting and not self._searched:
                yield from self._take(self._waiting.popleft())
        if self._waiting and not self._searched:
            yield self._search(self._waiting.popleft())
        if done.error:
            raise done.error

    def _take_refinement(self, done: JobDone) -> Iterator[Output]:
        self._refining = False
        if done.error:
            log.warning("%s: positions stay unrefined: %r", self._sensor, done.error)
        elif self._newest and not self._searched:  # a search's own locator replaces this one
            self._locator.refined(done.result)
            yield from self._report(*self._newest)

    def _conclude(self, sounding: Sounding, outcome: Outcome) -> Iterator[Output]:
        self._newest = sounding, outcome
        self._note_fault(outcome, sounding.time)
        yield from self._report(sounding, outcome)

    def _note_fault(self, outcome: Outcome, time: float) -> None:
        if outcome.reason:
            self._fault, self._fault_time = Fault(fault=FAULTS[outcome.state], cause=outcome.reason), time
        elif not 0 < time - self._fault_time < FAULT_LINGERS_S:
            self._fault = None

    def _found(self) -> dict[str, Details]:
        bodies = {body.name: EmBody.model_validate(asdict(body)) for body in self._locator.bodies()}
        return {**bodies, self._fault.fault: self._fault} if self._fault else {**bodies}

    def _report_searching(self, searched: Sounding) -> Report:
        """Keeps the alarms alive, at the time for which their positions hold."""
        known = self._newest[0] if self._newest else searched
        return Report(known.time, known.source, self._found(), SEARCHING)

    def _report(self, sounding: Sounding, outcome: Outcome) -> Iterator[Output]:
        bodies = self._locator.bodies()
        self._tracks = {body.name: self._extended_track(body, sounding.time) for body in bodies}
        warming_up = SEARCHING if self._waiting else None
        yield Report(sounding.time, sounding.source, self._found(), warming_up)
        yield BodiesMap(
            sensor=self._sensor,
            time=sounding.time,
            source=sounding.source,
            state=outcome.state,
            reason=outcome.reason,
            bodies=[TrackedBody(**asdict(body), track=self._tracks[body.name]) for body in bodies],
            receiver_x_m=sounding.snapshot.receiver_x_m,
            frequency_hz=sounding.snapshot.frequency_hz,
            residual=outcome.residual,
            sea_resistivity_ohm_m=outcome.sea_resistivity_ohm_m,
            water_depth_m=outcome.water_depth_m,
            seabed_resistivity_ohm_m=outcome.seabed_resistivity_ohm_m,
            noise=outcome.noise,
        )

    def _extended_track(self, body: LocatedBody, time: float) -> Floats:
        track = self._tracks.get(body.name, np.empty((0, 3)))
        return np.vstack([track[track[:, 0] < time][1 - TRACK_POINTS :], [time, body.x_m, body.depth_m]])
