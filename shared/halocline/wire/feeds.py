"""The frames that sensors publish. Unknown keys are ignored, and nil stands for an absent optional key."""

import math
from collections.abc import Set
from typing import Annotated, Any, ClassVar, Literal, Self

import msgpack
import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from halocline.em.snapshot import Snapshot
from halocline.errors import InputError, first_problem
from halocline.sonar.array.layout import ChannelKind
from halocline.wire.resending import Slip
from halocline.wire.topics import SensorKind, Source

MAX_MESSAGE_BYTES = 32 * 2**20  # a second of 256 channels at 32 kHz
MAX_CHANNELS = 256
MIN_RATE_HZ, MAX_RATE_HZ = 100, 1_000_000
MAX_SAMPLES_PER_S = 2**24  # over all channels: 256 at 64 kHz, and 64 MiB for a second
MAX_FRAME_S = 600
MAX_LIST = 2048  # receivers, frequencies or anything else
MAX_CELLS = 100_000  # ninety times the usual snapshot
MAX_TIME = 1e10  # the year 2286; milliseconds since 1970 are far beyond it
MAX_DISTANCE_M = 1e8  # map coordinates fit
MAX_KEYS = 64
MAX_DEPTH = 8
MAX_VALUES = 4 * MAX_CELLS

_SMALL_BYTES = 2**18  # however it nests, a message this small unpacks into less than 20 MiB
_MAP_CODES = frozenset([*range(0x80, 0x90), 0xDE, 0xDF])
_LIST_CODES = frozenset([*range(0x90, 0xA0), 0xDC, 0xDD])
_SAMPLE_TYPES: dict[str, np.dtype[Any]] = {"float32": np.dtype("<f4"), "int16": np.dtype("<i2")}

_Finite = Annotated[float, Field(allow_inf_nan=False)]
_Metres = Annotated[_Finite, Field(ge=-MAX_DISTANCE_M, le=MAX_DISTANCE_M)]
_Degrees = Annotated[_Finite, Field(ge=-720, le=720)]
_Table = Annotated[list[Annotated[list[float | None], Field(fail_fast=True)]], Field(fail_fast=True)]


