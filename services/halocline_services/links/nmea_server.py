"""Serves the tracks as NMEA 0183 target sentences, to chart plotters that connect over TCP."""

import asyncio
import math
import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime

from halocline.site.ais import checksum
from halocline.site.geodesy import KNOT_M_S, SitePlane
from halocline.wire.site import Track
from halocline.wire.status import Condition
from halocline_services.alarms.alarm import Alarm
from halocline_services.settings import Settings
from halocline_services.settings.site import Address

EVERY_S = 1.0
MOST_CLIENTS = 32
STALLED_BYTES = 2**18  # a client this far behind is dropped
TARGETS = 100  # the sentences number them with two digits
TALKER = "RA"  # plotters take targets from a radar
NAME_LENGTH = 14  # keeps a sentence within 82 characters


class NmeaServer:
    def __init__(self, settings: Settings, active: Callable[[], list[Alarm]]) -> None:
        self._address: Address = settings.nmea_tcp
        self._kinds, self._active = settings.nmea_sentences, active
        self._origin = next((SitePlane(*position) for position in settings.positions), None)
        self._clients: set[asyncio.WriteTransport] = set()
        self._targets: dict[str, tuple[int, Alarm]] = {}
        self._problem: str | None = None
        self._sent = 0

    @property
    def condition(self) -> Condition:
        return Condition(problem=self._problem, messages=self._sent)

    async def run(self) -> None:
        clients = self._clients

        class Client(asyncio.Protocol):
            def connection_made(self, transport: asyncio.BaseTransport) -> None:
                assert isinstance(transport, asyncio.WriteTransport)
                if len(clients) < MOST_CLIENTS:
                    clients.add(transport)
                else:
                    transport.abort()

        server = None
        try:
            while True:
                try:
                    server = server or await asyncio.get_running_loop().create_server(Client, *self._address)
                    self._problem = None
                except (OSError, UnicodeError) as error:
                    self._problem = f"cannot serve NMEA on {self._address}: {error}"
                self._send("".join(self.sentences()).encode("ascii"))
                await asyncio.sleep(EVERY_S)
        finally:
            for closable in (*[server] * bool(server), *clients):
                assert closable
                closable.close()

    def sentences(self) -> Iterator[str]:
        """Those of each track that has a position, and once more for each that is lost."""
        placed = {
            alarm.id: alarm
            for alarm in self._active()
            if isinstance(alarm.details, Track) and alarm.details.latitude_deg is not None and not alarm.stale
        }
        taken = {number for number, _ in self._targets.values()}
        for alarm_id in self._targets.keys() - placed.keys():
            yield from self._about(*self._targets.pop(alarm_id), "L")
        for alarm_id, alarm in placed.items():
            assert isinstance(alarm.details, Track)
            own = alarm.details.track_number
            free = (number for step in range(TARGETS) if (number := (own + step) % TARGETS) not in taken)
            target = self._targets[alarm_id][0] if alarm_id in self._targets else next(free, None)
            if target is not None:
                taken.add(target)
                self._targets[alarm_id] = target, alarm.model_copy()
                yield from self._about(target, alarm, "T")

    def _about(self, number: int, alarm: Alarm, status: str) -> Iterator[str]:
        track = alarm.details
        assert isinstance(track, Track)
        assert track.latitude_deg is not None
        assert track.longitude_deg is not None
        clock = f"{datetime.fromtimestamp(alarm.seen_time, UTC):%H%M%S.%f}"[:9]
        name = f"DARK {track.track_number}" if track.dark else track.name or f"TRACK {track.track_number}"
        name = re.sub(r"[^A-Za-z0-9 .-]", " ", name if alarm.source == "live" else f"SIM {name}")[
            :NAME_LENGTH
        ]
        if "TTM" in self._kinds and self._origin:
            east, north = self._origin.to_metres(track.latitude_deg, track.longitude_deg).tolist()
            bearing_deg = math.degrees(math.atan2(east, north)) % 360
            where = f"{math.hypot(east, north) / 1852:.3f},{bearing_deg:.1f},T"
            motion = f"{(track.speed_m_s or 0) / KNOT_M_S:.1f},{track.course_deg or 0:.1f},T"
            yield _sentence(f"TTM,{number:02},{where},{motion},,,N,{name},{status},,{clock},A")
        if "TLL" in self._kinds:
            where = f"{_minutes(track.latitude_deg, 2, 'NS')},{_minutes(track.longitude_deg, 3, 'EW')}"
            yield _sentence(f"TLL,{number:02},{where},{name},{clock},{status},")

    def _send(self, data: bytes) -> None:
        for client in list(self._clients):
            if client.is_closing() or client.get_write_buffer_size() > STALLED_BYTES:
                self._clients.remove(client)
                client.abort()
            elif data:
                client.write(data)
                self._sent += 1


def _sentence(body: str) -> str:
    return f"${TALKER}{body}*{checksum(TALKER + body)}\r\n"


def _minutes(degrees: float, digits: int, sides: str) -> str:
    """
    >>> _minutes(-3.99999999, 3, "EW")
    '00400.0000,W'
    """
    whole, minutes = divmod(round(abs(degrees) * 600_000), 600_000)
    return f"{whole:0{digits}}{minutes / 10_000:07.4f},{sides[degrees < 0]}"
