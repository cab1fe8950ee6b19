import asyncio
import socket
from contextlib import closing

import pytest
from amqtt.mqtt.publish import PublishPacket
from hypothesis import given, settings
from hypothesis import strategies as st

from halocline.wire.inflow import BUFFER_BYTES, TURN_RECORDS, BatchReader, Inflow
from halocline.wire.publish_packets import Packet, packet_size, plain_publish, publish_head

SIZES = st.sampled_from([0, 1, 120, 127, 128, 16_380, BUFFER_BYTES - 8, BUFFER_BYTES, 2**21 + 5])


def encoded(packet):
    return publish_head(packet.topic, len(packet.payload), retain=packet.retain) + packet.payload


class Trickle:
    """A socket that gives its bytes in pieces of the given sizes, and then as fast as they are taken."""

    def __init__(self, data, pieces):
        self.data, self.pieces = memoryview(data), iter(pieces)

    def recv_into(self, room):
        size = min(next(self.pieces, len(room)), len(room), len(self.data))
        room[:size], self.data = self.data[:size], self.data[size:]
        return size


@pytest.mark.parametrize("size", [0, 119, 120, 16_375, 16_376, 2**21])
@pytest.mark.parametrize("qos", [0, 1])
def test_a_packet_is_what_another_library_makes(size, qos):
    theirs = PublishPacket.build("a/größe", bytes(size), 513 if qos else None, False, qos, True).to_bytes()
    assert publish_head("a/größe", size, qos=qos, retain=True, id=513) + bytes(size) == theirs
    assert packet_size(memoryview(theirs)) == len(theirs)
    assert plain_publish(memoryview(theirs)) == (None if qos else Packet("a/größe", bytes(size), 0, True))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(SIZES, max_size=6), st.lists(st.integers(1, 6) | st.integers(1, 2**19), max_size=40))
def test_packets_come_out_whole_however_the_bytes_are_cut(sizes, pieces):
    sent = [Packet(f"t/{n}", bytes([n]) * size, retain=n % 2 == 1) for n, size in enumerate(sizes)]
    source, heard = Trickle(b"".join(map(encoded, sent)), pieces), []
    inflow = Inflow(source, packet_size)
    while source.data:
        inflow.fill()
        heard += map(plain_publish, inflow.records())
    assert heard == sent
    assert inflow.is_empty


async def test_all_that_came_before_a_hang_up_is_handed_over_and_other_tasks_get_their_turn():
    ours, theirs = socket.socketpair()
    ours.setblocking(False)
    heard, ended, counts = [], [], set()
    with theirs:
        theirs.sendall(encoded(Packet("t", b"!")) * 3 * TURN_RECORDS)
    with ours, closing(BatchReader(Inflow(ours, packet_size), heard.append, ended.append)):
        while not ended:
            counts.add(len(heard))
            await asyncio.sleep(0)
    assert len(heard) == 3 * TURN_RECORDS
    assert TURN_RECORDS in counts
    assert isinstance(ended[0], EOFError)


def test_what_is_not_mqtt_is_refused():
    with pytest.raises(ConnectionError):
        packet_size(memoryview(b"\x30\xff\xff\xff\xff"))
    with pytest.raises(ValueError, match="longer than the packet"):
        plain_publish(memoryview(b"\x30\x03\x00\x09a"))
    with pytest.raises(ValueError, match="nothing can be published"):
        publish_head("a/#", 0)
