"""`halocline analyze`."""

import signal
import sys
from pathlib import Path
from textwrap import shorten
from typing import Annotated

import typer

from halocline.errors import InputError
from halocline_services.cli import reading
from halocline_services.cli.options import AisFiles, ArrayFile, Channels, Config, HeadingFile, SoundSpeed, app


@app.command()
def analyze(
    files: reading.Files,
    as_json: Annotated[bool, typer.Option("--json", help="Print only alarm events, one a line.")] = False,
    report: Annotated[
        Path | None,
        typer.Option(metavar="OUT.html", help="Write one page with alarms and pictures."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write tables: alarms, passages, days, Raven, EM.")
    ] = None,
    sensor: reading.Sensor = None,
    channel: reading.Channel = None,
    channels: Channels = None,
    array: ArrayFile = None,
    sound_speed: SoundSpeed = None,
    heading_log: HeadingFile = None,
    full_scale_db: Annotated[
        float | None, typer.Option(metavar="DB", help="The pressure of a sample of 1.0, in dB re 1 µPa.")
    ] = None,
    filter_file: Annotated[
        Path | None,
        typer.Option("--filter", metavar="JSON", help="From `fit-filter`, for the report's maps."),
    ] = None,
    ais: AisFiles = None,
    join: reading.Join = None,
    start: reading.Start = None,
    timezone: reading.Timezone = "UTC",
    sample_rate: reading.NpyRate = None,
    component: reading.Component = reading.ComponentKind.tm,
    config: Config = None,
) -> None:
    """Find the alarms in recordings, with no broker."""
    from importlib.metadata import version

    import orjson

    from halocline.files.opening import open_inputs
    from halocline.files.outputs import Outputs
    from halocline.wire.times import iso
    from halocline_services.analysis.batch import Batch
    from halocline_services.analysis.bookmark import remove_bookmarks
    from halocline_services.analysis.one_feed import Request
    from halocline_services.analysis.report.contents import report_contents
    from halocline_services.analysis.report.excerpts import Excerpts
    from halocline_services.analysis.report.page import write_report
    from halocline_services.analysis.summary import summary_lines
    from halocline_services.analysis.tables import table_names, write_tables
    from halocline_services.settings import load_settings

    settings = load_settings(
        config,
        channels=channels,
        array=array,
        sound_speed_m_s=sound_speed,
        filter=filter_file,
        full_scale_db=full_scale_db,
    )
    if ais and not settings.has_positions:
        raise InputError(
            "--ais needs the sensors' positions: give latitude_deg and longitude_deg in --config"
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
    feeds, sidecars = open_inputs(files, options)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that no worker is left behind
    with Outputs("analyze") as outputs:
        page = outputs.stage(report) if report else None
        tables = {name: outputs.stage(out / name) for name in table_names(feeds, settings)} if out else None
        # With --json a run starts over, since what it printed before cannot be printed again.
        beside = None if as_json else tables["alarms.csv"] if tables else page
        bookmarks = beside.parent if beside else None
        conditions = repr((version("halocline"), settings.model_dump_json(), options, bool(report)))
        request = Request(settings, tables, bool(report), bookmarks, conditions, ais=ais or ())
        with (
            Batch(
                feeds, request, (lambda event: typer.echo(orjson.dumps(event))) if as_json else None
            ) as batch,
            reading.progress_bar("Analysing", batch.share_done, shown=not (as_json and sys.stdout.isatty())),
        ):
            outcomes = batch.run()
            if tables:
                write_tables(tables, outcomes, sidecars)
            if page:
                title = shorten(", ".join(path.absolute().name for path in files), 120)
                contents = report_contents(outcomes, files, Excerpts(feeds, settings, batch.call_each))
                write_report(page, contents, title)
    for outcome in outcomes:
        if bookmarks:
            remove_bookmarks(bookmarks, outcome.sensor)
        if outcome.resumed_time is not None:
            reading.warn([f"{outcome.sensor}: resumed an interrupted run at {iso(outcome.resumed_time)}"])
        for line in () if as_json else summary_lines(outcome):
            typer.echo(reading.printable(line))
        reading.warn(f"{outcome.sensor}: {warning}" for warning in outcome.warnings)
    if errors := [f"{outcome.sensor}: {outcome.error}" for outcome in outcomes if outcome.error]:
        raise InputError("; ".join(errors))
