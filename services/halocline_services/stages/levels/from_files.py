"""The levels of a feed of files, with none of the other stages."""

from collections.abc import Iterator

import numpy as np

from halocline.files.audio_feed import AudioFeed
from halocline.files.feed import Feed
from halocline.sonar.levels import LevelMeter, Levels
from halocline.sonar.levels.meter import MINUTE_S
from halocline.wire.feeds import SonarFrame
from halocline_services.stages.ingest.sonar_feed import INT16_SCALE


def minutes_of(feed: Feed, full_scale_db: float | None) -> Iterator[tuple[list[Levels], float]]:
    """Minutes of the feed's first channel as they end, with the sample rate that they were recorded at."""
    meter: LevelMeter | None = None
    if isinstance(feed, AudioFeed):
        feed.frame_s = MINUTE_S  # each frame costs as much as a second of sound at 2 kHz
    for frame in feed.frames():
        assert isinstance(frame, SonarFrame)
        if meter is None or meter.sample_rate_hz != frame.sample_rate_hz:
            if meter:
                yield meter.finish(), meter.sample_rate_hz
            elif frame.shape[1] > 1:
                feed.notes.append(
                    f"{feed.sensor}: measured the first of {frame.shape[1]} channels; see --channel"
                )
            meter = LevelMeter(frame.sample_rate_hz, full_scale_db)
        samples = frame.samples[:, 0] * (INT16_SCALE if frame.dtype == "int16" else np.float32(1))
        if minutes := meter.push(samples, frame.time):
            yield minutes, meter.sample_rate_hz
    if meter:
        yield meter.finish(), meter.sample_rate_hz
