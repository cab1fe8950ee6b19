"""Sensors, their maps and their filters."""

from typing import Any

from fastapi import APIRouter, HTTPException, Response

from halocline.wire import topics
from halocline.wire.em_body import BodiesMap
from halocline.wire.ingested import FilterInUse
from halocline.wire.maps import EmSections, NeuroScaleMap, SomMap
from halocline.wire.message import Picture
from halocline.wire.sonar_contact import ContactsMap
from halocline.wire.topics import SensorKind
from halocline.wire.views import DissimilarityMap
from halocline_services.gateway.changes import SECOND
from halocline_services.gateway.resources import Reply, Resource, SensorId, ThePipeline, problems
from halocline_services.gateway.sensors import Sensor
from halocline_services.gateway.value import Value

PICTURES: dict[type[Picture], SensorKind] = {
    NeuroScaleMap: "sonar",
    DissimilarityMap: "sonar",
    ContactsMap: "sonar",
    FilterInUse: "sonar",
    SomMap: "em",
    EmSections: "em",
    BodiesMap: "em",
}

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


@router.post("/{id}/filter/learn", response_model=dict[str, Any], responses=problems(409))
async def learn_filter(id: SensorId, pipeline: ThePipeline) -> Response:
    """Starts learning a new version of the ICA filter from recent data."""
    pipeline.news(id, "sonar")
    return Reply(Value(await pipeline.ask(id, "ingest", "learn_filter")))


def _serve_picture(model: type[Picture], kind: SensorKind) -> None:
    channel = model.CHANNEL

    @router.get(f"/{{id}}/{channel}", response_model=model, name=channel, description=model.__doc__)
    async def picture(id: SensorId, pipeline: ThePipeline) -> Response:
        async def read() -> Value:
            heard = pipeline.news(id, kind).channels.get(channel)
            return heard.picture if heard else Value.refusal(503, f"warming up: {id!r} has no {channel} yet")

        return Resource(topics.state(id, channel), read)


for _model, _kind in PICTURES.items():
    _serve_picture(_model, _kind)
