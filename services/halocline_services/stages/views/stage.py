"""Keeps one sonar feed's sound and pictures, and answers questions about them.

Sound comes from ingest and spectra from detect. They may be separate processes, so either may come first.
"""

from collections.abc import Iterator

from halocline.packing import State
from halocline.stages import Checkpoint, Context, Input, JobDone, Output, Tick
from halocline.wire.findings import Confirmation, Findings
from halocline.wire.ingested import Beams, FeedEnded, FilterInUse
from halocline.wire.message import Unavailable
from halocline.wire.queries import Answer, Query
from halocline.wire.sonar_contact import SonarContact
from halocline.wire.spectra import Spectra
from halocline.wire.views import DissimilarityMap
from halocline_services.settings.views import ViewSettings
from halocline_services.stages.views import first_release
from halocline_services.stages.views.archivist import ArchiveJobs, Archivist
from halocline_services.stages.views.evidence import EvidenceLocker
from halocline_services.stages.views.pictures import Pictures, format_of
from halocline_services.stages.views.ring import NotYetError, TooShortError
from halocline_services.stages.views.sound_record import SoundFormat, SoundRecord
from halocline_services.stages.views.tracks import ContactPaths

# The queries. Each takes the parameters of the method of its name, and `record`.
PICTURE_VIEWS = ("bearing_time", "lofargram")
SOUND_VIEWS = ("spectrum", "demon", "audio", "wav")
LOOK_BACK = "look_back"
STATE_VERSION = 2
OVERDUE_S = 8.0
NO_SPECTRA = "the detector has sent no spectra"


