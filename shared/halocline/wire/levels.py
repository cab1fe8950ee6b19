"""What the levels stage hears and says."""

from pydantic import Field

from halocline.wire.ingested import SampleBlock
from halocline.wire.message import Array, Model, Picture


class OneChannel(SampleBlock):
    """The feed's first working channel at its full rate. It is far smaller than an array's `Sound`."""

    CHANNEL = "one-channel"

    feed_channel: int


class MinuteLevels(Picture):
    """The sound levels of one UTC minute, at the feed's full rate."""

    CHANNEL = "levels"

    start: float
    """Unix seconds, a multiple of 60."""
    recorded_s: float
    """How much sound the minute holds."""
    calibrated: bool
    """Levels are in dB re 1 µPa. If not, they are in dB full scale, where a sample of 1.0 is 0 dB."""
    hydrophone: int
    """The channel that was measured: the first that works."""
    sample_rate_hz: float
    broadband_db: float
    """From 10 Hz to half the sample rate."""
    decidecade_hz: Array
    decidecade_db: Array
    """The power in each band."""
    millidecade_hz: Array
    psd_db: Array
    """The mean spectral density, for 1 Hz, in each hybrid millidecade band."""


class LevelSpan(Model):
    span_s: float = Field(86_400, ge=60, le=400 * 86_400)
    """How far back from `end`."""
    end: float | None = Field(None, ge=0, le=1e11)
    """Unix seconds. By default, the end of the newest minute."""
    low_hz: float = Field(10, gt=0, le=1e7)
    high_hz: float = Field(1e7, gt=0, le=1e7)


class LongTermAverage(Model):
    """The levels that were kept, averaged in power over at most 720 columns and 320 rows."""

    start: float
    """Unix seconds at the start of the first column."""
    column_s: float
    calibrated: bool
    """Levels are in dB re 1 µPa. If not, they are in dB full scale."""
    recorded_s: Array
    """For each column. Where it is 0, nothing was recorded, and the levels are null."""
    broadband_db: Array
    edges_hz: Array
    """One more than there are rows."""
    psd_db: Array
    """(columns, rows)."""
