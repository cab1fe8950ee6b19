"""Which services and sensors one host runs, and so which topics it needs."""

from dataclasses import dataclass
from typing import get_args

from halocline.wire import topics
from halocline.wire.findings import Retirement
from halocline_services.pipeline.registry import PRODUCERS, STAGES
from halocline_services.settings import Settings

RAW = "raw"
BULK_CHANNELS = (RAW, "beams", "filtered", "sounding")


@dataclass(frozen=True)
class Assignment:
    services: tuple[str, ...]
    shard: int = 0
    shards: int = 1
    sensors: tuple[str, ...] | None = None
    """None takes any sensor that publishes."""

    @classmethod
    def of_shard(cls, services: tuple[str, ...], shard: int, shards: int, settings: Settings) -> "Assignment":
        return cls(services, shard, shards, tuple(sorted(settings.sensors)[shard::shards]))

    def subscriptions(self, *, bulk: bool) -> list[str]:
        heard = {channel for service in self.services for channel in STAGES[service].hears}
        channels = [
            channel
            for channel in sorted(heard | {Retirement.CHANNEL})
            if PRODUCERS.get(channel) not in self.services and (channel in BULK_CHANNELS) == bulk
        ]
        sensors = [topics.ANY] if self.sensors is None else self.sensors
        return [topic for sensor in sensors for channel in channels for topic in _topics(sensor, channel)]

    def starts_on(self, channel: str) -> bool:
        return any(channel in STAGES[service].starts_on for service in self.services)

    def stays_in_memory(self, channel: str) -> bool:
        return channel in BULK_CHANNELS and all(
            name in self.services for name, service in STAGES.items() if channel in service.hears
        )


def _topics(sensor: str, channel: str) -> list[str]:
    if channel == RAW:
        return [topics.raw(kind, sensor) for kind in get_args(topics.SensorKind)]
    return [(topics.state if channel == "filter" else topics.stage)(sensor, channel)]
