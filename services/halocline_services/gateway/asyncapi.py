"""An AsyncAPI 3 description of the public MQTT topics, generated from the message models."""

from functools import cache
from importlib.metadata import version
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from halocline.wire import topics
from halocline.wire.alarm_events import ActiveAlarms
from halocline.wire.feeds import EmFrame, SonarFrame
from halocline.wire.ingested import SensorStatus
from halocline.wire.message import Unavailable
from halocline.wire.status import ServiceStatus
from halocline.wire.submissions import Submission
from halocline_services.gateway.event_schema import AlarmEvent
from halocline_services.gateway.resources import MSGPACK
from halocline_services.pipeline.registry import pictures

SENSOR = "{sensor}"
PARAMETERS = {
    "sensor": "1 to 64 of A-Z a-z 0-9 _ -. `system` is reserved for the services' own alarms.",
    "service": "The service's name.",
    "shard": "From 0.",
}


class Channel(NamedTuple):
    address: str
    messages: dict[str, Any]
    action: str = "send"
    """Halocline's."""
    content_type: str = MSGPACK
    qos: int = 0


@cache
def asyncapi_document() -> dict[str, Any]:
    channels = _channels()
    models = {name: model for channel in channels.values() for name, model in channel.messages.items()}
    payloads, shared = TypeAdapter.json_schemas(
        [(name, "validation", TypeAdapter(model)) for name, model in models.items()],
        ref_template="#/components/schemas/{model}",
    )
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "Halocline's MQTT topics", "version": version("halocline")},
        "channels": {name: _describe(channel, payloads) for name, channel in channels.items()},
        "operations": {
            name: {
                "action": channel.action,
                "channel": {"$ref": f"#/channels/{name}"},
                "bindings": {"mqtt": {"qos": channel.qos, "retain": "/state/" in channel.address}},
            }
            for name, channel in channels.items()
        },
        "components": {"schemas": shared["$defs"]},
    }


def _channels() -> dict[str, Channel]:
    heartbeat = topics.state(topics.SYSTEM, f"{ServiceStatus.CHANNEL}/{{service}}/{{shard}}")
    channels = {
        "sonarFeed": Channel(topics.raw("sonar", SENSOR), {"SonarFrame": SonarFrame}, "receive"),
        "emFeed": Channel(topics.raw("em", SENSOR), {"EmFrame": EmFrame}, "receive"),
        "detections": Channel(
            topics.detections(SENSOR), {"Submission": Submission}, "receive", "application/json", 1
        ),
        "alarms": Channel(topics.alarms(SENSOR), {"AlarmEvent": AlarmEvent}, "send", "application/json", 1),
        "ServiceStatus": Channel(heartbeat, {"ServiceStatus": ServiceStatus}),
    }
    for state in (ActiveAlarms, SensorStatus):
        channels[state.__name__] = Channel(topics.state(SENSOR, state.CHANNEL), {state.__name__: state})
    for stage, picture in pictures():
        sensor = topics.SYSTEM if stage.scope == "site" else SENSOR
        messages = {picture.__name__: picture, "Unavailable": Unavailable}
        channels[picture.__name__] = Channel(topics.state(sensor, picture.CHANNEL), messages)
    return channels


def _describe(channel: Channel, payloads: dict[Any, Any]) -> dict[str, Any]:
    return {
        "address": channel.address,
        "parameters": {
            name: {"description": meaning}
            for name, meaning in PARAMETERS.items()
            if f"{{{name}}}" in channel.address
        },
        "messages": {
            name: {"contentType": channel.content_type, "payload": payloads[name, "validation"]}
            for name in channel.messages
        },
    }
