"""The slow work of a worker's stages, on one thread beside the frames."""

import math
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

from halocline.stages import Job, JobDone

OVERLOAD_JOB_EVERY_S = 5.0  # learning a filter then takes a few per cent of a core

Owner = TypeVar("Owner")


class JobRunner(Generic[Owner]):
    """Jobs that give way wait for the others, and for the worker to catch up.

    Otherwise fifty sensors that learn their filters at once would take half of its time from the frames.
    """

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "job")
        self._started: deque[tuple[Owner, Future[JobDone]]] = deque()
        self._giving_way: deque[tuple[Owner, Job]] = deque()
        self._gave_turn_at = -math.inf

    @property
    def busy(self) -> bool:
        return bool(self._started or self._giving_way)

    def add(self, owner: Owner, job: Job) -> None:
        if job.gives_way:
            self._giving_way.append((owner, job))
        else:
            self._start(owner, job)

    def collect(self, *, overloaded: bool) -> Iterator[tuple[Owner, JobDone]]:
        """Those that are done. Call it often, since it also starts those that wait."""
        while self._started and self._started[0][1].done():
            owner, outcome = self._started.popleft()
            yield owner, outcome.result()
        if self._giving_way and not self._started:
            now = time.monotonic()
            if not overloaded or now - self._gave_turn_at >= OVERLOAD_JOB_EVERY_S:
                self._gave_turn_at = now
                self._start(*self._giving_way.popleft())

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _start(self, owner: Owner, job: Job) -> None:
        self._started.append((owner, self._thread.submit(JobDone.of, job)))
