"""Settings for recognising contacts, and for the sound map."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, field_validator
from pydantic_settings import NoDecode

from halocline.errors import InputError
from halocline.sound_class import SoundClass
from halocline.stages import Section
from halocline.wire.sounds import Names
from halocline_services.settings.detection import DetectionSettings


class RecognitionSettings(DetectionSettings):
    alarm_on: Annotated[tuple[SoundClass, ...], NoDecode] = Field(("vessel", "unknown"), min_length=1)
    """The classes of contact that raise an alarm. The others are held back."""
    names: Annotated[Names | None, NoDecode] = None
    """The path of exported names, which are imported at each start."""
    remembered_contacts: int = Field(500, ge=1, le=100_000)
    """How many earlier contacts are searched for the likest. Each adds about 1 kB to the checkpoint."""

    @field_validator("alarm_on", mode="before")
    @classmethod
    def _split(cls, given: object) -> object:
        """A variable may say `vessel,animal` as well as `["vessel", "animal"]`."""
        words = given.strip("[] ").split(",") if isinstance(given, str) else given
        return (
            [str(word).strip("\"' ").lower() for word in words] if isinstance(words, list | tuple) else words
        )

    @field_validator("names", mode="before")
    @classmethod
    def _read_names(cls, given: object) -> object:
        if not isinstance(given, str | Path):
            return given
        try:
            return Names.model_validate_json(Path(given).read_text("utf-8-sig"))
        except OSError as error:
            raise InputError(f"cannot read {given}: {error.strerror}") from error


class SoundMapSettings(Section):
    sound_map_clips: int = Field(40, ge=0, le=2000)
    """How many of the newest contacts keep their sound on the map. Each adds 25 kB to the checkpoint."""
