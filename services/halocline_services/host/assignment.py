"""Which stages and sensors one host runs, and so which topics it needs."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import get_args

from halocline.wire import topics
from halocline.wire.findings import Confirmation, Retirement
from halocline.wire.message import Message
from halocline.wire.queries import Query
from halocline.wire.resending import Receipt
from halocline_services.pipeline.registry import (
    PLUG_INS,
    STAGES,
    channels_heard,
    channels_made,
    data_channels,
    enabled,
    message_types,
    process_groups,
)
from halocline_services.settings import Settings

DATA_CHANNELS = data_channels()


class DataReceipts(Message):
    """A detector's host says what it has judged, by the senders on the slips of these channels."""

    CHANNEL = "receipts"

    channels: list[str]
    receipts: dict[str, Receipt]


@dataclass(frozen=True)
class Assignment:
    services: tuple[str, ...]
    shard: int = 0
    shards: int = 1
    sensors: tuple[str, ...] | None = None
    """None takes any sensor that publishes."""
    elsewhere: tuple[str, ...] = ()
    """The stages that other hosts run."""

    @cached_property
    def is_site(self) -> bool:
        return STAGES[self.services[0]].scope == "site"

    def owner(self, sensor: str) -> str:
        """Whose chain takes a message about this sensor."""
        return topics.SYSTEM if self.is_site else sensor

    def subscriptions(self, *, bulk: bool) -> list[str]:
        channels = channels_heard(self.services) - channels_made(self.services)
        if not self.is_site:
            channels |= {Retirement.CHANNEL}
        if self.judged_elsewhere:
            channels |= {DataReceipts.CHANNEL}
        return [
            topic
            for channel in sorted(channels)
            if (channel in DATA_CHANNELS) == bulk
            for sensor in self._senders(channel)
            for topic in _topics(sensor, channel)
        ]

    def starts_on(self, channel: str) -> bool:
        return any(channel in STAGES[service].starting_channels for service in self.services)

    def stays_in_memory(self, channel: str) -> bool:
        return channel in DATA_CHANNELS and channel not in self._heard_elsewhere

    @cached_property
    def judged_here(self) -> frozenset[str]:
        """The data that its detectors get from other hosts."""
        return _needed_by_judges(self.services)

    @cached_property
    def judged_elsewhere(self) -> frozenset[str]:
        """The data that it makes for the detectors of other hosts."""
        return _needed_by_judges(self.elsewhere) & channels_made(self.services)

    @cached_property
    def _heard_elsewhere(self) -> frozenset[str]:
        return channels_heard(self.elsewhere)

    def _senders(self, channel: str) -> Collection[str]:
        if self.is_site and channel.partition("/")[0] in (Confirmation.CHANNEL, Query.CHANNEL):
            return [topics.SYSTEM]
        return [topics.ANY] if self.sensors is None else self.sensors


def assignments(
    named: Collection[str], settings: Settings, shard: tuple[int, int] | None = None
) -> list[Assignment]:
    """One for each host that the `named` services need. `shard` is (I, N); the site's stages have none."""
    running, made = enabled(settings), []
    for group in process_groups(named, settings):
        elsewhere = tuple(name for name in running if name not in group)
        if shard and STAGES[group[0]].scope == "sensor":
            share = tuple(sorted(settings.sensors)[shard[0] :: shard[1]])
            made.append(Assignment(group, *shard, share, elsewhere))
        else:
            made.append(Assignment(group, elsewhere=elsewhere))
    return made


def _needed_by_judges(services: Collection[str]) -> frozenset[str]:
    """From outside these stages. A plug-in is never waited for, so that it can stop nothing else."""
    needed: frozenset[str] = frozenset()
    for name in reversed([name for name in STAGES if name in services and name not in PLUG_INS]):
        if STAGES[name].judges or needed & channels_made([name]):
            needed |= STAGES[name].starting_channels
    return (needed & DATA_CHANNELS) - channels_made(services) - {topics.RAW}


def _topics(sensor: str, channel: str) -> list[str]:
    if channel == topics.RAW:
        return [topics.raw(kind, sensor) for kind in get_args(topics.SensorKind)]
    message = message_types().get(channel)
    return [(topics.state if message and message.RETAINED else topics.stage)(sensor, channel)]
