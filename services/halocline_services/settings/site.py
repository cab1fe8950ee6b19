"""Settings for the picture of the site, and for the programs that it reaches."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, PositiveFloat, field_validator, model_validator
from pydantic_settings import NoDecode

from halocline.stages import Section


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def _address(given: object) -> object:
    """A port by itself is on loopback.

    >>> _address(10110), _address("[::1]:2000")
    (Address(host='127.0.0.1', port=10110), Address(host='::1', port=2000))
    """
    if not isinstance(given, str | int):
        return given
    parts = re.fullmatch(r"(?:(?:\[([0-9a-fA-F:.]+)\]|([\w.-]*)):)?([0-9]{1,5})", str(given).strip())
    if not parts or not 0 < int(parts[3]) < 2**16:
        raise ValueError("give a port, or host:port")
    return Address(parts[1] or parts[2] or "127.0.0.1", int(parts[3]))


def _words(given: object) -> object:
    words = given.strip("[] ").split(",") if isinstance(given, str) else given
    return [str(word).strip("\"' ").upper() for word in words] if isinstance(words, list | tuple) else words


Endpoint = Annotated[Address | None, NoDecode, BeforeValidator(_address)]
_TOPIC = r"[^+#/\x00]+"


class PlaceSettings(Section):
    latitude_deg: float | None = Field(None, ge=-90, le=90)
    """Of the origin of the array's or the line's own coordinates, on WGS 84. A frame's own outranks it."""
    longitude_deg: float | None = Field(None, ge=-180, le=360)
    heading_deg: float | None = Field(None, ge=-360, le=360)
    """Where its +y points, clockwise from true north; by default, north. A frame's own outranks it."""
    heading_sd_deg: float = Field(0.3, ge=0.01, le=20)
    """How well the heading is known. It widens the error ellipses."""

    @model_validator(mode="after")
    def _has_both(self) -> Self:
        if (self.latitude_deg is None) != (self.longitude_deg is None):
            raise ValueError("give latitude_deg and longitude_deg together")
        return self


class SiteSettings(Section):
    positions_in_frames: bool = False
    """Runs the site's stage although no sensor has a position in the settings."""
    zones: Annotated[tuple[Any, ...], NoDecode] = ()
    """The path of a GeoJSON file of polygons, with their rules."""
    coastline: Annotated[tuple[Any, ...], NoDecode] = ()
    """The path of a GeoJSON file. Its polygons are land."""
    chart_history_h: PositiveFloat = 24.0
    """How far back the chart can be scrolled."""
    ais_udp: Endpoint = None
    """Where to listen for NMEA datagrams."""
    ais_tcp: Endpoint = None
    """An NMEA server to connect to."""
    ais_topic: str | None = Field(None, pattern=rf"^((\+|{_TOPIC})?/)*(\+|#|{_TOPIC})$", max_length=200)
    """An MQTT topic with NMEA, besides `halocline/ais/+`."""
    ais_silent_after_s: PositiveFloat | None = None
    """By default, three times the longest recent gap, and at least a minute."""
    nmea_tcp: Endpoint = None
    """Where to serve the tracks as NMEA 0183."""
    nmea_sentences: Annotated[tuple[Literal["TLL", "TTM"], ...], NoDecode, BeforeValidator(_words)] = ("TLL",)
    home_assistant: bool = False
    """Publishes a summary, and its description for MQTT discovery."""
    home_assistant_prefix: str = Field("homeassistant", pattern=rf"^{_TOPIC}(/{_TOPIC})*$", max_length=200)

    @property
    def positions(self) -> list[tuple[float, float]]:
        """Those in the settings: the sensors' own, and then the one for all."""
        tables: list[Any] = [*getattr(self, "sensors", {}).values(), self]
        return [
            (one.latitude_deg, one.longitude_deg)
            for one in tables
            if getattr(one, "latitude_deg", None) is not None
        ]

    @property
    def has_positions(self) -> bool:
        return self.positions_in_frames or bool(self.positions)

    @property
    def expects_ais(self) -> bool:
        return bool(self.ais_udp or self.ais_tcp or self.ais_topic)

    @field_validator("zones", "coastline", mode="before")
    @classmethod
    def _read_geojson(cls, given: object, field: Any) -> object:
        if given == ():
            return given
        if not isinstance(given, str | Path):
            raise ValueError("give the path of a GeoJSON file")
        from halocline.files import geojson

        return (geojson.read_zones if field.field_name == "zones" else geojson.read_coastline)(Path(given))