class FeedFrame(BaseModel):
    kind: ClassVar[SensorKind]

    version: Literal[1] = 1
    seq: int = Field(ge=0, lt=2**63)
    time: _Finite
    stream_id: Annotated[str, Field(max_length=256)] | int | None = None
    source: Annotated[Source, BeforeValidator(lambda source: "live" if source is None else source)] = "live"
    latitude_deg: float | None = None
    longitude_deg: float | None = None
    heading_deg: _Degrees | None = None
    """Where the sensor's +y points, clockwise from true north."""
    end: Annotated[bool, BeforeValidator(lambda end: end or False)] = False
    """The last frame of a stream that ends on purpose, so that the silence after it is no fault."""
    burst_s: Annotated[_Finite, Field(ge=0, le=MAX_FRAME_S)] | None = None
    """Frames come in bursts this far apart, so a pause of this length is no silence."""
    slip: Slip | None = None
    """From a publisher that keeps its frames until they are confirmed."""

    @field_validator("heading_deg", mode="before")
    @classmethod
    def _forgive_compass(cls, given: object) -> object:
        """A compass that drops out must not cost the data."""
        return None if isinstance(given, float) and math.isnan(given) else given

    @field_validator("latitude_deg", "longitude_deg", mode="before")
    @classmethod
    def _forgive_receiver(cls, given: object, field: ValidationInfo) -> object:
        """Nor must a satellite receiver with no fix."""
        most = 90 if field.field_name == "latitude_deg" else 360
        return given if isinstance(given, int | float) and abs(given) <= most else None

    @field_validator("stream_id", mode="before")
    @classmethod
    def _name_stream(cls, given: object) -> object:
        return repr(given) if isinstance(given, bytes | float) else given

    @model_validator(mode="after")
    def _check_time(self) -> Self:
        if not 0 <= self.time <= MAX_TIME:
            raise ValueError(f"time: {self.time:.6g} is not in Unix seconds (0 to {MAX_TIME:g})")
        return self

    def encode(self) -> bytes:
        packed: bytes = msgpack.packb(self.model_dump(exclude_none=True))
        return packed

    @classmethod
    def decode(cls, payload: bytes) -> Self:
        fields = _unpack_map(payload, cls.__pydantic_fields__.keys())
        if "version" not in fields:
            raise InputError("version: Field required")
        return cls._checked(fields)

    @classmethod
    def _checked(cls, fields: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise InputError(first_problem(error)) from None


class SonarFrame(FeedFrame):
    kind = "sonar"

    sample_rate_hz: _Finite = Field(ge=MIN_RATE_HZ, le=MAX_RATE_HZ)
    dtype: Literal["float32", "int16"]
    shape: tuple[int, int]
    data: bytes = Field(strict=True, repr=False)
    channels: ChannelKind | None = None
    bearings_deg: Annotated[list[_Degrees], Field(fail_fast=True)] | None = None
    element_xy_m: Annotated[list[tuple[_Metres, _Metres]], Field(fail_fast=True)] | None = None
    element_xyz_m: Annotated[list[tuple[_Metres, _Metres, _Metres]], Field(fail_fast=True)] | None = None
    """With z up. It outranks `element_xy_m`."""
    sound_speed_m_s: Annotated[_Finite, Field(ge=100, le=10_000)] | None = None

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        samples, channels = self.shape
        if not 1 <= channels <= MAX_CHANNELS:
            raise ValueError(
                f"shape: [samples, channels] allows 1 to {MAX_CHANNELS} channels, not {channels}"
            )
        if not 0 <= samples <= MAX_FRAME_S * self.sample_rate_hz:
            raise ValueError(f"shape: a frame holds from 0 to {MAX_FRAME_S} s, not {samples} samples")
        if channels * self.sample_rate_hz > MAX_SAMPLES_PER_S:
            raise ValueError(f"channels × sample_rate_hz is over the limit of {MAX_SAMPLES_PER_S}")
        if len(self.data) != (size := samples * channels * _SAMPLE_TYPES[self.dtype].itemsize):
            raise ValueError(
                f"data: {len(self.data)} bytes, but {samples} × {channels} {self.dtype} is {size}"
            )
        for name in "bearings_deg", "element_xy_m", "element_xyz_m":
            if (listed := getattr(self, name)) is not None and len(listed) != channels:
                raise ValueError(f"{name}: {len(listed)} entries for {channels} channels")
        return self

    @classmethod
    def from_samples(cls, samples: ArrayLike, **fields: object) -> Self:
        """`samples` is (samples, channels). int16 stays int16; all else becomes float32."""
        array = np.asarray(samples)
        dtype = "int16" if array.dtype.name == "int16" else "float32"
        data = array.astype(_SAMPLE_TYPES[dtype], copy=False).tobytes()
        return cls._checked({"dtype": dtype, "shape": array.shape, "data": data, **fields})

    @property
    def samples(self) -> NDArray[np.float32 | np.int16]:
        """A read-only view, (samples, channels)."""
        return np.frombuffer(self.data, _SAMPLE_TYPES[self.dtype]).reshape(self.shape)

    @property
    def duration_s(self) -> float:
        return self.shape[0] / self.sample_rate_hz

    @property
    def size_bytes(self) -> int:
        return len(self.data)


class EmFrame(FeedFrame):
    kind = "em"

    receiver_x_m: list[_Metres] = Field(min_length=1, max_length=MAX_LIST, fail_fast=True)
    frequency_hz: list[Annotated[_Finite, Field(ge=1e-8, le=1e9)]] = Field(
        min_length=1, max_length=MAX_LIST, fail_fast=True
    )
    apparent_resistivity_ohm_m: _Table
    phase_deg: _Table
    receiver_depth_m: Annotated[list[_Metres], Field(fail_fast=True)] | _Metres | None = None
    receiver_y_m: Annotated[list[_Metres], Field(fail_fast=True)] | None = None
    water_depth_m: Annotated[list[float | None], Field(fail_fast=True)] | None = None
    """The charted depth of the seabed at each receiver."""
    relative_error: _Table | Annotated[_Finite, Field(ge=0)] | None = None
    """The standard deviation of |Z| over |Z|, for every cell or for all."""
    time_factor: Literal["+", "-"] | None = None
    """The sign in e^(±iωt). By default it is judged from each snapshot's phases."""

    @model_validator(mode="after")
    def _check_tables(self) -> Self:
        receivers, frequencies = len(self.receiver_x_m), len(self.frequency_hz)
        if receivers * frequencies > MAX_CELLS:
            raise ValueError(f"{receivers} receivers × {frequencies} frequencies is over {MAX_CELLS} cells")
        for name in "apparent_resistivity_ohm_m", "phase_deg", "relative_error":
            table = getattr(self, name)
            if isinstance(table, list) and [len(row) for row in table] != [frequencies] * receivers:
                raise ValueError(f"{name}: must be {receivers} lists (receivers) of {frequencies} values")
        for name in "receiver_depth_m", "receiver_y_m", "water_depth_m":
            if isinstance(each := getattr(self, name), list) and len(each) != receivers:
                raise ValueError(f"{name}: {len(each)} entries for {receivers} receivers")
        across_m = self.receiver_y_m or [0.0] * receivers
        if len(set(self.frequency_hz)) < frequencies:
            raise ValueError("frequency_hz: a frequency is listed twice")
        if len(set(zip(self.receiver_x_m, across_m, self._depths_m().tolist(), strict=True))) < receivers:
            raise ValueError("receiver_x_m: two receivers are in the same place")
        return self

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot, **fields: object) -> Self:
        given = {name: value.tolist() for name, value in vars(snapshot).items() if value is not None}
        return cls._checked(given | fields)

    @property
    def snapshot(self) -> Snapshot:
        error, chart_m = (np.array(each, dtype=float) for each in (self.relative_error, self.water_depth_m))
        shape = len(self.receiver_x_m), len(self.frequency_hz)
        return Snapshot(
            np.array(self.receiver_x_m),
            np.array(self.frequency_hz),
            np.array(self.apparent_resistivity_ohm_m, dtype=float),
            np.array(self.phase_deg, dtype=float),
            self._depths_m(),
            None if self.receiver_y_m is None else np.array(self.receiver_y_m),
            None if self.relative_error is None else np.full(shape, error),
            None
            if self.water_depth_m is None
            else np.where((chart_m > 0) & (chart_m < MAX_DISTANCE_M), chart_m, np.nan),
        )

    @property
    def size_bytes(self) -> int:
        """In memory, as lists of floats."""
        return 64 * len(self.receiver_x_m) * len(self.frequency_hz)

    def _depths_m(self) -> NDArray[np.float64]:
        return np.full(len(self.receiver_x_m), self.receiver_depth_m or 0.0, dtype=float)


