"""What `analyze` keeps of the site's charts: each track's whole path, and charts to scroll through."""

import zlib
from collections.abc import Iterable
from typing import Any

from halocline.packing import State, pack, unpack
from halocline.wire.alarm_events import Event
from halocline.wire.message import Message
from halocline.wire.site import ChartedSensor, SiteChart, Track
from halocline.wire.times import iso

FILE = "tracks.geojson"
POINT_EVERY_S = 2.0
MOST_POINTS = 2000  # of one track; with more, every other one goes
CHART_EVERY_S = 2.0
MOST_CHART_BYTES, MOST_CHARTS = 3 * 10**6, 1500


class SiteLog:
    def __init__(self) -> None:
        self.sensors: list[ChartedSensor] = []
        self._paths: dict[int, list[tuple[float, float, float]]] = {}
        self._point_every_s: dict[int, float] = {}
        self._charts: list[tuple[float, bytes]] = []
        self._chart_every_s, self._chart_bytes = CHART_EVERY_S, 0
        self._newest: SiteChart | None = None

    def take(self, messages: Iterable[Message], *, keeps_charts: bool) -> None:
        for chart in (message for message in messages if isinstance(message, SiteChart)):
            self.sensors, self._newest = chart.sensors, chart
            for track in chart.tracks:
                if track.latitude_deg is not None and track.longitude_deg is not None:
                    self._extend(track.track_number, (chart.time, track.longitude_deg, track.latitude_deg))
            # In a long deployment the hours with no vessel would crowd out the rest.
            every_s = self._chart_every_s * (1 if chart.tracks else 10)
            if keeps_charts and (not self._charts or chart.time - self._charts[-1][0] >= every_s):
                self._keep(chart)

    def charts(self) -> list[State]:
        kept = [unpack(zlib.decompress(packed)) for _, packed in self._charts]
        is_later = self._newest and kept and self._newest.time > kept[-1]["time"]
        return [*kept, self._newest.model_dump()] if self._newest and is_later else kept

    def geojson(self, alarms: Iterable[Event]) -> dict[str, Any]:
        """A LineString for each track, with its alarm's keys at its worst, and the points' `times`."""
        features = []
        for row in (row for row in alarms if row["kind"] == "track"):
            path = self._paths.get(row["track_number"], [])
            points = [point[1:] for point in path]
            line = {"type": "LineString", "coordinates": points * 2 if len(points) == 1 else points}
            properties = {key: row[key] for key in ("id", "raised_time", "time", *Track.model_fields)}
            properties["times"] = [iso(point[0]) for point in path]
            geometry = line if path else None
            features.append(
                {"type": "Feature", "id": row["track_number"], "geometry": geometry, "properties": properties}
            )
        return {"type": "FeatureCollection", "features": features}

    def checks(self) -> list[str]:
        """What AIS says of each sensor."""
        lines = []
        for sensor in (sensor for sensor in self.sensors if sensor.hearing_range_m is not None):
            line = f"{sensor.id}: heard AIS ships out to {sensor.hearing_range_m:.0f} m"
            line += f" (median of {sensor.ships_heard})"
            if sensor.bearing_bias_deg is not None:
                line += f"; bearing bias {sensor.bearing_bias_deg:+.1f} ± {sensor.bearing_bias_sd_deg:.1f}°"
            lines.append(line)
        return lines

    def _extend(self, number: int, point: tuple[float, float, float]) -> None:
        path, every_s = self._paths.setdefault(number, []), self._point_every_s.get(number, POINT_EVERY_S)
        if not path or point[0] - path[-1][0] >= every_s:
            path.append(point)
        if len(path) > MOST_POINTS:
            self._paths[number], self._point_every_s[number] = path[::2], 2 * every_s

    def _keep(self, chart: SiteChart) -> None:
        self._charts.append((chart.time, zlib.compress(pack(chart.model_dump()), 1)))
        self._chart_bytes += len(self._charts[-1][1])
        if self._chart_bytes > MOST_CHART_BYTES or len(self._charts) > MOST_CHARTS:
            self._charts, self._chart_every_s = self._charts[::2], 2 * self._chart_every_s
            self._chart_bytes = sum(len(packed) for _, packed in self._charts)
