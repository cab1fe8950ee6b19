"""Ingest's sonar half: frames in; seconds of beams, filtered beams and full-rate sound out."""

from collections.abc import Iterator

from halocline.packing import State
from halocline.sonar.array.layout import Layout
from halocline.stages import Context, Input, JobDone, Output, Tick
from halocline.wire.feeds import SonarFrame
from halocline.wire.ingested import FilteredBeams, FilterInUse, SensorStatus, Sound
from halocline.wire.levels import OneChannel
from halocline.wire.queries import Answer, Query
from halocline_services.settings.ingest import IngestSettings
from halocline_services.stages.ingest.condition import FeedCondition
from halocline_services.stages.ingest.filtering import TRAINING_S, Filtering
from halocline_services.stages.ingest.sequencer import Join
from halocline_services.stages.ingest.sonar_feed import SonarFeed


class SonarIntake:
    def __init__(self, context: Context[IngestSettings], condition: FeedCondition) -> None:
        self._context, self._condition = context, condition
        self._feed = SonarFeed(context, condition.counters)
        self._filtering = Filtering(context)
        self._filter_wanted = context.wants(FilteredBeams) or context.wants(FilterInUse)

    def read(self, payload: bytes | SonarFrame) -> SonarFrame:
        frame = payload if isinstance(payload, SonarFrame) else SonarFrame.decode(payload)
        self._feed.converter_for(frame)
        return frame

    def notice(self, frame: SonarFrame) -> None:
        if frame.duration_s:
            self._condition.silence.hear(frame.duration_s)

    def accept(self, frame: SonarFrame, join: Join) -> Iterator[Output]:
        condition, feed, wasted_s = self._condition, self._feed, self._feed.wasted_s
        for beams, health, sound in feed.push(frame, join):
            yield beams
            if sound:
                yield from self._at_full_rate(sound)
            condition.faults.judge_second(beams, health)
            yield condition.report(beams.end_time)
            if self._filter_wanted:
                yield from self._filtering.push(beams)
        converter, description = feed.converter, condition.description
        assert converter is not None
        description.time, description.sample_rate_hz = feed.time, converter.sample_rate_hz
        description.channels, description.channel_kind = converter.layout.channels, converter.layout.kind
        description.channel_kind_assumed = converter.layout.assumed
        if int(feed.wasted_s) > int(wasted_s):
            condition.faults.judge_waste(feed.wasted_s)
            yield condition.report(feed.time)

    def handle(self, message: Input, status: SensorStatus) -> Iterator[Output]:
        if isinstance(message, JobDone):
            yield from self._filtering.finish(message)
        elif isinstance(message, Query):
            yield self._relearn(message, status)
        if isinstance(message, Tick) and status.silent:
            self._filtering.give_up(f"the feed stopped before {TRAINING_S} s of it had been heard")
        if isinstance(message, Tick | Query) and status.time is not None:
            yield from self._filtering.announce()

    def state(self) -> State:
        return {"sonar": self._feed.state(), "filtering": self._filtering.state()}

    def restore(self, state: State) -> None:
        self._feed.restore(state["sonar"])
        self._filtering.restore(state["filtering"])

    def _at_full_rate(self, sound: Sound) -> Iterator[Output]:
        if self._context.wants(Sound):
            yield sound
        working = (row for row in range(len(sound.samples)) if row not in sound.dead_channels)
        if self._context.wants(OneChannel) and (row := next(working, None)) is not None:
            yield OneChannel(
                **{name: getattr(sound, name) for name in ("sensor", "index", "time", "source")},
                sample_rate_hz=sound.sample_rate_hz,
                samples=sound.samples[row : row + 1],
                layout=Layout(sound.layout.kind, 1),
                feed_channel=row,
            )

    def _relearn(self, query: Query, status: SensorStatus) -> Answer:
        if query.name != "learn_filter":
            return query.refuse(404, f"ingest knows no query {query.name[:64]!r}")
        if status.silent:
            return query.refuse(409, "the feed is silent, so there is nothing to learn from")
        self._filtering.relearn()
        return query.answer(
            {"learning": True, "version": self._filtering.version + 1, "ready_in_s": TRAINING_S}
        )
