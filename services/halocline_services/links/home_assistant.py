"""A retained JSON summary of the alarms, and the entities by which Home Assistant discovers it."""

import asyncio
import time
from collections.abc import Callable, Iterator
from importlib.metadata import version
from typing import Any

import orjson

from halocline.wire import topics
from halocline.wire.connection import Connection, Packet
from halocline.wire.findings import Fault
from halocline.wire.site import Track
from halocline.wire.status import Condition
from halocline.wire.times import iso
from halocline_services.alarms.alarm import Alarm
from halocline_services.settings import Settings

LOOK_EVERY_S, REPEAT_S = 1.0, 10.0
EXPIRE_AFTER_S = 35  # with no summary for so long, the entities become unavailable
MOST_VESSELS = 25  # Home Assistant records attributes of up to 16 kB
_OF_A_VESSEL = {
    *("track_number", "latitude_deg", "longitude_deg", "course_deg", "speed_m_s"),
    *("mmsi", "name", "dark", "zones", "rules_broken"),
}
_COUNTS = {
    "alarms": "Active alarms",
    "unacknowledged": "Unacknowledged alarms",
    "tracks": "Tracks",
    "dark_vessels": "Dark vessels",
}
_SWITCHES = {
    "alarms": ("Alarm", "safety"),
    "dark_vessels": ("Dark vessel", "safety"),
    "zone_breaches": ("Zone rule broken", "safety"),
    "faults": ("Fault", "problem"),
}


class HomeAssistant:
    def __init__(self, settings: Settings, active: Callable[[], list[Alarm]]) -> None:
        self._prefix, self._active = settings.home_assistant_prefix, active
        self._mqtt = Connection(settings.mqtt())
        self._sent = 0

    @property
    def condition(self) -> Condition:
        return Condition(messages=self._sent)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._mqtt.run())
            for topic, entity in entities(self._prefix):
                self._mqtt.send(Packet(topic, orjson.dumps(entity), retain=True))
            told, told_at = None, 0.0
            while True:
                now = summary(self._active())
                if now != told or time.monotonic() - told_at >= REPEAT_S:
                    told, told_at, self._sent = now, time.monotonic(), self._sent + 1
                    payload = orjson.dumps(now | {"time": iso(time.time())})
                    self._mqtt.send(Packet(topics.SUMMARY, payload, retain=True))
                await asyncio.sleep(LOOK_EVERY_S)


def summary(active: list[Alarm]) -> dict[str, Any]:
    """A vessel counts once, however many contacts it has."""
    covered = {alarm_id for alarm in active for alarm_id in alarm.details.covered()}
    faults = [alarm for alarm in active if isinstance(alarm.details, Fault)]
    items = [alarm for alarm in active if alarm.id not in covered and not isinstance(alarm.details, Fault)]
    tracks = [(alarm, alarm.details) for alarm in items if isinstance(alarm.details, Track)]
    tracks.sort(key=lambda pair: (not pair[1].rules_broken, not pair[1].dark))
    return {
        "version": 1,
        "alarms": len(items),
        "unacknowledged": sum(alarm.state == "unacknowledged" for alarm in items),
        "faults": len(faults),
        "tracks": len(tracks),
        "dark_vessels": sum(bool(track.dark) for _, track in tracks),
        "undecided_tracks": sum(track.dark is None for _, track in tracks),
        "zone_breaches": sum(bool(track.rules_broken) for _, track in tracks),
        "sources": sorted({alarm.source for alarm in items}),
        "vessels": [
            {"id": alarm.id, "stale": alarm.stale, **track.model_dump(include=_OF_A_VESSEL)}
            for alarm, track in tracks[:MOST_VESSELS]
        ],
    }


def entities(prefix: str) -> Iterator[tuple[str, dict[str, Any]]]:
    device = {"identifiers": ["halocline"], "name": "Halocline", "sw_version": version("halocline")}

    def entity(component: str, key: str, **own: str) -> tuple[str, dict[str, Any]]:
        shared = {"state_topic": topics.SUMMARY, "expire_after": EXPIRE_AFTER_S, "device": device}
        unique_id = f"halocline_{component}_{key}"
        return f"{prefix}/{component}/halocline/{key}/config", {"unique_id": unique_id, **shared, **own}

    for key, name in _COUNTS.items():
        details = {"json_attributes_topic": topics.SUMMARY} if key == "tracks" else {}
        template = f"{{{{ value_json.{key} }}}}"
        yield entity("sensor", key, name=name, value_template=template, state_class="measurement", **details)
    for key, (name, device_class) in _SWITCHES.items():
        # Home Assistant shows None as unknown.
        unknown = "'None' if value_json.undecided_tracks else " * (key == "dark_vessels")
        template = f"{{{{ 'ON' if value_json.{key} else {unknown}'OFF' }}}}"
        yield entity("binary_sensor", key, name=name, value_template=template, device_class=device_class)
