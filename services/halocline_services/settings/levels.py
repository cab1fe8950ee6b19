"""Settings for the levels stage."""

from pydantic import Field

from halocline.stages import Section


class LevelSettings(Section):
    full_scale_db: float | None = Field(None, ge=0, le=300)
    """The calibration: the pressure of a sample of 1.0, in dB re 1 µPa."""
    levels_quota_mb: float = Field(200.0, ge=0)
    """For each sensor's long-term average: a month at 48 kHz. With 0, none is kept."""
