"""What the detector says of sonar contacts."""

from datetime import datetime
from typing import Literal, Self

from halocline.sound_class import SoundClass
from halocline.wire.details import Details, course
from halocline.wire.message import Model, Picture

TONALS_SHOWN = 6
SAME_TONAL = 0.02  # the most that Doppler moves a tonal as a vessel passes
TONAL_MARGIN_HZ = 5.0  # so that a selection around one line has a height


class HarmonicFamily(Model):
    fundamental_hz: float
    tonals_hz: list[float]


class Likeness(Model):
    id: str
    """The earlier contact's alarm; if it raised none, its `contact_id`."""
    similarity: float
    """From 0 to 1. Sounds of one kind reach about 0.4, and one source heard twice mostly passes 0.8."""
    match: Literal["sure", "likely", "doubtful"]
    """That it is the same source: `sure` needs odds of 1000 to 1 from its lines, and `likely` 100 to 1."""
    name: str | None = None


class SonarContact(Details):
    """A target on a sonar feed."""

    COLUMNS = (
        *("beam", "bearing_deg", "mirror_bearing_deg", "tonals_hz", "snr_db"),
        *("shaft_rate_hz", "blade_rate_hz"),
        *("sound_class", "vessel_probability", "name"),
        *("first_heard_time", "peak_time", "last_heard_time", "heard_s", "level_db_re_1upa"),
        *("bearing_sd_deg", "elevation_deg"),
    )

    kind: Literal["sonar_contact"] = "sonar_contact"
    beam: float
    """Fractional. Without a geometry, the hydrophone that hears it best."""
    beams: list[int]
    """Its main lobe, or the hydrophones that hear it."""
    bearing_deg: float | None
    """Null where the array cannot tell it."""
    bearing_sd_deg: float | None = None
    """One standard deviation."""
    elevation_deg: float | None = None
    """Above the horizontal. Null where the array cannot tell it."""
    mirror_bearing_deg: float | None = None
    """A line array cannot tell this bearing from `bearing_deg`."""
    beam_rate_per_s: float | None = None
    bearing_rate_deg_s: float | None = None
    tonals_hz: list[float]
    harmonic_families: list[HarmonicFamily] = []
    broadband_hz: tuple[float, float] | None = None
    """The band in which it stands out most, apart from its tonals."""
    snr_db: float
    """The strongest tonal's power over the noise in 1 Hz; with no tonal, power over noise in band."""
    shaft_rate_hz: float | None = None
    blade_rate_hz: float | None = None
    band_hz: tuple[float, float]
    """The band that was searched."""
    first_heard_time: str | None = None
    """Before the alarm was raised, since a sound must last to be found."""
    peak_time: str | None = None
    """When it was loudest so far, or its closest approach where Doppler shows that."""
    last_heard_time: str | None = None
    heard_s: float | None = None
    """Leaves out what was not recorded, and where it was not heard."""
    level_db_re_1upa: float | None = None
    """Its own sound at its peak, without the sea's. Null without `full_scale_db`."""
    level_dbfs: float | None = None
    """The same in dB full scale, where a sample of 1.0 is 0 dB."""
    speed_m_s: float | None = None
    """From the Doppler shift of its tonals, once it has passed."""
    speed_sd_m_s: float | None = None
    closest_range_m: float | None = None
    """The slant range at its closest approach, likewise."""
    closest_range_sd_m: float | None = None
    contact_id: str | None = None
    """The same for the contact's life, whether or not it alarms."""
    sound_class: SoundClass = "unknown"
    vessel_probability: float | None = None
    """Null if recognition has failed."""
    class_evidence: str | None = None
    """Why, in a few words."""
    held_back: bool = False
    """Its class or its name is set not to alarm."""
    similar: list[Likeness] = []
    """The likest earlier contacts, best first."""
    name: str | None = None
    """An operator's name for it, or for an earlier contact that it matches."""
    name_match: Literal["sure", "likely"] | None = None

    def separation(self, other: Self) -> float:
        """Within 3 beams or 10°. Only the bearings know that a ring's last beam is beside its first.

        A lone hydrophone hears everything in one place, so with no bearing they must sound alike too.
        """
        beams_apart = abs(self.beam - other.beam)
        if self.bearing_deg is None or other.bearing_deg is None:
            return max(beams_apart / 3, self._sound_separation(other))
        return min(beams_apart / 3, abs((self.bearing_deg - other.bearing_deg + 180) % 360 - 180) / 10)

    def _sound_separation(self, other: Self) -> float:
        gaps = [abs(one - two) / max(one, two, 1) for one in self.tonals_hz for two in other.tonals_hz]
        if gaps:
            return min(gaps) / SAME_TONAL
        both_broadband = all(one.broadband_hz or not one.tonals_hz for one in (self, other))
        return 1.0 if both_broadband else float("inf")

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
        if last.elevation_deg is not None:
            where += f", elevation {last.elevation_deg:.1f}"
        return where

    def what(self) -> str:
        lines = ", ".join(f"{hz:.1f}" for hz in self.tonals_hz[:TONALS_SHOWN])
        more = f" and {len(self.tonals_hz) - TONALS_SHOWN} more" if self.tonals_hz[TONALS_SHOWN:] else ""
        propeller = {"shaft": self.shaft_rate_hz, "blade": self.blade_rate_hz}
        rates = [f"{name} {hz:.1f} Hz" for name, hz in propeller.items() if hz]
        called = [f'"{self.name}"'] * bool(self.name) + [self.sound_class] * (self.sound_class != "unknown")
        heard = [f"{self.snr_db:.0f} dB", f"{lines} Hz{more}" if lines else "broadband", *rates]
        return "; ".join([*heard, *called])

    def heard_span(self) -> tuple[float, float] | None:
        if not (self.first_heard_time and self.last_heard_time):
            return None
        first, last = map(datetime.fromisoformat, (self.first_heard_time, self.last_heard_time))
        return first.timestamp(), last.timestamp()

    def selection_hz(self) -> tuple[float, float]:
        if not self.tonals_hz:
            return self.band_hz
        return max(0.0, min(self.tonals_hz) - TONAL_MARGIN_HZ), max(self.tonals_hz) + TONAL_MARGIN_HZ


class ContactsMap(Picture):
    """The detector's view of the last second."""

    CHANNEL = "maps/contacts"

    band_hz: tuple[float, float]
    contacts: list[SonarContact]
    warming_up: str | None = None
    """Why an empty list does not yet mean all clear."""
