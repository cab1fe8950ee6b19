"""The levels stage: one channel at the feed's full rate in, levels for each minute out."""

import logging
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from halocline.errors import InputError
from halocline.packing import State
from halocline.sonar.levels import LevelMeter, Levels
from halocline.sonar.levels.meter import LOWEST_RATE_HZ, MINUTE_S
from halocline.stages import Context, Input, Job, JobDone, Output
from halocline.wire.ingested import FeedEnded
from halocline.wire.levels import LevelSpan, MinuteLevels, OneChannel
from halocline.wire.queries import Answer, Query
from halocline.wire.topics import Source
from halocline_services.stages.levels.archive import keep, long_term_average

log = logging.getLogger(__name__)

MAX_WAITING_QUERIES = 8


class LevelsStage:
    def __init__(self, context: Context[Any]) -> None:
        self._context = context
        self._meter: LevelMeter | None = None
        self._format: list[Any] = []
        """The sample rate, the channel and the calibration that the meter is for."""
        self._source: Source = "live"
        self._time = 0.0
        self._newest: MinuteLevels | None = None
        self._waiting = 0
        self._failure: Exception | None = None

    def handle(self, message: Input) -> Iterator[Output]:
        if isinstance(message, OneChannel) and message.sample_rate_hz >= LOWEST_RATE_HZ:
            yield from self._measure(message)
        elif isinstance(message, FeedEnded) and self._meter:
            yield from self._publish(self._meter.finish())
        elif isinstance(message, Query):
            yield self._ask(message)
        elif isinstance(message, JobDone) and message.name == "keep":
            if message.error and not self._failure:
                log.error("the levels of %s cannot be kept: %s", self._context.sensor, message.error)
            self._failure = message.error
        elif isinstance(message, JobDone):
            self._waiting -= 1
            if message.error:
                raise message.error
            yield message.result

    def state(self) -> State:
        return {
            "version": 1,
            "format": self._format,
            "meter": self._meter.state() if self._meter else None,
            "newest": self._newest.model_dump() if self._newest else None,
            "source": self._source,
            "time": self._time,
        }

    def restore(self, state: State) -> None:
        self._format, self._source, self._time = state["format"], state["source"], state["time"]
        self._newest = MinuteLevels.model_validate(state["newest"]) if state["newest"] else None
        if state["meter"]:
            self._meter = LevelMeter(self._format[0], self._format[2])
            self._meter.restore(state["meter"])

    def _measure(self, block: OneChannel) -> Iterator[Output]:
        format_ = [block.sample_rate_hz, block.feed_channel, self._context.settings.full_scale_db]
        if self._meter is None or format_ != self._format:
            if self._meter:
                yield from self._publish(self._meter.finish())
            self._meter, self._format = LevelMeter(block.sample_rate_hz, format_[2]), format_
        self._source, self._time = block.source, block.end_time
        yield from self._publish(self._meter.push(block.samples[0], block.time))

    def _publish(self, minutes: list[Levels]) -> Iterator[Output]:
        assert self._meter
        folder, quota_bytes = self._context.folder, self._context.settings.levels_quota_mb * 1e6
        for levels in minutes:
            self._newest = MinuteLevels(
                sensor=self._context.sensor,
                time=min(max(self._time, levels.start), levels.start + MINUTE_S),
                source=self._source,
                calibrated=self._format[2] is not None,
                hydrophone=self._format[1],
                sample_rate_hz=self._meter.sample_rate_hz,
                decidecade_hz=self._meter.decidecades.centres_hz,
                millidecade_hz=self._meter.millidecades.centres_hz,
                **vars(levels),
            )
            if folder and quota_bytes:
                yield Job("keep", partial(keep, folder, self._newest, quota_bytes))
            yield self._newest

    def _ask(self, query: Query) -> Output:
        if query.name != "long_term_average":
            return query.refuse(404, f"levels knows no query {query.name[:64]!r}")
        if not (self._context.folder and self._context.settings.levels_quota_mb):
            return query.refuse(404, "no levels are kept; see levels_quota_mb")
        if self._newest is None:
            return query.refuse(503, "the first minute of sound has not ended yet")
        if self._failure:
            return query.refuse(503, f"the levels cannot be kept: {self._failure}")
        if self._waiting >= MAX_WAITING_QUERIES:
            return query.refuse(503, "too many long-term averages are being worked out")
        self._waiting += 1
        return Job("average", partial(_answer, query, self._context.folder, self._newest))


def _answer(query: Query, folder: Path, newest: MinuteLevels) -> Answer:
    try:
        span = LevelSpan.model_validate(query.parameters)
        return query.answer(long_term_average(folder, span, newest).model_dump())
    except (InputError, ValueError) as error:
        return query.refuse(422, str(error))
    except OSError as error:
        return query.refuse(503, f"the levels cannot be read: {error.strerror}")
