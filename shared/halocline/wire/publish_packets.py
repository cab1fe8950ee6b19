"""MQTT 3.1.1's PUBLISH packet, which is nearly all of the traffic. paho copies each one several times."""

from functools import lru_cache
from typing import NamedTuple

from halocline.wire.message import Message

PUBLISH, PUBACK = 0x30, 0x40
_RETAIN = 0x01
_MOST_LENGTH_BYTES = 4


class Packet(NamedTuple):
    topic: str
    payload: bytes
    qos: int = 0
    retain: bool = False

    @classmethod
    def of(cls, message: Message) -> "Packet":
        return cls(message.topic, message.encode(), retain=message.RETAINED)


def packet_size(start: memoryview) -> int | None:
    """Of the packet of any type that begins so; None if that cannot be told yet."""
    length = 0
    for place, byte in enumerate(start[1 : 1 + _MOST_LENGTH_BYTES]):
        length |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return 2 + place + length
    if len(start) > _MOST_LENGTH_BYTES:
        raise ConnectionError("that is not MQTT")
    return None


def plain_publish(whole: memoryview) -> Packet | None:
    """The packet, if it is a PUBLISH at QoS 0. A malformed one raises ValueError."""
    if whole[0] & ~_RETAIN != PUBLISH:
        return None
    body = 2
    while whole[body - 1] >= 0x80:
        body += 1
    payload = body + 2 + int.from_bytes(whole[body : body + 2])
    if payload > len(whole):
        raise ValueError("its topic is longer than the packet")
    return Packet(str(whole[body + 2 : payload], "utf-8"), bytes(whole[payload:]), 0, whole[0] != PUBLISH)


def publish_head(topic: str, payload_bytes: int, *, qos: int = 0, retain: bool = False, id: int = 0) -> bytes:
    """All that comes before the payload. `id` is needed above QoS 0."""
    fields = _topic_field(topic) + id.to_bytes(2) if qos else _topic_field(topic)
    head, length = [PUBLISH | qos << 1 | retain], len(fields) + payload_bytes
    while length >= 0x80:
        head.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*head, length]) + fields


@lru_cache(4096)
def _topic_field(topic: str) -> bytes:
    name = topic.encode()
    if not 0 < len(name) < 2**16 or b"+" in name or b"#" in name:
        raise ValueError(f"nothing can be published on {topic[:120]!r}")
    return len(name).to_bytes(2) + name
