"""The paths of an operator's names, and of the sounds behind the sound map's points."""

from pydantic import Field

from halocline.stages import Endpoint
from halocline.wire.message import Model
from halocline.wire.sounds import MOST_NAMES, SOUND_ID, Names, Naming, SoundMapPicture, SoundSample


class OneContact(Model):
    contact: str = Field(pattern=SOUND_ID)
    """Its `contact_id`, or its alarm's id."""


class OneSound(Model):
    sound: str = Field(pattern=SOUND_ID)
    """The id of a point of the sound map or the atlas, or its alarm's id."""


NAME_ENDPOINTS = (
    Endpoint(path="names", query="names", summary="Exports the operator's names.", answer=Names),
    Endpoint(
        method="POST",
        path="names",
        query="import_names",
        summary="Imports names, and keeps those that the sensor has.",
        body=Names,
        max_body_bytes=MOST_NAMES * 8192,  # room for a full export, indented
        answer=Names,
    ),
    Endpoint(
        method="PUT",
        path="names/{contact}",
        query="name",
        summary="Names a contact, corrects its class, or stops it alarming. Later ones that match follow it.",
        parameters=OneContact,
        body=Naming,
        answer=Names,
    ),
    Endpoint(
        method="DELETE",
        path="names/{contact}",
        query="unname",
        summary="Forgets the name of which this contact is the example.",
        parameters=OneContact,
        answer=Names,
    ),
)

SOUND_ENDPOINTS = (
    Endpoint(
        path="sounds/{sound}",
        query="sample",
        summary="A point's lofargram and sound.",
        parameters=OneSound,
        answer=SoundSample,
        changes_with=SoundMapPicture,
    ),
    Endpoint(
        path="sounds/{sound}/audio.wav",
        query="wav",
        summary="A point's sound.",
        parameters=OneSound,
        download=("audio/wav", "{id}-sound.wav"),
    ),
)
