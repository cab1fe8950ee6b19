"""`halocline publish`."""

import os
import stat
import sys
import time
from enum import StrEnum
from typing import Annotated

import typer

from halocline.errors import InputError
from halocline_services.cli import reading
from halocline_services.cli.options import ArrayFile, BrokerUrl, Channels, Config, SoundSpeed, app

# A file piped in would otherwise outrun the services, and frames are not resent.
FASTEST = 10.0
STALL_S = 1.0
STARTUP_S = 1.0  # the source may have been running this long before the command
LIVE_AT_MOST = 2.0  # times real time; a source that is faster holds a recording


class Encoding(StrEnum):
    int16 = "int16"
    int24 = "int24"
    int32 = "int32"
    float32 = "float32"


@app.command()
def publish(
    sample_rate: Annotated[
        float, typer.Option(metavar="HZ", callback=reading.check_rate, help="Of the input.")
    ],
    channel_count: Annotated[int, typer.Option(metavar="N", min=1, help="Interleaved channels.")] = 1,
    dtype: Annotated[Encoding, typer.Option(help="Little-endian.")] = Encoding.int16,
    sensor: Annotated[str, typer.Option(metavar="ID", help="The feed's id.")] = "stdin",
    channels: Channels = None,
    array: ArrayFile = None,
    sound_speed: SoundSpeed = None,
    start: reading.Start = None,
    broker: BrokerUrl = None,
    config: Config = None,
) -> None:
    """Publish raw PCM from standard input as a live feed.

    For example: arecord -t raw -f S16_LE -r 48000 | halocline publish --sample-rate 48000 --sensor pier

    A live source that stops raises `silent_feed`. Ctrl-C and the end of a recording do not.
    """
    started = time.monotonic()
    from halocline.files.pcm import read_pcm
    from halocline.wire.publisher import Publisher
    from halocline_services.settings import load_settings
    from halocline_simulators.playback import until_signalled

    settings = load_settings(
        config, broker=broker, channels=channels, array=array, sound_speed_m_s=sound_speed
    )
    options = reading.read_options(settings, start, "UTC", sensor=sensor)
    options.check_channels(channel_count, "the input")
    if sys.stdin.isatty():
        raise InputError("pipe raw PCM into this command; see `halocline publish --help`")
    is_file = stat.S_ISREG(os.fstat(sys.stdin.fileno()).st_mode)
    publisher = Publisher(sensor, settings.mqtt(), source="replay" if is_file else "live")
    with publisher, until_signalled():
        start_time, due, sound_s = options.start_time, 0.0, 0.0
        for block in read_pcm(sys.stdin.buffer, dtype, channel_count, sample_rate):
            publisher.send_samples(block, sample_rate, time=start_time, **options.frame_fields)
            start_time, sound_s = None, sound_s + len(block) / sample_rate
            if publisher.connected or not due:
                publisher.flush(STALL_S if due else None)
            time.sleep(max(0.0, due - time.monotonic()))
            due = time.monotonic() + len(block) / sample_rate / FASTEST
        if not is_file and sound_s < LIVE_AT_MOST * (time.monotonic() - started + STARTUP_S):
            publisher.close(ended=False)
            reading.warn([f"the input ended, so {sensor} will be reported as silent"])
    if publisher.dropped:
        reading.warn([f"{publisher.dropped} frames were dropped while {publisher.broker} was away"])
