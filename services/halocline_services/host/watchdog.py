"""Ends a process that hangs, so that whatever started it can start it again."""

import faulthandler
import os
import threading
import time

HANGS_AFTER_S = 60


class Watchdog:
    """It counts the seconds that it is awake, so a suspended machine or a Ctrl-Z is no hang."""

    def __init__(self) -> None:
        self._unfed_s = 0
        threading.Thread(target=self._watch, name="watchdog", daemon=True).start()

    def feed(self) -> None:
        self._unfed_s = 0

    def _watch(self) -> None:
        while self._unfed_s < HANGS_AFTER_S:
            time.sleep(1)
            self._unfed_s += 1
        faulthandler.dump_traceback()
        os._exit(1)
