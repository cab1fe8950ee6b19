"""A format that is stated again with a slightly different value is still the same format."""

import numpy as np

from halocline.packing import State
from halocline.wire.feeds import Frame

# Each key's relative and absolute tolerance: far less than would move a line out of its bin or a beam.
TOLERANCES = {
    "sample_rate_hz": (2e-4, 0.0),
    "sound_speed_m_s": (2e-3, 0.0),
    "bearings_deg": (0.0, 0.05),
    "element_xy_m": (0.0, 0.002),
    "element_xyz_m": (0.0, 0.002),
}


class Restatements:
    def __init__(self) -> None:
        self._stated: State = {}

    def steadied(self, frame: Frame) -> Frame:
        """With the values in use, wherever its own are as good as the same."""
        changes = {
            key: stated
            for key, stated in self._stated.items()
            if (given := getattr(frame, key, None)) not in (stated, None)
            if np.shape(given) == np.shape(stated) and np.allclose(given, stated, *TOLERANCES[key])
        }
        return frame.model_copy(update=changes) if changes else frame

    def adopt(self, frame: Frame) -> Frame:
        frame = self.steadied(frame)
        self._stated = {key: value for key, value in vars(frame).items() if key in TOLERANCES and value}
        return frame

    def state(self) -> State:
        return self._stated

    def restore(self, state: State) -> None:
        self._stated = {
            key: [tuple(place) for place in value] if key.startswith("element") else value
            for key, value in state.items()
        }
