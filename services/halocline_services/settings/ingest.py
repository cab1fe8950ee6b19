"""Settings for reading a sonar feed."""

from typing import Literal

from pydantic import PositiveFloat

from halocline_services.settings.section import Section


class IngestSettings(Section):
    channels: Literal["beams", "hydrophones"] | None = None
    """Unless this, a geometry or the feed says, 24 or more channels are beams."""
    array: tuple[tuple[float, float], ...] | None = None
    """Element positions in metres, or the path of an array file."""
    sound_speed_m_s: PositiveFloat = 1500.0
