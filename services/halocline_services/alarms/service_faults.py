"""Finds the services that do not work."""

import time
from collections.abc import Iterable

from halocline.wire.findings import Fault, Finding, Findings
from halocline.wire.status import ECHO_WITHIN_S, ServiceStatus
from halocline.wire.topics import SYSTEM
from halocline_services.alarms.book import AlarmBook
from halocline_services.alarms.submissions import is_submitted
from halocline_services.pipeline.health import NOT_STARTED, SILENT, SILENT_AFTER_S, ServiceBoard

START_WITHIN_S = 60.0  # for a service that has never been heard
PROBLEM_LASTS_S = 2.0  # a service that says it is starting or reconnecting gets this long


class ServiceWatch:
    def __init__(self, book: AlarmBook, services: Iterable[str], last_alive_at: float | None) -> None:
        """`last_alive_at` is when an alarm service that did not stop cleanly last ran, in Unix seconds."""
        self._board = ServiceBoard(services)
        self.listening = False
        """It has been connected and awake long enough for silence to mean something."""
        self._book = book
        self._started_at = self._listening_since = self._echoed_at = self._checked_at = time.monotonic()
        self._outage_s = 0.0 if last_alive_at is None else time.time() - last_alive_at
        self._problem_since: dict[str, float] = {}

    def hear(self, status: ServiceStatus, *, retained: bool) -> None:
        self._board.hear(status, time.monotonic(), retained=retained)
        if status.service == "alarms":
            self._echoed_at = time.monotonic()

    def check(self, connection_problem: str | None) -> Findings:
        now, wall = time.monotonic(), time.time()
        away_s, self._outage_s = max(now - self._checked_at, self._outage_s), 0.0
        self._checked_at = now
        if away_s > ECHO_WITHIN_S:
            self._listening_since = self._echoed_at = now
        cut_off_s = now - self._echoed_at
        if connection_problem or cut_off_s > ECHO_WITHIN_S:
            self._listening_since = now
        self.listening = now - self._listening_since > SILENT_AFTER_S

        raised = {
            alarm.key: alarm.details for alarm in self._book.active(SYSTEM) if alarm.service == "alarms"
        }
        causes = self._service_causes(now, set(raised))
        if cut_off_s > SILENT_AFTER_S:
            causes["broker"] = connection_problem or "the broker passes nothing on"
        if away_s > SILENT_AFTER_S:
            causes["alarms"] = f"the alarm service was dead or frozen for {away_s:.0f} s"
        findings = [
            Finding(key=name, since=wall, details=Fault(kind="service_fault", fault=name, cause=cause))
            for name, cause in causes.items()
        ]
        findings += [
            Finding(key=name, since=wall, ended=wall, details=details)
            for name, details in raised.items()
            if name not in causes
        ]
        return Findings(sensor=SYSTEM, service="alarms", time=wall, source="live", findings=findings)

    def clear_orphans(self, now: float) -> None:
        """The alarms of a plug-in that is no longer installed. While a host is away, it may be on that."""
        orphans = [alarm for alarm in self._book.active() if alarm.stale and not is_submitted(alarm)]
        if not (orphans and self.listening and time.monotonic() - self._started_at > START_WITHIN_S):
            return
        report = self._board.report(time.monotonic())
        if any(health.problem in (NOT_STARTED, SILENT) for health in report):
            return
        installed = {health.name.split()[0] for health in report}
        for alarm in orphans:
            if alarm.service not in installed:
                self._book.clear(alarm, f"{alarm.service} is no longer installed", now)

    def _service_causes(self, now: float, raised: set[str]) -> dict[str, str]:
        troubled = [
            health for health in self._board.report(now) if health.problem and health.name != "alarms"
        ]
        self._problem_since = {health.name: self._problem_since.get(health.name, now) for health in troubled}
        causes = {}
        for health in troubled:
            overdue = health.problem != NOT_STARTED or now - self._started_at > START_WITHIN_S
            lasting = health.problem == SILENT or now - self._problem_since[health.name] >= PROBLEM_LASTS_S
            if health.name in raised or (self.listening and overdue and lasting):
                causes[health.name] = f"{health.name}: {health.problem}"
        return causes
