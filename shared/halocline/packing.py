"""Plain values and arrays as msgpack: the one encoding of checkpoints and of messages between services.

An array travels as a map of `dtype`, `shape` and `data`, little-endian and row-major like a sonar frame.
"""

from functools import cache
from typing import Any

import msgpack
import numpy as np

from halocline.errors import InputError

State = dict[str, Any]
"""Nested dicts (text keys), lists, text, bytes, numbers, None and numeric arrays. Tuples return as lists."""

_ARRAY_KEYS = {"dtype", "shape", "data"}
_DTYPES = {dtype.name: dtype for dtype in (np.dtype(code).newbyteorder("<") for code in "?bBhHiIqQefdFD")}


def pack(state: State) -> bytes:
    packed: bytes = msgpack.packb(state, default=_from_numpy)
    return packed


def unpack(packed: bytes) -> State:
    """The inverse of `pack`. Arrays come back read-only: copy those that you will change."""
    try:
        state = msgpack.unpackb(packed, object_hook=_to_numpy)
    except (ValueError, TypeError, KeyError, OverflowError) as error:
        raise InputError(f"not valid msgpack ({type(error).__name__}: {str(error)[:80]})") from error
    if not isinstance(state, dict):
        raise InputError(f"expected a msgpack map, not {type(state).__name__}")
    return state


def _from_numpy(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        name = _name_of(value.dtype)
        flat = np.ascontiguousarray(value, _DTYPES[name]).reshape(-1)
        return {"dtype": name, "shape": value.shape, "data": flat.view(np.uint8).data}
    raise TypeError(f"cannot pack a {type(value).__name__}")


@cache
def _name_of(dtype: np.dtype[Any]) -> str:
    """Numpy spells it out afresh each time, which takes longer than packing a small array."""
    return dtype.name


def _to_numpy(mapping: dict[str, Any]) -> object:
    if mapping.keys() != _ARRAY_KEYS:
        return mapping
    return np.frombuffer(mapping["data"], _DTYPES[mapping["dtype"]]).reshape(mapping["shape"])
