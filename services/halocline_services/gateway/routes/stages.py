"""The paths that follow from the stages' declarations: their pictures and their endpoints."""

from collections.abc import Awaitable, Callable
from inspect import Parameter, Signature
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Response
from pydantic import BaseModel

from halocline.stages import Declaration, Endpoint, Picture
from halocline.wire import topics
from halocline.wire.ingested import SensorStatus
from halocline_services.gateway.changes import NEVER, SECOND
from halocline_services.gateway.pipeline import Pipeline
from halocline_services.gateway.resources import (
    BODY_PROBLEMS,
    Reply,
    Resource,
    SensorId,
    Step,
    ThePipeline,
    download,
    file_of,
    problems,
)
from halocline_services.gateway.value import Value
from halocline_services.pipeline.registry import STAGES, pictures

_PREFIXES = {"sensor": "/api/sensors/{id}", "site": "/api/site"}

router = APIRouter(responses=problems(404, 503))


def _serve_picture(stage: Declaration, model: type[Picture]) -> None:
    channel = model.CHANNEL

    async def picture(pipeline: Pipeline, id: str = topics.SYSTEM) -> Response:
        async def read() -> Value:
            news = pipeline.news_from(stage, id)
            heard, status = news.channels.get(channel), news.channels.get(SensorStatus.CHANNEL)
            if status and status.fields["ended"] and (not heard or heard.fields.get("needs_more_data")):
                return Value.refusal(503, "too short to judge: the feed ended before this could be drawn")
            return heard.picture if heard else Value.refusal(503, f"warming up: {id!r} has no {channel} yet")

        return Resource(topics.state(id, channel), read)

    _add_route(stage, channel, picture, [], response_model=model, description=model.__doc__)


def _serve_endpoint(stage: Declaration, endpoint: Endpoint) -> None:
    async def answer(
        pipeline: Pipeline, id: str = topics.SYSTEM, body: BaseModel | None = None, **given: Any
    ) -> Response:
        async def ask(**onwards: Any) -> dict[str, Any]:
            pipeline.news_from(stage, id)
            parameters = given | (body.model_dump(mode="json") if body else {}) | onwards
            return await pipeline.ask(id, stage.name, endpoint.query, parameters)

        async def follow(cursor: tuple[str, float] | None) -> Step:
            view = await (ask(record=cursor[0], after=cursor[1]) if cursor else ask())
            reached = view["record"], view["time"]
            return Step(Value(view), reached, news=reached != cursor)

        if endpoint.download:
            media_type, name = endpoint.download
            numbers = {key: value for key, value in given.items() if isinstance(value, int | float)}
            return download((await ask())["file"], media_type, name.format(id=id, **numbers))
        if endpoint.method != "GET":
            return Reply(Value(await ask()))
        subject = topics.state(id, endpoint.changes_with.CHANNEL) if endpoint.changes_with else SECOND
        return Resource(
            NEVER if endpoint.settled else subject,
            ask,
            follow if {"after", "record"} <= given.keys() else None,
        )

    options: dict[str, Any] = {"methods": [endpoint.method], "description": endpoint.summary}
    options["max_body_size"] = endpoint.max_body_bytes
    if endpoint.download:
        options |= {"response_class": Response, "responses": file_of(endpoint.download[0])}
    else:
        refusals = problems(409) if endpoint.method != "GET" else {}
        options |= {
            "response_model": endpoint.answer or dict[str, Any],
            "responses": refusals | (BODY_PROBLEMS if endpoint.body else {}),
        }
    _add_route(stage, endpoint.path, answer, _parameters(endpoint), **options)


def _parameters(endpoint: Endpoint) -> list[Parameter]:
    parameters = [_keyword("body", endpoint.body)] if endpoint.body else []
    for name, field in (endpoint.parameters.model_fields if endpoint.parameters else {}).items():
        place = (Path if f"{{{name}}}" in endpoint.path else Query)(description=field.description)
        default = Parameter.empty if field.is_required() else field.default
        parameters.append(_keyword(name, Annotated[field.annotation, *field.metadata, place], default))
    return parameters


def _add_route(
    stage: Declaration,
    path: str,
    handler: Callable[..., Awaitable[Response]],
    parameters: list[Parameter],
    **options: Any,
) -> None:
    """FastAPI reads what a route takes from its signature."""
    sensor = [_keyword("id", SensorId)] if stage.scope == "sensor" else []
    vars(handler)["__signature__"] = Signature([*sensor, _keyword("pipeline", ThePipeline), *parameters])
    router.add_api_route(f"{_PREFIXES[stage.scope]}/{path}", handler, name=path, tags=[stage.name], **options)


def _keyword(name: str, annotation: Any, default: Any = Parameter.empty) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


for _stage, _picture in pictures():
    _serve_picture(_stage, _picture)
for _stage in STAGES.values():
    for _endpoint in _stage.endpoints:
        _serve_endpoint(_stage, _endpoint)