Frame = SonarFrame | EmFrame
FRAME_TYPES: dict[SensorKind, type[Frame]] = {"sonar": SonarFrame, "em": EmFrame}


def _unpack_map(payload: bytes, known_keys: Set[str]) -> dict[str, Any]:
    if len(payload) > MAX_MESSAGE_BYTES:
        raise InputError(f"a message of {len(payload)} bytes is over the limit of {MAX_MESSAGE_BYTES}")
    if not payload or payload[0] not in _MAP_CODES:
        raise InputError("a frame must be a msgpack map" + (", not JSON" if payload[:1] == b"{" else ""))
    try:
        if len(payload) > _SMALL_BYTES:
            _check_structure(payload)
        fields: dict[str, Any] = msgpack.unpackb(payload, max_array_len=MAX_LIST, max_map_len=MAX_KEYS)
        # Validation bounds the nesting under the known keys, and at a fraction of the cost.
        if len(payload) <= _SMALL_BYTES and not fields.keys() <= known_keys:
            _check_structure(payload)
    except InputError:
        raise
    except UnicodeDecodeError:
        raise InputError("text that is not UTF-8; pack `data` as bytes (msgpack bin)") from None
    except (ValueError, IndexError, OverflowError, msgpack.UnpackException) as error:
        if "exceeds max_" in str(error):
            raise InputError(
                f"a list may hold {MAX_LIST} values and a map {MAX_KEYS} keys; samples go in `data` as bytes"
            ) from None
        raise InputError(f"not valid msgpack ({type(error).__name__}: {str(error)[:80]})") from None
    return fields


def _check_structure(payload: bytes) -> None:
    """Counts values without building them: one byte of msgpack can become sixty of Python."""
    reader = msgpack.Unpacker(max_buffer_size=MAX_MESSAGE_BYTES)
    reader.feed(payload)
    unread, values = [1], 0
    while unread:
        if not unread[-1]:
            unread.pop()
            continue
        unread[-1] -= 1
        code = payload[reader.tell()]
        if code in _MAP_CODES or code in _LIST_CODES:
            unread.append(2 * reader.read_map_header() if code in _MAP_CODES else reader.read_array_header())
            values += unread[-1]
            if values > MAX_VALUES or len(unread) > MAX_DEPTH + 1:
                raise InputError(f"a message may hold {MAX_VALUES} values, nested {MAX_DEPTH} deep")
        else:
            reader.skip()
