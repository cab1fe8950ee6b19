"""What the levels stage says."""

from halocline.wire.message import Array, Picture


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
    """The channel that was measured."""
    sample_rate_hz: float
    broadband_db: float
    """From 10 Hz to half the sample rate."""
    decidecade_hz: Array
    decidecade_db: Array
    """The power in each band."""
    millidecade_hz: Array
    psd_db: Array
    """The mean spectral density, for 1 Hz, in each hybrid millidecade band."""
