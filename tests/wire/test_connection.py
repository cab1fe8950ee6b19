import asyncio

from halocline.wire.broker import Broker
from halocline.wire.connection import Connection
from halocline_services.host.process import in_background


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
