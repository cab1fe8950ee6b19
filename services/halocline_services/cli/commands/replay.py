"""`halocline replay`."""

import time
from contextlib import nullcontext
from typing import Annotated

import typer

from halocline_services.cli import reading
from halocline_services.cli.options import (
    AisFiles,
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
    ais: AisFiles = None,
    join: reading.Join = None,
    start: reading.Start = None,
    timezone: reading.Timezone = "UTC",
    sample_rate: reading.NpyRate = None,
    component: reading.Component = reading.ComponentKind.tm,
    broker: BrokerUrl = None,
    config: Config = None,
) -> None:
    """Publish recordings as a live feed."""
    from halocline.files.ais_log import AisLog
    from halocline.files.opening import open_feeds
    from halocline.site.ais import ais_sentences
    from halocline_services.settings import load_settings
    from halocline_simulators.playback import play_together, with_ais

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

    log = AisLog(ais) if ais else None

    def ais_due(time: float) -> list[str]:
        return [line for report in log.until(time) for line in ais_sentences(report)] if log else []

    def say_notes() -> None:
        for feed in feeds:
            reading.warn(feed.notes)
            feed.notes.clear()

    say_notes()
    with reading.progress_bar("Replaying", lambda: sum(feed.progress for feed in feeds) / len(feeds)):
        frames = {feed.sensor: feed.frames() for feed in feeds}
        with with_ais(frames, ais_due, mqtt) if log else nullcontext(frames) as accompanied:
            play_together(accompanied, mqtt, speed)
    say_notes()
    reading.warn(log.notes if log else ())
    for feed in feeds:
        typer.echo(f"{feed.sensor}: replayed {feed.progress:.0%} to {mqtt}", err=True)
