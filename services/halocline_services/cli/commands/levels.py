"""`halocline levels`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from halocline.errors import InputError
from halocline_services.cli import reading
from halocline_services.cli.options import Config, app


@app.command()
def levels(
    files: reading.Files,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the netCDF and CSV files go.")],
    full_scale_db: Annotated[
        float | None,
        typer.Option(metavar="DB", help="The calibration: the pressure of a sample of 1.0, in dB re 1 µPa."),
    ] = None,
    sensor: reading.Sensor = None,
    channel: reading.Channel = None,
    join: reading.Join = None,
    start: reading.Start = None,
    timezone: reading.Timezone = "UTC",
    sample_rate: reading.NpyRate = None,
    config: Config = None,
) -> None:
    """Write sound levels for each minute of recordings.

    Broadband, decidecade and hybrid millidecade levels, at the files' full rate.
    """
    from halocline.files.level_files import LevelFiles
    from halocline.files.opening import open_feeds
    from halocline.files.outputs import Outputs
    from halocline_services.settings import load_settings
    from halocline_services.stages.levels.from_files import minutes_of

    settings = load_settings(config, full_scale_db=full_scale_db)
    options = reading.read_options(
        settings, start, timezone, channel, sensor=sensor, join=join, npy_rate_hz=sample_rate
    )
    feeds = [feed for feed in open_feeds(files, options) if feed.kind == "sonar"]
    if not feeds:
        raise InputError("these files hold no sound")
    lines = []
    with (
        Outputs("levels") as outputs,
        reading.progress_bar("Measuring", lambda: sum(feed.progress for feed in feeds) / len(feeds)),
    ):
        names = [(f"{feed.sensor}.millidecade.nc", f"{feed.sensor}.decidecade.csv") for feed in feeds]
        staged = [(outputs.stage(out / first), outputs.stage(out / second)) for first, second in names]
        for feed, (netcdf_path, csv_path) in zip(feeds, staged, strict=True):
            calibration_db, count = settings.for_sensor(feed.sensor).full_scale_db, 0
            with closing(LevelFiles(netcdf_path, csv_path, feed.sensor, calibration_db)) as written:
                for minutes, rate_hz in minutes_of(feed, calibration_db):
                    written.add(minutes, rate_hz)
                    count += len(minutes)
            reading.warn(feed.notes)
            unit = "dB full scale; give --full-scale-db for µPa" if calibration_db is None else "dB re 1 µPa"
            if count:
                lines.append(f"{feed.sensor}: {count} minute{'s' * (count > 1)} in {unit}")
            else:
                reading.warn([f"{feed.sensor} holds no whole second of sound, so it has no levels"])
        if not lines:
            raise InputError("there was nothing to measure")
    typer.echo("\n".join([*lines, f"Written to {out}"]))
