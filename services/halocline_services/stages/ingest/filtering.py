"""A sensor's ICA filter: given or learned once, then fixed until an operator asks for a new one."""

import logging
from collections.abc import Iterator

import numpy as np

from halocline.packing import State
from halocline.sonar.conditioning.fir import StreamingFir
from halocline.sonar.ica.ica_filter import FilterTraining, IcaFilter
from halocline.stages import Checkpoint, Context, Job, JobDone, Output
from halocline.wire.ingested import Beams, FilteredBeams, FilterInUse
from halocline.wire.message import Unavailable
from halocline.wire.topics import Source
from halocline_services.settings.ingest import IngestSettings

log = logging.getLogger(__name__)

TRAINING_S = 8  # shows a 10 dB line, and leaves time for a map within 12 s of the start


class Filtering:
    def __init__(self, context: Context[IngestSettings]) -> None:
        self._sensor, self._skips = context.sensor, context.skips
        self._given = context.settings.filter
        self._given_digest: str | None = None
        self._filter: IcaFilter | None = None
        self._fir = StreamingFir(np.ones(1))
        self.version = 0
        self._wanted = False
        self._training: FilterTraining | None = None
        self._job_running = False
        self._shape: tuple[float, int] | None = None
        self._next_index: int | None = None
        self._time = 0.0
        self._source: Source = "live"
        self._since = 0.0
        self._not_learned: str | None = None
        self._announced = False

    def push(self, beams: Beams) -> Iterator[Output]:
        self._time, self._source = beams.end_time, beams.source
        if (shape := (beams.sample_rate_hz, beams.layout.channels)) != self._shape:
            self._shape, self._training = shape, None
            yield from self._suit(beams.sample_rate_hz)
        yield from self.announce()
        if self._filter and self._skips(FilteredBeams):
            self._fir.restart(beams.samples)
            self._next_index = beams.index + 1
        elif self._filter:
            yield self._apply(self._filter, beams)
        if len(beams.dead_channels) == beams.layout.channels:
            self.give_up("every channel was dead")
        elif self._wanted and not self._job_running:
            training = self._training = self._training or FilterTraining(beams.sample_rate_hz)
            training.add(beams.samples)
            if training.seconds >= TRAINING_S:
                self._training, self._job_running = None, True
                yield Job("learn_filter", training.learn, gives_way=True)

    def relearn(self) -> None:
        """From the coming seconds, so that no sound need be kept in case somebody asks."""
        self._wanted, self._announced, self._not_learned = True, False, None

    def give_up(self, cause: str) -> None:
        """On a request for a new version. A sensor with no filter goes on trying."""
        if self._wanted and self._filter and not self._job_running:
            self._wanted, self._announced, self._not_learned, self._training = False, False, cause, None

    def finish(self, done: JobDone) -> Iterator[Output]:
        self._job_running = False
        if done.error:
            log.error("%s: could not learn a filter: %r", self._sensor, done.error)
            self.give_up(f"learning failed: {done.error!r:.200}")
        elif self._shape and done.result.sample_rate_hz == self._shape[0]:
            self._adopt(done.result)
            yield Checkpoint()
            yield from self.announce()

    def announce(self) -> Iterator[Output]:
        """Says what is in use, if that is news."""
        if self._announced:
            return
        self._announced = True
        if self._filter is None:
            reason = f"the filter is being learned from {TRAINING_S} s of the feed"
            yield Unavailable(sensor=self._sensor, picture=FilterInUse.CHANNEL, unavailable=reason)
        else:
            yield FilterInUse(
                sensor=self._sensor,
                time=self._since,
                source=self._source,
                version=self.version,
                sample_rate_hz=self._filter.sample_rate_hz,
                taps=self._filter.taps,
                lines_hz=list(self._filter.lines_hz),
                passbands_hz=self._filter.passbands_hz(),
                learning=self._wanted,
                not_learned=self._not_learned,
            )

    def state(self) -> State:
        return {
            "filter": vars(self._filter) if self._filter else None,
            "version": self.version,
            "given_digest": self._given_digest,
            "wanted": self._wanted,
            "time": self._time,
            "since": self._since,
            "not_learned": self._not_learned,
            "source": self._source,
        }

    def restore(self, state: State) -> None:
        if saved := state["filter"]:
            self._adopt(IcaFilter(saved["sample_rate_hz"], saved["taps"], tuple(saved["lines_hz"])))
        self.version, self._given_digest = state["version"], state["given_digest"]
        self._wanted, self._time, self._source = state["wanted"], state["time"], state["source"]
        self._since, self._not_learned = state.get("since") or self._time, state.get("not_learned")

    def _suit(self, sample_rate_hz: float) -> Iterator[Output]:
        if self._filter and self._filter.sample_rate_hz != sample_rate_hz:
            self._filter, self._announced = None, False
        if self._given and self._given.sample_rate_hz != sample_rate_hz:
            log.warning(
                "%s: the given filter is for %g Hz and the feed is analysed at %g Hz, so it learns its own",
                *(self._sensor, self._given.sample_rate_hz, sample_rate_hz),
            )
        # A filter learned at an operator's request outranks the given one, until another is given.
        elif self._given and (self._filter is None or self._given.digest != self._given_digest):
            self._given_digest = self._given.digest
            self._adopt(IcaFilter(sample_rate_hz, np.array(self._given.taps), self._given.lines_hz))
            yield Checkpoint()
        self._wanted |= self._filter is None

    def _adopt(self, new: IcaFilter) -> None:
        self._filter, self._fir, self._next_index = new, StreamingFir(new.taps), None
        self.version, self._since = self.version + 1, self._time
        self._wanted = self._announced = False

    def _apply(self, in_use: IcaFilter, beams: Beams) -> FilteredBeams:
        if beams.index != self._next_index:
            # A mirror image keeps the level up, where silence would draw a streak across the maps.
            self._fir.restart(beams.samples[:, ::-1])
        self._next_index = beams.index + 1
        samples = self._fir.process(beams.samples)
        samples[list(beams.dead_channels)] = 0
        changes = {"samples": samples, "time": beams.time - in_use.delay_s, "filter_version": self.version}
        return FilteredBeams(**(vars(beams) | changes))
