"""`halocline analyze`."""

import signal
import sys
from pathlib import Path
from textwrap import shorten
from typing import Annotated

import typer

from halocline.errors import InputError
from halocline_services.cli import reading
from halocline_services.cli.options import ArrayFile, Channels, Config, HeadingFile, SoundSpeed, app


@app.command()
def analyze(
    files: reading.Files,
    as_json: Annotated[bool, typer.Option("--json", help="Print only alarm events, one a line.")] = False,
    report: Annotated[
        Path | None,
        typer.Option(metavar="OUT.html", help="Write one page with alarms and pictures."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write alarms as CSV and Raven tables, and EM results.")
    ] = None,
    sensor: reading.Sensor = None,
    channel: reading.Channel = None,
    channels: Channels = None,
    array: ArrayFile = None,
    sound_speed: SoundSpeed = None,
    heading_log: HeadingFile = None,
    filter_file: Annotated[
        Path | None,
        typer.Option("--filter", metavar="JSON", help="From `fit-filter`, for the report's maps."),
    ] = None,
    join: reading.Join = None,
    start: reading.Start = None,
    timezone: reading.Timezone = "UTC",
    sample_rate: reading.NpyRate = None,
    component: reading.Component = reading.ComponentKind.tm,
    config: Config = None,
) -> None:
    """Find the alarms in recordings, with no broker."""
    import orjson

    from halocline.files.opening import open_feeds
    from halocline.files.outputs import Outputs
    from halocline_services.analysis.batch import Batch
    from halocline_services.analysis.one_feed import Request
    from halocline_services.analysis.report import write_report
    from halocline_services.analysis.summary import summary_lines, table_names, write_alarm_tables
    from halocline_services.settings import load_settings

    settings = load_settings(
        config, channels=channels, array=array, sound_speed_m_s=sound_speed, filter=filter_file
    )
    options = reading.read_options(
        settings,
        start,
        timezone,
        channel,
        sensor=sensor,
        join=join,
        npy_rate_hz=sample_rate,
        component=component,
        heading_log=heading_log,
    )
    feeds = open_feeds(files, options)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that no worker is left behind
    with Outputs("analyze") as outputs:
        page = outputs.stage(report) if report else None
        tables = {name: outputs.stage(out / name) for name in table_names(feeds)} if out else None
        batch = Batch(feeds, Request(settings, tables, report is not None, tuple(files)))
        with reading.progress_bar("Analysing", batch.share_done, shown=not (as_json and sys.stdout.isatty())):
            outcomes = batch.run(lambda event: typer.echo(orjson.dumps(event)) if as_json else None)
        for outcome in outcomes:
            for line in () if as_json else summary_lines(outcome):
                typer.echo(reading.printable(line))
            reading.warn(f"{outcome.sensor}: {warning}" for warning in outcome.warnings)
        if tables:
            write_alarm_tables(tables, outcomes)
        if page:
            title = ", ".join(path.absolute().name for path in files)
            write_report(
                page, [outcome.report for outcome in outcomes if outcome.report], shorten(title, 120)
            )
    if errors := [f"{outcome.sensor}: {outcome.error}" for outcome in outcomes if outcome.error]:
        raise InputError("; ".join(errors))
