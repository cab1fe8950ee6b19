"""The gateway's cost with many arrays and many clients: `python -m benchmarks.gateway [--quick]`.

The real services run on one simulated array, over Mosquitto. What they publish is copied under 47 more names.
"""

import argparse
import asyncio
import json
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from urllib.request import urlopen

import numpy as np
import psutil
from rich.console import Console
from rich.table import Table
from websockets.asyncio.client import ClientConnection, connect

from halocline.packing import unpack
from halocline.wire.broker import Broker
from halocline.wire.connection import Connection, Packet
from halocline.wire.maps import NeuroScaleMap
from halocline_services.host.process import in_background
from halocline_services.pipeline.registry import runnable
from tests.rig import Rig

ARRAYS, CLIENTS = 48, 200
SENSOR = "/api/sensors/array"
CONSOLE = [
    *("/api/health", "/api/sensors", "/api/alarms", "/api/alarms/events"),
    *(f"{SENSOR}/{path}" for path in ("maps/neuroscale", "maps/dissimilarity", "bearing-time", "spectrum")),
    *(f"{SENSOR}/beams/31/{view}" for view in ("lofargram", "demon", "audio")),
]
PROBE = "/api/sensors/probe/maps/neuroscale"


class Load:
    def __init__(self, rig: Rig, gateway: psutil.Process, seconds: float) -> None:
        self.rig, self.gateway, self.seconds = rig, gateway, seconds
        originals = ["halocline/state/array/#", "halocline/stage/array/findings/detect"]
        self.connection = Connection(Broker.from_url(rig.broker_url), originals, self._copy)
        self.copies = 0
        self.messages = 0
        self._picture = b""

    async def cores(self) -> float:
        await asyncio.sleep(2)
        before, start = sum(self.gateway.cpu_times()[:2]), time.monotonic()
        self.messages = 0
        await asyncio.sleep(self.seconds)
        return (sum(self.gateway.cpu_times()[:2]) - before) / (time.monotonic() - start)

    async def client(self, paths: list[str], encoding: str = "msgpack") -> ClientConnection:
        url = f"{self.rig.url.replace('http', 'ws')}/ws?format={encoding}"
        socket = await connect(
            url, proxy=None, max_size=None, max_queue=1, ping_interval=None, close_timeout=0.1
        )
        await socket.send(json.dumps({"subscribe": paths}))
        return socket

    async def read(self, socket: ClientConnection) -> None:
        while await socket.recv(decode=False):
            self.messages += 1

    async def delays(self, fetch: Callable[[float], Awaitable[float]]) -> str:
        """`fetch` gets each fresh map, and returns the moment from which its delay counts."""
        picture, delays_ms = NeuroScaleMap.decode(self._picture), []
        for _ in range(int(10 * self.seconds)):
            start = time.monotonic()
            self.connection.send(Packet.of(picture.model_copy(update={"sensor": "probe", "time": start})))
            start = await fetch(start)
            delays_ms.append(1000 * (time.monotonic() - start))
            await asyncio.sleep(0.07)
        return "{:.0f} ms, {:.0f} ms".format(*np.percentile(delays_ms, [50, 99]))

    def _copy(self, packet: Packet) -> None:
        if packet.topic.endswith("neuroscale"):
            self._picture = packet.payload
        for number in range(self.copies):
            copy = packet._replace(topic=packet.topic.replace("/array/", f"/copy-{number}/"), retain=False)
            asyncio.get_running_loop().call_later(number / ARRAYS, self.connection.send, copy)


async def measure(load: Load, table: Table) -> None:
    for encoding in ("msgpack", "json"):
        async with AsyncExitStack() as stack:
            sockets = [
                await stack.enter_async_context(await load.client(CONSOLE, encoding)) for _ in range(CLIENTS)
            ]
            async with in_background(*map(load.read, sockets)):
                cores = await load.cores()
        rate = load.messages / load.seconds
        table.add_row(
            f"{CLIENTS} clients of {len(CONSOLE)} paths, {encoding}",
            "0.25 core",
            f"{cores:.3f} ({rate:.0f} messages/s)",
        )

    load.copies = ARRAYS - 1
    table.add_row(f"{ARRAYS} arrays, no client", "0.08 core", f"{await load.cores():.3f}")

    async def over_websocket(published: float) -> float:
        while (unpack(await lively.recv(decode=False))["data"] or {}).get("time") != published:
            pass
        return published

    def fetch_probe() -> None:
        with urlopen(load.rig.url + PROBE) as answer:
            answer.read()

    async def over_rest(published: float) -> float:
        await over_websocket(published)
        asked = time.monotonic()
        await asyncio.to_thread(fetch_probe)
        return asked

    async with await load.client([PROBE]) as lively:
        table.add_row("  a map from broker to WebSocket: median, p99", "", await load.delays(over_websocket))
        async with await load.client([PROBE, *CONSOLE], "json"):
            table.add_row("  the same beside a stalled client", "", await load.delays(over_websocket))
        table.add_row("  a new map over REST, as JSON", "p99 20 ms", await load.delays(over_rest))
    table.add_row("memory (PSS)", "", f"{load.gateway.memory_full_info().pss / 1e6:.0f} MB")


async def run(load: Load, table: Table) -> None:
    async with in_background(load.connection.run()):
        await measure(load, table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    seconds = 4 if parser.parse_args().quick else 20
    table = Table("gateway", "target", "measured")
    with tempfile.TemporaryDirectory() as folder, Rig(folder, "mosquitto") as rig:
        rig.start_broker()
        gateway = rig.run("gateway")
        rig.run(*(service for service in runnable() if service != "gateway"))
        rig.halocline("simulate", "sonar", "--sensor", "array", "--broker", rig.broker_url)
        rig.get(f"{SENSOR}/maps/neuroscale")
        asyncio.run(run(Load(rig, gateway.family()[-1], seconds), table))
    Console(width=110).print(table)


if __name__ == "__main__":
    main()
