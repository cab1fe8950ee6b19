"""Puts the scans of sensors that come late, drop out or keep another time into whole seconds, in order."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from halocline.packing import State
from halocline.site.scans import Scan

ABSENT_AFTER_S = 5.0  # a sensor that has said nothing for this long is not waited for
IN_STEP_S = 90.0  # further from the site's time, a scan says nothing about the present
MOST_WAITING = 300


@dataclass
class _Queue:
    newest: float
    quiet_s: float = 0.0
    scans: deque[Scan] = field(default_factory=lambda: deque(maxlen=MOST_WAITING))


class ScanSchedule:
    """The site keeps the time that most of its sensors keep, so one wrong clock cannot carry it away."""

    def __init__(self) -> None:
        self.time: float | None = None
        """The last second that was given out."""
        self._queues: dict[str, _Queue] = {}
        self._has_clock = False

    def add(self, scan: Scan, *, is_last: bool = False) -> None:
        queue = self._queues.setdefault(scan.sensor, _Queue(scan.time))
        if is_last:
            queue.scans.append(scan._replace(time=queue.newest + 1))
            queue.quiet_s = math.inf
            return
        if scan.time < queue.newest:
            queue.scans.clear()
        elif not self._has_clock and scan.time > queue.newest:  # from files, only the data tells the time
            for other in self._queues.values():
                behind_s = scan.time - other.newest
                other.quiet_s = min(other.quiet_s + 1, behind_s) if behind_s > 0 else other.quiet_s
        queue.scans.append(scan)
        queue.newest, queue.quiet_s = scan.time, 0.0

    def wait(self, elapsed_s: float) -> None:
        self._has_clock = True
        for queue in self._queues.values():
            queue.quiet_s += elapsed_s

    def end(self, sensor: str | None = None) -> None:
        """No more is expected of this sensor, or of any."""
        for name, queue in self._queues.items():
            if sensor in (None, name):
                queue.quiet_s = math.inf

    @property
    def present(self) -> list[str]:
        return [name for name, queue in self._queues.items() if queue.quiet_s < ABSENT_AFTER_S]

    def out_of_step(self) -> dict[str, float]:
        """The sensors that are left out, with how far each is ahead of the site."""
        ahead_s = {name: self._queues[name].newest - (self.time or 0) for name in self.present}
        return {name: by_s for name, by_s in ahead_s.items() if not -IN_STEP_S <= by_s <= 2 * IN_STEP_S}

    def due(self, patience_s: float) -> Iterator[tuple[float, list[Scan]]]:
        """Each second that all present sensors have passed, or that is `patience_s` behind the foremost."""
        times = self._agreed_times()
        if times:
            until = max(min(times), max(times) - patience_s)
        else:
            waiting = [queue.newest for queue in self._queues.values() if queue.scans]
            near = [time for time in waiting if self.time is None or abs(time - self.time) <= 2 * IN_STEP_S]
            if not near:
                return
            until = math.ceil(max(near))
        if self.time is not None and abs(until - self.time) > IN_STEP_S:
            yield from self._seconds(self.time + IN_STEP_S * (until > self.time))
            self.time = None
        for queue in self._queues.values():
            while queue.scans and queue.scans[0].time < until - 2 * IN_STEP_S:
                queue.scans.popleft()
        yield from self._seconds(until)

    def state(self) -> State:
        queues = {name: [one.newest, one.quiet_s, list(one.scans)] for name, one in self._queues.items()}
        return {"time": self.time, "queues": queues}

    def restore(self, state: State) -> None:
        self.time = state["time"]
        self._queues = {
            name: _Queue(newest, quiet_s, deque(map(Scan.restored, scans), MOST_WAITING))
            for name, (newest, quiet_s, scans) in state["queues"].items()
        }

    def _agreed_times(self) -> list[float]:
        times = [self._queues[name].newest for name in self.present]
        if not times or max(times) - min(times) <= IN_STEP_S:
            return times
        groups = [[other for other in times if 0 <= time - other <= IN_STEP_S] for time in times]
        return max(groups, key=lambda group: (len(group), -abs(max(group) - (self.time or 0))))

    def _seconds(self, until: float) -> Iterator[tuple[float, list[Scan]]]:
        while heads := [queue.scans[0].time for queue in self._queues.values() if queue.scans]:
            second = float(max(math.ceil(min(heads)), -math.inf if self.time is None else self.time + 1))
            if second > until:
                return
            scans = []
            for name in sorted(self._queues):
                waiting, scan = self._queues[name].scans, None
                while waiting and waiting[0].time <= second:
                    scan = waiting.popleft()
                if scan and second - scan.time <= IN_STEP_S:
                    scans.append(scan)
            if scans:
                self.time = second
                yield second, scans
