"""`halocline replay`."""

import time
from typing import Annotated

import typer

from halocline_services.cli import reading
from halocline_services.cli.options import (
    ArrayFile,
    BrokerUrl,
    Channels,
    Config,
    HeadingFile,
    SoundSpeed,
    app,
)


@app.command()
def replay(
    files: reading.Files,
    sensor: reading.Sensor = None,
    speed: Annotated[
        float, typer.Option(metavar="X", help="Times real time, or as fast as the services follow.")
    ] = 1.0,
    channel: reading.Channel = None,
    channels: Channels = None,
    array: ArrayFile = None,
    sound_speed: SoundSpeed = None,
    heading_log: HeadingFile = None,
    join: reading.Join = None,
    start: reading.Start = None,
    timezone: reading.Timezone = "UTC",
    sample_rate: reading.NpyRate = None,
    component: reading.Component = reading.ComponentKind.tm,
    broker: BrokerUrl = None,
    config: Config = None,
) -> None:
    """Publish recordings as a live feed."""
    from halocline.files.opening import open_feeds
    from halocline_services.settings import load_settings
    from halocline_simulators.playback import play_together

    settings = load_settings(
        config, broker=broker, channels=channels, array=array, sound_speed_m_s=sound_speed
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
        undated_time=time.time(),
    )
    feeds, mqtt = open_feeds(files, options), settings.mqtt()

    def say_notes() -> None:
        for feed in feeds:
            reading.warn(feed.notes)
            feed.notes.clear()

    say_notes()
    with reading.progress_bar("Replaying", lambda: sum(feed.progress for feed in feeds) / len(feeds)):
        play_together({feed.sensor: feed.frames() for feed in feeds}, mqtt, speed)
    say_notes()
    for feed in feeds:
        typer.echo(f"{feed.sensor}: replayed {feed.progress:.0%} to {mqtt}", err=True)
