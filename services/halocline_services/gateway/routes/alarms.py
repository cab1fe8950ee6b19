"""Alarms: the active ones, their history, their evidence, and the operator's commands."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Header, Path, Query, Response
from pydantic import BaseModel, Field, field_validator

from halocline.wire.alarm_events import AlarmLog, Event
from halocline.wire.alarm_search import AlarmSearch
from halocline.wire.views import Lofargram
from halocline_services.gateway.changes import ACTIVE_ALARMS, ALARM_EVENTS, ALARM_HISTORY, NEVER
from halocline_services.gateway.event_schema import AlarmEvent
from halocline_services.gateway.pipeline import Pipeline
from halocline_services.gateway.resources import (
    BODY_PROBLEMS,
    Reply,
    Resource,
    SensorFilter,
    Step,
    ThePipeline,
    download,
    file_of,
    problems,
)
from halocline_services.gateway.value import Value

MAX_PAGE = 1000
MAX_SHELVE_S = 7 * 24 * 3600  # shelving is for a while; a lasting nuisance is excluded in the settings
MAX_NOTE_CHARACTERS = 2000

_ID_PATTERN = r"^[A-Za-z0-9_-]{1,128}$"

AlarmId = Annotated[str, Path(pattern=_ID_PATTERN)]
CommandKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key", max_length=128, description="A repeat under one key has no further effect."
    ),
]
Sequence = Annotated[int | None, Query(ge=0, le=2**53)]
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE)]


class Shelving(BaseModel):
    seconds: float = Field(gt=0, le=MAX_SHELVE_S, strict=True)


class NewNote(BaseModel):
    text: str = Field(min_length=1, max_length=MAX_NOTE_CHARACTERS)

    @field_validator("text")
    @classmethod
    def _has_text(cls, text: str) -> str:
        if text.isspace():
            raise ValueError("a note needs some text")
        return text


class AlarmIds(BaseModel):
    ids: list[Annotated[str, Field(pattern=_ID_PATTERN)]] = Field(max_length=MAX_PAGE)


class Acknowledged(BaseModel):
    acknowledged: list[str]
    """The ids that the history knows."""


class HistoryPage(AlarmSearch):
    limit: int = Field(100, ge=1, le=MAX_PAGE)
    before: int | None = Field(None, ge=0, le=2**53)


class AlarmSummary(BaseModel):
    sensors: list[str]
    """Every sensor that has had an alarm, retired ones too."""
    kinds: list[str]
    missed: int
    """The targets that came and went unacknowledged."""
    last_cleared: list[AlarmEvent]
    """The last cleared first."""
    newest_sequence: int


router = APIRouter(prefix="/api/alarms", tags=["alarms"], responses=problems(503))
one = APIRouter(prefix="/api/alarms/{id}", tags=["alarms"], responses=problems(404, 409, 503))


@router.get("", response_model=list[AlarmEvent])
async def active_alarms(pipeline: ThePipeline, sensor: SensorFilter = None) -> Response:
    """Oldest first. With the alarm service away, the last known are marked stale; with none, 503."""

    async def read() -> Any:
        return pipeline.active_alarms(sensor)

    return Resource(ACTIVE_ALARMS, read)


@router.get("/events", response_model=list[AlarmEvent], responses=problems(410))
async def alarm_events(
    pipeline: ThePipeline, after: Sequence = None, limit: Limit = 500, sensor: SensorFilter = None
) -> Response:
    """The events that follow the sequence number `after`, oldest first; empty at the end. 0 is the start."""

    async def read(after: int = after or 0) -> Any:
        return (await pipeline.ask_alarms("events", after=after, limit=limit, sensor=sensor))["events"]

    async def follow(cursor: tuple[str, int] | None) -> Step:
        """The history itself is read, not the alarm topic, so no broker or slow client can lose an event."""
        log = AlarmLog.model_validate(await pipeline.ask_alarms("log"))
        log_id, position = cursor or (log.log_id, log.newest_sequence if after is None else after)
        log_id, (position, setback) = log.log_id, log.resume(log_id, position)
        if setback:
            return Step(Value.refusal(410, setback), (log_id, position), more=True)
        if 0 < position < log.oldest_sequence - 1:
            cause = f"events {position + 1} to {log.oldest_sequence - 1} are past retention"
            return Step(Value.refusal(410, cause), (log_id, 0), more=True)
        events = await read(position) if position < log.newest_sequence else []
        more = bool(events)  # a page of large events ends early
        position = max(events[-1]["sequence"] if events else 0, 0 if more else log.newest_sequence)
        return Step(Value(events), (log_id, position), more, news=bool(events) or not cursor)

    return Resource(ALARM_EVENTS, read, follow)


@router.get("/log", response_model=AlarmLog)
async def alarm_log(pipeline: ThePipeline) -> Response:
    """Which events are kept."""
    return Resource(ALARM_EVENTS, lambda: pipeline.ask_alarms("log"))


@router.get("/history", response_model=list[AlarmEvent])
async def alarm_history(pipeline: ThePipeline, page: Annotated[HistoryPage, Query()]) -> Response:
    """Active and past alarms, newest first, with `has_evidence` and `raised_sequence` (for `before`)."""
    return Resource(ALARM_HISTORY, lambda: _history(pipeline, page))


@router.get("/summary", response_model=AlarmSummary)
async def alarm_summary(pipeline: ThePipeline) -> Response:
    """What the history holds, and what has cleared of late."""
    return Resource(ALARM_HISTORY, lambda: pipeline.ask_alarms("summary"))


@router.post("/acknowledge", response_model=Acknowledged, responses=BODY_PROBLEMS)
async def acknowledge_many(alarms: AlarmIds, pipeline: ThePipeline, key: CommandKey = None) -> Response:
    return Reply(Value(await pipeline.ask_alarms("acknowledge_many", ids=alarms.ids, key=key)))


@router.get("/history.csv", response_class=Response, responses=file_of("text/csv"))
async def alarm_table(pipeline: ThePipeline, search: Annotated[AlarmSearch, Query()]) -> Response:
    from halocline.files.alarm_table import alarms_csv

    alarms: list[Event] = []
    before = None
    while page := await _history(pipeline, search, limit=MAX_PAGE, before=before):
        alarms += page
        before = page[-1]["raised_sequence"]
    return download(await asyncio.to_thread(alarms_csv, alarms[::-1]), "text/csv", "halocline-alarms.csv")


@one.get("", response_model=AlarmEvent)
async def alarm(id: AlarmId, pipeline: ThePipeline) -> Response:
    return Resource(ALARM_HISTORY, lambda: pipeline.ask_alarms("alarm", id=id))


@one.post("/acknowledge", response_model=AlarmEvent)
async def acknowledge(id: AlarmId, pipeline: ThePipeline, key: CommandKey = None) -> Response:
    return Reply(Value(await pipeline.ask_alarms("acknowledge", id=id, key=key)))


@one.post("/shelve", response_model=AlarmEvent, responses=BODY_PROBLEMS)
async def shelve(id: AlarmId, shelving: Shelving, pipeline: ThePipeline, key: CommandKey = None) -> Response:
    return Reply(Value(await pipeline.ask_alarms("shelve", id=id, seconds=shelving.seconds, key=key)))


@one.post("/unshelve", response_model=AlarmEvent)
async def unshelve(id: AlarmId, pipeline: ThePipeline, key: CommandKey = None) -> Response:
    return Reply(Value(await pipeline.ask_alarms("unshelve", id=id, key=key)))


@one.post("/note", response_model=AlarmEvent, responses=BODY_PROBLEMS)
async def add_note(id: AlarmId, note: NewNote, pipeline: ThePipeline, key: CommandKey = None) -> Response:
    return Reply(Value(await pipeline.ask_alarms("note", id=id, text=note.text, key=key)))


@one.get("/evidence.wav", response_class=Response, responses=file_of("audio/wav"))
async def evidence_file(id: AlarmId, pipeline: ThePipeline) -> Response:
    """The unfiltered beam, from 30 s before the alarm was raised."""
    evidence = await pipeline.ask_alarms("evidence", id=id)
    return download(evidence["wav"], "audio/wav", f"halocline-{id}.wav")


@one.get("/evidence/lofargram", response_model=Lofargram)
async def evidence_picture(id: AlarmId, pipeline: ThePipeline) -> Response:
    async def read() -> Any:
        source = (await pipeline.ask_alarms("alarm", id=id))["source"]
        return await asyncio.to_thread(_draw, await pipeline.ask_alarms("evidence", id=id), source)

    return Resource(NEVER, read)


def _draw(evidence: dict[str, Any], source: Any) -> dict[str, Any]:
    # It brings in scipy, which a gateway has no other use for.
    from halocline_services.stages.views.clip_lofargram import evidence_lofargram

    return evidence_lofargram(evidence["wav"], evidence["beam"], evidence["time"], source).model_dump()


async def _history(pipeline: Pipeline, search: AlarmSearch, **page: int | None) -> list[Event]:
    parameters = search.model_dump(mode="json") | page
    alarms: list[Event] = (await pipeline.ask_alarms("history", **parameters))["alarms"]
    return alarms
