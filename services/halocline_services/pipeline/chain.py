"""One sensor's stages, or the site's, handing their messages to each other in memory."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from halocline.stages import Context, Input, Output, Stage
from halocline.stages.declaration import resolved
from halocline.wire.message import Message, Unavailable
from halocline.wire.queries import Query
from halocline.wire.topics import SYSTEM
from halocline_services.pipeline.ledger import Ledger
from halocline_services.pipeline.registry import PLUG_INS, STAGES, channels_heard
from halocline_services.settings import Settings

Step = Iterator[tuple[str, Output]]
"""What one stage makes of one input, with that stage's name."""


def create_stage(service: str, context: Context[Any]) -> Stage:
    """The stage as a host runs it: its reports come out as findings."""
    declaration = STAGES[service]
    stage: Stage = resolved(declaration.stage)(context)
    return (
        Ledger(context, service, stage, judges=declaration.judges or service in PLUG_INS)
        if declaration.finds
        else stage
    )


class Chain:
    def __init__(
        self, sensor: str, settings: Settings, services: Collection[str], elsewhere: Collection[str] = ()
    ) -> None:
        """The site's chain has the sensor `system`. `elsewhere` names stages that listen from outside."""
        own = settings if sensor == SYSTEM else settings.for_sensor(sensor)
        running = [
            name
            for name, stage in STAGES.items()
            if (name in services or name in elsewhere)
            and stage.enabled(settings if stage.scope == "site" else own)
        ]
        self.context: Context[Any] = Context(sensor, own, "offline", channels_heard(running))
        scope = "site" if sensor == SYSTEM else "sensor"
        self.services = [name for name in running if name in services and STAGES[name].scope == scope]
        self.stages: dict[str, Stage] = {}
        self._hearing: dict[str, list[tuple[str, bool]]] = {}
        """By channel, the stages that hear it, and whether it starts them."""
        for name in self.services:
            for channel in STAGES[name].channels:
                self._hearing.setdefault(channel, []).append(
                    (name, channel in STAGES[name].starting_channels)
                )

    def deliver(self, channel: str, message: Input) -> Iterator[tuple[str, Output]]:
        """Each output that follows from a message, with the service that made it, as soon as it is made."""
        listeners = self.listeners(channel)
        if isinstance(message, Query) and not listeners:
            yield message.service, message.refuse(503, f"{message.service} has had no data from this sensor")
        yield from self.deliver_to(listeners, message)

    def deliver_to(self, services: Iterable[str], message: Input) -> Iterator[tuple[str, Output]]:
        for step in self.steps(services, message):
            yield from step

    def steps(self, services: Iterable[str], message: Input) -> Iterator[Step]:
        """The same, a stage's input at a time. Each step must be used up before the next is taken."""
        pending = deque((service, message) for service in services)
        while pending:
            yield self._step(pending)

    def _step(self, pending: deque[tuple[str, Input]]) -> Step:
        service, message = pending.popleft()
        for output in self.run(service, message):
            if isinstance(output, Message) and not isinstance(output, Unavailable):
                pending.extend((listener, output) for listener in self.listeners(output.channel))
            yield service, output

    def run(self, service: str, message: Input) -> Iterable[Output]:
        """A stage is created for its first input, so that whatever guards the one guards the other."""
        if service not in self.stages:
            self.stages[service] = self.create(service)
        return self.stages[service].handle(message)

    def create(self, service: str) -> Stage:
        return create_stage(service, self.context)

    def listeners(self, channel: str) -> list[str]:
        return [name for name, starts in self._hearing.get(channel, ()) if starts or self.has_started(name)]

    def has_started(self, service: str) -> bool:
        return service in self.stages or STAGES[service].scope == "site"
