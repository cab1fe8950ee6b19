"""Which worker has which sensor."""

import time
from collections.abc import Callable

from halocline.errors import InputError
from halocline.wire.status import HEARTBEAT_S
from halocline.wire.topics import check_sensor_id
from halocline_services.host.worker_handle import WorkerHandle
from halocline_services.settings import Settings


class Roster:
    def __init__(
        self, workers: list[WorkerHandle], settings: Settings, retire: Callable[[str], None]
    ) -> None:
        self.worker_of: dict[str, WorkerHandle] = {}
        self._workers = workers
        self._settings = settings
        self._retire = retire
        self._admitted_at = 0.0

    @property
    def full_of_sensors(self) -> bool:
        """The workers have had time to say which ids sent only junk, and none did."""
        settled = time.monotonic() - self._admitted_at > 3 * HEARTBEAT_S
        return settled and len(self.worker_of) >= self._settings.max_sensors and self._junk() is None

    def admit(self, sensor: str, kind: str) -> WorkerHandle:
        """At the limit, an id that never sent a good frame gives up its place."""
        check_sensor_id(sensor)
        if len(self.worker_of) >= self._settings.max_sensors and sensor not in self._settings.sensors:
            junk = self._junk()
            if junk is None:
                raise InputError(f"{sensor} is past max_sensors ({self._settings.max_sensors}): retire one")
            self._retire(junk)
        return self.place(sensor, kind)

    def place(self, sensor: str, kind: str) -> WorkerHandle:
        """Spreads each `kind` evenly."""
        worker = min(
            self._workers, key=lambda one: (list(one.sensors.values()).count(kind), len(one.sensors))
        )
        worker.sensors[sensor] = kind
        self.worker_of[sensor], self._admitted_at = worker, time.monotonic()
        return worker

    def remove(self, sensor: str) -> None:
        del self.worker_of.pop(sensor).sensors[sensor]

    def _junk(self) -> str | None:
        return next((sensor for one in self._workers for sensor in one.junk if sensor in one.sensors), None)
