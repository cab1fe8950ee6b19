"""What the detector says of sonar contacts."""

from typing import Literal

from halocline.wire.message import Model, Picture


class HarmonicFamily(Model):
    fundamental_hz: float
    tonals_hz: list[float]


class SonarContact(Model):
    kind: Literal["sonar_contact"] = "sonar_contact"
    beam: float
    """Fractional. Without a geometry, the hydrophone that hears it best."""
    beams: list[int]
    """Its main lobe, or the hydrophones that hear it."""
    bearing_deg: float | None
    mirror_bearing_deg: float | None = None
    """A line array cannot tell this bearing from `bearing_deg`."""
    beam_rate_per_s: float | None = None
    bearing_rate_deg_s: float | None = None
    tonals_hz: list[float]
    harmonic_families: list[HarmonicFamily] = []
    snr_db: float
    """The strongest tonal's power over the noise in 1 Hz; with no tonal, power over noise in band."""
    shaft_rate_hz: float | None = None
    blade_rate_hz: float | None = None
    band_hz: tuple[float, float]
    """The band that was searched."""

    def separation(self, other: "SonarContact") -> float:
        """At most 1 if a restarted detector's `other` may be this same target."""
        return abs(self.beam - other.beam) / 3


class ContactsMap(Picture):
    """The detector's view of the last second."""

    CHANNEL = "maps/contacts"

    band_hz: tuple[float, float]
    contacts: list[SonarContact]
