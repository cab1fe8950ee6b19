"""A live chain that knows whose data it has: what a stream may touch, and what is left once it has ended."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from halocline.packing import State, pack
from halocline.stages import Checkpoint, Input, Job, JobDone, Output, Report, Stage, Tick
from halocline.wire.connection import Packet
from halocline.wire.ingested import FEED_ENDED, FEED_REPLACED, FeedData, FeedEnded
from halocline.wire.message import Message, Picture, Unavailable
from halocline.wire.queries import Query
from halocline.wire.topics import RAW, Source
from halocline_services.host.checkpoints import CheckpointFile
from halocline_services.host.live_chain import LiveChain
from halocline_services.pipeline.ledger import Ledger
from halocline_services.pipeline.registry import STAGES

REST_AFTER_S = 10.0  # longer than any stage waits before it repeats what is unconfirmed
_KEY = "host"


@dataclass
class _Place:
    """Where a stage stands in its sensor's feed. It is stored with the stage's state."""

    session: str | None = None
    source: Source = "live"
    time: float = 0.0
    reached: dict[str, tuple[str, int, float]] = field(default_factory=dict)
    """By channel: the newest data's sender, serial and time."""
    ended: bool = False
    rested: bool = False
    """It has ended, and owes nothing more."""
    pictures: dict[str, bytes] = field(default_factory=dict)
    """By topic: its last pictures, while it rests."""


class SessionChain(LiveChain):
    def start(self) -> None:
        self._places: dict[str, _Place] = defaultdict(_Place)
        self._newest: tuple[str, Source, float] | None = None
        self._pictures: dict[str, dict[str, Message]] = defaultdict(dict)
        self._jobs: Counter[str] = Counter()
        self._orphaned_jobs: Counter[str] = Counter()
        self._busy_at: dict[str, float] = defaultdict(time.monotonic)
        self._resting: set[str] = set()
        super().start()

    def kept_pictures(self) -> list[Packet]:
        """Those of an ended feed, which no stage will draw again."""
        places = [self._places[service] for service in self._resting]
        return [Packet(*picture, retain=True) for place in places for picture in place.pictures.items()]

    def has_started(self, service: str) -> bool:
        return service in self._resting or super().has_started(service)

    def run(self, service: str, message: Input) -> Iterator[Output]:
        if STAGES[service].scope == "site" or RAW in STAGES[service].starting_channels:
            yield from super().run(service, message)
            return
        place, idle = self._places[service], isinstance(message, Tick | FeedEnded)
        if (idle and service in self._resting) or not self._is_due(service, message):
            return
        if service in self._resting:
            self._resting.remove(service)
            with self._guarded(service):
                self.stages[service] = self._restored(service)
            place = self._places[service]
        if isinstance(message, FeedData) and message.origin:
            self._newest = message.origin.session, message.source, message.time
            place.ended, place.rested, place.pictures = False, False, {}
        if self._newest and not idle:
            if place.session not in (None, self._newest[0]):
                yield from self._turn_over(service, self._newest[1])
            place.session, place.source, place.time = self._newest
        for output in super().run(service, message):
            self._jobs[service] += isinstance(output, Job)
            if isinstance(output, Picture | Unavailable):
                self._pictures[service][output.topic] = output
            if not isinstance(message, FeedEnded) and not (isinstance(output, Message) and output.RETAINED):
                idle = False
            yield output
        if isinstance(message, FeedEnded) and message.judged and not place.ended:
            place.ended, idle = True, False
        if not idle:
            self._busy_at[service] = time.monotonic()
        elif (
            place.ended
            and not self._jobs[service]
            and time.monotonic() - self._busy_at[service] > REST_AFTER_S
        ):
            self._rest(service)

    def _is_due(self, service: str, message: Input) -> bool:
        """Not if it is data that the stage had before a restart, or an end that overtook a job."""
        if isinstance(message, JobDone):
            jobs = self._orphaned_jobs if self._orphaned_jobs[service] else self._jobs
            jobs[service] -= 1
            return jobs is self._jobs
        if isinstance(message, FeedEnded):
            return not (message.judged and self._jobs[service])
        if isinstance(message, FeedData) and message.origin and message.origin.sender:
            reached = self._places[service].reached
            here = message.origin.sender, message.origin.serial, message.time
            before = reached.get(message.channel)
            if before and before[0] == here[0] and here[1:] <= (before[1], before[2]):
                return False
            reached[message.channel] = here
        return True

    def _turn_over(self, service: str, source: Source) -> Iterator[Output]:
        """Ends its findings. A detector starts afresh, and so does every stage when the source changes.

        What was learned from the live sensor waits on the disk for its return.
        """
        place, old = self._places[service], self.stages.get(service)
        if isinstance(old, Ledger):
            reason = FEED_ENDED if source == place.source else FEED_REPLACED
            yield from old.report(Report(place.time, place.source, {}, reason=reason))
        if old is None or (source == place.source and not STAGES[service].judges):
            return
        waiting = CheckpointFile(self._data_dir, self.context.sensor, f"{service}.live")
        self._orphaned_jobs[service] += self._jobs.pop(service, 0)
        self._pictures.pop(service, None)
        with self._guarded(service):
            new = self.stages[service] = self.create(service)
            if place.source == "live":
                waiting.write(pack(old.state()))
            elif source == "live" and waiting.path.exists():
                new.restore(waiting.read())
            if isinstance(new, Ledger) and isinstance(old, Ledger):
                new.take_over(old, same_source=source == place.source)
        place.session, place.source = self._newest[0] if self._newest else None, source
        yield Checkpoint()

    def _rest(self, service: str) -> None:
        place, upkeep = self._places[service], self._upkeep[service]
        drawn = {topic: picture.encode() for topic, picture in self._pictures.pop(service, {}).items()}
        upkeep.changed |= not place.rested
        place.pictures, place.rested = place.pictures | drawn, True
        if upkeep.changed:
            self.checkpoint(service)
        if upkeep.changed:  # it is not on the disk, so it stays in memory
            self._busy_at[service] = time.monotonic()
        else:
            self._resting.add(service)
            self.stages.pop(service, None)

    def _changes(self, service: str, message: Input) -> bool:
        if isinstance(message, Query):
            return not any(
                one.query == message.name and one.method == "GET" for one in STAGES[service].endpoints
            )
        repeated = isinstance(message, FeedEnded) and self._places[service].ended
        return super()._changes(service, message) and not repeated

    def _state(self, service: str) -> State:
        return super()._state(service) | {_KEY: vars(self._places[service])}

    def _restore(self, service: str, stage: Stage, state: State) -> None:
        saved = state.pop(_KEY, {})
        super()._restore(service, stage, state)
        self._places[service] = _Place(**saved)

    def _begin(self, service: str) -> None:
        """One at a time, so that a folder of ended feeds takes no more memory than one of them."""
        super()._begin(service)
        if self._places[service].rested:
            self._resting.add(service)
            del self.stages[service]
