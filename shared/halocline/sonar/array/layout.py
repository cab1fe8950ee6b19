"""What the channels of a sonar feed are."""

from dataclasses import dataclass
from typing import Literal

from halocline.sonar.array.geometry import Positions

ChannelKind = Literal["beams", "hydrophones"]


@dataclass(frozen=True)
class Layout:
    """The channels after ingest: beams, given or formed, or hydrophones with no known geometry."""

    kind: ChannelKind
    channels: int
    bearings_deg: tuple[float, ...] | None = None
    """One per beam, clockwise from the array's +y. Add the heading, if any, for a true bearing."""
    circular: bool = False
    """The last beam is the first one's neighbour."""
    line_axis_deg: float | None = None
    """A line array cannot tell a bearing b from its mirror image, 2·axis − b."""
    element_xyz_m: Positions | None = None
    """The elements behind beams that ingest formed; with the sound speed, they give the beam pattern."""
    sound_speed_m_s: float = 1500.0
    elevations_deg: tuple[float, ...] | None = None
    """One per beam of a vertical line, which has no bearings."""
    assumed: bool = False
    """Nothing said what the channels are, so `kind` was taken from their number."""
