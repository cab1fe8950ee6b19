import asyncio

import pytest

from halocline.wire.broker import Broker
from halocline.wire.connection import Connection, Packet
from halocline_services.host.process import in_background
from tests.rig import MOSQUITTO


async def test_a_broker_that_hangs_up_before_it_answers_is_tried_again_without_a_timeout():
    attempts = asyncio.Queue()

    def hang_up(_reader, writer):
        writer.close()
        attempts.put_nowait(connection.problem)

    async with await asyncio.start_server(hang_up, "127.0.0.1", 0) as server:
        connection = Connection(Broker.from_url(f"mqtt://127.0.0.1:{server.sockets[0].getsockname()[1]}"))
        async with in_background(connection.run()):
            await attempts.get()
            assert "before the broker answered" in await attempts.get()


@pytest.mark.skipif(MOSQUITTO is None, reason="Mosquitto is not installed")
async def test_a_packet_over_the_brokers_limit_is_named_and_stops_no_others(embedded_rig):
    rig, heard = embedded_rig, []
    config = rig.folder / "default-of-2.1.conf"
    config.write_text(f"listener {rig.mqtt_port} 127.0.0.1\nallow_anonymous true\nmax_packet_size 2000000\n")
    broker = rig.start("mosquitto", [MOSQUITTO, "-c", config])
    connection = Connection(Broker.from_url(rig.broker_url), ["small"], heard.append)
    async with in_background(connection.run()), asyncio.timeout(60):
        while len(heard) < 20:
            connection.send(Packet("large", bytes(3_000_000), retain=True))
            connection.send(Packet("small", b"!"))
            await asyncio.sleep(0.05)
        assert "a packet of 3 MB is over the 2 MB" in connection.problem
    assert broker.output().count("oversize packet") == 1


async def test_a_busy_connection_passes_on_packets_of_every_size_in_order(rig):
    rig.start_broker()
    heard, sent = [], []
    connection = Connection(Broker.from_url(rig.broker_url), ["busy"], heard.append)
    async with in_background(connection.run()), asyncio.timeout(60):
        while not connection.connected:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        for burst in range(25):
            packets = [Packet("busy", b"%d" % (len(sent) + number)) for number in range(100)]
            sent += [*packets, Packet("busy", bytes(burst * 300_000))]
            for packet in sent[-101:-1]:
                connection.send(packet)
            await asyncio.sleep(0.1)
            assert await connection.deliver(sent[-1]._replace(qos=1))
            while len(heard) < len(sent):  # noqa: ASYNC110
                await asyncio.sleep(0.01)
    assert heard == sent
