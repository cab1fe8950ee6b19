"""A sensor's chain as a live worker runs it: timed, guarded against its own errors, and checkpointed."""

import random
import secrets
import shutil
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from halocline.packing import State, pack, unpack
from halocline.stages import RECENT, Arrival, Input, Output, Stage, Tick
from halocline.wire.ingested import SensorStatus
from halocline.wire.message import Message
from halocline.wire.status import ServiceStatus, WorkDone
from halocline_services.host.assignment import DATA_CHANNELS, Assignment
from halocline_services.host.checkpoints import CheckpointFile
from halocline_services.host.troubles import Troubles
from halocline_services.pipeline.chain import Chain
from halocline_services.pipeline.registry import STAGES
from halocline_services.settings import Settings

CHECKPOINT_EVERY_S = (2.0, 30.0)  # for the smallest and the largest states
CHECKPOINT_BYTES_PER_S = 30_000
# Of one stage, over all of a worker's sensors: each waits for the disk. A detector's goes stale soonest.
CHECKPOINTS_PER_S, JUDGES_CHECKPOINTS_PER_S = 1, 4
REBUILD_AFTER_FAILURES = 5


@dataclass
class ServiceCounters:
    """One service's work in one worker, over all its sensors."""

    cpu_s: float = 0.0
    messages: int = 0
    errors: int = 0
    updates_skipped: int = 0
    inputs_lost: int = 0
    problems: Troubles = field(default_factory=lambda: Troubles(keep_s=10))
    notices: Troubles = field(default_factory=lambda: Troubles(keep_s=3600))

    def status(self, service: str, lag_s: float) -> ServiceStatus:
        return ServiceStatus(
            service=service,
            time=time.time(),
            problem=next(iter(self.problems.recent()), None),
            notices=self.notices.recent(),
            lag_s=lag_s,
            **{name: getattr(self, name) for name in WorkDone.model_fields},
        )


@dataclass
class _Upkeep:
    file: CheckpointFile
    due_at: float = 0.0
    changed: bool = False
    writing: Future[None] | None = None
    failures: int = 0
    updated_at: float = 0.0


