"""`halocline publish`."""

import os
import stat
import sys
import threading
import time
from enum import StrEnum
from typing import Annotated

import typer

from halocline.errors import InputError
from halocline_services.cli import reading
from halocline_services.cli.options import ArrayFile, BrokerUrl, Channels, Config, SoundSpeed, app

FASTEST = 10.0  # times real time, for a recording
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
    channel: reading.Channel = None,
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
    from halocline.files.pipe import BACKLOG_S, timed
    from halocline.wire.publisher import Publisher
    from halocline.wire.resending import KEEP_S
    from halocline_services.settings import load_settings
    from halocline_simulators.playback import finish, keep_in_step, until_signalled

    settings = load_settings(
        config, broker=broker, channels=channels, array=array, sound_speed_m_s=sound_speed
    )
    options = reading.read_options(settings, start, "UTC", channel, sensor=sensor)
    options.check_channels(channel_count, "the input")
    if sys.stdin.isatty():
        raise InputError("pipe raw PCM into this command; see `halocline publish --help`")
    is_file = stat.S_ISREG(os.fstat(sys.stdin.fileno()).st_mode)
    publisher = Publisher(sensor, settings.mqtt(), source="replay" if is_file else "live")
    with publisher, until_signalled():
        publisher.flush()
        blocks = read_pcm(sys.stdin.buffer, dtype, channel_count, sample_rate)
        start_time, due, sound_s, stop = options.start_time, 0.0, 0.0, threading.Event()
        for block, stamp, burst_s in timed(blocks, sample_rate):
            outran_s = sound_s - LIVE_AT_MOST * (time.monotonic() - started)
            is_recording = is_file or outran_s > BACKLOG_S
            if is_recording:
                keep_in_step(publisher, stop)
                time.sleep(max(0.0, due - time.monotonic()))
                due = time.monotonic() + len(block) / sample_rate / FASTEST
            counted = is_recording or options.start_time is not None
            publisher.send_samples(
                block[:, options.chosen_channels] if options.chosen_channels else block,
                sample_rate,
                time=(None if sound_s else start_time or stamp) if counted else stamp,
                burst_s=None if is_recording else burst_s,
                **options.frame_fields,
            )
            sound_s += len(block) / sample_rate
        if not is_file and sound_s < LIVE_AT_MOST * (time.monotonic() - started + STARTUP_S):
            reading.warn([f"the input ended, so {sensor} will be reported as silent"])
            publisher.close(KEEP_S, ended=False)
        else:
            finish(publisher, stop)
