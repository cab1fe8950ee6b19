"""Saves and restores a streaming class by the names of its fields."""

import copy
from typing import ClassVar

import numpy as np

from halocline.packing import State


class Restorable:
    SAVED: ClassVar[tuple[str, ...]] = ()
    """Fields that hold plain values, arrays or other restorables. The rest follow from the constructor."""

    def state(self) -> State:
        fields = {name: getattr(self, name) for name in self.SAVED}
        return {
            name.lstrip("_"): value.state() if isinstance(value, Restorable) else copy.deepcopy(value)
            for name, value in fields.items()
        }

    def restore(self, state: State) -> None:
        for name in self.SAVED:
            field, saved = getattr(self, name), state[name.lstrip("_")]
            if isinstance(field, Restorable):
                field.restore(saved)
            else:
                setattr(self, name, saved.copy() if isinstance(saved, np.ndarray) else copy.deepcopy(saved))
