"""`halocline fit-filter`."""

from pathlib import Path
from typing import Annotated

import typer

from halocline_services.cli import reading
from halocline_services.cli.options import ArrayFile, Channels, Config, SoundSpeed, app


@app.command("fit-filter")
def fit_filter(
    files: reading.Files,
    out: Annotated[Path, typer.Option(metavar="JSON", help="Where the filter goes.")] = Path("filter.json"),
    channel: reading.Channel = None,
    channels: Channels = None,
    array: ArrayFile = None,
    sound_speed: SoundSpeed = None,
    join: reading.Join = None,
    sample_rate: reading.NpyRate = None,
    config: Config = None,
) -> None:
    """Learn an ICA filter from recordings.

    Name its file in the `filter` setting, or with `analyze --filter`.
    """
    from halocline.files.filter_file import FilterFile
    from halocline.files.opening import open_feeds
    from halocline.files.outputs import Outputs
    from halocline_services.settings import load_settings
    from halocline_services.stages.ingest.fitting import fit_to_frames

    settings = load_settings(config, channels=channels, array=array, sound_speed_m_s=sound_speed)
    feeds = open_feeds(
        files, reading.read_options(settings, None, "UTC", channel, join=join, npy_rate_hz=sample_rate)
    )
    with Outputs("fit-filter") as outputs:
        staged = outputs.stage(out)
        with reading.progress_bar("Learning", lambda: sum(feed.progress for feed in feeds) / len(feeds)):
            learned, seconds = fit_to_frames((frame for feed in feeds for frame in feed.frames()), settings)
        FilterFile(
            version=1,
            sample_rate_hz=learned.sample_rate_hz,
            lines_hz=learned.lines_hz,
            taps=tuple(learned.taps.tolist()),
        ).write(staged)
    reading.warn(note for feed in feeds for note in feed.notes)
    lines = ", ".join(f"{hz:.0f}" for hz in learned.lines_hz)
    passes = f"passes {lines} Hz" if lines else "found no lines, and passes everything"
    typer.echo(f"{out}: learned from {seconds} s at {learned.sample_rate_hz:g} Hz; it {passes}.")
