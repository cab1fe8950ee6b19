"""Runs services as the tasks of one process."""

import asyncio
import gc
import pkgutil
import signal
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Any

from halocline.errors import InputError
from halocline_services.host.watchdog import Watchdog
from halocline_services.settings import Settings

Service = Callable[[Settings, asyncio.Event], Coroutine[Any, Any, None]]


def run_services(settings: Settings, services: Iterable[Service]) -> None:
    """Until SIGTERM or Ctrl-C, or until one of them fails."""

    async def run() -> None:
        stop, watchdog = asyncio.Event(), Watchdog()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        async with asyncio.TaskGroup() as tasks:
            for service in services:
                tasks.create_task(service(settings, stop))
            while not stop.is_set():
                watchdog.feed()
                await set_within(stop, 1.0)

    collect_garbage_rarely()
    try:
        asyncio.run(run())
    except ExceptionGroup as errors:
        cause: Exception | None = errors.subgroup(InputError)
        while isinstance(cause, ExceptionGroup):
            cause = cause.exceptions[0]
        raise cause or errors from None


def collect_garbage_rarely() -> None:
    """Imports are never garbage, and nearly all else is freed by its reference count."""
    gc.freeze()
    gc.set_threshold(5000)


def run_named_service(settings: Settings, name: str) -> None:
    run_services(settings, [pkgutil.resolve_name(name)])


async def set_within(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


def in_layers(*layers: Iterable[Service]) -> Service:
    """All of them as one service. They start together, and stop layer by layer from the last."""

    async def serve(settings: Settings, stop: asyncio.Event) -> None:
        async with asyncio.TaskGroup() as tasks:
            running = []
            for layer in layers:
                own_stop = asyncio.Event()
                running.append(
                    (own_stop, [tasks.create_task(service(settings, own_stop)) for service in layer])
                )
            await stop.wait()
            for own_stop, started in reversed(running):
                own_stop.set()
                await asyncio.gather(*started)

    return serve


@asynccontextmanager
async def in_background(*work: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """Endless tasks that last as long as the block; an error in one ends it."""
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(coroutine) for coroutine in work]
        yield
        for task in tasks:
            task.cancel()
