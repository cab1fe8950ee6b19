"""The largest packet that a broker takes.

Over MQTT 3.1.1, a broker that gets a larger one hangs up without a word. It tells its limit to a client
that connects with MQTT 5, so that is tried after a connection that carried large packets has dropped.
"""

import time
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion

from halocline.wire.broker import Broker

_ALWAYS_TAKEN_BYTES = 16 * 1024  # no broker is set lower
_HEADER_BYTES = 9  # at most, beside the topic
_ASK_FOR_S = 1.0


class PacketLimit:
    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._limit_bytes: int | None = None
        self._largest_bytes = 0

    def refusal(self, topic: str, payload: bytes) -> str | None:
        """Call it before each packet is sent. It says why, if the broker is known not to take it."""
        self._largest_bytes = max(self._largest_bytes, size := len(topic) + len(payload) + _HEADER_BYTES)
        return self._too_large(size)

    def learn(self) -> str | None:
        """Call it when a connection has dropped. It says if size was the cause, within 2 s."""
        largest_bytes, self._largest_bytes = self._largest_bytes, 0
        self._limit_bytes = self._ask() if largest_bytes > _ALWAYS_TAKEN_BYTES else None
        return self._too_large(largest_bytes)

    def _too_large(self, size: int) -> str | None:
        if self._limit_bytes is None or size <= self._limit_bytes:
            return None
        return (
            f"a packet of {size / 1e6:.2g} MB is over the {self._limit_bytes / 1e6:.2g} MB that"
            f" {self._broker} takes: set its max_packet_size to 33554432"
        )

    def _ask(self) -> int | None:
        told: list[Any] = []
        client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5, reconnect_on_failure=False)
        client.on_connect = lambda *details: told.append(details[-1])
        client.connect_timeout = _ASK_FOR_S
        if self._broker.username:
            client.username_pw_set(self._broker.username, self._broker.password)
        if self._broker.tls:
            client.tls_set_context(self._broker.tls_context())
        with suppress(OSError):
            client.connect(self._broker.host, self._broker.port, keepalive=1)  # it bounds a TLS handshake too
            deadline = time.monotonic() + _ASK_FOR_S
            while not told and time.monotonic() < deadline and not client.loop(_ASK_FOR_S / 4):
                pass
            client.disconnect()
        return getattr(told[0], "MaximumPacketSize", None) if told else None
