"""Every topic is `halocline/<area>/<sensor>/<channel>`; alarm events, detections and AIS have no channel."""

import re
from typing import Literal, NamedTuple

from halocline.errors import InputError

SensorKind = Literal["sonar", "em"]
Source = Literal["live", "simulated", "replay"]

SYSTEM = "system"
SENSOR_ID_PATTERN = r"[A-Za-z0-9_-]{1,64}"
ANY = "+"
DETECTIONS = "detections"
RAW = "raw"
SUMMARY = "halocline/summary/system"
"""Retained JSON, for Home Assistant."""


class Topic(NamedTuple):
    area: str
    sensor: str
    channel: str = ""

    def __str__(self) -> str:
        return "/".join(("halocline", *(self if self.channel else self[:2])))

    @classmethod
    def parse(cls, topic: str) -> "Topic":
        return cls(*topic.split("/", 3)[1:])


def check_sensor_id(sensor: str) -> str:
    if not re.fullmatch(SENSOR_ID_PATTERN, sensor):
        raise InputError(f"sensor id {sensor[:70]!r} must be 1 to 64 of A-Z a-z 0-9 _ -")
    if sensor == SYSTEM:
        raise InputError(f"the sensor id {SYSTEM!r} is reserved")
    return sensor


def raw(kind: SensorKind, sensor: str) -> str:
    """A sensor's feed."""
    return str(Topic(kind, sensor, RAW))


def detections(sensor: str) -> str:
    """What other programs have detected on a sensor."""
    return str(Topic(DETECTIONS, sensor))


def ais(receiver: str) -> str:
    """NMEA sentences."""
    return str(Topic("ais", receiver))


def alarms(sensor: str) -> str:
    """A sensor's alarm events."""
    return str(Topic("alarms", sensor))


def state(sensor: str, channel: str) -> str:
    """A retained newest value: a map, a status, the active alarms."""
    return str(Topic("state", sensor, channel))


def stage(sensor: str, channel: str) -> str:
    """Traffic between services."""
    return str(Topic("stage", sensor, channel))
