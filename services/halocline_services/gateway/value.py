"""An answer that is decoded and encoded at most once, however many clients want it."""

from functools import cached_property
from typing import Any, Self

import orjson

from halocline.packing import pack, unpack


class Value:
    def __init__(self, data: Any, status: int = 200) -> None:
        self.data = data
        self.status = status

    @classmethod
    def refusal(cls, status: int, cause: str) -> Self:
        return cls({"detail": cause}, status)

    @classmethod
    def from_packed(cls, payload: bytes) -> Self:
        value = cls(unpack(payload))
        value.packed = payload
        return value

    @property
    def ok(self) -> bool:
        return self.status == 200

    @cached_property
    def json(self) -> bytes:
        return orjson.dumps(self.data, option=orjson.OPT_SERIALIZE_NUMPY)

    @cached_property
    def packed(self) -> bytes:
        return pack(self.data)

    def frame(self, path: str, *, binary: bool) -> bytes | str:
        """The WebSocket message that gives this as the value of `path`."""
        if not self.ok:
            error = {"path": path, "data": None, "status": self.status, "detail": self.data["detail"]}
            return pack(error) if binary else orjson.dumps(error).decode()
        if binary:
            # The last field is left open, and the packed value completes it.
            return pack({"path": path, "data": None})[:-1] + self.packed
        return orjson.dumps({"path": path, "data": orjson.Fragment(self.json)}).decode()
