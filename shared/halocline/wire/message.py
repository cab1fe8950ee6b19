"""The base of every message that services exchange."""

from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError, WithJsonSchema

from halocline.errors import InputError, first_problem
from halocline.packing import pack, unpack
from halocline.wire import topics

Array = Annotated[
    np.ndarray[Any, Any],
    WithJsonSchema(
        {"type": "array", "items": {}, "description": "In msgpack, a map of dtype, shape and data."}
    ),
]


class Model(BaseModel):
    # Schemas are built on first use, so a process pays only for the messages that it handles.
    model_config = ConfigDict(
        frozen=True,
        arbitrary_types_allowed=True,
        use_attribute_docstrings=True,
        defer_build=True,
        ser_json_inf_nan="constants",  # stored as null, a NaN could not be read back
    )


class Message(Model):
    """Msgpack on `halocline/stage/<sensor>/<channel>`, at QoS 0: what must arrive is repeated."""

    CHANNEL: ClassVar[str]
    RETAINED: ClassVar[bool] = False
    BULK: ClassVar[bool] = False
    """Large or frequent, so never sent on a connection that alarms depend on."""

    sensor: str

    @property
    def channel(self) -> str:
        return self.CHANNEL

    @property
    def topic(self) -> str:
        return (topics.state if self.RETAINED else topics.stage)(self.sensor, self.channel)

    def encode(self) -> bytes:
        return pack(self.model_dump())

    @classmethod
    def decode(cls, payload: bytes) -> Self:
        try:
            return cls.model_validate(unpack(payload))
        except ValidationError as error:
            raise InputError(first_problem(error)) from error


class Picture(Message):
    """The newest value of something that users look at, retained on `halocline/state/<sensor>/<channel>`.

    The gateway serves it at `/api/sensors/<sensor>/<channel>`.
    """

    RETAINED = True
    BULK = True

    time: float
    """Unix seconds, by the data's clock, at the end of the data shown."""
    source: topics.Source


class Unavailable(Message):
    """Stands on a picture's topic while there is no picture, and says why."""

    RETAINED = True
    BULK = True

    picture: str
    """The picture's channel."""
    unavailable: str
    needs_more_data: bool = True
    """Nothing is wrong. If the feed ends now, it was too short."""

    @property
    def channel(self) -> str:
        return self.picture
