"""The rules that turn findings and operators' actions into alarm events."""

from collections import defaultdict, deque
from collections.abc import Callable
from itertools import pairwise

from halocline.wire.alarm_events import Event, EventName, Note
from halocline.wire.details import Details
from halocline.wire.findings import Finding, Findings
from halocline.wire.ingested import FEED_REPLACED
from halocline.wire.times import iso
from halocline_services.alarms.alarm import Alarm
from halocline_services.alarms.history import History

KEEP_ALIVE_S = 7.0  # with slow data too, an active alarm speaks at least every 10 s
FAST_FEED_UPDATE_S = 8.0  # of data: a feed faster than real time updates once a second, or else this often
STALE_AFTER_S = 8.0
STALE_AFTER_REPORTS = 3  # for feeds slower than that
LONGEST_BURST_S = 20.0  # a live feed that has just sent this much at once may pause for as long
BURST_MARGIN = 1.5
REFIND_WITHIN_S = 45.0  # the detector's longest sum, 30 s, with a margin
CONTINUE_WITHIN_S = 300.0  # after longer, what is found in the same place is taken to be new
RETIRED = "its sensor was retired"
MAX_NOTES = 20  # every event carries them all


class NotAllowedError(Exception):
    """The alarm's state rules the action out."""


class _Rhythm:
    """How one service's reports on one sensor arrive, and so how long a pause may be."""

    def __init__(self) -> None:
        self._heard_at: deque[float] = deque(maxlen=3)
        self._time = self._burst_s = 0.0

    def hear(self, report: Findings, now: float) -> None:
        if self._heard_at and report.source == "live":
            left_s = max(self._burst_s - BURST_MARGIN * (now - self._heard_at[-1]), 0.0)
            self._burst_s = min(left_s + report.time - self._time, LONGEST_BURST_S)
        self._heard_at.append(now)
        self._time = report.time

    @property
    def patience_s(self) -> float:
        interval_s = min((later - earlier for earlier, later in pairwise(self._heard_at)), default=0.0)
        return max(STALE_AFTER_S, STALE_AFTER_REPORTS * interval_s, BURST_MARGIN * self._burst_s)


