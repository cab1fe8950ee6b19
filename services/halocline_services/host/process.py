"""A service's life as a process: signals, a watchdog, and children that are restarted."""

import asyncio
import faulthandler
import logging
import multiprocessing
import os
import pkgutil
import signal
import sys
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from contextlib import asynccontextmanager, suppress
from multiprocessing.process import BaseProcess
from typing import Any

from halocline.errors import InputError
from halocline_services.logs import configure_logs
from halocline_services.settings import Settings

log = logging.getLogger(__name__)

WATCHDOG_S = 60
RESTART_AFTER_S = 0.5
EXIT_WITHIN_S = 5.0
BAD_INPUT = 2

Service = Callable[[Settings, asyncio.Event], Coroutine[Any, Any, None]]

# Children fork from one server that has done the imports, so they start at once and share its memory.
_CONTEXT = multiprocessing.get_context("forkserver")


def feed_watchdog() -> None:
    """A process that stops calling this prints where it hangs, and exits to be restarted."""
    faulthandler.dump_traceback_later(WATCHDOG_S, exit=True, file=sys.__stderr__ or 2)


def preload(modules: Iterable[str]) -> None:
    _CONTEXT.set_forkserver_preload([__name__, *modules, "halocline_services.host.freeze"])


def run_services(settings: Settings, services: Iterable[Service]) -> None:
    """Until SIGTERM or Ctrl-C, or until one of them fails."""

    async def run() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            if number == signal.SIGTERM or multiprocessing.parent_process() is None:
                asyncio.get_running_loop().add_signal_handler(number, stop.set)
        async with asyncio.TaskGroup() as tasks:
            for service in services:
                tasks.create_task(service(settings, stop))
            while not stop.is_set():
                feed_watchdog()
                await set_within(stop, 1.0)

    try:
        asyncio.run(run())
    except ExceptionGroup as errors:
        cause: Exception | None = errors.subgroup(InputError)
        while isinstance(cause, ExceptionGroup):
            cause = cause.exceptions[0]
        raise cause or errors from None
    finally:
        faulthandler.cancel_dump_traceback_later()


def run_named_service(settings: Settings, name: str) -> None:
    run_services(settings, [pkgutil.resolve_name(name)])


async def set_within(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


def outlasting(first: Service, others: Iterable[Service]) -> Service:
    """All of them as one service, in which `first` stops only after the others have."""

    async def serve(settings: Settings, stop: asyncio.Event) -> None:
        async with in_background(first(settings, asyncio.Event())), asyncio.TaskGroup() as tasks:
            for service in others:
                tasks.create_task(service(settings, stop))

    return serve


@asynccontextmanager
async def in_background(*work: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """Endless tasks that last as long as the block; an error in one ends it."""
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(coroutine) for coroutine in work]
        yield
        for task in tasks:
            task.cancel()


class Child:
    """`target` names a function of the settings and `arguments`; only the child imports it."""

    def __init__(self, name: str, target: str, settings: Settings, *arguments: object) -> None:
        self.name = name
        self._process: BaseProcess = _CONTEXT.Process(
            target=_child_main, args=(target, settings, *arguments), name=name
        )
        self._process.start()
        log.info("started %s", name, extra={"pid": self._process.pid})

    async def exited(self) -> int | None:
        loop, gone = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(self._process.sentinel, gone.set)
        try:
            await gone.wait()
        finally:
            loop.remove_reader(self._process.sentinel)
        return self._process.exitcode

    async def end(self, *, ask: bool = True) -> None:
        if ask:
            self._process.terminate()
        with suppress(TimeoutError):
            async with asyncio.timeout(EXIT_WITHIN_S):
                await self.exited()
        self._process.kill()
        self._process.join()
        self._process.close()


def supervised(name: str, target: str, *arguments: object) -> Service:
    """A service that keeps a child running, unless the child turns its settings down."""

    async def supervise(settings: Settings, stop: asyncio.Event) -> None:
        async def keep_running() -> None:
            while True:
                child = Child(name, target, settings, *arguments)
                try:
                    status = await child.exited()
                finally:
                    await child.end()
                if status == BAD_INPUT:
                    raise InputError(f"stopping, since {name} cannot start")
                await asyncio.sleep(RESTART_AFTER_S)
                log.warning("%s ended with status %s", name, status)

        async with in_background(keep_running()):
            await stop.wait()

    return supervise


def _child_main(target: str, settings: Settings, *arguments: object) -> None:
    # Ctrl-C reaches the whole group, and it is for the parent to end the children in order.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    configure_logs(settings.log_format)
    threading.Thread(target=_follow_parent, daemon=True).start()
    try:
        pkgutil.resolve_name(target)(settings, *arguments)
    except InputError as error:
        print(f"halocline: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)


def _follow_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
