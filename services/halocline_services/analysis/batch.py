"""Feeds, and the parts of long ones, on several cores, with their events in one order whatever the timing."""

import itertools
import multiprocessing
import os
import signal
import tempfile
from collections.abc import Callable, Generator, Iterator, MutableSequence, Sequence
from concurrent.futures import CancelledError, ProcessPoolExecutor
from contextlib import AbstractContextManager, closing
from ctypes import c_bool
from functools import partial
from operator import call
from pathlib import Path
from typing import TypeVar, cast

import orjson

from halocline.files.audio_feed import AudioFeed
from halocline.files.feed import Feed
from halocline.wire.alarm_events import Event
from halocline.wire.topics import SYSTEM
from halocline_services.analysis.joining import join
from halocline_services.analysis.offline import Offline
from halocline_services.analysis.one_feed import Analysis, Request
from halocline_services.analysis.outcome import FeedOutcome
from halocline_services.analysis.parts import WHOLE, FeedPart, split
from halocline_services.analysis.report.excerpts import is_drawn_in_excerpts
from halocline_services.analysis.tally import Tally
from halocline_services.analysis.whole_site import analyse_site

_PROCESSES = multiprocessing.get_context("spawn")  # the progress bar's thread rules out forking
_shares_done: MutableSequence[float] = []
_abandoned = c_bool(False)
_T = TypeVar("_T")


class Batch(AbstractContextManager["Batch"]):
    """`emit` gets the events feed by feed, or for a site in time order, with one `sequence`.

    Events cannot be taken back where parts overlap, so a feed is split only if nobody asks for them.
    """

    def __init__(
        self, feeds: Sequence[Feed], request: Request, emit: Callable[[Event], object] | None
    ) -> None:
        self._feeds, self._request, self._emit = feeds, request, emit
        self._sequence = itertools.count(1)
        self._site = Offline(SYSTEM, request.settings)
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        workers = 1 if self._site.has_stages else request.settings.workers or cores
        self._parts = [self._split(feed) for feed in feeds]
        tasks = sum(map(len, self._parts))
        self._shares_done = cast(MutableSequence[float], _PROCESSES.RawArray("d", tasks))
        self._abandoned, self._pool = _PROCESSES.RawValue(c_bool, False), None
        if min(workers, tasks) > 1:
            shared = self._shares_done, self._abandoned
            self._pool = ProcessPoolExecutor(min(workers, tasks), _PROCESSES, _start_worker, shared)

    def __exit__(self, *_: object) -> None:
        self._abandoned.value = True
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def share_done(self) -> float:
        return sum(self._shares_done) / len(self._shares_done)

    def call_each(self, tasks: Sequence[Callable[[], _T]]) -> Iterator[_T]:
        """On the same cores."""
        return self._pool.map(call, tasks) if self._pool else map(call, tasks)

    def run(self) -> list[FeedOutcome]:
        if self._site.has_stages:
            return analyse_site(
                self._site, self._feeds, self._request, self._renumber, self._shares_done.__setitem__
            )
        with closing(self._tallies()) as tallies:
            return [
                join(itertools.islice(tallies, len(parts)), feed.sensor, self._request.settings).outcome(feed)
                for feed, parts in zip(self._feeds, self._parts, strict=True)
            ]

    def _split(self, feed: Feed) -> Sequence[tuple[Feed, FeedPart]]:
        if self._emit or self._site.has_stages or not isinstance(feed, AudioFeed):
            return [(feed, WHOLE)]
        is_drawn_whole = self._request.report and not is_drawn_in_excerpts(feed, self._request.settings)
        return [(feed, WHOLE)] if is_drawn_whole else split(feed)

    def _renumber(self, event: Event) -> None:
        if self._emit:
            self._emit(event | {"sequence": next(self._sequence)})

    def _tallies(self) -> Generator[Tally, None, None]:
        """One by one, so that each is joined to the rest before the next is held."""
        parts = list(enumerate(itertools.chain.from_iterable(self._parts)))
        if not self._pool:
            for index, (feed, part) in parts:
                analysis = Analysis(feed, self._request, self._renumber, part)
                yield analysis.run(partial(self._shares_done.__setitem__, index))
                self._shares_done[index] = 1.0
            return
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            spools = [Path(folder, str(index)) if self._emit else None for index, _ in parts]
            tasks = [partial(_analyse, self._request, index, *part, spools[index]) for index, part in parts]
            for tally, spool in zip(self.call_each(tasks), spools, strict=True):
                if spool:
                    with spool.open("rb") as lines:
                        for line in lines:
                            self._renumber(orjson.loads(line))
                yield tally


def _start_worker(shares_done: MutableSequence[float], abandoned: c_bool) -> None:
    global _shares_done, _abandoned
    _shares_done, _abandoned = shares_done, abandoned
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears it too, and abandons the work


def _analyse(request: Request, index: int, feed: Feed, part: FeedPart, spool: Path | None) -> Tally:
    def on_progress(share: float) -> None:
        if _abandoned.value:
            raise CancelledError
        _shares_done[index] = share

    with (spool or Path(os.devnull)).open("wb") as file:
        tally = Analysis(feed, request, lambda event: file.write(orjson.dumps(event) + b"\n"), part).run(
            on_progress
        )
    on_progress(1.0)
    return tally
