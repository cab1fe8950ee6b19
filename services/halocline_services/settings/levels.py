"""Settings for the levels stage."""

from pydantic import Field

from halocline.stages import Section


class LevelSettings(Section):
    levels_quota_mb: float = Field(200.0, ge=0)
    """For each sensor's long-term average: a month at 48 kHz. With 0, none is kept."""
