"""Locates and tracks bodies in an EM feed."""

import logging
from collections.abc import Iterator
from dataclasses import asdict

import numpy as np

from halocline.arrays import Floats
from halocline.em.locating import LocatedBody, Locator, Outcome
from halocline.packing import State
from halocline.wire.em_body import BodiesMap, EmBody, TrackedBody
from halocline.wire.findings import Details, Fault
from halocline.wire.ingested import Sounding
from halocline_services.ledger import Ledger
from halocline_services.stage import Context, Input, Job, JobDone, Output

log = logging.getLogger(__name__)

JOB = "refine"
TRACK_POINTS = 200
FAULTS = {"unexplained": "unexplained_data", "refused": "locating_refused"}
FAULT_LINGERS_S = 5.0  # so that data on the edge of being explained raises one alarm and not many


class LocateStage:
    def __init__(self, context: Context) -> None:
        self._sensor = context.sensor
        self._ledger = Ledger(context, "locate")
        self._locator = Locator()
        self._tracks: dict[str, Floats] = {}
        self._newest: tuple[Sounding, Outcome] | None = None
        self._fault: Fault | None = None
        self._fault_time = 0.0
        self._refining = False

    def handle(self, message: Input) -> Iterator[Output]:
        yield from self._ledger.handle(message)
        if isinstance(message, Sounding):
            outcome = self._locator.update(message.time, message.snapshot)
            self._newest = message, outcome
            self._note_fault(outcome, message.time)
            yield from self._report(message, outcome)
            if not self._refining and (work := self._locator.refinement()):
                self._refining = True
                yield Job(JOB, work)
        elif isinstance(message, JobDone) and message.name == JOB and self._newest:
            self._refining = False
            if message.error:
                log.warning("%s: positions stay unrefined: %r", self._sensor, message.error)
            else:
                self._locator.refined(message.result)
                yield from self._report(*self._newest)

    def state(self) -> State:
        return {"locator": self._locator.state(), "ledger": self._ledger.state(), "tracks": self._tracks}

    def restore(self, state: State) -> None:
        self._locator.restore(state["locator"])
        self._ledger.restore(state["ledger"])
        self._tracks = state["tracks"]

    def _note_fault(self, outcome: Outcome, time: float) -> None:
        if outcome.reason:
            self._fault, self._fault_time = Fault(fault=FAULTS[outcome.state], cause=outcome.reason), time
        elif not 0 < time - self._fault_time < FAULT_LINGERS_S:
            self._fault = None

    def _report(self, sounding: Sounding, outcome: Outcome) -> Iterator[Output]:
        bodies = self._locator.bodies()
        found: dict[str, Details] = {body.name: EmBody.model_validate(asdict(body)) for body in bodies}
        if self._fault:
            found[self._fault.fault] = self._fault
        self._tracks = {body.name: self._extended_track(body, sounding.time) for body in bodies}
        yield from self._ledger.report(sounding.time, sounding.source, found)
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
