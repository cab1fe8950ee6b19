"""The paths of a sonar feed's views, which are drawn only when asked for."""

from functools import partial

from pydantic import Field

from halocline.stages import Endpoint
from halocline.wire.message import Model
from halocline.wire.views import Audio, BearingTime, Demon, DissimilarityMap, Lofargram, Spectrum


class OneBeam(Model):
    beam: int = Field(ge=0, le=65535)
    """From 0."""


class Onwards(Model):
    after: float | None = Field(None, allow_inf_nan=False)
    """The `time` of the last answer."""
    record: str | None = Field(None, max_length=100)
    """The `record` of the last answer."""


class BeamOrContact(OneBeam):
    aimed: bool = False
    """If a contact is on this beam, use the signal that is aimed at it."""


class BeamSound(BeamOrContact):
    filtered: bool = False
    """Through the sensor's ICA filter."""


class BeamOnwards(Onwards, OneBeam):
    pass


class BeamSoundOnwards(Onwards, BeamSound):
    pass


class PastSpan(Model):
    end: float | None = Field(None, gt=0, lt=1e11)
    """Unix seconds; by default, the newest data."""
    span_s: int = Field(3600, ge=10, le=7 * 86_400)


class BeamPastSpan(PastSpan, OneBeam):
    pass


# The views stage publishes its map each time that it has taken in a second.
_view = partial(Endpoint, changes_with=DissimilarityMap)

VIEW_ENDPOINTS = (
    _view(
        path="bearing-time",
        query="bearing_time",
        summary="Ten minutes of every beam, with the contacts' tracks.",
        parameters=Onwards,
        answer=BearingTime,
    ),
    Endpoint(
        path="bearing-time/past",
        query="look_back",
        settled=True,
        summary="Any part of the last day or more, in at most 720 rows.",
        parameters=PastSpan,
        answer=BearingTime,
    ),
    _view(
        path="spectrum",
        query="spectrum",
        summary="The mean and the loudest of all beams, with the filter's gain.",
        answer=Spectrum,
    ),
    _view(
        path="beams/{beam}/spectrum",
        query="spectrum",
        summary="One beam's spectrum.",
        parameters=OneBeam,
        answer=Spectrum,
    ),
    _view(
        path="beams/{beam}/lofargram",
        query="lofargram",
        summary="Two minutes of one unfiltered beam.",
        parameters=BeamOnwards,
        answer=Lofargram,
    ),
    Endpoint(
        path="beams/{beam}/lofargram/past",
        query="look_back",
        settled=True,
        summary="Any part of one beam's last day or more, in at most 720 rows.",
        parameters=BeamPastSpan,
        answer=Lofargram,
    ),
    _view(
        path="beams/{beam}/demon",
        query="demon",
        summary="The spectrum of one beam's envelope.",
        parameters=BeamOrContact,
        answer=Demon,
    ),
    _view(
        path="beams/{beam}/audio",
        query="audio",
        summary="The sound since `after`, or the last second.",
        parameters=BeamSoundOnwards,
        answer=Audio,
    ),
    _view(
        path="beams/{beam}/audio.wav",
        query="wav",
        summary="The last half minute.",
        parameters=BeamSound,
        download=("audio/wav", "{id}-beam-{beam}.wav"),
    ),
)
