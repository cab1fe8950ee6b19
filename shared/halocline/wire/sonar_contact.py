"""What the detector says of sonar contacts."""

from typing import Literal, Self

from halocline.wire.details import Details, course
from halocline.wire.message import Model, Picture

TONALS_SHOWN = 6
TONAL_MARGIN_HZ = 5.0  # so that a selection around one line has a height


class HarmonicFamily(Model):
    fundamental_hz: float
    tonals_hz: list[float]


class SonarContact(Details):
    """A target on a sonar feed."""

    COLUMNS = (
        *("beam", "bearing_deg", "mirror_bearing_deg", "tonals_hz", "snr_db"),
        *("shaft_rate_hz", "blade_rate_hz"),
    )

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

    def separation(self, other: Self) -> float:
        return abs(self.beam - other.beam) / 3

    def clarity_db(self) -> float:
        return self.snr_db

    def where(self, last: Self, channel_name: str) -> str:
        if channel_name != "beam":
            return f"{channel_name} {last.beam:.0f}"
        where = f"beam {course(self.beam, last.beam)}"
        if self.bearing_deg is not None and last.bearing_deg is not None:
            where += f", bearing {course(self.bearing_deg, last.bearing_deg)}"
            if last.mirror_bearing_deg is not None:
                where += f" or {last.mirror_bearing_deg:.1f}"
        return where

    def what(self) -> str:
        lines = ", ".join(f"{hz:.1f}" for hz in self.tonals_hz[:TONALS_SHOWN])
        more = f" and {len(self.tonals_hz) - TONALS_SHOWN} more" if self.tonals_hz[TONALS_SHOWN:] else ""
        propeller = {"shaft": self.shaft_rate_hz, "blade": self.blade_rate_hz}
        rates = [f"{name} {hz:.1f} Hz" for name, hz in propeller.items() if hz]
        return "; ".join([f"{self.snr_db:.0f} dB", f"{lines} Hz{more}" if lines else "broadband", *rates])

    def selection_hz(self) -> tuple[float, float]:
        if not self.tonals_hz:
            return self.band_hz
        return max(0.0, min(self.tonals_hz) - TONAL_MARGIN_HZ), max(self.tonals_hz) + TONAL_MARGIN_HZ


class ContactsMap(Picture):
    """The detector's view of the last second."""

    CHANNEL = "maps/contacts"

    band_hz: tuple[float, float]
    contacts: list[SonarContact]
