"""The views of a sonar feed, which the views service draws when asked."""

from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Path, Query, Response

from halocline.wire import topics
from halocline.wire.views import Audio, BearingTime, Demon, DissimilarityMap, Lofargram, Spectrum
from halocline_services.gateway.pipeline import Pipeline
from halocline_services.gateway.resources import (
    Resource,
    SensorId,
    Step,
    ThePipeline,
    download,
    file_of,
    problems,
)
from halocline_services.gateway.value import Value

Beam = Annotated[int, Path(ge=0, le=65535, description="From 0.")]
After = Annotated[float | None, Query(allow_inf_nan=False, description="The `time` of the last answer.")]
Record = Annotated[str | None, Query(max_length=100, description="The `record` of the last answer.")]
Filtered = Annotated[bool, Query(description="Through the sensor's ICA filter.")]

router = APIRouter(prefix="/api/sensors/{id}", tags=["sonar views"], responses=problems(404, 503))


@router.get("/bearing-time", response_model=BearingTime)
async def bearing_time(
    id: SensorId, pipeline: ThePipeline, after: After = None, record: Record = None
) -> Response:
    """Ten minutes of every beam, with the contacts' tracks."""
    return _view(pipeline, id, "bearing_time", after=after, record=record)


@router.get("/spectrum", response_model=Spectrum)
async def spectrum(id: SensorId, pipeline: ThePipeline) -> Response:
    """The mean and the loudest of all beams, with the filter's gain."""
    return _view(pipeline, id, "spectrum")


@router.get("/beams/{beam}/spectrum", response_model=Spectrum)
async def beam_spectrum(id: SensorId, beam: Beam, pipeline: ThePipeline) -> Response:
    return _view(pipeline, id, "spectrum", beam=beam)


@router.get("/beams/{beam}/lofargram", response_model=Lofargram)
async def lofargram(
    id: SensorId, beam: Beam, pipeline: ThePipeline, after: After = None, record: Record = None
) -> Response:
    """Two minutes of one unfiltered beam."""
    return _view(pipeline, id, "lofargram", beam=beam, after=after, record=record)


@router.get("/beams/{beam}/demon", response_model=Demon)
async def demon(id: SensorId, beam: Beam, pipeline: ThePipeline) -> Response:
    return _view(pipeline, id, "demon", beam=beam)


@router.get("/beams/{beam}/audio", response_model=Audio)
async def audio(
    id: SensorId,
    beam: Beam,
    pipeline: ThePipeline,
    after: After = None,
    record: Record = None,
    filtered: Filtered = False,
) -> Response:
    """The sound since `after`, or the last second."""
    return _view(pipeline, id, "audio", beam=beam, after=after, record=record, filtered=filtered)


@router.get("/beams/{beam}/audio.wav", response_class=Response, responses=file_of("audio/wav"))
async def audio_file(id: SensorId, beam: Beam, pipeline: ThePipeline, filtered: Filtered = False) -> Response:
    """The last half minute."""
    answer = await _ask(pipeline, id, "wav", {"beam": beam, "filtered": filtered})
    return download(answer["wav"], "audio/wav", f"{id}-beam-{beam}.wav")


def _view(pipeline: Pipeline, sensor: str, name: str, **parameters: Any) -> Resource:
    async def read() -> Any:
        return await _ask(pipeline, sensor, name, parameters)

    async def follow(cursor: tuple[str, float] | None) -> Step:
        onwards = {"record": cursor[0], "after": cursor[1]} if cursor else {}
        view = await _ask(pipeline, sensor, name, parameters | onwards)
        reached = view["record"], view["time"]
        return Step(Value(view), reached, news=reached != cursor)

    # The views service publishes its map each time that it has taken in a second.
    return Resource(
        topics.state(sensor, DissimilarityMap.CHANNEL), read, follow if "after" in parameters else None
    )


async def _ask(pipeline: Pipeline, sensor: str, name: str, parameters: dict[str, Any]) -> dict[str, Any]:
    if DissimilarityMap.CHANNEL not in pipeline.news(sensor, "sonar").channels:
        raise HTTPException(503, f"warming up: no whole second of {sensor!r} has come yet")
    return await pipeline.ask(sensor, "views", name, **parameters)
