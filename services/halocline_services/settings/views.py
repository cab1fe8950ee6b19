"""Settings for the views stage."""

from pydantic import Field

from halocline.stages import Section


class ViewSettings(Section):
    pictures_quota_mb: float = Field(500.0, ge=0)
    """For each sensor's past bearing-time record and lofargrams. More gives finer rows; 0 keeps none."""
