"""The findings that one stage owes the alarm service."""

import logging
from collections.abc import Iterator
from typing import Any

import orjson

from halocline.packing import State
from halocline.stages import Checkpoint, Context, Input, Output, Report, Stage, Tick
from halocline.wire.findings import Confirmation, Finding, Findings
from halocline.wire.ingested import FEED_ENDED, FeedEnded

log = logging.getLogger(__name__)

MAX_UNCONFIRMED = 2000  # weeks of contacts on one sensor with the alarm service away
REPEAT_S = 2.0
ALL_WELL_EVERY_S = 5.0  # of data; only a judge's silence would be taken for a failure


class Ledger:
    """Wraps a stage, and turns its reports into findings.

    It gives each finding a lasting key, and repeats those that ended until they are confirmed.
    """

    def __init__(self, context: Context[Any], service: str, stage: Stage, *, judges: bool = True) -> None:
        self._judges = judges
        self.stage = stage
        self._context = context
        self._service = service
        self._current: dict[str, Finding] = {}
        self._ended: dict[str, Finding] = {}
        self._newest: Findings | None = None
        self._keys_issued = 0
        self._quiet_s = 0.0

    def handle(self, message: Input) -> Iterator[Output]:
        if isinstance(message, Confirmation):
            for key in message.ended:
                self._ended.pop(key, None)
            ids = message.alarm_ids
            by_name = {name: ids[one.key] for name, one in self._current.items() if one.key in ids}
            message = message.model_copy(update={"alarm_ids": by_name})
        for output in self.stage.handle(message):
            yield from self.report(output) if isinstance(output, Report) else [output]
        if isinstance(message, FeedEnded) and message.judged and message.sensor == self._context.sensor:
            unjudged = self._newest.warming_up if self._newest else None
            yield from self.report(Report(message.time, message.source, {}, unjudged, reason=FEED_ENDED))
        if isinstance(message, Tick):
            self._quiet_s += message.elapsed_s
            if self._quiet_s >= REPEAT_S and (self._current or self._ended):
                yield from self._publish(repeat=True)

    def report(self, report: Report) -> list[Output]:
        found, time = report.found, report.time
        for details in found.values():  # a value that no event can carry fails here, not in the alarm service
            orjson.dumps(details.model_dump(mode="json"))
        changed = found.keys() != self._current.keys()
        if not (changed or found or self._judges) and self._said_lately(report):
            return []
        for name in [name for name in self._current if name not in found]:
            self._end(self._current.pop(name), time, report.reason)
        for name, details in found.items():
            known = self._current.get(name)
            key, since = (known.key, known.since) if known else (self._new_key(), time)
            self._current[name] = Finding(key=key, since=since, details=details)
        self._newest = Findings(
            sensor=self._context.sensor,
            service=self._service,
            time=time,
            source=report.source,
            findings=[],
            warming_up=report.warming_up,
            reason=report.reason,
        )
        # Stored first, so that a restart can neither lose a finding nor give it a second key.
        return [Checkpoint(), *self._publish()] if changed else self._publish()

    def take_over(self, other: "Ledger", *, same_source: bool) -> None:
        """What an earlier stage's ledger still owes the alarm service, and what its stage hands down."""
        if inherit := getattr(self.stage, "inherit", None):
            inherit(other.stage, same_source=same_source)
        self._ended, self._newest = self._ended | other._ended, other._newest

    def state(self) -> State:
        ledger = {
            "current": {name: finding.model_dump() for name, finding in self._current.items()},
            "ended": [finding.model_dump() for finding in self._ended.values()],
            "newest": self._newest.model_dump() if self._newest else None,
        }
        return self.stage.state() | {"ledger": ledger}

    def restore(self, state: State) -> None:
        ledger = state["ledger"]
        self.stage.restore({name: part for name, part in state.items() if name != "ledger"})
        self._current = {name: Finding.model_validate(saved) for name, saved in ledger["current"].items()}
        self._ended = {saved["key"]: Finding.model_validate(saved) for saved in ledger["ended"]}
        self._newest = Findings.model_validate(ledger["newest"]) if ledger["newest"] else None

    def _said_lately(self, report: Report) -> bool:
        last = self._newest
        return (
            last is not None
            and 0 <= report.time - last.time < ALL_WELL_EVERY_S
            and (last.source, last.warming_up, last.reason)
            == (report.source, report.warming_up, report.reason)
        )

    def _publish(self, *, repeat: bool = False) -> list[Output]:
        self._quiet_s = 0.0
        findings = [*self._ended.values(), *self._current.values()]
        return (
            [self._newest.model_copy(update={"findings": findings, "repeat": repeat})] if self._newest else []
        )

    def _new_key(self) -> str:
        self._keys_issued += 1
        return f"{self._context.run_id}-{self._service}-{self._keys_issued}"

    def _end(self, finding: Finding, time: float, reason: str | None) -> None:
        self._ended[finding.key] = finding.model_copy(update={"ended": time, "reason": reason})
        if len(self._ended) > MAX_UNCONFIRMED:
            lost = self._ended.pop(next(iter(self._ended)))
            log.error("the alarm service has been away too long; gave up on %s", lost.model_dump_json())
