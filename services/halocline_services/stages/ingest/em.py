"""Ingest's EM half: brings each snapshot into the one form that the other stages expect."""

from collections.abc import Iterator

import numpy as np

from halocline.em.snapshot import Snapshot
from halocline.files.phase_convention import folded, vote
from halocline.packing import State
from halocline.stages import Context, Input, Output
from halocline.wire.feeds import EmFrame
from halocline.wire.ingested import SensorStatus, Sounding
from halocline.wire.queries import Query
from halocline_services.settings.ingest import IngestSettings
from halocline_services.stages.ingest.condition import FeedCondition
from halocline_services.stages.ingest.sequencer import Join
from halocline_services.stages.ingest.stray_stamps import SNAPSHOT_JUMP_S

RESISTIVITY_RANGE_OHM_M = 1e-8, 1e10  # wider than copper to dry rock; outside it lie markers such as 1e32


class EmIntake:
    def __init__(self, context: Context[IngestSettings], condition: FeedCondition) -> None:
        self._sensor = context.sensor
        self._condition = condition
        self._grid: tuple[list[float], list[float]] | None = None
        self._interval_s = np.inf

    def read(self, payload: bytes | EmFrame) -> EmFrame:
        return payload if isinstance(payload, EmFrame) else EmFrame.decode(payload)

    def notice(self, frame: EmFrame) -> None:
        """A snapshot's interval is known only once it is in order."""

    def accept(self, frame: EmFrame, join: Join) -> Iterator[Output]:
        condition, feed = self._condition, self._condition.description
        interval_s = None if feed.time is None or join is not Join.NEXT else frame.time - feed.time
        if interval_s is not None:
            condition.counters.clock_jumps += not 0 <= interval_s <= 10 * self._interval_s + SNAPSHOT_JUMP_S
            self._interval_s = abs(interval_s)
        condition.silence.hear(None if interval_s is None else max(interval_s, 0.0))
        grid = sorted(frame.receiver_x_m), sorted(frame.frequency_hz)
        condition.counters.format_changes += self._grid not in (None, grid)
        self._grid = grid
        feed.time, feed.channels, feed.channel_kind = frame.time, len(grid[0]), "receivers"
        snapshot = tidy(frame.snapshot, frame.time_factor)
        empty = bool(
            np.isnan(snapshot.apparent_resistivity_ohm_m).all() and np.isnan(snapshot.phase_deg).all()
        )
        if not empty:
            yield Sounding(sensor=self._sensor, time=frame.time, source=frame.source, snapshot=snapshot)
        condition.faults.judge_snapshot(empty=empty)
        yield condition.report(frame.time)

    def handle(self, message: Input, status: SensorStatus) -> Iterator[Output]:
        if isinstance(message, Query):
            yield message.refuse(404, "only a sonar sensor has a filter")

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        """Nothing of one snapshot bears on the next."""


def tidy(snapshot: Snapshot, time_factor: str | None) -> Snapshot:
    """Receivers and frequencies ascending, phases about +45°, and NaN in each impossible cell."""
    rows, columns = np.lexsort(snapshot.receivers_m.T[::-1]), np.argsort(snapshot.frequency_hz)
    resistivity = snapshot.apparent_resistivity_ohm_m[np.ix_(rows, columns)]
    phase = snapshot.phase_deg[np.ix_(rows, columns)]
    lowest, highest = RESISTIVITY_RANGE_OHM_M
    resistivity[~((resistivity >= lowest) & (resistivity <= highest))] = np.nan
    phase[~(np.abs(phase) <= 360)] = np.nan
    reverse = time_factor == "-" if time_factor else vote(phase) < 0
    y_m, error, chart_m = snapshot.receiver_y_m, snapshot.relative_error, snapshot.water_depth_m
    return Snapshot(
        snapshot.receiver_x_m[rows],
        snapshot.frequency_hz[columns],
        resistivity,
        folded(-phase if reverse else phase),
        snapshot.receiver_depth_m[rows],
        None if y_m is None else y_m[rows],
        None if error is None else error[np.ix_(rows, columns)],
        None if chart_m is None else chart_m[rows],
    )
