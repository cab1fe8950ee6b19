"""A harbour as its sensors' feeds, and as AIS."""

import math
from collections.abc import Iterator

import numpy as np

from halocline.site.ais import AisReport
from halocline.site.geodesy import KNOT_M_S
from halocline.wire.feeds import Frame
from halocline_simulators import em, sonar
from halocline_simulators.harbour.scene import Harbour, SimulatedVessel

BASE_STATION, BASE_STATION_EVERY_S = 2_579_999, 10.0
NAME_EVERY = 6  # position reports


def sensor_seed(harbour: Harbour, sensor: str, seed: int) -> int:
    """Each has noise of its own, while `seed` itself makes the vessels' sound."""
    return 1000 * (seed + 1) + [*harbour.sonars, *harbour.lines].index(sensor)


def feeds(
    harbour: Harbour,
    seed: int,
    start_time: float,
    *,
    duration_s: float | None = None,
    frame_samples: int = 512,
) -> dict[str, Iterator[Frame]]:
    """By sensor. The frames say where their sensor is, and nothing of the vessels."""

    def placed(sensor: str) -> Iterator[Frame]:
        own_seed, place = sensor_seed(harbour, sensor, seed), harbour.place_of(sensor)
        frames: Iterator[Frame]
        if sensor in harbour.lines:
            frames = em.frames(harbour.lines[sensor].scene, own_seed, start_time, duration_s=duration_s)
        else:
            scene = harbour.heard_by(sensor)
            frames = sonar.frames(
                scene,
                own_seed,
                start_time,
                duration_s=duration_s,
                frame_samples=frame_samples,
                target_seed=seed,
            )
        return (frame.model_copy(update=place) for frame in frames)

    return {sensor: placed(sensor) for sensor in (*harbour.sonars, *harbour.lines)}


class Transponders:
    """What a receiver hears: the vessels that carry AIS, and a base station."""

    def __init__(self, harbour: Harbour, seed: int, start_time: float) -> None:
        self._harbour, self._seed, self._start_time = harbour, seed, start_time
        self._next_s = 0

    def until(self, time: float) -> list[AisReport]:
        """Those that are not yet given."""
        seconds = range(self._next_s, math.floor(time - self._start_time) + 1)
        self._next_s = max(self._next_s, seconds.stop)
        return [report for second in seconds for report in self._sent(second)]

    def _sent(self, second: int) -> Iterator[AisReport]:
        if second % BASE_STATION_EVERY_S == 0:
            yield AisReport(self._start_time + second, BASE_STATION)
        for index, vessel in enumerate(self._harbour.vessels):
            count, into_s = divmod(second + 7 * index, vessel.ais_interval_s)
            if vessel.mmsi and into_s < 1 and vessel.present(np.array(second)):
                is_named = count % NAME_EVERY == 0 or second < vessel.start_s + vessel.ais_interval_s
                yield self._position(vessel, vessel.mmsi, second)._replace(
                    name=vessel.name if is_named else None
                )

    def _position(self, vessel: SimulatedVessel, mmsi: int, second: int) -> AisReport:
        here, soon = vessel.position_at([second, second + 0.01])
        error_m = np.random.default_rng([self._seed, mmsi, second]).normal(0, vessel.ais_error_m, 2)
        latitude_deg, longitude_deg = self._harbour.plane.to_degrees(here + error_m).tolist()
        course_deg = math.degrees(math.atan2(*(soon - here))) % 360
        return AisReport(
            self._start_time + second,
            mmsi,
            latitude_deg,
            longitude_deg,
            vessel.speed_m_s / KNOT_M_S,
            course_deg,
        )
