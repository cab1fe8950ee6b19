import asyncio
import socket

from hypothesis import given, settings
from hypothesis import strategies as st

from halocline.wire.connection import Packet
from halocline_services.host.link import BUFFER_BYTES, Envelope, Inflow, send_batch

SIZES = st.sampled_from([0, 1, 120, BUFFER_BYTES - 20, BUFFER_BYTES - 19, BUFFER_BYTES - 18, 2**21 + 5])


def envelopes(sizes):
    return [
        Envelope(Packet(f"t/{n}", bytes([n]) * size, retain=n % 2 == 1), n / 2, bulk=n % 3 == 0)
        for n, size in enumerate(sizes)
    ]


class Trickle:
    """A socket that gives its bytes in pieces of the given sizes, and then as fast as they are taken."""

    def __init__(self, data, pieces):
        self.data, self.pieces = memoryview(data), iter(pieces)

    def recv_into(self, room):
        size = min(next(self.pieces, len(room)), len(room), len(self.data))
        room[:size], self.data = self.data[:size], self.data[size:]
        return size


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(SIZES, max_size=6), st.lists(st.integers(1, 6) | st.integers(1, 2**19), max_size=40))
def test_envelopes_come_out_whole_however_the_bytes_are_cut(sizes, pieces):
    sent, heard = envelopes(sizes), []
    source = Trickle(b"".join(part for envelope in sent for part in envelope.parts()), pieces)
    inflow = Inflow(source)
    while source.data:
        inflow.fill()
        heard += inflow.envelopes()
    assert heard == sent
    assert inflow.is_empty


async def test_a_batch_that_is_larger_than_the_socket_arrives_in_order():
    sent, heard = envelopes([5, 0, 100_000, 3_000_000, 0, 7]), []
    ours, theirs = socket.socketpair()
    ours.setblocking(False)

    def listen():
        inflow = Inflow(theirs)
        while len(heard) < len(sent):
            inflow.fill()
            heard.extend(inflow.envelopes())

    with ours, theirs:
        await asyncio.gather(send_batch(ours, sent), asyncio.to_thread(listen))
    assert heard == sent
