"""Which services work, judged from their heartbeats."""

from collections.abc import Iterable
from dataclasses import dataclass

from halocline.wire import topics
from halocline.wire.status import ServiceStatus
from halocline_services.pipeline.registry import BROKEN, SINGLETONS, STAGES

HEARTBEATS = topics.state(topics.SYSTEM, f"{ServiceStatus.CHANNEL}/#")
SILENT_AFTER_S = 6.0  # leaves time to raise the alarm within 10 s
NOT_STARTED = "has not started"
SILENT = "sends no heartbeat: it is dead, frozen or cut off"


@dataclass(frozen=True)
class ServiceHealth:
    name: str
    """`detect`, or `detect 1/3` for a shard."""
    problem: str | None
    status: ServiceStatus | None
    """Its last heartbeat, if it was ever heard."""
    needed: bool
    """The installation is unhealthy without it."""


class ServiceBoard:
    """`now` is on the listener's monotonic clock, so no two machines need agree on the time."""

    def __init__(self, expected: Iterable[str]) -> None:
        self._expected = dict.fromkeys(expected)
        self._heard: dict[tuple[str, int], tuple[ServiceStatus, float]] = {}

    def hear(self, status: ServiceStatus, now: float, *, retained: bool) -> None:
        """A retained heartbeat may be of any age: it shows that the service exists, not that it lives."""
        key = status.service, status.shard
        if not retained:
            self._expected.setdefault(status.service)  # a plug-in may be installed on the workers only
        if status.service in self._expected and not (retained and key in self._heard):
            self._heard[key] = status, float("-inf") if retained else now

    def report(self, now: float) -> list[ServiceHealth]:
        broken = [ServiceHealth(name, cause, None, needed=False) for name, cause in BROKEN.items()]
        whole = [service for service in self._expected if service not in BROKEN]
        return [health for service in whole for health in self._shards(service, now)] + broken

    def _shards(self, service: str, now: float) -> list[ServiceHealth]:
        heard = [entry for (name, _), entry in self._heard.items() if name == service]
        # While the number of shards changes, the newest heartbeat says how many there should be.
        shards = max(heard, key=lambda entry: (entry[1], entry[0].time))[0].shards if heard else 1
        needed = service in SINGLETONS or (service in STAGES and STAGES[service].needed_for_health)
        report = []
        for shard in range(shards):
            status, heard_at = self._heard.get((service, shard), (None, 0.0))
            if status is None:
                problem: str | None = NOT_STARTED
            elif now - heard_at > SILENT_AFTER_S:
                problem = SILENT
            else:
                problem = status.problem
            name = service if shards == 1 else f"{service} {shard}/{shards}"
            report.append(ServiceHealth(name, problem, status, needed))
            if status and problem != SILENT:
                for part, condition in status.parts.items():
                    own = ServiceStatus(service=part, time=status.time, **dict(condition))
                    report.append(ServiceHealth(part, condition.problem, own, needed))
        return report
