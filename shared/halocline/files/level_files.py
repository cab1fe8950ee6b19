"""Sound levels as CF netCDF and as CSV, written as they come so that memory does not grow."""

import csv
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import h5netcdf
import numpy as np

from halocline.sonar.levels import Levels
from halocline.sonar.levels.bands import decidecades, hybrid_millidecades, nominal_hz
from halocline.sonar.levels.meter import MINUTE_S

BATCH_MINUTES = 60


class LevelFiles:
    """One sensor's pair of files. `close` finishes both.

    The sample rate may change on the way: the bands that a minute lacks are left empty.
    """

    def __init__(self, netcdf_path: Path, csv_path: Path, sensor: str, full_scale_db: float | None) -> None:
        self._csv_path = csv_path
        self._unit = "dB full scale" if full_scale_db is None else "dB re 1 uPa"
        density_unit = "dB full scale in 1 Hz" if full_scale_db is None else "dB re 1 uPa2/Hz"
        self._waiting: list[Levels] = []
        self._highest_hz = 0.0
        self._file = file = h5netcdf.File(netcdf_path, "w")
        file.attrs.update(
            Conventions="CF-1.11",
            title=f"Sound levels of {sensor}",
            source=f"Halocline {version('halocline')}",
            comment="Means over each minute of 1 s segments under a Hann window that overlap by half.",
            format_version=1,
            **({} if full_scale_db is None else {"full_scale_db": full_scale_db}),
        )
        file.dimensions = {"time": None, "frequency": None, "decidecade": None, "bounds": 2}
        since = {"units": "seconds since 1970-01-01 00:00:00", "calendar": "standard", "axis": "T"}
        hertz = {"units": "Hz", "standard_name": "sound_frequency"}
        self._add(
            "time", "time", "start of the minute, UTC", standard_name="time", bounds="time_bounds", **since
        )
        self._add("frequency", "frequency", "hybrid millidecade band", bounds="frequency_bounds", **hertz)
        self._add("decidecade", "decidecade", "decidecade band", bounds="decidecade_bounds", **hertz)
        for axis in ("time", "frequency", "decidecade"):
            file.create_variable(f"{axis}_bounds", (axis, "bounds"), "f8")
        self._add("recorded_s", "time", "seconds of sound in the minute", units="1")
        # CF's units have no place for a decibel's reference, so it stands in the name and beside them.
        for name, axes, what, unit in (
            ("psd", "time frequency", "power spectral density", density_unit),
            ("decidecade_level", "time decidecade", "band level", self._unit),
            ("broadband_level", "time", "level from 10 Hz to half the sample rate", self._unit),
        ):
            self._add(name, axes, f"{what}, {unit}", units="dB", reference=unit, cell_methods="time: mean")

    def add(self, minutes: list[Levels], sample_rate_hz: float) -> None:
        self._highest_hz = max(self._highest_hz, sample_rate_hz / 2)
        self._waiting += minutes
        if len(self._waiting) >= BATCH_MINUTES:
            self._write()

    def close(self) -> None:
        with self._file:
            self._write()
            self._write_csv()

    def _add(self, name: str, axes: str, long_name: str, **attributes: str) -> None:
        options: dict[str, Any] = {"dtype": "f8"}
        if name != axes:
            options = {"dtype": "f4", "fillvalue": np.float32("nan"), "chunks": (BATCH_MINUTES,)}
            options["chunks"] += {"time frequency": (256,), "time decidecade": (32,)}.get(axes, ())
        variable = self._file.create_variable(name, tuple(axes.split()), **options)
        variable.attrs.update(long_name=long_name, **attributes)

    def _write(self) -> None:
        file, minutes, self._waiting = self._file, self._waiting, []
        if not minutes:
            return
        for axis, define in (("frequency", hybrid_millidecades), ("decidecade", decidecades)):
            bands = define(self._highest_hz)
            if len(bands.centres_hz) > file.dimensions[axis].size:
                file.resize_dimension(axis, len(bands.centres_hz))
                file[axis][:] = bands.centres_hz
                file[f"{axis}_bounds"][:] = np.c_[bands.edges_hz[:-1], bands.edges_hz[1:]]
        first = file.dimensions["time"].size
        file.resize_dimension("time", first + len(minutes))
        starts = np.array([one.start for one in minutes])
        file["time"][first:], file["time_bounds"][first:] = starts, np.c_[starts, starts + MINUTE_S]
        file["recorded_s"][first:] = [one.recorded_s for one in minutes]
        file["broadband_level"][first:] = [one.broadband_db for one in minutes]
        for name, field in (("psd", "psd_db"), ("decidecade_level", "decidecade_db")):
            rows = np.full((len(minutes), file[name].shape[1]), np.nan, np.float32)
            for row, one in zip(rows, minutes, strict=True):
                row[: len(getattr(one, field))] = getattr(one, field)
            file[name][first:] = rows

    def _write_csv(self) -> None:
        """Last, and from the netCDF file, since only now are all the columns known."""
        file = self._file
        bands = [f"band_{nominal_hz(hz):g}_hz" for hz in file["decidecade"][:]]
        with self._csv_path.open("w", newline="", encoding="utf-8") as text:
            table = csv.writer(text)
            table.writerow(["time", "recorded_s", "unit", "broadband_db", *bands])
            for first in range(0, file.dimensions["time"].size, 24 * BATCH_MINUTES):
                day = slice(first, min(first + 24 * BATCH_MINUTES, file.dimensions["time"].size))
                levels_db = np.c_[file["broadband_level"][day], file["decidecade_level"][day]].tolist()
                for start, recorded_s, row in zip(
                    file["time"][day], file["recorded_s"][day], levels_db, strict=True
                ):
                    when = datetime.fromtimestamp(start, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
                    cells = ["" if np.isnan(level) else f"{level:.2f}" for level in row]
                    table.writerow([when, f"{recorded_s:g}", self._unit, *cells])
