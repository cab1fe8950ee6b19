"""Connections to what a site already runs: AIS receivers in; chart plotters and Home Assistant out.

They are tasks of the alarm service, and health lists each by its name.
"""

from collections.abc import Callable
from typing import Protocol

from halocline.wire.status import Condition
from halocline_services.alarms.alarm import Alarm
from halocline_services.settings import Settings


class Link(Protocol):
    @property
    def condition(self) -> Condition: ...

    async def run(self) -> None:
        """Never returns. What goes wrong shows in its condition, and is tried again."""


def open_links(settings: Settings, active: Callable[[], list[Alarm]]) -> dict[str, Link]:
    """Those that the settings ask for. Only they are imported."""
    links: dict[str, Link] = {}
    if settings.has_positions:
        from halocline_services.links.ais_receiver import AisReceiver

        links["ais"] = AisReceiver(settings)
    if settings.nmea_tcp:
        from halocline_services.links.nmea_server import NmeaServer

        links["nmea"] = NmeaServer(settings, active)
    if settings.home_assistant:
        from halocline_services.links.home_assistant import HomeAssistant

        links["home_assistant"] = HomeAssistant(settings, active)
    return links
