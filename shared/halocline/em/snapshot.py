"""One reading of every EM receiver at every frequency."""

from dataclasses import dataclass

from halocline.arrays import Floats


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Both tables are (receivers, frequencies), NaN where missing. A uniform sea reads +45°."""

    receiver_x_m: Floats
    frequency_hz: Floats
    apparent_resistivity_ohm_m: Floats
    phase_deg: Floats
    receiver_depth_m: Floats
    """One per receiver; zero on the surface."""
