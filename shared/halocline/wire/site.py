"""What the site's stage hears and says: places, AIS, tracks and the chart."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from halocline.wire.details import Details
from halocline.wire.message import Message, Model, Picture
from halocline.wire.topics import SYSTEM, SensorKind

KNOTS = 3600 / 1852

LatitudeLongitude = tuple[float, float]


class Placement(Message):
    """Where a sensor's frames say that it is. It is sent about once a second."""

    CHANNEL = "placement"

    latitude_deg: float
    longitude_deg: float
    heading_deg: float | None = None


class AisHeard(Message):
    """What the AIS receivers have heard since the last such message."""

    CHANNEL = "ais"

    sensor: str = SYSTEM
    reports: list[
        tuple[float, int, float | None, float | None, float | None, float | None, str | None, float | None]
    ]
    """Time, MMSI, latitude, longitude, speed in knots, course, name and length."""
    dropped: int = 0
    """Sentences that could not be read."""


class Track(Details):
    """One vessel, with the contacts and bodies of all the sensors that sense it."""

    COLUMNS = (
        *("track_number", "latitude_deg", "longitude_deg", "ellipse_major_m", "course_deg", "speed_m_s"),
        *("depth_m", "mmsi", "name", "closest_range_m", "dark", "zones", "rules_broken", "contacts"),
    )

    kind: Literal["track"] = "track"
    track_number: int
    """Its number on the chart, in GeoJSON and in NMEA."""
    latitude_deg: float | None = Field(None, ge=-90, le=90)
    """Null while its range is not known: one array hears it, or a lone hydrophone."""
    longitude_deg: float | None = Field(None, ge=-180, le=180)
    ellipse_major_m: float | None = None
    """The longer half axis of the ellipse that holds it 95% of the time."""
    ellipse_minor_m: float | None = None
    ellipse_direction_deg: float | None = None
    """Of the longer axis."""
    course_deg: float | None = None
    speed_m_s: float | None = None
    depth_m: float | None = None
    """From an EM body."""
    depth_sd_m: float | None = None
    possible_positions: list[LatitudeLongitude] = []
    """Where it may be, while line arrays' mirrors leave that open."""
    bearing_deg: float | None = None
    """From the first of its `sensors`, while it has no position."""
    mirror_bearing_deg: float | None = None
    sensors: list[str] = []
    """Those that now sense it."""
    contacts: list[str] = []
    """The alarm ids of its contacts and bodies, with those that have cleared."""
    mmsi: int | None = None
    name: str | None = None
    """As AIS gives it."""
    closest_range_m: float | None = None
    """The nearest that it has come to one of its sensors."""
    dark: bool | None = None
    """No AIS ship explains it. Null while AIS is not heard, and until that is decided."""
    zones: list[str] = []
    """The names of those that it is in."""
    rules_broken: list[str] = []
    """Each as `zone: rule`, where the rule is `entering`, `dark`, `speed` or `loitering`."""

    @model_validator(mode="after")
    def _check_position(self) -> Self:
        if (self.latitude_deg is None) != (self.longitude_deg is None):
            raise ValueError("give both latitude_deg and longitude_deg, or neither")
        return self

    def separation(self, other: Self) -> float:
        if set(self.contacts) & set(other.contacts) or (self.mmsi is not None and self.mmsi == other.mmsi):
            return 0.0
        return math.inf

    def linked(self, alarm_id: Callable[[str, str], str | None]) -> Self:
        """The stage names its contacts `sensor/key`, since only the alarm service knows their ids."""
        ids = (alarm_id(*one.split("/", 1)) if "/" in one else one for one in self.contacts)
        return self.model_copy(update={"contacts": [one for one in ids if one]})

    def covered(self) -> Sequence[str]:
        return self.contacts

    def is_worse_than(self, earlier: Self) -> bool:
        return bool((self.dark and not earlier.dark) or set(self.rules_broken) - set(earlier.rules_broken))

    def clarity_db(self) -> float:
        """A table shows the last moment at which it broke the most rules and the most was known of it."""
        return (
            40 * len(self.rules_broken) + 20 * (self.dark is not None) + 10 * (self.latitude_deg is not None)
        )

    def where(self, last: Self, channel_name: str) -> str:
        return " to ".join(dict.fromkeys(one._place() for one in (self, last)))

    def what(self) -> str:
        who = "DARK" if self.dark else "AIS unknown"
        if self.mmsi is not None:
            who = f'"{self.name}", MMSI {self.mmsi:09}' if self.name else f"MMSI {self.mmsi:09}"
        parts = [
            who,
            self.speed_m_s is not None and f"{self.speed_m_s * KNOTS:.1f} kn",
            self.depth_m is not None and f"{self.depth_m:.0f} m deep",
            self.closest_range_m is not None and f"closest {self.closest_range_m:.0f} m",
            *self.rules_broken,
        ]
        return "; ".join(part for part in parts if part)

    def _place(self) -> str:
        if self.latitude_deg is not None:
            return f"{self.latitude_deg:.4f}, {self.longitude_deg:.4f}"
        sensor = self.sensors[0] if self.sensors else "no sensor"
        return f"heard by {sensor}" if self.bearing_deg is None else f"{self.bearing_deg:.0f}° from {sensor}"


