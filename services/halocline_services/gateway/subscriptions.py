"""The WebSocket: clients follow GET paths, each at its own pace."""

import asyncio
import contextlib
import logging
from collections.abc import Hashable
from typing import Annotated, Literal
from urllib.parse import unquote
from weakref import WeakValueDictionary

import orjson
from fastapi import WebSocket, WebSocketDisconnect, status
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.types import Message

from halocline.errors import first_problem
from halocline_services.gateway.changes import Changes
from halocline_services.gateway.resources import SUBSCRIBER, Resource, Step
from halocline_services.gateway.value import Value

log = logging.getLogger(__name__)

MAX_CLIENTS = 400  # with as many REST connections, it stays under the usual limit of 1024 open files
MAX_SUBSCRIPTIONS = 512  # for one client: two maps of each of 256 sensors
MAX_SUBSCRIPTIONS_IN_ALL = 20_000
MAX_HELD_PER_SUBJECT = 4  # values that have been read for a client and that it has not yet taken
MAX_REQUEST_BYTES = 64 * 1024
RETRY_S = 1.0
SHARE_S = 0.5  # long enough for every client that one change wakes

Paths = Annotated[list[Annotated[str, Field(max_length=400)]], Field(max_length=MAX_SUBSCRIPTIONS)]


class ClientRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    subscribe: Paths = []
    unsubscribe: Paths = []


class Subscriptions:
    """A subscription is a task that reads, sends, and waits for a change.

    Nothing is queued for a slow client: its task is held up in sending, and then reads whatever is newest,
    from its own cursor. Clients at the same cursor of the same path share one reading and one encoding.
    """

    def __init__(self, changes: Changes) -> None:
        self.clients: set[Client] = set()
        self._changes = changes
        self._readings: dict[Hashable, asyncio.Task[Step]] = {}

    async def serve(self, socket: WebSocket, format: Literal["json", "msgpack"] = "json") -> None:
        await socket.accept()
        if len(self.clients) >= MAX_CLIENTS:
            await socket.close(status.WS_1013_TRY_AGAIN_LATER, f"the limit is {MAX_CLIENTS} clients")
            return
        client = Client(socket, binary=format == "msgpack")
        self.clients.add(client)
        try:
            while (message := await socket.receive())["type"] == "websocket.receive":
                await self._obey(client, message.get("text") or message.get("bytes") or "")
        finally:
            self.clients.remove(client)
            client.leave(list(client.following))

    async def _obey(self, client: "Client", text: str | bytes) -> None:
        try:
            request = ClientRequest.model_validate_json(text)
        except ValidationError as error:
            await client.send(
                "", Value.refusal(422, f'send {{"subscribe": [PATH, …]}} ({first_problem(error)})')
            )
            return
        client.leave(request.unsubscribe + request.subscribe)
        for path in dict.fromkeys(request.subscribe):
            in_all = sum(len(each.following) for each in self.clients)
            if len(client.following) >= MAX_SUBSCRIPTIONS or in_all >= MAX_SUBSCRIPTIONS_IN_ALL:
                cause = (
                    f"a client may have {MAX_SUBSCRIPTIONS} subscriptions, and all {MAX_SUBSCRIPTIONS_IN_ALL}"
                )
                await client.send(path, Value.refusal(429, cause))
            elif isinstance(found := await _resolve(client.socket, path), Resource):
                client.following[path] = asyncio.create_task(self._follow(client, path, found))
            else:
                await client.send(path, found)
            await asyncio.sleep(0)  # a long list must not hold up other clients

    async def _follow(self, client: "Client", path: str, resource: Resource) -> None:
        cursor: Hashable = None
        sent, failed = None, False
        turn = client.turns.setdefault(resource.subject, asyncio.Semaphore(MAX_HELD_PER_SUBJECT))
        while True:
            async with turn:
                change = self._changes.upcoming(resource.subject)
                step = await asyncio.shield(self._reading(path, resource, cursor, change))
                fingerprint = hash(step.value.packed if client.binary else step.value.json)
                if fingerprint != sent and (step.news or failed):
                    await client.send(path, step.value)
                    sent = fingerprint
                cursor, more, failed = step.cursor, step.more, not step.value.ok
                del step  # a first value is large, and the wait may be long
            if more:
                continue
            if failed:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(change.wait(), RETRY_S)
            else:
                await change.wait()

    def _reading(
        self, path: str, resource: Resource, cursor: Hashable, change: asyncio.Event
    ) -> asyncio.Task[Step]:
        key = path, cursor, change
        if key not in self._readings:
            self._readings[key] = asyncio.create_task(_step(path, resource, cursor))
            asyncio.get_running_loop().call_later(SHARE_S, self._readings.pop, key)
        return self._readings[key]


class Client:
    def __init__(self, socket: WebSocket, *, binary: bool) -> None:
        self.socket = socket
        self.binary = binary
        self.following: dict[str, asyncio.Task[None]] = {}
        self.turns: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._sending = asyncio.Lock()

    async def send(self, path: str, value: Value) -> None:
        async with self._sending:
            frame = value.frame(path, binary=self.binary)
            # A client that has gone is cleared away by the loop that receives from it.
            with contextlib.suppress(WebSocketDisconnect, RuntimeError):
                await self.socket.send({"type": "websocket.send", "bytes" if self.binary else "text": frame})

    def leave(self, paths: list[str]) -> None:
        for path in paths:
            if task := self.following.pop(path, None):
                task.cancel()


async def _step(path: str, resource: Resource, cursor: Hashable) -> Step:
    try:
        return await resource.step(cursor)
    except Exception:
        log.exception("could not read %r", path)
        return Step(Value.refusal(500, "the gateway could not read this: see its log"), cursor)


async def _resolve(socket: WebSocket, path: str) -> Resource | Value:
    """Puts the path through the REST routes, which hand over their resource in place of answering."""
    route, _, query = path.partition("?")
    resources: list[Resource] = []
    answer: list[Message] = []

    async def receive() -> Message:
        return {"type": "http.disconnect"}

    async def send(message: Message) -> None:
        answer.append(message)

    if route.startswith("/api/") and not unquote(route).endswith((".wav", ".csv")):
        request = {"type": "http", "method": "GET", "scheme": "http", "headers": [], "root_path": ""}
        place = {"path": unquote(route), "query_string": query.encode(), "state": socket.scope["state"]}
        await socket.app({**request, **place, SUBSCRIBER: resources.append}, receive, send)
    if resources:
        return resources[0]
    if answer and answer[0]["status"] == 422:
        return Value(orjson.loads(answer[1]["body"]), 422)
    return Value.refusal(404, "that is not a path that can be subscribed")