class AlarmBook:
    """Changes gather until `commit`, which stores them and gives their events. `now` is in Unix seconds."""

    def __init__(self, history: History, alarm_id: Callable[[str, str], str | None] | None = None) -> None:
        """`alarm_id` gives the id for a sensor and a finding's key, where other books hold the sensors'."""
        self._history = history
        self._alarm_id = alarm_id or (lambda sensor, key: history.id_of(key))
        self._rhythms: dict[tuple[str, str], _Rhythm] = defaultdict(_Rhythm)
        self.reload()

    def reload(self) -> None:
        """Drops what is not stored. Findings are repeated until confirmed, so none is lost by it."""
        self._history.rollback()
        self._events: list[Event] = []
        self._active: dict[str, dict[str, Alarm]] = defaultdict(dict)
        for alarm in self._history.active_alarms():
            self._active[alarm.sensor][alarm.id] = alarm

    def commit(self) -> list[Event]:
        self._history.commit()
        events, self._events = self._events, []
        return events

    def active(self, sensor: str | None = None) -> list[Alarm]:
        groups = [self._active[sensor]] if sensor else list(self._active.values())
        return [alarm for group in groups for alarm in group.values()]

    def take(self, report: Findings, now: float) -> list[str]:
        """Returns the keys of the ended findings, to be confirmed after the commit."""
        if not report.repeat:
            self._rhythms[report.sensor, report.service].hear(report, now)
        followed = {
            alarm.key: alarm for alarm in self.active(report.sensor) if alarm.service == report.service
        }
        matched = [(self._linked(finding), followed.pop(finding.key, None)) for finding in report.findings]
        unfound = list(followed.values())
        for finding, alarm in matched:
            alarm = alarm or self._alarm_for(finding, report, unfound, now)
            if alarm is not None:
                self._follow(alarm, finding, report, now)
        for alarm in unfound:
            if report.reason or alarm.source != report.source:
                self.clear(alarm, report.reason or FEED_REPLACED, now)
            elif not (report.repeat or report.warming_up):
                self._await_refinding(alarm, report.time, now)
        return [finding.key for finding in report.findings if finding.ended is not None]

    def new_ids(self, report: Findings) -> dict[str, str]:
        """The alarm ids of the findings that began with this report, by key."""
        keys = {finding.key for finding in report.findings if finding.since == report.time}
        return (
            {alarm.key: alarm.id for alarm in self.active(report.sensor) if alarm.key in keys} if keys else {}
        )

    def tick(self, now: float, *, listening: bool = True) -> None:
        """While the service is not `listening`, silence says nothing about an alarm."""
        for alarm in self.active():
            if alarm.shelved_until_at is not None and now >= alarm.shelved_until_at:
                alarm.shelved_until_at = None
                self._tell(alarm, "unshelved", now)
            if alarm.stale or not listening:
                continue
            if abs(now - alarm.seen_at) > self._rhythms[alarm.sensor, alarm.service].patience_s:
                self._go_stale(alarm, f"no new data from {alarm.service}", now)
            elif abs(now - alarm.told_at) >= KEEP_ALIVE_S and not alarm.details.STANDING:
                self._tell(alarm, "updated", now)

    def fall_silent(self, reason: str, now: float) -> None:
        for alarm in self.active():
            self._go_stale(alarm, reason, now)

    def retire(self, sensor: str, now: float) -> None:
        for alarm in self.active(sensor):
            self.clear(alarm, RETIRED, now)

    def is_retired(self, report: Findings) -> bool:
        """Whether it comes from stages that missed their sensor's retirement."""
        followed = {alarm.key for alarm in self.active(report.sensor)}
        ids = [self._history.id_of(one.key) for one in report.findings if one.key not in followed]
        return any(alarm and alarm.reason == RETIRED for alarm in map(self.find, filter(None, ids)))

    def step_clock(self, by_s: float) -> None:
        """The machine's clock was set, which is no silence and shortens no shelving."""
        self._rhythms.clear()
        for alarm in self.active():
            alarm.seen_at, alarm.told_at = alarm.seen_at + by_s, alarm.told_at + by_s
            if alarm.shelved_until_at is not None:
                alarm.shelved_until_at += by_s

    def find(self, alarm_id: str) -> Alarm | None:
        stored = self._history.alarm(alarm_id)
        return self._active[stored.sensor].get(alarm_id, stored) if stored else None

    def acknowledge(self, alarm: Alarm, now: float) -> None:
        for one in (alarm, *filter(None, map(self.find, alarm.details.covered()))):
            if not one.acknowledged:
                one.acknowledged = True
                self._tell(one, "acknowledged", now)

    def shelve(self, alarm: Alarm, seconds: float, now: float) -> None:
        if not alarm.active:
            raise NotAllowedError("the alarm has cleared, so there is nothing to shelve")
        alarm.shelved_until_at = now + seconds
        self._tell(alarm, "shelved", now)

    def unshelve(self, alarm: Alarm, now: float) -> None:
        if alarm.shelved_until_at is not None:
            alarm.shelved_until_at = None
            self._tell(alarm, "unshelved", now)

    def note(self, alarm: Alarm, text: str, now: float) -> None:
        if len(alarm.notes) >= MAX_NOTES:
            raise NotAllowedError(f"an alarm holds at most {MAX_NOTES} notes")
        alarm.notes = [*alarm.notes, Note(time=iso(now), text=text)]
        self._tell(alarm, "noted", now)

    def _linked(self, finding: Finding) -> Finding:
        details = finding.details.linked(self._alarm_id)
        return finding if details is finding.details else finding.model_copy(update={"details": details})

    def _alarm_for(
        self, finding: Finding, report: Findings, unfound: list[Alarm], now: float
    ) -> Alarm | None:
        """For a key that no active alarm follows: the alarm that it continues, a new one, or none."""
        if self._history.id_of(finding.key) and (finding.ended is not None or report.repeat):
            return None
        recent = [
            alarm
            for alarm in unfound
            if alarm.source == report.source
            and (alarm.details.STANDING or now - alarm.seen_at <= CONTINUE_WITHIN_S)
        ]
        nearest = min(recent, key=lambda alarm: _separation(alarm.details, finding.details), default=None)
        if nearest is not None and _separation(nearest.details, finding.details) <= 1:
            unfound.remove(nearest)
            nearest.key = finding.key
            return nearest
        alarm = Alarm(
            id=self._history.new_id(report.sensor),
            sensor=report.sensor,
            service=report.service,
            key=finding.key,
            source=report.source,
            details=finding.details,
            raised_time=finding.since,
            seen_time=finding.since,
            seen_at=now,
        )
        self._active[alarm.sensor][alarm.id] = alarm
        self._tell(alarm, "raised", now)
        return alarm

    def _follow(self, alarm: Alarm, finding: Finding, report: Findings, now: float) -> None:
        alarm.unfound_since_time = None
        if finding.ended is not None:
            alarm.details = finding.details
            alarm.see(finding.ended, now)
            self.clear(alarm, finding.reason, now)
        elif not report.repeat:
            is_worse = _are_alike(finding.details, alarm.details) and finding.details.is_worse_than(
                alarm.details
            )
            alarm.untold = alarm.untold or not finding.details.STANDING or finding.details != alarm.details
            alarm.details, alarm.source = finding.details, report.source
            alarm.see(report.time, now)
            data_s = round(abs(alarm.seen_time - alarm.told_time), 5)
            wall_s = round(abs(now - alarm.told_at), 5)
            due = data_s >= alarm.details.UPDATE_EVERY_S and wall_s >= 1
            fast = data_s >= FAST_FEED_UPDATE_S and wall_s < data_s / 2
            if is_worse:
                alarm.stale, alarm.reason, alarm.acknowledged = False, None, False
                self._tell(alarm, "escalated", now)
            elif alarm.stale or (alarm.untold and (due or fast)):
                alarm.stale, alarm.reason = False, None
                self._tell(alarm, "updated", now)

    def _await_refinding(self, alarm: Alarm, time: float, now: float) -> None:
        if alarm.unfound_since_time is None:
            alarm.unfound_since_time = time
        elif abs(time - alarm.unfound_since_time) >= REFIND_WITHIN_S:
            alarm.see(time, now)
            self.clear(alarm, f"{alarm.service} restarted and did not find it again", now)

    def _go_stale(self, alarm: Alarm, reason: str, now: float) -> None:
        alarm.stale, alarm.reason = True, reason
        self._tell(alarm, "stale", now)

    def clear(self, alarm: Alarm, reason: str | None, now: float) -> None:
        alarm.active, alarm.stale, alarm.shelved_until_at, alarm.reason = False, False, None, reason
        del self._active[alarm.sensor][alarm.id]
        self._tell(alarm, "cleared", now)

    def _tell(self, alarm: Alarm, name: EventName, now: float) -> None:
        alarm.told_time, alarm.told_at, alarm.untold = alarm.seen_time, now, False
        self._events.append(self._history.append(alarm, name))


def _separation(known: Details, found: Details) -> float:
    return known.separation(found) if _are_alike(known, found) else float("inf")


def _are_alike(one: Details, other: Details) -> bool:
    return one.kind == other.kind and type(one) is type(other)
