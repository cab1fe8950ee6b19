"""Decides when a feed is overdue, from the rhythm that it has shown, and when it is being refused."""

from statistics import median_low

from halocline.packing import State

MIN_SILENCE_S = 5.0
MISSED_FRAMES = 3
UNKNOWN_INTERVAL_S = 200.0  # an EM feed that has sent one snapshot gets ten minutes for the second
PAUSE_S = 1.5  # longer than a tick
STEADY_S = 10.0  # flowing this long shows that earlier pauses were outages and no habit
REFUSALS = 3  # seconds with a refused frame; fewer are strays
REFUSALS_FORGOTTEN_S = 60.0


class RefusalWatch:
    """Notices a publisher that keeps sending, with not one frame accepted."""

    def __init__(self) -> None:
        self._seconds = 0
        self._quiet_s = 0.0

    def refuse(self) -> None:
        if self._quiet_s or not self._seconds:
            self._seconds += 1
        self._quiet_s = 0.0

    def accept(self) -> None:
        self._seconds = 0

    def tick(self, elapsed_s: float) -> None:
        self._quiet_s += elapsed_s
        if self._quiet_s > REFUSALS_FORGOTTEN_S:
            self._seconds = 0

    @property
    def refusing(self) -> bool:
        return self._seconds > 0

    @property
    def persistent(self) -> bool:
        return self._seconds >= REFUSALS

    def state(self) -> State:
        return {"seconds": self._seconds}

    def restore(self, state: State) -> None:
        self._seconds = state["seconds"]


class SilenceWatch:
    def __init__(self) -> None:
        self.idle_s = 0.0
        self.burst_s = 0.0
        """How far apart the publisher says that its bursts are."""
        self._intervals_s: list[float] = []
        self._pauses_s: list[float] = []
        self._flowing_s = 0.0

    def hear(self, interval_s: float | None) -> None:
        """`interval_s` is the time between frames by the data's clock, where that is known."""
        if interval_s is not None:
            self._intervals_s = [*self._intervals_s[-4:], interval_s]
        if self.idle_s > PAUSE_S:
            self._pauses_s, self._flowing_s = [*self._pauses_s[-2:], self.idle_s], 0.0
        else:
            self._flowing_s += self.idle_s
            if self._flowing_s > STEADY_S:
                self._pauses_s = []
        self.idle_s = 0.0

    @property
    def overdue(self) -> bool:
        return self.idle_s > MIN_SILENCE_S and self.idle_s > self.patience_s

    @property
    def patience_s(self) -> float:
        interval_s = median_low(self._intervals_s or [UNKNOWN_INTERVAL_S])
        # A publisher that sends in bursts pauses again and again.
        habit_s = min(self._pauses_s) if len(self._pauses_s) > 1 else 0.0
        return max(MIN_SILENCE_S, MISSED_FRAMES * max(interval_s, habit_s, self.burst_s))

    def state(self) -> State:
        return {
            "idle_s": self.idle_s,
            "intervals_s": self._intervals_s,
            "pauses_s": self._pauses_s,
            "burst_s": self.burst_s,
        }

    def restore(self, state: State) -> None:
        self.idle_s, self.burst_s = state["idle_s"], state.get("burst_s", 0.0)
        self._intervals_s, self._pauses_s = state["intervals_s"], state["pauses_s"]
