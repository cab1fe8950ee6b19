"""Child processes that are started again when they die or freeze, and that never outlive their parent."""

import asyncio
import ctypes
import logging
import multiprocessing
import os
import pkgutil
import signal
import sys
import threading
from collections.abc import Iterable
from multiprocessing import forkserver, resource_tracker

from halocline.errors import InputError
from halocline_services.host.logs import configure_logs
from halocline_services.host.process import Service, in_background, set_within
from halocline_services.settings import Settings

log = logging.getLogger(__name__)

RESTART_AFTER_S = 0.5
EXIT_WITHIN_S = 5.0
FROZEN_AFTER_S = 7  # after /healthz has shown it, and in time for a new alarm service to tell within 10 s
_BAD_INPUT = 2

# Children fork from one server that has done the imports, so they start at once and share its memory.
_CONTEXT = multiprocessing.get_context("forkserver")


def preload(modules: Iterable[str]) -> None:
    """Starts the fork server. Ctrl-C reaches the whole group, so it and its children are deaf to that."""
    _CONTEXT.set_forkserver_preload([__name__, *modules, "halocline_services.host.freeze"])
    # A heap for each thread, and huge pages, would hold a third more memory in a worker.
    os.environ.setdefault("MALLOC_ARENA_MAX", "1")
    os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")
    resource_tracker.ensure_running()  # it would unblock the signal
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    forkserver.ensure_running()
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])


class Child:
    """`target` names a function of the settings and `arguments`; only the child imports it."""

    def __init__(self, name: str, target: str, settings: Settings, *arguments: object) -> None:
        self._pulse = _CONTEXT.RawValue(ctypes.c_uint32)
        self._process = _CONTEXT.Process(
            target=_child_main, args=(self._pulse, target, settings, *arguments), name=name
        )
        self._process.start()
        self._gone = asyncio.Event()
        asyncio.get_running_loop().add_reader(self._process.sentinel, self._on_exit)
        log.info("started %s", name, extra={"pid": self._process.pid})

    async def watch(self) -> int | None:
        """Its exit status. A child that freezes is killed."""
        still_s, pulse = 0, 0
        while not await set_within(self._gone, 1.0):
            still_s, pulse = (still_s + 1) * (pulse == self._pulse.value), self._pulse.value
            if still_s >= FROZEN_AFTER_S:
                self._process.kill()
        return self._process.exitcode

    async def end(self, *, ask: bool = True) -> None:
        if ask:
            self._process.terminate()
        if not await set_within(self._gone, EXIT_WITHIN_S):
            self._process.kill()
            await self._gone.wait()
        self._process.join()
        self._process.close()

    def _on_exit(self) -> None:
        asyncio.get_running_loop().remove_reader(self._process.sentinel)
        self._gone.set()


def supervised(name: str, target: str, *arguments: object) -> Service:
    """A service that keeps a child running, unless the child turns its settings down."""

    async def keep_running(settings: Settings) -> None:
        while True:
            child = Child(name, target, settings, *arguments)
            try:
                status = await child.watch()
            finally:
                await child.end()
            if status == _BAD_INPUT:
                raise InputError(f"stopping, since {name} cannot start")
            await asyncio.sleep(RESTART_AFTER_S)
            log.warning("%s ended with status %s", name, status)

    async def serve(settings: Settings, stop: asyncio.Event) -> None:
        async with in_background(keep_running(settings)):
            await stop.wait()

    return serve


def _child_main(pulse: ctypes.c_uint32, target: str, settings: Settings, *arguments: object) -> None:
    configure_logs(settings.log_format)
    threading.Thread(target=_follow_parent, args=[pulse], daemon=True).start()
    try:
        pkgutil.resolve_name(target)(settings, *arguments)
    except InputError as error:
        print(f"halocline: {error}", file=sys.stderr)
        sys.exit(_BAD_INPUT)


def _follow_parent(pulse: ctypes.c_uint32) -> None:
    parent = multiprocessing.parent_process()
    while parent and parent.is_alive():
        pulse.value += 1
        parent.join(0.5)
    os.kill(os.getpid(), signal.SIGTERM)