class LiveChain(Chain):
    def __init__(
        self,
        sensor: str,
        assignment: Assignment,
        settings: Settings,
        counters: dict[str, ServiceCounters],
        writer: ThreadPoolExecutor,
    ) -> None:
        super().__init__(sensor, settings, assignment.services, assignment.elsewhere)
        self._data_dir, self._stays_in_memory = settings.data_dir, assignment.stays_in_memory
        self.map_interval_s = 0.0
        """Under overload, the least time between two updates of a stage that gives way."""
        self.neighbours = 1
        """The sensors in its worker."""
        self.only_junk = False
        """Ingest has accepted no frame from this id."""
        self._counters = counters
        self._writer = writer
        self._upkeep = {
            name: _Upkeep(CheckpointFile(settings.data_dir, sensor, name)) for name in self.services
        }
        self.start()

    def start(self) -> None:
        for service, upkeep in self._upkeep.items():
            with self._guarded(service):
                if upkeep.file.path.exists():
                    self._begin(service)
                elif upkeep.file.was_set_aside:
                    self.stages[service] = self.create(service)

    def create(self, service: str) -> Stage:
        self.context = replace(
            self.context, run_id=secrets.token_hex(6), folder=self._folder(service), skips=self._skips
        )
        return super().create(service)

    def run(self, service: str, message: Input) -> Iterator[Output]:
        counters, upkeep, now = self._counters[service], self._upkeep[service], time.monotonic()
        is_data = isinstance(message, Arrival) or (
            isinstance(message, Message) and message.channel in DATA_CHANNELS
        )
        if is_data and STAGES[service].gives_way:
            if not self._has_its_turn(service):
                counters.updates_skipped += 1
                return
            upkeep.updated_at = now
        counters.messages += 1
        upkeep.changed |= self._changes(service, message)
        errors_before = counters.errors
        try:
            started = time.thread_time()
            for output in super().run(service, message):
                counters.cpu_s += time.thread_time() - started
                if isinstance(output, SensorStatus):
                    self.only_junk = output.frames_received == 0 < output.frames_rejected
                yield output
                started = time.thread_time()
            counters.cpu_s += time.thread_time() - started
        except Exception as error:
            self._count_error(service, error)
        if is_data and service in self.stages:
            upkeep.failures = upkeep.failures + 1 if counters.errors > errors_before else 0
            if upkeep.failures and upkeep.failures % REBUILD_AFTER_FAILURES == 0:
                self._rebuild(service, keep_state=upkeep.failures == REBUILD_AFTER_FAILURES)

    def count_losses(self, channel: str, lost: int) -> None:
        for service in self.services:
            self._counters[service].inputs_lost += lost * (channel in STAGES[service].channels)

    def checkpoint(self, service: str) -> None:
        """Returns once the state is on the disk, or has failed to get there."""
        self._start_checkpoint(service)
        if writing := self._upkeep[service].writing:
            writing.result()

    def checkpoint_changes(self, *, all_now: bool = False) -> None:
        if self.only_junk:
            return
        for service, upkeep in self._upkeep.items():
            idle = upkeep.writing is None or upkeep.writing.done()
            if (
                upkeep.changed
                and service in self.stages
                and (all_now or (idle and time.monotonic() >= upkeep.due_at))
            ):
                self._start_checkpoint(service)

    def delete_checkpoints(self) -> None:
        for service, upkeep in self._upkeep.items():
            self._writer.submit(upkeep.file.delete).result()
            self._writer.submit(shutil.rmtree, self._folder(service), ignore_errors=True)

    def _begin(self, service: str) -> None:
        self.stages[service] = self._restored(service)

    def _changes(self, service: str, message: Input) -> bool:
        return not isinstance(message, Tick)

    def _state(self, service: str) -> State:
        return {name: part for name, part in self.stages[service].state().items() if name != RECENT}

    def _restore(self, service: str, stage: Stage, state: State) -> None:
        stage.restore(state)

    def _has_its_turn(self, service: str) -> bool:
        waited_s = time.monotonic() - self._upkeep[service].updated_at
        return not STAGES[service].gives_way or waited_s >= self.map_interval_s

    def _skips(self, message: type[Message]) -> bool:
        if not (self.map_interval_s and self._stays_in_memory(message.CHANNEL)):
            return False
        listeners = self.listeners(message.CHANNEL)
        if any(map(self._has_its_turn, listeners)):
            return False
        for service in listeners:
            self._counters[service].updates_skipped += 1
        return True

    def _folder(self, service: str) -> Path:
        return self._data_dir / "stages" / service / self.context.sensor

    def _rebuild(self, service: str, *, keep_state: bool) -> None:
        """First as a restart would, which keeps its findings; afresh only if that did not help."""
        with self._guarded(service):
            failed, self.stages[service] = self.stages[service], self.create(service)
            if keep_state:
                self.stages[service].restore(unpack(pack(failed.state())))

    def _start_checkpoint(self, service: str) -> None:
        upkeep = self._upkeep[service]
        with self._guarded(service):
            state = pack(self._state(service))
            soonest_s, latest_s = CHECKPOINT_EVERY_S
            per_s = JUDGES_CHECKPOINTS_PER_S if STAGES[service].judges else CHECKPOINTS_PER_S
            affordable_s = max(len(state) / CHECKPOINT_BYTES_PER_S, self.neighbours / per_s)
            interval_s = min(max(affordable_s, soonest_s), latest_s)
            # Sensors that started together would otherwise all hold up their worker in the same second.
            upkeep.due_at = time.monotonic() + interval_s * random.uniform(0.5, 1)
            upkeep.changed = False
            upkeep.writing = self._writer.submit(self._write, service, state)

    def _write(self, service: str, state: bytes) -> None:
        try:
            self._upkeep[service].file.write(state)
        except OSError as error:
            self._upkeep[service].changed = True
            self._counters[service].problems.add("disk", f"cannot store checkpoints: {error.strerror}")

    def _restored(self, service: str) -> Stage:
        file, stage = self._upkeep[service].file, self.create(service)
        try:
            self._restore(service, stage, file.read())
        except Exception as error:
            aside = file.set_aside()
            self._counters[service].notices.add(
                str(aside), f"started {self.context.sensor} afresh, and set aside {aside}: {error!r:.200}"
            )
            return self.create(service)
        return stage

    @contextmanager
    def _guarded(self, service: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._count_error(service, error)

    def _count_error(self, service: str, error: Exception) -> None:
        sensor, counters = self.context.sensor, self._counters[service]
        counters.errors += 1
        counters.problems.add(sensor, f"fails on {sensor}: {error!r:.200}", error)
