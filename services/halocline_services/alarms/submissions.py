"""Holds the detections that other programs submit, and reports them as a stage would."""

import math
import time
from collections import Counter, defaultdict
from dataclasses import dataclass

from halocline.errors import InputError
from halocline.wire.findings import Finding, Findings
from halocline.wire.submissions import DEFAULT_HOLD_S, Submission
from halocline.wire.topics import Source, check_sensor_id
from halocline_services.alarms.alarm import Alarm
from halocline_services.alarms.book import AlarmBook

SERVICE = "submitted"
MAX_HELD = 100  # alarms at once on one sensor
MAX_EACH_SECOND = 100  # submissions for one sensor
REFUSED = "rejected_detections"


class OverLimitError(InputError):
    """The submission is well formed, and may be sent again later."""


@dataclass
class _Held:
    finding: Finding
    source: Source
    until: float
    """On the monotonic clock."""
    is_stored: bool = False


class Submissions:
    """`now` is in Unix seconds. Call `tick` every second, and `stored` after each commit of the book."""

    def __init__(self, book: AlarmBook, max_sensors: int) -> None:
        self._book = book
        self._max_sensors = max_sensors
        self._this_second: Counter[str] = Counter()
        self._ticked_at = 0.0
        self._held: dict[str, dict[str, _Held]] = defaultdict(dict)
        for alarm in book.active():
            if is_submitted(alarm):
                finding = Finding(key=alarm.key, since=alarm.raised_time, details=alarm.details)
                until = time.monotonic() + max(alarm.hold_left_s, DEFAULT_HOLD_S)
                self._held[alarm.sensor][alarm.key] = _Held(finding, alarm.source, until, is_stored=True)

    def take(self, sensor: str, submission: Submission, now: float) -> Alarm | None:
        """The alarm that it raised, updated or cleared. Raises InputError if it is refused."""
        check_sensor_id(sensor)
        key, held = _key(sensor, submission), self._held.get(sensor, {})
        if not held and len(self._held) >= self._max_sensors:
            raise OverLimitError(f"{sensor} is past max_sensors ({self._max_sensors})")
        self._this_second[sensor] += 1
        if self._this_second[sensor] > MAX_EACH_SECOND:
            raise OverLimitError(f"a sensor may submit {MAX_EACH_SECOND} detections a second")
        if key not in held and len(held) >= MAX_HELD:
            raise OverLimitError(f"a sensor may hold {MAX_HELD} submitted alarms at once")
        return self._hold(sensor, submission, now) if submission.hold_s or key in held else None

    def take_packet(self, sensor: str, payload: bytes, now: float) -> None:
        """MQTT has no answer, so a refusal is a fault on the sensor. Without room for one, it raises."""
        try:
            self.take(sensor, Submission.decode(payload), now)
        except InputError as error:
            if check_sensor_id(sensor) not in self._held and len(self._held) >= self._max_sensors:
                raise
            details = {"fault": REFUSED, "cause": f"A submitted detection was refused: {error}."[:500]}
            self._hold(sensor, Submission(kind="sensor_fault", key=REFUSED, details={**details}), now)

    def tick(self, now: float) -> None:
        self._this_second.clear()
        self._ticked_at = time.monotonic()
        for sensor, held in self._held.items():
            for source in {one.source for one in held.values()}:
                self._report(sensor, source, now)

    def stored(self) -> None:
        """Only what is cleared on the disk is forgotten, so that a failed write loses nothing."""
        for sensor, held in list(self._held.items()):
            active = {alarm.key for alarm in self._book.active(sensor)}
            for key, one in list(held.items()):
                one.is_stored |= key in active
                if key not in active and (one.is_stored or one.until < self._ticked_at):
                    del held[key]
            if not held:
                del self._held[sensor]

    def _hold(self, sensor: str, submission: Submission, now: float) -> Alarm | None:
        key, held = _key(sensor, submission), self._held[sensor]
        began = now if submission.time is None else min(submission.time, now)
        finding = Finding(key=key, since=began, details=submission.found())
        held[key] = _Held(finding, submission.source, math.inf)
        self._report(sensor, submission.source, now)
        alarm = next((alarm for alarm in self._book.active(sensor) if alarm.key == key), None)
        held[key].until = time.monotonic() + submission.hold_s
        if not submission.hold_s:
            self._report(sensor, submission.source, now)
            held[key].is_stored = True
        return alarm

    def _report(self, sensor: str, source: Source, now: float) -> None:
        """One that was stored and is active no more has been cleared, as by its sensor's retirement."""
        held, active = self._held[sensor], {alarm.key: alarm for alarm in self._book.active(sensor)}
        findings = []
        for key, one in held.items():
            if one.source == source and (key in active or not one.is_stored):
                left_s = one.until - time.monotonic()
                findings.append(one.finding if left_s > 0 else one.finding.model_copy(update={"ended": now}))
                if key in active and left_s < math.inf:
                    active[key].hold_left_s = left_s
        service = f"{SERVICE}/{source}"
        self._book.take(
            Findings(sensor=sensor, service=service, time=now, source=source, findings=findings), now
        )


def is_submitted(alarm: Alarm) -> bool:
    return alarm.service.partition("/")[0] == SERVICE


def _key(sensor: str, submission: Submission) -> str:
    return "/".join((SERVICE, sensor, submission.source, submission.kind, submission.key))
