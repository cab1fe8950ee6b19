"""Saves and restores a streaming class by the names of its fields."""

import copy
from typing import Any, ClassVar

import numpy as np

from halocline.packing import State

SHARED_BYTES = 1 << 18
"""A state shares larger arrays with its object, so pack or restore it before the object goes on."""


class Restorable:
    SAVED: ClassVar[tuple[str, ...]] = ()
    """Fields that hold plain values, arrays, or objects with a `state` and a `restore` of their own.
    The rest follow from the constructor."""

    def state(self) -> State:
        return {name.lstrip("_"): _saved(getattr(self, name)) for name in self.SAVED}

    def restore(self, state: State) -> None:
        for name in self.SAVED:
            field, saved = getattr(self, name), state[name.lstrip("_")]
            if hasattr(field, "restore"):
                field.restore(saved)
            else:
                setattr(self, name, saved.copy() if isinstance(saved, np.ndarray) else copy.deepcopy(saved))


def _saved(value: Any) -> Any:
    if hasattr(value, "restore"):
        return value.state()
    return value if getattr(value, "nbytes", 0) > SHARED_BYTES else copy.deepcopy(value)
