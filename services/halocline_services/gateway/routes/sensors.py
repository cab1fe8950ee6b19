"""Sensors, their maps and their filters."""

from typing import Any

from fastapi import APIRouter, HTTPException, Response

from halocline.wire.submissions import Submission
from halocline_services.gateway.changes import SECOND
from halocline_services.gateway.event_schema import AlarmEvent
from halocline_services.gateway.resources import (
    BODY_PROBLEMS,
    Reply,
    Resource,
    SensorId,
    ThePipeline,
    problems,
)
from halocline_services.gateway.sensors import Sensor
from halocline_services.gateway.value import Value

router = APIRouter(prefix="/api/sensors", tags=["sensors"], responses=problems(404, 503))


@router.get("", response_model=list[Sensor])
async def sensors(pipeline: ThePipeline) -> Response:
    """Every sensor that has been heard or is named in the settings."""

    async def read() -> Any:
        return [sensor.model_dump() for sensor in pipeline.sensors()]

    return Resource(SECOND, read)


@router.get("/{id}", response_model=Sensor)
async def sensor(id: SensorId, pipeline: ThePipeline) -> Response:
    async def read() -> Any:
        return pipeline.sensors(id)[0].model_dump()

    return Resource(SECOND, read)


@router.delete("/{id}", response_model=dict[str, Any], responses=problems(409))
async def retire_sensor(id: SensorId, pipeline: ThePipeline) -> Response:
    """Clears the alarms of a sensor that no longer sends, and drops its maps and checkpoints."""
    if pipeline.sensors(id)[0].state in ("live", "warming_up"):
        raise HTTPException(409, f"{id!r} is still sending: stop its publisher first")
    answer = await pipeline.ask_alarms("retire", sensor=id)
    pipeline.forget(id)
    return Reply(Value(answer))


@router.post("/{id}/detections", response_model=AlarmEvent, responses=BODY_PROBLEMS | problems(429))
async def submit_detection(id: SensorId, submission: Submission, pipeline: ThePipeline) -> Response:
    """Makes another program's detection an alarm, and answers once that is stored."""
    return Reply(Value(await pipeline.ask_alarms("submit", sensor=id, submission=submission.model_dump())))
