"""The detect service: the detector, with recognition between it and the alarms.

Both run in one step, so recognition is never late. If it fails, every contact alarms.
"""

import logging
from collections.abc import Iterator

from halocline.errors import InputError
from halocline.packing import State
from halocline.stages import Checkpoint, Context, Details, Input, Output, Report
from halocline.wire.findings import Confirmation, Fault
from halocline.wire.ingested import Beams
from halocline.wire.queries import Query
from halocline.wire.sonar_contact import ContactsMap, SonarContact
from halocline.wire.sounds import Names, Naming, SoundsHeard
from halocline_services.settings.recognition import RecognitionSettings
from halocline_services.stages.detect import DetectStage
from halocline_services.stages.recognise.memory import ContactMemory
from halocline_services.stages.recognise.recogniser import Recogniser

log = logging.getLogger(__name__)

STATE_VERSION = 1
FAULT_S = 60
"""After a failure, recognition rests for so many seconds of sound."""
QUERIES = ("name", "unname", "names", "import_names")


class RecogniseStage:
    def __init__(self, context: Context[RecognitionSettings]) -> None:
        self._context = context
        self.detect = DetectStage(context)
        self._memory = ContactMemory(context.settings.remembered_contacts)
        self._import_from_settings()
        self._recogniser = self._new_recogniser()
        self._described: dict[str, SonarContact] = {}
        """By the detector's names."""
        self._failure, self._resting_s = "", 0

    def handle(self, message: Input) -> Iterator[Output]:
        if isinstance(message, Query) and message.name in QUERIES:
            yield from self._answer(message)
            return
        if isinstance(message, Confirmation):
            self._recogniser.link(message.alarm_ids)
        warming_up = None
        for output in self.detect.handle(message):
            if isinstance(output, Report) and isinstance(message, Beams):
                warming_up = output.warming_up
                yield self._recognised(message, output)
            elif isinstance(output, ContactsMap):
                yield output.model_copy(
                    update={"contacts": list(self._described.values()), "warming_up": warming_up}
                )
            else:
                yield output
        if isinstance(message, Beams):
            yield from self._news()

    def state(self) -> State:
        own = {"version": STATE_VERSION, "memory": self._memory.state(), "contacts": self._recogniser.state()}
        return self.detect.state() | {"recognition": own}

    def restore(self, state: State) -> None:
        self.detect.restore({name: part for name, part in state.items() if name != "recognition"})
        if not (own := state.get("recognition")):  # 0.1.0 had none
            return
        try:
            if own["version"] != STATE_VERSION:
                raise InputError(f"its state has version {own['version']}, not {STATE_VERSION}")
            self._memory.restore(own["memory"])
            self._import_from_settings()
            self._recogniser.restore(own["contacts"])
        except Exception as error:
            self._fail(error)

    def inherit(self, earlier: "RecogniseStage", *, same_source: bool) -> None:
        """For a new stream under this id. Names always stay, and contacts stay with their source."""
        if same_source:
            self._memory = earlier._memory
            self._recogniser = self._new_recogniser()
        else:
            self._memory.take(earlier._memory.exported())

    def _recognised(self, block: Beams, report: Report) -> Report:
        was_alarming = {key for key, contact in self._described.items() if not contact.held_back}
        self._described = {key: one for key, one in report.found.items() if isinstance(one, SonarContact)}
        self._resting_s = max(self._resting_s - 1, 0)
        if not self._resting_s:
            try:
                self._described = self._recogniser.describe(block, self._described, self.detect.sounds)
            except Exception as error:
                self._fail(error)
        # An alarm that is withdrawn is reported once more, so that its last event says why.
        held = {key for key, one in self._described.items() if one.held_back and key not in was_alarming}
        found: dict[str, Details] = {
            key: self._described.get(key, details) for key, details in report.found.items() if key not in held
        }
        if self._resting_s:
            cause = f"Contacts cannot be classed or named, so all of them alarm: {self._failure}."
            found["recognition_failed"] = Fault(fault="recognition_failed", cause=cause)
        return Report(report.time, report.source, found, report.warming_up)

    def _answer(self, query: Query) -> Iterator[Output]:
        given, memory = dict(query.parameters), self._memory
        id = str(given.pop("contact", ""))
        example = memory.find(id)
        id = example.label.id if example else id
        try:
            if query.name == "import_names":
                memory.take(Names.model_validate(given))
            elif query.name == "name" and example:
                self._recogniser.rename(example, memory.name(example, Naming.model_validate(given)))
            elif query.name == "unname" and id in memory.names:
                del memory.names[id]
                if example:
                    self._recogniser.rename(example, None)
            elif query.name != "names":
                missing = (
                    "no name has that example" if query.name == "unname" else "no such contact is remembered"
                )
                yield query.refuse(404, missing)
                return
        except InputError as error:
            yield query.refuse(409, str(error))
            return
        if query.name != "names":
            yield Checkpoint()
        yield query.answer(memory.exported().model_dump())
        yield from self._news()

    def _news(self) -> Iterator[SoundsHeard]:
        if news := self._recogniser.news(self._context.sensor):
            yield news

    def _fail(self, error: Exception) -> None:
        log.error("recognition failed on %s", self._context.sensor, exc_info=error)
        self._failure, self._resting_s = f"{error!r:.200}", FAULT_S
        self._recogniser = self._new_recogniser()

    def _import_from_settings(self) -> None:
        if names := self._context.settings.names:
            self._memory.take(names)

    def _new_recogniser(self) -> Recogniser:
        return Recogniser(self._context.settings, self._memory, for_a_map=self._context.wants(SoundsHeard))
