"""Keeps one sonar feed's record, and answers questions about it."""

from collections.abc import Iterator

from halocline.packing import State
from halocline.stages import Context, Input, Output, Tick
from halocline.wire.findings import Confirmation, Findings
from halocline.wire.ingested import Beams, FilterInUse
from halocline.wire.message import Message, Unavailable
from halocline.wire.queries import Answer, Query
from halocline.wire.sonar_contact import SonarContact
from halocline.wire.views import DissimilarityMap
from halocline_services.settings import SensorSettings
from halocline_services.stages.views.evidence import EvidenceLocker
from halocline_services.stages.views.record import FeedRecord, NotYetError
from halocline_services.stages.views.sound import SOUND_S

VIEWS = ("bearing_time", "lofargram", "spectrum", "demon", "audio", "wav")
"""The queries. Each takes the parameters of the `FeedRecord` method of its name, and `record`."""


class ViewsStage:
    def __init__(self, context: Context[SensorSettings]) -> None:
        self._context = context
        self._record: FeedRecord | None = None
        self._records_begun = 0
        self._restored: State | None = None
        """A checkpoint's bearing-time record, until a block shows whether the feed is still the same."""
        self._filter: FilterInUse | None = None
        self._alarm_beams: list[int] = []
        self._picture: Message | None = None
        self._evidence = EvidenceLocker(context.sensor)

    def handle(self, message: Input) -> Iterator[Output]:
        if isinstance(message, Beams):
            self._picture = self._dissimilarity(self._add(message))
            yield self._picture
        elif isinstance(message, Findings):
            self._hear(message)
            # The detector's word on a second comes after its picture, which must agree with the alarms.
            if isinstance(self._picture, DissimilarityMap) and self._picture.alarm_beams != self._alarm_beams:
                self._picture = self._picture.model_copy(update={"alarm_beams": self._alarm_beams})
                yield self._picture
        elif isinstance(message, FilterInUse):
            self._filter = message
            if self._record:
                self._record.use_filter(message)
        elif isinstance(message, Confirmation):
            self._evidence.confirm(message.evidence)
        elif isinstance(message, Query):
            yield self._answer(message)
        elif isinstance(message, Tick):
            yield from self._evidence.repeat(message.elapsed_s)
        if self._record and isinstance(message, Beams | Findings):
            yield from self._evidence.cut(self._record)

    def state(self) -> State:
        record, kept = self._record, self._restored
        if record:
            kept = {"format": record.format, "time": record.time, "bearings": record.bearings.state()}
        return {
            "record": kept,
            "filter": self._filter.model_dump() if self._filter else None,
        }

    def restore(self, state: State) -> None:
        self._restored = state["record"]
        self._filter = FilterInUse.model_validate(state["filter"]) if state["filter"] else None

    def _add(self, block: Beams) -> FeedRecord:
        if self._record is None or not self._record.accepts(block):
            self._records_begun += 1
            if self._record:
                self._alarm_beams = []
            self._record = FeedRecord(f"{self._context.run_id}-{self._records_begun}", block)
            kept, self._restored = self._restored, None
            if kept and kept["format"] == self._record.format and kept["time"] < block.end_time:
                self._record.bearings.restore(kept["bearings"])
            if self._filter:
                self._record.use_filter(self._filter)
        self._record.add(block)
        return self._record

    def _dissimilarity(self, record: FeedRecord) -> Message:
        sensor = self._context.sensor
        try:
            return record.dissimilarity(sensor, self._alarm_beams)
        except NotYetError as error:
            return Unavailable(sensor=sensor, picture=DissimilarityMap.CHANNEL, unavailable=str(error))

    def _hear(self, findings: Findings) -> None:
        contacts = {
            finding.key: finding.details
            for finding in findings.findings
            if finding.ended is None and isinstance(finding.details, SonarContact)
        }
        self._alarm_beams = sorted({beam for contact in contacts.values() for beam in contact.beams})
        self._evidence.hear(findings.findings)
        # Findings from before the clock went back would lie in the record's future.
        if self._record and findings.time < self._record.time + SOUND_S:
            self._record.bearings.mark(findings.time, {key: one.beam for key, one in contacts.items()})

    def _answer(self, query: Query) -> Answer:
        record, parameters = self._record, dict(query.parameters)
        if query.name not in VIEWS:
            return query.refuse(404, f"there is no view named {query.name[:40]!r}")
        if record is None:
            return query.refuse(503, "no whole second of sound has come yet")
        if not 0 <= (parameters.get("beam") or 0) < record.beams:
            return query.refuse(404, f"the feed has beams 0 to {record.beams - 1}")
        if parameters.pop("record", None) not in (None, record.name):
            parameters.pop("after", None)
        given = {name: value for name, value in parameters.items() if value is not None}
        try:
            view = getattr(record, query.name)(**given)
        except NotYetError as error:
            return query.refuse(503, str(error))
        return query.answer({"file": view} if isinstance(view, bytes) else view.model_dump())
