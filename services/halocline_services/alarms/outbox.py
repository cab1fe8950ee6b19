"""The events that the webhook is owed. They are kept apart, so that retention need not wait for them."""

from halocline.wire.alarm_events import Event
from halocline_services.alarms.history import History
from halocline_services.alarms.webhook import is_posted

_COLLECTED_AT_ONCE = 2000


class WebhookOutbox:
    def __init__(self, history: History, *, in_use: bool) -> None:
        """A new webhook starts from now, not from the start of the history. What was owed stays owed."""
        self._history = history
        self.in_use = in_use
        self._settled = 0
        self._starts_after = 0 if history.mark("posting") else history.mark("sequence")

    @property
    def collected(self) -> int:
        """The sequence up to which the outbox needs the history no more."""
        if not self.in_use:
            return self._history.mark("sequence")
        return max(self._starts_after, self._history.mark("posted"))

    def collect(self) -> None:
        """Call it before each commit of the history."""
        self._history.set_mark("posting", int(self.in_use))
        if not self.in_use:
            return
        events = self._history.events(self.collected, _COLLECTED_AT_ONCE)
        for event in filter(is_posted, events):
            self._history.owe(event)
        self._history.set_mark("posted", events[-1]["sequence"] if events else self._history.mark("sequence"))
        self._history.settle(self._settled)

    def owed(self, limit: int) -> list[Event]:
        return self._history.owed(self._settled, limit)

    def settle(self, event: Event) -> None:
        self._settled = event["sequence"]
