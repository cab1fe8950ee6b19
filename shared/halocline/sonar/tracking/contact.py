"""What a detector says of one source, each second."""

from dataclasses import dataclass, field

from halocline.arrays import Floats


@dataclass(frozen=True)
class Contact:
    number: int
    """The same for as long as the source is followed."""
    beam: float
    beams: list[int]
    """Its main lobe, or the hydrophones that hear it."""
    beam_rate_per_s: float | None
    tonals_hz: list[float]
    harmonic_families: list[tuple[float, list[float]]]
    snr_db: float
    shaft_rate_hz: float | None
    blade_rate_hz: float | None
    bearing_deg: float | None = None
    """True, where the heading is known. None where the array cannot tell it."""
    bearing_sd_deg: float | None = None
    mirror_bearing_deg: float | None = None
    bearing_rate_deg_s: float | None = None
    elevation_deg: float | None = None
    broadband_hz: tuple[float, float] | None = None
    """The band in which it stands out most, apart from its tonals."""
    heard: bool = True
    """In this second. Otherwise it has fallen silent, or coasts behind a louder ship."""
    power: float = 0.0
    """Its own mean square at one hydrophone or in its beam, without the noise's."""
    found_after_s: float = 0.0
    """How long it had been sounding when it was first raised."""
    sound: Floats | None = field(default=None, compare=False, repr=False)
    """One second of the signal that is aimed at it, half a second late. Seconds join end to end."""
