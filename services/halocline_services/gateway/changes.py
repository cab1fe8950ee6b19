"""Tells subscribers when something is worth reading again."""

import asyncio
from weakref import WeakValueDictionary

SECOND = "second"
ACTIVE_ALARMS = "active alarms"
ALARM_EVENTS = "alarm events"
ALARM_HISTORY = "alarm history"
NEVER = "never"  # a subject of which no change is announced
# Many arrays update their alarms a hundred times a second between them; one reading then serves several.
GATHER_S = 0.1


class Changes:
    """A subject is one of the names above, or the topic of a picture."""

    def __init__(self) -> None:
        self._upcoming: WeakValueDictionary[str, asyncio.Event] = WeakValueDictionary()
        self._gathering: set[str] = set()

    def upcoming(self, subject: str) -> asyncio.Event:
        """Take it before reading, so that no change between the reading and the wait is missed."""
        return self._upcoming.setdefault(subject, asyncio.Event())

    def announce(self, subject: str) -> None:
        self._gathering.discard(subject)
        if event := self._upcoming.pop(subject, None):
            event.set()

    def announce_soon(self, subject: str) -> None:
        if subject not in self._gathering:
            self._gathering.add(subject)
            asyncio.get_running_loop().call_later(GATHER_S, self.announce, subject)
