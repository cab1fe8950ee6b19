"""What a GET path stands for. REST reads it once; a WebSocket subscription follows it."""

from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Path, Query, Response
from starlette.datastructures import Headers
from starlette.requests import HTTPConnection
from starlette.types import Receive, Scope, Send

from halocline.wire.message import Model
from halocline.wire.topics import SENSOR_ID_PATTERN
from halocline_services.gateway.pipeline import Pipeline
from halocline_services.gateway.value import Value

Responses = dict[int | str, dict[str, Any]]

MSGPACK = "application/msgpack"
SUBSCRIBER = "halocline.subscriber"
"""A key in the scope of a request that only wants to know which resource its path stands for."""


@dataclass(frozen=True)
class Step:
    value: Value
    cursor: Hashable = None
    """Where the next step begins."""
    more: bool = False
    """The next step need not wait for a change."""
    news: bool = True
    """An empty increment is sent only to show that a fault has passed."""


class Resource(Response):
    """Routes return it in place of its value, so that both protocols share their paths and their checks."""

    def __init__(
        self,
        subject: str,
        read: Callable[[], Awaitable[Any]],
        follow: Callable[[Any], Awaitable[Step]] | None = None,
    ) -> None:
        """After each change of `subject`, a subscriber gets the whole of `read`, or a step of `follow`.

        `follow` takes the cursor of its last step, None at first.
        """
        super().__init__()
        self.subject = subject
        self._read = read
        self._follow = follow

    async def step(self, cursor: Hashable) -> Step:
        try:
            return await self._follow(cursor) if self._follow else Step(await self._value())
        except HTTPException as refusal:
            return Step(Value.refusal(refusal.status_code, refusal.detail), cursor)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if SUBSCRIBER in scope:
            scope[SUBSCRIBER](self)
        else:
            await Reply(await self._value())(scope, receive, send)

    async def _value(self) -> Value:
        data = await self._read()
        return data if isinstance(data, Value) else Value(data)


class Reply(Response):
    """A value as JSON, or as msgpack for a client that asks for it."""

    def __init__(self, value: Value) -> None:
        super().__init__()
        self._value = value

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        value = self._value
        binary = "msgpack" in Headers(scope=scope).get("accept", "")
        body, media_type = (value.packed, MSGPACK) if binary else (value.json, "application/json")
        await Response(body, value.status, {"Vary": "Accept"}, media_type)(scope, receive, send)


def download(content: bytes | str, media_type: str, file_name: str) -> Response:
    """`file_name` must be made of checked ids and numbers."""
    return Response(content, 200, {"Content-Disposition": f'attachment; filename="{file_name}"'}, media_type)


class Problem(Model):
    detail: str
    """The cause, in one sentence."""


def problems(*statuses: int) -> Responses:
    return {status: {"model": Problem} for status in statuses}


BODY_PROBLEMS: Responses = problems(400) | {413: {"content": {"text/plain": {}}}}


def file_of(media_type: str) -> Responses:
    return {200: {"content": {media_type: {"schema": {"type": "string", "format": "binary"}}}}}


async def _pipeline(connection: HTTPConnection) -> Pipeline:
    pipeline: Pipeline = connection.app.state.pipeline
    return pipeline


ThePipeline = Annotated[Pipeline, Depends(_pipeline)]
SensorId = Annotated[str, Path(pattern=f"^{SENSOR_ID_PATTERN}$")]
SensorFilter = Annotated[
    str | None, Query(pattern=f"^{SENSOR_ID_PATTERN}$", description="Only this sensor's.")
]
