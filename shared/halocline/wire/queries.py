"""Questions and commands from the gateway to the service that holds the answer."""

from typing import Any

from halocline.wire.message import Message


class Answer(Message):
    CHANNEL = "answer"
    BULK = True

    asker: str
    number: int
    status: int = 200
    """As in HTTP. With any status but 200, `data` holds only `detail`, the cause."""
    data: dict[str, Any]

    @property
    def channel(self) -> str:
        return f"{self.CHANNEL}/{self.asker}"


class Query(Message):
    CHANNEL = "query"

    service: str
    name: str
    parameters: dict[str, Any] = {}
    asker: str = "local"
    number: int = 0

    @property
    def channel(self) -> str:
        return f"{self.CHANNEL}/{self.service}"

    def answer(self, data: dict[str, Any], status: int = 200) -> Answer:
        return Answer(sensor=self.sensor, asker=self.asker, number=self.number, status=status, data=data)

    def refuse(self, status: int, cause: str) -> Answer:
        return self.answer({"detail": cause}, status)