class ChartedTrack(Track):
    trail: list[LatitudeLongitude] = []
    """Every 10 s of its last ten minutes, the oldest first."""


class BearingLine(Model):
    """One contact. A lone hydrophone's has no bearing."""

    bearing_deg: float | None
    mirror_bearing_deg: float | None
    bearing_sd_deg: float | None
    track_number: int | None


class ChartedSensor(Model):
    id: str
    kind: SensorKind
    latitude_deg: float
    longitude_deg: float
    heading_deg: float | None
    listening: bool
    """Its data is in this picture."""
    contacts: list[BearingLine]
    bearing_bias_deg: float | None
    """Its bearings less those of AIS ships. Take this from its `heading_deg`."""
    bearing_bias_sd_deg: float | None
    hearing_range_m: float | None
    """The median, over AIS ships, of the furthest range at which it heard each."""
    ships_heard: int


class ChartedShips(Model):
    """The AIS ships, as columns. Each is reckoned to the picture's time."""

    mmsi: list[int]
    name: list[str | None]
    latitude_deg: list[float]
    longitude_deg: list[float]
    course_deg: list[float]
    speed_m_s: list[float]


class SiteChart(Picture):
    """The site's sensors, bearings, tracks and AIS ships."""

    CHANNEL = "chart"

    sensor: str = SYSTEM
    watching: bool
    """If not, no sensor's data has come of late, and the tracks are where they last were."""
    ais: Literal["off", "heard", "silent"]
    ais_dropped: int
    """Sentences that could not be read, since the stage began."""
    sensors: list[ChartedSensor]
    tracks: list[ChartedTrack]
    ships: ChartedShips


class ChartedZone(Model):
    name: str
    rules: list[str]
    """In words."""
    rings: list[list[LatitudeLongitude]]


class SiteLayers(Picture):
    """What does not move on the chart: the zones and the coastline."""

    CHANNEL = "layers"

    sensor: str = SYSTEM
    zones: list[ChartedZone]
    land: list[list[list[LatitudeLongitude]]]
    """Polygons, each as its rings."""
    shores: list[list[LatitudeLongitude]]


class ChartTime(Model):
    time: float = Field(ge=0, le=1e10, description="Unix seconds.")


class PastChart(Model):
    oldest_time: float
    """Of the charts that are kept."""
    chart: SiteChart


class TrackFeature(Model):
    type: Literal["Feature"] = "Feature"
    id: int
    geometry: dict[str, Any] | None
    """A Point; null for a vessel with no position."""
    properties: dict[str, Any]
    """The keys of a `track` alarm, and `time`, `source` and `stale`."""


class TrackFeatures(Model):
    """GeoJSON."""

    type: Literal["FeatureCollection"] = "FeatureCollection"
    features: list[TrackFeature]
