"""Takes NMEA from UDP, TCP and MQTT, and hands the AIS in it to the site's stage."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import closing
from typing import Any

from halocline.files.ais_log import time_on
from halocline.site.ais import MAX_LINE, AisDecoder
from halocline.wire import topics
from halocline.wire.connection import Connection, Packet
from halocline.wire.site import AisHeard
from halocline.wire.status import Condition
from halocline_services.settings import Settings
from halocline_services.settings.site import Address

STEP_S, LINES_A_STEP = 0.25, 1000  # 4000 a second; both AIS channels together carry 75
MOST_WAITING = 50_000
MAX_PAYLOAD = 2**20
RETRY_S = 2.0
QUIET_S = 120.0  # a connection that says nothing for so long may be dead, so it is made anew


class AisReceiver:
    def __init__(self, settings: Settings) -> None:
        self._udp: Address | None = settings.ais_udp
        self._tcp: Address | None = settings.ais_tcp
        wanted = [topics.ais(topics.ANY), *[settings.ais_topic] * bool(settings.ais_topic)]
        self._mqtt = Connection(settings.mqtt(), dict.fromkeys(wanted), self._hear_packet)
        self._decoders = {way: AisDecoder() for way in ("udp", "tcp", "mqtt")}
        self._waiting: deque[tuple[str, float, str]] = deque()
        self._problems: dict[str, str] = {}
        self._reports = self._overflow = self._told_dropped = 0

    @property
    def condition(self) -> Condition:
        problem = next(iter(self._problems.values()), None)
        return Condition(problem=problem, messages=self._reports, errors=self._dropped)

    @property
    def _dropped(self) -> int:
        return self._overflow + sum(decoder.bad for decoder in self._decoders.values())

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._mqtt.run())
            if self._udp:
                tasks.create_task(self._keep_up("udp", f"cannot listen for AIS on {self._udp}", self._listen))
            if self._tcp:
                tasks.create_task(self._keep_up("tcp", f"no AIS from {self._tcp}", self._follow))
            while True:
                await asyncio.sleep(STEP_S)
                if self._mqtt.connected:
                    self._pass_on()

    def _hear(self, way: str, data: bytes) -> None:
        now, lines = time.time(), data[:MAX_PAYLOAD].decode("ascii", "replace").split("\n", MOST_WAITING)
        lines = [line for line in lines if line.strip()]
        room = MOST_WAITING - len(self._waiting)
        self._waiting.extend((way, now, line[: MAX_LINE + 1]) for line in lines[:room])
        self._overflow += len(lines[room:]) + (len(data) > MAX_PAYLOAD)

    def _hear_packet(self, packet: Packet) -> None:
        if not packet.retain:  # a retained one may be of any age
            self._hear("mqtt", packet.payload)

    def _pass_on(self) -> None:
        reports = []
        for _ in range(min(len(self._waiting), LINES_A_STEP)):
            way, arrived, line = self._waiting.popleft()
            stamped = time_on(line)
            if report := self._decoders[way].push(arrived if stamped is None else stamped, line):
                reports.append(report)
        if reports or self._dropped > self._told_dropped:
            self._mqtt.send(
                Packet.of(AisHeard(reports=list(reports), dropped=self._dropped - self._told_dropped))
            )
            self._reports, self._told_dropped = self._reports + len(reports), self._dropped

    async def _keep_up(self, way: str, failure: str, session: Callable[[], Awaitable[None]]) -> None:
        while True:
            try:
                await session()
            except (OSError, UnicodeError) as error:
                self._problems[way] = f"{failure}: {str(error) or 'it gives no answer'}"
            await asyncio.sleep(RETRY_S)

    async def _listen(self) -> None:
        hear = self._hear

        class Datagrams(asyncio.DatagramProtocol):
            def datagram_received(self, data: bytes, sender: Any) -> None:
                hear("udp", data)

        transport, _ = await asyncio.get_running_loop().create_datagram_endpoint(Datagrams, self._udp)
        self._problems.pop("udp", None)
        with closing(transport):
            await asyncio.Event().wait()

    async def _follow(self) -> None:
        assert self._tcp
        reader, writer = await asyncio.wait_for(asyncio.open_connection(*self._tcp), 5 * RETRY_S)
        self._problems.pop("tcp", None)
        with closing(writer):
            rest = b""
            while True:
                try:
                    chunk = await asyncio.wait_for(reader.read(2**16), QUIET_S)
                except TimeoutError:
                    return
                if not chunk:
                    raise ConnectionError("it closed the connection")
                whole, _, rest = (rest + chunk).rpartition(b"\n")
                rest = rest[: MAX_LINE + 1]
                self._hear("tcp", whole)
                await asyncio.sleep(0.01)  # a flood must not crowd out the alarms
