"""One reading of every EM receiver at every frequency."""

from dataclasses import dataclass

import numpy as np

from halocline.arrays import Floats


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The tables are (receivers, frequencies), NaN where missing. A uniform sea reads +45°."""

    receiver_x_m: Floats
    """The electric field is read along x."""
    frequency_hz: Floats
    apparent_resistivity_ohm_m: Floats
    phase_deg: Floats
    receiver_depth_m: Floats
    """One per receiver; zero on the surface."""
    receiver_y_m: Floats | None = None
    """None for a single line."""
    relative_error: Floats | None = None
    """A table of the declared standard deviation of |Z| over |Z|, which is also the phase's in radians."""
    water_depth_m: Floats | None = None
    """The bathymetry at each receiver, if it is known."""

    @property
    def receivers_m(self) -> Floats:
        """(receivers, 3): x, y and depth."""
        y_m = np.zeros_like(self.receiver_x_m) if self.receiver_y_m is None else self.receiver_y_m
        return np.column_stack([self.receiver_x_m, y_m, self.receiver_depth_m])
