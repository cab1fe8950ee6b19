"""An answer that is decoded and encoded at most once, however many clients want it."""

from functools import cached_property
from typing import Any, Self

import msgpack
import orjson

from halocline.packing import pack, unpack


class Value:
    def __init__(self, data: Any, status: int = 200) -> None:
        self.data = data
        self.status = status
        self._frames: dict[tuple[str, bool], bytes | str] = {}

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
        if (path, binary) not in self._frames:
            self._frames[path, binary] = self._packed_frame(path) if binary else self._json_frame(path)
        return self._frames[path, binary]

    def _json_frame(self, path: str) -> str:
        message = {"path": path, "data": orjson.Fragment(self.json)} if self.ok else self._error(path)
        return orjson.dumps(message).decode()

    def _packed_frame(self, path: str) -> bytes:
        if not self.ok:
            return pack(self._error(path))
        # The last field is left open, and the packed value completes it.
        opening: bytes = msgpack.packb({"path": path, "data": None})[:-1]
        return opening + self.packed

    def _error(self, path: str) -> dict[str, Any]:
        return {"path": path, "data": None, "status": self.status, "detail": self.data["detail"]}
