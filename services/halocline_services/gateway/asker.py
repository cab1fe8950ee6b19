"""Asks the services questions over the broker."""

import asyncio
import itertools
import secrets
from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

from fastapi import HTTPException

from halocline.wire import topics
from halocline.wire.connection import Connection, Packet
from halocline.wire.queries import Answer, Query

ANSWER_WITHIN_S = 4.0
# Views are drawn by the process that also detects, so no crowd of clients may fill its queue.
MAX_OPEN_PER_SENSOR = 8


class Asker:
    def __init__(self, connection: Callable[[], Connection]) -> None:
        self._connection = connection
        self._name = f"gateway-{secrets.token_hex(6)}"
        self._numbers = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[Answer]] = {}
        self._turns: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    @property
    def answers_topic(self) -> str:
        return topics.stage(topics.ANY, f"{Answer.CHANNEL}/{self._name}")

    def hear(self, payload: bytes) -> None:
        answer = Answer.decode(payload)
        waiting = self._waiting.get(answer.number)
        if waiting and not waiting.done():
            waiting.set_result(answer)

    async def ask(self, sensor: str, service: str, name: str, parameters: dict[str, Any]) -> dict[str, Any]:
        """Parameters that are None are left out. A refusal, or no answer, is raised with its HTTP status."""
        connection, number = self._connection(), next(self._numbers)
        if not connection.connected:
            raise HTTPException(503, connection.problem)
        given = {key: value for key, value in parameters.items() if value is not None}
        query = Query(
            sensor=sensor, service=service, name=name, parameters=given, asker=self._name, number=number
        )
        turn = self._turns.setdefault(sensor, asyncio.Semaphore(MAX_OPEN_PER_SENSOR))
        self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(ANSWER_WITHIN_S), turn:
                # QoS 0: the time-out covers a loss, and no question waits for another's acknowledgement.
                connection.send(Packet(query.topic, query.encode()))
                answer = await self._waiting[number]
        except TimeoutError:
            raise HTTPException(503, f"the {service} service did not answer") from None
        finally:
            del self._waiting[number]
        if answer.status != 200:
            raise HTTPException(answer.status, answer.data["detail"])
        return answer.data
