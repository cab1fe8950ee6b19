"""Several feeds on several cores, with their events in one order whatever the timing."""

import itertools
import multiprocessing
import os
import signal
import tempfile
from collections.abc import Callable, MutableSequence, Sequence
from concurrent.futures import CancelledError, ProcessPoolExecutor
from ctypes import c_bool
from functools import partial
from pathlib import Path
from typing import cast

import orjson

from halocline.files.feed import Feed
from halocline.wire.alarm_events import Event
from halocline.wire.topics import SYSTEM
from halocline_services.analysis.offline import Offline
from halocline_services.analysis.one_feed import Analysis, Request
from halocline_services.analysis.outcome import FeedOutcome
from halocline_services.analysis.whole_site import analyse_site

_PROCESSES = multiprocessing.get_context("spawn")  # the progress bar's thread rules out forking
_shares_done: MutableSequence[float] = []
_abandoned = c_bool(False)


class Batch:
    def __init__(self, feeds: Sequence[Feed], request: Request) -> None:
        self._feeds, self._request = feeds, request
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._workers = min(len(feeds), request.settings.workers or cores)
        self._shares_done = cast(MutableSequence[float], _PROCESSES.RawArray("d", len(feeds)))

    def share_done(self) -> float:
        return sum(self._shares_done) / len(self._feeds)

    def run(self, emit: Callable[[Event], object]) -> list[FeedOutcome]:
        """`emit` gets the events feed by feed, or for a site in time order, with one `sequence`."""
        sequence = itertools.count(1)

        def renumber(event: Event) -> None:
            emit(event | {"sequence": next(sequence)})

        if (site := Offline(SYSTEM, self._request.settings)).has_stages:
            return analyse_site(site, self._feeds, self._request, renumber, self._shares_done.__setitem__)
        if self._workers > 1:
            return self._run_in_parallel(renumber)
        return [
            Analysis(feed, self._request, renumber).run(partial(self._shares_done.__setitem__, index))
            for index, feed in enumerate(self._feeds)
        ]

    def _run_in_parallel(self, emit: Callable[[Event], object]) -> list[FeedOutcome]:
        outcomes, abandoned = [], _PROCESSES.RawValue(c_bool, False)
        with (
            tempfile.TemporaryDirectory() as folder,
            ProcessPoolExecutor(
                self._workers, _PROCESSES, _start_worker, (self._shares_done, abandoned)
            ) as pool,
        ):
            spools = [Path(folder, str(index)) for index in range(len(self._feeds))]
            results = pool.map(partial(_analyse, self._request), itertools.count(), self._feeds, spools)
            try:
                for outcome, spool in zip(results, spools, strict=True):
                    outcomes.append(outcome)
                    with spool.open("rb") as lines:
                        for line in lines:
                            emit(orjson.loads(line))
            finally:
                abandoned.value = True
                pool.shutdown(cancel_futures=True)
        return outcomes


def _start_worker(shares_done: MutableSequence[float], abandoned: c_bool) -> None:
    global _shares_done, _abandoned
    _shares_done, _abandoned = shares_done, abandoned
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears it too, and abandons the work


def _analyse(request: Request, index: int, feed: Feed, spool: Path) -> FeedOutcome:
    def on_progress(share: float) -> None:
        if _abandoned.value:
            raise CancelledError
        _shares_done[index] = share

    with spool.open("wb") as file:
        return Analysis(feed, request, lambda event: file.write(orjson.dumps(event) + b"\n")).run(on_progress)
