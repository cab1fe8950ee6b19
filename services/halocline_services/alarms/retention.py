"""Ages the history by the time for which the service has run, since the clock may say anything."""

from halocline_services.alarms.history import History

_LONGEST_STEP_S = 60.0
_STEPS = 100  # at least, within the retention period


class Retention:
    """At each step it notes the running time against the newest sequence. A crash loses one step of age."""

    def __init__(self, history: History, keep_s: float, now: float) -> None:
        """`now` is on the monotonic clock."""
        self._history = history
        self._keep_s = keep_s
        self._step_s = min(_LONGEST_STEP_S, keep_s / _STEPS)
        self._stepped_at = now
        self._expired = 0

    def expired(self, now: float) -> int:
        """The sequence up to which events have been kept for long enough."""
        if (elapsed_s := now - self._stepped_at) >= self._step_s:
            self._stepped_at = now
            # Even a monotonic clock leaps when a virtual machine is resumed.
            self._history.grow_older(min(elapsed_s, 2 * _LONGEST_STEP_S))
            self._expired = self._history.newest_older_than(self._keep_s)
        return self._expired
