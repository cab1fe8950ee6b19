"""Recognition's messages: the operator's names, what it tells the sound map, and the two maps."""

import base64
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, Field, StringConstraints

from halocline.sound_class import SoundClass
from halocline.wire.message import Array, Message, Model, Picture
from halocline.wire.sonar_contact import Likeness
from halocline.wire.topics import Source
from halocline.wire.views import Audio, Lofargram

MOST_NAMES = 200
SOUND_ID = r"^[\w.-]{1,200}$"
Name = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=80, pattern=r"^[^\x00-\x1f\x7f]*$")
]


def signature_text(row: Array) -> str:
    return base64.b64encode(row.astype("<f4").tobytes()).decode()


def signature_row(text: str) -> Array:
    return np.frombuffer(base64.b64decode(text, validate=True), "<f4")


def _checked(text: str) -> str:
    from halocline.sonar.signatures.signature import Signature  # few processes need its libraries

    Signature.checked(signature_row(text))
    return text


class Naming(Model, extra="forbid", defer_build=False):  # FastAPI warns of a body that is built late
    """What an operator says of a contact. It holds for later contacts that match it."""

    name: Name | None = None
    sound_class: SoundClass | None = None
    """A correction."""
    alarm: bool = True
    """If false, contacts that surely match it are held back."""


class NamedExample(Naming):
    id: str = Field(pattern=SOUND_ID)
    """The `contact_id` of the example."""
    tonals_hz: list[Annotated[float, Field(gt=0, lt=1e6)]] = Field(max_length=100)
    broadband: bool
    signature: Annotated[str, StringConstraints(max_length=2000), AfterValidator(_checked)]
    """Base64 of little-endian float32. It holds no sound."""


class Names(Model, defer_build=False):
    """A sensor's names, as they are exported and imported."""

    format: Literal["halocline.names"] = "halocline.names"
    version: Literal[1] = 1
    names: list[NamedExample] = Field(max_length=MOST_NAMES)


class SoundLabel(Model):
    id: str
    """A contact's `contact_id`. A stretch of the background has an id of its own."""
    time: float
    """Unix seconds at which it was first heard."""
    sound_class: SoundClass = "unknown"
    vessel_probability: float | None = None
    class_evidence: str | None = None
    name: str | None = None
    name_match: Literal["sure", "likely"] | None = None
    held_back: bool = False
    alarm_id: str | None = None
    similar: list[Likeness] = []


class HeardSound(Model):
    label: SoundLabel
    signature: Array | None = None
    """Its row, if that was renewed."""
    clip: Array | None = None
    """int8, by the µ-law: its newest seconds, if they are the best so far."""


class SoundsHeard(Message):
    """What recognition has learned since it last spoke."""

    CHANNEL = "sounds"
    BULK = True

    time: float
    source: Source
    clip_rate_hz: int
    active: list[str] | None
    """The contacts that are now held, if that has changed."""
    contacts: list[HeardSound]
    background: HeardSound | None


class SoundPoint(SoundLabel):
    x: float
    y: float
    sd: float
    """How far it would move, in the map's units, if the sound were heard again."""
    trail: list[tuple[float, float]] = []
    """Its earlier places, oldest first."""
    active: bool = False
    background: bool = False
    """It is no contact, but the typical sound of one of the atlas's units."""


class SoundMapPicture(Picture):
    """A NeuroScale map of the sensor's contacts, past and present. Near points sound alike."""

    CHANNEL = "maps/sounds"

    points: list[SoundPoint]


class AtlasUnit(Model):
    share: float
    """Of the time."""
    typical: SoundLabel | None
    """The stretch of sound that lies nearest to it."""


class AtlasPicture(Picture):
    """A self-organising map of what the site usually sounds like."""

    CHANNEL = "maps/atlas"

    rows: int
    columns: int
    units: list[AtlasUnit]
    """Row by row."""
    stretches: int
    """How many it has heard."""
    present: SoundLabel
    present_unit: int
    unusual: float | None
    """The share of the site's past that the atlas fits better than the present; null until it has enough."""


class SoundSample(Model):
    """A few seconds of one point of the sound map or the atlas, to see and hear."""

    time: float
    recorded: bool
    """If false, its recording is no longer kept, and this imitates its signature."""
    lofargram: Lofargram
    audio: Audio
