"""An EM feed's SOM units, tracks and residuals as CSV, written snapshot by snapshot."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from halocline.files.alarm_table import table_text
from halocline.wire.em_body import BodiesMap
from halocline.wire.maps import SomMap
from halocline.wire.message import Message

_BODY_COLUMNS = (
    "contrast",
    "x_m",
    "depth_m",
    "x_sd_m",
    "depth_sd_m",
    "x_speed_m_s",
    "depth_speed_m_s",
    "y_m",
    "y_sd_m",
    "length_m",
    "y_speed_m_s",
    "x_speed_sd_m_s",
    "depth_speed_sd_m_s",
    "y_speed_sd_m_s",
)
_COLUMNS = {
    "som-units": ("row", "column", *SomMap.model_fields["features"].default, "hits"),
    "tracks": ("track", *_BODY_COLUMNS),
    "residuals": ("x_m", "frequency_hz", "ln_apparent_resistivity", "phase_deg", "y_m"),
}


class EmTables:
    @staticmethod
    def file_names(sensor: str) -> list[str]:
        return [f"{sensor}.{name}.csv" for name in _COLUMNS]

    def __init__(self, paths: Mapping[str, Path], sensor: str) -> None:
        """`paths` says where to write each of `file_names`."""
        self._paths = dict(zip(_COLUMNS, map(paths.__getitem__, self.file_names(sensor)), strict=True))
        for name, path in self._paths.items():
            path.write_text(table_text([("offset_s", *_COLUMNS[name])]), encoding="utf-8", newline="")

    def take(self, offset_s: float, messages: Iterable[Message]) -> None:
        """All that followed from one snapshot. Of a picture that was refined, the last counts."""
        newest = {type(message): message for message in messages}
        if isinstance(som := newest.get(SomMap), SomMap):
            units = zip(som.units.tolist(), som.hits.ravel().tolist(), strict=True)
            rows = ((*divmod(index, som.columns), *unit, hits) for index, (unit, hits) in enumerate(units))
            self._append("som-units", offset_s, rows)
        if isinstance(found := newest.get(BodiesMap), BodiesMap):
            tracks = ((body.name, *(getattr(body, name) for name in _BODY_COLUMNS)) for body in found.bodies)
            self._append("tracks", offset_s, tracks)
            self._append("residuals", offset_s, _residuals(found))

    def _append(self, name: str, offset_s: float, rows: Iterable[Iterable[Any]]) -> None:
        with self._paths[name].open("a", encoding="utf-8", newline="") as file:
            file.write(table_text((offset_s, *row) for row in rows))


def _residuals(found: BodiesMap) -> Iterator[list[float]]:
    x_m, frequency_hz = np.meshgrid(found.receiver_x_m, found.frequency_hz, indexing="ij")
    y_m = np.zeros_like(x_m) + (0 if found.receiver_y_m is None else found.receiver_y_m[:, None])
    table = np.dstack([x_m, frequency_hz, found.residual, y_m]).reshape(-1, 5)
    yield from table[np.isfinite(table[:, 2:4]).any(axis=1)].tolist()