class ViewsStage:
    def __init__(self, context: Context[ViewSettings]) -> None:
        self._context = context
        self._sound: SoundRecord | None = None
        self._pictures: Pictures | None = None
        self._archivist: Archivist | None = None
        self._jobs = ArchiveJobs(context.sensor)
        self._paths = ContactPaths()
        self._records_begun = 0
        self._old_record: State | None = None
        """From a checkpoint of 0.1.0, until spectra show whether the feed is still the same."""
        self._filter: FilterInUse | None = None
        self._waited_s: float | None = None
        """For spectra, since sound came that had none."""
        self._evidence = EvidenceLocker(context.sensor, self._paths)

    def handle(self, message: Input) -> Iterator[Output]:
        if isinstance(message, Beams):
            self._add_sound(message)
            if (self._waited_s or 0) >= OVERDUE_S:  # this also tells listeners that there is new sound
                yield self._unavailable(NO_SPECTRA)
        elif isinstance(message, Spectra):
            yield from self._draw(message)
        elif isinstance(message, Findings):
            self._hear(message)
        elif isinstance(message, FilterInUse):
            self._filter = message
            if self._sound:
                self._sound.use_filter(message)
        elif isinstance(message, Confirmation):
            self._evidence.confirm(message.evidence)
        elif isinstance(message, Query):
            yield from self._answer(message)
        elif isinstance(message, FeedEnded):
            yield from self._end()
        elif isinstance(message, JobDone):
            yield from self._jobs.finish(message)
        elif isinstance(message, Tick):
            if self._waited_s is not None:
                self._waited_s += message.elapsed_s
            yield from self._evidence.repeat(message.elapsed_s)
        if self._sound and isinstance(message, Beams | Findings):
            yield from self._evidence.cut(self._sound)

    def state(self) -> State:
        """An ended feed's holds its sound and lofargrams too, since they will not be replaced."""
        ended = self._sound if self._sound and self._sound.ended else None
        return {
            "version": STATE_VERSION,
            "pictures": self._pictures.state(whole=bool(ended)) if self._pictures else None,
            "written_until": self._archivist.written_until if self._archivist else None,
            "paths": self._paths.state(),
            "sound": ended.state() if ended else None,
            "record": self._old_record,
            "filter": self._filter.model_dump() if self._filter else None,
        }

    def restore(self, state: State) -> None:
        self._old_record = state["record"]
        self._filter = FilterInUse.model_validate(state["filter"]) if state["filter"] else None
        if "version" not in state:
            return
        self._paths.restore(state["paths"])
        if state["pictures"]:
            self._begin_pictures(Pictures.restored(self._new_name(), state["pictures"], self._paths))
            if self._archivist and state["written_until"]:
                self._archivist.written_until = state["written_until"]
        if state["sound"]:
            self._begin_sound(SoundFormat.model_validate(state["sound"]["format"])).restore(state["sound"])

    def _begin_sound(self, format: SoundFormat) -> SoundRecord:
        self._sound = SoundRecord(self._new_name(), format, self._paths)
        if self._filter:
            self._sound.use_filter(self._filter)
        return self._sound

    def _begin_pictures(self, pictures: Pictures) -> Pictures:
        self._pictures, folder = pictures, self._context.folder
        if folder and (quota_mb := self._context.settings.pictures_quota_mb):
            self._archivist = Archivist(folder, quota_mb * 1e6, pictures, self._paths)
        return pictures

    def _add_sound(self, block: Beams) -> None:
        sound = self._sound
        if sound is None or not sound.accepts(block):
            sound = self._begin_sound(SoundFormat.model_validate(block, from_attributes=True))
        sound.add(block)
        if self._waited_s is None and not (self._pictures and self._pictures.time == block.end_time):
            self._waited_s = 0.0

    def _draw(self, spectra: Spectra) -> Iterator[Output]:
        pictures, sound, self._waited_s = self._pictures, self._sound, None
        if pictures is None or not pictures.accepts(spectra):
            yield from self._write()
            if pictures and format_of(pictures.newest) != format_of(spectra):
                self._paths.by_key.clear()
            pictures = self._begin_pictures(Pictures(self._new_name(), spectra, self._paths))
            if self._old_record:
                first_release.carry_over(self._old_record, pictures, self._paths)
            self._old_record = None
        if self._archivist:
            yield from self._jobs.start(self._archivist.add(spectra))
        else:
            pictures.add(spectra)
        gain = sound.filter_gain if sound and sound.sample_rate_hz == spectra.sample_rate_hz else None
        try:
            yield pictures.dissimilarity(gain)
        except NotYetError as error:
            yield self._unavailable(str(error))

    def _write(self) -> Iterator[Output]:
        if self._archivist:
            yield from self._jobs.start(self._archivist.write())

    def _end(self) -> Iterator[Output]:
        yield from self._write()
        if self._sound and not self._sound.ended:
            self._sound.ended = True
            yield Checkpoint()

    def _unavailable(self, cause: str) -> Unavailable:
        return Unavailable(
            sensor=self._context.sensor,
            picture=DissimilarityMap.CHANNEL,
            unavailable=cause,
            needs_more_data=False,
        )

    def _new_name(self) -> str:
        self._records_begun += 1
        return f"{self._context.run_id}-{self._records_begun}"

    def _hear(self, findings: Findings) -> None:
        contacts = {
            finding.key: finding.details
            for finding in findings.findings
            if finding.ended is None and isinstance(finding.details, SonarContact)
        }
        self._paths.mark(findings.time, contacts)
        self._evidence.hear(findings.findings)

    def _answer(self, query: Query) -> Iterator[Output]:
        record = self._sound if query.name in SOUND_VIEWS else self._pictures
        if query.name not in (*PICTURE_VIEWS, *SOUND_VIEWS, LOOK_BACK):
            yield query.refuse(404, f"there is no view named {query.name[:40]!r}")
        elif record is None:
            yield query.refuse(503, NO_SPECTRA if self._sound else "no whole second of sound has come yet")
        elif not 0 <= (query.parameters.get("beam") or 0) < record.beams:
            yield query.refuse(404, f"the feed has beams 0 to {record.beams - 1}")
        elif query.name != LOOK_BACK:
            yield self._view(query, record)
        elif self._archivist is None:
            yield query.refuse(404, "no pictures are kept; see pictures_quota_mb")
        elif self._jobs.busy or self._jobs.failure:
            yield query.refuse(
                503, f"the pictures cannot be kept: {self._jobs.failure or 'the disk is busy'}"
            )
        else:
            yield from self._jobs.start(self._archivist.look_back(query))

    def _view(self, query: Query, record: Pictures | SoundRecord) -> Answer:
        parameters = {name: value for name, value in query.parameters.items() if value is not None}
        if parameters.pop("record", None) not in (None, record.name):
            parameters.pop("after", None)
        try:
            view = getattr(record, query.name)(**parameters)
        except NotYetError as error:
            too_short = isinstance(error, TooShortError) and self._sound and self._sound.ended
            return query.refuse(503, f"too short to judge: {error}" if too_short else str(error))
        return query.answer({"file": view} if isinstance(view, bytes) else view.model_dump())
