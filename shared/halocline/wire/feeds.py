"""The frames that sensors publish."""

from typing import ClassVar, Literal, Self

import msgpack
import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ValidationError

from halocline.em.snapshot import Snapshot
from halocline.errors import InputError, first_problem
from halocline.sonar.layout import ChannelKind
from halocline.wire.topics import SensorKind, Source


class FeedFrame(BaseModel):
    kind: ClassVar[SensorKind]

    version: Literal[1] = 1
    seq: int
    time: float
    stream_id: str | int | None = None
    source: Source = "live"
    end: bool = False
    """The last frame of a stream that ends on purpose, so that the silence after it is no fault."""

    def encode(self) -> bytes:
        packed: bytes = msgpack.packb(self.model_dump(exclude_none=True))
        return packed

    @classmethod
    def decode(cls, payload: bytes) -> Self:
        try:
            return cls.model_validate(msgpack.unpackb(payload))
        except ValidationError as error:
            raise InputError(first_problem(error)) from error


class SonarFrame(FeedFrame):
    kind = "sonar"

    sample_rate_hz: float
    dtype: Literal["float32", "int16"]
    shape: tuple[int, int]
    data: bytes
    channels: ChannelKind | None = None
    bearings_deg: list[float] | None = None
    element_xy_m: list[tuple[float, float]] | None = None
    heading_deg: float | None = None

    @classmethod
    def from_samples(cls, samples: ArrayLike, **fields: object) -> Self:
        """`samples` is (samples, channels). int16 stays int16; all else becomes float32."""
        array = np.asarray(samples)
        array = array if array.dtype == np.int16 else array.astype(np.float32, copy=False)
        return cls.model_validate(
            {"dtype": array.dtype.name, "shape": array.shape, "data": array.tobytes(), **fields}
        )

    @property
    def samples(self) -> NDArray[np.float32 | np.int16]:
        """A read-only view, (samples, channels)."""
        return np.frombuffer(self.data, self.dtype).reshape(self.shape)


class EmFrame(FeedFrame):
    kind = "em"

    receiver_x_m: list[float]
    frequency_hz: list[float]
    apparent_resistivity_ohm_m: list[list[float | None]]
    phase_deg: list[list[float | None]]
    receiver_depth_m: list[float] | float | None = None

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot, **fields: object) -> Self:
        return cls.model_validate({name: value.tolist() for name, value in vars(snapshot).items()} | fields)

    @property
    def snapshot(self) -> Snapshot:
        return Snapshot(
            np.array(self.receiver_x_m),
            np.array(self.frequency_hz),
            np.array(self.apparent_resistivity_ohm_m, dtype=float),
            np.array(self.phase_deg, dtype=float),
            np.zeros(len(self.receiver_x_m)) + (self.receiver_depth_m or 0.0),
        )


Frame = SonarFrame | EmFrame
