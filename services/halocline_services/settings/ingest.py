"""Settings for reading a sonar feed."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, field_validator
from pydantic_settings import NoDecode

from halocline.files.filter_file import FilterFile
from halocline_services.settings.site import PlaceSettings

Metres = Annotated[float, Field(ge=-1e8, le=1e8)]


class IngestSettings(PlaceSettings):
    channels: Literal["beams", "hydrophones"] | None = None
    """Unless this, a geometry or the feed says, 24 or more channels are beams."""
    array: Annotated[tuple[tuple[Metres, Metres, Metres], ...] | None, NoDecode] = None
    """Element positions in metres, as [x, y] or [x, y, z] with z up, or the path of an array file."""
    sound_speed_m_s: float | None = Field(None, ge=100, le=10_000)
    """For beamforming. Unless this or the feed says, 1500."""
    filter: Annotated[FilterFile | None, NoDecode] = None
    """The path of a filter from `fit-filter`. Without one, a sensor learns its own."""

    @field_validator("array", mode="before")
    @classmethod
    def _read_array(cls, given: object) -> object:
        if isinstance(given, list | tuple):
            return [(*row, 0) if isinstance(row, list | tuple) and len(row) == 2 else row for row in given]
        if not isinstance(given, str | Path):
            return given
        from halocline.files.array_file import read_array_file

        return read_array_file(Path(given))

    @field_validator("filter", mode="before")
    @classmethod
    def _read_filter(cls, given: object) -> object:
        return FilterFile.read(Path(given)) if isinstance(given, str | Path) else given
