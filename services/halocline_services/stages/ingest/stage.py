"""The ingest stage of one sensor."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from halocline.errors import InputError
from halocline.packing import State
from halocline.stages import Arrival, Context, Input, JobDone, Output, Tick
from halocline.wire.feeds import EmFrame, Frame, SonarFrame
from halocline.wire.findings import Fault
from halocline.wire.ingested import SensorStatus, Sounding
from halocline.wire.queries import Query
from halocline.wire.topics import SensorKind, Source
from halocline_services.pipeline.ledger import Ledger
from halocline_services.settings import SensorSettings
from halocline_services.stages.ingest.counters import Counters
from halocline_services.stages.ingest.faults import Faults
from halocline_services.stages.ingest.filtering import TRAINING_S, Filtering
from halocline_services.stages.ingest.sequencer import Join, Sequencer
from halocline_services.stages.ingest.silence import RefusalWatch, SilenceWatch
from halocline_services.stages.ingest.sonar_feed import SonarFeed
from halocline_services.stages.ingest.soundings import tidy

log = logging.getLogger(__name__)

STATE_VERSION = 1
LOG_EVERY_S = 10.0
EM_JUMP_S = 60.0  # beyond ten of its usual intervals, this is a clock that jumped and no late snapshot


_Part = Sequencer | SonarFeed | Filtering | SilenceWatch | RefusalWatch | Faults | Ledger


@dataclass
class _Description:
    """The fields of `SensorStatus` that describe the feed as it last was."""

    kind: SensorKind | None = None
    source: Source = "live"
    time: float | None = None
    last_rejection: str | None = None
    lag_s: float = 0.0
    channels: int | None = None
    channel_kind: str | None = None
    sample_rate_hz: float | None = None


class IngestStage:
    def __init__(self, context: Context[SensorSettings]) -> None:
        self._sensor = context.sensor
        self._counters = Counters()
        self._feed = _Description()
        self._sequencer = Sequencer(self._counters)
        self._sonar = SonarFeed(context, self._counters)
        self._filtering = Filtering(context)
        self._silence = SilenceWatch()
        self._faults = Faults()
        self._ledger = Ledger(context, "ingest")
        self._em_grid: tuple[list[float], list[float]] | None = None
        self._em_interval_s = np.inf
        self._since_log_s = np.inf
        self._refusals = RefusalWatch()

    def handle(self, message: Input) -> Iterator[Output]:
        if isinstance(message, Arrival):
            yield from self._receive(message)
        elif isinstance(message, Tick):
            yield from self._tick(message)
        elif isinstance(message, JobDone):
            yield from self._filtering.finish(message)
        elif isinstance(message, Query):
            yield from self._answer(message)
        yield from self._ledger.handle(message)

    @property
    def status(self) -> SensorStatus:
        overdue = self._silence.overdue or self._feed.time is None
        ended = self._sequencer.ended or (overdue and self._feed.source == "replay")
        return SensorStatus(
            sensor=self._sensor,
            idle_s=self._silence.idle_s,
            silent=overdue or ended,
            **(
                vars(self._counters) | vars(self._feed) | {"ended": ended, "kind": self._feed.kind or "sonar"}
            ),
        )

    def state(self) -> State:
        return {
            "version": STATE_VERSION,
            "counters": dict(vars(self._counters)),
            "feed": dict(vars(self._feed)),
            **{name: part.state() for name, part in self._parts().items()},
        }

    def restore(self, state: State) -> None:
        if state["version"] != STATE_VERSION:
            raise InputError(f"ingest cannot read a checkpoint of version {state['version']}")
        vars(self._counters).update(vars(Counters(**state["counters"])))
        self._feed = _Description(**state["feed"])
        for name, part in self._parts().items():
            part.restore(state[name])

    def _parts(self) -> dict[str, _Part]:
        return {
            "sequencer": self._sequencer,
            "sonar": self._sonar,
            "filtering": self._filtering,
            "silence": self._silence,
            "refusals": self._refusals,
            "faults": self._faults,
            "ledger": self._ledger,
        }

    def _receive(self, arrival: Arrival) -> Iterator[Output]:
        first = self._feed.time is None
        if first:
            self._feed.kind = arrival.kind
        try:
            frame = self._validate(arrival)
        except InputError as error:
            self._refusals.refuse(arrival.now)
            yield from self._reject(str(error))
            return
        self._refusals.accept()
        received = self._counters.frames_received
        ready = self._sequencer.push(frame)
        # A frame that waits for a missing one still shows that the feed lives.
        if isinstance(frame, SonarFrame) and frame.duration_s and self._counters.frames_received > received:
            self._silence.hear(frame.duration_s)
        for accepted, join in ready:
            self._feed.source = accepted.source
            if isinstance(accepted, SonarFrame):
                yield from self._accept_sonar(accepted, join)
            else:
                yield from self._accept_em(accepted, join)
        if ready and self._feed.time is not None:
            # A replay's timestamps are those of the recording, and say nothing of delay.
            age_s = 0.0 if frame.source == "replay" else arrival.now - self._feed.time
            self._feed.lag_s = max(age_s, arrival.waited_s)
        if frame.end and self._feed.time is not None:
            yield from self._report(self._feed.time)
        if first or frame.end:
            yield self.status

    def _validate(self, arrival: Arrival) -> Frame:
        if arrival.kind != self._feed.kind:
            raise InputError(
                f"this id names a sensor of kind {self._feed.kind}; give the {arrival.kind} feed another"
            )
        frame = arrival.payload
        if not isinstance(frame, SonarFrame | EmFrame):
            frame = SonarFrame.decode(frame) if arrival.kind == "sonar" else EmFrame.decode(frame)
        if isinstance(frame, SonarFrame):
            self._sonar.converter_for(frame)
        return frame

    def _reject(self, cause: str) -> Iterator[Output]:
        self._counters.frames_rejected += 1
        self._feed.last_rejection = cause
        if self._since_log_s >= LOG_EVERY_S:
            self._since_log_s = 0.0
            log.warning(
                "%s: dropped a frame (%d so far): %s", self._sensor, self._counters.frames_rejected, cause
            )
            yield self.status

    def _accept_sonar(self, frame: SonarFrame, join: Join) -> Iterator[Output]:
        wasted_s = self._sonar.wasted_s
        for beams, health in self._sonar.push(frame, join):
            yield beams
            self._faults.judge_second(beams, health)
            yield from self._report(beams.end_time)
            yield from self._filtering.push(beams)
        converter = self._sonar.converter
        assert converter is not None
        self._feed.time, self._feed.sample_rate_hz = self._sonar.time, converter.sample_rate_hz
        self._feed.channels, self._feed.channel_kind = converter.layout.channels, converter.layout.kind
        if int(self._sonar.wasted_s) > int(wasted_s):
            self._faults.judge_waste(self._sonar.wasted_s)
            yield from self._report(self._sonar.time)

    def _accept_em(self, frame: EmFrame, join: Join) -> Iterator[Output]:
        interval_s = (
            None if self._feed.time is None or join is not Join.NEXT else frame.time - self._feed.time
        )
        if interval_s is not None:
            self._counters.clock_jumps += not 0 <= interval_s <= 10 * self._em_interval_s + EM_JUMP_S
            self._em_interval_s = abs(interval_s)
        self._silence.hear(None if interval_s is None else max(interval_s, 0.0))
        grid = sorted(frame.receiver_x_m), sorted(frame.frequency_hz)
        self._counters.format_changes += self._em_grid not in (None, grid)
        self._em_grid = grid
        self._feed.time, self._feed.channels, self._feed.channel_kind = frame.time, len(grid[0]), "receivers"
        snapshot = tidy(frame.snapshot)
        empty = bool(
            np.isnan(snapshot.apparent_resistivity_ohm_m).all() and np.isnan(snapshot.phase_deg).all()
        )
        if not empty:
            yield Sounding(sensor=self._sensor, time=frame.time, source=frame.source, snapshot=snapshot)
        self._faults.judge_snapshot(empty=empty)
        yield from self._report(frame.time)

    def _tick(self, tick: Tick) -> Iterator[Output]:
        self._since_log_s += tick.elapsed_s
        self._silence.idle_s += tick.elapsed_s
        self._refusals.tick(tick.elapsed_s)
        if self._feed.kind is None:
            return
        status = self.status
        yield status
        if status.time is not None and status.kind == "sonar":
            yield from self._filtering.announce()
        if status.time is not None and status.silent and not status.ended:
            cause = f"No usable frame has arrived for {status.idle_s:.0f} s."
            if self._refusals.refusing:
                cause += f" The last one was refused: {status.last_rejection}."
            yield from self._report(status.time + status.idle_s, Fault(fault="silent_feed", cause=cause))
        elif status.silent and self._refusals.persistent:
            fault = Fault(fault="rejected_frames", cause=f"Every frame is refused: {status.last_rejection}.")
            yield from self._report(self._refusals.newest_time, fault)
        elif self._refusals.reported:
            yield from self._report(self._refusals.newest_time)

    def _report(self, time: float, *passing: Fault) -> list[Output]:
        found = self._faults.current() | {fault.fault: fault for fault in passing}
        self._refusals.reported = "rejected_frames" in found
        return self._ledger.report(time, self._feed.source, found)

    def _answer(self, query: Query) -> Iterator[Output]:
        if query.name == "status":
            yield query.answer(self.status.model_dump())
        elif query.name != "learn_filter":
            yield query.refuse(404, f"ingest knows no query {query.name[:64]!r}")
        elif self._feed.kind != "sonar":
            yield query.refuse(404, "only a sonar sensor has a filter")
        elif self.status.silent:
            yield query.refuse(409, "the feed is silent, so there is nothing to learn from")
        else:
            self._filtering.relearn()
            yield query.answer(
                {"learning": True, "version": self._filtering.version + 1, "ready_in_s": TRAINING_S}
            )
            yield from self._filtering.announce()
