"""One sensor's stages, handing their messages to each other in memory."""

import pkgutil
from collections import deque
from collections.abc import Collection, Iterable, Iterator

from halocline.stages import Context, Input, Output, Stage
from halocline.wire.message import Message, Unavailable
from halocline.wire.queries import Query
from halocline_services.pipeline.registry import STAGES
from halocline_services.settings import SensorSettings


class Chain:
    def __init__(self, context: Context[SensorSettings], services: Collection[str]) -> None:
        self.context = context
        self.services = [service for service in STAGES if service in services]
        self.stages: dict[str, Stage] = {}

    def deliver(self, channel: str, message: Input) -> Iterator[tuple[str, Output]]:
        """Each output that follows from a message, with the service that made it, as soon as it is made."""
        listeners = self._listeners(channel)
        if isinstance(message, Query) and not listeners:
            yield message.service, message.refuse(503, f"{message.service} has had no data from this sensor")
        yield from self.deliver_to(listeners, message)

    def deliver_to(self, services: Iterable[str], message: Input) -> Iterator[tuple[str, Output]]:
        pending = deque((service, message) for service in services)
        while pending:
            service, message = pending.popleft()
            for output in self.run(service, message):
                if isinstance(output, Message) and not isinstance(output, Unavailable):
                    pending.extend((listener, output) for listener in self._listeners(output.channel))
                yield service, output

    def run(self, service: str, message: Input) -> Iterable[Output]:
        return self.stages[service].handle(message)

    def create(self, service: str) -> Stage:
        stage: Stage = pkgutil.resolve_name(STAGES[service].stage)(self.context)
        return stage

    def _listeners(self, channel: str) -> list[str]:
        for service in self.services:
            if service not in self.stages and channel in STAGES[service].starts_on:
                self.stages[service] = self.create(service)
        return [name for name in self.services if name in self.stages and channel in STAGES[name].hears]
